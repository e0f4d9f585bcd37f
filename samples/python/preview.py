# SPDX-License-Identifier: MIT
"""Finds bright things, and shows them in a window until you press q. usage: preview.py [SOURCE]"""

import sys

import cv2
import numpy as np

import framelane as fl

source = " ".join(sys.argv[1:]) or "v4l2"
for frame in fl.frames(f"{source} ! convert format=bgr width=640"):
    image = np.asarray(frame)  # It is writable, as nothing else shares this frame.
    bright = cv2.inRange(image, (200, 200, 200), (255, 255, 255))
    outlines, _ = cv2.findContours(bright, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    found = [cv2.boundingRect(outline) for outline in outlines if cv2.contourArea(outline) > 100]
    for box in found:
        cv2.rectangle(image, box, (0, 255, 0), 2)
    print(frame.sequence, frame.to_source(found))
    cv2.imshow("Framelane", image)
    if cv2.waitKey(1) == ord("q"):
        break
