// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The two reference cards: one video block, in front of XDMA in stream mode or
 * of a frame store that XDMA reads and writes in memory-mapped mode.
 */

#include <linux/bitfield.h>
#include <linux/v4l2-dv-timings.h>
#include <media/v4l2-dv-timings.h>

#include "boards.h"
#include "reference-regs.h"
#include "xdma.h"

enum { REF_SDI, REF_HDMI };

static const struct fl_input ref_inputs[] = {
	[REF_SDI] = { "SDI" },
	[REF_HDMI] = { "HDMI", REF_EDID_BLOCKS },
};

static const struct v4l2_dv_timings_cap ref_timings_cap = {
	.type = V4L2_DV_BT_656_1120,
	.bt = {
		.min_width = 64,
		.max_width = 4096,
		.min_height = 64,
		.max_height = 2160,
		.min_pixelclock = 10000,
		.max_pixelclock = 600000000,
		.standards = V4L2_DV_BT_STD_CEA861 | V4L2_DV_BT_STD_DMT,
		.capabilities = V4L2_DV_BT_CAP_PROGRESSIVE |
				V4L2_DV_BT_CAP_INTERLACED |
				V4L2_DV_BT_CAP_CUSTOM,
	},
};

static void __iomem *ref_port(struct fl_channel *chan)
{
	void __iomem *regs = chan->card->regs;

	if (chan->kind == FL_CAPTURE)
		return regs + REF_CAPTURE_PORT(chan->index);
	return regs + (chan->kind == FL_AUDIO ? REF_AUDIO_PORT : REF_PLAYOUT_PORT);
}

static int ref_probe(struct fl_card *card)
{
	void __iomem *regs = fl_map_bar(card, REF_VIDEO_BAR, REF_VIDEO_BAR_SIZE);
	u32 features, i;
	int ret;

	if (IS_ERR(regs) && PTR_ERR(regs) != -ENODEV)
		return PTR_ERR(regs);
	if (IS_ERR(regs) || readl(regs + REF_ID) != REF_ID_VALUE)
		return dev_err_probe(&card->pdev->dev, -ENODEV,
				     "BAR 0 does not hold version 2 of the reference video block\n");

	card->regs = regs;
	features = readl(regs + REF_FEATURES);

	ret = fl_xdma_probe(card, REF_XDMA_BAR);
	for (i = 0; !ret && i < FIELD_GET(REF_FEATURE_INPUTS, features); i++)
		ret = fl_xdma_add_channel(card, FL_CAPTURE);
	if (!ret && (features & REF_FEATURE_AUDIO))
		ret = fl_xdma_add_channel(card, FL_AUDIO);
	if (!ret && (features & REF_FEATURE_PLAYOUT))
		ret = fl_xdma_add_channel(card, FL_PLAYOUT);
	return ret;
}

static void ref_set_irqs(struct fl_card *card, bool on)
{
	fl_xdma_set_irqs(card, on, REF_USER_IRQ);
}

/* The other events need only be cleared: the core looks at every channel next. */
static void ref_irq(struct fl_card *card)
{
	struct fl_channel *chan;
	u32 events;

	if (!fl_read_status(card, card->regs + REF_EVENTS, &events))
		return;

	fl_for_each_channel(chan, card)
		if (chan->kind == FL_CAPTURE && (events & REF_EVENT_CHANGED(chan->index)))
			fl_source_changed(chan);
}

static u32 ref_read_clock(struct fl_card *card)
{
	return readl(card->regs + REF_CLOCK);
}

static u32 ref_playout_colour(const struct fl_channel *chan)
{
	u32 bits = 0;

	if (READ_ONCE(chan->hlg))
		bits |= FIELD_PREP(REF_TRANSFER, REF_TRANSFER_HLG);
	else if (chan->pix.xfer_func == V4L2_XFER_FUNC_SMPTE2084)
		bits |= FIELD_PREP(REF_TRANSFER, REF_TRANSFER_PQ);
	if (chan->pix.colorspace == V4L2_COLORSPACE_BT2020)
		bits |= REF_BT2020;
	if (chan->pix.quantization == V4L2_QUANTIZATION_FULL_RANGE)
		bits |= REF_FULL_RANGE;
	return bits;
}

