# SPDX-License-Identifier: MIT
"""What a frame costs in Python, in CPU time, beside the usual ways. usage: run.py READER [share|tensor|boxes]

READER is bench-python-reader. Contenders take turns, and each figure is the median of its rounds.
"""

import contextlib
import itertools
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cv2
import numpy as np
from harness import CLIP

import framelane as fl

WIDTH, HEIGHT, FPS = 3840, 2160, 60
ROUNDS = 5
MEAN = np.array([0.485, 0.456, 0.406], np.float32)
STD = np.array([0.229, 0.224, 0.225], np.float32)
SIDE = 640


def cpu_us(step: Callable[[], object], warm_up: int, frames: int) -> float:
    """The CPU time of this process for each step. A peer's producer is not counted, and neither is ours."""
    for _ in range(warm_up):
        step()
    start = time.process_time_ns()
    for _ in range(frames):
        step()
    return (time.process_time_ns() - start) / frames / 1000


def compare(title: str, contenders: dict[str, Callable[[], float]]) -> dict[str, float]:
    rounds = [{name: measure() for name, measure in contenders.items()} for _ in range(ROUNDS)]
    medians = {name: statistics.median(each[name] for each in rounds) for name in contenders}
    ours = next(iter(medians.values()))
    print(title)
    for name, median in medians.items():
        print(f"  {name:44}{median:10.1f} µs{median / ours:8.2f} times")
    return medians


@contextlib.contextmanager
def producer(command: str) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(command.split(), stdout=subprocess.PIPE, bufsize=0) as process:
        try:
            yield process
        finally:
            process.kill()


def by_framelane() -> float:
    with fl.subscribe("cam") as frames:
        return cpu_us(lambda: np.asarray(next(frames)), 20, 40)


def by_gstreamer(folder: str) -> float:
    caps = f"video/x-raw,format=BGR,width={WIDTH},height={HEIGHT},framerate={FPS}/1"
    socket = f"{tempfile.mkdtemp(dir=folder)}/shm"
    sink = f"shmsink socket-path={socket} shm-size={6 * WIDTH * HEIGHT * 3}"
    with producer(f"gst-launch-1.0 -q videotestsrc num-buffers=1 ! {caps} ! imagefreeze ! {sink}") as process:
        while not os.path.exists(socket):
            time.sleep(0.01)
        capture = cv2.VideoCapture(f"shmsrc socket-path={socket} ! {caps} ! appsink", cv2.CAP_GSTREAMER)
        _, image = capture.read()
        assert image.shape == (HEIGHT, WIDTH, 3)
        # It reuses its array, which is its quickest way.
        result = cpu_us(lambda: capture.read(image), 6, 10)
        capture.release()
        # It removes its shared memory only if it ends by itself.
        process.send_signal(signal.SIGINT)
        process.wait()
    return result


def by_ffmpeg() -> float:
    source = f"color=size={WIDTH}x{HEIGHT},format=bgr24"
    image = np.empty(HEIGHT * WIDTH * 3, np.uint8)
    with producer(f"ffmpeg -nostdin -v quiet -f lavfi -i {source} -f rawvideo -") as process:
        assert process.stdout
        pipe = process.stdout.fileno()

        def read() -> None:
            filled = 0
            while filled < image.size:
                filled += os.readv(pipe, [image.data[filled:]])

        return cpu_us(read, 1, 5)


