// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Capture through XDMA's card-to-host stream channels, a packet to a frame.
 *
 * The engine fetches descriptors far ahead of the data, so a running chain
 * cannot be edited. It is held back by credits instead: it fetches only as many
 * descriptors as we have granted, and we grant only finished ones.
 *
 * The last descriptor granted must already name its successor, before we know
 * which buffer that will be. So each job starts in the next slot of a ring,
 * with a copy of its chain's first descriptor, and ends by naming the slot
 * after. Queued buffers follow one another with no help from the CPU.
 *
 * A job is a buffer, or a drain: a frame's worth of descriptors over scratch
 * memory, which keeps the stream moving and counted when no buffer is queued.
 *
 * Nothing ties packets to jobs but their length. After a packet of the wrong
 * length we halt the engine, drain what is left of the packet that it stopped
 * in, and go on from there.
 */

#include <linux/dma-mapping.h>

#include "xdma-chain.h"
#include "xdma-core.h"

#define XDMA_MAX_JOBS		32
#define XDMA_SCRATCH_SIZE	SZ_256K
/* A drain has at least about this many descriptors, so that it can warn. */
#define XDMA_DRAIN_PARTS	4

#define XDMA_EVENTS		(XDMA_EVENT_COMPLETED | XDMA_EVENT_IDLE | XDMA_ERRORS)

/**
 * struct xdma_job - a chain that the engine has been given
 * @chain: the descriptors
 * @buf: their buffer, or NULL for scratch memory
 * @next: the first descriptor that has no result yet
 * @filling: a packet began at the start of @buf, and has not ended
 * @filled: it has ended, or overflowed
 * @packet: the number of that packet
 * @bytes: its length
 */
struct xdma_job {
	struct xdma_chain *chain;
	struct fl_buffer *buf;
	unsigned int next;
	bool filling;
	bool filled;
	u32 packet;
	u32 bytes;
};

/**
 * struct xdma_channel - one engine. What changes is under &fl_card.slock.
 * @port: its registers
 * @slots: the ring in which jobs start
 * @slots_dma: its bus address
 * @drains: two, since one is queued before the other is done
 * @drain_length: of each of their descriptors
 * @skip: a single descriptor, for a packet that could end anywhere
 * @jobs: a ring, in step with @slots
 * @head: the oldest job. This and the next wrap freely.
 * @tail: the next free job
 * @ungranted: descriptors that are ready, and that the engine has no credit for
 * @granted: descriptors that it has credit for, and that have no result yet
 * @halting: it has been told to stop
 * @packets: how many have ended since the input was switched on
 * @offset: how much of the current packet has arrived
 * @lost: there is no telling how much of it is left
 */
struct xdma_channel {
	struct xdma_port port;
	struct xdma_desc *slots;
	dma_addr_t slots_dma;

	struct xdma_chain *drains[2];
	u32 drain_length;
	struct xdma_chain *skip;

	struct xdma_job jobs[XDMA_MAX_JOBS];
	unsigned int head;
	unsigned int tail;
	unsigned int ungranted;
	unsigned int granted;
	bool halting;

	u32 packets;
	u32 offset;
	bool lost;
};

static unsigned int xdma_num_jobs(const struct xdma_channel *x)
{
	return x->tail - x->head;
}

static struct xdma_job *xdma_oldest_job(struct xdma_channel *x)
{
	return xdma_num_jobs(x) ? &x->jobs[x->head % XDMA_MAX_JOBS] : NULL;
}

static dma_addr_t xdma_slot_address(const struct xdma_channel *x, unsigned int n)
{
	return x->slots_dma + n % XDMA_MAX_JOBS * sizeof(*x->slots);
}

static bool xdma_between_packets(const struct xdma_channel *x)
{
	return !x->lost && !x->offset;
}

/* The engine has no credit for anything that this writes. */
static void xdma_add_job(struct xdma_channel *x, struct xdma_chain *chain,
			 unsigned int first, struct fl_buffer *buf)
{
	unsigned int slot = x->tail++ % XDMA_MAX_JOBS;

	xdma_desc_at(chain, chain->count - 1)->next =
		cpu_to_le64(xdma_slot_address(x, x->tail));
	x->slots[slot] = *xdma_desc_at(chain, first);
	x->jobs[slot] = (struct xdma_job) {
		.chain = chain,
		.buf = buf,
		.next = first,
	};
	x->ungranted += chain->count - first;
}