static void ref_enable(struct fl_channel *chan, bool on)
{
	void __iomem *port = ref_port(chan);
	u32 control = on ? REF_CONTROL_ENABLE : 0;

	if (on && chan->kind != FL_AUDIO) {
		writel(FIELD_PREP(REF_SIZE_WIDTH, chan->pix.width) |
		       FIELD_PREP(REF_SIZE_HEIGHT, chan->pix.height), port + REF_SIZE);
		writel(chan->pix.pixelformat, port + REF_FOURCC);
		if (chan->pix.field != V4L2_FIELD_NONE)
			control |= REF_INTERLACED;
	}
	if (on && chan->kind == FL_PLAYOUT) {
		writel(chan->interval.denominator, port + REF_RATE_NUMERATOR);
		writel(chan->interval.numerator, port + REF_RATE_DENOMINATOR);
		control |= ref_playout_colour(chan);
	}
	writel(control, port + REF_CONTROL);
}

static bool ref_get_frame(struct fl_channel *chan, u32 packet, struct fl_frame *frame)
{
	void __iomem *entry = ref_port(chan) + REF_LOG(packet);
	u32 low;

	/* An audio packet describes itself. */
	if (chan->kind == FL_AUDIO)
		return true;

	frame->number = readl(entry + REF_LOG_NUMBER);
	frame->ticks = readl(entry + REF_LOG_TICKS);
	low = readl(entry + REF_LOG_TIMECODE_LO);
	frame->has_timecode = low != REF_NO_TIMECODE;
	if (frame->has_timecode)
		frame->timecode = (u64)readl(entry + REF_LOG_TIMECODE_HI) << 32 | low;
	return true;
}

/* Returns how far a counter of the card is ahead of one of ours. */
static s32 ref_ahead(struct fl_channel *chan, unsigned int counter, u32 ours)
{
	u32 value;

	/* They have 31 bits, so that only a card that has gone reads all ones. */
	if (!fl_read_status(chan->card, ref_port(chan) + counter, &value))
		return 0;
	return sign_extend32(value - ours, 30);
}

static bool ref_store_get_frame(struct fl_channel *chan, u32 packet,
				struct fl_frame *frame)
{
	void __iomem *entry = ref_port(chan) + REF_LOG(packet);

	if (ref_ahead(chan, REF_PRODUCED, packet) <= 0)
		return false;

	frame->address = readl(entry + REF_LOG_ADDRESS);
	if (chan->kind == FL_CAPTURE)
		frame->bytes = readl(entry + REF_LOG_BYTES);
	return ref_get_frame(chan, packet, frame);
}

static void ref_store_put_frame(struct fl_channel *chan, u32 packet)
{
	writel(packet + 1, ref_port(chan) + REF_CONSUMED);
}

static void ref_enable_ancillary(struct fl_channel *chan, bool on)
{
	writel(on, ref_port(chan) + REF_ANC_ENABLE);
}

static_assert(REF_ANC_SLOT_SIZE - REF_ANC_PACKETS <=
	      FL_ANC_BUFFER_SIZE - sizeof(struct fl_anc_header));

static bool ref_get_ancillary(struct fl_channel *chan, struct fl_frame *frame,
			      struct fl_anc_header *to)
{
	s32 ready = ref_ahead(chan, REF_ANC_COUNT, frame->number);
	void __iomem *slot;
	u32 length, bytes;

	if (ready <= 0)
		return false;

	/* The card is filling one slot, and may move to the next while we read. */
	frame->number += max(ready - (REF_ANC_SLOTS - 2), 0);
	if (!to)
		return true;

