// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Pixel formats, and where their rows lie in a buffer. */

#include <linux/sizes.h>

#include "core.h"

#define FL_MAX_STRIDE		SZ_64K

static const struct fl_format fl_common_formats[] = {
	FL_FORMAT_UYVY, FL_FORMAT_YUYV, FL_FORMAT_NV12, FL_FORMAT_RGB24,
	FL_FORMAT_BGRX, FL_FORMAT_GREY, FL_FORMAT_Y210, FL_FORMAT_V210,
};

static const struct fl_format *fl_format_at(const struct fl_channel *chan,
					    unsigned int index)
{
	const struct fl_board *board = chan->card->board;

	if (board->formats)
		return index < board->num_formats ? &board->formats[index] : NULL;
	return index < ARRAY_SIZE(fl_common_formats) ? &fl_common_formats[index] : NULL;
}

const struct fl_format *fl_format_find(const struct fl_channel *chan, u32 fourcc)
{
	const struct fl_format *format;
	unsigned int i = 0;

	do
		format = fl_format_at(chan, i++);
	while (format && format->fourcc != fourcc);
	return format;
}

static u32 fl_row_bytes(const struct fl_format *format, u32 width)
{
	return DIV_ROUND_UP(width, format->group_pixels) * format->group_bytes;
}

static u32 fl_rows(const struct fl_format *format, u32 height)
{
	return format->height_step == 2 ? height + height / 2 : height;
}

static u32 fl_fit_side(u32 side, u32 step)
{
	return round_down(clamp_t(u32, side, FL_MIN_SIDE, FL_MAX_SIDE), step);
}

/* As in the television standards, only 525-line video starts at the bottom. */
static enum v4l2_field fl_field(const struct v4l2_bt_timings *bt)
{
	if (!bt->interlaced)
		return V4L2_FIELD_NONE;
	return V4L2_DV_BT_FRAME_HEIGHT(bt) == 525 ? V4L2_FIELD_INTERLACED_BT :
						    V4L2_FIELD_INTERLACED_TB;
}

int fl_format_enum(const struct fl_channel *chan, struct v4l2_fmtdesc *desc)
{
	const struct fl_format *format = fl_format_at(chan, desc->index);

	if (!format)
		return -EINVAL;

	desc->pixelformat = format->fourcc;
	if (format->description)
		strscpy(desc->description, format->description,
			sizeof(desc->description));
	return 0;
}

int fl_format_enum_sizes(const struct fl_channel *chan,
			 struct v4l2_frmsizeenum *sizes)
{
	const struct fl_format *format = fl_format_find(chan, sizes->pixel_format);

	if (!format || sizes->index)
		return -EINVAL;

	sizes->type = V4L2_FRMSIZE_TYPE_STEPWISE;
	sizes->stepwise = (struct v4l2_frmsize_stepwise) {
		.min_width = FL_MIN_SIDE,
		.max_width = FL_MAX_SIDE,
		.step_width = format->width_step,
		.min_height = FL_MIN_SIDE,
		.max_height = FL_MAX_SIDE,
		.step_height = format->height_step,
	};
	return 0;
}

static u32 fl_usual_colorspace(const struct fl_channel *chan,
			       const struct v4l2_pix_format *pix)
{
	const struct fl_format *format = fl_format_find(chan, pix->pixelformat);

	if (format && format->rgb)
		return V4L2_COLORSPACE_SRGB;
	return pix->height > 576 ? V4L2_COLORSPACE_REC709 : V4L2_COLORSPACE_SMPTE170M;
}

static void fl_copy_colour(struct v4l2_pix_format *to,
			   const struct v4l2_pix_format *from)
{
	to->colorspace = from->colorspace;
	to->ycbcr_enc = from->ycbcr_enc;
	to->quantization = from->quantization;
	to->xfer_func = from->xfer_func;
}

/* Whether a request states a colour, and does not just echo our guess from G_FMT. */
static bool fl_declares_colour(const struct fl_channel *chan,
			       const struct v4l2_pix_format *pix)
{
	if (pix->colorspace == V4L2_COLORSPACE_DEFAULT ||
	    pix->colorspace == V4L2_COLORSPACE_BT878 ||
	    pix->colorspace == V4L2_COLORSPACE_JPEG)
		return false;

	return (pix->flags & V4L2_PIX_FMT_FLAG_SET_CSC) || pix->ycbcr_enc ||
	       pix->quantization || pix->xfer_func ||
	       pix->colorspace != fl_usual_colorspace(chan, &chan->pix);
}

/* Where the card cannot tell, the user's word stands until it is changed. */
static void fl_try_colour(const struct fl_channel *chan, struct v4l2_pix_format *pix)
{
	struct v4l2_pix_format usual = { .colorspace = fl_usual_colorspace(chan, pix) };

	if (pix->colorspace == V4L2_COLORSPACE_DEFAULT) {
		fl_copy_colour(pix, &chan->pix);
		pix->flags = 0;
	}
	if (fl_has_wire_colour(chan) || !fl_declares_colour(chan, pix))
		fl_copy_colour(pix, &usual);
}

void fl_format_try(const struct fl_channel *chan, struct v4l2_pix_format *pix)
{
	const struct fl_format *format = fl_format_find(chan, pix->pixelformat);
	unsigned int granule = chan->engine->granule;
	u32 row_bytes;

	if (!format)
		format = fl_format_at(chan, 0);
	pix->pixelformat = format->fourcc;

	if (fl_has_timings(chan)) {
		pix->width = chan->timings.bt.width;
		pix->height = chan->timings.bt.height;
		pix->field = fl_field(&chan->timings.bt);
	} else {
		pix->width = fl_fit_side(pix->width, format->width_step);
		pix->height = fl_fit_side(pix->height, format->height_step);
		if (pix->field != V4L2_FIELD_INTERLACED_TB &&
		    pix->field != V4L2_FIELD_INTERLACED_BT)
			pix->field = V4L2_FIELD_NONE;
	}

	row_bytes = fl_row_bytes(format, pix->width);
	if (chan->engine->can_pad && IS_ALIGNED(row_bytes, granule) &&
	    pix->bytesperline > row_bytes && pix->bytesperline <= FL_MAX_STRIDE)
		pix->bytesperline = ALIGN(pix->bytesperline, granule);
	else
		pix->bytesperline = row_bytes;

	/* A frame that is too long fills the last granule to its end. */
	pix->sizeimage = ALIGN(pix->bytesperline * fl_rows(format, pix->height),
			       granule);

	fl_try_colour(chan, pix);
	pix->flags = 0;
}

void fl_format_set(struct fl_channel *chan, struct v4l2_pix_format *pix)
{
	const struct fl_format *format;

	fl_format_try(chan, pix);
	format = fl_format_find(chan, pix->pixelformat);

	chan->pix = *pix;
	chan->row_bytes = fl_row_bytes(format, pix->width);
	chan->rows = fl_rows(format, pix->height);
}
