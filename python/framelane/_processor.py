# SPDX-License-Identifier: MIT
"""One stage on the caller's thread."""

import json
import os
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from . import _native
from ._arrays import as_frame, check_apart, output_planes
from ._errors import Error
from ._frame import encode_attachments
from ._native import Frame
from ._options import Report, check_like, checked_rate, property_text, run_options


class Processor:
    """Runs one stage, such as "convert format=rgb width=320", on frames or arrays that you give it.

    fps: the rate of the arrays that a sink is sent, unless they are `like` a frame.

    Calls from several threads take turns. docs/python.md lists the options.
    """

    def __init__(self, description: str, *, fps: float | Fraction | None = None, **options: Any) -> None:
        self._rate = checked_rate(fps)
        self._handle = _native.Processor(os.fsencode(description), run_options(**options))

    def __call__(
        self,
        source: Any,
        *,
        format: str | None = None,
        size: tuple[int, int] | None = None,
        attachments: Mapping[str, Any] | None = None,
        out: Any = None,
    ) -> Frame:
        """Returns the stage's result for a frame, or for an array of the given `format`.

        The result is in the processor's pool, which grows to as many frames as you keep; or it is a view of
        `source`, if no pixel had to move; or it is in `out`, an array of the result's shape. A stage that
        works in place, as `overlay` does, may have `source` itself as `out`. A stage that gives no frame, as
        for a damaged JPEG, raises Error.
        """
        frame = as_frame(source, format, size, self._handle.declare_copy)
        encoded = encode_attachments(attachments)
        if out is None:
            result = self._handle.process(frame, encoded, False)
        else:
            wanted = self._handle.output_format(frame)
            planes = output_planes(out, wanted)
            # Nothing that can be written to is part of a shared frame.
            if out is not source and (frame.writable or frame is not source):
                check_apart(frame, planes)
            result = self._handle.process_into(frame, encoded, wanted, planes, out is source)
        if result is None:
            raise Error(
                "the stage gave no frame", "the input is damaged; or the stage is a sink, which takes send()"
            )
        return result

    def send(
        self,
        source: Any,
        *,
        format: str | None = None,
        size: tuple[int, int] | None = None,
        like: Frame | None = None,
        attachments: Mapping[str, Any] | None = None,
    ) -> None:
        """Gives a frame or an array to a sink, such as "write path=out.y4m".

        `like` gives it the sequence number, timestamp and rate of another frame.
        """
        check_like(like)
        frame = as_frame(source, format, size, self._handle.declare_copy)
        self._handle.send(frame, like, self._rate, encode_attachments(attachments))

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
