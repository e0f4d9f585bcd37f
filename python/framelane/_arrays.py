# SPDX-License-Identifier: MIT
"""A program's own arrays as frames."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import BadInputError
from ._native import Frame

# A pixel format, a width and a height.
Format = tuple[str, int, int]
Planes = list[NDArray[Any]]
DeclareCopy = Callable[[int, str], None]

_STRIDED = (
    "an array's rows are not contiguous and in order, as after [..., ::-1] or a transpose; pass the array "
    "as it was, with the format that it has, and let convert reorder it"
)
_AUDIO_TYPES = {"pcm-s16": "h", "pcm-s32": "i", "pcm-f32": "f"}

_describe_format = functools.lru_cache(_native.describe_format)
_plane_shapes = functools.lru_cache(_native.plane_shapes)


def _split(source: Any, name: str, planar_rgb: bool) -> Planes:
    """Returns one array for each plane."""
    if isinstance(source, list | tuple):
        return [np.asarray(plane) for plane in source]
    array = np.asarray(source)
    if planar_rgb and array.ndim == 3 and len(array) == 3:
        return list(array)
    # OpenCV keeps 4:2:0 in one array, with the chroma in rows below the luma.
    if name in ("nv12", "nv21", "i420") and array.ndim == 2 and len(array) % 3 == 0 == array.shape[1] % 2:
        height, width = len(array) // 3 * 2, array.shape[1]
        luma, chroma = array[:height], array[height:]
        if name != "i420":
            return [luma, chroma.reshape(height // 2, width // 2, 2)]
        if chroma.flags.c_contiguous:
            return [luma, *chroma.reshape(2, height // 2, width // 2)]
    return [array]


def _check_planes(planes: Planes, format: Format) -> None:
    code, shapes = _plane_shapes(format)
    if [plane.shape for plane in planes] == shapes and all(plane.dtype == code for plane in planes):
        return

    def listed(types: Sequence[Any], shapes: Sequence[tuple[int, ...]]) -> str:
        return ", ".join(f"{np.dtype(kind)} {shape}" for kind, shape in zip(types, shapes, strict=True))

    given = listed([plane.dtype for plane in planes], [plane.shape for plane in planes])
    raise BadInputError(
        f"{given} is not a frame of {format[0]}",
        f"at {format[1]}x{format[2]} its planes are {listed([code] * len(shapes), shapes)}",
    )


def _has_plain_rows(plane: NDArray[Any]) -> bool:
    row = plane[0]
    return (
        plane.flags.aligned and row.flags.c_contiguous and (len(plane) == 1 or plane.strides[0] >= row.nbytes)
    )


def _copied(plane: NDArray[Any], declare_copy: DeclareCopy) -> NDArray[Any]:
    declare_copy(plane.nbytes, _STRIDED)
    return np.array(plane, order="C")


def _borrow_samples(source: Any, name: str, declare_copy: DeclareCopy) -> Frame:
    samples = np.asarray(source)
    if samples.ndim != 2 or samples.size == 0 or samples.dtype != _AUDIO_TYPES[name]:
        raise BadInputError(
            f"{samples.dtype} {samples.shape} is not a frame of {name}",
            f"pass {np.dtype(_AUDIO_TYPES[name])} (samples, channels)",
        )
    plain = samples if samples.flags.c_contiguous else _copied(samples, declare_copy)
    return _native.borrow((name, samples.shape[1], 1), [plain])


def as_frame(
    source: Any, format: str | None, size: tuple[int, int] | None, declare_copy: DeclareCopy
) -> Frame:
    """Returns a Frame as it is, and anything else as a frame of the same memory, if its strides allow."""
    if isinstance(source, Frame):
        if size is not None or (format is not None and _describe_format(format)[0] != source.format):
            raise BadInputError(
                "format= and size= describe an array, and a frame has its own", "to change them, use convert"
            )
        return source
    if format is None:
        raise BadInputError(
            "an array does not say what its samples mean", "add format='bgr', or another format"
        )
    name, kind, planar_rgb = _describe_format(format)
    if kind == "audio":
        return _borrow_samples(source, name, declare_copy)
    if kind != "raw video":
        if size is None:
            raise BadInputError(f"the bytes of {name} have no shape", "add size=(width, height)")
        return _native.borrow((name, *size), [np.frombuffer(source, np.uint8)])

    planes = _split(source, name, planar_rgb)
    if not planes or planes[0].ndim < 2:
        raise BadInputError(
            f"a frame of {name} needs an array of rows and columns", "check the array's shape"
        )
    height, width = planes[0].shape[:2]
    described = (name, *(size or (width, height)))
    _check_planes(planes, described)
    return _native.borrow(
        described, [plane if _has_plain_rows(plane) else _copied(plane, declare_copy) for plane in planes]
    )


def output_planes(out: Any, format: Format) -> Planes:
    """Returns the planes of the memory that a stage is to fill."""
    name, _, planar_rgb = _describe_format(format[0])
    planes = list(out.planes) if isinstance(out, Frame) else _split(out, name, planar_rgb)
    _check_planes(planes, format)
    if not all(plane.flags.writeable and _has_plain_rows(plane) for plane in planes):
        raise BadInputError("out= is read-only, or its rows are not contiguous", "make it with np.empty()")
    return planes


def check_apart(frame: Frame, planes: Planes) -> None:
    """Refuses memory to fill that is also part of the input, which a stage would overwrite as it reads."""
    if any(np.shares_memory(read, written) for read in frame.planes for written in planes):
        raise BadInputError(
            "out= overlaps the input",
            "pass other memory; or the input itself, for a stage that works in place",
        )
