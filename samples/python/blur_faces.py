# SPDX-License-Identifier: MIT
"""Blurs the faces in the stream `cam`, in place, before any reader gets it. usage: blur_faces.py [CASCADE]

The stream may be RGB, grey or planar YUV, such as nv12.
"""

import sys

import cv2

import framelane as fl

# Debian's opencv-data has this file.
CASCADE = "/usr/share/opencv4/haarcascades/haarcascade_frontalface_default.xml"
faces = cv2.CascadeClassifier(sys.argv[1] if len(sys.argv) > 1 else CASCADE)
shrink = fl.Processor("convert format=gray8 width=480")


def blur_faces(frame: fl.Frame) -> None:
    small = shrink(frame)
    found = small.to_source(faces.detectMultiScale(small.planes[0]))
    for box in frame.from_source(found):
        for plane in frame.planes:
            # Chroma planes are smaller than the picture.
            across, down = plane.shape[1] / frame.width, plane.shape[0] / frame.height
            rows = slice(int(box["y"] * down), int((box["y"] + box["height"]) * down))
            columns = slice(int(box["x"] * across), int((box["x"] + box["width"]) * across))
            face = plane[rows, columns]
            face[...] = cv2.blur(face, (face.shape[1] // 3 + 1, face.shape[0] // 3 + 1))
    frame.attachments["boxes"] = found


# An editor needs no sink, as its frames go back to their publisher.
fl.Pipeline("subscribe stream=cam edit=1").then(blur_faces).run()
