// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Finding an XDMA core and its channels, and what its two modes have in common. */

#include <linux/bitfield.h>
#include <linux/dmapool.h>

#include "xdma-core.h"
#include "xdma.h"

/* Leaving credit mode also clears credits that another driver left. */
void fl_xdma_configure(const struct xdma_port *port, u32 events, bool credits)
{
	writel(port->common_bit, port->common + XDMA_CREDIT_MODE_CLEAR);
	if (credits)
		writel(port->common_bit, port->common + XDMA_CREDIT_MODE_SET);
	writel(port->common_bit, port->common + XDMA_FETCH_HALT_CLEAR);
	writel(events, port->regs + XDMA_EVENT_MASK);
}

/* writel() is ordered after the stores to the descriptors. */
void fl_xdma_run(const struct xdma_port *port, u32 events, dma_addr_t first,
		 unsigned int adjacent)
{
	writel(lower_32_bits(first), port->sgdma + XDMA_FIRST_LO);
	writel(upper_32_bits(first), port->sgdma + XDMA_FIRST_HI);
	writel(adjacent, port->sgdma + XDMA_FIRST_ADJACENT);
	writel(events | XDMA_CONTROL_RUN, port->regs + XDMA_CONTROL);
}

void fl_xdma_halt(const struct xdma_port *port)
{
	writel(XDMA_CONTROL_RUN, port->regs + XDMA_CONTROL_CLEAR);
}

/*
 * Returns the events since the last call, and reports errors to the core.
 * Reading them is also what lets the channel interrupt again.
 */
u32 fl_xdma_status(struct fl_channel *chan, const struct xdma_port *port)
{
	u32 status;

	if (!fl_read_status(chan->card, port->regs + XDMA_STATUS_READ_CLEAR, &status))
		return XDMA_STATUS_BUSY;

	if ((status & XDMA_ERRORS) && chan->running)
		fl_engine_failed(chan, status);
	return status;
}

void fl_xdma_buf_adopt(struct fl_channel *chan, struct fl_buffer *buf,
		       struct xdma_chain *chain)
{
	buf->priv = chain;
	spin_lock_irq(&chan->card->slock);
	chan->counters.descriptors = chain->count;
	spin_unlock_irq(&chan->card->slock);
}

void fl_xdma_buf_cleanup(struct fl_channel *chan, struct fl_buffer *buf)
{
	struct xdma_card *xcard = chan->card->engine_priv;

	fl_xdma_chain_free(xcard->pool, buf->priv);
	buf->priv = NULL;
}

/**
 * fl_xdma_set_irqs() - do the work of &fl_board.set_irqs
 * @card: the card
 * @on: whether to enable or to disable
 * @user_irqs: a mask of the usr_irq_req lines that the board has a handler for
 */
void fl_xdma_set_irqs(struct fl_card *card, bool on, u32 user_irqs)
{
	struct xdma_card *xcard = card->engine_priv;
	void __iomem *irq = xcard->regs + XDMA_IRQ;
	/* The bits of the host-to-card channels come first. */
	u32 channels = (BIT(xcard->used_h2c) - 1) |
		       (BIT(xcard->used_c2h) - 1) << xcard->num_h2c;
	unsigned int i;

	for (i = 0; i < XDMA_USER_VECTOR_REGS; i++)
		writel(0, irq + XDMA_USER_VECTORS(i));
	for (i = 0; i < XDMA_CHANNEL_VECTOR_REGS; i++)
		writel(0, irq + XDMA_CHANNEL_VECTORS(i));
	writel(on ? user_irqs : 0, irq + XDMA_USER_ENABLE);
	writel(on ? channels : 0, irq + XDMA_CHANNEL_ENABLE);
}
EXPORT_SYMBOL_GPL(fl_xdma_set_irqs);

/**
 * fl_xdma_has_channel() - tell whether fl_xdma_add_channel() has an engine left
 * @card: the card
 * @kind: what the channel would carry
 *
 * Return: true if it has.
 */
bool fl_xdma_has_channel(struct fl_card *card, enum fl_kind kind)
{
	struct xdma_card *xcard = card->engine_priv;

	return kind == FL_PLAYOUT ? xcard->used_h2c < xcard->num_h2c :
				    xcard->used_c2h < xcard->num_c2h;
}
EXPORT_SYMBOL_GPL(fl_xdma_has_channel);

