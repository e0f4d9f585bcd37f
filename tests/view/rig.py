# SPDX-License-Identifier: MIT
"""What the viewer's tests share: a viewer's process, and an HTTP client for it."""

import http.client
import json
import re
import ssl
import urllib.parse

from programs import PATIENCE, Program, ProgramTest, eventually

SMALL = "pattern live=true kind=moving width=320 height=180"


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


class ViewTest(ProgramTest):
    def publish(self, name, source=SMALL, options=""):
        return self.start(f"framelane run {source} ! publish stream={name} {options}")

    def serve(self, command):
        server = self.start(command, Server)
        self.addCleanup(lambda: [connection.close() for connection in server.connections])
        server.await_url()
        return server

    def subscribers(self, name):
        streams = json.loads(self.run_program("framelane streams --json").stdout)
        return [s["name"] for stream in streams if stream["name"] == name for s in stream["subscribers"]]
