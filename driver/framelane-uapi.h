/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The formats and the control that V4L2 itself has no names for. */
#ifndef FRAMELANE_UAPI_H
#define FRAMELANE_UAPI_H

#include <linux/types.h>
#include <linux/videodev2.h>

/* This is the code that QuickTime gave to v210. */
#define FL_PIX_FMT_V210		v4l2_fourcc('v', '2', '1', '0')

/*
 * A boolean: the transfer function is hybrid log-gamma. The format then says
 * V4L2_XFER_FUNC_709, which is how equipment that lacks HLG is meant to show it.
 */
#define FL_CID_HLG		(V4L2_CID_USER_BASE + 0x1f00)

/* The ancillary packets of one frame: a header, and then the packets. */
#define FL_META_FMT_ANCILLARY	v4l2_fourcc('F', 'L', 'A', 'N')
#define FL_ANC_BUFFER_SIZE	4096

#define FL_ANC_OVERFLOWED	0x1
#define FL_ANC_CHROMA		0x1

/**
 * struct fl_anc_header - the start of a metadata buffer
 * @length: how many bytes of packets follow
 * @flags: %FL_ANC_OVERFLOWED if the card had no room for some
 */
struct fl_anc_header {
	__le32 length;
	__le32 flags;
};

/**
 * struct fl_anc_packet - an SMPTE ST 291 packet, padded to a multiple of 4 bytes
 * @line: the line of the raster that carried it
 * @offset: its place in that line, in words after the start of active video
 * @did: its data identifier
 * @sdid: its secondary data identifier
 * @count: the length of @data
 * @flags: %FL_ANC_CHROMA if it was in the colour-difference stream
 * @data: the low 8 bits of each user data word
 */
struct fl_anc_packet {
	__le16 line;
	__le16 offset;
	__u8 did;
	__u8 sdid;
	__u8 count;
	__u8 flags;
	__u8 data[];
};

#endif