/* Drains this much of a packet, whose end then closes the last descriptor. */
static void xdma_add_drain(struct xdma_channel *x, u32 bytes)
{
	struct xdma_job *job = xdma_oldest_job(x);
	struct xdma_chain *chain = x->drains[job && job->chain == x->drains[0]];

	xdma_add_job(x, chain,
		     chain->count - DIV_ROUND_UP(bytes, x->drain_length), NULL);
}

static void xdma_add_jobs(struct fl_channel *chan)
{
	struct xdma_channel *x = chan->priv;
	struct xdma_job *job;
	struct fl_buffer *buf;

	if (x->lost) {
		if (!xdma_num_jobs(x))
			xdma_add_job(x, x->skip, 0, NULL);
		return;
	}

	if (!xdma_num_jobs(x) && x->offset)
		xdma_add_drain(x, fl_frame_bytes(chan) - x->offset);

	while (xdma_num_jobs(x) < XDMA_MAX_JOBS && (buf = fl_take_buffer(chan)))
		xdma_add_job(x, buf->priv, 0, buf);

	/* Wait for a buffer until the last job warns that it is nearly done. */
	job = xdma_oldest_job(x);
	if (!job || (xdma_num_jobs(x) == 1 && job->next > job->chain->warning))
		xdma_add_drain(x, fl_frame_bytes(chan));
}

static void xdma_submit(struct fl_channel *chan)
{
	struct xdma_channel *x = chan->priv;
	unsigned int credits;

	xdma_add_jobs(chan);

	credits = min(x->ungranted, XDMA_MAX_CREDITS - x->granted);
	if (!credits)
		return;

	x->ungranted -= credits;
	x->granted += credits;
	/* writel() is ordered after the stores to the descriptors. */
	writel(credits, x->port.sgdma + XDMA_ADD_CREDITS);
}

static void xdma_halt(struct fl_channel *chan)
{
	struct xdma_channel *x = chan->priv;

	x->halting = true;
	fl_xdma_halt(&x->port);
}

/* xdma_advance() starts the engine again once it is idle. */
static void xdma_realign(struct fl_channel *chan)
{
	struct xdma_channel *x = chan->priv;

	if (x->halting)
		return;

	chan->counters.restarts++;
	xdma_halt(chan);
}

/* A buffer that caught only the spill of other frames is simply used again. */
static void xdma_retire_job(struct fl_channel *chan, struct xdma_job *job)
{
	const struct fl_board *board = chan->card->board;
	struct xdma_channel *x = chan->priv;
	struct fl_frame frame = { .number = job->packet };

	x->head++;
	if (!job->filled)
		return;

	if (board->get_frame)
		board->get_frame(chan, job->packet, &frame);
	frame.bytes = job->bytes;
	fl_frame_done(chan, job->buf, &frame);
}

static void xdma_take_result(struct fl_channel *chan, struct xdma_job *job,
			     u32 length, bool end_of_packet)
{
	struct xdma_channel *x = chan->priv;
	bool end_of_job;

	if (job->buf && !job->next && xdma_between_packets(x)) {
		job->filling = true;
		job->packet = x->packets;
	}
	end_of_job = ++job->next == job->chain->count;
	x->granted--;
	x->offset += min_t(u32, length, XDMA_MAX_LENGTH);

	if (job->filling && (end_of_packet || end_of_job)) {
		job->filling = false;
		job->filled = true;
		job->bytes = end_of_packet ? x->offset : FL_FRAME_OVERFLOWED;
	} else if (end_of_packet) {
		chan->counters.drained++;
	}

	if (end_of_packet) {
		x->packets++;
		x->offset = 0;
		x->lost = false;
	} else if (x->offset >= fl_frame_bytes(chan)) {
		x->lost = true;
	}

	if (end_of_packet != end_of_job && job->chain != x->skip)
		xdma_realign(chan);
	if (end_of_job)
		xdma_retire_job(chan, job);
}

