# SPDX-License-Identifier: MIT
"""Pipelines, with Python functions as stages."""

import json
import os
from collections.abc import Callable
from concurrent import futures
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any, Final

import numpy as np

from . import _native
from ._background import in_background, is_failure, open_pipelines
from ._errors import BadInputError
from ._native import Frame
from ._options import DEFAULT_HOLD, Report, checked_hold, given, matching, property_text, run_options

DROP: Final = object()
"""A stage's function returns this to leave its frame out."""

# How long a pipeline that has to end may take to deliver its frames, and then to give up on them.
_DRAIN_SECONDS = 5
_CANCEL_SECONDS = 1


def _is_new_picture(result: Any, frame: Frame) -> bool:
    if isinstance(result, Frame):
        return result is not frame
    return (
        isinstance(result, np.ndarray)
        and result.shape[:2] == (frame.height, frame.width)
        and not any(np.may_share_memory(result, plane) for plane in frame.planes)
    )


def _checked(function: Callable[..., object], output: int) -> Callable[..., object]:
    """Refuses a result that holds the function's work, as the frame would go on without that."""

    def call(*frames: Frame) -> object:
        result = function(*frames)
        if isinstance(result, CoroutineType | GeneratorType | AsyncGeneratorType):
            if isinstance(result, CoroutineType):
                result.close()
            raise BadInputError(
                "a stage's function cannot be async or yield", "use a plain def, or `async for` on frames()"
            )
        if _is_new_picture(result, frames[output]):
            raise BadInputError(
                "the function returned a new picture, which would be lost",
                "write into the frame, as in np.asarray(frame)[:] = picture, with edit=True; "
                "or return nothing",
            )
        return result

    return call


