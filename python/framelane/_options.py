# SPDX-License-Identifier: MIT
"""Arguments that several calls have in common."""

import os
from collections.abc import Callable
from fractions import Fraction
from typing import Any, Literal

from . import _native
from ._errors import BadInputError

DEFAULT_HOLD = 8
# A subscriber may hold 128 frames, and one of those is the frame that it is asking for.
MAX_HOLD = 127

Report = dict[str, Any]


def run_options(
    *,
    copies: Literal["warn", "forbid"] = "warn",
    threads: int = 0,
    on_event: Callable[[dict[str, str]], object] | None = None,
    name: str = "",
    trace: str | os.PathLike[str] = "",
    directory: str | os.PathLike[str] = "",
    group: str = "",
    edit_group: str = "",
) -> _native.Options:
    """Checks the keyword arguments that every call takes as `**options`."""
    if copies not in ("warn", "forbid"):
        raise BadInputError(f"copies={copies!r} is not a choice", "use 'warn' or 'forbid'")
    return _native.Options(
        copies == "forbid",
        threads,
        on_event,
        name,
        os.fsencode(trace),
        os.fsencode(directory),
        group,
        edit_group,
    )


def checked_hold(hold: int, least: int = 1) -> int:
    if not least <= hold <= MAX_HOLD:
        raise BadInputError(
            f"hold={hold} is not from {least} to {MAX_HOLD}",
            "to keep more frames, keep copies, as np.array(frame) makes",
        )
    return hold


def checked_rate(fps: float | Fraction | None) -> tuple[int, int]:
    if fps is None:
        return 0, 1
    if not 0.001 <= fps <= 1e6:
        raise BadInputError(f"fps={fps} is not a frame rate", "use from 0.001 to 1000000")
    return Fraction(fps).limit_denominator(1001).as_integer_ratio()


def check_like(like: object) -> None:
    if like is not None and not isinstance(like, _native.Frame):
        raise BadInputError(
            f"like= takes a frame, not a {type(like).__name__}", "pass the frame that it came from"
        )


def property_text(value: object) -> bytes:
    """Spells a Python value as a description does. None is the property's default."""
    if value is None:
        return b""
    if isinstance(value, bool):
        return b"true" if value else b"false"
    if isinstance(value, list | tuple):
        return b",".join(map(property_text, value))
    return os.fsencode(value if isinstance(value, bytes | os.PathLike) else str(value))


def matching(match: str | None, tolerance: float | None) -> dict[str, str | None]:
    """The properties of a stage with several inputs. `tolerance` is in seconds."""
    return {"match": match, "tolerance": None if tolerance is None else f"{tolerance * 1000:f}ms"}


def given(properties: dict[str, Any]) -> list[tuple[str, bytes]]:
    return [(key, property_text(value)) for key, value in properties.items() if value is not None]
