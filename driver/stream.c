// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The stream of one channel: handing buffers to its engine, and back. */

#include "core.h"

/**
 * fl_take_buffer() - give the engine the oldest waiting buffer
 * @chan: the channel
 *
 * Return: the buffer, now at the end of &fl_channel.active, or NULL.
 */
struct fl_buffer *fl_take_buffer(struct fl_channel *chan)
{
	struct fl_buffer *buf;

	buf = list_first_entry_or_null(&chan->waiting, struct fl_buffer, list);
	if (buf)
		list_move_tail(&buf->list, &chan->active);
	return buf;
}
EXPORT_SYMBOL_GPL(fl_take_buffer);

/**
 * fl_untake_buffers() - make the buffers of an idle engine wait again
 * @chan: the channel
 */
void fl_untake_buffers(struct fl_channel *chan)
{
	list_splice_init(&chan->active, &chan->waiting);
}
EXPORT_SYMBOL_GPL(fl_untake_buffers);

static void fl_return_video(struct fl_channel *chan, struct fl_buffer *buf,
			    u32 sequence, u32 bytes, u64 timestamp,
			    enum vb2_buffer_state state)
{
	list_del(&buf->list);
	buf->vb.sequence = sequence;
	buf->vb.field = chan->pix.field;
	buf->vb.vb2_buf.timestamp = timestamp;
	if (chan->kind == FL_CAPTURE)
		vb2_set_plane_payload(&buf->vb.vb2_buf, 0, bytes);
	vb2_buffer_done(&buf->vb.vb2_buf, state);
}

/* Tells the user that frames were lost, by a flagged buffer or an overrun. */
void fl_stream_report_loss(struct fl_channel *chan)
{
	struct fl_buffer *buf;

	buf = list_first_entry_or_null(&chan->waiting, struct fl_buffer, list);
	if (chan->kind == FL_AUDIO)
		fl_audio_overrun(chan->card);
	else if (buf)
		fl_return_video(chan, buf, chan->sequence, 0, ktime_get_ns(),
				VB2_BUF_STATE_ERROR);
}

/* The buffers of an audio channel are the driver's own, and stay. */
void fl_stream_return_waiting(struct fl_channel *chan,
			      enum vb2_buffer_state state)
{
	struct fl_buffer *buf, *next;

	lockdep_assert_held(&chan->card->slock);

	if (chan->kind == FL_AUDIO) {
		fl_audio_overrun(chan->card);
		return;
	}

	list_for_each_entry_safe(buf, next, &chan->waiting, list)
		fl_return_video(chan, buf, chan->sequence, 0, ktime_get_ns(), state);
}

/* Returns whether the frame has the length of its format. */
static bool fl_count_frame(struct fl_channel *chan, u32 sequence, u32 bytes)
{
	u32 expected = fl_frame_bytes(chan);

	chan->counters.dropped += sequence - chan->sequence;
	chan->sequence = sequence + 1;
	chan->last_progress = jiffies;

	if (bytes == expected) {
		chan->counters.frames++;
		return true;
	}

	if (bytes < expected)
		chan->counters.short_frames++;
	else
		chan->counters.long_frames++;

	if (bytes == chan->row_bytes)
		dev_notice_ratelimited(&chan->card->pdev->dev,
				       "channel %u: a packet ended after one row; the design must raise tlast once a frame, not once a line\n",
				       chan->index);
	else
		pci_dbg(chan->card->pdev, "channel %u: frame %u has %u bytes, its format %u\n",
			chan->index, sequence, bytes, expected);
	return false;
}

/**
 * fl_frame_done() - return a buffer that the engine has finished with
 * @chan: the channel
 * @buf: the buffer, which holds a frame from its first byte
 * @frame: what is known of that frame
 */
