"""The time from an input to the frame that shows its effect, as Chromium's own clock has it."""

import os
import shutil
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from cases import kept
from cases.app import make_survey
from playwright.sync_api import Page, sync_playwright

from oysterforge.trainer.app import recent
from oysterforge.trainer.app.server import serving
from oysterforge.trainer.segmentation.segmenter import Segmenter

LIMITS_MS = {"remove": 100, "add": 100, "set state": 100, "next plot": 300}
LOOKING_MS = 1000  # On each plot, before the first click. People take longer.
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# The timeout runs once the frame that holds the change has been painted.
STOPWATCH = """(selector) => {
    let started;
    for (const type of ["pointerup", "keydown"]) {
        addEventListener(type, (event) => (started ??= event.timeStamp), { capture: true, once: true });
    }
    const element = document.querySelector(selector);
    const state = () => element.dataset.plot ?? element.innerHTML.replaceAll(" target", "");
    const before = state();
    window.elapsed = new Promise((resolve) => {
        const watcher = new MutationObserver(() => {
            if (state() === before) return;
            watcher.disconnect();
            requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - started)));
        });
        watcher.observe(element, { attributes: true, childList: true, subtree: true });
    });
}"""


def review_plots(page: Page, count: int) -> dict[str, list[float]]:
    """On each plot an oyster is removed, clicked back in and made a box."""
    times = defaultdict(list)

    def timed(name: str, act: partial[None], watched: str = ".overlay .oysters") -> None:
        page.wait_for_timeout(400)  # Any sooner, and a second click would be a double click.
        page.evaluate(STOPWATCH, watched)
        act()
        times[name].append(page.evaluate("elapsed"))
        page.wait_for_selector("[data-saved=true]")

    for _ in range(count):
        page.wait_for_timeout(LOOKING_MS)
        if box := (shown := page.locator(".oyster:not(.outside)")).count() and shown.first.bounding_box():
            click = partial(page.mouse.click, box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
            timed("remove", click)
            timed("add", click)
            timed("set state", partial(page.keyboard.press, "2"))
        timed("next plot", partial(page.keyboard.press, "Enter"), ".viewport")
    return times


def report(scratch: Path, model: Segmenter, oysters: int, plots: int, width: int = 1920, learns: bool = True) -> bool:
    source = kept(scratch / f"survey-{oysters}-{width}", partial(make_survey, oysters, width))
    with (
        tempfile.TemporaryDirectory() as copy,
        patch.object(recent, "_file", lambda: Path(copy, "recent.json")),
        serving(shutil.copytree(source, Path(copy, "survey")), model=model) as guard,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 1440, "height": 800})
        page.set_default_timeout(120_000)
        page.goto(guard.link)
        page.wait_for_selector(".viewport[data-plot]")
        review_plots(page, 1)  # The first click waits for the model to warm up.
        results = {"at rest": review_plots(page, plots)}
        if learns:
            page.get_by_role("button", name="Learn from my review").click()
            page.wait_for_selector(".learning progress")
            page.wait_for_timeout(15_000)  # Until it has started up, and trains.
            results["learning"] = review_plots(page, plots)
            if not page.locator(".learning progress").count():
                raise SystemExit(f"Learning ended too soon to be timed: {page.inner_text('.learning')}")

    print(f"{oysters:,} oysters, {width} pixels wide, {os.cpu_count()} cores. Milliseconds: median, 90 % and most.")
    is_quick = True
    for condition, times in results.items():
        for name, values in times.items():
            median, most_of, most = np.percentile(values, [50, 90, 100])
            print(f"{condition:10}{name:10}{median:6.0f}{most_of:6.0f}{most:6.0f}   limit {LIMITS_MS[name]}")
            is_quick &= bool(most_of <= LIMITS_MS[name])
    return is_quick
