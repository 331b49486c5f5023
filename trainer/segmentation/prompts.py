"""Outlines for oysters that were labelled with a point, a line or a box, from a model's own proposals."""

from collections.abc import Sequence

import numpy as np

from ..labels.sample import Sample
from ..labels.shapes import IGNORE, Box, Mark, Region, Shape
from .segmenter import Segmenter

LEAST_BOX_IOU = 0.5  # Between a box and the bounds of the outline that replaces it.


def with_outlines(sample: Sample, model: Segmenter) -> Sample:
    """A prompt that no proposal fits stays as it is, and so is ignored in training."""
    if not (prompts := sample.load_prompts()):
        return sample
    picture = model.encode(sample.load_image())
    found = picture.detections().instances
    shapes = [shape for shape in sample.load_shapes()[0] if shape.label == IGNORE or not isinstance(shape, Box | Mark)]
    centres = np.array([prompt.centre for prompt in prompts]).astype(int).clip(0, np.array(found.shape[::-1]) - 1)
    for prompt, (x, y) in zip(prompts, centres, strict=True):
        masks = [found == found[y, x]] if found[y, x] else []
        masks += [one.instances > 0 for one in picture.outlines_at((x, y))]
        if isinstance(prompt, Mark):  # An outline around two points is around two oysters.
            masks = [mask for mask in masks if mask[centres[:, 1], centres[:, 0]].sum() <= 1]
        shapes.append(_best_outline(prompt, masks))
    return sample.with_shapes(shapes)


def _best_outline(prompt: Box | Mark, masks: Sequence[np.ndarray]) -> Shape:
    regions = [Region(prompt.label, mask, attributes=prompt.attributes).cropped() for mask in masks]
    if isinstance(prompt, Box):
        regions.sort(key=lambda region: -_box_iou(region.bounds, prompt.bounds))
        regions = [region for region in regions if _box_iou(region.bounds, prompt.bounds) >= LEAST_BOX_IOU]
    return regions[0] if regions else prompt


def _box_iou(first: np.ndarray, second: np.ndarray) -> float:
    shared = np.prod((np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])).clip(min=0))
    return float(shared / (np.prod(first[2:] - first[:2]) + np.prod(second[2:] - second[:2]) - shared))
