# SPDX-License-Identifier: MIT
"""The features that race.py times, and how each interface and each peer is asked for them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

KERNELS = Path(__file__).resolve().parents[2] / "samples/kernels"


@dataclass(frozen=True)
class Input:
    """A file that FFmpeg makes from real footage."""

    pixels: str
    """FFmpeg's name for its format."""
    gstreamer: str = ""
    """rawvideoparse's properties, and any elements that follow it."""
    tags: str = ""
    """For `read`."""
    codec: str = ""
    frames: int = 1


UYVY = Input("uyvy422", "format=uyvy")
NV12 = Input("nv12", "format=nv12")
I420 = Input("yuv420p", "format=i420")
BGRA = Input("bgra", "format=bgra")
RGB = Input("rgb24", "format=rgb")
HLG = Input("p010le", "format=p010-10le", "matrix=bt2020 primaries=bt2020 transfer=hlg")
FIELDS = Input("uyvy422", "format=uyvy interlaced=true top-field-first=true", "field=top-first")
MOSAIC = Input("bayer_rggb8", "format=gray8")
MOVING = Input("yuv420p", frames=8)
MJPEG = Input("yuvj422p", codec="mjpeg")
H264 = Input("yuv420p", codec="h264", frames=30)


@dataclass(frozen=True)
class Feature:
    name: str
    input: Input
    stages: str
    """What follows the source in a description. {source} is one more of it."""
    way: str = "process"
    """How a program does it: see caller.cpp."""
    element: str = ""
    """The same in gst-launch."""
    ffmpeg: str = ""
    """The peers: FFmpeg's filters, and its output options, GStreamer's elements, and a call of OpenCV."""
    ffmpeg_output: str = "-f null"
    gstreamer: str = ""
    opencv: Callable[[Any], object] | None = None
    publishes: bool = True
    """False if its frames are still the mapped file's, which the daemon would have to copy to publish."""


def tensor_by_opencv(rgb: Any) -> object:
    height, width = rgb.shape[:2]
    scale = 640 / max(width, height)
    small = cv2.resize(rgb, (round(width * scale), round(height * scale)))
    below, right = 640 - small.shape[0], 640 - small.shape[1]
    return cv2.dnn.blobFromImage(cv2.copyMakeBorder(small, 0, below, 0, right, cv2.BORDER_CONSTANT), 1 / 255)


