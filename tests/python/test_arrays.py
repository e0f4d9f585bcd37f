# SPDX-License-Identifier: MIT
"""Frames as arrays, and arrays as frames."""

import gc
import hashlib
import pickle
import weakref
from pathlib import Path

import numpy as np
import pytest
from support import counter, ffmpeg, inode_of, publishing

import framelane as fl


def first(description, **options):
    return next(fl.frames(description, **options))


def noise(*shape):
    return np.random.default_rng(1).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize(
    ("format", "dtype", "shape"),
    [
        ("gray8", "u1", (16, 32)),
        ("gray16", "u2", (16, 32)),
        ("bgr", "u1", (16, 32, 3)),
        ("rgba", "u1", (16, 32, 4)),
        ("rgb48", "u2", (16, 32, 3)),
        ("rgb565", "u2", (16, 32)),
        ("yuyv", "u1", (16, 32, 2)),
        ("rgbp", "u1", (3, 16, 32)),
        ("rgbp-f16", "f2", (3, 16, 32)),
        ("rgbp-f32", "f4", (3, 16, 32)),
        ("rgb-f32", "f4", (16, 32, 3)),
    ],
)
def test_each_format_has_its_shape_and_type_by_both_protocols(format, dtype, shape):
    frame = first(f"pattern width=32 height=16 ! convert format={format}")
    array, exported = np.asarray(frame), np.from_dlpack(frame)
    assert (frame.format, frame.width, frame.height) == (format, 32, 16)
    assert (array.dtype, array.shape) == (exported.dtype, exported.shape) == (dtype, shape)
    assert array.flags.c_contiguous
    assert (array.ctypes.data, array.strides) == (exported.ctypes.data, exported.strides)


@pytest.mark.parametrize(
    ("format", "shapes"),
    [
        ("nv12", [(38, 70), (19, 35, 2)]),
        ("yuv420p", [(38, 70), (19, 35), (19, 35)]),
        ("yuv444p", [(38, 70)] * 3),
        ("p010le", [(38, 70), (19, 35, 2)]),
    ],
)
def test_planar_yuv_has_only_planes_which_hold_what_ffmpeg_wrote(format, shapes):
    raw = ffmpeg(
        "-f", "lavfi", "-i", "testsrc2=size=70x38", "-frames:v", 1, "-pix_fmt", format, "-f", "rawvideo", "-"
    )
    Path("in.raw").write_bytes(raw)
    frame = first(f"read path=in.raw format={format} width=70 height=38")
    assert [plane.shape for plane in frame.planes] == shapes
    assert b"".join(plane.tobytes() for plane in frame.planes) == raw
    for export in np.asarray, np.from_dlpack, memoryview:
        with pytest.raises(BufferError, match="convert"):
            export(frame)


@pytest.mark.parametrize("export", [np.asarray, np.from_dlpack, memoryview, lambda frame: frame.planes[0]])
def test_an_array_keeps_its_frame_from_being_reused(export):
    frames = fl.frames(counter(100), hold=2)
    kept = export(next(frames))
    assert sum(1 for _ in frames) == 99
    del frames
    gc.collect()
    assert not np.asarray(kept).any()


def test_a_shared_frame_is_a_read_only_view_of_the_publishers_padded_rows():
    with fl.Publisher("cam", wait=1) as publisher:
        frames = fl.subscribe("cam")
        own = publisher.acquire("bgr", 70, 38)
        sent = np.asarray(own)
        sent[...] = noise(38, 70, 3)
        publisher.send(own)
        frame = next(frames)
        array = np.asarray(frame)
        assert inode_of(array) == inode_of(sent) != 0
        assert bytes(frame) == noise(38, 70, 3).tobytes()
        assert not frame.writable and not own.writable and not np.from_dlpack(frame).flags.writeable
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
        with pytest.raises(BufferError, match="ascontiguousarray"):
            hashlib.sha256(frame)
        assert publisher.report()["copied_bytes"] == 0


def test_a_frame_is_writable_only_if_no_branch_shares_it():
    assert first(counter()).writable
    assert not any(frame.writable for frame in fl.frames(f"{counter(20)} ! tee name=t ! discard  t. ! queue"))


