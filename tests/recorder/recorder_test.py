#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""`write` as a recorder. Run it in a mount namespace of its own."""

import datetime
import itertools
import json
import os
import random
import re
import signal
import time
import unittest
import urllib.request

from footage import FFMPEG, LARGE, QUICK, SMALL, RecorderTest, y4m
from programs import PATIENCE, eventually

THOROUGH = bool(os.environ.get("FRAMELANE_TEST_ALL"))


class Segments(RecorderTest):
    def test_cuts_are_exact_and_lose_no_frame_in_any_container(self):
        for ending in ("mkv", "mp4", "mov", "ts", "nut", "h264", "y4m", "raw"):
            with self.subTest(ending):
                self.record(y4m(range(70)), f"path=disk/{{n}}.{ending} segment=0.8s")
                paths = self.files(f"*.{ending}")
                self.assertEqual(paths[0].name, f"000000.{ending}")
                self.assert_spans(paths, 0, 20, 40, 60, 70)

    def test_a_coded_stream_is_cut_at_its_own_key_frames_without_drifting(self):
        options = "-c:v libx264 -g 15 -keyint_min 15 -sc_threshold 0 -bf 2"
        self.run_program(f"{FFMPEG} -i - {options} clip.mkv", input=y4m(range(100)))
        self.run_program(
            "framelane run read path=clip.mkv decode=false ! write path=disk/{n}.mp4 segment=0.8s"
        )
        self.assert_spans(self.files(), 0, 30, 45, 60, 90, 100)

    def test_a_mode_change_starts_a_new_file(self):
        footage = y4m(range(7)) + y4m(range(7, 12), LARGE) + y4m(range(12, 20)) + y4m(range(20, 23), QUICK)
        for ending in ("mkv", "y4m", "raw"):
            with self.subTest(ending):
                self.record(footage, f"path=disk/{{n}}.{ending}")
                self.assert_spans(self.files(f"*.{ending}"), 0, 7, 12, 20, 23)

    def test_numbers_go_on_after_the_highest_and_nothing_is_replaced(self):
        (self.disk / "cam-000041.y4m").write_text("not ours")
        (self.disk / "cam-000042.y4m.index").write_text("nor this")
        self.record(y4m(range(10)), "path=disk/cam-{n}.y4m segment=0.2s")
        self.record(y4m(range(10, 15)), "path=disk/cam-{n}.y4m start=100")
        self.assertEqual(
            [path.stem for path in self.files("*.y4m")], [f"cam-{n:06}" for n in (41, 43, 44, 100)]
        )
        self.assertEqual((self.disk / "cam-000041.y4m").read_text(), "not ours")

    def test_names_by_time_are_in_utc_and_sort_in_order(self):
        self.environment["TZ"] = "JST-9"
        before = time.time()
        self.record(y4m(range(30)), "path=disk/{time}.y4m segment=40ms")
        self.assert_spans(self.files(), *range(31))
        first = datetime.datetime.strptime(self.files()[0].stem, "%Y%m%dT%H%M%S.%f%z").timestamp()
        self.assertTrue(before - 0.001 <= first <= time.time(), first)

    def test_each_picture_is_a_file_of_the_series(self):
        self.record(y4m(range(9)), "path=disk/{time}.jpg keep=3")
        self.assert_spans(self.files(), 6, 7, 8, 9)

    def test_one_series_has_one_recorder(self):
        self.start_live("! write path=disk/{n}.y4m")
        self.await_frames(1)
        result = self.run_program("framelane run pattern frames=1 ! write path=disk/{n}.y4m", check=False)
        self.assertEqual(result.returncode, 2)
        self.assertIn(b"already writing", result.stderr)

    def test_bad_settings_name_the_remedy(self):
        for properties, message in (
            ("path=disk/a.mkv segment=10min", "put {time} or {n}"),
            ("path=disk/a.mkv keep=3", "put {time} or {n}"),
            ("path=disk/{n}.mkv segment=10", "with its unit"),
            ("path=disk/{n}.mkv segment=0s", "above 0"),
            ("path=disk/{n}.mkv pre=-1s", "with its unit"),
            ("path=disk/{n}.mkv keep=0", "a count, a time or a size"),
            ("path=disk/{n}.mkv keep=10m", "90min"),
            ("path=disk/{time}/a.mkv", "file's own name"),
            ("path=disk/absent/{n}.mkv", "create the folder"),
            ("path=disk/{n}.y4m pre=1s", "holds coded video"),
            ("path=disk/{n}.jpg segment=1s", "does not apply to pictures"),
        ):
            with self.subTest(properties):
                result = self.run_program(f"framelane run pattern frames=1 ! write {properties}", check=False)
                self.assertIn(message, result.stderr.decode())
                self.assertEqual(result.returncode, 2)
        self.assertEqual(list(self.disk.iterdir()), [])


