#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""The viewer as HTTP clients see it. Run it through in-namespace."""

import email
import hashlib
import http.client
import json
import re
import signal
import socket
import ssl
import time
import unittest

import cv2
from programs import eventually
from rig import SMALL, ViewTest, next_part

FFMPEG = "ffmpeg -v error -nostdin -threads 1"


def without_huffman_tables(jpeg):
    kept, at = jpeg[:2], 2
    while jpeg[at + 1] != 0xDA:
        end = at + 2 + int.from_bytes(jpeg[at + 2 : at + 4], "big")
        kept += b"" if jpeg[at + 1] == 0xC4 else jpeg[at:end]
        at = end
    return kept + jpeg[at:]


def huffman_tables(jpeg):
    """Returns each table by its class and number."""
    tables, at = {}, 2
    while jpeg[at + 1] != 0xDA:
        end = at + 2 + int.from_bytes(jpeg[at + 2 : at + 4], "big")
        rest = jpeg[at + 4 : end] if jpeg[at + 1] == 0xC4 else b""
        while rest:
            size = 17 + sum(rest[1:17])
            tables[rest[0]], rest = rest[1:size], rest[size:]
        at = end
    return tables


class Pictures(ViewTest):
    def decode(self, jpeg):
        """Returns the width, the height and the RGB bytes that FFmpeg finds."""
        command = (
            f"{FFMPEG} -f jpeg_pipe -i - -sws_flags accurate_rnd+full_chroma_int -c:v ppm -f image2pipe -"
        )
        ppm = self.run_program(command, input=jpeg).stdout
        header = re.match(rb"P6\s(\d+)\s(\d+)\s255\s", ppm)
        return int(header[1]), int(header[2]), ppm[header.end() :]

    def test_colours_and_shape_are_right_for_every_coding(self):
        colour = (200, 60, 30)
        cases = {
            # FFmpeg's pixel format and matrix, our words for them, and the size.
            "bt709": ("yuv420p", "bt709", "format=i420 matrix=bt709", 64, 48),
            "bt601": ("uyvy422", "bt601", "format=uyvy matrix=bt601", 64, 48),
            "deep": ("p010le", "bt709", "format=p010 matrix=bt709", 64, 48),
            "fields": ("nv12", "bt709", "format=nv12 matrix=bt709 field=top-first", 64, 48),
            "odd": ("bgra", "bt709", "format=bgra", 63, 47),
        }
        server = self.serve("framelane view")
        for name, (pixels, matrix, options, width, height) in cases.items():
            self.run_program(
                f"{FFMPEG} -f rawvideo -pix_fmt rgb24 -s {width}x{height} -i - "
                f"-vf scale=out_color_matrix={matrix}:flags=accurate_rnd -pix_fmt {pixels} "
                f"-f rawvideo {name}.raw",
                input=bytes(colour) * width * height,
            )
            self.publish(
                name, f"read path={name}.raw {options} width={width} height={height} loop=true live=true"
            )
        for name, case in cases.items():
            with self.subTest(name):
                width, height, rgb = self.decode(server.snapshot(name))
                self.assertEqual((width, height), case[3:])
                self.assertLessEqual(max(abs(value - colour[at % 3]) for at, value in enumerate(rgb)), 4)

    def test_a_tensor_shows_as_its_picture(self):
        (self.folder / "plain.raw").write_bytes(bytes((255, 51, 0)) * 32 * 16)
        source = "read path=plain.raw format=rgb width=32 height=16 loop=true"
        for tensor in ("rgbp-f32", "bgrp-f32", "rgb-f32", "rgbp-f16 mean=.5,.5,.5 std=.2,.2,.2", "rgbp"):
            with self.subTest(tensor):
                server = self.serve(f"framelane run {source} ! convert format={tensor} ! view")
                for got, expected in zip(
                    self.decode(server.snapshot("view"))[2][:3], (255, 51, 0), strict=True
                ):
                    self.assertAlmostEqual(got, expected, delta=4)

    def test_pixels_come_out_square_and_no_wider_than_asked(self):
        self.run_program(f"{FFMPEG} -f lavfi -i testsrc2=size=160x120 -vf setsar=2 -frames:v 1 wide.y4m")
        for options, size in (("", (320, 120)), ("width=80", (80, 30))):
            server = self.serve(f"framelane run read path=wide.y4m loop=true ! view {options}")
            self.assertEqual(self.decode(server.snapshot("view"))[:2], size)

    def test_ffmpeg_plays_the_mjpeg_url(self):
        server = self.serve(f"framelane run {SMALL} ! view name=bars")
        sums = self.run_program(f"{FFMPEG} -i {server.url_of('/bars.mjpg')} -frames:v 5 -f framemd5 -")
        self.assertEqual(sums.stderr, b"")
        self.assertIn(b"320x180", sums.stdout)
        frames = [line.split()[-1] for line in sums.stdout.splitlines() if not line.startswith(b"#")]
        self.assertEqual(len(set(frames)), 5)

    def test_opencv_opens_the_mjpeg_and_snapshot_urls(self):
        server = self.serve(f"framelane run {SMALL} ! view name=bars")
        for path, count in (("/bars.mjpg", 3), ("/bars.jpg", 1)):
            capture = cv2.VideoCapture(server.url_of(path))
            pictures = [capture.read()[1] for _ in range(count)]
            capture.release()
            self.assertEqual([picture.shape for picture in pictures], [(180, 320, 3)] * count)
            self.assertEqual(len({picture.tobytes() for picture in pictures}), count)

    def test_mjpeg_passes_through_and_gains_the_tables_that_it_lacks(self):
        self.run_program(f"{FFMPEG} -f lavfi -i testsrc2=size=64x48 -frames:v 1 -huffman default whole.jpg")
        whole = (self.folder / "whole.jpg").read_bytes()
        bare = without_huffman_tables(whole)
        (self.folder / "bare.mjpeg").write_bytes(bare)
        server = self.serve("framelane run read path=whole.jpg loop=true ! view")
        self.assertEqual(server.snapshot("view"), whole)

        server = self.serve("framelane run --report report.json read path=bare.mjpeg loop=true ! view")
        served = server.snapshot("view")
        self.assertEqual(without_huffman_tables(served), bare)
        self.assertEqual(len(huffman_tables(served)), 4)
        self.assertEqual(huffman_tables(served), huffman_tables(whole))
        self.assertEqual(server.stop(), 0)
        self.assertGreater(json.loads((self.folder / "report.json").read_text())["copied_bytes"], 0)

    def test_coded_video_is_decoded_only_while_somebody_watches(self):
        self.publish("cam", f"{SMALL} ! encode codec=h264")
        command = self.serve("framelane view cam")
        stage = self.serve("framelane run subscribe stream=cam ! view name=cam")
        for server in (command, stage):
            with server.open("/cam.mjpg") as viewer:
                pictures = [next_part(viewer)[1] for _ in range(5)]
            self.assertEqual(len(set(pictures)), 5)
            self.assertEqual(self.decode(pictures[-1])[:2], (320, 180))
        eventually(lambda: len(list((self.folder / "streams").glob("*.control"))) == 3, "the decoders end")

    def test_audio_and_data_are_summarised(self):
        self.start("view-publisher sound audio")
        self.start("view-publisher boxes data")
        server = self.serve("framelane view sound boxes")

        def summary(name):
            response = server.request(f"/pictures?token={server.token}&after=0:absent&after=0:{name}")
            form = email.message_from_bytes(response.headers.as_bytes() + response.read())
            return response.status == 200 and form.get_payload(0)

        part = eventually(lambda: summary("sound"), "a summary of audio")
        self.assertEqual(part.get_param("name", header="Content-Disposition"), "1")
        self.assertEqual(json.loads(part.get_payload()), {"peaks": [0.5, 0]})
        attachments = dict(
            json.loads(eventually(lambda: summary("boxes"), "data").get_payload())["attachments"]
        )
        self.assertEqual(attachments["raw"], "00 01 ff")
        self.assertIn("<img", json.loads(attachments["boxes"])[0]["label"])
        self.assertEqual(server.get("/sound.jpg")[0], 406)

    def test_a_file_plays_at_its_own_rate(self):
        start = time.monotonic()
        self.run_program("framelane run pattern width=64 height=48 fps=20 frames=11 ! view")
        self.assertGreaterEqual(time.monotonic() - start, 0.5)


