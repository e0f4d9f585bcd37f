# SPDX-License-Identifier: MIT
"""Long calls, and what is still open when the interpreter exits."""

import atexit
import os
import sys
import threading
import traceback
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import Protocol, TypeVar

Result = TypeVar("Result")


def in_background(call: Callable[[], Result]) -> "Future[Result]":
    """Runs a blocking call on a thread of its own. Ctrl-C interrupts a wait for the result."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="framelane", daemon=True).start()
    return future


def is_failure(error: BaseException | None) -> bool:
    """Whether a program that ends with this exception has failed, rather than been asked to end."""
    if isinstance(error, SystemExit):
        return error.code not in (None, 0)
    return error is not None and not isinstance(error, KeyboardInterrupt | GeneratorExit)


def program_has_failed() -> bool:
    """Whether an uncaught exception is ending the interpreter."""
    return (
        not hasattr(sys, "ps1")
        and not threading.main_thread().is_alive()
        and is_failure(getattr(sys, "last_value", None))
    )


class Closable(Protocol):
    def _close(self, failed: bool) -> None: ...


# They close in this order, as a pipeline waits for its loop, and its functions may send to a publisher.
open_loops: "weakref.WeakSet[Closable]" = weakref.WeakSet()
open_pipelines: "weakref.WeakSet[Closable]" = weakref.WeakSet()
open_publishers: "weakref.WeakSet[Closable]" = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    for closable in [*open_loops, *open_pipelines, *open_publishers]:
        try:
            closable._close(program_has_failed())
        except Exception:
            traceback.print_exc()


def _forget_all() -> None:
    open_loops.clear()
    open_pipelines.clear()
    open_publishers.clear()


os.register_at_fork(after_in_child=_forget_all)