class Keep(RecorderTest):
    def test_a_count_covers_earlier_runs_and_takes_indexes_along(self):
        self.record(y4m(range(10)), "path=disk/{n}.raw segment=0.2s keep=3")
        self.record(y4m(range(10, 20)), "path=disk/{n}.raw segment=0.2s keep=3")
        self.assert_spans(self.files("*.raw"), 5, 10, 15, 20)
        self.assertEqual(len(self.files()), 6)

    def test_a_size_is_not_exceeded(self):
        self.record(y4m(range(500)), "path=disk/{n}.y4m segment=0.2s keep=100k")
        self.assert_spans(self.files(), 480, 485, 490, 495, 500)
        self.assertLess((self.disk / ".{n}.y4m.segments").stat().st_size, 8000)

    def test_a_time_deletes_also_while_there_is_no_signal_but_spares_the_newest(self):
        self.record(y4m(range(10)), "path=disk/{n}.y4m segment=0.2s keep=7d")
        self.assertEqual(len(self.files()), 2)
        self.start_fed("! write path=disk/{n}.y4m segment=0.2s keep=1.5s").feed(y4m(range(10, 21)))
        expected = ["000003.y4m", "000004.y4m"]
        eventually(lambda: [path.name for path in self.files()] == expected, "the old files go")

    def test_a_clock_that_is_set_forward_expires_none_of_this_runs_files(self):
        recorder = self.start_fed("! write path=disk/{n}.y4m segment=0.2s keep=7d")
        recorder.feed(y4m(range(5)))
        self.await_frames(5)
        # So it looks on a board that has no clock of its own, once the network has told it the time.
        os.utime(self.files()[0], (0, 0))
        recorder.feed(y4m(range(5, 15)))
        recorder.process.stdin.close()
        self.assertEqual(recorder.process.wait(PATIENCE), 0)
        self.assert_spans(self.files(), 0, 5, 10, 15)

    def test_a_lower_limit_makes_room_on_a_disk_that_is_full_from_the_start(self):
        self.mount_small_disk()
        self.record(y4m(range(1000)), "path=disk/{n}.y4m segment=8s keep=100")
        with self.full_disk():
            recorder = self.start_live("! write path=disk/{n}.y4m keep=1")
            eventually(lambda: "recording goes on" in recorder.log(), "it records")
            self.assertEqual(self.play(self.files()[:1]), [list(range(800, 1000))])

    def test_a_file_that_was_taken_away_or_changed_is_no_longer_counted(self):
        self.record(y4m(range(15)), "path=disk/{n}.y4m segment=0.2s keep=3")
        recorder = self.start_fed("! write path=disk/{n}.y4m segment=0.2s keep=3")
        recorder.feed(y4m([15]))
        self.await_frames(1)
        (self.disk / "000001.y4m").write_bytes(y4m(range(105, 110)))
        recorder.process.stdin.close()
        self.assertEqual(recorder.process.wait(PATIENCE), 0)
        self.assertEqual([numbers[0] for numbers in self.play(self.files())], [0, 105, 10, 15])

    def test_a_run_with_no_frame_deletes_nothing(self):
        self.record(y4m(range(15)), "path=disk/{n}.y4m segment=0.2s keep=3")
        self.record(y4m([]), "path=disk/{n}.y4m keep=1")
        self.assertEqual(len(self.files()), 3)


