/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the files of the core call in one another. Boards need none of it. */
#ifndef FRAMELANE_CORE_H
#define FRAMELANE_CORE_H

#include <linux/irqreturn.h>

#include "framelane.h"

static inline bool fl_is_live(const struct fl_channel *chan)
{
	return chan->streaming && !chan->broken;
}

static inline bool fl_has_buffers(const struct fl_channel *chan)
{
	return !list_empty(&chan->waiting) || !list_empty(&chan->active);
}

static inline bool fl_has_timings(const struct fl_channel *chan)
{
	return chan->kind == FL_CAPTURE && chan->card->board->timings_cap;
}

static inline bool fl_has_wire_colour(const struct fl_channel *chan)
{
	return chan->kind == FL_CAPTURE && chan->card->board->query_colour;
}

static inline const char *fl_kind_name(const struct fl_channel *chan)
{
	if (chan->kind == FL_CAPTURE)
		return "channel";
	return chan->kind == FL_PLAYOUT ? "playout" : "audio";
}

static inline unsigned int fl_count_channels(struct fl_card *card, enum fl_kind kind)
{
	struct fl_channel *chan;
	unsigned int count = 0;

	fl_for_each_channel(chan, card)
		count += chan->kind == kind;
	return count;
}

/* card.c */
void fl_card_init(struct fl_card *card);
irqreturn_t fl_card_irq(int irq, void *data);
void fl_card_pause(struct fl_card *card, bool after_error);
void fl_card_resume(struct fl_card *card);
void fl_card_retire(struct fl_card *card);
int fl_card_recover(struct fl_card *card);
/* With fl_card.lock held: */
bool fl_card_halt_channel(struct fl_channel *chan);
void fl_card_fail(struct fl_card *card, int error, struct fl_channel *stuck);

/* watchdog.c */
void fl_watchdog(struct work_struct *work);
void fl_watchdog_arm(struct fl_card *card);

/* stream.c */
int fl_stream_start(struct fl_channel *chan);
void fl_stream_stop(struct fl_channel *chan);
void fl_stream_queue(struct fl_channel *chan, struct fl_buffer *buf);
/* With fl_card.slock held: */
void fl_stream_enable(struct fl_channel *chan, bool on);
void fl_stream_run(struct fl_channel *chan, bool fresh);
void fl_stream_reclaim(struct fl_channel *chan);
void fl_stream_report_loss(struct fl_channel *chan);
void fl_stream_return_waiting(struct fl_channel *chan,
			      enum vb2_buffer_state state);

/* time.c */
u32 fl_timestamp_flags(const struct fl_channel *chan);
u64 fl_clock_to_ns(struct fl_card *card, u32 ticks);
void fl_set_timecode(const struct fl_channel *chan, struct vb2_v4l2_buffer *vbuf,
		     u64 word);

/* queue.c */
int fl_queue_init(struct fl_channel *chan);

/* video.c */
int fl_querycap(struct file *file, void *fh, struct v4l2_capability *cap);
void fl_node_init_fops(struct fl_card *card);
int fl_node_register(struct fl_channel *chan, struct video_device *vdev,
		     struct vb2_queue *queue);
void fl_node_unregister(struct video_device *vdev);
int fl_video_register(struct fl_channel *chan);

/* The members of a struct v4l2_ioctl_ops that all nodes have. */
#define FL_NODE_IOCTLS					\
	.vidioc_querycap = fl_querycap,			\
	.vidioc_reqbufs = vb2_ioctl_reqbufs,		\
	.vidioc_create_bufs = vb2_ioctl_create_bufs,	\
	.vidioc_prepare_buf = vb2_ioctl_prepare_buf,	\
	.vidioc_querybuf = vb2_ioctl_querybuf,		\
	.vidioc_qbuf = vb2_ioctl_qbuf,			\
	.vidioc_dqbuf = vb2_ioctl_dqbuf,		\
	.vidioc_expbuf = vb2_ioctl_expbuf,		\
	.vidioc_streamon = vb2_ioctl_streamon,		\
	.vidioc_streamoff = vb2_ioctl_streamoff

/* format.c */
const struct fl_format *fl_format_find(const struct fl_channel *chan, u32 fourcc);
int fl_format_enum(const struct fl_channel *chan, struct v4l2_fmtdesc *desc);
int fl_format_enum_sizes(const struct fl_channel *chan,
			 struct v4l2_frmsizeenum *sizes);
void fl_format_try(const struct fl_channel *chan, struct v4l2_pix_format *pix);
void fl_format_set(struct fl_channel *chan, struct v4l2_pix_format *pix);

/* timings.c */
void fl_timings_init(struct fl_channel *chan);
int fl_timings_detect(struct fl_channel *chan, struct v4l2_dv_timings *timings);
int fl_query_dv_timings(struct file *file, void *fh, struct v4l2_dv_timings *timings);
int fl_g_dv_timings(struct file *file, void *fh, struct v4l2_dv_timings *timings);
int fl_s_dv_timings(struct file *file, void *fh, struct v4l2_dv_timings *timings);
int fl_enum_dv_timings(struct file *file, void *fh,
		       struct v4l2_enum_dv_timings *timings);
int fl_dv_timings_cap(struct file *file, void *fh, struct v4l2_dv_timings_cap *cap);

/* settings.c */
int fl_settings_init(struct fl_channel *chan);
void fl_settings_restore(struct fl_channel *chan);
void fl_apply_wire_colour(struct fl_channel *chan, struct v4l2_pix_format *pix);
int fl_enum_input(struct file *file, void *fh, struct v4l2_input *input);
int fl_g_input(struct file *file, void *fh, unsigned int *index);
int fl_s_input(struct file *file, void *fh, unsigned int index);
int fl_g_edid(struct file *file, void *fh, struct v4l2_edid *edid);
int fl_s_edid(struct file *file, void *fh, struct v4l2_edid *edid);

/* ancillary.c */
int fl_ancillary_register(struct fl_channel *chan);
/* With fl_card.slock held. They do nothing unless the node is streaming. */
void fl_ancillary_enable(struct fl_channel *chan, bool on);
void fl_ancillary_collect(struct fl_channel *chan);

/* audio.c */
int fl_audio_register(struct fl_channel *chan);
void fl_audio_unregister(struct fl_card *card);
/* With fl_card.slock held: */
void fl_audio_deliver(struct fl_card *card, struct fl_buffer *buf);
void fl_audio_overrun(struct fl_card *card);

/* debugfs.c */
void fl_debugfs_init(void);
void fl_debugfs_exit(void);
void fl_debugfs_add(struct fl_card *card);
void fl_debugfs_remove(struct fl_card *card);

#endif
