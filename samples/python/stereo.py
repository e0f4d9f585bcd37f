# SPDX-License-Identifier: MIT
"""Measures disparity in the rectified streams `left` and `right`, whose frames are paired by timestamp."""

import cv2
import numpy as np

import framelane as fl

matcher = cv2.StereoBM_create(numDisparities=64)
for left, right in fl.subscribe(["left", "right"], convert="format=gray8"):
    disparity = matcher.compute(np.asarray(left), np.asarray(right)) / 16
    known = disparity[disparity >= 0]
    skew_ms = (right.timestamp_ns - left.timestamp_ns) / 1e6
    print(f"{left.sequence}: disparity {np.median(known) if known.size else 0:.0f}, skew {skew_ms:.1f} ms")
