"""Random changes of view and water, so that a few sites stand in for many."""

import math

import cv2
import numpy as np

from .....shared.labels import resized_labels
from ....data.scaling import resized

ZOOM = (0.7, 1.35)
STRETCH = (0.74, 1.15)  # Mostly taller, as in wide frames that were squeezed into squares.
TURNED_SHARE = 0.3  # Of views. Most stay upright, as clumps stand and as light falls.


def _log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def random_view(
    image: np.ndarray, labels: np.ndarray, scale: float, tile: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The same square of a picture and its labels: near a scale, stretched, and perhaps turned or mirrored."""
    zoom, stretch = scale * _log_uniform(random, *ZOOM), _log_uniform(random, *STRETCH)
    spans = np.round([tile * stretch / zoom, tile / stretch / zoom]).astype(int).clip(1, labels.shape)
    top, left = random.integers(labels.shape - spans, endpoint=True)
    window = np.s_[top : top + spans[0], left : left + spans[1]]
    turns, mirror = random.integers(1, 4) * (random.random() < TURNED_SHARE), random.choice([-1, 1])
    cut = resized(image[window], tile, tile), resized_labels(labels[window], tile, tile)
    image, labels = (np.ascontiguousarray(np.rot90(layer[:, ::mirror], turns)) for layer in cut)
    return image, labels


def random_water(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """An (H, W, 3) 8-bit picture under another tint, light, haze, focus and sensor."""
    height, width = image.shape[:2]
    saturation = 0 if random.random() < 0.15 else random.uniform(0.3, 1.6)
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    if random.random() < 0.3:
        mixing = mixing[random.permutation(3)]
    tint = np.exp(random.normal(0, 0.15, (3, 1)))
    curve = ((np.arange(256) / 255) ** _log_uniform(random, 0.6, 1.6) * 255).astype(np.float32)
    picture: np.ndarray = cv2.transform(cv2.LUT(image, curve), tint * mixing)

    def smooth_field(values: np.ndarray) -> np.ndarray:
        return cv2.resize(values.astype(np.float32).repeat(3, axis=2), (width, height))

    if random.random() < 0.4:
        haze = np.full_like(picture[:1], picture[::8, ::8].mean((0, 1)))
        picture += (haze - picture) * smooth_field(random.uniform(0, 0.7, (2, 2, 1)))
    if random.random() < 0.5:
        picture *= smooth_field(np.exp(random.normal(0, 0.2, (3, 3, 1))))
    if random.random() < 0.5:
        sharpness = 0 if random.random() < 0.6 else 2
        blurred = cv2.GaussianBlur(picture, (7, 7), random.uniform(0.5, 1.6))
        picture = cv2.addWeighted(picture, sharpness, blurred, 1 - sharpness, 0)
    if random.random() < 0.4:
        picture += (random.random(picture.shape, np.float32) - 0.5) * random.uniform(0, 14)
    return picture.clip(0, 255).astype(np.uint8)


def random_recording(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The picture as compressed video of a lower resolution shows it."""
    share = _log_uniform(random, 0.35, 1)
    small = resized(image, *(round(share * length) for length in image.shape[:2]))
    encoded = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(30, 90))])[1]
    return cv2.resize(
        np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR)), image.shape[1::-1], interpolation=cv2.INTER_CUBIC
    )
