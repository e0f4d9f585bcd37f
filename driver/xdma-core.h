/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What XDMA's two engines share. Boards need none of it. */
#ifndef FRAMELANE_XDMA_CORE_H
#define FRAMELANE_XDMA_CORE_H

#include "xdma-chain.h"

/**
 * struct xdma_card - the core
 * @regs: its BAR
 * @pool: of blocks of descriptors
 * @scratch_cpu: memory into which streams drain, once there is a stream
 * @scratch: its bus address
 * @num_h2c: how many host-to-card engines it has
 * @num_c2h: how many card-to-host engines
 * @used_h2c: how many of the former have a channel
 * @used_c2h: how many of the latter
 */
struct xdma_card {
	void __iomem *regs;
	struct dma_pool *pool;
	void *scratch_cpu;
	dma_addr_t scratch;
	unsigned int num_h2c;
	unsigned int num_c2h;
	unsigned int used_h2c;
	unsigned int used_c2h;
};

/**
 * struct xdma_port - the registers of one engine
 * @regs: its channel block
 * @sgdma: its SGDMA block
 * @common: the block that all engines share
 * @common_bit: its bit in the registers of that block
 * @alignment: that it needs of addresses
 */
struct xdma_port {
	void __iomem *regs;
	void __iomem *sgdma;
	void __iomem *common;
	u32 common_bit;
	unsigned int alignment;
};

void fl_xdma_configure(const struct xdma_port *port, u32 events, bool credits);
void fl_xdma_run(const struct xdma_port *port, u32 events, dma_addr_t first,
		 unsigned int adjacent);
void fl_xdma_halt(const struct xdma_port *port);
u32 fl_xdma_status(struct fl_channel *chan, const struct xdma_port *port);
void fl_xdma_buf_adopt(struct fl_channel *chan, struct fl_buffer *buf,
		       struct xdma_chain *chain);
void fl_xdma_buf_cleanup(struct fl_channel *chan, struct fl_buffer *buf);

int fl_xdma_add_stream(struct fl_card *card, enum fl_kind kind,
		       const struct xdma_port *port);
int fl_xdma_add_mapped(struct fl_card *card, enum fl_kind kind,
		       const struct xdma_port *port);

#endif
