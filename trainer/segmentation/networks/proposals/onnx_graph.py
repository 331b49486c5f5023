"""Detection as one graph of tensor operations."""

import numpy as np
import torch
from torch import Tensor, nn

from .....shared.errors import UserError
from ....data.scaling import resized
from .decoder import enlarged
from .finder import WINDOW, OysterFinder
from .tile_predictor import painted


class OnnxGraph(nn.Module):
    """`OysterFinder` on a picture that fits one window, with PyTorch's resizing in place of OpenCV's."""

    outputs = ("mask", "instances", "confidences")

    def __init__(self, finder: OysterFinder, height: int, width: int) -> None:
        super().__init__()
        self.predictor, self.thresholds = finder.predictor, finder.thresholds
        sizes = finder.look_sizes((height, width), finder.side / (height * width) ** 0.5)
        if max(sizes[0]) > 2 * WINDOW:
            raise UserError(f"This model would see {width}x{height} through many windows. Export for a crop of it.")
        self.resizers = [(_area_weights(rows, height), _area_weights(columns, width)) for rows, columns in sizes]

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        planes = image.permute(2, 0, 1).float()
        looks = [(down @ planes @ across.T).round().permute(1, 2, 0) for down, across in self.resizers]
        candidates = self.predictor(looks, self.thresholds)
        owners, sureness = painted(candidates, self.thresholds.confidence)
        mask = enlarged(sureness[None, None], image.shape[:2])[0, 0] > self.thresholds.outline
        rows, columns = (
            ((torch.arange(n) + 0.5) * m / n).long() for m, n in zip(owners.shape, mask.shape, strict=True)
        )
        confidences = candidates.confidences * (candidates.confidences > self.thresholds.confidence)
        return mask, (owners[rows][:, columns] * mask).int(), confidences


def _area_weights(new: int, old: int) -> Tensor:
    """The (new, old) matrix that resizes one axis as `resized` does."""
    return torch.from_numpy(resized(np.eye(old, dtype=np.float32), new, old))
