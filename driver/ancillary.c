// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The metadata node of a capture channel: a buffer of ancillary packets for each
 * frame on the wire. They are few and small, so the CPU reads them from the card.
 */

#include <media/v4l2-ioctl.h>
#include <media/videobuf2-vmalloc.h>

#include "core.h"

/* More frames than a card keeps. One that is failing may offer no end of them. */
#define FL_ANC_MAX_BACKLOG	64

void fl_ancillary_enable(struct fl_channel *chan, bool on)
{
	if (!chan->ancillary.streaming)
		return;

	chan->ancillary.number = 0;
	chan->card->board->enable_ancillary(chan, on);
	if (on)
		fl_watchdog_arm(chan->card);
}

void fl_ancillary_collect(struct fl_channel *chan)
{
	struct fl_ancillary *anc = &chan->ancillary;
	struct fl_card *card = chan->card;
	unsigned int i;

	for (i = 0; anc->streaming && i < FL_ANC_MAX_BACKLOG; i++) {
		struct fl_frame frame = { .number = anc->number };
		struct fl_anc_header *header = NULL;
		struct fl_buffer *buf;

		buf = list_first_entry_or_null(&anc->waiting, struct fl_buffer, list);
		if (buf)
			header = vb2_plane_vaddr(&buf->vb.vb2_buf, 0);
		if (!card->board->get_ancillary(chan, &frame, header))
			return;

		anc->sequence += frame.number + 1 - anc->number;
		anc->number = frame.number + 1;
		if (!buf)
			continue;

		list_del(&buf->list);
		buf->vb.sequence = anc->sequence - 1;
		buf->vb.field = V4L2_FIELD_NONE;
		buf->vb.vb2_buf.timestamp = fl_clock_to_ns(card, frame.ticks);
		/* The user can write to the buffer, so its length is not trusted. */
		vb2_set_plane_payload(&buf->vb.vb2_buf, 0, sizeof(*header) +
				      min_t(u32, le32_to_cpu(READ_ONCE(header->length)),
					    FL_ANC_BUFFER_SIZE - sizeof(*header)));
		vb2_buffer_done(&buf->vb.vb2_buf, VB2_BUF_STATE_DONE);
	}
}

static int fl_anc_queue_setup(struct vb2_queue *queue, unsigned int *num_buffers,
			      unsigned int *num_planes, unsigned int sizes[],
			      struct device *alloc_devs[])
{
	if (!*num_planes) {
		*num_planes = 1;
		sizes[0] = FL_ANC_BUFFER_SIZE;
	}

	return *num_planes == 1 && sizes[0] >= FL_ANC_BUFFER_SIZE ? 0 : -EINVAL;
}

static void fl_anc_buf_queue(struct vb2_buffer *vb)
{
	struct fl_channel *chan = vb2_get_drv_priv(vb->vb2_queue);

	spin_lock_irq(&chan->card->slock);
	list_add_tail(&to_fl_buffer(vb)->list, &chan->ancillary.waiting);
	spin_unlock_irq(&chan->card->slock);
}

static void fl_anc_return_buffers(struct fl_ancillary *anc, enum vb2_buffer_state state)
{
	struct fl_buffer *buf, *next;

	list_for_each_entry_safe(buf, next, &anc->waiting, list) {
		list_del(&buf->list);
		vb2_buffer_done(&buf->vb.vb2_buf, state);
	}
}

static int fl_anc_start_streaming(struct vb2_queue *queue, unsigned int count)
{
	struct fl_channel *chan = vb2_get_drv_priv(queue);
	struct fl_ancillary *anc = &chan->ancillary;
	struct fl_card *card = chan->card;
	int ret = 0;

	mutex_lock(&card->lock);
	spin_lock_irq(&card->slock);
	if (card->state == FL_CARD_GONE) {
		fl_anc_return_buffers(anc, VB2_BUF_STATE_QUEUED);
		ret = -ENODEV;
	} else {
		anc->streaming = true;
		anc->sequence = 0;
		if (card->state == FL_CARD_UP)
			fl_ancillary_enable(chan, true);
		else
			fl_watchdog_arm(card);
	}
	spin_unlock_irq(&card->slock);
	mutex_unlock(&card->lock);

	return ret;
}

