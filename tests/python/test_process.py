# SPDX-License-Identifier: MIT
"""Signals, the interpreter's exit, and forks. Each case is a program of its own."""

import signal
import subprocess
from pathlib import Path

import pytest
from support import PATIENCE, counter, live_counter, publishing, run_script, running, script, until

WAITS = {
    "absent stream": "next(fl.subscribe('absent'))",
    "silent stream": "p = fl.Publisher('cam'); next(fl.subscribe('cam'))",
    "frames": "next(fl.frames('subscribe stream=absent'))",
    "tuples": "next(fl.subscribe(['a', 'b']))",
    "async": "import asyncio\nasync def main(): await anext(fl.subscribe('absent'))\nasyncio.run(main())",
    "run": "fl.Pipeline('subscribe stream=absent').then(print).run()",
    "send": "fl.Publisher('cam', live=False).send({})",
    "close": "p = fl.Publisher('cam', live=False, wait=0, editors=[1]); p.send({}); p.close()",
}


def is_asleep(process):
    return Path(f"/proc/{process.pid}/stat").read_text().rsplit(")")[-1].split()[0] == "S"


@pytest.mark.parametrize("wait", WAITS)
def test_ctrl_c_interrupts_every_wait(wait):
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); print(flush=True)\n"
    with running(*script(code + WAITS[wait]), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as program:
        program.stdout.readline()
        # Several looks in a row, as it also sleeps for moments on its way to the wait.
        looks = []
        until(lambda: looks.append(is_asleep(program)) or looks[-10:] == [True] * 10)
        program.send_signal(signal.SIGINT)
        _, errors = program.communicate(timeout=PATIENCE)
    assert program.returncode == -signal.SIGINT and errors.endswith("KeyboardInterrupt\n")


def test_ctrl_c_leaves_a_complete_recording():
    result = run_script(f"""
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def interrupt(frame):
            if frame.sequence == 9:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        pipeline = fl.Pipeline("{counter()}").then(interrupt).then("write path=out.raw")
        try:
            pipeline.run()
        except KeyboardInterrupt:
            print(pipeline.report()["frames"], pipeline.report()["error"])
    """)
    frames, error = result.stdout.split()
    assert error == "None" and Path("out.raw").stat().st_size == int(frames) * 512 >= 10 * 512


EXITS = {
    "frames and arrays": "frames = fl.frames(LIVE); f = next(frames); a = np.from_dlpack(next(frames))",
    "a running function": "fl.Pipeline(LIVE).then(lambda frame: ready.set()).start(); ready.wait()",
    "a function that never returns": """
        fl._pipeline._DRAIN_SECONDS = fl._pipeline._CANCEL_SECONDS = 0.1
        def spin(frame):
            ready.set()
            while True: time.sleep(0.001)
        fl.Pipeline(LIVE).then(spin).start(); ready.wait()""",
    "threads in every wait": """
        fl.Pipeline(LIVE + " ! publish stream=cam").start()
        def read(frames):
            for frame in frames: ready.set()
        def convert(processor=fl.Processor("convert format=rgb")):
            while True: processor(np.zeros((64, 64), np.uint8), format="gray8")
        quiet = {"on_event": lambda event: None}
        for target, *arguments in [
            (read, fl.subscribe("cam")), (read, fl.subscribe("absent", **quiet)),
            (read, fl.frames(LIVE)), (convert,)
        ]:
            threading.Thread(target=target, args=arguments, daemon=True).start()
        ready.wait()""",
}


@pytest.mark.parametrize("state", EXITS)
def test_the_interpreter_exits_cleanly_with(state):
    start = f"        import threading, time; LIVE = {live_counter()!r}; ready = threading.Event()\n        "
    result = run_script(start + EXITS[state] + "\n        raise SystemExit(5)")
    assert (result.returncode, result.stderr) == (5, "")


def test_a_failure_that_nobody_waited_for_is_printed_at_exit():
    result = run_script(f"""
        import time
        pipeline = fl.Pipeline("{counter()}").then(lambda frame: 1 / 0).start()
        while not pipeline.report()["error"]: time.sleep(0.01)
        del pipeline
    """)
    assert "ZeroDivisionError" in result.stderr


def test_a_forked_child_is_refused_its_parents_objects_and_leaves_them_alone():
    with publishing(counter(50)):
        result = run_script(f"""
            import gc, os, sys, warnings
            warnings.simplefilter("ignore")
            shared, own, publisher = fl.subscribe("cam"), fl.frames("{counter(50)}"), fl.Publisher("data")
            pipeline = fl.Pipeline("{live_counter()}").then(lambda frame: None).start()
            frame, _ = next(shared), next(own)
            if os.fork() == 0:
                for use in (
                    lambda: next(shared), lambda: next(own), lambda: np.asarray(frame),
                    lambda: publisher.send({{}}), pipeline.wait,
                ):
                    try:
                        use()
                    except (fl.BadInputError, BufferError) as error:
                        print("process" in str(error))
                del frame, shared, own, publisher, pipeline
                gc.collect()
                sys.exit(7)
            print(os.waitstatus_to_exitcode(os.wait()[1]), len(fl.streams()))
            print([sum(1 for _ in frames) for frames in (shared, own)], np.asarray(frame).max())
        """)
    assert (result.stdout.split("\n"), result.stderr) == (["True"] * 5 + ["7 2", "[49, 49] 0", ""], "")


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing_workers_subscribe_while_their_parent_publishes(method):
    Path("workers.py").write_text(f"""
import multiprocessing, numpy as np, framelane as fl

def work(number):
    if number == 0:
        fl.frames("patern")
    frame = next(fl.subscribe("cam"))
    return np.asarray(frame).max() == frame.sequence % 256

if __name__ == "__main__":
    with fl.Pipeline("{live_counter()} ! publish stream=cam").start():
        with multiprocessing.get_context("{method}").Pool(2) as pool:
            print(all(pool.map(work, range(1, 5))))
            try:
                pool.apply(work, [0])
            except fl.BadInputError as error:
                print("pattern" in error.remedy)
""")
    result = subprocess.run([script("")[0], "workers.py"], capture_output=True, text=True, timeout=PATIENCE)
    assert (result.returncode, result.stdout) == (0, "True\nTrue\n")


@pytest.mark.parametrize("crash", ["ctypes.string_at(8)", "os.kill(os.getpid(), signal.SIGSEGV)"])
def test_a_real_crash_still_reaches_faulthandler_and_ends_the_program(crash):
    result = run_script(f"""
        import ctypes, faulthandler, os, resource, signal
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        frames = fl.frames("{counter()} ! tee name=t ! discard  t. ! queue")
        next(frames)
        faulthandler.enable()
        ctypes.memset(np.asarray(next(frames)).ctypes.data, 1, 1)
        print("survived", flush=True)
        {crash}
    """)
    assert (result.returncode, result.stdout) == (-signal.SIGSEGV, "survived\n")
    assert result.stderr.count("Fatal Python error") == 1
