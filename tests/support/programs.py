# SPDX-License-Identifier: MIT
"""For tests in Python that run programs, each in a scratch folder with a stream directory of its own."""

import os
import shlex
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

PATIENCE = 120


def eventually(condition, what):
    """Returns the first true result of `condition`."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"it never happened: {what}")
        time.sleep(0.05)
    return result


class Program:
    def __init__(self, command, folder, environment, **options):
        handle, name = tempfile.mkstemp(dir=folder, suffix=".log")
        self.log_path = Path(name)
        self.process = subprocess.Popen(
            shlex.split(command), cwd=folder, env=environment, stdout=handle, stderr=handle, **options
        )
        os.close(handle)

    def log(self):
        return self.log_path.read_text()

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def kill(self):
        self.process.kill()
        self.process.wait()


class ProgramTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.state = self.folder / "state/framelane"
        self.environment = os.environ | {
            "FRAMELANE_DIR": str(self.folder / "streams"),
            "XDG_STATE_HOME": str(self.state.parent),
            "STATE_DIRECTORY": "",
        }

    def start(self, command, kind=Program, **options):
        program = kind(command, self.folder, self.environment, **options)
        self.addCleanup(program.kill)
        return program

    def run_program(self, command, check=True, **options):
        result = subprocess.run(
            shlex.split(command),
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            timeout=PATIENCE,
            check=False,
            **options,
        )
        if check:
            self.assertEqual(result.returncode, 0, result.stderr.decode())
        return result