static void fl_anc_stop_streaming(struct vb2_queue *queue)
{
	struct fl_channel *chan = vb2_get_drv_priv(queue);
	struct fl_card *card = chan->card;

	mutex_lock(&card->lock);
	spin_lock_irq(&card->slock);
	if (card->state == FL_CARD_UP)
		fl_ancillary_enable(chan, false);
	chan->ancillary.streaming = false;
	fl_anc_return_buffers(&chan->ancillary, VB2_BUF_STATE_ERROR);
	spin_unlock_irq(&card->slock);
	mutex_unlock(&card->lock);
}

static const struct vb2_ops fl_anc_queue_ops = {
	.queue_setup = fl_anc_queue_setup,
	.buf_queue = fl_anc_buf_queue,
	.start_streaming = fl_anc_start_streaming,
	.stop_streaming = fl_anc_stop_streaming,
	FL_VB2_WAIT_OPS
};

static int fl_anc_enum_fmt(struct file *file, void *fh, struct v4l2_fmtdesc *desc)
{
	if (desc->index)
		return -EINVAL;

	desc->pixelformat = FL_META_FMT_ANCILLARY;
	strscpy(desc->description, "SMPTE ST 291 Ancillary Data",
		sizeof(desc->description));
	return 0;
}

static int fl_anc_g_fmt(struct file *file, void *fh, struct v4l2_format *format)
{
	format->fmt.meta = (struct v4l2_meta_format) {
		.dataformat = FL_META_FMT_ANCILLARY,
		.buffersize = FL_ANC_BUFFER_SIZE,
	};
	return 0;
}

/* The node's one input is whichever connector the video node has chosen. */
static int fl_anc_enum_input(struct file *file, void *fh, struct v4l2_input *input)
{
	struct fl_channel *chan = video_drvdata(file);

	if (input->index)
		return -EINVAL;

	input->type = V4L2_INPUT_TYPE_CAMERA;
	snprintf(input->name, sizeof(input->name), "Channel %u", chan->index);
	return 0;
}

static int fl_anc_g_input(struct file *file, void *fh, unsigned int *index)
{
	*index = 0;
	return 0;
}

static int fl_anc_s_input(struct file *file, void *fh, unsigned int index)
{
	return index ? -EINVAL : 0;
}

static const struct v4l2_ioctl_ops fl_anc_ioctls = {
	FL_NODE_IOCTLS,

	.vidioc_enum_fmt_meta_cap = fl_anc_enum_fmt,
	.vidioc_g_fmt_meta_cap = fl_anc_g_fmt,
	.vidioc_try_fmt_meta_cap = fl_anc_g_fmt,
	.vidioc_s_fmt_meta_cap = fl_anc_g_fmt,

	.vidioc_enum_input = fl_anc_enum_input,
	.vidioc_g_input = fl_anc_g_input,
	.vidioc_s_input = fl_anc_s_input,
};

int fl_ancillary_register(struct fl_channel *chan)
{
	struct fl_ancillary *anc = &chan->ancillary;
	struct vb2_queue *queue = &anc->queue;

	INIT_LIST_HEAD(&anc->waiting);
	queue->type = V4L2_BUF_TYPE_META_CAPTURE;
	queue->io_modes = VB2_MMAP;
	queue->mem_ops = &vb2_vmalloc_memops;
	queue->ops = &fl_anc_queue_ops;
	queue->lock = &chan->lock;
	queue->drv_priv = chan;
	queue->buf_struct_size = sizeof(struct fl_buffer);
	queue->timestamp_flags = fl_timestamp_flags(chan);

	snprintf(anc->vdev.name, sizeof(anc->vdev.name), "Framelane %s %u ANC",
		 chan->card->board->name, chan->index);
	anc->vdev.device_caps = V4L2_CAP_META_CAPTURE;
	anc->vdev.ioctl_ops = &fl_anc_ioctls;

	return vb2_queue_init(queue) ?: fl_node_register(chan, &anc->vdev, queue);
}
