# SPDX-License-Identifier: MIT
"""Python functions as stages."""

import gc
import signal
import subprocess
import threading
import traceback
import weakref
from pathlib import Path

import numpy as np
import pytest
from support import PATIENCE, counter, inode_of, live_counter, publishing, running, status, until

import framelane as fl


def invert(frame):
    np.invert(np.asarray(frame), out=np.asarray(frame))


def test_a_function_reads_annotates_and_leaves_out_frames():
    def annotate(frame):
        assert not frame.writable
        frame.attachments["mean"] = np.asarray(frame).mean()
        return fl.DROP if frame.sequence % 2 else "anything else is ignored"

    frames = fl.frames(fl.Pipeline(counter(6)).then(annotate), copies="forbid")
    assert [frame.attachments["mean"] for frame in frames] == [0, 2, 4]


def test_a_function_edits_in_place_with_no_copy():
    pipeline = fl.Pipeline(counter(3)).then(lambda frame: None).then(invert, edit=True, name="negative")
    report = pipeline.then("write path=out.raw").run(copies="forbid")
    assert Path("out.raw").read_bytes() == b"".join(bytes([255 - n]) * 512 for n in range(3))
    assert (report["frames"], report["stages"][2]["name"]) == (3, "negative")


def test_editing_a_shared_frame_is_a_declared_copy():
    def build():
        return fl.Pipeline(f"{counter(3)} ! tee name=t ! discard").branch("t").then(invert, edit=True)

    assert build().run(on_event=lambda event: None)["copied_bytes"] == 3 * 512
    with pytest.raises(fl.CopyForbiddenError):
        build().run(copies="forbid")


def test_a_function_makes_new_frames_from_several_inputs():
    def add(first, second, output):
        np.asarray(output)[...] = (np.asarray(first) + np.asarray(second))[::2, ::2, None]

    pipeline = fl.Pipeline(counter(4, more="fps=10")).then(add, format="rgb", width=16, height=8, name="sum")
    pipeline.then("tee name=t").add(counter(8, more="fps=20")).join("sum").branch("t")
    frames = list(fl.frames(pipeline))
    assert [np.asarray(frame)[7, 15].tolist() for frame in frames] == [[3 * n] * 3 for n in range(4)]
    assert frames[0].to_source([(1, 1, 2, 2)]) == [{"x": 2, "y": 2, "width": 4, "height": 4}]


def test_an_editors_write_through_numpy_is_what_a_cpp_reader_sees_in_the_same_inode():
    inodes = {}

    def mark(frame):
        image = np.asarray(frame)
        image[3, 5] = 200 + frame.sequence
        inodes[frame.sequence] = inode_of(image)

    with (
        publishing(counter(20), "stream=cam editors=1 wait=2"),
        running("inode-reader", "cam", 3, 5, stdout=subprocess.PIPE) as reader,
    ):
        report = fl.Pipeline("subscribe stream=cam edit=1").then(mark).run(copies="forbid")
        seen = [tuple(map(int, line.split())) for line in reader.stdout]
    assert seen == [(n, inodes[n], 200 + n) for n in range(20)]
    assert report["copied_bytes"] == 0 and 0 not in inodes.values()


@pytest.mark.parametrize("error", [KeyError("lost"), SystemExit(3)])
@pytest.mark.parametrize("source", [counter(), f"{live_counter()} ! tee name=t ! discard  t. ! queue"])
def test_an_exception_comes_out_of_run_with_its_traceback(source, error):
    def fail_deep_inside(frame):
        raise error

    pipeline = fl.Pipeline(source).then(fail_deep_inside)
    with pytest.raises(type(error)) as raised:
        pipeline.run(on_event=lambda event: None)
    assert raised.value is error
    assert traceback.extract_tb(error.__traceback__)[-1].name == "fail_deep_inside"
    assert type(error).__name__ in pipeline.report()["error"]


