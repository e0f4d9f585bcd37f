# SPDX-License-Identifier: MIT
"""What the viewer's tests share: programs in a scratch folder, and an HTTP client."""

import http.client
import json
import os
import re
import shlex
import ssl
import subprocess
import tempfile
import time
import unittest
import urllib.parse
from pathlib import Path

PATIENCE = 120
SMALL = "pattern live=true kind=moving width=320 height=180"


def eventually(condition, what):
    """Returns the first true result of `condition`."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"it never happened: {what}")
        time.sleep(0.05)
    return result


class Program:
    def __init__(self, command, folder, environment):
        handle, name = tempfile.mkstemp(dir=folder, suffix=".log")
        self.log_path = Path(name)
        self.process = subprocess.Popen(
            shlex.split(command), cwd=folder, env=environment, stdout=handle, stderr=handle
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


class Server(Program):
    """A program that prints a viewer's URL."""

    def __init__(self, command, folder, environment):
        super().__init__(command, folder, environment)
        self.tls = None
        self.connections = []

    def await_url(self):
        def printed():
            ended = self.process.poll() is not None
            found = re.search(r"open (https?://\S+)\n", self.log())
            assert found or not ended, self.log()
            return found

        self.url = eventually(printed, "a URL")[1]
        self.address = urllib.parse.urlsplit(self.url)
        self.token = urllib.parse.parse_qs(self.address.query)["token"][0]

    def trust(self, certificate):
        self.tls = ssl.create_default_context(cafile=certificate)

    def url_of(self, path):
        return self.address._replace(path=path).geturl()

    def connect(self):
        if self.tls:
            connection = http.client.HTTPSConnection(self.address.netloc, timeout=PATIENCE, context=self.tls)
        else:
            connection = http.client.HTTPConnection(self.address.netloc, timeout=PATIENCE)
        self.connections.append(connection)
        return connection

    def request(self, target, method="GET", **options):
        connection = self.connect()
        connection.request(method, target, **options)
        return connection.getresponse()

    def open(self, path):
        return self.request(f"{urllib.parse.quote(path)}?token={self.token}")

    def get(self, path):
        """Returns the status and the body."""
        with self.open(path) as response:
            result = response.status, response.read()
        self.connections.pop().close()
        return result

    def snapshot(self, name):
        def taken():
            status, body = self.get(f"/{name}.jpg")
            return status == 200 and body

        return eventually(taken, f"a snapshot of {name}")

    def figures(self, name):
        return next((s for s in json.loads(self.get("/streams.json")[1]) if s["name"] == name), {})

    def await_figures(self, name, **expected):
        def matching():
            figures = self.figures(name)
            return figures.items() >= expected.items() and figures

        return eventually(matching, f"{name} has {expected}")


def next_part(response):
    """Returns the headers and the picture of an MJPEG body's next part."""
    delimiter = "--" + response.headers.get_param("boundary")
    while (line := response.readline().strip()) != delimiter.encode():
        assert line == b"" and not response.isclosed(), line
    headers = http.client.parse_headers(response)
    return headers, response.read(int(headers["Content-Length"]))


class ViewTest(unittest.TestCase):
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

    def start(self, command, kind=Program):
        program = kind(command, self.folder, self.environment)
        self.addCleanup(program.kill)
        return program

    def publish(self, name, source=SMALL, options=""):
        return self.start(f"framelane run {source} ! publish stream={name} {options}")

    def serve(self, command):
        server = self.start(command, Server)
        self.addCleanup(lambda: [connection.close() for connection in server.connections])
        server.await_url()
        return server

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

    def subscribers(self, name):
        streams = json.loads(self.run_program("framelane streams --json").stdout)
        return [s["name"] for stream in streams if stream["name"] == name for s in stream["subscribers"]]
