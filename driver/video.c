// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Device nodes, and the ioctls of those that capture or play video. */

#include <linux/module.h>
#include <media/v4l2-event.h>
#include <media/v4l2-ioctl.h>

#include "core.h"

#define FL_MIN_PLAYOUT_FPS	1
#define FL_MAX_PLAYOUT_FPS	240

int fl_querycap(struct file *file, void *fh, struct v4l2_capability *cap)
{
	struct fl_channel *chan = video_drvdata(file);

	strscpy(cap->driver, KBUILD_MODNAME, sizeof(cap->driver));
	strscpy(cap->card, chan->vdev.name, sizeof(cap->card));
	return 0;
}

static int fl_enum_fmt(struct file *file, void *fh, struct v4l2_fmtdesc *desc)
{
	return fl_format_enum(video_drvdata(file), desc);
}

static int fl_enum_framesizes(struct file *file, void *fh,
			      struct v4l2_frmsizeenum *sizes)
{
	return fl_format_enum_sizes(video_drvdata(file), sizes);
}

static int fl_g_fmt(struct file *file, void *fh, struct v4l2_format *format)
{
	struct fl_channel *chan = video_drvdata(file);

	format->fmt.pix = chan->pix;
	fl_apply_wire_colour(chan, &format->fmt.pix);
	return 0;
}

static int fl_try_fmt(struct file *file, void *fh, struct v4l2_format *format)
{
	struct fl_channel *chan = video_drvdata(file);

	fl_format_try(chan, &format->fmt.pix);
	fl_apply_wire_colour(chan, &format->fmt.pix);
	return 0;
}

static int fl_s_fmt(struct file *file, void *fh, struct v4l2_format *format)
{
	struct fl_channel *chan = video_drvdata(file);

	if (vb2_is_busy(&chan->queue))
		return -EBUSY;

	fl_format_set(chan, &format->fmt.pix);
	fl_apply_wire_colour(chan, &format->fmt.pix);
	return 0;
}

static int fl_g_parm(struct file *file, void *fh, struct v4l2_streamparm *parm)
{
	struct fl_channel *chan = video_drvdata(file);

	if (parm->type != chan->queue.type)
		return -EINVAL;

	if (chan->kind == FL_PLAYOUT)
		parm->parm.output = (struct v4l2_outputparm) {
			.capability = V4L2_CAP_TIMEPERFRAME,
			.timeperframe = chan->interval,
		};
	else
		parm->parm.capture.timeperframe = chan->interval;
	return 0;
}

/* An interval that cannot be played leaves the last one, as V4L2 asks. */
static int fl_s_parm(struct file *file, void *fh, struct v4l2_streamparm *parm)
{
	struct v4l2_fract interval = parm->parm.output.timeperframe;
	struct fl_channel *chan = video_drvdata(file);
	u64 numerator = interval.numerator;

	if (parm->type != chan->queue.type)
		return -EINVAL;
	if (vb2_is_streaming(&chan->queue))
		return -EBUSY;

	if (numerator && interval.denominator >= numerator * FL_MIN_PLAYOUT_FPS &&
	    interval.denominator <= numerator * FL_MAX_PLAYOUT_FPS)
		chan->interval = interval;
	return fl_g_parm(file, fh, parm);
}

static int fl_enum_frameintervals(struct file *file, void *fh,
				  struct v4l2_frmivalenum *intervals)
{
	struct v4l2_pix_format pix = {
		.pixelformat = intervals->pixel_format,
		.width = intervals->width,
		.height = intervals->height,
	};

	fl_format_try(video_drvdata(file), &pix);
	if (intervals->index || pix.pixelformat != intervals->pixel_format ||
	    pix.width != intervals->width || pix.height != intervals->height)
		return -EINVAL;

	intervals->type = V4L2_FRMIVAL_TYPE_CONTINUOUS;
	intervals->stepwise = (struct v4l2_frmival_stepwise) {
		.min = { 1, FL_MAX_PLAYOUT_FPS },
		.max = { 1, FL_MIN_PLAYOUT_FPS },
		.step = { 1, 1 },
	};
	return 0;
}

