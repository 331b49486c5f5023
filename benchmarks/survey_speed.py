"""How long a survey of 1080p video takes, against its playing time.

    python benchmarks/survey_speed.py SCRATCH TRANSECT [--model RUN] [--fast]

TRANSECT is a folder of rendered frames, such as one that benchmarks/survey.py made. They are tiled into a seabed.
SCRATCH keeps the video for the next run. Exits with 1 if the survey is slower than the video plays.
"""

import argparse
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
from cases import oysterforge
from cases.data import film
from cases.survey import FRAME_WIDTH, flight
from everything import measure

from oysterforge.shared.files import read_json
from oysterforge.trainer.data.images import find_images, read_image

SECONDS = 60


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("transect", type=Path)
    arguments, model_options = parser.parse_known_args()
    scratch, tiles = arguments.scratch.absolute(), list(find_images(arguments.transect).values())

    def tile(number: int, width: int, height: int) -> np.ndarray:
        return cv2.resize(read_image(tiles[number * 7 % len(tiles)]), (width, height))

    video = film(scratch / "1080p.mp4", flight(tile, 1920, 30, SECONDS), 30, preset="superfast", b="30M")
    shutil.rmtree(out := scratch / "speed", ignore_errors=True)
    words = "survey", video, "--out", out, "--frame-width", FRAME_WIDTH, "--no-overlay", *model_options
    taken, keyframes = measure(oysterforge(*words)).seconds, read_json(out / "summary.json")["frames"]["counted"]
    print(f"{taken:.1f} s for {SECONDS} s of video, with {keyframes} keyframes{'  MISSED' * (taken > SECONDS)}")
    sys.exit(taken > SECONDS)


if __name__ == "__main__":
    main()
