"""`oysterforge predict` from start to exit: frames a second, and peak memory as frames grow.

    prediction.py IMAGES

The large frames are mosaics of IMAGES, so that their oysters are small and need windows.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from oysterforge.trainer.data.images import find_images, read_image, write_image
from oysterforge.trainer.training.pictures import resized

MOSAICS = {"1080p": (1080, 1920, 360), "4K": (2160, 3840, 720)}  # Height, width and the side of a part.


def predict(images: Path, *options: str) -> tuple[float, float]:
    """Seconds, and peak gigabytes."""
    with tempfile.TemporaryDirectory() as out:
        started, words = time.perf_counter(), ["-m", "oysterforge.trainer", "predict", str(images), "--out", out]
        child = subprocess.Popen(
            [sys.executable, *words, *options], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            sys.exit(f"predict failed on {images}")
        return time.perf_counter() - started, usage.ru_maxrss / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("images", type=Path)
    images = parser.parse_args().images
    paths = list(find_images(images).values())
    memory = 0
    for preset, options in (("fast", ["--fast"]), ("default", [])):
        (one, _), (every, memory) = predict(paths[0], *options), predict(images, *options)
        print(
            f"{preset}: {(len(paths) - 1) / (every - one):.2f} frames a second once started, which takes {one:.1f} s; "
            f"{len(paths) / every:.2f} with starting; {memory:.2f} GB"
        )
    for name, (height, width, side) in MOSAICS.items():
        parts = (resized(read_image(path), side, side) for path in itertools.cycle(paths))
        rows = [np.hstack(list(itertools.islice(parts, width // side + 1)))[:, :width] for _ in range(height // side)]
        with tempfile.TemporaryDirectory() as folder:
            write_image(Path(folder, "frame.jpg"), np.vstack(rows))
            seconds, peak = predict(Path(folder))
        print(f"one {name} frame: {seconds:.1f} s with starting, {peak / memory:.2f} × the default's memory")


if __name__ == "__main__":
    main()
