// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The videobuf2 queue of a channel.
 *
 * Even engines that need contiguous memory get it from vb2-dma-sg, whose frames
 * are plain pages. Those of vb2-dma-contig often cannot be pinned, and once
 * their device has left its IOMMU, an export of one maps the wrong memory.
 */

#include <linux/dma-direct.h>
#include <linux/dma-mapping.h>
#include <linux/log2.h>

#include "core.h"

static int fl_queue_setup(struct vb2_queue *queue, unsigned int *num_buffers,
			  unsigned int *num_planes, unsigned int sizes[],
			  struct device *alloc_devs[])
{
	struct fl_channel *chan = vb2_get_drv_priv(queue);

	if (!*num_planes) {
		*num_planes = 1;
		sizes[0] = chan->pix.sizeimage;
	}

	return *num_planes == 1 && sizes[0] >= chan->pix.sizeimage ? 0 : -EINVAL;
}

/* Only a power of two is allocated in one piece. */
static void *fl_alloc_contiguous(struct vb2_buffer *vb, struct device *dev,
				 unsigned long size)
{
	return vb2_dma_sg_memops.alloc(vb, dev, roundup_pow_of_two(size));
}

/*
 * Frames would arrive in the bounce buffer, to be copied behind the user's back
 * or, where nobody syncs an imported dma-buf, never to be seen at all.
 *
 * Bounced memory needs syncing, but so does all memory where DMA is not
 * coherent. There only its address, which is not that of its page, gives it away.
 */
static bool fl_is_bounced(struct fl_channel *chan, struct sg_table *sgt)
{
	struct device *dev = chan->queue.dev;
	struct scatterlist *sg;
	unsigned int i;

	if (!chan->card->may_bounce)
		return false;

	for_each_sgtable_dma_sg(sgt, sg, i)
		if (dma_need_sync(dev, sg_dma_address(sg)) &&
		    sg_dma_address(sg) != phys_to_dma(dev, sg_phys(sg)))
			return true;
	return false;
}

static bool fl_is_contiguous(struct sg_table *sgt, u32 size)
{
	dma_addr_t start = sg_dma_address(sgt->sgl), end = start;
	struct scatterlist *sg;
	unsigned int i;

	for_each_sgtable_dma_sg(sgt, sg, i) {
		if (sg_dma_address(sg) != end)
			break;
		end += sg_dma_len(sg);
	}
	return end - start >= size;
}

/* videobuf2 has checked the size against what fl_queue_setup() asked for. */
static int fl_accept_buffer(struct fl_channel *chan, struct fl_buffer *buf)
{
	const struct fl_engine *engine = chan->engine;
	struct sg_table *sgt = vb2_dma_sg_plane_desc(&buf->vb.vb2_buf, 0);

	buf->sgt = sgt;
	if (fl_is_bounced(chan, sgt)) {
		dev_notice_ratelimited(chan->queue.dev,
				       "a buffer is beyond the card's reach; use MMAP buffers or an IOMMU\n");
		return -EINVAL;
	}

	if (engine->contiguous && !fl_is_contiguous(sgt, chan->pix.sizeimage)) {
		dev_notice_ratelimited(chan->queue.dev,
				       "a buffer is not contiguous; import huge pages or use an IOMMU\n");
		return -EFAULT;
	}

	return engine->buf_init ? engine->buf_init(chan, buf) : 0;
}

static int fl_buf_init(struct vb2_buffer *vb)
{
	struct fl_channel *chan = vb2_get_drv_priv(vb->vb2_queue);
	int ret = fl_accept_buffer(chan, to_fl_buffer(vb));

	spin_lock_irq(&chan->card->slock);
	if (ret) {
		chan->counters.buffers_refused++;
	} else {
		chan->counters.buffers_prepared++;
		chan->counters.buffers++;
	}
	spin_unlock_irq(&chan->card->slock);

	return ret;
}

static void fl_buf_cleanup(struct vb2_buffer *vb)
{
	struct fl_channel *chan = vb2_get_drv_priv(vb->vb2_queue);
	const struct fl_engine *engine = chan->engine;

	if (engine->buf_cleanup)
		engine->buf_cleanup(chan, to_fl_buffer(vb));

	spin_lock_irq(&chan->card->slock);
	chan->counters.buffers--;
	spin_unlock_irq(&chan->card->slock);
}