	slot = chan->card->regs + REF_ANC_SLOT(chan->index, frame->number);
	frame->ticks = readl(slot + REF_ANC_TICKS);
	length = readl(slot + REF_ANC_LENGTH);
	bytes = min_t(u32, FIELD_GET(REF_ANC_LENGTH_BYTES, length),
		      REF_ANC_SLOT_SIZE - REF_ANC_PACKETS);
	to->length = cpu_to_le32(bytes);
	to->flags = cpu_to_le32(length & REF_ANC_OVERFLOWED ? FL_ANC_OVERFLOWED : 0);
	__ioread32_copy(to + 1, slot + REF_ANC_PACKETS, bytes / 4);
	return true;
}

static void ref_parse_audio(const void *data, struct fl_samples *samples)
{
	const struct ref_audio_packet *packet = data;

	*samples = (struct fl_samples) {
		.channel = le32_to_cpu(packet->input),
		.position = le32_to_cpu(packet->position),
		.ticks = le32_to_cpu(packet->ticks),
		.frames = REF_AUDIO_FRAMES,
		.data = packet->samples,
	};
}

/* The block measures only totals. A standard mode brings its own porches. */
static void ref_match_standard(struct v4l2_dv_timings *timings)
{
	const struct v4l2_bt_timings *bt = &timings->bt;
	const struct v4l2_dv_timings *preset;
	u32 clock = bt->pixelclock;

	for (preset = v4l2_dv_timings_presets; preset->bt.width; preset++) {
		const struct v4l2_bt_timings *known = &preset->bt;

		if (known->width == bt->width && known->height == bt->height &&
		    known->interlaced == bt->interlaced &&
		    V4L2_DV_BT_FRAME_WIDTH(known) == V4L2_DV_BT_FRAME_WIDTH(bt) &&
		    V4L2_DV_BT_FRAME_HEIGHT(known) == V4L2_DV_BT_FRAME_HEIGHT(bt) &&
		    abs((s64)known->pixelclock - clock) <= clock / FL_CLOCK_TOLERANCE) {
			*timings = *preset;
			timings->bt.pixelclock = clock;
			return;
		}
	}
}

/* Returns all ones if the card is gone. */
static u32 ref_status(struct fl_channel *chan)
{
	u32 status;

	spin_lock_irq(&chan->card->slock);
	fl_read_status(chan->card, ref_port(chan) + REF_STATUS, &status);
	spin_unlock_irq(&chan->card->slock);
	return status;
}

static int ref_query_timings(struct fl_channel *chan,
			     struct v4l2_dv_timings *timings)
{
	struct v4l2_bt_timings *bt = &timings->bt;
	void __iomem *port = ref_port(chan);
	u32 status = ref_status(chan);
	u32 active, total;

	if (status == U32_MAX)
		return -ENODEV;
	if (!(status & REF_STATUS_SIGNAL))
		return -ENOLINK;

	active = readl(port + REF_ACTIVE_SIZE);
	total = readl(port + REF_TOTAL_SIZE);

	memset(timings, 0, sizeof(*timings));
	timings->type = V4L2_DV_BT_656_1120;
	bt->width = FIELD_GET(REF_SIZE_WIDTH, active);
	bt->height = FIELD_GET(REF_SIZE_HEIGHT, active);
	bt->interlaced = !!(status & REF_INTERLACED);
	bt->pixelclock = readl(port + REF_PIXEL_CLOCK);
	bt->hsync = FIELD_GET(REF_SIZE_WIDTH, total) - bt->width;
	bt->vsync = FIELD_GET(REF_SIZE_HEIGHT, total) - bt->height;
	if (bt->interlaced) {
		bt->il_vsync = bt->vsync / 2;
		bt->vsync -= bt->il_vsync;
	}

	ref_match_standard(timings);
	return 0;
}