class Sharing(ViewTest):
    def test_it_subscribes_once_and_only_while_somebody_watches(self):
        self.publish("cam")
        server = self.serve("framelane view")
        figures = server.await_figures("cam", signal=True)
        self.assertEqual((figures["format"], figures["width"], figures["subscribers"]), ("i420", 320, []))

        viewers = [server.open("/cam.mjpg") for _ in range(3)]
        for viewer in viewers:
            next_part(viewer)
        self.assertEqual(self.subscribers("cam"), ["view"])
        for viewer in viewers:
            viewer.close()
        server.await_figures("cam", subscribers=[])

    def test_one_picture_serves_all_viewers_and_none_is_made_for_nobody(self):
        # Passing MJPEG on is a declared copy, so the report counts each picture that is made.
        self.run_program(f"{FFMPEG} -f lavfi -i testsrc2=size=64x48 -frames:v 1 still.jpg")
        size = (self.folder / "still.jpg").stat().st_size
        server = self.serve("framelane run --name cam read path=still.jpg loop=true live=true ! view")

        def report():
            return json.loads(self.run_program("framelane top cam --json").stdout)

        def made_in_ten_frames():
            before = report()
            after = eventually(lambda: (now := report())["frames"] >= before["frames"] + 10 and now, "frames")
            return (after["copied_bytes"] - before["copied_bytes"]) // size

        self.assertEqual(made_in_ten_frames(), 0)
        viewers = [server.open("/view.mjpg") for _ in range(8)]
        seen = {next_part(viewer)[0]["X-Sequence"] for _ in range(20) for viewer in viewers}
        after = report()
        self.assertGreaterEqual(after["copied_bytes"] // size, len(seen))
        self.assertLessEqual(after["copied_bytes"] // size, after["frames"])
        for viewer in viewers:
            viewer.close()
        eventually(lambda: made_in_ten_frames() == 0, "it rests again")

    def test_a_stalled_viewer_skips_frames_and_costs_others_none(self):
        server = self.serve(
            "framelane run pattern live=true kind=noise width=640 height=360 ! view quality=95"
        )
        stalled = socket.socket()
        self.addCleanup(stalled.close)
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
        stalled.connect((server.address.hostname, server.address.port))
        stalled.sendall(f"GET /view.mjpg?token={server.token} HTTP/1.0\r\n\r\n".encode())
        slow = http.client.HTTPResponse(stalled)
        slow.begin()
        next_part(slow)

        with server.open("/view.mjpg") as quick:
            newest = [int(next_part(quick)[0]["X-Sequence"]) for _ in range(20)][-1]
        # It gets the rest of one picture that was on its way, perhaps one more, and then the present.
        self.assertGreaterEqual([int(next_part(slow)[0]["X-Sequence"]) for _ in range(3)][-1], newest)
        self.assertEqual(server.stop(), 0)

    def test_an_mjpeg_client_outlasts_a_publishers_restart(self):
        server = self.serve("framelane view cam")
        self.assertEqual(server.figures("cam")["problem"], "nobody publishes it")
        with server.open("/cam.mjpg") as viewer:
            for width, end in ((64, signal.SIGKILL), (96, signal.SIGTERM), (128, signal.SIGTERM)):
                publisher = self.publish("cam", f"pattern live=true width={width} height=48")
                frame_header = b"\xff\xc0\x00\x11\x08\x00\x30" + width.to_bytes(2, "big")
                while frame_header not in next_part(viewer)[1]:
                    pass
                publisher.process.send_signal(end)
                server.await_figures("cam", signal=False, problem="nobody publishes it")

    def test_a_viewer_does_not_start_a_stream_that_waits_for_its_reader(self):
        self.publish("file", "pattern width=64 height=48 frames=50")
        server = self.serve("framelane view file")
        server.await_figures("file", problem="waiting for its first frame")
        self.assertEqual(server.request(f"/pictures?token={server.token}&after=0:file").status, 204)
        sums = self.run_program("framelane run subscribe stream=file ! checksum").stdout
        self.assertEqual(len(sums.splitlines()), 50)

    def test_only_the_named_streams_are_served(self):
        self.publish("cam")
        self.publish("private")
        everything = self.serve("framelane view")
        everything.snapshot("private")
        server = self.serve("framelane view cam")
        self.assertEqual([s["name"] for s in json.loads(server.get("/streams.json")[1])], ["cam"])
        self.assertEqual(server.get("/private.jpg")[0], 404)

    def test_the_figures_name_the_bottleneck(self):
        slow = "pattern live=true fps=500 ! convert name=enlarge width=4096 height=4096 format=rgb"
        self.publish("cam", slow)
        server = self.serve("framelane view")
        server.await_figures("cam", bottleneck="enlarge")
        # A stage can be named while it is still in its first frame.
        eventually(lambda: server.figures("cam")["dropped"] > 0, "cam drops frames")
        eventually(lambda: server.figures("cam")["age_p50_us"] > 0, "cam's frames have an age")


class Access(ViewTest):
    def test_it_gives_nothing_without_the_token(self):
        server = self.serve(f"framelane run {SMALL} ! view")
        refusals = set()
        for path in ("/", "/streams.json", "/pictures", "/view.jpg", "/view.mjpg", "/absent.jpg"):
            for query in ("", "?token", "?token=", f"?token={server.token[:-1]}", f"?token={server.token}0"):
                response = server.request(path + query)
                refusals.add((response.status, response.read()))
        self.assertEqual([status for status, _ in refusals], [403])
        self.assertEqual(server.request("/", headers={"Authorization": "Bearer x"}).status, 403)
        self.assertEqual(server.request("/", headers={"Authorization": f"Bearer {server.token}"}).status, 200)

    def test_by_default_it_is_on_loopback_and_its_url_survives_a_restart(self):
        first = self.serve("framelane view")
        self.assertRegex(first.url, r"^http://127\.0\.0\.1:7480/\?token=[0-9a-f]{32}$")
        self.assertEqual((self.state / "view-token").stat().st_mode & 0o777, 0o600)
        self.assertRaises(ConnectionRefusedError, socket.create_connection, ("10.9.0.1", 7480))
        self.assertEqual(self.serve("framelane view").address.port, 7481)
        self.assertEqual(first.get("/")[0], 200)
        self.assertEqual(first.stop(), 0)
        self.assertEqual(self.serve("framelane view").url, first.url)
        self.assertNotEqual(self.serve("framelane view --token-file other").token, first.token)

    def test_a_token_file_reads_as_an_editor_saved_it(self):
        (self.folder / "token").write_bytes(b"\xef\xbb\xbf my-own-long-secret\t\r\n")
        self.assertEqual(self.serve("framelane view --token-file token").token, "my-own-long-secret")

    def test_beyond_loopback_it_serves_https_and_keeps_its_certificate(self):
        command = f"framelane run {SMALL} ! view listen=0.0.0.0:7480"
        certificate = self.state / "view-certificate.pem"
        server = self.serve(command)
        self.assertTrue(server.url.startswith("https://10.9.0.1:7480/"), server.url)
        self.assertRaises((http.client.HTTPException, ConnectionError), server.get, "/")
        self.assertEqual((self.state / "view-key.pem").stat().st_mode & 0o777, 0o600)
        kept = certificate.read_text()
        self.assertIn(hashlib.sha256(ssl.PEM_cert_to_DER_cert(kept)).digest().hex(":").upper(), server.log())
        server.trust(certificate)
        with server.open("/view.mjpg") as viewer:
            self.assertNotEqual(next_part(viewer)[1], next_part(viewer)[1])
            self.assertEqual(server.stop(), 0)

        server = self.serve(command)
        self.assertEqual(certificate.read_text(), kept)
        server.trust(certificate)
        server.snapshot("view")

    def make_certificate(self, key, certificate, days=90):
        self.run_program(
            f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days {days} "
            f"-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout {key} -out {certificate}"
        )

    def test_a_kept_certificate_is_renewed_before_it_expires(self):
        self.state.mkdir(parents=True)
        certificate = self.state / "view-certificate.pem"
        self.make_certificate(self.state / "view-key.pem", certificate, days=1)
        self.serve("framelane view --listen 10.9.0.1:0")
        self.run_program(f"openssl x509 -in {certificate} -checkend {365 * 86400}")

    def test_it_uses_a_given_certificate(self):
        self.make_certificate("key.pem", "chain.pem")
        both = (self.folder / "key.pem").read_bytes() + (self.folder / "chain.pem").read_bytes()
        (self.folder / "both.pem").write_bytes(b"\xef\xbb\xbf" + both.replace(b"\n", b"\r\n"))
        for options in ("--certificate chain.pem --private-key key.pem", "--certificate both.pem"):
            server = self.serve(f"framelane view {options}")
            server.trust(self.folder / "chain.pem")
            self.assertEqual(server.get("/streams.json"), (200, b"[]\n"))

    def test_requests_and_connections_are_limited(self):
        server = self.serve("framelane view")
        page = f"/?token={server.token}"
        self.assertEqual(server.request(page, "POST", body=b"x").status, 405)
        self.assertEqual(server.request(page, headers={"X-Long": "x" * 40000}).status, 431)

        def admitted(connection):
            try:
                connection.request("GET", page)
                return connection.getresponse().read()
            except ConnectionError:
                return False

        # The MJPEG URL of an absent stream keeps a connection for as long as its client wishes.
        server = self.serve("framelane view cam")
        held = [server.open("/cam.mjpg") for _ in range(64)]
        self.assertFalse(admitted(server.connect()))
        held.pop().close()
        eventually(lambda: admitted(server.connect()), "a free connection is used again")
        self.assertEqual(server.stop(), 0)

    def test_bad_input_names_the_cause(self):
        taken = self.serve("framelane view").address.netloc
        self.make_certificate("key.pem", "chain.pem")
        self.make_certificate("other.pem", "unused.pem")
        (self.folder / "short").write_text("secret")
        for arguments, status, message in (
            ("--listen 7480", 2, "is not HOST:PORT"),
            ("--listen 127.0.0.1:70000", 2, "is not HOST:PORT"),
            ("--listen 10.9.1.1:7480", 2, "give an address of this machine"),
            (f"--listen {taken}", 1, "choose another port"),
            ("../cam", 2, "letters, digits"),
            ("--token-file short", 2, "is not 16 to 256"),
            ("--token-file absent/token", 2, "No such file"),
            ("--token-file /dev/zero", 2, "too large"),
            ("--certificate absent.pem", 2, "No such file"),
            ("--certificate chain.pem", 2, "there is no private key"),
            ("--certificate chain.pem --private-key other.pem", 2, "do not match"),
            ("--private-key key.pem", 2, "add certificate"),
            ("--quality 0", 2, "quality"),
        ):
            with self.subTest(arguments):
                result = self.run_program(f"framelane view {arguments}", check=False)
                self.assertIn(message, result.stderr.decode())
                self.assertEqual(result.returncode, status)
        self.assertEqual((self.folder / "short").read_text(), "secret")


if __name__ == "__main__":
    unittest.main()