static int fl_buf_prepare(struct vb2_buffer *vb)
{
	struct fl_channel *chan = vb2_get_drv_priv(vb->vb2_queue);
	struct vb2_v4l2_buffer *vbuf = to_vb2_v4l2_buffer(vb);

	vbuf->field = chan->pix.field;
	if (chan->kind == FL_CAPTURE)
		return 0;

	return vb2_get_plane_payload(vb, 0) < chan->pix.bytesperline * chan->rows ?
	       -EINVAL : 0;
}

static void fl_buf_finish(struct vb2_buffer *vb)
{
	struct fl_channel *chan = vb2_get_drv_priv(vb->vb2_queue);
	const struct fl_engine *engine = chan->engine;

	if (engine->buf_finish && vb->state == VB2_BUF_STATE_DONE)
		engine->buf_finish(chan, to_fl_buffer(vb));
}

static void fl_buf_queue(struct vb2_buffer *vb)
{
	fl_stream_queue(vb2_get_drv_priv(vb->vb2_queue), to_fl_buffer(vb));
}

static void fl_return_buffers(struct fl_channel *chan, enum vb2_buffer_state state)
{
	spin_lock_irq(&chan->card->slock);
	fl_stream_return_waiting(chan, state);
	spin_unlock_irq(&chan->card->slock);
}

static int fl_start_streaming(struct vb2_queue *queue, unsigned int count)
{
	struct fl_channel *chan = vb2_get_drv_priv(queue);
	int ret = fl_stream_start(chan);

	if (ret)
		fl_return_buffers(chan, VB2_BUF_STATE_QUEUED);
	return ret;
}

static void fl_stop_streaming(struct vb2_queue *queue)
{
	struct fl_channel *chan = vb2_get_drv_priv(queue);

	fl_stream_stop(chan);
	fl_return_buffers(chan, VB2_BUF_STATE_ERROR);
}

static const struct vb2_ops fl_queue_ops = {
	.queue_setup = fl_queue_setup,
	.buf_init = fl_buf_init,
	.buf_cleanup = fl_buf_cleanup,
	.buf_prepare = fl_buf_prepare,
	.buf_finish = fl_buf_finish,
	.buf_queue = fl_buf_queue,
	.start_streaming = fl_start_streaming,
	.stop_streaming = fl_stop_streaming,
	FL_VB2_WAIT_OPS
};

/* The PCIe host may reach less than the card does, such as 3 GiB on the BCM2711. */
static gfp_t fl_reachable_zone(struct device *dev)
{
	u64 limit = min_not_zero(dma_get_mask(dev), dev->bus_dma_limit);

	return dma_to_phys(dev, limit) < DMA_BIT_MASK(32) ? GFP_DMA : GFP_DMA32;
}

int fl_queue_init(struct fl_channel *chan)
{
	struct vb2_queue *queue = &chan->queue;
	struct fl_card *card = chan->card;

	chan->mem_ops = vb2_dma_sg_memops;
	if (chan->engine->contiguous && !card->translated)
		chan->mem_ops.alloc = fl_alloc_contiguous;

	queue->type = chan->kind == FL_PLAYOUT ? V4L2_BUF_TYPE_VIDEO_OUTPUT :
						 V4L2_BUF_TYPE_VIDEO_CAPTURE;
	queue->io_modes = VB2_MMAP | VB2_DMABUF;
	queue->mem_ops = &chan->mem_ops;
	queue->ops = &fl_queue_ops;
	queue->dev = &card->pdev->dev;
	queue->lock = &chan->lock;
	queue->drv_priv = chan;
	queue->buf_struct_size = sizeof(struct fl_buffer);
	queue->timestamp_flags = fl_timestamp_flags(chan);
	if (card->may_bounce)
		queue->gfp_flags = fl_reachable_zone(queue->dev);
	/* A process cannot choose where its pages lie. */
	if (!card->may_bounce && !chan->engine->contiguous)
		queue->io_modes |= VB2_USERPTR;

	return vb2_queue_init(queue);
}
