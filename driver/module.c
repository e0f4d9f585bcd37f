// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The module, and the PCI driver of the boards that are built into it. */

#include <linux/module.h>

#include "boards.h"
#include "core.h"

/* No vendor has been assigned this ID. A product needs its maker's own. */
#define FL_EXAMPLE_VENDOR	0x1234

enum {
	/* A device that is bound through driver_override gets 0. */
	FL_BOARD_PLAIN,
	FL_BOARD_REFERENCE,
	FL_BOARD_CONTIGUOUS,
	FL_BOARD_FRAME_STORE,
};

static const struct fl_board *const fl_boards[] = {
	[FL_BOARD_PLAIN] = &fl_board_plain,
	[FL_BOARD_REFERENCE] = &fl_board_reference,
	[FL_BOARD_CONTIGUOUS] = &fl_board_contiguous,
	[FL_BOARD_FRAME_STORE] = &fl_board_frame_store,
};

/* Xilinx's stock IDs are on designs of every kind, and must never be here. */
static const struct pci_device_id fl_pci_ids[] = {
	{ PCI_DEVICE(FL_EXAMPLE_VENDOR, 0xf1a0),
	  .driver_data = FL_BOARD_REFERENCE },
	{ PCI_DEVICE(FL_EXAMPLE_VENDOR, 0xf1a1),
	  .driver_data = FL_BOARD_CONTIGUOUS },
	{ PCI_DEVICE(FL_EXAMPLE_VENDOR, 0xf1a3),
	  .driver_data = FL_BOARD_FRAME_STORE },
	/* new_id accepts only a board that is in this table. */
	{ PCI_DEVICE(FL_EXAMPLE_VENDOR, 0xf1a2),
	  .driver_data = FL_BOARD_PLAIN },
	{ }
};
MODULE_DEVICE_TABLE(pci, fl_pci_ids);

static int fl_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	if (id->driver_data >= ARRAY_SIZE(fl_boards))
		return -EINVAL;

	return fl_pci_probe(pdev, fl_boards[id->driver_data]);
}

static struct pci_driver fl_pci_driver = {
	.name = KBUILD_MODNAME,
	.id_table = fl_pci_ids,
	.probe = fl_probe,
	FL_PCI_DRIVER_OPS,
};

static int __init fl_init(void)
{
	int ret;

	fl_debugfs_init();
	ret = pci_register_driver(&fl_pci_driver);
	if (ret)
		fl_debugfs_exit();
	return ret;
}
module_init(fl_init);

static void __exit fl_exit(void)
{
	pci_unregister_driver(&fl_pci_driver);
	fl_debugfs_exit();
}
module_exit(fl_exit);

MODULE_DESCRIPTION("Framelane PCIe video capture driver");
MODULE_AUTHOR("The Framelane authors");
MODULE_LICENSE("Dual MIT/GPL");
