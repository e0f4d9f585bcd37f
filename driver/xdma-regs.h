/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* AMD/Xilinx XDMA (PG195): the registers and structures that the driver uses. */
#ifndef FRAMELANE_XDMA_REGS_H
#define FRAMELANE_XDMA_REGS_H

#include <linux/bits.h>
#include <linux/sizes.h>
#include <linux/types.h>

#define XDMA_MIN_BAR_SIZE		SZ_32K
#define XDMA_MAX_CHANNELS		4

#define XDMA_H2C(n)			(0x0000 + (n) * 0x100)
#define XDMA_C2H(n)			(0x1000 + (n) * 0x100)
#define XDMA_IRQ			0x2000
#define XDMA_CONFIG			0x3000
#define XDMA_SGDMA(channel_block)	(0x4000 + (channel_block))
#define XDMA_COMMON			0x6000

/* A block starts with its identifier, which repeats its place in the BAR. */
#define XDMA_ID_BLOCK			GENMASK(31, 16)
#define XDMA_ID_OF(offset)		(0x1fc0 + ((offset) >> 12))
#define XDMA_ID_STREAM			BIT(15)

/* Channel block */
#define XDMA_CONTROL			0x04
#define XDMA_CONTROL_CLEAR		0x0c
#define XDMA_STATUS_READ_CLEAR		0x44
#define XDMA_ALIGNMENTS			0x4c
#define XDMA_EVENT_MASK			0x90

#define XDMA_CONTROL_RUN		BIT(0)
#define XDMA_STATUS_BUSY		BIT(0)

/* These have the same place in the control, status and mask registers. */
#define XDMA_EVENT_STOPPED		BIT(1)
#define XDMA_EVENT_COMPLETED		BIT(2)
#define XDMA_EVENT_MISALIGNED		BIT(3)
#define XDMA_EVENT_BAD_MAGIC		BIT(4)
#define XDMA_EVENT_BAD_LENGTH		BIT(5)
#define XDMA_EVENT_IDLE			BIT(6)
#define XDMA_EVENT_READ_ERROR		GENMASK(13, 9)
#define XDMA_EVENT_WRITE_ERROR		GENMASK(18, 14)
#define XDMA_EVENT_FETCH_ERROR		GENMASK(23, 19)

#define XDMA_ERRORS	(XDMA_EVENT_MISALIGNED | XDMA_EVENT_BAD_MAGIC |	\
			 XDMA_EVENT_BAD_LENGTH | XDMA_EVENT_READ_ERROR |	\
			 XDMA_EVENT_WRITE_ERROR | XDMA_EVENT_FETCH_ERROR)

#define XDMA_ALIGNMENTS_ADDRESS		GENMASK(23, 16)
#define XDMA_ALIGNMENTS_BITS		GENMASK(7, 0)

/* SGDMA block */
#define XDMA_FIRST_LO			0x80
#define XDMA_FIRST_HI			0x84
#define XDMA_FIRST_ADJACENT		0x88
#define XDMA_ADD_CREDITS		0x8c

#define XDMA_MAX_CREDITS		1023

/* Common block */
#define XDMA_FETCH_HALT_CLEAR		0x18
#define XDMA_CREDIT_MODE_SET		0x24
#define XDMA_CREDIT_MODE_CLEAR		0x28

#define XDMA_COMMON_H2C(n)		BIT(n)
#define XDMA_COMMON_C2H(n)		BIT(16 + (n))

/* IRQ block */
#define XDMA_USER_ENABLE		0x04
#define XDMA_CHANNEL_ENABLE		0x10
#define XDMA_USER_VECTORS(n)		(0x80 + (n) * 4)
#define XDMA_CHANNEL_VECTORS(n)		(0xa0 + (n) * 4)

#define XDMA_USER_VECTOR_REGS		4
#define XDMA_CHANNEL_VECTOR_REGS	2

/* In stream mode, lengths are multiples of this. */
#define XDMA_GRANULE			64
#define XDMA_MAX_LENGTH			(SZ_256M - SZ_4K)

#define XDMA_DESC_MAGIC			0xad4b0000
#define XDMA_DESC_ADJACENT		GENMASK(13, 8)
#define XDMA_DESC_INTERRUPT		BIT(1)
#define XDMA_DESC_STOP			BIT(0)

/* A card-to-host stream has no source, and writes its result there instead. */
struct xdma_desc {
	__le32 control;
	__le32 length;
	__le64 source;
	__le64 destination;
	__le64 next;
};

#define XDMA_RESULT_MAGIC_MASK		0xffff0000
#define XDMA_RESULT_MAGIC		0x52b40000
#define XDMA_RESULT_END_OF_PACKET	BIT(0)

/* The engine writes this when it has filled or closed a descriptor. */
struct xdma_result {
	__le32 status;
	__le32 length;
} __aligned(32);

#endif
