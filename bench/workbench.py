"""Measures the workbench's frame times with 500 nodes, beside 25.

Usage: python -m bench.workbench

A real server holds two builds, and headless Chromium shows the exact trace of each in turn, drawing in software. The
page makes one input event for each frame, so a frame's time is the longer of its work and the display's 16.7 ms.
"""

import shutil
from collections import defaultdict
from pathlib import Path
from statistics import fmean, quantiles
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, expect, sync_playwright

from backtrail_graph.model.types import Facts
from backtrail_graph.stores import open_store
from backtrail_ingest.loading import Loader
from backtrail_ingest.stream.batching import Batcher
from backtrail_ingest.stream.events import Envelope, Object, ObjectKind
from bench.alerts import client, server

_SMALL, _LARGE = 25, 500
_ROUNDS, _FRAMES = 5, 60
_FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]

_PLAY = """async ([gesture, frames]) => {
    const pane = document.querySelector(".react-flow__pane");
    const { x, y, width, height } = pane.getBoundingClientRect();
    const at = (dx = 0) => ({ clientX: x + width / 2 + dx, clientY: y + height / 2 + dx, bubbles: true, view: window });
    const swing = (frame) => Math.sin((2 * Math.PI * frame) / frames);
    const key = (type) =>
        document.body.dispatchEvent(new KeyboardEvent(type, { key: "j", code: "KeyJ", bubbles: true }));
    const step = {
        pan: (frame) => pane.dispatchEvent(new MouseEvent("mousemove", at(200 * swing(frame)))),
        zoom: (frame) => pane.dispatchEvent(new WheelEvent("wheel", { ...at(), deltaY: swing(frame) > 0 ? 20 : -20 })),
        select: () => key("keydown"),
    }[gesture];
    const look = () => document.querySelector(".react-flow__viewport").style.transform + location.search;
    const times = [], seen = new Set();
    if (gesture === "pan") pane.dispatchEvent(new MouseEvent("mousedown", at()));
    for (let frame = 0; frame <= frames; frame++) {
        await new Promise(requestAnimationFrame);
        times.push(performance.now());
        seen.add(look());
        if (frame < frames) step(frame);
        key("keyup");
    }
    pane.dispatchEvent(new MouseEvent("mouseup", at()));
    if (seen.size < 10) throw new Error(`${gesture} changed the view only ${seen.size} times`);
    return times.slice(1).map((time, frame) => time - times[frame]);
}"""


def add_build(loader: Loader, size: int) -> None:
    """Adds compilers that read four sources each, and a linker that reads their outputs and some libraries."""
    identity, now = size.to_bytes(16), 10**18
    out = Batcher(Envelope(identity, identity, identity, 0, now, now, b"build%d" % size), loader.add)

    def file(path: str) -> Object:
        out.name(named := Object(ObjectKind.FILE, path.encode()), now, path.encode())
        return named

    def process(exe: bytes, pid: int) -> Object:
        out.describe(named := Object(ObjectKind.PROCESS, b"%d" % pid, pid=pid), now, Facts(exe=exe, argv=[exe]))
        return named

    units, libraries = divmod(size - 2, 6)
    linker = process(b"/usr/bin/ld", 1000)
    flows = [("read", file(f"/lib/lib{number}.a"), linker) for number in range(libraries)]
    for unit in range(units):
        compiler, output = process(b"/usr/bin/cc", 1001 + unit), file(f"/src/unit{unit}.o")
        flows += [("read", file(f"/src/unit{unit}/part{part}.c"), compiler) for part in range(4)]
        flows += [("write", compiler, output), ("read", output, linker)]
    for at, flow in enumerate([*flows, ("write", linker, file(f"/bin/program{size}"))], now):
        out.flow(*flow, at, at)
    out.flush(final=True)


def play(page: Page, origin: str, size: int) -> dict[str, list[float]]:
    """Plays each gesture, and returns the milliseconds of each of its frames."""
    token = client(origin).headers["Authorization"].removeprefix("Bearer ")
    page.goto(f"{origin}/trace?select=file:/bin/program{size}&direction=backward&all=true#token={token}")
    expect(page.get_by_test_id("node")).to_have_count(size, timeout=60_000)
    page.wait_for_timeout(500)
    times = {gesture: page.evaluate(_PLAY, [gesture, _FRAMES]) for gesture in ("pan", "zoom", "select")}
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Fit to view").click()
    page.wait_for_timeout(500)
    return times | {f"{it}, all in view": page.evaluate(_PLAY, [it, _FRAMES]) for it in ("pan", "zoom")}


def main() -> None:
    times: defaultdict[str, defaultdict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        with open_store(Path(folder)) as store:
            loader = Loader(store, "bench")
            for size in _SMALL, _LARGE:
                add_build(loader, size)
            loader.flush()
        chromium = shutil.which("chromium") or shutil.which("chromium-browser")
        with (
            server(Path(folder)) as origin,
            playwright.chromium.launch(executable_path=chromium, args=_FLAGS) as browser,
        ):
            for size in (_SMALL, _LARGE) * _ROUNDS:
                with browser.new_page(viewport={"width": 1440, "height": 900}) as page:
                    for gesture, frames in play(page, origin, size).items():
                        times[gesture][size] += frames
    print(f"{'ms for a frame':18}{_SMALL:>7}{_LARGE:>7}  ratio  95th percentile of {_LARGE}")
    for gesture, by_size in times.items():
        small, large, slow = fmean(by_size[_SMALL]), fmean(by_size[_LARGE]), quantiles(by_size[_LARGE], n=20)[-1]
        print(f"{gesture:18}{small:7.1f}{large:7.1f}{large / small:7.2f}{slow:7.1f}")


if __name__ == "__main__":
    main()
