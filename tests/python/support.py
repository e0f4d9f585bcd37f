# SPDX-License-Identifier: MIT
"""What the tests of the Python package have in common."""

import contextlib
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import framelane as fl

# No wait is expected to take this long, even on a loaded machine.
PATIENCE = 60
SAMPLES = Path(os.environ.get("FRAMELANE_SAMPLES", Path(__file__).parent / "../../samples/python"))


def counter(frames=None, format="gray8", more=""):
    """A source that fills every byte of a frame with its number."""
    limit = "" if frames is None else f"frames={frames}"
    return f"pattern kind=counter format={format} width=32 height=16 {limit} {more}"


def live_counter(format="gray8"):
    return counter(None, format, "live=true fps=200")


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def publishing(source, properties="stream=cam"):
    """Publishes from another process, with the command-line tool."""
    return running("framelane", "run", f"{source} ! publish {properties}", stderr=subprocess.DEVNULL)


def script(code):
    return [sys.executable, "-c", "import numpy as np, framelane as fl\n" + textwrap.dedent(code)]


def run_script(code):
    return subprocess.run(script(code), capture_output=True, text=True, timeout=PATIENCE)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result


def status(name):
    return next((stream for stream in fl.streams() if stream["name"] == name and not stream["problem"]), None)


def subscribers(name):
    return (status(name) or {}).get("subscribers", [])


def inode_of(array):
    """The inode of the file that is mapped where the array starts, or 0."""
    address = array.__array_interface__["data"][0]
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, _, _, _, inode = line.split()[:5]
        start, end = (int(edge, 16) for edge in span.split("-"))
        if start <= address < end:
            return int(inode)
    raise AssertionError("the array is not mapped")


def ffmpeg(*arguments, input=None):
    command = ["ffmpeg", "-v", "error", *map(str, arguments)]
    return subprocess.run(command, input=input or b"", stdout=subprocess.PIPE, check=True).stdout