def conversions(width: int, height: int) -> list[Feature]:
    small_width, small_height = width * 5 // 16 * 2, height * 5 // 16 * 2
    small = f"video/x-raw,format=BGRA,width={small_width},height={small_height},pixel-aspect-ratio=1/1"
    bayer = f"video/x-bayer,format=rggb,width={width},height={height},framerate=30/1"
    as_bayer = f"capssetter join=false replace=true caps={bayer}"
    as_hlg = "capssetter caps=video/x-raw,colorimetry=bt2100-hlg"

    def planes(data: Any) -> Any:
        return data.reshape(-1, width)

    def turn_planes(data: Any) -> object:
        luma, chroma = np.split(data, [width * height])
        each = [planes(luma), *chroma.reshape(2, height // 2, width // 2)]
        return [cv2.rotate(plane, cv2.ROTATE_90_CLOCKWISE) for plane in each]

    return [
        Feature(
            "UYVY to NV12",
            UYVY,
            "convert format=nv12",
            element="framelaneconvert n-threads=1 ! video/x-raw,format=NV12",
            ffmpeg="format=nv12",
            gstreamer="videoconvert ! video/x-raw,format=NV12",
        ),
        Feature(
            "NV12 to BGR",
            NV12,
            "convert format=bgr",
            element="framelaneconvert n-threads=1 ! video/x-raw,format=BGR",
            ffmpeg="format=bgr24",
            gstreamer="videoconvert ! video/x-raw,format=BGR",
            opencv=lambda data: cv2.cvtColor(planes(data), cv2.COLOR_YUV2BGR_NV12),
        ),
        Feature(
            "UYVY to BGRA at 5/8",
            UYVY,
            f"convert format=bgra width={small_width} height={small_height} filter=bilinear",
            element=f"framelaneconvert n-threads=1 filter=bilinear fit=stretch ! {small}",
            ffmpeg=f"scale={small_width}:{small_height}:flags=fast_bilinear,format=bgra",
            gstreamer=f"videoconvertscale add-borders=false ! {small}",
            opencv=lambda data: cv2.resize(
                cv2.cvtColor(data.reshape(height, width, 2), cv2.COLOR_YUV2BGRA_UYVY),
                (small_width, small_height),
            ),
        ),
        Feature(
            "NV12 to a tensor",
            NV12,
            "convert format=rgbp-f32 width=640 height=640 fit=letterbox filter=bilinear",
            element="framelaneconvert n-threads=1 fit=letterbox filter=bilinear"
            " ! video/x-framelane,format=rgbp-f32,width=640,height=640",
            ffmpeg="scale=640:640:force_original_aspect_ratio=decrease:force_divisible_by=2:flags=fast_bilinear,"
            "pad=640:640,format=gbrpf32le",
            opencv=lambda data: tensor_by_opencv(cv2.cvtColor(planes(data), cv2.COLOR_YUV2RGB_NV12)),
        ),
        Feature(
            "Rotating I420",
            I420,
            "convert rotate=90",
            element="framelaneconvert n-threads=1 rotate=90",
            ffmpeg="transpose=clock",
            gstreamer="videoflip video-direction=90r",
            opencv=turn_planes,
        ),
        Feature(
            "Bayer to BGRx",
            MOSAIC,
            "convert format=bgrx",
            element=f"{as_bayer} ! framelaneconvert n-threads=1 ! video/x-raw,format=BGRx",
            ffmpeg="format=rgb24",
            gstreamer=f"{as_bayer} ! bayer2rgb",
            opencv=lambda data: cv2.cvtColor(planes(data), cv2.COLOR_BayerBG2BGRA),
        ),
        Feature(
            "HLG to SDR",
            HLG,
            "convert format=nv12 matrix=bt709 primaries=bt709 transfer=bt709",
            element=f"{as_hlg} ! framelaneconvert n-threads=1 ! video/x-raw,format=NV12,colorimetry=bt709",
            ffmpeg="zscale=tin=arib-std-b67:pin=2020:min=2020_ncl:t=linear:p=709,format=gbrpf32le,"
            "tonemap=hable,zscale=t=709:m=709:r=tv,format=yuv420p",
        ),
        Feature(
            "A colour table",
            BGRA,
            "convert lut=table.cube",
            element="framelaneconvert n-threads=1 lut=table.cube",
            ffmpeg="lut3d=table.cube",
        ),
        Feature(
            "MJPEG to BGR",
            MJPEG,
            "convert format=bgr",
            element="framelaneconvert n-threads=1 ! video/x-raw,format=BGR",
            ffmpeg="format=bgr24",
            gstreamer="jpegdec ! videoconvert ! video/x-raw,format=BGR",
            opencv=lambda data: cv2.imdecode(data, cv2.IMREAD_COLOR),
        ),
    ]


def others(width: int, height: int) -> list[Feature]:
    x264 = "option.preset=ultrafast option.tune=zerolatency option.threads=1"
    return [
        Feature("Reading a mapped file", MOVING, "", "pull", publishes=False),
        Feature("Deinterlacing", FIELDS, "deinterlace output=frame", "pull", ffmpeg="bwdif=send_frame:tff"),
        Feature(
            "Two side by side",
            I420,
            f"c.  {{source}} ! c.  compose name=c columns=2 width={width} height={height} fit=stretch",
            "pull",
            ffmpeg=f"split[a][b];[a]scale={width // 2}:{height}:flags=fast_bilinear[left];"
            f"[b]scale={width // 2}:{height}:flags=fast_bilinear[right];[left][right]hstack",
        ),
        Feature(
            "Text on a shared frame",
            I420,
            "overlay text=Framelane",
            ffmpeg="drawtext=text=Framelane",
        ),
        Feature("Another rate", I420, "rate fps=25", "pull", ffmpeg="fps=25", publishes=False),
        Feature(
            "Checksums",
            I420,
            "checksum path=/dev/null",
            "run",
            ffmpeg_output="-f framehash -hash crc32",
            publishes=False,
        ),
        Feature(
            "PNG",
            RGB,
            "write path=/dev/null container=png",
            "run",
            ffmpeg_output="-c:v png -f image2pipe",
            publishes=False,
        ),
        Feature(
            "JPEG",
            UYVY,
            "encode codec=mjpeg",
            "pull",
            ffmpeg_output="-c:v mjpeg -q:v 3 -f image2pipe",
            gstreamer="videoconvert ! jpegenc",
        ),
        Feature(
            "Encoding H.264",
            MOVING,
            f"encode encoder=libx264 {x264}",
            "pull",
            ffmpeg_output="-c:v libx264 -preset ultrafast -tune zerolatency -f h264",
        ),
        Feature("Decoding H.264", H264, "", "pull", ffmpeg="null"),
        Feature(
            "An OpenCL kernel",
            BGRA,
            f"opencl file={KERNELS}/invert.cl",
            element=f"framelanecl file={KERNELS}/invert.cl",
        ),
        Feature(
            "A Vulkan kernel",
            BGRA,
            f"vulkan file={KERNELS}/invert.comp",
            element=f"framelanevk file={KERNELS}/invert.comp",
        ),
    ]


def features(width: int, height: int) -> list[Feature]:
    return conversions(width, height) + others(width, height)