def test_a_dlpack_capsule_is_versioned_on_request_and_frees_an_unused_frame():
    frames = fl.frames(counter(), hold=1)
    assert "dltensor_versioned" in repr(next(frames).__dlpack__(max_version=(1, 0)))
    for _ in range(5):
        assert '"dltensor"' in repr(next(frames).__dlpack__())
    frame = next(frames)
    with pytest.raises(BufferError, match="cuda"):
        frame.__dlpack__(dl_device=(2, 0))

    class Copying:
        __dlpack_device__ = frame.__dlpack_device__

        def __dlpack__(self, **options):
            return frame.__dlpack__(**options | {"copy": True})

    copy = np.from_dlpack(Copying())
    assert (copy == 6).all() and not np.shares_memory(copy, np.asarray(frame))


def test_a_frame_cannot_be_pickled_and_says_what_to_do():
    with pytest.raises(TypeError, match=r"np\.array\(frame\)"):
        pickle.dumps(first(counter()))


def test_attachments_are_json_or_bytes():
    attachments = first(counter()).attachments
    attachments["boxes"] = [{"x": np.float32(1.5), "label": 'a "dög"', "mask": np.arange(2)}]
    attachments["blob"] = b"\xff\x00"
    attachments["digit"] = b"7"
    assert attachments == {
        "boxes": [{"x": 1.5, "label": 'a "dög"', "mask": [0, 1]}],
        "blob": b"\xff\x00",
        "digit": 7,
    }
    assert attachments.raw("digit") == b"7" and "other" not in attachments
    for value, cause in (float("nan"), "finite"), (object(), "JSON"), (bytes(20000), "16384"):
        with pytest.raises(fl.BadInputError, match=cause):
            attachments["bad"] = value


@pytest.mark.parametrize("turn", ["", "rotate=90", "rotate=270 flip=horizontal"])
def test_to_source_finds_a_box_again_after_a_crop_a_turn_and_a_letterbox(turn):
    image = np.zeros((240, 320), np.uint8)
    image[60:100, 120:200] = 255
    small = fl.Processor(f"convert crop=40,20,256,128 width=128 height=128 fit=letterbox {turn}")(
        image, format="gray8"
    )
    rows, columns = np.nonzero(np.asarray(small) > 128)
    seen = [columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]
    truth = {"x": 120, "y": 60, "width": 80, "height": 40}
    assert small.to_source(np.array([seen])) == [truth]
    box = small.from_source(truth | {"label": "dog"})
    assert box == dict(zip(truth, seen, strict=True), label="dog")
    assert small.to_source([box]) == [truth | {"label": "dog"}]
    with pytest.raises(fl.BadInputError, match="not a box"):
        small.to_source([[1, 2, 3, 4, 0.9]])


def test_a_processor_reads_a_cropped_array_in_place():
    image = noise(38, 70, 3)[3:30, 5:50]
    processor = fl.Processor("convert format=rgb", copies="forbid")
    assert np.array_equal(processor(image, format="bgr"), image[..., ::-1])


@pytest.mark.parametrize("view", [np.s_[::-1], np.s_[:, ::2], np.s_[..., ::-1]])
def test_a_strided_array_is_a_declared_copy(view):
    image, events = noise(38, 70, 3)[view], []
    processor = fl.Processor("convert format=rgb", on_event=events.append)
    for _ in range(2):
        assert np.array_equal(processor(image, format="bgr"), image[..., ::-1])
    assert processor.report()["copied_bytes"] == 2 * image.size
    assert [event["kind"] for event in events] == ["copy"]
    with pytest.raises(fl.CopyForbiddenError, match="contiguous"):
        fl.Processor("convert format=rgb", copies="forbid")(image, format="bgr")


def test_a_result_that_is_a_view_keeps_its_array_and_then_lets_it_go():
    image = noise(16, 32)
    alive = weakref.ref(image)
    part = fl.Processor("convert crop=8,4,8,4")(image, format="gray8")
    assert np.shares_memory(image, np.asarray(part))
    del image
    assert np.array_equal(part, noise(16, 32)[4:8, 8:16])
    del part
    assert alive() is None


def test_a_processor_fills_one_item_of_a_batch():
    image, batch = noise(16, 32, 3), np.zeros((2, 3, 16, 32), np.float32)
    processor = fl.Processor("convert format=rgbp-f32", copies="forbid")
    processor(image, format="rgb", out=batch[1])
    assert np.allclose(batch[1], image.transpose(2, 0, 1) / 255, atol=1e-4) and not batch[0].any()
    with pytest.raises(fl.BadInputError, match="float32"):
        processor(image, format="rgb", out=np.zeros((3, 16, 32)))


