# SPDX-License-Identifier: MIT
"""PyTorch and OpenCV, which do not honour a read-only array."""

import ctypes
import warnings
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from support import PATIENCE, counter, publishing

import framelane as fl


def by_dlpack(frame):
    return torch.from_dlpack(frame).fill_(99).numpy()


def by_from_numpy(frame):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return torch.from_numpy(np.asarray(frame)).fill_(99).numpy()


def by_opencv(frame):
    try:
        return cv2.rectangle(np.asarray(frame), (0, 0, frame.width, frame.height), 99, cv2.FILLED)
    except cv2.error as error:
        # From 4.9 it refuses, so the write is made as earlier versions make it.
        assert "readonly" in str(error)
        for row in np.asarray(frame):
            ctypes.memset(row.ctypes.data, 99, row.size)
        return np.asarray(frame)


def test_a_tensor_and_an_opencv_image_are_views_of_a_writable_frame():
    frame = next(fl.frames(f"{counter()} ! convert format=bgr"))
    tensor, image = torch.from_dlpack(frame), np.asarray(frame)
    cv2.line(image, (0, 3), (31, 3), (1, 2, 3))
    tensor[5] = 7
    assert tensor[3, 9].tolist() == [1, 2, 3] and image[5].min() == 7


def test_a_tensor_keeps_its_frame_and_counts_towards_the_hold():
    kept = []
    with pytest.raises(fl.HoldError, match=r"clone\(\)"):
        kept.extend(map(torch.from_dlpack, fl.frames(f"{counter()} ! convert format=rgbp-f16")))
    assert [round(255 * tensor.float().max().item()) for tensor in kept] == list(range(9))


def test_a_tensor_is_taken_as_an_array():
    tensor = torch.arange(3 * 4 * 8, dtype=torch.uint8).reshape(3, 4, 8)
    assert np.array_equal(fl.Processor("convert format=rgb")(tensor, format="rgbp"), tensor.permute(1, 2, 0))


@pytest.mark.parametrize("write", [by_dlpack, by_from_numpy, by_opencv])
def test_a_write_to_a_shared_frame_goes_to_a_declared_copy(write):
    source = "pattern kind=counter format=gray8 width=1024 height=512 frames=60"
    with publishing(source, "stream=cam wait=2"):
        events = []
        frames = fl.subscribe("cam", on_event=events.append, timeout=PATIENCE)
        for frame, (other,) in zip(frames, fl.subscribe(["cam"], timeout=PATIENCE), strict=True):
            assert (np.asarray(frame) == frame.sequence).all()
            if frame.sequence % 3 == 0:
                assert (write(frame) == 99).all()
            assert (np.asarray(other) == frame.sequence).all()
    assert frames.report()["copied_bytes"] == 20 * 1024 * 512
    assert ["read-only" in event["message"] for event in events if event["kind"] == "copy"] == [True]


def test_a_write_in_a_reading_function_does_not_reach_the_recording():
    pipeline = fl.Pipeline(counter(30)).then(by_opencv).then("write path=out.raw")
    assert pipeline.run(on_event=lambda event: None)["copied_bytes"] == 30 * 512
    assert Path("out.raw").read_bytes() == b"".join(bytes([n]) * 512 for n in range(30))


def test_a_write_to_a_mapped_file_changes_neither_the_file_nor_the_next_frame():
    recorded = b"".join(bytes([n]) * 512 for n in range(20))
    Path("in.raw").write_bytes(recorded)
    for frame in fl.frames(
        "read path=in.raw format=gray8 width=32 height=16 map=true", on_event=lambda event: None
    ):
        assert (np.asarray(frame) == frame.sequence).all() and (by_dlpack(frame) == 99).all()
    assert Path("in.raw").read_bytes() == recorded


def test_that_copy_is_an_error_if_copies_are_forbidden():
    with pytest.raises(fl.CopyForbiddenError, match="edit=True"):
        fl.Pipeline(counter()).then(by_dlpack).run(copies="forbid")


def test_a_frame_is_not_sent_without_what_was_drawn_on_it():
    with publishing(counter(1)), fl.Publisher("out") as publisher:
        frame = next(fl.subscribe("cam", on_event=lambda event: None))
        by_opencv(frame)
        with pytest.raises(fl.BadInputError, match="pass the array"):
            publisher.send(frame)
