"""The default network on pictures of any size."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ....data.scaling import resized
from ....training.hardware import side_by_side
from ...card import Inference
from ...detections import Detections
from .canvas import Canvas
from .clicks import outlines_at
from .pyramid import PyramidTile, pyramid
from .tile_predictor import Candidates, TilePredictor, candidates_in


@dataclass(frozen=True)
class SeenTile:
    place: PyramidTile
    maps: Tensor  # The decoder's, (channels, h, w).
    candidates: Candidates


@dataclass(frozen=True)
class EncodedPicture:
    """A picture that the network has seen. What follows from that takes little time."""

    shape: Sequence[int]
    tiles: Sequence[SeenTile]
    inference: Inference

    def canvas(self) -> Canvas:
        canvas = Canvas(self.shape, self.inference.thresholds, self.tiles[0].maps.device)
        for tile in self.tiles:
            canvas.add(tile.place, tile.candidates)
        return canvas

    def detections(self) -> Detections:
        return self.canvas().detections(self.inference.classes)

    def outlines_at(self, point: Sequence[float]) -> list[Detections]:
        """Up to three different outlines of the oyster at this (x, y) pixel, the likeliest first. Each stands alone."""
        return outlines_at(point, self.shape, [(tile.place, tile.maps) for tile in self.tiles], self.inference)


def see_tiles(
    predictor: TilePredictor, places: Sequence[PyramidTile], cut: Callable[[int, tuple[int, int]], Tensor], most: int
) -> list[SeenTile]:
    """In batches of up to `most` tiles of one size. `cut` gives the tile with some number, resized to some size."""
    alike = defaultdict(list)
    for number, place in enumerate(places):
        alike[place.sizes].append(number)
    batches = [numbers[start : start + most] for numbers in alike.values() for start in range(0, len(numbers), most)]

    @torch.no_grad()
    def see(batch: Sequence[int]) -> Iterable[tuple[int, SeenTile]]:
        views = (torch.stack([cut(number, size) for number in batch]) for size in places[batch[0]].sizes)
        maps = predictor([view.to(predictor.encoder.device) for view in views])
        found = [Candidates(*one) for one in zip(*candidates_in(maps), strict=True)]
        return [(number, SeenTile(places[number], maps[0][n], found[n])) for n, number in enumerate(batch)]

    with side_by_side(see, batches) as results:
        seen = {number: tile for batch in results for number, tile in batch}
    return [seen[number] for number in range(len(places))]


def encode(
    predictor: TilePredictor, inference: Inference, images: Sequence[np.ndarray], oyster_px: float | None, most: int
) -> list[EncodedPicture]:
    """The tiles of all the pictures share batches."""
    pyramids = [pyramid(image.shape, inference, predictor.encoder.patch, oyster_px) for image in images]
    places = [place for tiles in pyramids for place in tiles]
    windows = [image[place.window] for image, tiles in zip(images, pyramids, strict=True) for place in tiles]
    seen = iter(see_tiles(predictor, places, lambda n, size: torch.from_numpy(resized(windows[n], *size)), most))
    return [
        EncodedPicture(image.shape[:2], [next(seen) for _ in tiles], inference)
        for image, tiles in zip(images, pyramids, strict=True)
    ]
