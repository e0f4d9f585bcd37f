# SPDX-License-Identifier: MIT
"""Frames in a `for` loop."""

import json
import os
import sys
import time
from collections.abc import Sequence
from concurrent import futures
from typing import Any, Generic, Literal, TypeVar, overload

from . import _native
from ._background import is_failure, open_loops, program_has_failed
from ._errors import BadInputError
from ._native import Frame
from ._options import DEFAULT_HOLD, Report, checked_hold, given, matching, run_options
from ._pipeline import Pipeline

Item = TypeVar("Item")
Policy = Literal["latest", "queue"]

# How soon an `async for` notices that another task has closed its iterator.
_RECHECK_SECONDS = 0.25


class Frames(Generic[Item]):
    """What subscribe() and frames() return: an iterator for `for` and `async for`.

    It closes at the end of the stream or of its `with` block, or when nothing refers to it. Its frames stay
    valid after that. It can be used again after a TimeoutError or a HoldError.
    """

    def __init__(
        self,
        reader: _native.Reader,
        timeout: float | None,
        pipeline: Pipeline | None = None,
        converters: Sequence[_native.Processor | None] = (),
    ) -> None:
        self._reader: _native.Reader | None = reader
        self._timeout = timeout
        self._pipeline = pipeline
        self._converters = converters if any(converters) else ()
        self._process = os.getpid()
        self._last_report = ""
        open_loops.add(self)

    def __iter__(self) -> "Frames[Item]":
        return self

    def __next__(self) -> Item:
        while reader := self._reader:
            item: Item | None = reader.next(self._timeout)
            if item is None:
                if reader.ended():
                    break
                raise self._timed_out()
            if not self._converters or (item := self._converted(item)) is not None:
                return item
        self._finish()
        raise StopIteration

    def __aiter__(self) -> "Frames[Item]":
        return self

    async def __anext__(self) -> Item:
        import asyncio  # Most programs do without it, and it is slow to load.

        deadline = time.monotonic() + (float("inf") if self._timeout is None else self._timeout)
        # Other tasks get their turn even if a frame is always waiting.
        await asyncio.sleep(0)
        while reader := self._reader:
            fd = reader.fd()
            item: Item | None = reader.next(0)
            if item is not None and self._converters:
                item = self._converted(item)
            if item is not None:
                return item
            if reader.ended():
                break
            if (left := deadline - time.monotonic()) <= 0:
                raise self._timed_out()
            await _readable(fd, min(left, _RECHECK_SECONDS))
        if run := self._draining():
            # This waits for the run, and leaves it to _finish() to raise a failure.
            await asyncio.to_thread(run.exception)
        self._finish()
        raise StopAsyncIteration

    def set(self, *changes: Any) -> None:
        """Changes properties of the description's stages. See Pipeline.set()."""
        if not self._pipeline:
            raise BadInputError(
                "one stream's subscriber has no pipeline to change", "use frames('subscribe ... ! convert')"
            )
        self._pipeline.set(*changes)

    def report(self) -> Report:
        """Returns the figures so far. `dropped` counts the frames that the loop was too slow for."""
        if self._pipeline:
            report = self._pipeline.report()
        else:
            reader = self._reader
            report = json.loads(reader.stream_report() if reader else self._last_report)
        for converter in filter(None, self._converters):
            part = json.loads(converter.report())
            for key in "stages", "dropped", "copied_bytes", "dma_bytes":
                report[key] += part[key]
        return report

    def close(self) -> None:
        """Leaves the stream, or stops the pipeline. Any thread may call it, and that ends the loop."""
        self._close(failed=False)

    def __enter__(self) -> "Frames[Item]":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._close(is_failure(error))

    def __del__(self) -> None:
        if self._reader:
            self._close(program_has_failed())

    def _converted(self, item: Any) -> Any:
        """Converts on the loop's thread, and so only the frames that it takes. None if damaged."""
        frames = [
            converter.process(frame, {}, True) if converter and frame.format != "none" else frame
            for frame, converter in zip(
                item if isinstance(item, tuple) else [item], self._converters, strict=True
            )
        ]
        if None in frames:
            return None
        return tuple(frames) if isinstance(item, tuple) else frames[0]

    def _timed_out(self) -> TimeoutError:
        return TimeoutError(
            f"no frame came within {self._timeout} s\n  check that the source runs; `framelane streams` "
            "lists the streams"
        )

    def _draining(self) -> "futures.Future[None] | None":
        """At the end of the frames, returns the run whose other branches may still be at work."""
        if not (self._reader and self._pipeline):
            return None
        # The other branches of a live pipeline would go on without this one.
        if any(stage.get("error") for stage in self._pipeline.report()["stages"]):
            self._pipeline.stop()
        return self._pipeline._started()

    def _finish(self) -> None:
        try:
            if self._pipeline and self._draining():
                self._pipeline.wait()
        finally:
            self.close()

    def _close(self, failed: bool) -> None:
        reader = self._reader
        if not reader or self._process != os.getpid():
            return
        if not self._pipeline:
            self._last_report = reader.stream_report()
        self._reader = None
        if self._pipeline and not failed:
            # First, or a file would be read to its end, with no loop to wait for.
            self._pipeline.stop()
        reader.close()
        if self._pipeline:
            self._pipeline._close(failed)