/* Progress is read from memory, which is far cheaper than from a register. */
static void xdma_collect(struct fl_channel *chan)
{
	struct xdma_channel *x = chan->priv;

	while (x->granted) {
		struct xdma_job *job = xdma_oldest_job(x);
		struct xdma_result *result = xdma_result_at(job->chain, job->next);
		u32 status = le32_to_cpu(READ_ONCE(result->status));

		if ((status & XDMA_RESULT_MAGIC_MASK) != XDMA_RESULT_MAGIC)
			break;

		/* The length and the pixels are valid once the status is. */
		dma_rmb();
		result->status = 0;
		xdma_take_result(chan, job, le32_to_cpu(result->length),
				 status & XDMA_RESULT_END_OF_PACKET);
	}
}

static bool xdma_is_idle(struct fl_channel *chan)
{
	struct xdma_channel *x = chan->priv;

	return !(fl_xdma_status(chan, &x->port) & XDMA_STATUS_BUSY);
}

static void xdma_reclaim(struct fl_channel *chan)
{
	struct xdma_channel *x = chan->priv;

	xdma_collect(chan);
	while (xdma_num_jobs(x))
		xdma_retire_job(chan, xdma_oldest_job(x));
	x->ungranted = 0;
	x->granted = 0;
}

static void xdma_start(struct fl_channel *chan, bool fresh)
{
	struct xdma_channel *x = chan->priv;

	if (fresh) {
		/*
		 * Unless the board can flush it, the rest of the packet that we
		 * stopped in comes first, and is not a frame of this stream.
		 */
		x->lost = !chan->card->board->enable && !xdma_between_packets(x);
		x->packets = x->lost ? U32_MAX : 0;
		x->offset = 0;
	}
	x->halting = false;

	fl_xdma_configure(&x->port, XDMA_EVENTS, true);
	fl_xdma_run(&x->port, XDMA_EVENTS, xdma_slot_address(x, x->tail), 0);
	xdma_submit(chan);
}

/* Whether the next frame would be drained although a buffer has come for it. */
static bool xdma_drain_is_in_the_way(struct fl_channel *chan)
{
	struct xdma_channel *x = chan->priv;

	return xdma_between_packets(x) && !xdma_oldest_job(x)->buf &&
	       !list_empty(&chan->active);
}

static void xdma_advance(struct fl_channel *chan)
{
	struct xdma_channel *x = chan->priv;

	xdma_collect(chan);
	if (!x->halting) {
		xdma_submit(chan);
		if (xdma_drain_is_in_the_way(chan))
			xdma_realign(chan);
	}

	if (!x->halting)
		return;

	if (!xdma_is_idle(chan)) {
		/* It should interrupt when it is idle, but few drivers rely on that. */
		fl_poll_soon(chan->card);
	} else if (chan->running) {
		xdma_reclaim(chan);
		fl_untake_buffers(chan);
		xdma_start(chan, false);
	}
}

static void xdma_service(struct fl_channel *chan)
{
	xdma_is_idle(chan);
	if (chan->running)
		xdma_advance(chan);
}

static void xdma_unprepare(struct fl_channel *chan)
{
	struct xdma_card *xcard = chan->card->engine_priv;
	struct xdma_channel *x = chan->priv;

	fl_xdma_chain_free(xcard->pool, x->drains[0]);
	fl_xdma_chain_free(xcard->pool, x->drains[1]);
	fl_xdma_chain_free(xcard->pool, x->skip);
}

static int xdma_prepare(struct fl_channel *chan)
{
	struct xdma_card *xcard = chan->card->engine_priv;
	struct xdma_channel *x = chan->priv;
	u32 bytes = fl_frame_bytes(chan);
	unsigned int i, count;

	x->drain_length = min_t(u32, XDMA_SCRATCH_SIZE,
				ALIGN(bytes / XDMA_DRAIN_PARTS, XDMA_GRANULE));
	count = DIV_ROUND_UP(bytes, x->drain_length);

	for (i = 0; i < ARRAY_SIZE(x->drains); i++)
		x->drains[i] = fl_xdma_chain_for_scratch(xcard->pool, xcard->scratch,
							 x->drain_length, count);
	x->skip = fl_xdma_chain_for_scratch(xcard->pool, xcard->scratch,
					    XDMA_SCRATCH_SIZE, 1);

	if (IS_ERR(x->drains[0]) || IS_ERR(x->drains[1]) || IS_ERR(x->skip)) {
		xdma_unprepare(chan);
		return -ENOMEM;
	}
	return 0;
}

