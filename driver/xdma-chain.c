// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Turning a buffer's pages and a frame's layout into descriptors. */

#include <linux/bitfield.h>
#include <linux/dmapool.h>
#include <linux/highmem.h>
#include <linux/scatterlist.h>
#include <linux/slab.h>

#include "xdma-chain.h"

/* A long chain interrupts this often, so that its credits can be topped up. */
#define XDMA_CREDIT_INTERVAL	256

static_assert(sizeof(struct xdma_block) == SZ_4K);
static_assert(XDMA_CREDIT_INTERVAL < XDMA_MAX_CREDITS);

/* Bytes [start, end) of a buffer, which are contiguous on the bus from addr. */
struct xdma_run {
	struct scatterlist *next;
	unsigned int entries_left;
	dma_addr_t addr;
	u64 start;
	u64 end;
};

/* Moves forward to the run that holds a byte, joining entries that adjoin. */
static bool xdma_run_seek(struct xdma_run *run, u32 offset)
{
	while (offset >= run->end) {
		if (!run->entries_left)
			return false;

		run->addr = sg_dma_address(run->next);
		run->start = run->end;
		do {
			run->end += sg_dma_len(run->next);
			run->next = sg_next(run->next);
		} while (--run->entries_left &&
			 sg_dma_address(run->next) ==
			 run->addr + (run->end - run->start));
	}
	return true;
}

void fl_xdma_chain_free(struct dma_pool *pool, struct xdma_chain *chain)
{
	unsigned int i;

	if (IS_ERR_OR_NULL(chain))
		return;

	for (i = 0; i < DIV_ROUND_UP(chain->count, XDMA_BLOCK_DESCS); i++)
		if (chain->blocks[i].cpu)
			dma_pool_free(pool, chain->blocks[i].cpu,
				      chain->blocks[i].dma);
	kvfree(chain);
}

static struct xdma_chain *xdma_chain_alloc(struct dma_pool *pool,
					   unsigned int count)
{
	unsigned int i, blocks = DIV_ROUND_UP(count, XDMA_BLOCK_DESCS);
	struct xdma_chain *chain;

	chain = kvzalloc(struct_size(chain, blocks, blocks), GFP_KERNEL);
	if (!chain)
		return ERR_PTR(-ENOMEM);
	chain->count = count;

	for (i = 0; i < blocks; i++) {
		struct xdma_block_ref *block = &chain->blocks[i];

		block->cpu = dma_pool_zalloc(pool, GFP_KERNEL, &block->dma);
		if (!block->cpu) {
			fl_xdma_chain_free(pool, chain);
			return ERR_PTR(-ENOMEM);
		}
	}
	return chain;
}

/* The bus address of something in the block of descriptor i. */
static dma_addr_t xdma_bus_address(struct xdma_chain *chain, unsigned int i,
				   const void *member)
{
	struct xdma_block_ref *block = &chain->blocks[i / XDMA_BLOCK_DESCS];

	return block->dma + (member - (void *)block->cpu);
}

static u32 xdma_desc_flags(const struct xdma_chain *chain, unsigned int i)
{
	bool last = i == chain->count - 1;

	if (chain->mode != XDMA_STREAM)
		return last ? XDMA_DESC_STOP | XDMA_DESC_INTERRUPT :
			      FIELD_PREP(XDMA_DESC_ADJACENT, xdma_adjacent(chain, i + 1));

	if (last || i == chain->warning || (i + 1) % XDMA_CREDIT_INTERVAL == 0)
		return XDMA_DESC_INTERRUPT;
	return 0;
}

/*
 * A stream's last descriptor gets its successor each time that it is queued, and
 * the other kinds get their addresses on the card from fl_xdma_chain_aim().
 */
static void xdma_chain_set(struct xdma_chain *chain, unsigned int i,
			   dma_addr_t host, u32 length)
{
	struct xdma_desc *desc = xdma_desc_at(chain, i);

	desc->control = cpu_to_le32(XDMA_DESC_MAGIC | xdma_desc_flags(chain, i));
	desc->length = cpu_to_le32(length);
	if (i + 1 < chain->count)
		desc->next = cpu_to_le64(xdma_bus_address(chain, i + 1,
							  xdma_desc_at(chain, i + 1)));

	if (chain->mode == XDMA_TO_CARD_MEMORY)
		desc->source = cpu_to_le64(host);
	else
		desc->destination = cpu_to_le64(host);
	if (chain->mode == XDMA_STREAM)
		desc->source = cpu_to_le64(xdma_bus_address(chain, i,
							    xdma_result_at(chain, i)));
}

