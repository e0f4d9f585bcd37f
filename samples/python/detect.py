# SPDX-License-Identifier: MIT
"""Finds people in the stream `cam`, and publishes them as the data stream `boxes`. See detect.toml."""

import cv2
import numpy as np

import framelane as fl

people = cv2.HOGDescriptor()
people.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())

with fl.Publisher("boxes") as boxes:
    for frame in fl.subscribe("cam", convert="format=bgr width=640"):
        found, _ = people.detectMultiScale(np.asarray(frame))
        boxes.send({"boxes": frame.to_source(found)}, like=frame)
