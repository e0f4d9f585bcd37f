# SPDX-License-Identifier: MIT
"""What the benchmarks in Python have in common."""

import resource

CLIP = "/usr/share/forensics-samples/original-files/movie1/VID_20191220_170832.mp4"
"""The 1080p phone clip of Debian's forensics-samples-files (CC-BY-SA-4.0)."""

QUIET = ["-nostdin", "-v", "error", "-y"]
"""Options for FFmpeg."""


def children_seconds() -> float:
    """The CPU time of the child processes that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