/* In the card's memory, a frame is in one piece and its rows are not padded. */
void fl_xdma_chain_aim(struct xdma_chain *chain, u64 card_address)
{
	unsigned int i;

	for (i = 0; i < chain->count; i++) {
		struct xdma_desc *desc = xdma_desc_at(chain, i);

		if (chain->mode == XDMA_TO_CARD_MEMORY)
			desc->destination = cpu_to_le64(card_address);
		else
			desc->source = cpu_to_le64(card_address);
		card_address += le32_to_cpu(desc->length);
	}
}

static void xdma_chain_set_seam(struct xdma_chain *chain, unsigned int i,
				u32 offset)
{
	struct xdma_block_ref *block = &chain->blocks[i / XDMA_BLOCK_DESCS];
	unsigned int slot = i % XDMA_BLOCK_DESCS;

	__set_bit(slot, block->is_seam);
	block->seam_offsets[slot] = offset;
	chain->seams++;
	xdma_chain_set(chain, i,
		       xdma_bus_address(chain, i, block->cpu->seams[slot]),
		       XDMA_GRANULE);
}

/*
 * Cuts the frame wherever a run or a padded row ends, and at the warning.
 * Fills in the chain if there is one. Returns the number of descriptors.
 */
static int xdma_lay_out(const struct fl_channel *chan, struct sg_table *sgt,
			bool warn, struct xdma_chain *chain, unsigned int *warning)
{
	struct xdma_run run = { .next = sgt->sgl, .entries_left = sgt->nents };
	u32 granule = chan->engine->granule;
	u32 total = ALIGN(fl_frame_bytes(chan), granule);
	u32 warn_at = warn ? round_down(total / 4 * 3, granule) : 0;
	u32 stride = chan->pix.bytesperline;
	u32 row = stride == chan->row_bytes ? total : chan->row_bytes;
	u32 sent, length;
	int i = 0;

	for (sent = 0; sent < total; sent += length, i++) {
		u32 offset = sent / row * stride + sent % row;

		if (!xdma_run_seek(&run, offset))
			return -EINVAL;

		length = min_t(u32, row - sent % row, XDMA_MAX_LENGTH);
		length = min_t(u64, length, run.end - offset);
		if (sent < warn_at) {
			length = min(length, warn_at - sent);
			*warning = i;
		}

		if (length < granule) {
			length = granule;
			if (chain)
				xdma_chain_set_seam(chain, i, offset);
		} else {
			length = round_down(length, granule);
			if (chain)
				xdma_chain_set(chain, i,
					       run.addr + (offset - run.start),
					       length);
		}
	}
	return i;
}

struct xdma_chain *fl_xdma_chain_for_buffer(struct dma_pool *pool,
					    const struct fl_channel *chan,
					    struct sg_table *sgt,
					    enum xdma_mode mode)
{
	/* Audio never runs out of buffers, so it has no drain to be warned of. */
	bool warn = mode == XDMA_STREAM && chan->kind == FL_CAPTURE;
	struct xdma_chain *chain;
	unsigned int warning = 0;
	int count;

	count = xdma_lay_out(chan, sgt, warn, NULL, &warning);
	if (count < 0)
		return ERR_PTR(count);

	chain = xdma_chain_alloc(pool, count);
	if (IS_ERR(chain))
		return chain;

	chain->mode = mode;
	chain->warning = warning;
	xdma_lay_out(chan, sgt, warn, chain, &warning);
	return chain;
}

/* Equal descriptors that all write over the same memory. */
struct xdma_chain *fl_xdma_chain_for_scratch(struct dma_pool *pool,
					     dma_addr_t scratch, u32 length,
					     unsigned int count)
{
	struct xdma_chain *chain = xdma_chain_alloc(pool, count);
	unsigned int i;

	if (IS_ERR(chain))
		return chain;

	chain->warning = max(count * 3 / 4, 1U) - 1;
	for (i = 0; i < count; i++)
		xdma_chain_set(chain, i, scratch, length);
	return chain;
}

void fl_xdma_chain_copy_seams(struct xdma_chain *chain, void *buffer)
{
	unsigned int i, slot;

	for (i = 0; i < DIV_ROUND_UP(chain->count, XDMA_BLOCK_DESCS); i++) {
		struct xdma_block_ref *block = &chain->blocks[i];

		for_each_set_bit(slot, block->is_seam, XDMA_BLOCK_DESCS) {
			void *to = buffer + block->seam_offsets[slot];

			memcpy(to, block->cpu->seams[slot], XDMA_GRANULE);
			flush_kernel_vmap_range(to, XDMA_GRANULE);
		}
	}
}