static int fl_enum_output(struct file *file, void *fh, struct v4l2_output *output)
{
	struct fl_channel *chan = video_drvdata(file);

	if (output->index)
		return -EINVAL;

	/* V4L2 gives this type to digital outputs too. */
	output->type = V4L2_OUTPUT_TYPE_ANALOG;
	snprintf(output->name, sizeof(output->name), "Output %u", chan->index);
	return 0;
}

static int fl_subscribe_event(struct v4l2_fh *fh,
			      const struct v4l2_event_subscription *sub)
{
	if (sub->type == V4L2_EVENT_SOURCE_CHANGE &&
	    fl_has_timings(video_get_drvdata(fh->vdev)))
		return v4l2_src_change_event_subscribe(fh, sub);
	return v4l2_ctrl_subscribe_event(fh, sub);
}

static const struct v4l2_ioctl_ops fl_capture_ioctls = {
	FL_NODE_IOCTLS,

	.vidioc_enum_fmt_vid_cap = fl_enum_fmt,
	.vidioc_enum_framesizes = fl_enum_framesizes,
	.vidioc_g_fmt_vid_cap = fl_g_fmt,
	.vidioc_try_fmt_vid_cap = fl_try_fmt,
	.vidioc_s_fmt_vid_cap = fl_s_fmt,

	.vidioc_enum_input = fl_enum_input,
	.vidioc_g_input = fl_g_input,
	.vidioc_s_input = fl_s_input,
	.vidioc_g_edid = fl_g_edid,
	.vidioc_s_edid = fl_s_edid,

	.vidioc_g_parm = fl_g_parm,
	.vidioc_query_dv_timings = fl_query_dv_timings,
	.vidioc_g_dv_timings = fl_g_dv_timings,
	.vidioc_s_dv_timings = fl_s_dv_timings,
	.vidioc_enum_dv_timings = fl_enum_dv_timings,
	.vidioc_dv_timings_cap = fl_dv_timings_cap,
	.vidioc_subscribe_event = fl_subscribe_event,
	.vidioc_unsubscribe_event = v4l2_event_unsubscribe,
};

static int fl_s_output(struct file *file, void *fh, unsigned int index)
{
	return index ? -EINVAL : 0;
}

static const struct v4l2_ioctl_ops fl_playout_ioctls = {
	FL_NODE_IOCTLS,

	.vidioc_enum_fmt_vid_out = fl_enum_fmt,
	.vidioc_enum_framesizes = fl_enum_framesizes,
	.vidioc_enum_frameintervals = fl_enum_frameintervals,
	.vidioc_g_fmt_vid_out = fl_g_fmt,
	.vidioc_try_fmt_vid_out = fl_try_fmt,
	.vidioc_s_fmt_vid_out = fl_s_fmt,

	.vidioc_enum_output = fl_enum_output,
	.vidioc_g_output = fl_g_input,
	.vidioc_s_output = fl_s_output,

	.vidioc_g_parm = fl_g_parm,
	.vidioc_s_parm = fl_s_parm,
	.vidioc_subscribe_event = fl_subscribe_event,
	.vidioc_unsubscribe_event = v4l2_event_unsubscribe,
};

/* A program that waits for its card to come back must not be told that it has. */
static int fl_open(struct file *file)
{
	struct fl_channel *chan = video_drvdata(file);

	if (READ_ONCE(chan->card->state) == FL_CARD_GONE)
		return -ENODEV;
	return v4l2_fh_open(file);
}

void fl_node_init_fops(struct fl_card *card)
{
	card->fops = (struct v4l2_file_operations) {
		.owner = card->pdev->dev.driver->owner,
		.open = fl_open,
		.release = vb2_fop_release,
		.unlocked_ioctl = video_ioctl2,
		.mmap = vb2_fop_mmap,
		.poll = vb2_fop_poll,
	};
}

