"""Translating rendered frames, and balancing a dataset of boxes."""

import math
import subprocess
from functools import partial
from pathlib import Path

import numpy as np

from oysterforge.shared.files import write_text
from oysterforge.trainer.data.images import read_image, write_image

from . import Case, Command, kept, oysterforge, python
from .data import seabed
from .trainer import frames

TINTS = ((0.4, 1, 0.6), (0.3, 0.95, 1))


def train(steps: int, scratch: Path, out: Path, count: int = 20) -> Command:
    source, target = frames(count, scratch), frames(10, scratch, first=30)
    return oysterforge("translate", "train", source, target, "--steps", steps, "--out", out)


def train_on_many(count: int, scratch: Path, out: Path) -> Command:
    return train(2, scratch, out, count)


def translator(scratch: Path) -> Path:
    return kept(scratch / "translator", lambda path: subprocess.run([*map(str, train(2, scratch, path))], check=True))


def apply(count: int, scratch: Path, out: Path) -> Command:
    return oysterforge("translate", "apply", translator(scratch), frames(count, scratch), "--out", out)


def score(crops: int, scratch: Path, _: Path) -> Command:
    folders = translator(scratch), frames(20, scratch), frames(10, scratch, first=40)
    return oysterforge("translate", "score", *folders, "--crops", crops)


def translate_in_python(model: str, picture: str) -> None:
    from oysterforge.trainer.translation.translator import Translator

    Translator.load(Path(model))(read_image(Path(picture)))


def translate_large(megapixels: int, scratch: Path, _: Path) -> Command:
    side = math.isqrt(megapixels * 10**6)
    picture = kept(scratch / f"seabed-{side}.jpg", lambda path: write_image(path, seabed(side, side)))
    return python(translate_in_python, translator(scratch), picture)


def make_boxes(count: int, root: Path) -> None:
    """Frames of 640 × 360 in two colours, with six classes of which each is half as common as the last."""
    random = np.random.default_rng(0)
    pictures = [(seabed(360, 640)[..., None] * tint).astype(np.uint8) for tint in TINTS]
    for number in range(count):
        shifted = np.roll(pictures[number % len(TINTS)], divmod(number, 640), (0, 1))  # Copies would count once.
        write_image(root / "images" / f"{number}.jpg", shifted)
        kinds = np.repeat(range(6), random.poisson(16 / 2 ** np.arange(6)) * (random.random(6) < 0.4))
        lines = (f"{kind} {random.uniform(0.1, 0.9)} {random.uniform(0.1, 0.9)} 0.06 0.1\n" for kind in kinds)
        write_text(root / "labels" / f"{number}.txt", "".join(lines))


def balance(option: str, count: int, scratch: Path, out: Path) -> Command:
    return oysterforge("balance", kept(scratch / f"boxes-{count}", partial(make_boxes, count)), "--out", out, option)


CASES = [
    Case("translate train", "command line", "steps", 2, 20, train),
    Case("translate train, 2 steps", "command line", "frames", 500, 5000, train_on_many),
    Case("translate apply", "command line", "frames", 5, 50, apply, level_memory=True),
    Case("translate score", "command line", "crops", 10, 20, score),
    Case("Translator, one picture", "Python", "megapixels", 1, 3, translate_large),
    Case("balance --dry-run", "command line", "images", 100, 2000, partial(balance, "--dry-run")),
    Case("balance --steps 1", "command line", "images", 30, 100, partial(balance, "--steps=1"), level_memory=True),
]
