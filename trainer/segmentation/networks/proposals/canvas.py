"""Merging the oysters of a picture's tiles into one instance map, with tensor operations alone."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ...card import Thresholds
from ...detections import Detections
from .decoder import enlarged
from .pyramid import PyramidTile
from .tile_predictor import Candidates, needed

MOST_TAKEN = 0.4  # An oyster is a duplicate if others already hold this share of it.
FINENESS = 4  # Pixels along a cell, where neighbours' borders are decided.
BORDERLINE, FEW_OYSTERS = 0.1, 4


class Canvas:
    """Each tile adds the oysters that no earlier one has outlined."""

    def __init__(self, shape: Sequence[int], thresholds: Thresholds, device: torch.device) -> None:
        self.thresholds = thresholds
        self.instances = torch.zeros(shape[0], shape[1], dtype=torch.int32, device=device)
        self.confidences: list[Tensor] = []  # Zero for the unused numbers.
        self.classes: list[Tensor] = []
        self._borderline: list[Tensor] = []

    def add(self, tile: PyramidTile, candidates: Candidates) -> None:
        held, least = self.instances[tile.window], self.thresholds.confidence
        confidences = candidates.confidences * self._are_new(tile, candidates.masks, held)
        self._borderline.append(((confidences - least).abs() < BORDERLINE).sum())
        is_sure = confidences > least
        confidences, kept = (confidences * is_sure).topk(needed(is_sure, len(is_sure)))
        owners = painted(
            candidates.masks[kept], confidences, candidates.objectness, self.thresholds.outline, held.shape
        )
        numbers = (owners + sum(map(len, self.confidences))) * (owners > 0)
        self.instances[tile.window] = torch.where(held > 0, held, numbers)
        self.confidences.append(confidences)
        self.classes.append(candidates.classes[kept])

    @staticmethod
    def _are_new(tile: PyramidTile, masks: Tensor, held: Tensor) -> Tensor:
        """Oysters centred outside the core are left to the tile that sees them whole."""
        inside = (masks > 0.5).float()
        areas = inside.sum((1, 2)).clamp(min=1)
        taken = (inside * (nearest(held, masks.shape[1:]) > 0)).sum((1, 2))
        sizes = areas.sqrt() * tile.sizes[0][0] / masks.shape[1]
        are_new = (taken < MOST_TAKEN * areas) & (sizes >= tile.smallest) & (sizes < tile.largest)
        for profiles, window, core in zip((inside.sum(2), inside.sum(1)), tile.window, tile.core, strict=True):
            places = _centres(profiles.shape[1], window.stop - window.start, masks.device) + window.start
            centres = (profiles * places).sum(1) / areas
            are_new = are_new & (centres >= core.start) & (centres < core.stop)
        return are_new

    def detections(self, names: Sequence[str]) -> Detections:
        confidences, classes = (torch.cat(parts).cpu().numpy() for parts in (self.confidences, self.classes))
        uncertainty = int(torch.stack(self._borderline).sum()) / (np.count_nonzero(confidences) + FEW_OYSTERS)
        found = Detections(self.instances.cpu().numpy(), confidences, uncertainty, [names[int(one)] for one in classes])
        return found.only(found.areas > 0)


def painted(masks: Tensor, confidences: Tensor, objectness: Tensor, threshold: float, size: Sequence[int]) -> Tensor:
    """An instance map of this size, in which each pixel goes to the mask that claims it most strongly."""
    fine = [FINENESS * side for side in objectness.shape]
    claims = confidences.sqrt()
    strongest, owners = enlarged((masks * claims[:, None, None])[None], fine)[0].max(0)
    sureness = strongest / claims[owners].clamp(min=1e-6) * enlarged(objectness[None, None], fine)[0, 0]
    # Enlarged sureness gives a smooth outline where enlarged labels step.
    return nearest(owners.int() + 1, size) * (enlarged(sureness[None, None], size)[0, 0] > threshold)


def nearest(labels: Tensor, size: Sequence[int]) -> Tensor:
    rows, columns = (_centres(new, old, labels.device).long() for new, old in zip(size, labels.shape, strict=True))
    return labels.index_select(1, columns).index_select(0, rows)


def _centres(count: int, length: int, device: torch.device) -> Tensor:
    return (torch.arange(count, device=device) + 0.5) * (length / count)
