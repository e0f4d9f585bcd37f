# SPDX-License-Identifier: MIT
"""The parts of Frame that need not be in C++. The binding calls them by name."""

import json
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._errors import BadInputError

if TYPE_CHECKING:
    from ._native import Frame

_BOX_KEYS = ("x", "y", "width", "height")
_DLPACK_CPU = (1, 0)


def _plain(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"a {type(value).__name__} has no form in JSON")
    return value.tolist()


_encoder = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, allow_nan=False, default=_plain)


def encode_attachment(key: str, value: Any) -> bytes:
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    try:
        return _encoder.encode(value).encode()
    except (TypeError, ValueError) as error:
        raise BadInputError(
            f"the attachment {key!r} cannot be sent: {error}",
            "use bytes, or dicts, lists, arrays, text and finite numbers",
        ) from None


def encode_attachments(values: Mapping[str, Any] | None) -> dict[bytes, bytes]:
    return {os.fsencode(key): encode_attachment(key, value) for key, value in (values or {}).items()}


class Attachments(Mapping[str, Any]):
    """A frame's attachments, up to 16 KiB in all.

    Bytes are stored as they are, and other values as JSON; arrays, tensors and their scalars count as lists
    and numbers. A value that is JSON is read back decoded, and any other as bytes.
    """

    def __init__(self, frame: "Frame") -> None:
        self._frame = frame

    def raw(self, key: str) -> bytes:
        """Returns the stored bytes, even if they happen to be JSON."""
        value = self._frame._attachment(os.fsencode(key))
        if value is None:
            raise KeyError(key)
        return value

    def __getitem__(self, key: str) -> Any:
        value = self.raw(key)
        try:
            return json.loads(value.decode())
        except (ValueError, RecursionError):
            return value

    def __setitem__(self, key: str, value: Any) -> None:
        self._frame._attach(os.fsencode(key), encode_attachment(key, value))

    def __iter__(self) -> Iterator[str]:
        return map(os.fsdecode, self._frame._attachment_keys())

    def __len__(self) -> int:
        return len(self._frame._attachment_keys())

    def __repr__(self) -> str:
        return repr(dict(self))


def to_array(pixels: Any, dtype: Any, copy: bool | None) -> NDArray[Any]:
    view = memoryview(pixels)
    return np.array(view, dtype) if copy else np.asarray(view, dtype)


def planes(frame: "Frame", count: int) -> tuple[NDArray[Any], ...]:
    return tuple(np.asarray(frame.plane(index)) for index in range(count))


def export_copy(pixels: Any, version: tuple[int, int] | None, device: tuple[int, int]) -> Any:
    if device != _DLPACK_CPU:
        raise BufferError("a frame on a GPU is only exported as a view\n  copy the tensor: tensor.clone()")
    copy: Any = np.array(pixels)
    if version and np.lib.NumpyVersion(np.__version__) >= "2.1.0":
        return copy.__dlpack__(max_version=version)
    return copy.__dlpack__()


def _map_box(frame: "Frame", box: Any, to_source: bool) -> dict[str, Any]:
    named = isinstance(box, Mapping)
    try:
        x, y, width, height = map(float, (box[key] for key in _BOX_KEYS) if named else box)
    except (KeyError, TypeError, ValueError):
        raise BadInputError(
            f"{box!r:.200} is not a box",
            "give a dict with the numbers x, y, width and height, or a row of just those four",
        ) from None
    mapped = frame._map_rect((x, y, width, height), to_source)
    # A thousandth of a pixel is exact enough, and keeps the JSON short.
    rounded = {key: round(value, 3) for key, value in zip(_BOX_KEYS, mapped, strict=True)}
    return {**box, **rounded} if named else rounded


def map_boxes(frame: "Frame", boxes: Any, to_source: bool) -> dict[str, Any] | list[dict[str, Any]]:
    if isinstance(boxes, Mapping):
        return _map_box(frame, boxes, to_source)
    return [_map_box(frame, box, to_source) for box in boxes]
