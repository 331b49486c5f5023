"""A labelled set as torchvision's detection models take it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torchvision import tv_tensors

from .objects import GREY, area_to_hide, objects_of
from .sample import Sample
from .shapes import IGNORE, Box, Outline, Region, clipped_bounds, region_of


class DetectionDataset(torch.utils.data.Dataset[tuple[torch.Tensor, dict[str, Any]]]):
    """Pairs of a (3, H, W) float image from 0 to 1 and its target, which torchvision's v2 transforms take too.

    A target has `boxes` (N, 4) as left, top, right and bottom, `labels` (N,) that index `classes`, `area`, `iscrowd`,
    `image_id` and perhaps `masks` (N, H, W). These models cannot ignore a region, so such regions are painted grey.
    """

    def __init__(self, samples: Sequence[Sample], classes: Sequence[str], masks: bool) -> None:
        self.samples = samples
        self.classes = ["background", *classes]  # Its length is a model's `num_classes`.
        self.has_masks = masks

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, dict[str, Any]]:
        sample = self.samples[index]
        (shapes, size), pixels = sample.load_shapes(), sample.load_image()
        shapes = objects_of(shapes, size, self.classes if self.has_masks else ())
        if (hidden := area_to_hide(sample, shapes, size)) is not None:
            pixels = np.where(hidden[..., None], GREY, pixels)
        objects: list[Box | Region] = [
            region_of(shape, size) if isinstance(shape, Outline | Region) else shape
            for shape in shapes
            if shape.label != IGNORE and isinstance(shape, Box | Outline | Region)
        ]
        boxes = np.reshape([clipped_bounds(one, size) for one in objects], (-1, 4)).astype(np.float32)
        areas = [
            one.area if isinstance(one, Region) else np.prod(box[2:] - box[:2])
            for one, box in zip(objects, boxes, strict=True)
        ]
        target: dict[str, Any] = {
            "boxes": tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=(size.height, size.width)),  # pyright: ignore[reportCallIssue]
            "labels": torch.tensor([self.classes.index(one.label, 1) for one in objects], dtype=torch.int64),
            "area": torch.tensor(areas, dtype=torch.float32),
            "iscrowd": torch.zeros(len(objects), dtype=torch.int64),
            "image_id": index,
        }
        if self.has_masks:
            masks = np.zeros((len(objects), *size), np.uint8)
            for one, mask in zip(objects, masks, strict=True):
                one.paint(mask, 1)
            target["masks"] = tv_tensors.Mask(masks)
        return tv_tensors.Image(torch.tensor(pixels).permute(2, 0, 1) / 255), target