static int xdma_buf_init(struct fl_channel *chan, struct fl_buffer *buf)
{
	struct xdma_card *xcard = chan->card->engine_priv;
	struct xdma_channel *x = chan->priv;
	struct xdma_chain *chain;
	struct scatterlist *sg;
	unsigned int i;

	for_each_sgtable_dma_sg(buf->sgt, sg, i)
		if (!IS_ALIGNED(sg_dma_address(sg), x->port.alignment))
			return -EINVAL;

	chain = fl_xdma_chain_for_buffer(xcard->pool, chan, buf->sgt, XDMA_STREAM);
	if (IS_ERR(chain))
		return PTR_ERR(chain);

	if (chain->seams && (chan->queue.memory != VB2_MEMORY_USERPTR ||
			     !vb2_plane_vaddr(&buf->vb.vb2_buf, 0))) {
		fl_xdma_chain_free(xcard->pool, chain);
		return -EINVAL;
	}

	fl_xdma_buf_adopt(chan, buf, chain);
	return 0;
}

static void xdma_buf_finish(struct fl_channel *chan, struct fl_buffer *buf)
{
	struct xdma_chain *chain = buf->priv;

	if (!chain->seams)
		return;

	fl_xdma_chain_copy_seams(chain, vb2_plane_vaddr(&buf->vb.vb2_buf, 0));
	spin_lock_irq(&chan->card->slock);
	chan->counters.copied_bytes += chain->seams * XDMA_GRANULE;
	spin_unlock_irq(&chan->card->slock);
}

static const struct fl_engine xdma_stream_engine = {
	.granule = XDMA_GRANULE,
	.can_pad = true,
	.buf_init = xdma_buf_init,
	.buf_cleanup = fl_xdma_buf_cleanup,
	.buf_finish = xdma_buf_finish,
	.prepare = xdma_prepare,
	.unprepare = xdma_unprepare,
	.start = xdma_start,
	.feed = xdma_advance,
	.service = xdma_service,
	.halt = xdma_halt,
	.is_idle = xdma_is_idle,
	.reclaim = xdma_reclaim,
};

int fl_xdma_add_stream(struct fl_card *card, enum fl_kind kind,
		       const struct xdma_port *port)
{
	struct xdma_card *xcard = card->engine_priv;
	struct device *dev = &card->pdev->dev;
	struct fl_channel *chan;
	struct xdma_channel *x;

	if (kind == FL_PLAYOUT)
		return dev_err_probe(dev, -ENODEV,
				     "playout needs XDMA in memory-mapped mode\n");
	if (kind == FL_CAPTURE && card->board->read_clock && !card->board->get_frame)
		return dev_err_probe(dev, -EINVAL,
				     "the board has a clock, and lacks get_frame to stamp frames with it\n");
	if (!is_power_of_2(port->alignment) || port->alignment > XDMA_GRANULE)
		return dev_err_probe(dev, -ENODEV, "cannot align to %u bytes\n",
				     port->alignment);

	if (!xcard->scratch_cpu)
		xcard->scratch_cpu = dmam_alloc_coherent(dev, XDMA_SCRATCH_SIZE,
							 &xcard->scratch, GFP_KERNEL);
	x = devm_kzalloc(dev, sizeof(*x), GFP_KERNEL);
	if (!x || !xcard->scratch_cpu)
		return -ENOMEM;

	x->port = *port;
	x->slots = dmam_alloc_coherent(dev, XDMA_MAX_JOBS * sizeof(*x->slots),
				       &x->slots_dma, GFP_KERNEL);
	if (!x->slots)
		return -ENOMEM;

	chan = fl_add_channel(card, kind, &xdma_stream_engine);
	if (IS_ERR(chan))
		return PTR_ERR(chan);

	chan->priv = x;
	return 0;
}
