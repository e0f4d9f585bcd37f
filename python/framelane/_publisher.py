# SPDX-License-Identifier: MIT
"""Publishing frames, arrays and data to other processes."""

import json
import os
import threading
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any

from . import _native
from ._arrays import as_frame
from ._background import is_failure, open_publishers, program_has_failed
from ._errors import BadInputError
from ._frame import encode_attachments
from ._native import Frame
from ._options import DEFAULT_HOLD, Report, check_like, checked_hold, checked_rate, run_options


class Publisher:
    """Serves a stream of frames or of data to subscribers in any process.

    live: a live stream drops what a subscriber has no room for, and any other waits for it. By default the
        stream is as live as the frames that it passes on, or that it is `like`; and else it is live.
    fps: the rate of frames that are not `like` another. For audio it is the sample rate, and is needed.
    wait: how many subscribers to await before the first frame. By default one, if the stream is not live.
    editors: the positions that every frame must pass.
    hold: how many frames of acquire() the program may keep.

    Closing it ends the stream. If an exception ends its `with` block or the program, subscribers wait for the
    stream to return instead. docs/python.md lists the options.
    """

    _handle: _native.Publisher | None = None

    def __init__(
        self,
        stream: str,
        *,
        live: bool | None = None,
        fps: float | Fraction | None = None,
        wait: int | None = None,
        editors: Iterable[int] = (),
        hold: int = DEFAULT_HOLD,
        **options: Any,
    ) -> None:
        self._turn = threading.RLock()
        self._process = os.getpid()
        self._last_report = ""
        self._handle = _native.Publisher(
            stream, live, checked_rate(fps), wait, list(editors), checked_hold(hold), run_options(**options)
        )
        open_publishers.add(self)

    def send(
        self,
        item: Any,
        *,
        format: str | None = None,
        size: tuple[int, int] | None = None,
        like: Frame | None = None,
        attachments: Mapping[str, Any] | None = None,
    ) -> None:
        """Sends a frame; an array of the given `format`; or a dict of attachments, which makes a data stream.

        `like` gives it the sequence number, timestamp and liveness of another frame. An array is copied into
        shared memory, and that copy is declared: fill a frame from acquire() to avoid it.
        """
        check_like(like)
        native = self._open()
        values = dict(attachments or {})
        if isinstance(item, Mapping):
            values.update(item)
            frame = None
        else:
            frame = as_frame(item, format, size, native.declare_copy)
        encoded = encode_attachments(values)
        with self._turn:
            native.send(frame, like, encoded)

    def acquire(self, format: str, width: int, height: int) -> Frame:
        """Returns a writable frame in shared memory, to fill and send(). Do not write to it after that."""
        native = self._open()
        with self._turn:
            return native.acquire((format, width, height))

    def report(self) -> Report:
        """Returns the figures so far."""
        native = self._handle
        return dict(json.loads(native.report() if native else self._last_report))

    def close(self) -> None:
        """Delivers the frames that are on their way, and ends the stream."""
        self._close(failed=False)

    def __enter__(self) -> "Publisher":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._close(is_failure(error))

    def __del__(self) -> None:
        if self._handle:
            self._close(program_has_failed())

    def _open(self) -> _native.Publisher:
        if self._process != os.getpid():
            raise BadInputError(
                "the publisher belongs to the process that this one was forked from",
                "publish another stream here",
            )
        if not (native := self._handle):
            raise BadInputError("the stream has been closed", "make a new Publisher")
        return native

    def _close(self, failed: bool) -> None:
        native = self._handle
        if not native or self._process != os.getpid():
            return
        self._last_report = native.report()
        native, self._handle = self._handle, None
        if native:
            native.interrupt()
            with self._turn:
                native.close(not failed)
