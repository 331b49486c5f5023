"""Random changes of view and water, so that a few sites stand in for many."""

import math

import cv2
import numpy as np

ZOOM = (0.55, 1.8)
STRETCH = 1.4


def _log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def random_view(layers: np.ndarray, tile: int, random: np.random.Generator) -> np.ndarray:
    """A zoomed, stretched, turned and perhaps mirrored square from (layers, H, W, 3)."""
    zoom, stretch = _log_uniform(random, *ZOOM), _log_uniform(random, STRETCH**-0.5, STRETCH**0.5)
    angle = random.uniform(0, 2 * math.pi)
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    to_source = np.diag([random.choice([-1, 1]) * stretch, 1 / stretch]) @ turn / zoom
    size = np.array(layers.shape[2:0:-1])
    margin = np.minimum(0.4 * tile / zoom, size / 2)
    offset = random.uniform(margin, size - margin) - to_source @ np.full(2, tile / 2)
    matrix = np.column_stack([to_source, offset])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.stack([cv2.warpAffine(one, matrix, (tile, tile), None, flags, cv2.BORDER_REFLECT_101) for one in layers])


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
