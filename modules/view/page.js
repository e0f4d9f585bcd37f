// SPDX-License-Identifier: MIT
// Everything from the server goes into the page as text, never as markup.
"use strict";

const token = new URLSearchParams(location.search).get("token") ?? "";
const tiles = new Map();
const FIGURES_INTERVAL_MS = 1000;
const RETRY_MS = 500;
const REQUEST_TIMEOUT_MS = 15000;
const METER_RANGE_DB = 60;
const ABSENT = "–";

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
// Browsers draw no frames for a hidden tab, so this also pauses whoever waits for it.
const nextRepaint = () => new Promise((resolve) => requestAnimationFrame(resolve));
const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

function urlOf(path, parameters = []) {
  return `./${path}?${new URLSearchParams([["token", token], ...parameters])}`;
}

// Returns what `read` makes of the response. A connection that has died silently ends in a timeout.
async function request(url, read) {
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(), REQUEST_TIMEOUT_MS);
  try {
    const response = await fetch(url, { signal: controller.signal });
    if (!response.ok) throw Object.assign(new Error(response.statusText), { status: response.status });
    return await read(response);
  } finally {
    clearTimeout(timer);
  }
}

function formatText(stream) {
  if (stream.kind === null) return ABSENT;
  if (stream.kind === "data") return "data";
  if (stream.kind === "audio") return `${stream.format}, ${stream.width} ch`;
  return `${stream.format} ${stream.width}×${stream.height}`;
}

function rateText(stream) {
  if (!stream.signal) return ABSENT;
  return stream.kind === "audio" ? `${stream.rate / 1000} kHz` : `${stream.fps.toFixed(1)} fps`;
}

function ageText(stream) {
  const milliseconds = stream.age_p50_us / 1000;
  return stream.signal ? `${milliseconds.toFixed(milliseconds < 100 ? 1 : 0)} ms` : ABSENT;
}

function subscribersText(names) {
  if (names === null) return ABSENT;
  return names.length === 0 ? "none" : `${names.length}: ${names.join(", ")}`;
}

// Only streams that are in sight are fetched, and so encoded.
const sight = new IntersectionObserver((entries) => {
  for (const entry of entries) {
    const tile = tiles.get(entry.target.dataset.stream);
    if (tile) tile.inSight = entry.isIntersecting;
  }
});

class Tile {
  constructor(name) {
    this.name = name;
    this.seen = "0";
    this.dropped = Infinity;
    this.inSight = true;
    this.element = document.getElementById("tile").content.firstElementChild.cloneNode(true);
    this.element.dataset.stream = name;
    this.part("h2").textContent = name;
    this.part(".snapshot").href = urlOf(`${encodeURIComponent(name)}.jpg`);
    this.part(".mjpeg").href = urlOf(`${encodeURIComponent(name)}.mjpg`);
    const toggleSize = () => {
      this.element.classList.toggle("enlarged");
      this.element.scrollIntoView({ block: "nearest" });
    };
    this.part(".screen").addEventListener("click", () => getSelection().isCollapsed && toggleSize());
    this.part(".screen").addEventListener("keydown", (event) => event.key === "Enter" && toggleSize());
    sight.observe(this.element);
  }

  part(selector) {
    return this.element.querySelector(selector);
  }

  setFigure(name, text, warning = false) {
    const cell = this.part(`dd.${name}`);
    cell.textContent = cell.title = text;
    cell.classList.toggle("warning", warning);
  }

  // With no heading, the slate is taken away.
  setSlate(heading, detail) {
    this.element.classList.toggle("live", !heading);
    this.part(".slate").hidden = !heading;
    this.part(".slate strong").textContent = heading;
    this.part(".slate span").textContent = detail;
  }