int fl_node_register(struct fl_channel *chan, struct video_device *vdev,
		     struct vb2_queue *queue)
{
	vdev->device_caps |= V4L2_CAP_STREAMING;
	vdev->fops = &chan->card->fops;
	vdev->v4l2_dev = &chan->card->v4l2_dev;
	vdev->queue = queue;
	vdev->lock = &chan->lock;
	/* The node is part of the card, which v4l2_dev's release frees. */
	vdev->release = video_device_release_empty;
	video_set_drvdata(vdev, chan);

	return video_register_device(vdev, VFL_TYPE_VIDEO, -1);
}

/*
 * Older kernels' vb2_video_unregister_device() takes the lock only if the queue
 * has an owner, and so misses a first REQBUFS that is under way.
 */
void fl_node_unregister(struct video_device *vdev)
{
	if (!video_is_registered(vdev))
		return;

	video_unregister_device(vdev);

	mutex_lock(vdev->lock);
	vb2_queue_release(vdev->queue);
	vdev->queue->owner = NULL;
	mutex_unlock(vdev->lock);
}

static void fl_init_capture(struct fl_channel *chan)
{
	const struct fl_board *board = chan->card->board;
	struct video_device *vdev = &chan->vdev;

	snprintf(vdev->name, sizeof(vdev->name), "Framelane %s %u", board->name,
		 chan->index);
	vdev->device_caps = V4L2_CAP_VIDEO_CAPTURE;
	vdev->ioctl_ops = &fl_capture_ioctls;

	if (!board->set_edid) {
		v4l2_disable_ioctl(vdev, VIDIOC_G_EDID);
		v4l2_disable_ioctl(vdev, VIDIOC_S_EDID);
	}

	if (fl_has_timings(chan)) {
		fl_timings_init(chan);
		v4l2_disable_ioctl(vdev, VIDIOC_ENUM_FRAMESIZES);
		return;
	}

	v4l2_disable_ioctl(vdev, VIDIOC_G_PARM);
	v4l2_disable_ioctl(vdev, VIDIOC_QUERY_DV_TIMINGS);
	v4l2_disable_ioctl(vdev, VIDIOC_G_DV_TIMINGS);
	v4l2_disable_ioctl(vdev, VIDIOC_S_DV_TIMINGS);
	v4l2_disable_ioctl(vdev, VIDIOC_ENUM_DV_TIMINGS);
	v4l2_disable_ioctl(vdev, VIDIOC_DV_TIMINGS_CAP);
	if (!vdev->ctrl_handler) {
		v4l2_disable_ioctl(vdev, VIDIOC_SUBSCRIBE_EVENT);
		v4l2_disable_ioctl(vdev, VIDIOC_UNSUBSCRIBE_EVENT);
		v4l2_disable_ioctl(vdev, VIDIOC_DQEVENT);
	}
}

static void fl_init_playout(struct fl_channel *chan)
{
	struct video_device *vdev = &chan->vdev;

	snprintf(vdev->name, sizeof(vdev->name), "Framelane %s %u out",
		 chan->card->board->name, chan->index);
	vdev->device_caps = V4L2_CAP_VIDEO_OUTPUT;
	vdev->vfl_dir = VFL_DIR_TX;
	vdev->ioctl_ops = &fl_playout_ioctls;
	chan->interval = (struct v4l2_fract) { 1, 60 };
}

int fl_video_register(struct fl_channel *chan)
{
	struct v4l2_pix_format pix = { .width = 1920, .height = 1080 };
	int ret;

	ret = fl_queue_init(chan) ?: fl_settings_init(chan);
	if (ret)
		return ret;

	if (chan->kind == FL_PLAYOUT)
		fl_init_playout(chan);
	else
		fl_init_capture(chan);
	fl_format_set(chan, &pix);

	return fl_node_register(chan, &chan->vdev, &chan->queue);
}
