"""How long a survey of 1080p video takes against its playing time, and whether its memory grows with length.

    python benchmarks/survey_speed.py SCRATCH TRANSECT [--only speed|memory] [--model RUN] [--fast]

TRANSECT is a folder of rendered frames, such as one that benchmarks/survey.py made. They are tiled into a seabed.
SCRATCH keeps the videos for the next run. Exits with 1 if a target is missed.
"""

import argparse
import multiprocessing
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import psutil
from data import meets, timed
from survey import film

from oysterforge.shared.files import read_json
from oysterforge.trainer.data.images import find_images, read_image
from oysterforge.trainer.segmentation.instances import Found
from oysterforge.trainer.survey.run import survey

FRAME_WIDTH, SPEED = 0.8, 0.2  # Metres, and metres a second: a slow swim, or an ROV on a transect.


def flight(tiles: list[Path], width: int, rate: int, seconds: int, speed: float) -> Iterator[np.ndarray]:
    """Frames of a camera that sways and turns a little as it travels, with sensor noise."""
    height, side = width * 9 // 16, width * 2 // 3
    random = np.random.default_rng(0)
    noise = random.integers(0, 7, (2 * height, width, 3), np.uint8)

    @lru_cache(1)
    def seabed(first: int) -> np.ndarray:
        rows = ([tiles[(row * 2 + column) * 7 % len(tiles)] for column in (0, 1)] for row in range(first, first + 4))
        size = side, side * 3 // 4
        return np.vstack([np.hstack([cv2.resize(read_image(tile), size) for tile in row]) for row in rows])

    for time in np.arange(rate * seconds) / rate:
        row, down = divmod(time * speed / FRAME_WIDTH * width, side * 3 // 4)
        middle = side + width / 20 * np.sin(time), down + height
        matrix = cv2.getRotationMatrix2D(middle, 4 * np.sin(time / 2), 1)
        matrix[:, 2] += np.array([width, height]) / 2 - middle
        start = random.integers(height)
        yield cv2.add(cv2.warpAffine(seabed(int(row)), matrix, (width, height)), noise[start : start + height])


def speed(scratch: Path, tiles: list[Path], model_options: list[str]) -> bool:
    seconds, out = 60, scratch / "speed"
    video = film(scratch / "1080p.mp4", flight(tiles, 1920, 30, seconds, SPEED), 30, preset="superfast", b="30M")
    shutil.rmtree(out, ignore_errors=True)
    words = ["survey", str(video), f"--out={out}", f"--frame-width={FRAME_WIDTH}", "--no-overlay", *model_options]
    taken = timed(lambda: subprocess.run([sys.executable, "-m", "oysterforge.trainer", *words], check=True))
    print(
        f"{taken:.1f} s for {seconds} s of video, with {read_json(out / 'summary.json')['frames']['counted']} keyframes"
    )
    return meets("Survey time over playing time", taken / seconds, 1)


class BrightPatches:
    """Stands in for the model, whose own memory would hide that of the survey."""

    identity, measured, label_rule = {}, None, ""

    def __call__(self, image: np.ndarray, oyster_px: float | None = None) -> Found:
        grey = cv2.blur(image[..., 1], (9, 9))
        count, instances = cv2.connectedComponents((grey > np.percentile(grey, 85)).view(np.uint8))
        return Found(instances, np.ones(count - 1), 0)


def survey_patches(video: Path) -> None:
    shutil.rmtree(video.with_suffix(""), ignore_errors=True)
    given = {"sources": [str(video)], "frame_width": FRAME_WIDTH, "overlay": False}
    summary = survey(video.with_suffix(""), given, lambda _: BrightPatches())
    print(
        f"{summary['frames']['counted']} keyframes, {summary['oysters']} objects, {summary['area_m2']} m²", flush=True
    )


def memory(scratch: Path, tiles: list[Path]) -> bool:
    peaks = []
    for seconds in (40, 320):
        video = film(scratch / f"{seconds}s.mp4", flight(tiles, 480, 2, seconds, 0.3), 2, preset="veryfast")
        child = multiprocessing.get_context("spawn").Process(target=survey_patches, args=(video,))
        child.start()
        watched, peak = psutil.Process(child.pid), 0
        while child.is_alive():
            peak = max(peak, watched.memory_info().rss)
            child.join(0.01)
        assert child.exitcode == 0
        print(f"Peak memory for {seconds} s: {peak / 2**20:.0f} MB")
        peaks.append(peak)
    return meets("Peak memory for eight times the length", peaks[1] / peaks[0], 1.1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("transect", type=Path)
    parser.add_argument("--only", choices=("speed", "memory"))
    arguments, model_options = parser.parse_known_args()
    scratch, tiles = arguments.scratch.absolute(), list(find_images(arguments.transect).values())
    met = [
        arguments.only == "memory" or speed(scratch, tiles, model_options),
        arguments.only == "speed" or memory(scratch, tiles),
    ]
    sys.exit(int(not all(met)))


if __name__ == "__main__":
    main()
