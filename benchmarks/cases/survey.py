"""Surveying video and photos, taking in a review, and comparing surveys."""

import shutil
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from oysterforge.shared.files import read_json, write_json, write_text
from oysterforge.trainer.data.images import write_image
from oysterforge.trainer.segmentation.detections import Detections
from oysterforge.trainer.survey.review.session import Review
from oysterforge.trainer.survey.run import survey

from . import Case, Command, kept, oysterforge, python
from .data import film, seabed

FRAME_WIDTH, SPEED = 0.8, 0.2  # Metres, and metres a second: a slow swim, or an ROV on a transect.


def reef(number: int, width: int, height: int) -> np.ndarray:
    """A green seabed with twelve pale shells."""
    random, shells = np.random.default_rng(number), np.zeros((height, width), np.uint8)
    for centre in random.random((12, 2)) * (width, height):
        cv2.ellipse(shells, (centre.tolist(), (width / 7, width / 11), random.uniform(0, 180)), (1,), -1)
    colours = np.array([(0.6, 1, 0.85), (1.5, 1.45, 1.2)], np.float32)[shells]
    return (seabed(height, width, number)[..., None] * colours).clip(0, 255).astype(np.uint8)


def flight(tile: Callable[[int, int, int], np.ndarray], width: int, rate: int, seconds: int) -> Iterator[np.ndarray]:
    """Frames of a camera that sways and turns a little, with sensor noise, over two columns of numbered tiles."""
    height, side = width * 9 // 16, width * 2 // 3
    random = np.random.default_rng(0)
    noise = random.integers(0, 7, (2 * height, width, 3), np.uint8)

    @lru_cache(4)
    def strip(row: int) -> np.ndarray:
        return np.hstack([tile(2 * row + column, side, side * 3 // 4) for column in (0, 1)])

    for time in np.arange(rate * seconds) / rate:
        row, down = divmod(time * SPEED / FRAME_WIDTH * width, side * 3 // 4)
        middle = side + width / 20 * np.sin(time), down + height
        matrix = cv2.getRotationMatrix2D(middle, 4 * np.sin(time / 2), 1)
        matrix[:, 2] += np.array([width, height]) / 2 - middle
        ground, start = np.vstack([strip(int(row) + ahead) for ahead in range(4)]), random.integers(height)
        yield cv2.add(cv2.warpAffine(ground, matrix, (width, height)), noise[start : start + height])


class PaleShells:
    """Stands in for the model, whose time and memory would hide those of the survey."""

    identity, measured, label_rule = {}, None, ""

    def __call__(self, image: np.ndarray, oyster_px: float | None = None) -> Detections:
        count, instances = cv2.connectedComponents((cv2.blur(image[..., 0], (9, 9)) > 125).view(np.uint8))
        return Detections(instances, np.ones(count - 1), 0)


def survey_shells(video: str, out: str) -> None:
    survey(video, out, frame_width=FRAME_WIDTH, model=PaleShells())


def small_video(seconds: int, scratch: Path) -> Path:
    return film(scratch / f"dive-{seconds}.mp4", flight(reef, 480, 2, seconds), 2, preset="veryfast")


def make_quadrats(count: int, folder: Path) -> None:
    for number in range(count):
        write_image(folder / f"{number}.jpg", cv2.resize(reef(number, 1000, 750), (4000, 3000)))


def make_corrected(video: Path, folder: Path) -> None:
    survey_shells(str(video), str(folder))
    for file in (folder / "check").glob("*.json"):
        document = read_json(file)
        write_json(file, document | {"shapes": document["shapes"][1:], "flags": {"reviewed": True}})


def of_video(seconds: int, scratch: Path, out: Path) -> Command:
    video = film(
        scratch / f"dive-1080p-{seconds}.mp4", flight(reef, 1920, 30, seconds), 30, preset="superfast", b="30M"
    )
    return oysterforge("survey", video, "--out", out, "--frame-width", FRAME_WIDTH, "--fast")


def of_photos(count: int, scratch: Path, out: Path) -> Command:
    photos = kept(scratch / f"quadrats-{count}", partial(make_quadrats, count))
    return oysterforge("survey", photos, "--out", out, "--frame-width", 0.5)


def without_model(seconds: int, scratch: Path, out: Path) -> Command:
    return python(survey_shells, small_video(seconds, scratch), out)


def taking_in(seconds: int, scratch: Path, out: Path) -> Command:
    shutil.copytree(kept(scratch / f"surveyed-{seconds}", partial(make_corrected, small_video(seconds, scratch))), out)
    return oysterforge("survey", "--check", out / "check")


def make_programme(dives: int, folder: Path) -> None:
    """Two reviewed surveys of reefs with two transects, each of three photos."""
    for year, number, photo in product((2024, 2025), range(dives), range(3)):
        write_image(folder / f"{year}/{number}/{photo}.jpg", reef(3 * (year * dives + number) + photo, 320, 240))
    for year in (2024, 2025):
        rows = (f"{year}/{number},reef {number // 2},{number % 2},0.5\n" for number in range(dives))
        write_text(sheet := folder / f"{year}.csv", "file,reef,transect,frame_width\n" + "".join(rows))
        survey_sheet(str(sheet), str(folder / f"survey-{year}"))
        with Review(folder / f"survey-{year}") as review:
            for plot in review.plots():
                review.edit(plot.id, status="reviewed")


def survey_sheet(sheet: str, out: str) -> None:
    survey(out=out, sheet=sheet, model=PaleShells(), separate=True, overlay=False)


def of_sheet(dives: int, scratch: Path, out: Path) -> Command:
    return python(survey_sheet, kept(scratch / f"programme-{dives}", partial(make_programme, dives)) / "2024.csv", out)


def comparing(dives: int, scratch: Path, out: Path) -> Command:
    folder = kept(scratch / f"programme-{dives}", partial(make_programme, dives))
    return oysterforge("compare", folder / "survey-2024", folder / "survey-2025", "--out", out)


CASES = [
    Case("survey 1080p video, --fast", "command line", "seconds", 1, 6, of_video),
    Case("survey 12 MP photos", "command line", "photos", 1, 5, of_photos),
    Case("survey without the model", "Python", "seconds", 5, 24, without_model, level_memory=True),
    Case("survey --check", "command line", "seconds", 5, 24, taking_in, level_memory=True),
    Case("survey --sheet without the model", "Python", "dives", 2, 4, of_sheet),
    Case("compare", "command line", "dives", 2, 4, comparing),
]
