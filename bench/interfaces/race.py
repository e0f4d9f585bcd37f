# SPDX-License-Identifier: MIT
"""Times each feature through every interface that has it, at three sizes, beside the best peer."""

import argparse
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from features import Feature, Input, features
from harness import CLIP, QUIET, children_seconds

INTERFACES = ["CLI", "C++", "Python", "GStreamer", "Daemon"]
FEW = 4
LEAST_SECONDS = 0.15

Contender = Callable[[int], float]
"""Does that many frames, and returns the CPU seconds."""


def program(*command: str) -> float:
    before = children_seconds()
    result = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if result.returncode != 0:
        sys.exit(f"{' '.join(command)}\n{result.stderr}")
    return children_seconds() - before


def daemon(path: str, description: str) -> float:
    Path("streams.toml").write_text(f"[streams.work]\nthreads = 1\npipeline = {json.dumps(description)}\n")
    before = children_seconds()
    with subprocess.Popen([path, "--config", "streams.toml"], stderr=subprocess.PIPE, text=True) as process:
        log = ""
        while process.stderr and "work: finished" not in log:
            line = process.stderr.readline()
            log += line
            if not line or "again" in line:
                process.terminate()
                sys.exit(f"{description}\n{log}")
        process.terminate()
    return children_seconds() - before


def in_this_process(work: Callable[[Any], object], data: Any, frames: int) -> float:
    start = time.process_time()
    for _ in range(frames):
        work(data)
    return time.process_time() - start


@dataclass
class Clip:
    input: Input
    width: int
    height: int

    @property
    def path(self) -> str:
        name = f"{self.input.pixels}-{self.width}x{self.height}-{self.input.frames}"
        return name + {"": ".raw", "mjpeg": ".mjpeg", "h264": ".mp4"}[self.input.codec]

    def make(self) -> None:
        # FFmpeg cannot write a mosaic, and any grey picture is one.
        pixels = "gray" if self.input.pixels.startswith("bayer") else self.input.pixels
        coding = {"": "-f rawvideo", "mjpeg": "-q:v 3", "h264": "-preset veryfast"}[self.input.codec]
        options = (
            f"-an -frames:v {self.input.frames} -s {self.width}x{self.height} -pix_fmt {pixels} {coding}"
        )
        if not os.path.exists(self.path):
            program("ffmpeg", *QUIET, "-i", CLIP, *options.split(), self.path)

    def source(self, frames: int) -> str:
        raw = f"map=true format={self.input.pixels} width={self.width} height={self.height} {self.input.tags}"
        return f"read path={self.path} loop=true fps=30 frames={frames} {'' if self.input.codec else raw}"

    def by_gstreamer(self, elements: str, frames: int) -> float:
        size = f"width={self.width} height={self.height} framerate=30/1"
        if self.input.codec:
            caps = f"image/jpeg,{size.replace(' ', ',')}"
            source = f"multifilesrc location={self.path} loop=true num-buffers={frames} caps={caps}"
        else:
            # rawvideoparse assumes padded rows, and drops a frame that is short of them.
            source = (
                f"filesrc location={self.padded()} blocksize=100000000 ! rawvideoparse {size} "
                f"{self.input.gstreamer} ! imagefreeze num-buffers={frames}"
            )
        return program("gst-launch-1.0", "-q", *f"{source} ! {elements} ! fakesink".split())

    def padded(self) -> str:
        path = Path(self.path).with_suffix(".padded")
        if not path.exists():
            path.write_bytes(Path(self.path).read_bytes() + bytes(8 * self.height))
        return str(path)

    def by_ffmpeg(self, ffmpeg: str, feature: Feature, frames: int) -> float:
        if self.input.codec:
            source, repeat = "-stream_loop -1", f"trim=end_frame={frames}"
        else:
            source = f"-f rawvideo -pixel_format {self.input.pixels} -s {self.width}x{self.height} -r 30"
            repeat = f"loop=-1:{self.input.frames},setpts=N/30/TB,trim=end_frame={frames}"
        filters = f"{repeat},{feature.ffmpeg or 'null'}"
        options = f"-threads 1 {source} -i {self.path} -filter_threads 1 -vf {filters} -threads 1"
        return program(ffmpeg, *QUIET, *options.split(), *feature.ffmpeg_output.split(), "-")


def interfaces(feature: Feature, clip: Clip, paths: argparse.Namespace) -> dict[str, Contender]:
    def description(frames: int, sink: str = "") -> str:
        source = clip.source(frames)
        parts = [source, feature.stages.format(source=source), "" if feature.way == "run" else sink]
        return " ! ".join(filter(None, parts))

    def caller(command: list[str], frames: int) -> float:
        if feature.way == "process":
            return program(*command, "process", clip.source(1), feature.stages, str(frames))
        return program(*command, feature.way, description(frames))

    found: dict[str, Contender] = {
        "CLI": lambda frames: program(paths.cli, "run", "--threads", "1", description(frames, "discard")),
        "C++": partial(caller, [paths.caller]),
        "Python": partial(caller, [sys.executable, str(Path(__file__).with_name("caller.py"))]),
    }
    if feature.publishes:
        found["Daemon"] = lambda frames: daemon(paths.daemon, description(frames, "publish wait=0"))
    if feature.element:
        found["GStreamer"] = partial(clip.by_gstreamer, feature.element)
    return found