async def _readable(fd: int, timeout: float) -> None:
    import asyncio

    loop = asyncio.get_running_loop()
    ready = asyncio.Event()
    # Another task may wait for the same fd, or close it.
    own = os.dup(fd)
    loop.add_reader(own, ready.set)
    timer = loop.call_later(timeout, ready.set)
    try:
        await ready.wait()
    finally:
        timer.cancel()
        loop.remove_reader(own)
        os.close(own)


def _checked_timeout(timeout: float | None) -> float | None:
    if timeout is not None and not timeout >= 0:
        raise BadInputError(f"timeout={timeout} is not a time", "give seconds, or None to wait for ever")
    return timeout


def frames(
    source: str | Pipeline, *, hold: int = DEFAULT_HOLD, timeout: float | None = None, **options: Any
) -> Frames[Frame]:
    """Runs a description or a Pipeline that lacks its sink, and gives its frames.

    A loop that is too slow for a live source gets the newest frame. Any other source waits for it. A frame
    is writable unless another branch or process shares it.

    hold: how many frames, or arrays of them, the program may keep while it asks for another.
    timeout: the seconds to wait for each frame, before TimeoutError.

    docs/python.md lists the options.
    """
    timeout = _checked_timeout(timeout)
    pipeline = source if isinstance(source, Pipeline) else Pipeline(source)
    reader = pipeline._open().then_reader(checked_hold(hold), [])
    return Frames(reader, timeout, pipeline.start(**options))


@overload
def subscribe(
    stream: str,
    *,
    convert: str | None = ...,
    hold: int = ...,
    timeout: float | None = ...,
    policy: Policy | None = ...,
    reconnect: bool = ...,
    **options: Any,
) -> Frames[Frame]: ...


@overload
def subscribe(
    stream: list[str] | tuple[str, ...],
    *,
    convert: str | Sequence[str | None] | None = ...,
    hold: int = ...,
    timeout: float | None = ...,
    policy: Policy | None = ...,
    reconnect: bool = ...,
    match: Literal["timestamp", "latest"] | None = ...,
    tolerance: float | None = ...,
    backlog: int = ...,
    **options: Any,
) -> Frames[tuple[Frame, ...]]: ...


def subscribe(
    stream: str | Sequence[str],
    *,
    convert: str | Sequence[str | None] | None = None,
    hold: int = DEFAULT_HOLD,
    timeout: float | None = None,
    policy: Policy | None = None,
    reconnect: bool = True,
    match: Literal["timestamp", "latest"] | None = None,
    tolerance: float | None = None,
    backlog: int = 8,
    **options: Any,
) -> Frames[Any]:
    """Gives the frames that another process publishes, in its memory and read-only.

    For a list of streams it gives tuples: each frame of the first, with the frame of every other that is
    nearest in time, within `tolerance` seconds. With match="latest" it takes their newest instead.

    convert: the properties of a `convert` stage, such as "format=rgb width=640"; or those for each stream,
        with None for one that stays as it is. Data streams always do.
    hold, timeout: as for frames().
    policy: "latest" takes the newest frame, and "queue" takes them in order. By default a live stream is read
        as "latest", and any other as "queue".
    reconnect: wait for a stream that is absent, and come back after its publisher's crash.
    backlog: how many frames of the first stream may wait for a late partner, such as a detection.

    docs/python.md lists the options.
    """
    timeout, hold = _checked_timeout(timeout), checked_hold(hold)
    if policy not in (None, "latest", "queue"):
        raise BadInputError(f"policy={policy!r} is not a choice", "use 'latest' or 'queue'")
    names = [stream] if isinstance(stream, str) else stream
    converts = [convert] * len(names) if convert is None or isinstance(convert, str) else convert
    if not names or len(converts) != len(names):
        raise BadInputError(
            f"there are {len(names)} streams, and {len(converts)} entries in convert=",
            "name one stream or more, with an entry for each",
        )
    chosen = run_options(**options)
    converters = [
        None if each is None else _native.Processor(os.fsencode(f"convert {each}"), chosen)
        for each in converts
    ]

    if isinstance(stream, str):
        if match is not None or tolerance is not None:
            raise BadInputError("match= and tolerance= apply to several streams", "pass a list of streams")
        name = options.get("name") or os.path.basename(getattr(sys.modules["__main__"], "__file__", ""))
        in_order = None if policy is None else policy == "queue"
        reader = _native.subscribe(stream, hold, in_order, reconnect, os.fsencode(name), chosen)
        return Frames(reader, timeout, None, converters)

    first, *others = (_stage("subscribe", stream=name, policy=policy, reconnect=reconnect) for name in names)
    pipeline = Pipeline(first)
    if others and match != "latest":
        pipeline.then(_stage("queue", hold=backlog))
    reader = pipeline._open().then_reader(hold, given({"name": "python", **matching(match, tolerance)}))
    reader.give_tuples()
    for other in others:
        pipeline.add(other).join("python")
    return Frames(reader, timeout, pipeline.start(**options), converters)


def _stage(kind: str, **properties: Any) -> str:
    return " ".join(
        [kind, *(f"{key}={os.fsdecode(_native.quote(value))}" for key, value in given(properties))]
    )