def share(reader: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FRAMELANE_DIR"] = folder
        source = f"pattern format=bgr width={WIDTH} height={HEIGHT} fps={FPS} live=true ! publish stream=cam"
        publish = [
            sys.executable,
            "-c",
            "import framelane, sys; framelane.Pipeline(sys.argv[1]).run()",
            source,
        ]
        with subprocess.Popen(publish) as publisher:
            try:
                medians = compare(
                    f"A shared 4K BGR frame as an array, at {FPS} fps",
                    {
                        "Framelane in Python": by_framelane,
                        "Framelane in C++": lambda: float(
                            subprocess.check_output([reader, "cam", "20", "40"])
                        ),
                        "cv2.VideoCapture on GStreamer's shmsrc": partial(by_gstreamer, folder),
                        "An FFmpeg pipe": by_ffmpeg,
                    },
                )
            finally:
                publisher.kill()
    print(f"  Python adds {medians['Framelane in Python'] - medians['Framelane in C++']:.1f} µs")


def letterboxed(image: Any, code: int) -> Any:
    rgb = cv2.cvtColor(image, code)
    height = SIDE * rgb.shape[0] // rgb.shape[1]
    small = cv2.resize(rgb, (SIDE, height), interpolation=cv2.INTER_LINEAR)
    bar = (SIDE - height) // 2
    return cv2.copyMakeBorder(small, bar, bar, 0, 0, cv2.BORDER_CONSTANT, value=(114, 114, 114))


def with_numpy(image: Any, code: int) -> Any:
    tensor = (letterboxed(image, code).astype(np.float32) / 255 - MEAN) / STD
    return np.ascontiguousarray(tensor.transpose(2, 0, 1))


def with_blob(image: Any, code: int) -> Any:
    tensor = cv2.dnn.blobFromImage(letterboxed(image, code), 1 / 255, mean=(255 * MEAN).tolist())[0]
    tensor /= STD[:, None, None]
    return tensor


def tensor(format: str, code: int, shape: tuple[int, ...]) -> None:
    pixels = {"yuyv": "yuyv422"}.get(format, format)
    decode = f"ffmpeg -nostdin -v error -i {CLIP} -frames:v 8 -s 1920x1080 -pix_fmt {pixels} -f rawvideo -"
    images = np.frombuffer(subprocess.check_output(decode.split()), np.uint8).reshape(-1, *shape)

    def with_framelane(more: str) -> Callable[[Any], Any]:
        processor = fl.Processor(
            f"convert format=rgbp-f32 width={SIDE} height={SIDE} fit=letterbox pad=114 {more} "
            f"mean={','.join(map(str, MEAN))} std={','.join(map(str, STD))}",
            threads=1,
        )
        return lambda image: np.asarray(processor(image, format=format))

    ways: dict[str, Callable[[Any], Any]] = {
        "Framelane, bilinear as OpenCV is": with_framelane("filter=bilinear"),
        "Framelane, with its default area filter": with_framelane(""),
        "cvtColor, resize, copyMakeBorder and NumPy": partial(with_numpy, code=code),
        "The same with blobFromImage": partial(with_blob, code=code),
    }
    expected = with_numpy(images[0], code)
    for name, way in ways.items():
        assert np.abs(way(images[0]) - expected).mean() < 0.05, f"{name} gives another tensor"

    def measure(way: Callable[[Any], Any]) -> float:
        turns = itertools.cycle(images)
        return cpu_us(lambda: way(next(turns)), 4, 24)

    compare(
        f"1080p {format} to a letterboxed, normalised {SIDE}x{SIDE} tensor, on one thread",
        {name: partial(measure, way) for name, way in ways.items()},
    )


def boxes(format: str, shape: tuple[int, ...]) -> None:
    random = np.random.default_rng(1)

    def box() -> dict[str, Any]:
        x, y, width, height = random.integers((0, 0, 100, 100), (3200, 1500, 600, 600)).tolist()
        label, score = str(random.choice(["person", "car", "dog"])), int(random.integers(50, 99)) / 100
        return {"x": x, "y": y, "width": width, "height": height, "label": label, "score": score}

    # No frame is in cache, and each has other boxes than the last.
    count = 200 * 2**20 // int(np.prod(shape))
    images, copies = (itertools.cycle(np.full((count, *shape), 128, np.uint8)) for _ in range(2))
    results = itertools.cycle([[box() for _ in range(10)] for _ in range(97)])
    overlay = fl.Processor("overlay", copies="forbid")

    def draw() -> None:
        image = next(images)
        overlay(image, format=format, attachments={"boxes": next(results)}, out=image)

    def draw_with_opencv() -> None:
        image = next(images)
        for each in next(results):
            cv2.rectangle(image, [each[key] for key in ("x", "y", "width", "height")], (0, 255, 0), 4)
            text = f"{each['label']} {each['score']:.2f}"
            cv2.putText(image, text, (each["x"], each["y"]), cv2.FONT_HERSHEY_SIMPLEX, 1.5, (0, 255, 0), 3)

    # Each label and score is rendered once, which a running detector has behind it.
    cpu_us(draw, 97, 1)
    contenders: dict[str, Callable[[], float]] = {
        "Framelane's overlay": partial(cpu_us, draw, 2, 40),
        "A copy of the frame": partial(cpu_us, lambda: np.copyto(next(copies), next(images)), 2, 16),
    }
    if format == "bgr":
        contenders["cv2.rectangle and putText"] = partial(cpu_us, draw_with_opencv, 2, 40)
    compare(f"Ten boxes with labels on a 4K {format} frame, in place", contenders)


def main(reader: str, *parts: str) -> None:
    cv2.setNumThreads(1)
    if not parts or "share" in parts:
        share(reader)
    if not parts or "tensor" in parts:
        tensor("nv12", cv2.COLOR_YUV2RGB_NV12, (1620, 1920))
        tensor("yuyv", cv2.COLOR_YUV2RGB_YUYV, (1080, 1920, 2))
    if not parts or "boxes" in parts:
        boxes("nv12", (HEIGHT * 3 // 2, WIDTH))
        boxes("bgr", (HEIGHT, WIDTH, 3))


if __name__ == "__main__":
    main(*sys.argv[1:])
