# SPDX-License-Identifier: MIT
"""frames() and subscribe(), with `for` and `async for`."""

import asyncio
import collections
import contextlib
import json
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
from support import PATIENCE, counter, live_counter, publishing, status, subscribers, until

import framelane as fl


@pytest.fixture(params=["frames", "subscribe", "converted", "list"])
def reader(request):
    """Opens each kind of iterator on a source. That of a list gives tuples."""
    with contextlib.ExitStack() as stack:

        def open_reader(source, **options):
            if request.param == "frames":
                return fl.frames(source, **options)
            stack.enter_context(publishing(source))
            convert = "format=gray8 width=16" if request.param == "converted" else None
            return fl.subscribe(["cam"] if request.param == "list" else "cam", convert=convert, **options)

        yield open_reader


def frame_of(item):
    return item[0] if isinstance(item, tuple) else item


def value_of(item):
    return int(np.asarray(frame_of(item))[0, 0])


def test_a_loop_gets_every_frame_of_a_file_and_then_ends(reader):
    frames = reader(counter(50), hold=1)
    assert [(frame_of(item).sequence, value_of(item)) for item in frames] == [(n, n) for n in range(50)]
    assert list(frames) == []
    assert (frames.report()["dropped"], frames.report()["copied_bytes"]) == (0, 0)


def test_async_for_gets_every_frame_while_other_tasks_run(reader):
    async def main():
        turns = 0

        async def count_turns():
            nonlocal turns
            while True:
                turns += 1
                await asyncio.sleep(0)

        task = asyncio.create_task(count_turns())
        values = [value_of(item) async for item in reader(counter(30), timeout=PATIENCE)]
        task.cancel()
        return values, turns

    values, turns = asyncio.run(main())
    assert values == list(range(30)) and turns >= 30


@pytest.mark.parametrize("source", [counter(100), live_counter()])
def test_keeping_more_than_the_hold_is_an_error_that_says_what_to_do(reader, source):
    frames, kept = reader(source), []
    with pytest.raises(fl.HoldError, match=r"keeps 9 frames.*hold is 8\n.*np\.array\(frame\).*hold="):
        kept.extend(np.asarray(frame_of(item)) for item in frames)
    kept.clear()
    assert frame_of(next(frames)).sequence >= 9


def test_a_program_may_keep_exactly_its_hold(reader):
    recent = collections.deque(maxlen=5)
    for item in reader(counter(40), hold=5):
        recent.append(item)
        assert all(value_of(kept) == frame_of(kept).sequence for kept in recent)
    assert value_of(recent[-1]) == 39


def test_frames_in_garbage_cycles_do_not_count_as_kept():
    count = 0
    for frame in fl.frames(counter(12), hold=2):
        cycle = [frame]
        cycle.append(cycle)
        count += 1
    assert count == 12


def test_a_slow_loop_gets_the_newest_live_frame_and_counts_the_rest(reader):
    frames = reader(live_counter())
    first = frame_of(next(frames))

    def made():
        return (status("cam") or frames.report())["frames"]

    newest = until(lambda: (count := made()) > first.sequence + 40 and count)
    assert first.live and frame_of(next(frames)).sequence >= newest - 10
    assert frames.report()["dropped"] >= 30


def test_a_loop_that_begins_late_and_is_slow_gets_the_newest_frame_each_time():
    frames, last = fl.frames(live_counter()), 0
    for _ in range(3):
        until(lambda last=last: frames.report()["frames"] > last + 40)
        before, last = last, next(frames).sequence
        assert last >= before + 30


@pytest.mark.parametrize("stream", ["cam", ["cam"]])
def test_a_timeout_raises_and_the_iterator_goes_on(stream):
    frames = fl.subscribe(stream, timeout=0.05, on_event=lambda event: None)
    with pytest.raises(TimeoutError, match=r"0\.05 s"):
        next(frames)
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(anext(frames), PATIENCE))

    def next_or_none():
        try:
            return next(frames)
        except TimeoutError:
            return None

    with publishing(counter(3)):
        assert value_of(until(next_or_none)) == 0


