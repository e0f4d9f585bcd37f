// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Any design that sends a packet a frame into XDMA, with no other registers. */

#include <linux/module.h>

#include "boards.h"
#include "xdma.h"

static int plain_bar = -1;
module_param_named(bar, plain_bar, int, 0644);
MODULE_PARM_DESC(bar,
		 "The BAR of XDMA's registers on a plain board (default: try each of 64 KiB)");

/*
 * Which BAR is XDMA's depends on the design. Only those of its usual size are
 * tried, since reading the design's own registers could hang its bus.
 */
static int plain_find_xdma(struct fl_card *card)
{
	int chosen = READ_ONCE(plain_bar);
	int bar, ret;

	for (bar = 0; bar < PCI_STD_NUM_BARS; bar++) {
		if (chosen >= 0 ? bar != chosen :
				  pci_resource_len(card->pdev, bar) != SZ_64K)
			continue;

		ret = fl_xdma_probe(card, bar);
		if (ret != -ENXIO)
			return ret;
	}

	return dev_err_probe(&card->pdev->dev, -ENODEV,
			     "XDMA's registers were not found; name their BAR with the parameter bar\n");
}

static int plain_probe(struct fl_card *card)
{
	int ret = plain_find_xdma(card);

	while (!ret && fl_xdma_has_channel(card, FL_CAPTURE))
		ret = fl_xdma_add_channel(card, FL_CAPTURE);
	return ret;
}

static void plain_set_irqs(struct fl_card *card, bool on)
{
	fl_xdma_set_irqs(card, on, 0);
}

const struct fl_board fl_board_plain = {
	.name = "plain",
	.probe = plain_probe,
	.set_irqs = plain_set_irqs,
};