  showFigures(stream) {
    const isVideo = stream.kind !== "audio" && stream.kind !== "data";
    this.element.classList.toggle("pictureless", !isVideo);
    this.part("canvas").hidden = !isVideo;
    this.part(".meters").hidden = stream.kind !== "audio";
    this.part(".data").hidden = stream.kind !== "data";
    this.setSlate(!stream.signal ? "No signal" : stream.problem && "No picture", stream.problem);
    this.setFigure("format", formatText(stream));
    this.setFigure("rate", rateText(stream));
    this.setFigure("dropped", stream.dropped.toLocaleString(), stream.dropped > this.dropped);
    this.setFigure("age", ageText(stream));
    this.setFigure("bottleneck", stream.bottleneck ?? (stream.signal ? "none" : ABSENT), !!stream.bottleneck);
    this.setFigure("subscribers", subscribersText(stream.subscribers));
    this.dropped = stream.dropped;
  }

  async showPicture(file) {
    if (file.type === "image/jpeg") return this.draw(await createImageBitmap(file));
    const summary = JSON.parse(await file.text());
    if (summary.peaks) return this.showPeaks(summary.peaks);
    const entries = summary.attachments.map(([key, value]) => `${key}\n${value}`);
    this.part(".data").textContent = entries.join("\n\n") || "(no attachments)";
  }

  draw(bitmap) {
    const canvas = this.part("canvas");
    if (canvas.width !== bitmap.width) canvas.width = bitmap.width;
    if (canvas.height !== bitmap.height) canvas.height = bitmap.height;
    canvas.getContext("bitmaprenderer").transferFromImageBitmap(bitmap);
  }

  showPeaks(peaks) {
    const meters = this.part(".meters");
    if (meters.children.length !== peaks.length)
      meters.replaceChildren(...peaks.map(() => document.createElement("div")));
    peaks.forEach((peak, channel) => {
      const unlit = Math.min((-20 * Math.log10(peak)) / METER_RANGE_DB, 1);
      meters.children[channel].style.setProperty("--unlit", `${(100 * unlit).toFixed(1)}%`);
    });
  }
}

function showStreams(streams) {
  const names = new Set(streams.map((stream) => stream.name));
  for (const [name, tile] of tiles) {
    if (names.has(name)) continue;
    sight.unobserve(tile.element);
    tile.element.remove();
    tiles.delete(name);
  }
  const grid = document.getElementById("tiles");
  streams.forEach((stream, position) => {
    if (!tiles.has(stream.name)) {
      tiles.set(stream.name, new Tile(stream.name));
      grid.insertBefore(tiles.get(stream.name).element, grid.children[position] ?? null);
    }
    tiles.get(stream.name).showFigures(stream);
  });
  const lost = streams.filter((stream) => !stream.signal).length;
  setSummary(count(streams.length, "stream") + (lost ? `, ${lost} with no signal` : ""), false);
  document.getElementById("empty").hidden = streams.length > 0;
}

function setSummary(text, offline) {
  const summary = document.getElementById("summary");
  if (summary.textContent !== text) summary.textContent = text;
  document.body.classList.toggle("offline", offline);
}

async function followFigures() {
  for (;;) {
    try {
      showStreams(await request(urlOf("streams.json"), (response) => response.json()));
    } catch (error) {
      setSummary(error.status === 403 ? "The token has changed. Open the new URL." : "Reconnecting", true);
      for (const tile of tiles.values()) tile.setSlate("No signal", "the viewer does not answer");
    }
    await sleep(FIGURES_INTERVAL_MS);
    await nextRepaint();
  }
}

// The next pictures are fetched while the last are decoded, and no sooner. So a slow network or a slow phone
// skips frames, and never falls behind.
async function followPictures() {
  for (let drawing; ; ) {
    const wanted = [...tiles.values()].filter((tile) => tile.inSight);
    if (wanted.length === 0) {
      await sleep(RETRY_MS / 10);
      await nextRepaint();
      continue;
    }
    try {
      const url = urlOf("pictures", wanted.map((tile) => ["after", `${tile.seen}:${tile.name}`]));
      const form = await request(url, (response) => (response.status === 204 ? [] : response.formData()));
      await drawing;
      // A picture that cannot be decoded leaves the last one in place.
      const shown = [...form].map(([position, file]) => {
        wanted[position].seen = file.name;
        return wanted[position].showPicture(file);
      });
      drawing = Promise.allSettled([...shown, nextRepaint()]);
    } catch {
      await sleep(RETRY_MS);
    }
  }
}

followFigures();
followPictures();
