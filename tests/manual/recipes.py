# SPDX-License-Identifier: MIT
"""Follows a section of the manual as a reader would: saves its files, and runs its commands."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

from support import PATIENCE, until

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"([^\n]*)\n\n```(\w+)\n(.*?)```", re.DOTALL)
CAMERA = re.compile(r"v4l2 device=/dev/video(\d+)(?: \w+=\w+)*")


def sections(page):
    parts = re.split(r"^##? (.*)\n", (ROOT / page).read_text(), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


class Job:
    """A command in a process group of its own. Its output and its errors go to one file."""

    def __init__(self, command, log):
        self.command, self._log = command, log
        with log.open("w") as file:
            self.process = subprocess.Popen(
                ["bash", "-c", f"exec env {command}"],
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )

    def output(self):
        return self._log.read_text()

    def await_(self, condition):
        """Fails as soon as the command has ended without the condition coming true."""

        def check():
            ended = self.process.poll() is not None
            result = condition()
            assert result or not ended, f"{self.command} has ended"
            return result

        return until(check)

    def prints(self, pattern, count=1):
        """Waits for that many matches, and returns them."""
        self.await_(lambda: len(re.findall(pattern, self.output())) >= count)
        return re.findall(pattern, self.output())[:count]

    def finish(self):
        assert self.process.wait(PATIENCE) == 0, self.command
        return self.output()

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        print(f"$ {self.command}\n{self.output()}")


class Terminal:
    def __init__(self, logs):
        self._logs, self.jobs = logs, []

    def start(self, command):
        self.jobs.append(Job(command, self._logs / f"{len(self.jobs)}.log"))
        return self.jobs[-1]

    def close(self):
        for job in reversed(self.jobs):
            job.kill()


class Recipe:
    """Saves each program under the name that ends its introduction, or else as `example`.

    `start` and `run` take the next shell command.
    """

    def __init__(self, terminal, text, cameras, replace):
        self._terminal, self.commands = terminal, []
        text = CAMERA.sub(lambda camera: cameras[int(camera[1])], text)
        for old, new in replace.items():
            assert old in text
            text = text.replace(old, new)
        for introduction, language, body in BLOCK.findall(text):
            if language == "sh":
                self.commands += body.replace("\\\n", " ").splitlines()
            else:
                name = re.search(r"`([\w.]+)`:$", introduction)
                Path(name[1] if name else "example").write_text(body)

    def start(self):
        return self._terminal.start(self.commands.pop(0).removesuffix("&"))

    def run(self):
        assert not self.commands[0].endswith("&")
        return self.start().finish()
