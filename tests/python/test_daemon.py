# SPDX-License-Identifier: MIT
"""A slow detector in Python beside the frames, under the daemon."""

import itertools
import os
import sys
from pathlib import Path

import numpy as np
from support import PATIENCE, ffmpeg, running, status, until

import framelane as fl

CLIP = "/usr/share/forensics-samples/original-files/movie1/VID_20191220_170832.mp4"
SCALE = 3 if os.environ.get("FRAMELANE_TEST_ALL") else 1
X, Y, WIDTH, HEIGHT = (SCALE * number for number in (400, 200, 120, 80))

# It takes 100 ms to find what is magenta.
DETECTOR = """\
import time, numpy as np, framelane as fl

with fl.Publisher("boxes") as boxes:
    for frame in fl.subscribe("cam", convert="format=rgbp-f32 width=320 height=320 fit=letterbox"):
        red, green, blue = np.asarray(frame)
        rows, columns = np.nonzero((red > 0.6) & (green < 0.4) & (blue > 0.6))
        found = [(columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1)]
        time.sleep(0.1)
        boxes.send({"boxes": frame.to_source(found)}, like=frame)
"""

CONFIG = """\
directory = "{directory}"
[streams.cam]
pipeline = "read path=clip.mjpeg fps=30 live=true loop=true"
[streams.boxes]
command = ["{python}", "detect.py"]
[streams.marked]
pipeline = "subscribe stream=cam ! convert format=bgr ! overlay name=o  subscribe stream=boxes ! o."
"""


def test_a_slow_detectors_boxes_are_drawn_in_place_while_other_readers_keep_every_frame():
    marker = f"scale={640 * SCALE}:-2,drawbox={X}:{Y}:{WIDTH}:{HEIGHT}:magenta:fill"
    ffmpeg("-i", CLIP, "-frames:v", 5, "-vf", marker, "-q:v", 2, "clip.mjpeg")
    Path("detect.py").write_text(DETECTOR)
    Path("streams.toml").write_text(
        CONFIG.format(directory=os.environ["FRAMELANE_DIR"], python=sys.executable)
    )

    with running("framelaned", "--config", "streams.toml") as daemon:
        try:
            until(lambda: all((status(name) or {}).get("frames") for name in ("boxes", "marked")))
            options = {"policy": "queue", "hold": 100, "timeout": PATIENCE}
            marked, boxes = (fl.subscribe(name, **options) for name in ("marked", "boxes"))
            # On a busy machine `marked` may be joined late, or lag behind `cam`.
            next(marked)
            cam = fl.subscribe("cam", **options)
            frames = {frame.sequence: frame for frame in itertools.islice(cam, 45)}
            dropped = cam.report()["dropped"]
            later = itertools.dropwhile(lambda frame: frame.sequence < min(frames), marked)
            drawn = [frame for frame in itertools.islice(later, 30) if frame.sequence in frames]
            detections = list(itertools.islice(boxes, 4))
        finally:
            daemon.terminate()
            daemon.wait(PATIENCE)

    assert dropped == 0 and {frame.fps for frame in [*frames.values(), *drawn]} == {30}
    # The detector skips frames, and the overlay does not wait for it.
    assert detections[-1].sequence - detections[0].sequence >= 8
    assert np.diff([frame.sequence for frame in drawn]).min() == 1
    (box,) = detections[-1].attachments["boxes"]
    assert np.allclose(list(box.values()), (X, Y, WIDTH, HEIGHT), atol=2 * SCALE)

    decode = fl.Processor("convert format=bgr")
    changes = (np.asarray(frame) != np.asarray(decode(frames[frame.sequence])) for frame in drawn)
    rows, columns, _ = np.nonzero(next(changed for changed in changes if changed.any()))
    edges = columns.min(), rows.min(), columns.max(), rows.max()
    assert np.allclose(edges, (X, Y, X + WIDTH, Y + HEIGHT), atol=4 * SCALE)
