// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The time of a frame: the card's clock as CLOCK_MONOTONIC, and timecode. */

#include <linux/math64.h>

#include "core.h"

#define FL_CLOCK_CHECK_NS	(50 * NSEC_PER_MSEC)
/* Half the time in which the fastest clock wraps. */
#define FL_CLOCK_EXPIRY_NS	(10ULL * NSEC_PER_SEC)
/* The two clocks are taken to agree within 1 part in this. */
#define FL_CLOCK_DRIFT		5000

#define FL_TC_DROP_FRAME	BIT_ULL(10)
#define FL_TC_COLOUR_FRAME	BIT_ULL(11)
#define FL_TC_SECOND_OF_PAIR_60	BIT_ULL(27)
#define FL_TC_SECOND_OF_PAIR_50	BIT_ULL(59)

u32 fl_timestamp_flags(const struct fl_channel *chan)
{
	/* V4L2 has no name for the start of a frame that is played out. */
	bool at_start = chan->card->board->read_clock && chan->kind == FL_CAPTURE;

	return V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC |
	       (at_start ? V4L2_BUF_FLAG_TSTAMP_SRC_SOE : V4L2_BUF_FLAG_TSTAMP_SRC_EOF);
}

/*
 * Reads the card's clock between two readings of the host's. A slow read says
 * little, so the last result stands until drift has made it the worse of the two.
 */
static void fl_clock_check(struct fl_card *card)
{
	struct fl_clock *clock = &card->clock;
	u64 before = ktime_get_ns();
	u64 age = before - clock->ns;
	u64 error;
	u32 ticks;

	if (clock->ns && before - clock->checked_ns < FL_CLOCK_CHECK_NS)
		return;

	ticks = card->board->read_clock(card);
	clock->checked_ns = ktime_get_ns();
	error = (clock->checked_ns - before) / 2;
	if (clock->ns && age < FL_CLOCK_EXPIRY_NS &&
	    error > clock->error_ns + div_u64(age, FL_CLOCK_DRIFT))
		return;

	clock->ticks = ticks;
	clock->ns = before + error;
	clock->error_ns = error;
}

/* Returns when the card's clock showed a recent time, or now if it has no clock. */
u64 fl_clock_to_ns(struct fl_card *card, u32 ticks)
{
	struct fl_clock *clock = &card->clock;
	s64 since;

	lockdep_assert_held(&card->slock);

	if (!card->board->read_clock || card->vanished)
		return ktime_get_ns();

	fl_clock_check(card);
	since = div_s64((s32)(ticks - clock->ticks) * (s64)NSEC_PER_SEC,
			card->board->clock_hz);
	return min_t(u64, clock->ns + since, ktime_get_ns());
}

/* Each 16 bits hold a count's units at the bottom, and its tens 8 bits up. */
static u8 fl_timecode_count(u16 bits, u8 tens_mask)
{
	return (bits >> 8 & tens_mask) * 10 + (bits & 0xf);
}

void fl_set_timecode(const struct fl_channel *chan, struct vb2_v4l2_buffer *vbuf,
		     u64 word)
{
	const struct v4l2_fract *interval = &chan->interval;
	struct v4l2_timecode *tc = &vbuf->timecode;
	unsigned int i, fps = 30;

	if (interval->numerator)
		fps = DIV_ROUND_CLOSEST(interval->denominator, interval->numerator);

	*tc = (struct v4l2_timecode) {
		.frames = fl_timecode_count(word, 0x3),
		.seconds = fl_timecode_count(word >> 16, 0x7),
		.minutes = fl_timecode_count(word >> 32, 0x7),
		.hours = fl_timecode_count(word >> 48, 0x3),
	};
	for (i = 0; i < 8; i++)
		tc->userbits[i / 2] |= (word >> (8 * i + 4) & 0xf) << (i % 2 * 4);
	if (word & FL_TC_DROP_FRAME)
		tc->flags |= V4L2_TC_FLAG_DROPFRAME;
	if (word & FL_TC_COLOUR_FRAME)
		tc->flags |= V4L2_TC_FLAG_COLORFRAME;

	if (fps <= 24)
		tc->type = V4L2_TC_TYPE_24FPS;
	else if (fps <= 30)
		tc->type = fps == 25 ? V4L2_TC_TYPE_25FPS : V4L2_TC_TYPE_30FPS;
	else
		tc->type = fps <= 50 ? V4L2_TC_TYPE_50FPS : V4L2_TC_TYPE_60FPS;

	/* Above 30 frames a second the wire counts pairs, and V4L2 counts frames. */
	if (fps > 30)
		tc->frames = 2 * tc->frames +
			     !!(word & (fps == 50 ? FL_TC_SECOND_OF_PAIR_50 :
						    FL_TC_SECOND_OF_PAIR_60));

	vbuf->flags |= V4L2_BUF_FLAG_TIMECODE;
}