@pytest.mark.parametrize("stream", ["cam", ["cam"]])
@pytest.mark.parametrize("asynchronous", [False, True])
def test_another_thread_runs_during_a_wait_and_can_end_it(stream, asynchronous):
    with fl.Publisher("cam"):
        frames, results = fl.subscribe(stream), []

        async def drain_async():
            return [item async for item in frames]

        reading = threading.Thread(
            target=lambda: results.append(asyncio.run(drain_async()) if asynchronous else list(frames))
        )
        reading.start()
        until(lambda: status("cam"))
        frames.close()
        reading.join(PATIENCE)
    assert results == [[]]


def test_a_cancelled_wait_loses_no_frame():
    async def main():
        with fl.Publisher("data", live=False) as publisher:
            frames = fl.subscribe("data")
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(anext(frames), 0.02)
            publisher.send({"n": 1})
            return (await anext(frames)).attachments["n"]

    assert asyncio.run(main()) == 1


def test_leaving_a_loop_leaves_the_stream():
    with publishing(live_counter()):
        for _ in fl.subscribe("cam", name="probe"):
            assert [each["name"] for each in subscribers("cam")] == ["probe"]
            break
        del _
        until(lambda: not subscribers("cam"))


def test_leaving_a_loop_completes_the_other_branchs_file():
    for frame in fl.frames(f"{counter()} ! tee name=t ! write path=out.raw  t. ! queue"):
        if frame.sequence == 5:
            break
    recorded = np.fromfile("out.raw", np.uint8).reshape(-1, 16 * 32)
    assert 6 <= len(recorded) < 100 and list(recorded[:, -1]) == list(range(len(recorded)))


def test_a_list_of_streams_gives_tuples_matched_by_timestamp():
    with (
        publishing(counter(10, more="fps=10"), "stream=slow"),
        publishing(counter(30, more="fps=30"), "stream=fast"),
    ):
        pairs = fl.subscribe(["slow", "fast"], convert=[None, "width=8"], tolerance=0.0015)
        seen = [(value_of(slow), value_of(fast), fast.width) for slow, fast in pairs]
    assert seen == [(n, 3 * n, 8) for n in range(10)]


def test_a_failure_of_the_source_is_raised_after_the_frames_before_it():
    Path("cut.y4m").write_bytes(b"YUV4MPEG2 W2 H2 F30:1 Cmono\nFRAME\n\x07\x07\x07\x07garbage, and more\n")
    frames = fl.frames("read path=cut.y4m")
    assert value_of(next(frames)) == 7
    with pytest.raises(fl.Error, match=r"cut\.y4m"):
        next(frames)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: fl.frames("patern"), "pattern"),
        (lambda: fl.frames("read path=absent.y4m"), "absent.y4m"),
        (lambda: fl.frames("read path=\udcff.y4m"), ".y4m"),
        (lambda: fl.frames("pattern ! discard"), "ends its branch"),
        (lambda: fl.frames("subscribe stream=cam edit=1"), "then"),
        (lambda: fl.frames("pattern", hold=0), "hold=0"),
        (lambda: fl.frames("pattern", timeout=float("nan")), "seconds"),
        (lambda: fl.frames("pattern", copies="no"), "forbid"),
        (lambda: fl.subscribe("a b"), "a b"),
        (lambda: fl.subscribe(["cam ! discard"]), "letters"),
        (lambda: fl.subscribe([]), "0 streams"),
        (lambda: fl.subscribe("cam", convert="formt=rgb"), "format"),
        (lambda: fl.subscribe("cam", policy="newest"), "latest"),
    ],
)
def test_bad_input_is_refused_at_once_with_a_remedy(call, cause):
    with pytest.raises(fl.BadInputError, match=cause) as raised:
        call()
    assert raised.value.cause in str(raised.value)


def test_an_absent_stream_is_an_error_without_reconnect():
    with pytest.raises(fl.Error, match="nobody publishes"):
        next(fl.subscribe("cam", reconnect=False))


def test_listings_are_those_of_the_command():
    def listed(what):
        return json.loads(subprocess.check_output(["framelane", what, "--json"]))

    with fl.Publisher("cam"):
        assert [stream["name"] for stream in fl.streams()] == ["cam"]
        assert fl.streams() == listed("streams")
    assert {"kind": "allocator", "id": "memfd", "problem": None}.items() <= next(
        device for device in fl.devices() if device["id"] == "memfd"
    ).items()
