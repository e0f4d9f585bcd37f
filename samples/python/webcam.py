# SPDX-License-Identifier: MIT
"""A webcam to NumPy. usage: webcam.py [SOURCE]"""

import sys, numpy as np, framelane as fl

for frame in fl.frames(f"{' '.join(sys.argv[1:]) or 'v4l2'} ! convert format=rgb"):
    print(frame.sequence, np.asarray(frame).mean(axis=(0, 1)))
