// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The video mode of a capture channel whose board detects it. */

#include <linux/rational.h>
#include <linux/v4l2-dv-timings.h>
#include <media/v4l2-dv-timings.h>
#include <media/v4l2-event.h>

#include "core.h"

/**
 * fl_source_changed() - tell users that a signal came, went or changed its mode
 * @chan: the channel
 */
void fl_source_changed(struct fl_channel *chan)
{
	const struct v4l2_event event = {
		.type = V4L2_EVENT_SOURCE_CHANGE,
		.id = READ_ONCE(chan->input),
		.u.src_change.changes = V4L2_EVENT_SRC_CH_RESOLUTION,
	};

	v4l2_event_queue(&chan->vdev, &event);
}
EXPORT_SYMBOL_GPL(fl_source_changed);

/* Any mode must suit any pixel format. */
static bool fl_suits_formats(const struct v4l2_dv_timings *timings, void *unused)
{
	return IS_ALIGNED(timings->bt.width | timings->bt.height, 2);
}

static bool fl_valid_timings(struct fl_channel *chan,
			     const struct v4l2_dv_timings *timings)
{
	return v4l2_valid_dv_timings(timings, chan->card->board->timings_cap,
				     fl_suits_formats, NULL);
}

int fl_timings_detect(struct fl_channel *chan, struct v4l2_dv_timings *timings)
{
	struct fl_card *card = chan->card;
	int ret;

	mutex_lock(&card->lock);
	if (card->state == FL_CARD_GONE)
		ret = -ENODEV;
	else if (card->state == FL_CARD_PAUSED)
		ret = -ENOLCK;
	else
		ret = card->board->query_timings(chan, timings);
	mutex_unlock(&card->lock);

	return !ret && !fl_valid_timings(chan, timings) ? -ERANGE : ret;
}

static void fl_adopt_timings(struct fl_channel *chan,
			     const struct v4l2_dv_timings *timings)
{
	const struct v4l2_bt_timings *bt = &timings->bt;
	unsigned long numerator, denominator;

	/* A measured pixel clock gives 1001/30000 only nearly. */
	rational_best_approximation(V4L2_DV_BT_FRAME_WIDTH(bt) * V4L2_DV_BT_FRAME_HEIGHT(bt),
				    bt->pixelclock, 1001, 1000000, &numerator,
				    &denominator);
	chan->interval = (struct v4l2_fract) { numerator, denominator };
	chan->timings = *timings;
}

int fl_query_dv_timings(struct file *file, void *fh,
			struct v4l2_dv_timings *timings)
{
	struct fl_channel *chan = video_drvdata(file);
	int ret = fl_timings_detect(chan, timings);

	/* The V4L2 core does not pass the timings on along with an error. */
	if (ret == -ERANGE)
		dev_notice_ratelimited(&chan->card->pdev->dev,
				       "channel %u: cannot capture %ux%u at a pixel clock of %llu Hz\n",
				       chan->index, timings->bt.width,
				       timings->bt.height, timings->bt.pixelclock);
	return ret;
}

int fl_g_dv_timings(struct file *file, void *fh,
		    struct v4l2_dv_timings *timings)
{
	struct fl_channel *chan = video_drvdata(file);

	*timings = chan->timings;
	return 0;
}

int fl_s_dv_timings(struct file *file, void *fh,
		    struct v4l2_dv_timings *timings)
{
	struct fl_channel *chan = video_drvdata(file);
	struct v4l2_pix_format pix = { .pixelformat = chan->pix.pixelformat };
	u32 clock = timings->bt.pixelclock;

	if (!fl_valid_timings(chan, timings))
		return -ERANGE;
	if (v4l2_match_dv_timings(timings, &chan->timings, 0, false))
		return 0;
	if (vb2_is_busy(&chan->queue))
		return -EBUSY;

	/* The V4L2 core has cleared a standard mode's aspect ratio and VIC. */
	v4l2_find_dv_timings_cap(timings, chan->card->board->timings_cap,
				 clock / FL_CLOCK_TOLERANCE, NULL, NULL);
	timings->bt.pixelclock = clock;
	fl_adopt_timings(chan, timings);
	fl_format_set(chan, &pix);
	return 0;
}

int fl_enum_dv_timings(struct file *file, void *fh,
		       struct v4l2_enum_dv_timings *timings)
{
	struct fl_channel *chan = video_drvdata(file);

	return v4l2_enum_dv_timings_cap(timings, chan->card->board->timings_cap,
					fl_suits_formats, NULL);
}

int fl_dv_timings_cap(struct file *file, void *fh,
		      struct v4l2_dv_timings_cap *cap)
{
	struct fl_channel *chan = video_drvdata(file);

	*cap = *chan->card->board->timings_cap;
	return 0;
}

/* Starts with the mode at the input, so that tools that set none just work. */
void fl_timings_init(struct fl_channel *chan)
{
	static const struct v4l2_dv_timings fallback = V4L2_DV_BT_CEA_1920X1080P60;
	struct v4l2_dv_timings timings;

	if (chan->card->board->query_timings(chan, &timings) ||
	    !fl_valid_timings(chan, &timings))
		timings = fallback;
	fl_adopt_timings(chan, &timings);
}
