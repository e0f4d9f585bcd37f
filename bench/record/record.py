#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""The CPU time of recording 1080p UYVY as H.264 and of decoding, beside FFmpeg's, and the start-up time.

usage: record.py FRAMELANE X264-TIMER [ROUNDS [recording|decoding|start-up]]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

from harness import CLIP, QUIET, children_seconds

FFMPEG = ["ffmpeg", *QUIET]
# A short run is subtracted from a long one, which leaves out loading libraries and making pools. Both
# are whole passes through the clip.
SHORT, LONG = 41, 123


@dataclass
class Cost:
    """CPU milliseconds."""

    total: float
    encoder: float

    @property
    def outside(self) -> float:
        return self.total - self.encoder


def measure(command: list[str], timer: str) -> Cost:
    before = children_seconds()
    result = subprocess.run(
        command, env={**os.environ, "LD_PRELOAD": timer}, stderr=subprocess.PIPE, text=True, check=True
    )
    encoder_seconds = float(result.stderr.split("x264-seconds")[-1].split()[0])
    return Cost((children_seconds() - before) * 1e3, encoder_seconds * 1e3)


def compare(values: list[float], peers: list[float]) -> tuple[float, float]:
    """The median, and that of each round's ratio, on which a machine's changing speed has less effect."""
    return statistics.median(values), statistics.median(a / b for a, b in zip(values, peers, strict=True))


def race(title: str, commands: dict[str, list[str]], timer: str, rounds: int) -> None:
    """Prints each command's cost for a frame, and its ratio to the first. {} is the number of frames."""
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            short, long = (
                measure([word.format(count) for word in command], timer) for count in (SHORT, LONG)
            )
            frames = LONG - SHORT
            costs[name].append(
                Cost((long.total - short.total) / frames, (long.encoder - short.encoder) / frames)
            )
    print(f"\n{title:44} {'CPU ms':>7} {'ratio':>6} {'outside x264':>13} {'ratio':>6}")
    peer = next(iter(costs.values()))
    for name, runs in costs.items():
        total, ratio = compare([run.total for run in runs], [run.total for run in peer])
        outside, outside_ratio = compare([run.outside for run in runs], [run.outside for run in peer])
        print(f"{name:44} {total:7.2f} {ratio:6.2f} {outside:13.2f} {outside_ratio:6.2f}")


def recording(framelane: str, timer: str, rounds: int, folder: str) -> None:
    # The frames are in memory, as a camera's are, and there are more of them than any cache holds.
    frames = os.memfd_create("uyvy")
    subprocess.run(
        [*FFMPEG, "-i", CLIP, "-vsync", "passthrough", "-pix_fmt", "uyvy422", "-f", "rawvideo", "-"],
        stdout=frames,
        check=True,
    )
    # read map=true takes a lease, which it gets only on a file that nobody has open for writing.
    readable = os.open(f"/proc/self/fd/{frames}", os.O_RDONLY)
    os.close(frames)
    source = f"/proc/{os.getpid()}/fd/{readable}"
    size = "1920x1080"
    settings = {"preset": "ultrafast", "tune": "zerolatency", "g": "60", "threads": "1"}

    def theirs(pixels: str) -> list[str]:
        return [
            *FFMPEG,
            *f"-stream_loop -1 -f rawvideo -pixel_format uyvy422 -s {size} -framerate 60 -i {source}".split(),
            *f"-frames {{}} -filter_threads 1 -pix_fmt {pixels} -c:v libx264".split(),
            *(word for name, value in settings.items() for word in (f"-{name}", value)),
            f"{folder}/theirs.mp4",
        ]

    def ours(mapped: str) -> list[str]:
        return [
            *f"{framelane} run --threads 1 read path={source} format=uyvy width=1920 height=1080".split(),
            *f"fps=60 loop=true map={mapped} frames={{}} ! write path={folder}/ours.mp4".split(),
            *(f"option.{name}={value}" for name, value in settings.items()),
        ]

    commands = {
        "ffmpeg": theirs("yuv420p"),
        "ffmpeg -pix_fmt nv12": theirs("nv12"),
        "write, from frames where they lie": ours("true"),
        "write, after read has copied them": ours("false"),
    }
    race("1080p UYVY to H.264 in MP4", commands, timer, rounds)


def decoding(framelane: str, timer: str, rounds: int) -> None:
    commands = {
        "ffmpeg": [
            *FFMPEG,
            *f"-threads 1 -stream_loop -1 -i {CLIP} -an -vsync passthrough -frames {{}} -f null -".split(),
        ],
        "read": f"{framelane} run --threads 1 read path={CLIP} loop=true frames={{}} ! discard".split(),
    }
    race("1080p H.264 from MP4", commands, timer, rounds)


def start_up(framelane: str, folder: str) -> None:
    source = f"{framelane} run pattern width=64 height=48 frames=1 !"
    commands = {
        "pattern ! discard": f"{source} discard",
        "pattern ! write path=a.y4m": f"{source} write path={folder}/a.y4m",
        "pattern ! write path=a.mp4": f"{source} write path={folder}/a.mp4",
        "ffmpeg, the same": f"{' '.join(FFMPEG)} -f lavfi -i smptebars=s=64x48 -frames 1 {folder}/b.mp4",
    }
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
    for _ in range(15):
        for name, command in commands.items():
            start, cpu = time.perf_counter(), children_seconds()
            subprocess.run(command.split(), stderr=subprocess.DEVNULL, check=True)
            times[name].append(((time.perf_counter() - start) * 1e3, (children_seconds() - cpu) * 1e3))
    print(f"\n{'One small frame, from start to exit':44} {'ms':>7} {'CPU ms':>7}")
    for name, runs in times.items():
        elapsed = statistics.median(run[0] for run in runs)
        cpu = statistics.median(run[1] for run in runs)
        print(f"{name:44} {elapsed:7.1f} {cpu:7.1f}")


def main() -> None:
    framelane, timer = (os.path.abspath(path) for path in sys.argv[1:3])
    rounds = int(sys.argv[3]) if len(sys.argv) > 3 else 11
    parts = sys.argv[4:] or ["recording", "decoding", "start-up"]
    with tempfile.TemporaryDirectory() as folder:
        if "recording" in parts:
            recording(framelane, timer, rounds, folder)
        if "decoding" in parts:
            decoding(framelane, timer, rounds)
        if "start-up" in parts:
            start_up(framelane, folder)


if __name__ == "__main__":
    main()
