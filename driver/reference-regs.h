/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The video block of the two reference cards; see docs/driver-registers.md. */
#ifndef FRAMELANE_REFERENCE_REGS_H
#define FRAMELANE_REFERENCE_REGS_H

#include <linux/bits.h>
#include <linux/sizes.h>
#include <linux/types.h>

#define REF_VIDEO_BAR		0
#define REF_VIDEO_BAR_SIZE	SZ_64K
#define REF_XDMA_BAR		1
#define REF_USER_IRQ		BIT(0)

#define REF_ID			0x0000
#define REF_ID_VALUE		0x464c5232
#define REF_EVENTS		0x0004
#define REF_FEATURES		0x0008
#define REF_CLOCK		0x000c

#define REF_EVENT_CHANGED(n)	BIT(n)
#define REF_FEATURE_INPUTS	GENMASK(2, 0)
#define REF_FEATURE_AUDIO	BIT(8)
#define REF_FEATURE_PLAYOUT	BIT(9)
#define REF_CLOCK_HZ		27000000

/* Each channel has a port, and all ports have one layout. */
#define REF_CAPTURE_PORT(n)	(0x1000 + (n) * 0x1000)
#define REF_AUDIO_PORT		0x5000
#define REF_PLAYOUT_PORT	0x6000

#define REF_STATUS		0x000
#define REF_ACTIVE_SIZE		0x004
#define REF_TOTAL_SIZE		0x008
#define REF_PIXEL_CLOCK		0x00c
#define REF_CONTROL		0x010
#define REF_SIZE		0x014
#define REF_FOURCC		0x018
#define REF_PRODUCED		0x020
#define REF_CONSUMED		0x024
#define REF_CONNECTOR		0x028
#define REF_HOT_PLUG		0x02c
#define REF_TEST_PATTERN	0x030
#define REF_ANC_ENABLE		0x034
#define REF_ANC_COUNT		0x038
#define REF_RATE_NUMERATOR	0x040
#define REF_RATE_DENOMINATOR	0x044
#define REF_EDID		0x100
#define REF_LOG(packet)		(0x800 + (packet) % 64 * 32)

#define REF_STATUS_SIGNAL	BIT(0)
#define REF_STATUS_HDMI_POWER	BIT(2)
#define REF_CONTROL_ENABLE	BIT(0)
#define REF_SIZE_WIDTH		GENMASK(15, 0)
#define REF_SIZE_HEIGHT		GENMASK(31, 16)
#define REF_EDID_BLOCKS		2

/* These have the same place in the status and control registers. */
#define REF_INTERLACED		BIT(1)
#define REF_TRANSFER		GENMASK(5, 4)
#define REF_TRANSFER_HLG	1
#define REF_TRANSFER_PQ		2
#define REF_BT2020		BIT(6)
#define REF_FULL_RANGE		BIT(7)

/* An entry of the log */
#define REF_LOG_NUMBER		0x00
#define REF_LOG_TICKS		0x04
#define REF_LOG_TIMECODE_LO	0x08
#define REF_LOG_TIMECODE_HI	0x0c
#define REF_LOG_BYTES		0x10
#define REF_LOG_ADDRESS		0x14

#define REF_NO_TIMECODE		U32_MAX

/* The ancillary packets of the latest frames */
#define REF_ANC_SLOTS		8
#define REF_ANC_SLOT_SIZE	SZ_1K
#define REF_ANC_SLOT(n, frame)	(0x8000 + (n) * 0x2000 + \
				 (frame) % REF_ANC_SLOTS * REF_ANC_SLOT_SIZE)
#define REF_ANC_TICKS		0x0
#define REF_ANC_LENGTH		0x4
#define REF_ANC_PACKETS		0x8

#define REF_ANC_LENGTH_BYTES	GENMASK(15, 0)
#define REF_ANC_OVERFLOWED	BIT(16)

#define REF_AUDIO_CHANNELS	16
#define REF_AUDIO_FRAMES	480

struct ref_audio_packet {
	__le32 input;
	__le32 position;
	__le32 ticks;
	__le32 reserved[13];
	__le32 samples[REF_AUDIO_FRAMES * REF_AUDIO_CHANNELS];
};

#endif