def peers(feature: Feature, clip: Clip, paths: argparse.Namespace) -> dict[str, Contender]:
    found: dict[str, Contender] = {}
    if feature.ffmpeg or feature.ffmpeg_output != Feature.ffmpeg_output:
        # conda-forge's FFmpeg has no zimg.
        ffmpeg = "ffmpeg" if "zscale" in feature.ffmpeg else paths.ffmpeg
        found["FFmpeg"] = partial(clip.by_ffmpeg, ffmpeg, feature)
    if feature.gstreamer:
        found["GStreamer's own"] = partial(clip.by_gstreamer, feature.gstreamer)
    if feature.opencv:
        found["OpenCV"] = partial(in_this_process, feature.opencv, np.fromfile(clip.path, np.uint8))
    return found


def long_run(contender: Contender) -> int:
    """Returns a number of frames that take long enough to hide the noise in starting up."""
    short = min(contender(FEW) for _ in range(2))
    wanted = LEAST_SECONDS + 2 * short
    frames = 2 * FEW
    # One slow run may be noise, so a second must agree.
    while contender(frames) - short < wanted / 4 or (extra := contender(frames) - short) < wanted / 4:
        frames *= 4
    return max(round(frames * wanted / extra), 2 * FEW)


def race(contenders: dict[str, Contender], rounds: int) -> dict[str, float]:
    """Returns each one's microseconds a frame, from its quickest short run and its quickest long one."""
    frames = {name: long_run(contender) for name, contender in contenders.items()}
    runs = [
        {name: (contender(FEW), contender(frames[name])) for name, contender in contenders.items()}
        for _ in range(rounds)
    ]
    best = {name: np.min([each[name] for each in runs], axis=0) for name in contenders}
    return {name: (long - short) / (frames[name] - FEW) * 1e6 for name, (short, long) in best.items()}


def time_size(width: int, height: int, options: argparse.Namespace) -> list[tuple[float, str]]:
    """Prints a table, and returns each feature's least lead over its best peer."""
    print(f"\n| {width}×{height}, CPU µs a frame | {' | '.join(INTERFACES)} | Best peer | Least lead |")  # noqa: RUF001
    print("|---" * (len(INTERFACES) + 3) + "|")
    leads = []
    for feature in features(width, height):
        if options.only not in feature.name:
            continue
        clip = Clip(feature.input, width, height)
        clip.make()
        ours, theirs = interfaces(feature, clip, options), peers(feature, clip, options)
        times = race(ours | theirs, options.rounds)
        cells = [f"{times[name]:,.0f}" if name in ours else "" for name in INTERFACES] + ["", ""]
        if theirs:
            best, slowest = min(theirs, key=times.__getitem__), max(ours, key=times.__getitem__)
            lead = times[best] / times[slowest]
            cells[-2:] = f"{times[best]:,.0f} {best}", f"{lead:.2f}"
            leads.append((lead, f"{feature.name} at {width}x{height}, through {slowest}, against {best}"))
        print(f"| {feature.name} | {' | '.join(cells)} |", flush=True)
    return leads


def write_colour_table() -> None:
    steps = np.linspace(0, 1, 33)
    rows = (f"{r**0.9:.5f} {(g + r) / 2:.5f} {b**1.1:.5f}" for b, g, r in itertools.product(steps, repeat=3))
    Path("table.cube").write_text("LUT_3D_SIZE 33\n" + "\n".join(rows) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("cli", "daemon", "caller"):
        parser.add_argument(f"--{name}", required=True, type=lambda path: str(Path(path).absolute()))
    parser.add_argument("--ffmpeg", default="ffmpeg")
    parser.add_argument("--only", default="", help="the features whose name contains this")
    parser.add_argument("--sizes", default="small,large,drawn")
    parser.add_argument("--seed", type=int, default=1, help="draws the third size")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    draw = random.Random(options.seed).randrange
    sizes = {"small": (320, 240), "large": (3840, 2160), "drawn": (4 * draw(100, 700), 2 * draw(150, 800))}
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(FRAMELANE_DIR=folder, POCL_MAX_PTHREAD_COUNT="1")
        write_colour_table()
        leads = [lead for name in options.sizes.split(",") for lead in time_size(*sizes[name], options)]
    print("\nThe least leads:")
    for lead, title in sorted(leads)[:10]:
        print(f"{lead:6.2f}  {title}")


if __name__ == "__main__":
    main()
