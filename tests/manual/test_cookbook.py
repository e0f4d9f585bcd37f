# SPDX-License-Identifier: MIT
"""The recipes of docs/cookbook.md, and the README's examples.

They run on the host, as printed, except that each `v4l2` source is replaced by a `read` of known pictures.
A test names any other change. The recipe for v4l2loopback runs in a guest, on the model of a USB webcam.
"""

import json
import os
import re
import subprocess
import sys
import urllib.request
from pathlib import Path

import cv2
import numpy as np
import pytest
from recipes import ROOT, Recipe, Terminal, sections
from support import PATIENCE, ffmpeg, status, subscribers, until

import framelane as fl

COOKBOOK = sections("docs/cookbook.md")
BUILD = Path(os.environ["FRAMELANE_BUILD"])
ORANGE, TEAL, PURPLE = (220, 120, 30), (20, 150, 160), (130, 40, 170)
tested = set()


def follows(heading):
    tested.add(heading)
    return pytest.mark.parametrize("text", [COOKBOOK[heading]], ids=[""])


@pytest.fixture(autouse=True)
def terminal(tmp_path, tmp_path_factory, monkeypatch):
    """A working folder, and a session in which no program can find the user's own services."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    session = tmp_path_factory.mktemp("s")
    for name in ["XDG_RUNTIME_DIR", "PIPEWIRE_RUNTIME_DIR", "XDG_STATE_HOME", "XDG_CONFIG_HOME"]:
        monkeypatch.setenv(name, str(session))
    monkeypatch.setenv("FRAMELANE_DIR", str(session / "framelane"))
    for name in ["DBUS_SESSION_BUS_ADDRESS", "DBUS_SYSTEM_BUS_ADDRESS"]:
        monkeypatch.setenv(name, "disabled:")
    for name in ["DISPLAY", "PIPEWIRE_REMOTE", "http_proxy"]:
        monkeypatch.delenv(name, raising=False)
    (session / "python3").symlink_to(sys.executable)
    monkeypatch.setenv("PATH", str(session), prepend=":")
    terminal = Terminal(session)
    yield terminal
    terminal.close()


@pytest.fixture
def cook(terminal, text):
    """Begins the recipe, with these sources for /dev/video0 and /dev/video2."""
    begun = []

    def begin(first=None, second=None, replace=None):
        begun.append(Recipe(terminal, text, {0: first, 2: second}, replace or {}))
        return begun[0]

    yield begin
    assert begun[0].commands == [], "the test has left commands out"


@pytest.fixture
def cam(terminal):
    """The stream that several recipes start from."""
    description = f"{camera(flat(ORANGE))} ! convert format=nv12 ! publish stream=cam"
    terminal.start(f"framelane run {description}").await_(lambda: status("cam"))


def flat(colour, width=128, height=72):
    return np.full((height, width, 3), colour, np.uint8)


def camera(*pictures, properties="live=true loop=true fps=30"):
    path = f"camera-{len(list(Path().glob('camera-*')))}.raw"
    np.array(pictures).tofile(path)
    height, width, _ = pictures[0].shape
    return f"read path={path} format=rgb width={width} height={height} {properties}"


def decoded(path, width=128, height=72):
    pixels = ffmpeg("-i", path, "-fps_mode", "passthrough", "-f", "rawvideo", "-pix_fmt", "rgb24", "-")
    return np.frombuffer(pixels, np.uint8).reshape(-1, height, width, 3)


def near(picture, colour):
    return picture.size > 0 and np.abs(picture.astype(int) - colour).max() <= 6


def frames_of(stream):
    return (np.array(frame) for frame in fl.subscribe(stream, convert="format=rgb", timeout=PATIENCE))


def stop_recorder(job):
    job.await_(lambda: frames_written(job) > 2)
    job.interrupt()
    job.finish()


def frames_written(job):
    top = subprocess.run(["framelane", "top", "--json", str(job.process.pid)], capture_output=True)
    stages = json.loads(top.stdout)["stages"] if top.returncode == 0 else []
    return sum(stage["frames"] for stage in stages if stage["type"] == "write")


@follows("A webcam to Python")
def test_a_webcam_gives_scaled_rgb_arrays(cook):
    lines = cook(camera(flat(ORANGE), flat(TEAL), properties="")).run().splitlines()
    assert lines == ["0 (360, 640, 3) [220 120  30]", "1 (360, 640, 3) [ 20 150 160]"]


@follows("One camera for many programs")
def test_one_camera_feeds_a_recording_and_a_snapshot(cook):
    recipe = cook(camera(flat(ORANGE)))
    recipe.start()
    recorder = recipe.start()
    recipe.run()
    recorder.await_(lambda: subscribers("cam"))
    assert re.search(rf"cam +framelane +{recorder.process.pid} ", recipe.run())
    stop_recorder(recorder)
    assert near(decoded("now.jpg"), ORANGE)
    assert near(decoded("cam.mkv"), ORANGE)


@follows("OpenCV's `VideoCapture`")
def test_video_capture_reads_a_stream_through_gstreamer(cook, cam):
    cook().run()
    assert near(decoded("first.png"), ORANGE)


@follows("The lowest latency")
def test_a_slow_loop_skips_to_the_newest_frame(cook):
    recipe = cook(camera(flat(ORANGE), properties="live=true loop=true fps=60"))
    recipe.start()
    numbers = [int(number) for number in recipe.start().prints(r"(\d+) [\d.]+ ms old", 7)]
    # Six frames pass in each turn. A queue would give consecutive numbers at first.
    assert np.median(np.diff(numbers)) >= 3


@follows("Finding the slow stage")
def test_top_and_the_trace_show_the_slow_stage(cook, terminal):
    recipe = cook(camera(flat(ORANGE, 640, 16)))
    program, top = recipe.start(), recipe.commands[0]

    def detect_is_marked():
        page = subprocess.run(top, shell=True, capture_output=True, text=True).stdout
        return re.search(r"detect .* <- slow", page)

    program.await_(detect_is_marked)
    assert "the bottleneck is detect" in recipe.run()
    program.interrupt()
    program.process.wait(PATIENCE)
    events = json.loads(Path("watch.json").read_text())["traceEvents"]
    assert any(event["name"] == "detect" and event.get("dur", 0) >= 100_000 for event in events)


@follows("Writing a module")
def test_the_module_passes_only_frames_that_differ(cook, monkeypatch):
    # It stands for the installed file, which tests/install checks.
    Path("framelane.pc").write_text(
        f"Name: framelane\nDescription:\nVersion: 0\nCflags: -I{ROOT}/pipeline/include\n"
        f"Libs: -L{BUILD}/pipeline -lframelane -Wl,-rpath,{BUILD}/pipeline\n"
    )
    monkeypatch.setenv("PKG_CONFIG_PATH", os.getcwd())
    recipe = cook(camera(*map(flat, [ORANGE, ORANGE, PURPLE, PURPLE, ORANGE]), properties=""))
    recipe.run()
    recipe.run()
    assert sorted(path.name for path in Path().glob("*.jpg")) == ["moved-000002.jpg", "moved-000004.jpg"]
    assert near(decoded("moved-000002.jpg"), PURPLE)


@follows("A stereo pair")
def test_a_stereo_pair_has_its_disparity_and_is_recorded_side_by_side(cook):
    scene = np.random.default_rng(1).integers(0, 256, (96, 332, 1), np.uint8).repeat(3, axis=2)
    left, right = scene[:, :-12], scene[:, 12:]
    recipe = cook(camera(left), camera(right))
    recipe.start()
    recipe.start()
    program = recipe.start()
    for disparity, skew_ms in program.prints(r"disparity (.*), skew (.*) ms", 3):
        assert disparity == "12" and abs(float(skew_ms)) <= 16.7
    program.interrupt()
    stop_recorder(recipe.start())
    both = np.hstack([left, right]).ravel()
    assert any(np.corrcoef(frame.ravel(), both)[0, 1] > 0.9 for frame in decoded("pair.mkv", 640, 96))


@follows("Undistorting a lens")
@pytest.mark.parametrize("stage", ["opencl", "vulkan"])
def test_the_kernel_undistorts_as_opencv_does(cook, stage):
    picture = cv2.resize(np.random.default_rng(1).integers(0, 256, (48, 64, 3), np.uint8), (640, 480))
    recipe = cook(camera(picture, properties=""), replace={"! opencl": f"! {stage}"})
    recipe.run()
    publisher = recipe.start()
    (seen,) = frames_of("straight")
    publisher.finish()
    matrix = np.array([[500.0, 0, 320], [0, 500, 240], [0, 0, 1]])
    expected = cv2.undistort(picture, matrix, np.array([-0.3, 0.1, 0, 0, 0]))
    assert np.abs(seen.astype(int) - expected).max() <= 2


@follows("A multiviewer")
def test_the_multiviewer_runs_without_an_input_and_shows_it_when_it_comes(cook, terminal):
    cook(camera(flat(ORANGE)), camera(flat(TEAL))).start()
    walls = frames_of("wall")

    def shows(*colours):
        wall = next(walls)
        tiles = [wall[8:352, 8:632], wall[8:352, 648:1272], wall[368:712, 8:632]]
        return all(map(near, tiles, colours))

    until(lambda: shows(ORANGE, TEAL))
    terminal.start(f"framelane run {camera(flat(PURPLE))} ! publish stream=door")
    until(lambda: shows(ORANGE, TEAL, PURPLE))


@follows("Drawing a detector's boxes")
def test_a_box_is_drawn_along_the_edges_of_what_was_found(cook):
    picture = flat((0, 0, 0), 640, 96)
    picture[20:80, 200:400] = 255
    recipe = cook(camera(picture))
    recipe.start()
    recipe.start()
    recipe.start()
    marked = frames_of("marked")
    changes = ((frame != picture).any(axis=2) for frame in marked)
    rows, columns = until(lambda: (changed := next(changes)).any() and changed.nonzero())
    assert np.allclose([rows.min(), rows.max(), columns.min(), columns.max()], [20, 79, 200, 399], atol=4)


@follows("An unattended recorder")
def test_the_recorder_cuts_every_ten_minutes_and_loses_no_frame(cook):
    """The source is not live, and has a frame for each minute."""
    recipe = cook(camera(flat(ORANGE), properties="loop=true frames=25 fps=1/60"))
    recipe.run()
    daemon = recipe.start()
    daemon.await_(lambda: len(list(Path().glob("cam-*.mkv"))) == 3)
    daemon.prints("recorder: .*finished")
    daemon.interrupt()
    daemon.finish()
    recordings = [decoded(path) for path in sorted(Path().glob("cam-*.mkv"))]
    assert [len(recording) for recording in recordings] == [10, 10, 5]
    assert near(np.concatenate(recordings), ORANGE)


@follows("A browser view")
def test_the_viewer_serves_a_page_a_snapshot_and_mjpeg_for_video_capture(cook, cam):
    """It takes a free port. tests/view has the browser."""
    viewer = cook(replace={"framelane view": "framelane view --listen 127.0.0.1:0"}).start()
    ((site, token),) = viewer.prints(r"open (http://127\.0\.0\.1:\d+)/\?(token=\w+)\n")
    assert b"<html" in urllib.request.urlopen(f"{site}/?{token}").read()
    until(lambda: b'"cam"' in urllib.request.urlopen(f"{site}/streams.json?{token}").read())
    Path("now.jpg").write_bytes(urllib.request.urlopen(f"{site}/cam.jpg?{token}").read())
    assert near(decoded("now.jpg"), ORANGE)
    ok, image = cv2.VideoCapture(f"{site}/cam.mjpg?{token}", cv2.CAP_FFMPEG).read()
    assert ok and near(image, ORANGE[::-1])


@follows("A virtual webcam with PipeWire")
def test_a_pipewire_client_sees_the_stream(cook, cam, terminal):
    """The test starts PipeWire, and WirePlumber with no device monitors, in its own runtime folder."""
    server = terminal.start("pipewire")
    server.await_(Path(os.environ["XDG_RUNTIME_DIR"], "pipewire-0").exists)
    before_0_5 = Path("/usr/share/wireplumber/policy.conf").exists()
    terminal.start("wireplumber " + ("--config-file policy.conf" if before_0_5 else "--profile policy"))
    recipe = cook()
    recipe.start().await_(lambda: b'"Video/Source"' in subprocess.check_output("pw-dump"))
    recipe.run()
    assert near(decoded("seen.png"), ORANGE)


@follows("RTSP")
def test_a_stream_goes_out_and_comes_back_by_rtsp(cook, cam):
    """The server takes a free port."""
    recipe = cook(replace={'service="8554"': 'service="0"'})
    (url,) = recipe.start().prints(r"(rtsp://127\.0\.0\.1:\d+/cam)\n")
    recipe.commands[0] = recipe.commands[0].replace("rtsp://127.0.0.1:8554/cam", url)
    recipe.start().await_(lambda: status("door"))
    assert near(next(frames_of("door")), ORANGE)


@pytest.mark.parametrize("text", [sections("README.md")["Framelane"]], ids=[""])
def test_the_readmes_examples_read_one_camera(cook, terminal):
    """The viewer takes a free port, and a picture stands for the window."""
    changes = {
        "framelane view": "framelane view --listen 127.0.0.1:0",
        "autovideosink": "pngenc snapshot=true ! filesink location=window.png",
    }
    recipe = cook(camera(flat(ORANGE)), replace=changes)
    recipe.start()
    recorder = recipe.start()
    recipe.start().prints("open http")
    terminal.start("python3 example").prints(r"\(360, 640, 3\)")
    recipe.run()
    stop_recorder(recorder)
    assert near(decoded("cam.mkv"), ORANGE)
    assert near(decoded("window.png"), ORANGE)


def test_every_recipe_has_a_test():
    assert set(COOKBOOK) - tested == {"Cookbook", "A virtual webcam with v4l2loopback"}