class Pipeline:
    """Stages that run on threads of their own, from a description such as "v4l2 ! convert format=bgr".

    It runs once. In a `with` block it ends with the block. Any thread may call stop(), cancel(), set() and
    report().
    """

    _run: "futures.Future[None] | None" = None

    def __init__(self, description: str) -> None:
        self._handle: _native.Pipeline | None = _native.Pipeline(os.fsencode(description))
        self._process = os.getpid()
        self._failures: list[BaseException] = []
        self._last_report = ""
        self._awaited = False

    def then(
        self,
        stage: str | Callable[..., object],
        *,
        edit: bool | None = None,
        format: str | None = None,
        width: int | None = None,
        height: int | None = None,
        hold: int | None = None,
        name: str | None = None,
        match: str | None = None,
        tolerance: float | None = None,
    ) -> "Pipeline":
        """Adds a description's stages, or a function, after the last stage.

        The function gets one frame of each input, and may add attachments to the first, which then goes on
        unless it returns DROP. It changes pixels by writing to a frame, and may not return new ones. What it
        raises comes out of run() or wait().

        edit: the first frame is writable. That is the default in an editor.
        format, width, height: it makes new frames, which differ from its input in these. It gets each as its
            last argument, to fill.
        hold: how many read-only frames it may keep between calls. By default 8 at the end of a branch, and
            else none, so that later stages can work in place.
        name: for join(), and in reports.
        match, tolerance: how several inputs are paired: "timestamp", within `tolerance` seconds, or "latest".
        """
        output = None if format is None and width is None and height is None else (format, width, height)
        properties = given({"name": name, **matching(match, tolerance)})
        if callable(stage):
            if output and edit:
                raise BadInputError(
                    "a function cannot both edit frames and make new ones", "leave out edit=True"
                )
            self._open().then_function(
                _checked(stage, -1 if output else 0),
                self._failures,
                DROP,
                DEFAULT_HOLD if hold is None else checked_hold(hold, 0),
                hold is None,
                edit,
                output,
                properties,
            )
        elif output or properties or edit is not None or hold is not None:
            raise BadInputError(
                "keyword arguments apply to a function", "write a stage's properties in its description"
            )
        else:
            self._open().then(os.fsencode(stage))
        return self

    def branch(self, tee: str) -> "Pipeline":
        """Makes the next then() start a new branch at the named `tee`."""
        self._open().branch(tee)
        return self

    def add(self, description: str) -> "Pipeline":
        """Starts another chain, with a source."""
        self._open().add(os.fsencode(description))
        return self

    def join(self, stage: str) -> "Pipeline":
        """Ends the chain at the next input of the named stage."""
        self._open().join(stage)
        return self

    def explain(self, **options: Any) -> Report:
        """Plans the pipeline instead of running it, and returns each link's format and route."""
        native, chosen = self._open(), run_options(**options)
        return dict(json.loads(in_background(lambda: native.explain(chosen)).result()))

    def start(self, **options: Any) -> "Pipeline":
        """Starts the stages, and returns once they are running. docs/python.md lists the options."""
        native, chosen = self._open(), run_options(**options)
        if self._run:
            raise BadInputError("the pipeline has already been started", "make a new one")
        started: futures.Future[None] = futures.Future()

        def run() -> None:
            try:
                native.start(chosen)
                started.set_result(None)
                native.wait()
            finally:
                self._last_report = native.report()
                # The garbage collector cannot see the functions in it, which may refer to this object.
                self._handle = None

        self._run = in_background(run)
        open_pipelines.add(self)
        self._await(started, self._run)
        if not started.done():
            self._outcome()
        return self

    def wait(self, timeout: float | None = None) -> Report:
        """Waits for the end of the stream, and returns the report. It raises the first failure.

        After `timeout` seconds it raises TimeoutError, and the pipeline goes on. Ctrl-C stops the pipeline,
        and is raised once its files are complete.
        """
        self._await(self._started(), timeout=timeout)
        if not self._started().done():
            raise TimeoutError(f"the pipeline is still running after {timeout} s")
        return self._outcome()

    def run(self, **options: Any) -> Report:
        """start(), then wait()."""
        return self.start(**options).wait()

    def stop(self) -> None:
        """Stops the sources. Frames on their way are still delivered."""
        if native := self._handle:
            native.stop()

    def cancel(self) -> None:
        """As stop(), and abandons the frames on their way."""
        if native := self._handle:
            native.cancel()

    def set(self, *changes: Any) -> None:
        """Changes properties while it runs: set("rate", "fps", 5), or set("rate.fps=5", ...).

        If any change is refused, nothing changes. A value of None restores the default.
        """
        if len(changes) == 3 and "=" not in changes[0]:
            changes = (b"%s.%s=%s" % tuple(map(property_text, changes)),)
        native = self._open()
        in_background(lambda: native.set([os.fsencode(change) for change in changes])).result()

    def report(self) -> Report:
        """Returns the figures so far, as `framelane run --report` writes them."""
        native = self._handle
        return dict(json.loads(native.report() if native else self._last_report))

    def __enter__(self) -> "Pipeline":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._close(is_failure(error))

    def __del__(self) -> None:
        # Its thread refers to it while it runs, so this only shows a failure that nobody has waited for.
        if self._run and self._run.done():
            self._close(failed=False)

    def _open(self) -> _native.Pipeline:
        if not (native := self._handle):
            raise BadInputError("the pipeline has ended", "make a new one")
        return native

    def _started(self) -> "futures.Future[None]":
        if not self._run or self._process != os.getpid():
            raise BadInputError("this process has not started the pipeline", "call start() first, or run()")
        return self._run

    def _await(self, *events: "futures.Future[None]", timeout: float | None = None) -> None:
        try:
            futures.wait(events, timeout, futures.FIRST_COMPLETED)
        except BaseException as error:
            self._shut_down(is_failure(error))
            raise

    def _outcome(self) -> Report:
        self._awaited = True
        if self._failures:
            raise self._failures[0]
        self._started().result()
        return self.report()

    def _shut_down(self, failed: bool) -> None:
        """Ends the run in a bounded time, even if a function never returns."""
        self._awaited = True
        run = self._started()
        try:
            if not failed:
                self.stop()
                futures.wait([run], _DRAIN_SECONDS)
        finally:
            # A cancelled editor's position stays required, so that no frame reaches the readers unedited.
            self.cancel()
        futures.wait([run], _CANCEL_SECONDS)

    def _close(self, failed: bool) -> None:
        """Ends the run, and raises a failure that the program has not seen."""
        if not self._run or self._process != os.getpid() or self._awaited:
            return
        self._shut_down(failed)
        if not failed and self._run.done():
            self._outcome()
