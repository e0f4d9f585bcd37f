// SPDX-License-Identifier: GPL-2.0 OR MIT
/* An imaginary card that writes frames into a ring of four in its own memory. */

#include <linux/module.h>
#include <linux/sizes.h>

#include "xdma.h"

#define ACME_ENABLE		0x00
#define ACME_FOURCC		0x04
#define ACME_CLOCK		0x08
#define ACME_ACKNOWLEDGE	0x0c
#define ACME_FULL_SLOTS		0x10
#define ACME_FREE_SLOT		0x14
#define ACME_SLOT_NUMBER(n)	(0x20 + (n) * 8)
#define ACME_SLOT_TIME(n)	(0x24 + (n) * 8)

#define ACME_SLOTS		4
#define ACME_SLOT_SIZE		SZ_32M
#define ACME_FRAME_IRQ		BIT(0)

static const struct fl_format acme_formats[] = { FL_FORMAT_V210, FL_FORMAT_UYVY };

static int acme_probe(struct fl_card *card)
{
	card->regs = fl_map_bar(card, 0, SZ_4K);
	if (IS_ERR(card->regs))
		return PTR_ERR(card->regs);

	return fl_xdma_probe(card, 1) ?: fl_xdma_add_channel(card, FL_CAPTURE);
}

static void acme_set_irqs(struct fl_card *card, bool on)
{
	fl_xdma_set_irqs(card, on, ACME_FRAME_IRQ);
}

/* The core asks acme_get_frame() next. */
static void acme_irq(struct fl_card *card)
{
	writel(ACME_FRAME_IRQ, card->regs + ACME_ACKNOWLEDGE);
}

static void acme_enable(struct fl_channel *chan, bool on)
{
	writel(chan->pix.pixelformat, chan->card->regs + ACME_FOURCC);
	writel(on, chan->card->regs + ACME_ENABLE);
}

static bool acme_get_frame(struct fl_channel *chan, u32 packet, struct fl_frame *frame)
{
	void __iomem *regs = chan->card->regs;
	unsigned int slot = packet % ACME_SLOTS;
	u32 full;

	if (!fl_read_status(chan->card, regs + ACME_FULL_SLOTS, &full) ||
	    !(full & BIT(slot)))
		return false;

	frame->address = (u64)slot * ACME_SLOT_SIZE;
	frame->number = readl(regs + ACME_SLOT_NUMBER(slot));
	frame->ticks = readl(regs + ACME_SLOT_TIME(slot));
	return true;
}

static void acme_put_frame(struct fl_channel *chan, u32 packet)
{
	writel(packet % ACME_SLOTS, chan->card->regs + ACME_FREE_SLOT);
}

static u32 acme_read_clock(struct fl_card *card)
{
	return readl(card->regs + ACME_CLOCK);
}

static const struct fl_board acme_board = {
	.name = "acme-store",
	.probe = acme_probe,
	.set_irqs = acme_set_irqs,
	.irq = acme_irq,
	.enable = acme_enable,
	.get_frame = acme_get_frame,
	.put_frame = acme_put_frame,
	.clock_hz = 125000000,
	.read_clock = acme_read_clock,
	.formats = acme_formats,
	.num_formats = ARRAY_SIZE(acme_formats),
};

static int acme_pci_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	return fl_pci_probe(pdev, &acme_board);
}

static const struct pci_device_id acme_ids[] = {
	{ PCI_DEVICE(0x1234, 0xac02) },
	{ }
};
MODULE_DEVICE_TABLE(pci, acme_ids);

static struct pci_driver acme_driver = {
	.name = KBUILD_MODNAME,
	.id_table = acme_ids,
	.probe = acme_pci_probe,
	FL_PCI_DRIVER_OPS,
};
module_pci_driver(acme_driver);

MODULE_DESCRIPTION("Example of a Framelane board with a frame store");
MODULE_LICENSE("Dual MIT/GPL");