/**
 * fl_xdma_add_channel() - add a channel on the next free engine of its direction
 * @card: the card
 * @kind: what the channel carries
 *
 * The engine says whether it was built for stream or for memory-mapped mode.
 *
 * Return: 0 or a negative error.
 */
int fl_xdma_add_channel(struct fl_card *card, enum fl_kind kind)
{
	struct xdma_card *xcard = card->engine_priv;
	struct xdma_port port = { .common = xcard->regs + XDMA_COMMON };
	unsigned int block;

	if (!fl_xdma_has_channel(card, kind))
		return dev_err_probe(&card->pdev->dev, -ENODEV,
				     "this XDMA has fewer channels than the board needs\n");

	if (kind == FL_PLAYOUT) {
		block = XDMA_H2C(xcard->used_h2c);
		port.common_bit = XDMA_COMMON_H2C(xcard->used_h2c++);
	} else {
		block = XDMA_C2H(xcard->used_c2h);
		port.common_bit = XDMA_COMMON_C2H(xcard->used_c2h++);
	}
	port.regs = xcard->regs + block;
	port.sgdma = xcard->regs + XDMA_SGDMA(block);
	port.alignment = FIELD_GET(XDMA_ALIGNMENTS_ADDRESS,
				   readl(port.regs + XDMA_ALIGNMENTS)) ?: 1;

	if (readl(port.regs) & XDMA_ID_STREAM)
		return fl_xdma_add_stream(card, kind, &port);
	return fl_xdma_add_mapped(card, kind, &port);
}
EXPORT_SYMBOL_GPL(fl_xdma_add_channel);

static bool xdma_has_block(void __iomem *regs, unsigned int offset)
{
	return FIELD_GET(XDMA_ID_BLOCK, readl(regs + offset)) == XDMA_ID_OF(offset);
}

/**
 * fl_xdma_probe() - find the core, and set the card's DMA mask from it
 * @card: the card
 * @bar: where XDMA's registers are
 *
 * Return: 0, -ENXIO if they are not there, or another negative error.
 */
int fl_xdma_probe(struct fl_card *card, int bar)
{
	struct device *dev = &card->pdev->dev;
	struct xdma_card *xcard;
	void __iomem *regs;
	u32 alignments;
	int ret;

	regs = fl_map_bar(card, bar, XDMA_MIN_BAR_SIZE);
	if (IS_ERR(regs))
		return PTR_ERR(regs);
	if (!xdma_has_block(regs, XDMA_IRQ) || !xdma_has_block(regs, XDMA_CONFIG))
		return -ENXIO;

	xcard = devm_kzalloc(dev, sizeof(*xcard), GFP_KERNEL);
	if (!xcard)
		return -ENOMEM;
	xcard->regs = regs;
	card->engine_priv = xcard;

	while (xcard->num_h2c < XDMA_MAX_CHANNELS &&
	       xdma_has_block(regs, XDMA_H2C(xcard->num_h2c)))
		xcard->num_h2c++;
	while (xcard->num_c2h < XDMA_MAX_CHANNELS &&
	       xdma_has_block(regs, XDMA_C2H(xcard->num_c2h)))
		xcard->num_c2h++;
	if (!xcard->num_c2h)
		return dev_err_probe(dev, -ENODEV,
				     "this XDMA has no card-to-host channel\n");

	alignments = readl(regs + XDMA_C2H(0) + XDMA_ALIGNMENTS);
	ret = fl_set_dma_bits(card, FIELD_GET(XDMA_ALIGNMENTS_BITS, alignments));
	if (ret)
		return ret;

	/* Xilinx reports that the core can hang if INTx is disabled, even under MSI. */
	card->pdev->dev_flags |= PCI_DEV_FLAGS_MSI_INTX_DISABLE_BUG;
	pci_intx(card->pdev, 1);

	xcard->pool = dmam_pool_create(KBUILD_MODNAME, dev,
				       sizeof(struct xdma_block), SZ_4K, 0);
	return xcard->pool ? 0 : -ENOMEM;
}
EXPORT_SYMBOL_GPL(fl_xdma_probe);
