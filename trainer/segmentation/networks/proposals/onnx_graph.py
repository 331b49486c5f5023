"""Detection as one graph of tensor operations."""

import numpy as np
import torch
from torch import Tensor, nn

from ....data.scaling import resized
from ...card import Inference
from .finder import EncodedPicture, see_tiles
from .pyramid import pyramid
from .tile_predictor import TilePredictor


class OnnxGraph(nn.Module):
    """What `predict` does to a picture of one size, with matrix products in place of OpenCV's resizing."""

    outputs = ("mask", "instances", "confidences", "classes")

    def __init__(self, predictor: TilePredictor, inference: Inference, height: int, width: int) -> None:
        super().__init__()
        self.predictor, self.inference = predictor, inference
        self.places = pyramid((height, width), inference, predictor.encoder.patch)
        lengths = {
            (new, span.stop - span.start)
            for place in self.places
            for size in place.sizes
            for new, span in zip(size, place.window, strict=True)
        }
        self.resizers = {
            (new, old): torch.from_numpy(resized(np.eye(old, dtype="f"), new, old)) for new, old in lengths
        }

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        planes = image.float().permute(2, 0, 1)  # TensorRT can do nothing with 8-bit values but convert them.

        def cut(number: int, size: tuple[int, int]) -> Tensor:
            window = planes[:, *self.places[number].window]
            down, across = (self.resizers[lengths] for lengths in zip(size, window.shape[1:], strict=True))
            return (down @ window @ across.T).round().permute(1, 2, 0)

        tiles = see_tiles(self.predictor, self.places, cut, len(self.places))
        canvas = EncodedPicture(image.shape[:2], tiles, self.inference).canvas()
        return canvas.instances > 0, canvas.instances, torch.cat(canvas.confidences), torch.cat(canvas.classes).int()
