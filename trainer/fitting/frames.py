"""Water, camera and reef settings from the user's own frames."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.ndimage import find_objects

from ...shared.oyster import grow_oysters
from ...shared.settings import SPECS, Shell
from ...shared.water import LUMA
from ..data.folders import spread
from ..data.images import read_image
from ..labels.labelled import Sample

MOST_FRAMES = 300


def fit_frames(images: Sequence[Path]) -> dict[str, Any]:
    """The water's colour, and the brightness and contrast of the pictures."""
    colours, contrasts = [], []
    for path in spread(images, MOST_FRAMES):
        pixels = read_image(path, at_least=256)[::2, ::2].reshape(-1, 3) / np.float32(255)
        colours.append(pixels.mean(0, dtype=float))
        contrasts.append((pixels @ LUMA).std())
    return {
        "water.type": "custom",
        "water.colour": np.median(colours, axis=0).clip(0.01, 1).round(3).tolist(),
        **usual_range("camera.brightness", np.array(colours) @ LUMA),
        **usual_range("camera.contrast", np.array(contrasts)),
    }


def fit_labels(samples: Sequence[Sample]) -> dict[str, Any]:
    """How large oysters appear, and the density that gives their cover."""
    scales, covers = [], []
    for sample in spread(samples, MOST_FRAMES):
        instances, ignore, _ = sample.load_labels()
        lengths = [_length(instances[box] == number) for number, box in enumerate(find_objects(instances), 1) if box]
        if lengths:
            # Most oysters are partly hidden or cut by the frame, so the longer ones tell the size.
            scales.append(100 * np.percentile(lengths, 70) / instances.shape[1])
            covers.append(np.count_nonzero(instances) / np.count_nonzero(~ignore))
    if not scales:
        return {}
    # Shells dropped at random leave exp(-density × area) of the seabed bare.
    densities = -np.log1p(-np.minimum(covers, 0.95)) / _shell_area()
    return usual_range("camera.scale", np.array(scales)) | usual_range("reef.density", densities)


def usual_range(key: str, values: np.ndarray) -> dict[str, list[float]]:
    return {key: np.percentile(values, (10, 90)).clip(*SPECS[key].limits).astype(float).round(3).tolist()}


def _length(mask: np.ndarray) -> float:
    return max(cv2.minAreaRect(cv2.findNonZero(mask.view(np.uint8)))[1]) + 1


def _shell_area() -> float:
    """Mean square metres that a default shell covers."""
    oysters = grow_oysters(Shell(), 200, np.random.default_rng(0))
    return float(np.mean([cv2.contourArea(oyster.layers[0, :, :2].astype(np.float32)) for oyster in oysters]))
