// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Binding to cards and letting go of them; suspend, reset, errors and shutdown. */

#include <linux/dma-mapping.h>
#include <linux/interrupt.h>
#include <linux/iommu.h>
#include <linux/slab.h>

#include "core.h"

/**
 * fl_map_bar() - claim and map a memory BAR until the driver is unbound
 * @card: the card
 * @bar: which BAR
 * @size: how large it must be
 *
 * Return: the mapping, or an error pointer.
 */
void __iomem *fl_map_bar(struct fl_card *card, int bar, resource_size_t size)
{
	struct pci_dev *pdev = card->pdev;

	if (!(pci_resource_flags(pdev, bar) & IORESOURCE_MEM) ||
	    pci_resource_len(pdev, bar) < size)
		return IOMEM_ERR_PTR(-ENODEV);

	return devm_ioremap_resource(&pdev->dev, &pdev->resource[bar]);
}
EXPORT_SYMBOL_GPL(fl_map_bar);

/**
 * fl_set_dma_bits() - declare the card's reach, before any DMA allocation
 * @card: the card
 * @bits: how many address bits it drives, from 32 to 64
 *
 * Return: 0 or a negative error.
 */
int fl_set_dma_bits(struct fl_card *card, unsigned int bits)
{
	struct device *dev = &card->pdev->dev;
	struct iommu_domain *domain = iommu_get_domain_for_dev(dev);
	int ret;

	if (bits < 32 || bits > 64)
		return dev_err_probe(dev, -ENODEV,
				     "%u address bits; 32 to 64 are supported\n",
				     bits);

	ret = dma_set_mask_and_coherent(dev, DMA_BIT_MASK(bits));
	if (ret)
		return ret;

	/* Lets an IOMMU map a whole frame as one run. */
	dma_set_max_seg_size(dev, UINT_MAX);

	card->translated = domain && iommu_is_dma_domain(domain);
	/* Without translation, only bounce buffers limit a mapping's size. */
	card->may_bounce = !card->translated &&
			   dma_max_mapping_size(dev) != SIZE_MAX;
	return 0;
}
EXPORT_SYMBOL_GPL(fl_set_dma_bits);

/**
 * fl_add_channel() - give the card another channel
 * @card: the card
 * @kind: what it carries
 * @engine: its DMA engine
 *
 * Return: the channel, which lives as long as the card, or an error pointer.
 */
struct fl_channel *fl_add_channel(struct fl_card *card, enum fl_kind kind,
				  const struct fl_engine *engine)
{
	unsigned int index = fl_count_channels(card, kind);
	struct fl_channel *chan;

	if (index >= (kind == FL_AUDIO ? 1 : FL_MAX_CHANNELS))
		return ERR_PTR(-ENOSPC);

	chan = kzalloc(sizeof(*chan), GFP_KERNEL);
	if (!chan)
		return ERR_PTR(-ENOMEM);

	chan->card = card;
	chan->kind = kind;
	chan->index = index;
	chan->engine = engine;
	mutex_init(&chan->lock);
	INIT_LIST_HEAD(&chan->waiting);
	INIT_LIST_HEAD(&chan->active);
	list_add_tail(&chan->link, &card->channels);
	return chan;
}
EXPORT_SYMBOL_GPL(fl_add_channel);

static void fl_release(struct v4l2_device *v4l2_dev)
{
	struct fl_card *card = container_of(v4l2_dev, struct fl_card, v4l2_dev);
	struct fl_channel *chan, *next;

	list_for_each_entry_safe(chan, next, &card->channels, link) {
		v4l2_ctrl_handler_free(&chan->controls);
		kfree(chan);
	}
	kfree(card->audio);
	kfree(card->config);
	kfree(card);
}

/* Streams end first, while their engines can still be stopped in good order. */
static void fl_detach(struct fl_card *card)
{
	struct fl_channel *chan;

	fl_audio_unregister(card);
	fl_for_each_channel(chan, card) {
		fl_node_unregister(&chan->vdev);
		fl_node_unregister(&chan->ancillary.vdev);
	}

	fl_card_retire(card);
	free_irq(pci_irq_vector(card->pdev, 0), card);
	cancel_delayed_work_sync(&card->poll);
	cancel_delayed_work_sync(&card->watchdog);
}