def test_a_processor_draws_on_an_array_or_a_writable_frame_in_place():
    draw = fl.Processor("overlay", copies="forbid")
    boxes = {"boxes": [{"x": 4, "y": 2, "width": 20, "height": 10}]}
    expected = np.zeros((16, 32, 3), np.uint8)
    expected[2:12, 4:24] = 0, 255, 0
    expected[4:10, 6:22] = 0

    image = np.zeros_like(expected)
    draw(image, format="bgr", attachments=boxes, out=image)
    frame = next(fl.frames(counter(1, "bgr")))
    assert dict(draw(frame, attachments=boxes, out=frame).attachments) == boxes
    assert np.array_equal(image, expected) and np.array_equal(frame, expected)


def test_a_processor_does_not_write_over_what_it_reads():
    image, flip = noise(16, 32, 3), fl.Processor("convert flip=horizontal")
    before = image.copy()
    with pytest.raises(fl.BadInputError, match="over its input"):
        flip(image, format="rgb", out=image)
    with pytest.raises(fl.BadInputError, match="overlaps"):
        flip(image[:, :16], format="rgb", out=image[:, 8:24])
    assert np.array_equal(image, before)
    flip(image[:, :16], format="rgb", out=image[:, 16:])
    assert np.array_equal(image[:, 16:], before[:, 15::-1])


def test_a_sink_times_arrays_by_its_rate_or_like_a_frame():
    image = noise(16, 32)
    with fl.Processor("write path=own.raw", fps=25) as own, fl.Processor("write path=like.raw") as like:
        for frame in fl.frames(counter(3, more="fps=50")):
            own.send(image, format="gray8")
            like.send(image, format="gray8", like=frame, attachments={"n": frame.sequence})
    for path, fps in ("own.raw", 25), ("like.raw", 50):
        frames = list(fl.frames(f"read path={path}"))
        timing = [(frame.sequence, frame.timestamp_ns, frame.fps) for frame in frames]
        assert timing == [(n, n * 10**9 // fps, fps) for n in range(3)]
    assert [frame.attachments["n"] for frame in frames] == [0, 1, 2]


def test_yuv_is_taken_as_planes_or_as_opencv_stacks_it():
    stacked = noise(24, 32)
    luma, chroma = stacked[:16], stacked[16:].reshape(8, 16, 2)
    processor = fl.Processor("convert format=i420")
    for source in stacked, (luma, chroma):
        planes = processor(source, format="nv12").planes
        assert all(map(np.array_equal, planes, (luma, chroma[..., 0], chroma[..., 1])))


def test_a_jpeg_is_taken_as_bytes_and_a_damaged_one_is_an_error():
    jpeg = ffmpeg("-f", "lavfi", "-i", "color=gray:size=32x16", "-frames:v", 1, "-f", "mjpeg", "-")
    processor = fl.Processor("convert format=gray8", on_event=lambda event: None)
    assert np.allclose(processor(jpeg, format="mjpeg", size=(32, 16)), 128, atol=2)
    with pytest.raises(fl.Error, match="damaged"):
        processor(jpeg[:100], format="mjpeg", size=(32, 16))


@pytest.mark.parametrize(
    ("array", "format", "cause"),
    [
        (np.zeros((4, 4, 3), np.uint8), None, "format="),
        (np.zeros((4, 4, 3), np.uint8), "bgrr", "bgrr"),
        (np.zeros((4, 4, 3)), "bgr", r"float64[\s\S]*uint8 \(4, 4, 3\)"),
        (np.zeros((4, 4), np.uint8), "bgr", r"\(4, 4, 3\)"),
        (np.zeros((4, 4), ">u2"), "gray16", "uint16"),
        (np.zeros((0, 4), np.uint8), "gray8", "cannot be 4x0"),
        (None, "gray8", "rows and columns"),
    ],
)
def test_a_wrong_array_is_refused_with_the_cause(array, format, cause):
    with pytest.raises(fl.BadInputError, match=cause):
        fl.Processor("convert format=rgb")(array, format=format)


def test_a_sink_records_arrays():
    with fl.Processor("write path=out.raw") as recorder:
        recorder.send(noise(16, 32), format="gray8")
    assert Path("out.raw").read_bytes() == noise(16, 32).tobytes()


def test_a_subscribers_converted_frame_is_its_own():
    with publishing(counter(3, "bgr")):
        frames = list(fl.subscribe("cam", convert="format=rgbp-f32 width=8 height=8 fit=letterbox"))
    assert [round(255 * np.asarray(frame)[0, 4, 4]) for frame in frames] == [0, 1, 2]
    assert all(frame.writable for frame in frames)
    assert frames[0].to_source([(0, 2, 8, 4)]) == [{"x": 0, "y": 0, "width": 32, "height": 16}]
