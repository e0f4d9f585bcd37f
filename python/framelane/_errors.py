# SPDX-License-Identifier: MIT
"""The exceptions. The binding raises them by name."""


class Error(Exception):
    """Something failed. The message is the `cause` and then, on an indented line, the `remedy`."""

    __module__ = "framelane"

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause}\n  {self.remedy}" if self.remedy else self.cause


class BadInputError(Error, ValueError):
    """An argument, a description or an input is wrong."""

    __module__ = "framelane"


class CopyForbiddenError(Error):
    """A copy was needed, and the run has copies="forbid"."""

    __module__ = "framelane"


class HoldError(Error, RuntimeError):
    """The program keeps more frames, or arrays of them, than its `hold`."""

    __module__ = "framelane"
