// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * XDMA in memory-mapped mode, between buffers and a frame store on the card.
 *
 * The board says when a frame is ready and where. We aim a buffer's chain at
 * that address, run the engine to the end of the chain, and give the memory back
 * to the board. The store absorbs our latency, so one transfer at a time is enough.
 *
 * Playout is the same in reverse, except that a buffer is kept until its frame is
 * on air. The board shows that by offering memory for the next frame.
 */

#include "xdma-core.h"

#define XDMA_MAPPED_EVENTS	(XDMA_EVENT_STOPPED | XDMA_ERRORS)

/* More frames than any store holds. A card that is failing may offer no end of them. */
#define XDMA_MAX_DROPS		256

/**
 * struct xdma_mapped - one engine. What changes is under &fl_card.slock.
 * @port: its registers
 * @packet: the board's next packet, or the one that is being transferred
 * @frame: what the board said of it
 * @moving: a transfer for the first buffer in &fl_channel.active has been started
 * @stopped: the engine has reached the end of that transfer
 */
struct xdma_mapped {
	struct xdma_port port;
	u32 packet;
	struct fl_frame frame;
	bool moving;
	bool stopped;
};

static struct fl_buffer *mapped_active(struct fl_channel *chan)
{
	return list_first_entry_or_null(&chan->active, struct fl_buffer, list);
}

static void mapped_put_frame(struct fl_channel *chan)
{
	struct xdma_mapped *m = chan->priv;

	chan->card->board->put_frame(chan, m->packet++);
}

static void mapped_transfer(struct fl_channel *chan, struct fl_buffer *buf)
{
	struct xdma_mapped *m = chan->priv;
	struct xdma_chain *chain = buf->priv;

	m->moving = true;
	m->stopped = false;
	fl_xdma_chain_aim(chain, m->frame.address);
	fl_xdma_run(&m->port, XDMA_MAPPED_EVENTS, chain->blocks[0].dma,
		    xdma_adjacent(chain, 0));
}

/* Starts the next transfer, if the board has a frame and the user a buffer. */
static void mapped_next(struct fl_channel *chan)
{
	struct xdma_mapped *m = chan->priv;
	struct fl_buffer *buf;
	unsigned int drops;

	for (drops = 0; drops < XDMA_MAX_DROPS; drops++) {
		m->frame = (struct fl_frame) {
			.number = m->packet,
			.bytes = fl_frame_bytes(chan),
		};
		if (!chan->card->board->get_frame(chan, m->packet, &m->frame))
			return;

		/* Only playout still has a buffer: that of the frame now on air. */
		buf = mapped_active(chan);
		if (buf)
			fl_frame_done(chan, buf, &m->frame);

		buf = fl_take_buffer(chan);
		if (buf)
			mapped_transfer(chan, buf);
		if (buf || chan->kind == FL_PLAYOUT)
			return;

		chan->counters.drained++;
		mapped_put_frame(chan);
	}
}

static void mapped_finish(struct fl_channel *chan)
{
	struct xdma_mapped *m = chan->priv;

	m->moving = false;
	mapped_put_frame(chan);
	if (chan->kind != FL_PLAYOUT)
		fl_frame_done(chan, mapped_active(chan), &m->frame);
}

static void mapped_halt(struct fl_channel *chan)
{
	struct xdma_mapped *m = chan->priv;

	fl_xdma_halt(&m->port);
}

static bool mapped_is_idle(struct fl_channel *chan)
{
	struct xdma_mapped *m = chan->priv;
	u32 status = fl_xdma_status(chan, &m->port);

	if ((status & XDMA_MAPPED_EVENTS) == XDMA_EVENT_STOPPED)
		m->stopped = true;
	return !(status & XDMA_STATUS_BUSY);
}

static void mapped_service(struct fl_channel *chan)
{
	struct xdma_mapped *m = chan->priv;

	if (m->moving) {
		bool idle = mapped_is_idle(chan);

		if (m->stopped && !idle)
			fl_poll_soon(chan->card);
		if (!m->stopped || !idle || !chan->running)
			return;

		/* The engine starts again only on a rising edge of its run bit. */
		mapped_halt(chan);
		mapped_finish(chan);
	}
	mapped_next(chan);
}

static void mapped_feed(struct fl_channel *chan)
{
	struct xdma_mapped *m = chan->priv;

	/* A frame that is captured will interrupt; free memory has done so already. */
	if (chan->kind == FL_PLAYOUT && !m->moving)
		mapped_next(chan);
}

static void mapped_start(struct fl_channel *chan, bool fresh)
{
	struct xdma_mapped *m = chan->priv;

	fl_xdma_configure(&m->port, XDMA_MAPPED_EVENTS, false);
	if (fresh)
		m->packet = 0;
	else
		mapped_next(chan);
}

static void mapped_reclaim(struct fl_channel *chan)
{
	struct xdma_mapped *m = chan->priv;

	if (m->moving && chan->kind != FL_PLAYOUT) {
		/* A frame that cannot be read is dropped, or it would block the rest. */
		if (m->stopped)
			mapped_finish(chan);
		else
			mapped_put_frame(chan);
	}
	m->moving = false;
}

static int mapped_buf_init(struct fl_channel *chan, struct fl_buffer *buf)
{
	struct xdma_card *xcard = chan->card->engine_priv;
	struct xdma_chain *chain;

	chain = fl_xdma_chain_for_buffer(xcard->pool, chan, buf->sgt,
					 chan->kind == FL_PLAYOUT ?
					 XDMA_TO_CARD_MEMORY : XDMA_FROM_CARD_MEMORY);
	if (IS_ERR(chain))
		return PTR_ERR(chain);

	fl_xdma_buf_adopt(chan, buf, chain);
	return 0;
}

static const struct fl_engine xdma_mapped_engine = {
	.granule = 1,
	.can_pad = true,
	.buf_init = mapped_buf_init,
	.buf_cleanup = fl_xdma_buf_cleanup,
	.start = mapped_start,
	.feed = mapped_feed,
	.service = mapped_service,
	.halt = mapped_halt,
	.is_idle = mapped_is_idle,
	.reclaim = mapped_reclaim,
};

int fl_xdma_add_mapped(struct fl_card *card, enum fl_kind kind,
		       const struct xdma_port *port)
{
	struct device *dev = &card->pdev->dev;
	struct fl_channel *chan;
	struct xdma_mapped *m;

	if (!card->board->get_frame || !card->board->put_frame)
		return dev_err_probe(dev, -ENODEV,
				     "this XDMA is memory-mapped, and needs a board that says where its frames are\n");
	if (port->alignment != 1)
		return dev_err_probe(dev, -ENODEV, "cannot align to %u bytes\n",
				     port->alignment);

	m = devm_kzalloc(dev, sizeof(*m), GFP_KERNEL);
	if (!m)
		return -ENOMEM;
	m->port = *port;

	chan = fl_add_channel(card, kind, &xdma_mapped_engine);
	if (IS_ERR(chan))
		return PTR_ERR(chan);

	chan->priv = m;
	return 0;
}