static void ref_query_colour(struct fl_channel *chan, struct fl_colour *colour)
{
	u32 status = ref_status(chan);

	if (status == U32_MAX)
		return;

	colour->hlg = FIELD_GET(REF_TRANSFER, status) == REF_TRANSFER_HLG;
	if (FIELD_GET(REF_TRANSFER, status) == REF_TRANSFER_PQ)
		colour->xfer_func = V4L2_XFER_FUNC_SMPTE2084;
	if (status & REF_BT2020)
		colour->colorspace = V4L2_COLORSPACE_BT2020;
	if (status & REF_FULL_RANGE)
		colour->quantization = V4L2_QUANTIZATION_FULL_RANGE;
}

static void ref_select_input(struct fl_channel *chan)
{
	writel(chan->input, ref_port(chan) + REF_CONNECTOR);
}

/* The block keeps hot-plug detect low for the 100 ms that HDMI asks for. */
static void ref_set_edid(struct fl_channel *chan, unsigned int input,
			 const u8 *edid, unsigned int blocks)
{
	void __iomem *port = ref_port(chan);

	writel(0, port + REF_HOT_PLUG);
	if (!blocks)
		return;

	__iowrite32_copy(port + REF_EDID, edid, blocks * FL_EDID_BLOCK_SIZE / 4);
	writel(1, port + REF_HOT_PLUG);
}

static int ref_g_power_present(struct v4l2_ctrl *ctrl)
{
	u32 status = ref_status(fl_control_channel(ctrl));

	ctrl->val = status != U32_MAX && (status & REF_STATUS_HDMI_POWER);
	return 0;
}

static int ref_s_test_pattern(struct v4l2_ctrl *ctrl)
{
	writel(ctrl->val, ref_port(fl_control_channel(ctrl)) + REF_TEST_PATTERN);
	return 0;
}

static const struct v4l2_ctrl_ops ref_control_ops = {
	.g_volatile_ctrl = ref_g_power_present,
	.s_ctrl = ref_s_test_pattern,
};

static void ref_add_controls(struct fl_channel *chan)
{
	static const char *const patterns[] = { "Disabled", "Grey" };
	struct v4l2_ctrl *power;

	if (chan->kind != FL_CAPTURE)
		return;

	v4l2_ctrl_new_std_menu_items(&chan->controls, &ref_control_ops,
				     V4L2_CID_TEST_PATTERN, ARRAY_SIZE(patterns) - 1,
				     0, 0, patterns);
	power = v4l2_ctrl_new_std(&chan->controls, &ref_control_ops,
				  V4L2_CID_DV_RX_POWER_PRESENT, 0, 1, 0, 0);
	if (power)
		power->flags |= V4L2_CTRL_FLAG_VOLATILE;
}

#define REF_VIDEO_BLOCK						\
	.probe = ref_probe,					\
	.set_irqs = ref_set_irqs,				\
	.irq = ref_irq,						\
	.enable = ref_enable,					\
	.clock_hz = REF_CLOCK_HZ,				\
	.read_clock = ref_read_clock,				\
	.timings_cap = &ref_timings_cap,			\
	.query_timings = ref_query_timings,			\
	.query_colour = ref_query_colour,			\
	.inputs = ref_inputs,					\
	.num_inputs = ARRAY_SIZE(ref_inputs),			\
	.select_input = ref_select_input,			\
	.set_edid = ref_set_edid,				\
	.add_controls = ref_add_controls,			\
	.enable_ancillary = ref_enable_ancillary,		\
	.get_ancillary = ref_get_ancillary,			\
	.audio_channels = REF_AUDIO_CHANNELS,			\
	.audio_packet_bytes = sizeof(struct ref_audio_packet),	\
	.parse_audio = ref_parse_audio

const struct fl_board fl_board_reference = {
	.name = "reference",
	REF_VIDEO_BLOCK,
	.get_frame = ref_get_frame,
};

const struct fl_board fl_board_frame_store = {
	.name = "frame-store",
	REF_VIDEO_BLOCK,
	.get_frame = ref_store_get_frame,
	.put_frame = ref_store_put_frame,
};
