# SPDX-License-Identifier: MIT
"""One stage on the caller's thread."""

import json
import os
from typing import Any

from . import _native
from ._arrays import as_frame, output_planes
from ._errors import Error
from ._native import Frame
from ._options import Report, property_text, run_options


class Processor:
    """Runs one stage, such as "convert format=rgb width=320", on frames or arrays that you give it.

    Calls from several threads take turns. docs/python.md lists the options.
    """

    def __init__(self, description: str, **options: Any) -> None:
        self._handle = _native.Processor(os.fsencode(description), run_options(**options))

    def __call__(
        self, source: Any, *, format: str | None = None, size: tuple[int, int] | None = None, out: Any = None
    ) -> Frame:
        """Returns the stage's result for a frame, or for an array of the given `format`.

        The result is in the processor's pool, which grows to as many frames as you keep; or it is a view of
        `source`, if no pixel had to move; or it is in `out`, an array of the result's shape. A stage that
        gives no frame, as for a damaged JPEG, raises Error.
        """
        frame = as_frame(source, format, size, self._handle.declare_copy)
        if out is None:
            result = self._handle.process(frame, False)
        else:
            wanted = self._handle.output_format(frame)
            result = self._handle.process_into(frame, wanted, output_planes(out, wanted))
        if result is None:
            raise Error(
                "the stage gave no frame", "the input is damaged; or the stage is a sink, which takes send()"
            )
        return result

    def send(self, source: Any, *, format: str | None = None, size: tuple[int, int] | None = None) -> None:
        """Gives a frame or an array to a sink, such as "write path=out.y4m"."""
        self._handle.process(as_frame(source, format, size, self._handle.declare_copy), False)

    def set(self, key: str, value: Any) -> None:
        """Changes a property between frames, where the stage allows it."""
        self._handle.set(key, property_text(value))

    def finish(self) -> None:
        """Ends the stream, so that a sink closes its file. The end of a `with` block does that too."""
        self._handle.finish()

    def report(self) -> Report:
        """Returns the figures so far."""
        return dict(json.loads(self._handle.report()))

    def __enter__(self) -> "Processor":
        return self

    def __exit__(self, *exception: object) -> None:
        self.finish()
