// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A board in a module of its own, for the model's plain card. */

#include <linux/module.h>

#include "xdma.h"

static unsigned int removals;
module_param(removals, uint, 0444);

static bool incomplete;
module_param(incomplete, bool, 0644);

static const struct fl_format vendor_formats[] = {
	{ V4L2_PIX_FMT_SRGGB8, 2, 2, 2, 1, true },
	FL_FORMAT_GREY,
};

static int vendor_probe(struct fl_card *card)
{
	return fl_xdma_probe(card, 1) ?: fl_xdma_add_channel(card, FL_CAPTURE);
}

static void vendor_remove(struct fl_card *card)
{
	removals++;
}

static void vendor_set_irqs(struct fl_card *card, bool on)
{
	fl_xdma_set_irqs(card, on, 0);
}

static const struct fl_board vendor_board = {
	.name = "vendor",
	.probe = vendor_probe,
	.remove = vendor_remove,
	.set_irqs = vendor_set_irqs,
	.formats = vendor_formats,
	.num_formats = ARRAY_SIZE(vendor_formats),
};

static const struct fl_input vendor_inputs[] = { { "A" }, { "B" } };

static const struct fl_board incomplete_board = {
	.name = "incomplete",
	.probe = vendor_probe,
	.inputs = vendor_inputs,
	.num_inputs = ARRAY_SIZE(vendor_inputs),
};

static int vendor_pci_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	return fl_pci_probe(pdev, incomplete ? &incomplete_board : &vendor_board);
}

/* It has no IDs, and is bound through driver_override. */
static struct pci_driver vendor_driver = {
	.name = KBUILD_MODNAME,
	.probe = vendor_pci_probe,
	FL_PCI_DRIVER_OPS,
};
module_pci_driver(vendor_driver);

MODULE_DESCRIPTION("A board for the tests of the Framelane driver");
MODULE_LICENSE("Dual MIT/GPL");
