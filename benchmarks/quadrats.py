"""How often a quadrat is found, and how true its inner area is.

    python benchmarks/quadrats.py PICTURES... [--count 200] [--seed 1000]
    python benchmarks/quadrats.py --tiny

Frames are drawn over the pictures: white, grey, black, orange or striped, flat or round, turned and tilted, with
shadows, strings, a tape, things that lie across them, haze, blur and noise. The bare pictures test for false finds.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from cases.survey import reef

from oysterforge.trainer.data.images import find_images, read_image
from oysterforge.trainer.survey.camera.quadrats import find_quadrat
from oysterforge.trainer.survey.camera.rectifier import levelling

SIZE = np.array([1024, 768])
COLOURS = (240, 240, 235), (200, 205, 200), (125, 125, 120), (240, 120, 30), (30, 30, 30)
SQUARE = np.array([[(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)]])


def placing(random: np.random.Generator) -> np.ndarray:
    """The homography from a quadrat of side 1 to a picture that holds its inner corners."""
    turn = random.normal(0, 0.12) if random.random() < 2 / 3 else random.uniform(-0.8, 0.8)
    rotation = levelling(*random.uniform(-18, 18, 2)) @ cv2.Rodrigues(np.array([0, 0, turn]))[0]
    focal, middle = random.uniform(700, 1200), SIZE / 2 + random.uniform(-30, 30, 2)
    camera = np.array([[focal, 0, middle[0]], [0, focal, middle[1]], [0, 0, 1]])
    sides = np.linspace(random.uniform(450, 800), 200, 30)
    homographies = (camera @ np.c_[rotation[:, :2], (0, 0, focal / side)] for side in sides)
    return next(
        h for h in homographies if np.all(np.abs(cv2.perspectiveTransform(SQUARE, h) - SIZE / 2) < SIZE / 2 - 12)
    )


def with_quadrat(ground: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The picture, and the inner corners."""
    picture, homography = ground.astype(np.float32), placing(random)
    corners = cv2.perspectiveTransform(SQUARE, homography)[0]
    places = cv2.perspectiveTransform(np.dstack(np.meshgrid(*map(np.arange, SIZE))) + 0.5, np.linalg.inv(homography))
    across = (np.abs(places).max(axis=2) - 0.5) / random.uniform(0.025, 0.07)  # From 0 to 1 over a bar.
    covered, light = ((across > 0) & (across < 1)).astype(np.float32), picture.mean(axis=(0, 1))
    shades = 1 - random.choice([0, 0.55]) * (1 - np.sqrt((1 - (2 * across - 1) ** 2).clip(0)))
    shades *= 1 + 0.06 * cv2.resize(random.normal(size=(40, 50)), SIZE.tolist())
    if random.random() < 1 / 6:
        shades *= np.where((np.abs(places).min(axis=2) * 10).astype(int) % 2, 1, 0.15)
    bars = shades[..., None] * random.choice(COLOURS) * (0.6 + 0.4 * light / light.max())

    if random.random() < 0.7:
        shadow = cv2.GaussianBlur(np.roll(covered, random.integers(-14, 14, 2), (0, 1)), (0, 0), random.uniform(1, 5))
        picture *= 1 - random.uniform(0.2, 0.55) * shadow[..., None]
    if random.random() < 0.25:
        cells = random.choice([2, 5])
        picture[(np.abs(((places + 0.5) * cells + 0.5) % 1 - 0.5).min(axis=2) < 0.002 * cells) & (across < 0)] = 225
    if random.random() < 0.25:
        top = int(random.integers(SIZE[0]))
        cv2.line(picture, (top, 0), (top + int(random.normal(0, 80)), int(SIZE[1])), (230, 230, 230), 12)
    for side in random.integers(4, size=random.integers(8)):
        centre = corners[side] + (corners[side - 1] - corners[side]) * random.random()
        cv2.ellipse(
            covered, (centre.tolist(), random.uniform(30, (110, 60)).tolist(), random.uniform(0, 180)), (0,), -1
        )
    picture += (bars - picture) * cv2.GaussianBlur(covered, (0, 0), 0.8)[..., None]
    picture += ((90, 130, 90) - picture) * random.uniform(0, 0.6)
    picture = cv2.GaussianBlur(picture, (0, 0), random.uniform(0.5, 2)) + random.normal(0, 3, picture.shape)
    return picture.clip(0, 255).astype(np.uint8), corners


def area(corners: object) -> float:
    return cv2.contourArea(np.array(corners, np.float32))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pictures", type=Path, nargs="*", help="of seabed without quadrats")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--tiny", action="store_true", help="only check that this runs, on two generated pictures")
    arguments = parser.parse_args()
    paths = [path for source in arguments.pictures for path in find_images(source).values()]
    count, errors, false_finds = 2 if arguments.tiny else arguments.count, [], 0
    for seed in range(arguments.seed, arguments.seed + count):
        random = np.random.default_rng(seed)
        ground = cv2.resize(
            read_image(paths[random.integers(len(paths))]) if paths else reef(seed, 512, 384), SIZE.tolist()
        )
        picture, corners = with_quadrat(ground, random)
        false_finds += bool(find_quadrat(ground))
        if found := find_quadrat(picture):
            errors.append(abs(area(found) / area(corners) - 1))
    print(f"Found in {len(errors)} of {count} photos, and falsely in {false_finds} of {count} without one.")
    print(
        "Error of the inner area: median {:.1%}, 95th percentile {:.1%}, worst {:.1%}.".format(
            *np.percentile(errors, [50, 95, 100])
        )
    )


if __name__ == "__main__":
    main()