/* Capture nodes come first, so that the index of each in sysfs is its channel's. */
static int fl_register_nodes(struct fl_card *card)
{
	struct fl_channel *chan;
	int ret = 0;

	fl_node_init_fops(card);
	fl_for_each_channel(chan, card)
		if (!ret && chan->kind == FL_CAPTURE)
			ret = fl_video_register(chan);
	fl_for_each_channel(chan, card)
		if (!ret && chan->kind == FL_PLAYOUT)
			ret = fl_video_register(chan);
	fl_for_each_channel(chan, card) {
		if (!ret && chan->kind == FL_CAPTURE && card->board->get_ancillary)
			ret = fl_ancillary_register(chan);
		if (!ret && chan->kind == FL_AUDIO)
			ret = fl_audio_register(chan);
	}
	return ret;
}

static int fl_attach(struct fl_card *card)
{
	struct pci_dev *pdev = card->pdev;
	int ret;

	pci_save_state(pdev);
	card->config = pci_store_saved_state(pdev);
	/* Or the PCI core would think that we had saved it for a suspend. */
	pci_load_saved_state(pdev, NULL);
	if (!card->config)
		return -ENOMEM;

	ret = request_irq(pci_irq_vector(pdev, 0), fl_card_irq, 0, KBUILD_MODNAME,
			  card);
	if (ret)
		return ret;

	ret = fl_register_nodes(card);
	if (ret) {
		fl_detach(card);
		return ret;
	}

	fl_card_resume(card);
	return 0;
}

/* The core calls these without looking, once it has seen what they go with. */
static const char *fl_missing_from(const struct fl_card *card)
{
	const struct fl_board *board = card->board;
	const struct fl_channel *chan;
	unsigned int i;

	if (board->read_clock && !board->clock_hz)
		return "clock_hz";
	if (board->formats && !board->num_formats)
		return "num_formats";
	if (board->timings_cap && !board->query_timings)
		return "query_timings";
	if (board->get_ancillary && !board->enable_ancillary)
		return "enable_ancillary";
	if (board->num_inputs && !board->inputs)
		return "inputs";
	if (board->num_inputs > 1 && !board->select_input)
		return "select_input";
	for (i = 0; i < board->num_inputs; i++)
		if (board->inputs[i].edid_blocks && !board->set_edid)
			return "set_edid";
	fl_for_each_channel(chan, card)
		if (chan->kind == FL_AUDIO &&
		    (!board->parse_audio || !board->audio_packet_bytes ||
		     board->audio_channels < 2))
			return "parse_audio, audio_packet_bytes or audio_channels";
	return NULL;
}

static int fl_check_board(const struct fl_card *card)
{
	const char *missing = fl_missing_from(card);
	struct device *dev = &card->pdev->dev;

	if (card->board->num_inputs > FL_MAX_INPUTS)
		return dev_err_probe(dev, -EINVAL, "the board has more than %d inputs\n",
				     FL_MAX_INPUTS);
	if (card->board->clock_hz > FL_MAX_CLOCK_HZ)
		return dev_err_probe(dev, -EINVAL,
				     "the board's clock is above %d Hz; divide it\n",
				     FL_MAX_CLOCK_HZ);
	if (missing)
		return dev_err_probe(dev, -EINVAL, "the board lacks %s\n", missing);
	return 0;
}

/**
 * fl_pci_probe() - do the work of &pci_driver.probe
 * @pdev: the function, whose driver data the core takes
 * @board: its kind
 *
 * Return: 0 or a negative error.
 */