class Triggers(RecorderTest):
    def trigger(self, value):
        self.run_program(f"framelane set cam write.trigger={value}")

    def test_an_event_has_what_came_before_its_trigger_and_repeats_nothing(self):
        recorder = self.start_fed("! write path=disk/{n}.mkv codec=mjpeg pre=0.4s")
        for first, last, trigger in ((0, 50, "0.8s"), (50, 60, "0.2s"), (60, 74, "0.4s"), (74, 80, "0.4s")):
            recorder.feed(y4m(range(first, last)))
            self.await_frames(last)
            self.assertEqual(self.stage("write")["recording"], last in (60, 80))
            self.trigger(trigger)
        recorder.feed(y4m(range(80, 200)))
        recorder.process.stdin.close()
        self.assertEqual(recorder.process.wait(PATIENCE), 0)
        self.assert_spans(self.files(), 40, 70, 90)

    def test_a_live_event_starts_at_a_key_frame_and_is_finished_when_the_signal_has_gone(self):
        publisher = self.start_live("! publish stream=cam")
        self.start("framelane run --name rec subscribe stream=cam ! write path=disk/{n}.mp4 pre=1s")

        def written():
            report = self.run_program("framelane top rec --json", check=False).stdout
            return json.loads(report)["stages"][1] if report else {"frames": 0}

        eventually(lambda: written()["frames"] >= 60, "more than pre has been held")
        publisher.kill()
        self.assertEqual(self.files(), [])
        self.run_program("framelane set rec write.trigger=0.1s")
        eventually(lambda: written()["recording"] is False, "the event ends")
        [numbers] = self.play(self.files())
        self.assertGreaterEqual(numbers[-1] - numbers[0], 49)
        self.assertEqual(numbers, sorted(set(numbers)))

    def test_raw_frames_can_be_triggered_and_a_refused_change_triggers_nothing(self):
        recorder = self.start_fed("! write path=disk/{n}.y4m trigger=0.2s")
        recorder.feed(y4m(range(10)))
        self.await_frames(10)
        refused = self.run_program("framelane set cam write.trigger=1h write.path=x", check=False)
        self.assertEqual(refused.returncode, 2)
        for first, trigger in ((10, "1h"), (15, "0s"), (20, None)):
            recorder.feed(y4m(range(first, first + 5)))
            self.await_frames(first + 5)
            if trigger:
                self.trigger(trigger)
        self.assertEqual(recorder.stop(), 0)
        self.assertEqual(self.play(self.files()), [list(range(5)), list(range(15, 20))])

    def test_a_recorder_without_pre_refuses_a_trigger(self):
        self.start_live("! write path=disk/{n}.y4m")
        self.await_frames(1)
        self.assertIn(
            b"start it with pre", self.run_program("framelane set cam write.trigger=1s", check=False).stderr
        )


