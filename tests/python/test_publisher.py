# SPDX-License-Identifier: MIT
"""Publishing frames, arrays and data."""

import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from support import PATIENCE, counter, inode_of, live_counter, publishing, running, status, subscribers, until

import framelane as fl


def test_arrays_reach_a_cpp_recorder_by_a_declared_copy_at_their_rate():
    events, image = [], np.empty((16, 32), np.uint8)
    with running("framelane", "run", "subscribe stream=cam ! write path=out.y4m") as recorder:
        with fl.Publisher("cam", live=False, fps=30000 / 1001, on_event=events.append) as publisher:
            for number in range(20):
                image[...] = number
                publisher.send(image, format="gray8")
        assert recorder.wait(PATIENCE) == 0
    header, *frames = Path("out.y4m").read_bytes().split(b"FRAME")
    assert b" F30000:1001 " in header
    assert [frame[-512:] for frame in frames] == [bytes([n]) * 512 for n in range(20)]
    assert publisher.report()["copied_bytes"] == 20 * 512 and sys.getrefcount(image) == 2
    assert [event["kind"] for event in events].count("copy") == 1


def test_an_array_is_refused_if_copies_are_forbidden():
    with fl.Publisher("cam", copies="forbid") as publisher, pytest.raises(fl.CopyForbiddenError):
        publisher.send(np.zeros((2, 2), np.uint8), format="gray8")


def test_a_frame_is_passed_on_in_its_own_memory():
    with publishing(counter(5)), fl.Publisher("relay", copies="forbid") as publisher:
        relayed = fl.subscribe("relay")
        for frame in fl.subscribe("cam"):
            publisher.send(frame, attachments={"seen": True})
            copy = next(relayed)
            assert inode_of(np.asarray(copy)) == inode_of(np.asarray(frame)) != 0
            assert (copy.sequence, copy.live, copy.attachments) == (frame.sequence, False, {"seen": True})
        del copy


@pytest.mark.parametrize("source", [counter(), live_counter()])
def test_data_has_the_timing_and_liveness_of_the_frame_that_it_is_like(source):
    with publishing(source), fl.Publisher("boxes", wait=1) as publisher:
        frames, results = fl.subscribe("cam", convert="width=8"), fl.subscribe("boxes")
        next(frames)
        frame = next(frames)
        publisher.send({"boxes": frame.to_source([(1, 1, 2, 2)])}, like=frame)
        data = next(results)
    for name in "sequence", "timestamp_ns", "duration_ns", "live":
        assert getattr(data, name) == getattr(frame, name)
    assert data.attachments == {"boxes": [{"x": 4, "y": 4, "width": 8, "height": 8}]}
    assert (data.format, data.planes, data.live) == ("none", (), "live" in source)
    with pytest.raises(BufferError, match="attachments"):
        np.asarray(data)


def test_a_files_detections_are_joined_to_every_one_of_its_frames():
    def detect():
        with fl.Publisher("boxes") as publisher:
            for frame in fl.subscribe("cam"):
                publisher.send({"mean": np.asarray(frame).mean()}, like=frame)

    with publishing(counter(60), "stream=cam wait=2"):
        pairs = fl.subscribe(["cam", "boxes"], convert="format=gray8", timeout=PATIENCE)
        threading.Thread(target=detect).start()
        assert [(frame.sequence, data.attachments["mean"]) for frame, data in pairs] == [
            (n, n) for n in range(60)
        ]


def test_late_live_detections_are_joined_to_the_frames_that_they_were_found_in():
    def detect(frames):
        with fl.Publisher("boxes") as publisher:
            for frame in frames:
                until(lambda frame=frame: status("cam")["frames"] > frame.sequence + 5)
                publisher.send({"of": frame.sequence}, like=frame)

    with publishing(counter(more="live=true fps=50")), fl.subscribe("cam") as frames:
        detector = threading.Thread(target=detect, args=[frames])
        detector.start()
        with fl.subscribe(["cam", "boxes"], timeout=PATIENCE) as pairs:
            for _, (frame, data) in zip(range(3), pairs, strict=False):
                assert data.attachments["of"] == frame.sequence
        frames.close()
        detector.join(PATIENCE)


def test_a_data_stream_serves_any_number_of_readers_and_closes_while_they_keep_its_frames():
    with fl.Publisher("data", live=False, wait=5) as publisher:
        readers = [fl.subscribe("data", hold=100, reconnect=False) for _ in range(5)]
        for number in range(50):
            publisher.send({"n": number})
    for reader in readers:
        assert [data.attachments["n"] for data in list(reader)] == list(range(50))