int fl_pci_probe(struct pci_dev *pdev, const struct fl_board *board)
{
	struct fl_card *card;
	int ret;

	card = kzalloc(sizeof(*card), GFP_KERNEL);
	if (!card)
		return -ENOMEM;

	card->pdev = pdev;
	card->board = board;
	fl_card_init(card);
	pci_set_drvdata(pdev, card);

	ret = v4l2_device_register(&pdev->dev, &card->v4l2_dev);
	if (ret) {
		kfree(card);
		return ret;
	}
	card->v4l2_dev.release = fl_release;

	ret = pci_enable_device(pdev);
	if (ret)
		goto err_put;

	/* An earlier kernel or driver may have left an engine running. */
	pci_clear_master(pdev);

	ret = board->probe(card);
	if (ret)
		goto err_disable;

	ret = fl_check_board(card);
	if (ret)
		goto err_board;

	ret = pci_alloc_irq_vectors(pdev, 1, 1, PCI_IRQ_MSIX | PCI_IRQ_MSI);
	if (ret < 0) {
		dev_err_probe(&pdev->dev, ret, "needs MSI or MSI-X\n");
		goto err_board;
	}

	ret = fl_attach(card);
	if (ret)
		goto err_vectors;

	fl_debugfs_add(card);
	return 0;

err_vectors:
	pci_free_irq_vectors(pdev);
err_board:
	if (board->remove)
		board->remove(card);
err_disable:
	pci_disable_device(pdev);
err_put:
	v4l2_device_unregister(&card->v4l2_dev);
	v4l2_device_put(&card->v4l2_dev);
	return ret;
}
EXPORT_SYMBOL_GPL(fl_pci_probe);

void fl_pci_remove(struct pci_dev *pdev)
{
	struct fl_card *card = pci_get_drvdata(pdev);

	fl_debugfs_remove(card);
	fl_detach(card);
	pci_free_irq_vectors(pdev);
	if (card->board->remove)
		card->board->remove(card);
	pci_disable_device(pdev);
	v4l2_device_unregister(&card->v4l2_dev);
	v4l2_device_put(&card->v4l2_dev);
}
EXPORT_SYMBOL_GPL(fl_pci_remove);

void fl_pci_shutdown(struct pci_dev *pdev)
{
	fl_card_retire(pci_get_drvdata(pdev));
}
EXPORT_SYMBOL_GPL(fl_pci_shutdown);

/*
 * A card that lost power, or whose link was reset, has forgotten its addresses
 * and its interrupt. What the PCI core saved just before a reset is no better.
 */
static void fl_restore_config(struct fl_card *card)
{
	u16 command;

	pci_read_config_word(card->pdev, PCI_COMMAND, &command);
	if (!(command & PCI_COMMAND_MEMORY) &&
	    !pci_load_saved_state(card->pdev, card->config))
		pci_restore_state(card->pdev);
}

static void fl_reset_prepare(struct pci_dev *pdev)
{
	fl_card_pause(pci_get_drvdata(pdev), false);
}

static void fl_reset_done(struct pci_dev *pdev)
{
	struct fl_card *card = pci_get_drvdata(pdev);

	fl_restore_config(card);
	fl_card_resume(card);
}

/* Even an error that leaves the link up may have cost a frame some of its bytes. */
static pci_ers_result_t fl_error_detected(struct pci_dev *pdev,
					  pci_channel_state_t state)
{
	struct fl_card *card = pci_get_drvdata(pdev);

	if (state == pci_channel_io_perm_failure) {
		fl_card_retire(card);
		mod_delayed_work(system_long_wq, &card->watchdog, 0);
		return PCI_ERS_RESULT_DISCONNECT;
	}

	fl_card_pause(card, true);
	return state == pci_channel_io_frozen ? PCI_ERS_RESULT_NEED_RESET :
						PCI_ERS_RESULT_CAN_RECOVER;
}

static pci_ers_result_t fl_slot_reset(struct pci_dev *pdev)
{
	fl_restore_config(pci_get_drvdata(pdev));
	return PCI_ERS_RESULT_RECOVERED;
}

const struct pci_error_handlers fl_error_handlers = {
	.error_detected = fl_error_detected,
	.slot_reset = fl_slot_reset,
	.resume = fl_reset_done,
	.reset_prepare = fl_reset_prepare,
	.reset_done = fl_reset_done,
};
EXPORT_SYMBOL_GPL(fl_error_handlers);

static int fl_suspend(struct device *dev)
{
	fl_card_pause(dev_get_drvdata(dev), false);
	return 0;
}

static int fl_resume(struct device *dev)
{
	fl_card_resume(dev_get_drvdata(dev));
	return 0;
}

const struct dev_pm_ops fl_pm_ops = {
	SYSTEM_SLEEP_PM_OPS(fl_suspend, fl_resume)
};
EXPORT_SYMBOL_GPL(fl_pm_ops);
