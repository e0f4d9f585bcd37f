#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""The viewer's page in headless Chromium. Run it through in-namespace.

If FRAMELANE_SCREENSHOTS names a folder, pictures of the page are saved there."""

import os
import shutil
import unittest
import urllib.parse
from pathlib import Path

from programs import eventually
from rig import ViewTest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

DESKTOP = {"width": 1440, "height": 900, "deviceScaleFactor": 1, "mobile": False}
PHONE = {"width": 390, "height": 844, "deviceScaleFactor": 2, "mobile": True}
SLOW = "pattern live=true kind=moving fps=10 width=320 height=180"

# Returns what a user sees of a stream's tile. The picture is given as a hash of its pixels.
LOOK = """
const articles = [...document.querySelectorAll("article")];
const tile = articles.find((t) => t.querySelector("h2").textContent === arguments[0]);
if (!tile) return {text: "", picture: 0};
const copy = new OffscreenCanvas(64, 36).getContext("2d");
copy.drawImage(tile.querySelector("canvas"), 0, 0, 64, 36);
const picture = copy.getImageData(0, 0, 64, 36).data.reduce((hash, byte) => (hash * 31 + byte) | 0, 0);
return {text: tile.innerText, picture};
"""


class Page(ViewTest):
    @classmethod
    def setUpClass(cls):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in (
            "--headless",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
        ):
            options.add_argument(flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.accept_insecure_certs = True
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        cls.browser = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
        cls.addClassCleanup(cls.browser.quit)

    def visit(self, server, screen=DESKTOP):
        self.use_screen(screen)
        self.browser.get_log("browser")
        self.browser.get(server.url)
        self.addCleanup(self.browser.get, "about:blank")

    def use_screen(self, screen):
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)

    def screenshot(self, name):
        if folder := os.environ.get("FRAMELANE_SCREENSHOTS"):
            self.browser.save_screenshot(str(Path(folder) / f"{name}.png"))

    def look(self, name):
        return self.browser.execute_script(LOOK, name)

    def await_text(self, name, text):
        eventually(lambda: text in self.look(name)["text"], f"{name} shows {text}")

    def await_motion(self, name):
        pictures = set()

        def moved():
            tile = self.look(name)
            if "NO SIGNAL" not in tile["text"]:
                pictures.add(tile["picture"])
            return len(pictures) >= 4

        eventually(moved, f"{name} moves")

    def test_two_streams_move_and_return_after_restarts(self):
        command = "framelane view --listen 127.0.0.1:7480"
        server = self.serve(command)
        self.visit(server)
        eventually(self.browser.find_element("id", "empty").is_displayed, "it says that there is no stream")
        self.screenshot("empty")
        door = self.publish("door", SLOW)
        self.publish("yard", f"{SLOW} format=uyvy")
        self.await_motion("door")
        self.await_motion("yard")
        self.await_text("yard", "uyvy 320\N{MULTIPLICATION SIGN}180")
        self.await_text("yard", "1: view")

        door.kill()
        self.await_text("door", "NO SIGNAL")
        self.await_motion("yard")
        self.screenshot("no-signal")
        self.publish("door", "pattern live=true kind=moving fps=10 width=240 height=180")
        self.await_motion("door")
        self.await_text("door", "240\N{MULTIPLICATION SIGN}180")
        self.assertEqual(self.browser.get_log("browser"), [])

        self.assertEqual(server.stop(), 0)
        self.await_text("yard", "NO SIGNAL")
        self.serve(command)
        self.await_motion("door")
        self.await_motion("yard")

    def test_more_streams_than_a_browser_has_connections_show_over_https(self):
        names = [f"cam{number}" for number in range(6)]
        for name in names:
            self.publish(name, SLOW)
        self.start("view-publisher boxes data")
        self.start("view-publisher sound audio")
        self.visit(self.serve("framelane view --listen 10.9.0.1:0"), DESKTOP | {"height": 1200})
        for name in names:
            self.await_motion(name)
        self.await_text("boxes", "<img src=x")
        self.await_text("sound", "48 kHz")
        # Half of full scale is 6 dB down, on a meter that spans 60.
        meters = "return [...document.querySelectorAll('.meters div')].map((m) => m.style.cssText)"
        expected = ["--unlit: 10.0%;", "--unlit: 100.0%;"]
        eventually(lambda: self.browser.execute_script(meters) == expected, "the meters")
        self.screenshot("desktop")

        self.use_screen(PHONE)
        overflow = "return document.documentElement.scrollWidth - arguments[0]"
        self.assertEqual(self.browser.execute_script(overflow, PHONE["width"]), 0)
        eventually(lambda: self.subscribers("cam4") == [], "a stream that is out of sight is let go")
        self.screenshot("phone")
        self.browser.execute_script("document.querySelector('[data-stream=cam4]').scrollIntoView()")
        self.await_motion("cam4")
        self.assertEqual(self.browser.get_log("browser"), [])

    def test_a_name_stays_text(self):
        name = "<b>a&b</b>?#%é"
        server = self.serve(f"framelane run {SLOW} ! view 'name={name}'")
        self.visit(server)
        self.await_motion(name)
        self.screenshot("stage")
        self.assertEqual(self.browser.find_elements("tag name", "b"), [])
        for link, media_type in (("Snapshot", "image/jpeg"), ("MJPEG", "multipart/x-mixed-replace")):
            url = urllib.parse.urlsplit(self.browser.find_element("link text", link).get_property("href"))
            with server.request(f"{url.path}?{url.query}") as response:
                self.assertEqual(response.headers.get_content_type(), media_type)


if __name__ == "__main__":
    unittest.main()
