// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A card with one address register and no scatter-gather.
 *
 * The card takes the address when a frame starts, which leaves us that frame's
 * time to write the next. A frame that finds no address is skipped and counted.
 */

#include <linux/sizes.h>

#include "boards.h"

#define CONTIG_BAR		0
#define CONTIG_BAR_SIZE		SZ_4K

#define CONTIG_ID		0x00
#define CONTIG_ID_VALUE		0x464c4331
#define CONTIG_ADDRESS_BITS	0x04
#define CONTIG_INPUT_ENABLE	0x08
#define CONTIG_DMA_ENABLE	0x0c
#define CONTIG_STATUS		0x10
#define CONTIG_LENGTH		0x14
#define CONTIG_ADDRESS_LO	0x18
#define CONTIG_ADDRESS_HI	0x1c
#define CONTIG_RESULT_FRAME	0x20
#define CONTIG_RESULT_BYTES	0x24

#define CONTIG_STATUS_ARMED	BIT(0)
#define CONTIG_STATUS_BUSY	BIT(1)
#define CONTIG_STATUS_RESULT	BIT(2)

static bool contig_status(struct fl_channel *chan, u32 *status)
{
	return fl_read_status(chan->card, chan->card->regs + CONTIG_STATUS, status);
}

/* Returns false if the card is gone, and otherwise its latest status. */
static bool contig_collect(struct fl_channel *chan, u32 *status)
{
	void __iomem *regs = chan->card->regs;
	struct fl_frame frame = { };

	while (contig_status(chan, status)) {
		if (!(*status & CONTIG_STATUS_RESULT) || list_empty(&chan->active))
			return true;

		frame.number = readl(regs + CONTIG_RESULT_FRAME);
		if (!fl_read_status(chan->card, regs + CONTIG_RESULT_BYTES, &frame.bytes))
			break;
		fl_frame_done(chan,
			      list_first_entry(&chan->active, struct fl_buffer, list),
			      &frame);
	}
	return false;
}

static void contig_service(struct fl_channel *chan)
{
	void __iomem *regs = chan->card->regs;
	struct fl_buffer *buf;
	dma_addr_t addr;
	u32 status;

	/*
	 * With no result left and no address waiting, the card has one buffer
	 * at most. So it never needs room for more than two results.
	 */
	if (!contig_collect(chan, &status) || (status & CONTIG_STATUS_ARMED))
		return;

	buf = fl_take_buffer(chan);
	if (!buf)
		return;

	addr = sg_dma_address(buf->sgt->sgl);
	writel(upper_32_bits(addr), regs + CONTIG_ADDRESS_HI);
	writel(lower_32_bits(addr), regs + CONTIG_ADDRESS_LO);
}

static void contig_start(struct fl_channel *chan, bool fresh)
{
	writel(fl_frame_bytes(chan), chan->card->regs + CONTIG_LENGTH);
	writel(1, chan->card->regs + CONTIG_DMA_ENABLE);
	contig_service(chan);
}

static void contig_halt(struct fl_channel *chan)
{
	writel(0, chan->card->regs + CONTIG_DMA_ENABLE);
}

static bool contig_is_idle(struct fl_channel *chan)
{
	u32 status;

	return contig_status(chan, &status) && !(status & CONTIG_STATUS_BUSY);
}

static void contig_reclaim(struct fl_channel *chan)
{
	u32 status;

	contig_collect(chan, &status);
}

static const struct fl_engine contig_engine = {
	.contiguous = true,
	.granule = 1,
	.start = contig_start,
	.feed = contig_service,
	.service = contig_service,
	.halt = contig_halt,
	.is_idle = contig_is_idle,
	.reclaim = contig_reclaim,
};

static int contig_probe(struct fl_card *card)
{
	void __iomem *regs = fl_map_bar(card, CONTIG_BAR, CONTIG_BAR_SIZE);

	if (IS_ERR(regs))
		return PTR_ERR(regs);
	if (readl(regs + CONTIG_ID) != CONTIG_ID_VALUE)
		return -ENODEV;

	card->regs = regs;
	return fl_set_dma_bits(card, readl(regs + CONTIG_ADDRESS_BITS)) ?:
	       PTR_ERR_OR_ZERO(fl_add_channel(card, FL_CAPTURE, &contig_engine));
}

static void contig_enable(struct fl_channel *chan, bool on)
{
	writel(on, chan->card->regs + CONTIG_INPUT_ENABLE);
}

const struct fl_board fl_board_contiguous = {
	.name = "contiguous",
	.probe = contig_probe,
	.enable = contig_enable,
};
