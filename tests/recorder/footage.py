# SPDX-License-Identifier: MIT
"""Frames that show their own numbers, in a way that outlasts any codec, and how to read those back."""

import contextlib
import itertools
import json
import subprocess

from programs import ProgramTest, eventually

FFMPEG = "ffmpeg -v error -nostdin"
# Each is a width, a height and a rate.
SMALL, LARGE, QUICK = (64, 48, 25), (96, 64, 25), (64, 48, 50)


def y4m(numbers, mode=SMALL):
    """Each frame is a grid of four by four blocks, which are the bits of its number."""
    width, height, rate = mode
    frames = [f"YUV4MPEG2 W{width} H{height} F{rate}:1 Ip A1:1 C420mpeg2\n".encode()]
    for number in numbers:
        levels = [235 if number >> bit & 1 else 16 for bit in range(16)]
        rows = [
            b"".join(bytes([level]) * (width // 4) for level in levels[at : at + 4]) for at in (0, 4, 8, 12)
        ]
        frames += [b"FRAME\n", *(row * (height // 4) for row in rows), b"\x80" * (width * height // 2)]
    return b"".join(frames)


def numbers_in(blocks):
    return [sum(1 << bit for bit in range(16) if blocks[at + bit] > 127) for at in range(0, len(blocks), 16)]


class RecorderTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.disk = self.folder / "disk"
        self.disk.mkdir()

    def mount_small_disk(self):
        self.run_program(f"mount -t tmpfs -o size=16m none {self.disk}")
        self.addCleanup(self.run_program, f"umount --lazy {self.disk}")

    @contextlib.contextmanager
    def full_disk(self):
        filler = self.disk / "filler"
        with filler.open("wb", buffering=0) as file, contextlib.suppress(OSError):
            while True:
                file.write(bytes(65536))
        yield
        filler.unlink()

    def files(self, pattern="*"):
        return sorted(path for path in self.disk.glob(pattern) if not path.name.startswith("."))

    def record(self, footage, write, before=""):
        """Runs a recorder to the end of the footage, and returns what it printed."""
        return self.run_program(
            f"framelane run read path=- {before} ! write {write}", input=footage
        ).stderr.decode()

    def start_fed(self, description):
        """Starts the pipeline `cam`, whose source reads what feed() is given."""
        program = self.start(
            f"framelane run --name cam read path=- {description}", stdin=subprocess.PIPE, bufsize=0
        )
        self.addCleanup(program.process.stdin.close)
        program.feed = program.process.stdin.write
        return program

    def start_live(self, rest):
        """Starts the pipeline `cam`, with a live source whose frames count up."""
        (self.folder / "live.y4m").write_bytes(y4m(range(4000), QUICK))
        return self.start(f"framelane run --name cam read path=live.y4m live=true loop=true {rest}")

    def stage(self, name):
        result = self.run_program("framelane top cam --json", check=False)
        stages = json.loads(result.stdout)["stages"] if result.returncode == 0 else []
        return next((stage for stage in stages if stage["name"] == name), {"frames": 0, "recording": None})

    def await_frames(self, count):
        eventually(lambda: self.stage("write")["frames"] >= count, f"write has had {count} frames")

    def play(self, paths):
        """Returns the frame numbers in each file. FFmpeg plays all but raw files, which need their index."""
        outputs = [self.folder / f"played-{index}" for index in range(len(paths))]
        if paths and paths[0].suffix == ".raw":
            chains = [
                f"read path={path} ! convert format=gray8 width=4 height=4 ! write path={output} index=false"
                for path, output in zip(paths, outputs, strict=True)
            ]
            for at in range(0, len(chains), 16):
                self.run_program(f"framelane run --threads 1 {' '.join(chains[at : at + 16])}")
        elif paths:
            # FFmpeg misjudges a transport stream of under 2 kB, which these tiny pictures make.
            reading = "-threads 1 -f mpegts" if paths[0].suffix == ".ts" else "-threads 1"
            options = "-threads 1 -vf scale=4:4:flags=area -pix_fmt gray -fps_mode passthrough -f rawvideo"
            self.run_program(
                f"{FFMPEG} -y {' '.join(f'{reading} -i {path}' for path in paths)} "
                + " ".join(f"-map {index}:v {options} {output}" for index, output in enumerate(outputs))
            )
        played = [numbers_in(output.read_bytes()) if output.exists() else [] for output in outputs]
        for output in outputs:
            output.unlink(missing_ok=True)
        return played

    def assert_spans(self, paths, *bounds):
        """Each file has the frames from one bound up to the next."""
        self.assertEqual(self.play(paths), [list(range(a, b)) for a, b in itertools.pairwise(bounds)])
