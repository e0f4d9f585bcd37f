/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The boards that are built into framelane.ko. */
#ifndef FRAMELANE_BOARDS_H
#define FRAMELANE_BOARDS_H

#include "framelane.h"

extern const struct fl_board fl_board_plain;
extern const struct fl_board fl_board_reference;
extern const struct fl_board fl_board_frame_store;
extern const struct fl_board fl_board_contiguous;

#endif