def test_frames_of_the_program_are_numbered_and_timed():
    with fl.Publisher("data", wait=1) as publisher:
        frames, before = fl.subscribe("data", policy="queue"), time.monotonic_ns()
        publisher.send({})
        publisher.send(np.ones((480, 2), np.uint8), format="gray8")
        first, second = next(frames), next(frames)
    assert (first.sequence, second.sequence) == (0, 1)
    assert before <= first.timestamp_ns <= second.timestamp_ns <= time.monotonic_ns()
    assert np.array_equal(second, np.ones((480, 2), np.uint8))


@pytest.mark.parametrize("live", [False, True])
def test_audio_is_timed_by_its_samples(live):
    blocks = [np.full((count, 2), count % 30_011, np.int16) for count in (480_000, 960_000, 48_000)]
    with fl.Publisher("sound", fps=48000, live=live, wait=1) as publisher:
        frames = fl.subscribe("sound", policy="queue", on_event=lambda event: None)
        for block in blocks:
            publisher.send(block, format="pcm-s16")
        got = [next(frames) for _ in blocks]
    assert all(map(np.array_equal, got, blocks))
    assert [(frame.fps, frame.duration_ns / 1e9) for frame in got] == [(48000, 10), (48000, 20), (48000, 1)]
    start = got[0].timestamp_ns if live else 0
    assert [(frame.timestamp_ns - start) / 1e9 for frame in got] == [0, 10, 30]


def test_live_audio_follows_on_through_jitter_and_catches_up_after_a_pause():
    block = np.ones((48, 1), np.int16)
    with fl.Publisher("sound", fps=48000, wait=1, on_event=lambda event: None) as publisher:
        frames = fl.subscribe("sound", policy="queue")
        times = []
        for _ in range(20):
            publisher.send(block, format="pcm-s16")
            times.append(next(frames).timestamp_ns)
        time.sleep(0.3)
        before = time.monotonic_ns()
        publisher.send(block, format="pcm-s16")
        assert next(frames).timestamp_ns >= before
    assert np.median(np.diff(times)) == 1_000_000


def test_audio_that_is_like_a_frame_keeps_its_own_rate_and_length():
    _, picture = fl.frames(counter(2, more="fps=25"))
    with fl.Publisher("sound", fps=8000) as publisher, fl.Publisher("louder") as louder:
        sounds, louds = fl.subscribe("sound"), fl.subscribe("louder")
        publisher.send(np.ones((80, 1), np.int16), format="pcm-s16", like=picture)
        sound = next(sounds)
        louder.send(2 * np.asarray(sound), format="pcm-s16", like=sound)
        for frame in (sound, next(louds)):
            assert (frame.fps, frame.timestamp_ns, frame.duration_ns) == (8000, 40_000_000, 10_000_000)


def test_audio_without_a_rate_is_refused():
    with fl.Publisher("sound") as publisher, pytest.raises(fl.BadInputError, match="fps=48000"):
        publisher.send(np.ones((480, 2), np.int16), format="pcm-s16")


def test_acquiring_more_than_the_hold_is_an_error():
    with fl.Publisher("cam", hold=2) as publisher, pytest.raises(fl.HoldError, match="hold is 2"):
        [publisher.acquire("gray8", 8, 8) for _ in range(100)]


def test_a_second_publisher_and_a_closed_one_are_refused():
    with fl.Publisher("cam") as publisher, pytest.raises(fl.Error, match="cam"):
        fl.Publisher("cam")
    with pytest.raises(fl.BadInputError, match="closed"):
        publisher.send({})


def test_closing_ends_another_threads_wait_to_send():
    waiting, errors = threading.Event(), []
    publisher = fl.Publisher("cam", live=False, on_event=lambda event: waiting.set())

    def send():
        with pytest.raises(fl.Error, match="closed") as raised:
            publisher.send({})
        errors.append(raised.value)

    sender = threading.Thread(target=send)
    sender.start()
    assert waiting.wait(PATIENCE)
    publisher.close()
    sender.join(PATIENCE)
    assert errors


@pytest.mark.parametrize(
    ("ending", "ends"),
    [("pass", True), ("1 / 0", False), ("with p: 1 / 0", False), ("with p: raise KeyboardInterrupt", True)],
)
def test_subscribers_see_the_end_only_if_the_publishing_program_did_not_fail(ending, ends):
    code = f"import framelane as fl\np = fl.Publisher('data', wait=1)\np.send({{}})\ninput()\n{ending}"
    with running(sys.executable, "-c", code, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as program:
        until(lambda: status("data"))
        frames = fl.subscribe("data", reconnect=False)
        next(frames)
        assert subscribers("data")
        program.communicate("\n", PATIENCE)
        if ends:
            assert list(frames) == []
        else:
            with pytest.raises(fl.Error, match="has gone"):
                next(frames)
