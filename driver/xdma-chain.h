/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Chains of XDMA descriptors: one for each buffer, built once. */
#ifndef FRAMELANE_XDMA_CHAIN_H
#define FRAMELANE_XDMA_CHAIN_H

#include "framelane.h"
#include "xdma-regs.h"

#define XDMA_BLOCK_DESCS	32

/*
 * Chains come in blocks of 4 KiB, since a long chain is needed just when
 * memory is too fragmented to give it one piece.
 *
 * A seam takes a granule that straddles two runs of a buffer, which no
 * descriptor can. Only a user pointer that is not aligned to a granule has any.
 */
struct xdma_block {
	struct xdma_desc descs[XDMA_BLOCK_DESCS];
	struct xdma_result results[XDMA_BLOCK_DESCS];
	u8 seams[XDMA_BLOCK_DESCS][XDMA_GRANULE];
};

/* What the CPU acts on is kept here, where the card cannot change it. */
struct xdma_block_ref {
	struct xdma_block *cpu;
	dma_addr_t dma;
	DECLARE_BITMAP(is_seam, XDMA_BLOCK_DESCS);
	u32 seam_offsets[XDMA_BLOCK_DESCS];
};

enum xdma_mode {
	XDMA_STREAM,
	XDMA_FROM_CARD_MEMORY,
	XDMA_TO_CARD_MEMORY,
};

/**
 * struct xdma_chain - descriptors for one frame
 * @mode: what kind of engine they are for
 * @count: how many
 * @warning: the one that interrupts when three quarters of a stream's frame are in
 * @seams: how many end in a seam
 * @blocks: where they are
 *
 * While the engine does not have the chain, all its results are zero.
 */
struct xdma_chain {
	enum xdma_mode mode;
	unsigned int count;
	unsigned int warning;
	unsigned int seams;
	struct xdma_block_ref blocks[];
};

static inline struct xdma_desc *xdma_desc_at(struct xdma_chain *chain,
					     unsigned int i)
{
	return &chain->blocks[i / XDMA_BLOCK_DESCS].cpu->descs[i % XDMA_BLOCK_DESCS];
}

static inline struct xdma_result *xdma_result_at(struct xdma_chain *chain,
						 unsigned int i)
{
	return &chain->blocks[i / XDMA_BLOCK_DESCS].cpu->results[i % XDMA_BLOCK_DESCS];
}

/* How many descriptors follow this one in memory, and can be fetched with it. */
static inline unsigned int xdma_adjacent(const struct xdma_chain *chain,
					 unsigned int i)
{
	return min(chain->count, round_up(i + 1, XDMA_BLOCK_DESCS)) - i - 1;
}

struct xdma_chain *fl_xdma_chain_for_buffer(struct dma_pool *pool,
					    const struct fl_channel *chan,
					    struct sg_table *sgt,
					    enum xdma_mode mode);
struct xdma_chain *fl_xdma_chain_for_scratch(struct dma_pool *pool,
					     dma_addr_t scratch, u32 length,
					     unsigned int count);
void fl_xdma_chain_free(struct dma_pool *pool, struct xdma_chain *chain);
void fl_xdma_chain_aim(struct xdma_chain *chain, u64 card_address);
void fl_xdma_chain_copy_seams(struct xdma_chain *chain, void *buffer);

#endif
