# SPDX-License-Identifier: MIT
"""Does a piece of work through Python. Its arguments are those of caller.cpp."""

import sys

import framelane as fl


def main(way: str, description: str, stage: str = "", frames: str = "") -> None:
    if way == "process":
        [frame] = fl.frames(description)
        processor = fl.Processor(stage, threads=1)
        for _ in range(int(frames)):
            _ = processor(frame).planes
    elif way == "pull":
        for frame in fl.frames(description, threads=1):
            _ = frame.planes
    else:
        fl.Pipeline(description).run(threads=1)


if __name__ == "__main__":
    main(*sys.argv[1:])
