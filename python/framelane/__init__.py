# SPDX-License-Identifier: MIT
"""Zero-copy video capture for Linux.

    import numpy as np, framelane as fl

    for frame in fl.frames("v4l2 ! convert format=rgb"):
        print(np.asarray(frame).mean())

A frame is a reference to pixels, and its arrays are views. docs/python.md is the manual.
"""

from ._errors import BadInputError, CopyForbiddenError, Error, HoldError
from ._frame import Attachments
from ._listings import devices, streams
from ._native import Frame, Plane
from ._native import version as __version__
from ._pipeline import DROP, Pipeline
from ._processor import Processor
from ._publisher import Publisher
from ._reading import Frames, frames, subscribe

__all__ = [
    "DROP",
    "Attachments",
    "BadInputError",
    "CopyForbiddenError",
    "Error",
    "Frame",
    "Frames",
    "HoldError",
    "Pipeline",
    "Plane",
    "Processor",
    "Publisher",
    "__version__",
    "devices",
    "frames",
    "streams",
    "subscribe",
]
