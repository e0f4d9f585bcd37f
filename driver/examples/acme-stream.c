// SPDX-License-Identifier: GPL-2.0 OR MIT
/* An imaginary camera card: a sensor that streams into XDMA, with a gain control. */

#include <linux/module.h>
#include <linux/sizes.h>

#include "xdma.h"

#define ACME_POWER	0x00
#define ACME_ENABLE	0x04
#define ACME_SIZE	0x08
#define ACME_GAIN	0x0c

static const struct fl_format acme_formats[] = { FL_FORMAT_GREY };

static int acme_probe(struct fl_card *card)
{
	card->regs = fl_map_bar(card, 0, SZ_4K);
	if (IS_ERR(card->regs))
		return PTR_ERR(card->regs);

	return fl_xdma_probe(card, 1) ?: fl_xdma_add_channel(card, FL_CAPTURE);
}

static void acme_remove(struct fl_card *card)
{
	writel(0, card->regs + ACME_POWER);
}

static void acme_set_irqs(struct fl_card *card, bool on)
{
	fl_xdma_set_irqs(card, on, 0);
}

/* It writes all that a stream needs, since the card may have been reset. */
static void acme_enable(struct fl_channel *chan, bool on)
{
	void __iomem *regs = chan->card->regs;

	writel(1, regs + ACME_POWER);
	writel(chan->pix.height << 16 | chan->pix.width, regs + ACME_SIZE);
	writel(on, regs + ACME_ENABLE);
}

static int acme_s_ctrl(struct v4l2_ctrl *ctrl)
{
	writel(ctrl->val, fl_control_channel(ctrl)->card->regs + ACME_GAIN);
	return 0;
}

static const struct v4l2_ctrl_ops acme_ctrl_ops = { .s_ctrl = acme_s_ctrl };

static void acme_add_controls(struct fl_channel *chan)
{
	v4l2_ctrl_new_std(&chan->controls, &acme_ctrl_ops, V4L2_CID_GAIN, 0, 255, 1, 16);
}

static const struct fl_board acme_board = {
	.name = "acme-stream",
	.probe = acme_probe,
	.remove = acme_remove,
	.set_irqs = acme_set_irqs,
	.enable = acme_enable,
	.formats = acme_formats,
	.num_formats = ARRAY_SIZE(acme_formats),
	.add_controls = acme_add_controls,
};

static int acme_pci_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	return fl_pci_probe(pdev, &acme_board);
}

static const struct pci_device_id acme_ids[] = {
	{ PCI_DEVICE(0x1234, 0xac01) },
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

MODULE_DESCRIPTION("Example of a Framelane board that streams");
MODULE_LICENSE("Dual MIT/GPL");