class Unattended(RecorderTest):
    def test_a_name_that_was_only_claimed_before_a_kill_is_not_the_recorders(self):
        (self.disk / ".{n}.y4m.segments").write_text("\nc 0 0 000000.y4m\n")
        stranger = self.disk / "000000.y4m"
        stranger.touch()
        self.record(y4m(range(15)), "path=disk/{n}.y4m segment=0.2s keep=1")
        self.assertEqual(self.files("*.y4m"), [stranger, self.disk / "000003.y4m"])

    def test_a_file_that_is_not_live_fails_on_a_full_disk_and_leaves_no_stub(self):
        self.mount_small_disk()
        with self.full_disk():
            for ending in ("mkv", "y4m", "raw"):
                result = self.run_program(
                    f"framelane run pattern frames=3 ! write path=disk/{{n}}.{ending}", check=False
                )
                self.assertIn(b"free some space", result.stderr)
                self.assertEqual(result.returncode, 1)
        self.assertEqual(self.files(), [])

    def test_a_limit_on_file_size_starts_a_new_file(self):
        recorder = self.start_live("! write path=disk/{n}.y4m")
        self.await_frames(1)
        self.run_program(f"prlimit --pid {recorder.process.pid} --fsize=100000")
        eventually(lambda: len(self.files()) >= 3, "it goes on")
        self.assertTrue(all(self.play(self.files()[:2])))

    def test_a_killed_recorder_loses_two_seconds_at_most(self):
        recorder = self.start_live("! write path=disk/{n}.mp4 segment=1h")
        self.await_frames(125)
        recorder.process.send_signal(signal.SIGKILL)
        recorder.process.wait()
        self.assertGreaterEqual(len(self.play(self.files())[0]), 25)

    def test_metrics_show_free_space_signal_and_the_last_frames_age(self):
        self.mount_small_disk()
        publisher = self.start_live("! publish stream=cam")
        (self.folder / "config").write_text(
            f"directory = '{self.folder}/streams'\nmetrics = '127.0.0.1:0'\n"
            "streams.rec.pipeline = 'subscribe stream=cam ! write path=disk/{time}.mkv segment=1min'\n"
        )
        daemon = self.start("framelaned --config config")
        url = eventually(lambda: re.search(r"http://\S+", daemon.log()), "metrics")[0]
        client = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def metric(name, stage):
            with client.open(url, timeout=PATIENCE) as reply:
                pattern = rf'framelane_stage_{name}{{pipeline="rec",stage="{stage}"}} (\S+)'
                found = re.search(pattern, reply.read().decode())
            return found and float(found[1])

        eventually(lambda: metric("signal", "subscribe") == metric("recording", "write") == 1, "it records")
        self.assertTrue(15e6 < metric("free_bytes", "write") <= 16 << 20)
        self.assertIsNone(metric("free_bytes", "subscribe"))
        with self.full_disk():
            eventually(
                lambda: metric("free_bytes", "write") == metric("recording", "write") == 0, "it pauses"
            )
        eventually(lambda: metric("recording", "write") == 1, "it resumes")
        publisher.kill()
        eventually(lambda: metric("signal", "subscribe") == 0, "the signal goes")
        eventually(lambda: (metric("last_frame_seconds", "write") or 0) >= 2, "the last frame ages")
        self.assertEqual(daemon.stop(), 0)

    def test_200_segments_outlast_kills_a_full_disk_and_mode_changes(self):
        self.mount_small_disk()
        self.random = random.Random(16)
        endings = ("mkv", "mp4", "ts", "y4m", "raw") + (("mov", "nut") if THOROUGH else ())
        for ending in endings:
            with self.subTest(ending):
                self.endure(ending, 200 if THOROUGH else 40)
            for path in self.disk.iterdir():
                path.unlink()

    def endure(self, ending, segments):
        write = f"! write path=disk/cam-{{n}}.{ending} segment=0.2s"
        strangers = {}

        def own():
            return [path for path in self.files(f"cam-*.{ending}") if path not in strangers]

        def add_stranger(path, content=b"somebody else's"):
            path.write_bytes(content)
            strangers[path] = content

        add_stranger(self.disk / f"cam-000003.{ending}")
        add_stranger(self.disk / f"cam-notes.{ending}")
        runs = []
        while len(own()) < segments:
            earlier, first = own(), 1000 * len(runs)
            changes = sorted(self.random.sample(range(first + 1, first + 60), 2))
            recorder = self.start_fed(f"{write} keep=1000")
            recorder.feed(y4m(range(first, changes[0])) + y4m(range(*changes), LARGE))
            recorder.feed(y4m(range(changes[1], first + 60), SMALL))
            eventually(lambda earlier=earlier: set(own()) - set(earlier), "a new file")
            recorder.feed(y4m(range(first + 60, first + 60 + self.random.randrange(1, 60))))
            time.sleep(self.random.random() / 200)
            recorder.kill()
            runs.append((first, changes, [path for path in own() if path not in earlier]))
            # It takes the very name that the recorder would have used next.
            add_stranger(self.disk / f"cam-{int(own()[-1].stem[4:]) + 1:06}.{ending}", b"")

        # A kill may come between a file's creation and its first frame.
        stubs = {
            paths[-1] for _, _, paths in runs if not paths[-1].exists() or paths[-1].stat().st_size < 100
        }
        killed = [path for path in own() if path not in stubs]
        played = dict(zip(killed, self.play(killed), strict=True))
        for first, changes, paths in runs:
            spans = [played[path] for path in paths if path not in stubs]
            numbers = list(itertools.chain(*spans))
            # The kill may have cut off B-frames that are shown before the last frames of the last file.
            whole = numbers[: len(numbers) - len(spans[-1][1:])] if spans else []
            self.assertEqual(whole, list(range(first, first + len(whole))))
            self.assertEqual(numbers, sorted(set(numbers)))
            starts = [span[0] for span in spans if span]
            self.assertEqual(starts, [n for n in numbers if n % 5 == 0 or n in changes])

        recorder = self.start_live(f"{write} keep=1000")
        self.await_frames(15)
        with self.full_disk():
            eventually(lambda: "recording pauses" in recorder.log(), "it pauses")
        eventually(lambda: "recording goes on" in recorder.log(), "it resumes")
        self.await_frames(self.stage("write")["frames"] + 15)
        self.assertEqual(recorder.stop(), 0, recorder.log())
        spans = self.play([path for path in own() if path not in played and path not in stubs])
        self.assertTrue(len(spans) >= 2 and all(spans), spans)
        numbers = list(itertools.chain(*spans))
        # Y4M fills the gap of a dropped frame with a repeat.
        self.assertEqual(numbers, sorted(numbers if ending == "y4m" else set(numbers)))

        # The recorder leaves an empty file that it was killed too soon to list.
        strangers |= {path: b"" for path in own() if path.stat().st_size == 0}
        add_stranger(own()[1], bytes(own()[1].stat().st_size))
        self.record(y4m(range(15)), f"{write[7:]} keep=4")
        self.assertEqual(len(own()), 4)
        self.assert_spans(own()[1:], 0, 5, 10, 15)
        self.assertEqual({path: path.read_bytes() for path in strangers}, strangers)


if __name__ == "__main__":
    unittest.main()