void fl_frame_done(struct fl_channel *chan, struct fl_buffer *buf,
		   const struct fl_frame *frame)
{
	u32 sequence = chan->first_sequence + frame->number;
	u64 timestamp;
	bool whole;

	/* A card that is being pulled out gives any number. */
	if ((s32)(sequence - chan->sequence) < 0)
		sequence = chan->sequence;
	whole = fl_count_frame(chan, sequence, frame->bytes);

	if (chan->kind == FL_AUDIO) {
		if (whole)
			fl_audio_deliver(chan->card, buf);
		list_move_tail(&buf->list, &chan->waiting);
		return;
	}

	/* Whoever has a frame must find its ancillary packets ready. */
	fl_ancillary_collect(chan);
	if (frame->has_timecode)
		fl_set_timecode(chan, &buf->vb, frame->timecode);

	timestamp = fl_clock_to_ns(chan->card, frame->ticks);
	if (whole)
		fl_return_video(chan, buf, sequence,
				chan->pix.bytesperline * chan->rows, timestamp,
				VB2_BUF_STATE_DONE);
	else
		fl_return_video(chan, buf, sequence,
				min(frame->bytes, fl_frame_bytes(chan)), timestamp,
				VB2_BUF_STATE_ERROR);
}
EXPORT_SYMBOL_GPL(fl_frame_done);

/**
 * fl_engine_failed() - have the watchdog restart an engine that reports a fault
 * @chan: the channel
 * @status: the engine's status, for the log
 *
 * A lasting fault then costs a few interrupts a second, and not a storm.
 */
void fl_engine_failed(struct fl_channel *chan, u32 status)
{
	dev_err_ratelimited(&chan->card->pdev->dev, "%s%u: DMA error, status %#x\n",
			    fl_kind_name(chan), chan->index, status);
	chan->counters.engine_errors++;
	chan->running = false;
}
EXPORT_SYMBOL_GPL(fl_engine_failed);

void fl_stream_enable(struct fl_channel *chan, bool on)
{
	if (chan->card->board->enable)
		chan->card->board->enable(chan, on);
}

void fl_stream_run(struct fl_channel *chan, bool fresh)
{
	lockdep_assert_held(&chan->card->slock);

	chan->running = true;
	chan->last_progress = jiffies;
	if (fresh)
		chan->first_sequence = chan->sequence;
	chan->engine->start(chan, fresh);
	if (fresh)
		fl_stream_enable(chan, true);
	fl_watchdog_arm(chan->card);
}

void fl_stream_reclaim(struct fl_channel *chan)
{
	chan->engine->reclaim(chan);
	fl_untake_buffers(chan);
}

int fl_stream_start(struct fl_channel *chan)
{
	const struct fl_engine *engine = chan->engine;
	struct fl_card *card = chan->card;
	int ret;

	ret = fl_card_recover(card);
	if (!ret && engine->prepare)
		ret = engine->prepare(chan);
	if (ret)
		return ret;

	mutex_lock(&card->lock);
	spin_lock_irq(&card->slock);
	if (card->state == FL_CARD_GONE) {
		ret = -ENODEV;
	} else {
		chan->streaming = true;
		chan->sequence = 0;
		if (card->state == FL_CARD_UP)
			fl_stream_run(chan, true);
		else
			fl_watchdog_arm(card);
	}
	spin_unlock_irq(&card->slock);
	mutex_unlock(&card->lock);

	if (ret && engine->unprepare)
		engine->unprepare(chan);
	return ret;
}

void fl_stream_stop(struct fl_channel *chan)
{
	struct fl_card *card = chan->card;

	mutex_lock(&card->lock);
	if (card->state == FL_CARD_UP && fl_is_live(chan))
		fl_card_halt_channel(chan);

	spin_lock_irq(&card->slock);
	if (card->state == FL_CARD_UP && fl_is_live(chan)) {
		fl_stream_reclaim(chan);
		fl_stream_enable(chan, false);
	}
	chan->streaming = false;
	chan->broken = false;
	spin_unlock_irq(&card->slock);
	mutex_unlock(&card->lock);

	if (chan->engine->unprepare)
		chan->engine->unprepare(chan);
}

void fl_stream_queue(struct fl_channel *chan, struct fl_buffer *buf)
{
	struct fl_card *card = chan->card;

	spin_lock_irq(&card->slock);
	if (!fl_has_buffers(chan))
		chan->last_progress = jiffies;
	list_add_tail(&buf->list, &chan->waiting);

	if (chan->running) {
		chan->engine->feed(chan);
	} else if (chan->broken) {
		/* Not sooner: it would hide the buffers that were flagged. */
		vb2_queue_error(&chan->queue);
		fl_stream_return_waiting(chan, VB2_BUF_STATE_ERROR);
	}
	spin_unlock_irq(&card->slock);
}
