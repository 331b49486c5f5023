"""Our segmenter on pictures of any size: at which scale to look, and through which windows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from ....data.scaling import resized, side_of
from ....data.tiling import cover
from ....training.hardware import side_by_side
from ...card import Thresholds
from ...detections import Canvas, Detections, outlined
from .tile_predictor import Candidates, TilePredictor, painted

# In pixels as the first look sees them.
WINDOW, OVERLAP = 476, 112
CORE_SLACK = 8  # Two windows put an oyster's centre in slightly different places, and one of them must take it.
SMALL_OYSTER, GOOD_OYSTER = 38, 46  # The root of an oyster's visible area.
SMALL_FIND = 38  # Where oysters are too small only the largest are found, so finds are seldom under 30.

SIZE_OVER_LENGTH = 0.6
MOST_ENLARGEMENT = 1.2
MOST_TRIED = 1.1  # The same, on a guess that oysters are small.
ZOOM_STEP = 1.6
ENOUGH_OYSTERS, ENOUGH_COVER = 4, 0.1
BORDERLINE = 0.1


@dataclass(frozen=True)
class OysterFinder:
    predictor: TilePredictor
    side: int  # A picture is first seen with the area of a square of this side.
    looks: Sequence[float]  # Each look's size over the first's.
    thresholds: Thresholds

    def __call__(self, image: np.ndarray, oyster_px: float | None = None) -> Detections:
        scale = self.side / side_of(image)
        if oyster_px:
            size = SIZE_OVER_LENGTH * oyster_px
            closer = min(GOOD_OYSTER / size, MOST_ENLARGEMENT) if size * scale < SMALL_OYSTER else 0
            return self._at_scale(image, max(scale, closer))
        found = self._at_scale(image, scale)
        closer = self._closer_scale(image, scale, _typical_size(found))
        return self._at_scale(image, closer) if closer > scale else found

    def _closer_scale(self, image: np.ndarray, scale: float, size: float | None) -> float:
        """Zoom in on the middle of the picture while its oysters are small or none show, and it has more detail."""
        chosen, glance = scale, replace(self, looks=self.looks[:1])
        while scale * ZOOM_STEP <= MOST_TRIED and (not size or size * scale < SMALL_FIND):
            scale *= ZOOM_STEP
            reach = round(min(self.side, WINDOW) / scale / 2)
            middle = tuple(slice(max(length // 2 - reach, 0), length // 2 + reach) for length in image.shape[:2])
            were_small, size = bool(size), _typical_size(glance._at_scale(image[middle], scale))
            chosen = scale if size or were_small else chosen
        return chosen

    def _at_scale(self, image: np.ndarray, scale: float) -> Detections:
        canvas = Canvas(*image.shape[:2])
        places = cover(image.shape, WINDOW, OVERLAP, scale, CORE_SLACK)
        with side_by_side(lambda place: self._in_window(image[place[0]], scale), places) as results:
            for found, (window, core) in zip(results, places, strict=True):
                canvas.add(found, window, core)
        return canvas.found()

    def look_sizes(self, shape: Sequence[int], scale: float) -> list[tuple[int, int]]:
        patch = self.predictor.encoder.patch
        patches = (np.multiply(shape[:2], scale * look / patch).round().clip(min=2) for look in self.looks)
        return [(int(rows) * patch, int(columns) * patch) for rows, columns in patches]

    @torch.no_grad()
    def _in_window(self, window: np.ndarray, scale: float) -> Detections:
        height, width = window.shape[:2]
        device, least = self.predictor.encoder.device, self.thresholds.confidence
        looks = [torch.from_numpy(resized(window, *size)).to(device) for size in self.look_sizes(window.shape, scale)]
        masks, confidences, oyster = self.predictor(looks, self.thresholds)
        count = max(int((confidences > least).sum()), 1)
        owners, sureness = painted(Candidates(masks[:count], confidences[:count], oyster), least)
        instances = outlined(owners.cpu().numpy(), sureness.cpu().numpy(), self.thresholds.outline, height, width)
        borderline = int(((confidences - least).abs() < BORDERLINE).sum())
        return Detections(instances, confidences[:count].cpu().numpy(), borderline / (count + ENOUGH_OYSTERS))


def _typical_size(found: Detections) -> float | None:
    areas = found.areas
    telling = len(areas) >= ENOUGH_OYSTERS or areas.sum() > ENOUGH_COVER * found.instances.size
    return math.sqrt(np.median(areas)) if telling else None
