#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Frames a second and bytes a picture when 1080p RGB is written as PNG, beside FFmpeg's on every core.

usage: pictures.py FRAMELANE FFMPEG...
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from harness import CLIP, QUIET

FRAMES, ROUNDS = 40, 5


def main() -> None:
    framelane, *peers = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        raw, pictures = f"{folder}/frames.rgb", f"{folder}/pictures"
        decode = f"-i {CLIP} -frames:v {FRAMES} -pix_fmt rgb24 -f rawvideo {raw}"
        subprocess.run(["ffmpeg", *QUIET, *decode.split()], check=True)
        ours = f"run read path={raw} format=rgb width=1920 height=1080 ! write path=- container=png"
        theirs = f"-f rawvideo -pixel_format rgb24 -s 1920x1080 -i {raw} -c:v png -f image2pipe -"
        commands = [
            [framelane, *ours.split()],
            *([peer, *QUIET, *theirs.split()] for peer in peers),
        ]

        rates: list[list[float]] = [[] for _ in commands]
        sizes = [0] * len(commands)
        for _ in range(ROUNDS):
            for index, command in enumerate(commands):
                with open(pictures, "wb") as output:
                    start = time.perf_counter()
                    subprocess.run(command, stdout=output, stderr=subprocess.DEVNULL, check=True)
                    rates[index].append(FRAMES / (time.perf_counter() - start))
                sizes[index] = os.path.getsize(pictures) // FRAMES

    medians = [statistics.median(runs) for runs in rates]
    print(f"{'frames/s':>9} {'ratio':>6} {'KB':>6}")
    for command, rate, size in zip(commands, medians, sizes, strict=True):
        print(f"{rate:9.1f} {medians[0] / rate:6.2f} {size // 1000:6}  {command[0]}")


if __name__ == "__main__":
    main()
