# SPDX-License-Identifier: MIT
"""The samples, on known inputs. These need only the package, so they also check an installed one."""

import os
import subprocess
import sys

import cv2
import numpy as np
from support import PATIENCE, SAMPLES, counter, running

import framelane as fl

PHOTO = "/usr/share/forensics-samples/original-files/pic1/IMG_1054.JPG"


def start(sample, *arguments):
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen"}
    return running(sys.executable, SAMPLES / sample, *arguments, stdout=subprocess.PIPE, env=environment)


def output_of(process):
    lines = process.communicate(timeout=PATIENCE)[0].splitlines()
    assert process.returncode == 0
    return lines


def source_of(image, format):
    image.tofile("in.raw")
    return f"read path=in.raw format={format} width={image.shape[1]} height={image.shape[0]}"


def test_webcam_prints_each_frames_mean():
    with start("webcam.py", counter(2, "bgr")) as sample:
        assert output_of(sample) == ["0 [0. 0. 0.]", "1 [1. 1. 1.]"]


def test_preview_finds_a_bright_thing():
    image = np.zeros((180, 1280), np.uint8)
    image[40:100, 200:320] = 255
    with start("preview.py", source_of(image, "gray8")) as sample:
        assert output_of(sample) == ["0 [{'x': 200.0, 'y': 40.0, 'width': 120.0, 'height': 60.0}]"]


def test_detect_publishes_boxes_for_each_frame():
    source = "pattern width=640 height=160 frames=2 ! publish stream=cam"
    with start("detect.py") as sample, fl.Pipeline(source).start():
        found = [
            (data.sequence, data.attachments["boxes"]) for data in fl.subscribe("boxes", timeout=PATIENCE)
        ]
        assert output_of(sample) == []
    assert found == [(0, []), (1, [])]


def test_blur_faces_changes_the_faces_and_nothing_else():
    photo = cv2.imread(PHOTO)
    source = f"{source_of(photo, 'bgr')} ! publish stream=cam editors=1 wait=2 timeout={PATIENCE}s"
    with start("blur_faces.py") as sample, fl.Pipeline(source).start():
        (frame,) = fl.subscribe("cam", timeout=PATIENCE)
        assert output_of(sample) == []
    changed = (np.asarray(frame) != photo).any(axis=2)
    assert frame.attachments["boxes"]
    for box in frame.attachments["boxes"]:
        face = np.s_[
            int(box["y"]) : int(box["y"] + box["height"]), int(box["x"]) : int(box["x"] + box["width"])
        ]
        sharpness = [cv2.Laplacian(image[face], cv2.CV_32F).var() for image in (np.asarray(frame), photo)]
        assert sharpness[0] < sharpness[1] / 4
        changed[face] = False
    assert not changed.any()


def test_stereo_finds_a_known_disparity():
    scene = np.random.default_rng(1).integers(0, 256, (64, 212), np.uint8)
    with start("stereo.py") as sample:
        with (
            fl.Publisher("left", live=False, fps=30) as left,
            fl.Publisher("right", live=False, fps=30) as right,
        ):
            for _ in range(2):
                left.send(scene[:, :-12], format="gray8")
                right.send(scene[:, 12:], format="gray8")
        assert output_of(sample) == [f"{number}: disparity 12, skew 0.0 ms" for number in range(2)]


def test_torch_loop_gets_a_normalised_tensor():
    red = np.full((32, 32, 3), (255, 0, 0), np.uint8)
    with start("torch_loop.py", source_of(red, "rgb")) as sample:
        assert output_of(sample) == [f"0 {(1 - 0.485) / 0.229:.2f} {-0.456 / 0.224:.2f} {-0.406 / 0.225:.2f}"]
