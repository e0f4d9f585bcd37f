/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* AMD/Xilinx XDMA, for boards that are built around one. */
#ifndef FRAMELANE_XDMA_H
#define FRAMELANE_XDMA_H

#include "framelane.h"

int fl_xdma_probe(struct fl_card *card, int bar);
bool fl_xdma_has_channel(struct fl_card *card, enum fl_kind kind);
int fl_xdma_add_channel(struct fl_card *card, enum fl_kind kind);
void fl_xdma_set_irqs(struct fl_card *card, bool on, u32 user_irqs);

#endif