def test_an_exception_comes_out_of_a_loop_and_of_a_with_block():
    with pytest.raises(ZeroDivisionError):
        list(fl.frames(fl.Pipeline(counter()).then(lambda frame: 1 / (3 - frame.sequence))))
    with (
        pytest.raises(ZeroDivisionError),
        fl.Pipeline(counter()).then(lambda frame: 1 / 0).start() as pipeline,
    ):
        until(lambda: pipeline.report()["stages"][1]["error"])


def test_no_frame_gets_past_an_editor_that_raised():
    with publishing(live_counter()):
        with pytest.raises(ZeroDivisionError):
            fl.Pipeline("subscribe stream=cam edit=4").then(lambda frame: 1 / 0).run()
        until(lambda: status("cam")["absent_editors"] == [4])


def test_a_function_may_keep_its_hold_and_no_more():
    kept = []
    fl.Pipeline(counter(5)).then(kept.append, hold=5).run()
    assert [np.asarray(frame).max() for frame in kept] == list(range(5))
    with pytest.raises(fl.HoldError, match="hold is 8"):
        fl.Pipeline(counter()).then(kept.append).run()


def test_a_function_may_not_keep_a_frame_that_it_edits():
    kept = []
    with pytest.raises(fl.HoldError, match=r"np\.array\(frame\)"):
        fl.Pipeline(counter()).then(lambda frame: kept.append(np.asarray(frame)), edit=True).run()
    assert len(kept) == 1


async def invert_later(frame):
    np.invert(frame, out=np.asarray(frame))


@pytest.mark.parametrize("function", [np.invert, fl.Processor("convert flip=vertical"), invert_later])
def test_no_frame_goes_on_without_the_work_that_a_function_returned(function):
    with pytest.raises(fl.BadInputError, match=r"new picture|async"):
        fl.Pipeline(counter(3)).then(function, edit=True).then("write path=out.raw").run()
    assert not Path("out.raw").exists() or not Path("out.raw").read_bytes()


def test_a_function_may_return_the_array_that_it_drew_on():
    pipeline = fl.Pipeline(counter(1)).then(lambda frame: np.invert(frame, out=np.asarray(frame)), edit=True)
    assert np.asarray(next(fl.frames(pipeline))).min() == 255


def test_a_function_runs_on_one_ordinary_python_thread():
    local, counts = threading.local(), []

    def count(frame):
        local.calls = getattr(local, "calls", 0) + 1
        counts.append((local.calls, signal.pthread_sigmask(signal.SIG_BLOCK, [])))

    fl.Pipeline(counter(3)).then(count).run()
    assert counts == [(1, set()), (2, set()), (3, set())]


def test_set_changes_a_running_pipeline_and_a_refusal_changes_nothing():
    frames = fl.frames(f"{counter()} ! convert crop=0,0,16,16", timeout=PATIENCE)
    assert next(frames).width == 16
    with pytest.raises(fl.BadInputError, match="crop"):
        frames.set("convert.crop=0,0,999,999")
    frames.set("convert", "crop", (0, 0, 8, 8))
    until(lambda: next(frames).width == 8)


def test_a_function_can_stop_its_pipeline_and_a_wait_can_time_out():
    may_stop = threading.Event()
    pipeline = fl.Pipeline(live_counter())
    pipeline.then(lambda frame: may_stop.is_set() and pipeline.stop()).start()
    with pytest.raises(TimeoutError):
        pipeline.wait(0.01)
    may_stop.set()
    assert pipeline.wait(PATIENCE)["error"] is None
    with pytest.raises(fl.BadInputError, match="new one"):
        pipeline.run()


def test_a_finished_pipeline_lets_go_of_its_functions():
    class App:
        def __init__(self):
            self.pipeline = fl.Pipeline(counter(1)).then(self.look)
            self.pipeline.run()

        def look(self, frame):
            pass

    alive = weakref.ref(App())
    until(lambda: gc.collect() >= 0 and alive() is None)


def test_explain_gives_the_plan_and_moves_no_frame():
    plan = fl.Pipeline(f"{counter()} ! convert format=rgb").then(pytest.fail).explain()
    assert plan["frames"] == 0 and plan["links"][1]["format"] == "rgb"
