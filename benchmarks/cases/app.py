"""Starting the app on a survey and on pictures, and reviewing through its server."""

import json
import shutil
import urllib.request
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np

from oysterforge.trainer.app import recent
from oysterforge.trainer.app.server import serving
from oysterforge.trainer.data.images import write_image
from oysterforge.trainer.survey.review.session import Review
from oysterforge.trainer.survey.run import survey
from oysterforge.trainer.survey.store.reviews import NewPlot

from . import Case, Command, kept, python
from .data import film, seabed
from .survey import FRAME_WIDTH, PaleShells, flight

PLOTS = 5


def dense_reef(number: int, width: int, height: int) -> np.ndarray:
    """Pale shells side by side, about 130 to the square metre."""
    random, shells, cell = np.random.default_rng(number), np.zeros((height, width), np.uint8), width / 6
    for column, row in np.ndindex(6, int(height / cell)):
        centre = (np.array([column, row]) + random.uniform(0.45, 0.55, 2)) * cell
        cv2.ellipse(shells, (centre.tolist(), (0.75 * cell, 0.5 * cell), random.uniform(0, 180)), (1,), -1)
    colours = np.array([(0.6, 1, 0.85), (1.5, 1.45, 1.2)], np.float32)[shells]
    return (seabed(height, width, number)[..., None] * colours).clip(0, 255).astype(np.uint8)


def make_survey(oysters: int, width: int, folder: Path) -> None:
    """A short dive, whose plots are repeated until they hold this many oysters."""
    video = film(folder.with_suffix(".mp4"), flight(dense_reef, width, 30, 2), 30, preset="ultrafast", g="30")
    survey(video, folder, frame_width=FRAME_WIDTH, model=PaleShells(), overlay=False)
    with Review(folder) as review:
        store, rows, random = review.store, review.plots(), np.random.default_rng(0)
        originals = cycle([(row, store.region(row.id), store.found(row.id)) for row in rows])
        copies, total = [], sum(row.found for row in rows)
        while total < oysters:
            row, region, found = next(originals)
            copies.append(NewPlot(row.keyframe, row.frame, region, row.pixels, row.found, found, lot=random.random()))
            total += row.found
        [dive] = review.counted.values()
        store.add_plots(dive.name, copies)
        store.rescale(dive.name, dive.pixel_sizes, True)


def make_pictures(count: int, folder: Path) -> None:
    for number in range(count):
        write_image(folder / f"{number}.jpg", dense_reef(number, 320, 240))


def review_some(folder: str) -> None:
    """What the page asks for, from start-up until a few plots are reviewed."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with patch.object(recent, "_file", lambda: Path(folder).with_name("recent.json")), serving(folder) as guard:

        def ask(path: str, body: object = None) -> Any:
            data, headers = body and json.dumps(body).encode(), {"Content-Type": "application/json"}
            with opener.open(urllib.request.Request(f"{guard.link}api/{path}", data, headers)) as response:
                return json.load(response) if response.headers.get_content_subtype() == "json" else response.read()

        project = f"projects/{ask('home')['first']}"
        for _ in range(PLOTS):
            plot = f"{project}/plots/{ask(f'{project}/next?count=3')[0]}"
            for part in ("", "/frame"):
                ask(plot + part)
            ask(f"{plot}/edit", {"status": "reviewed"})
            ask(f"{project}/standing")


def on_survey(oysters: int, scratch: Path, out: Path) -> Command:
    source = kept(scratch / f"app-survey-{oysters}", partial(make_survey, oysters, 480))
    return python(review_some, shutil.copytree(source, out / "survey"))


def on_pictures(count: int, scratch: Path, out: Path) -> Command:
    source = kept(scratch / f"app-pictures-{count}", partial(make_pictures, count))
    return python(review_some, shutil.copytree(source, out / "pictures"))


CASES = [
    Case("app: start and review five plots", "Python", "oysters", 300, 10_000, on_survey),
    Case("app: start and label five pictures", "Python", "pictures", PLOTS, 200, on_pictures),
]
