"""Work within an object's window gives the pixels that work on the whole image does."""

import numpy as np
import pytest
from pycocotools import mask as coco_mask

from oysterforge.trainer.data.pixels import Size
from oysterforge.trainer.labels import rle
from oysterforge.trainer.labels.shapes import Region, polygon, region_of


def painted(shape, size):
    canvas = np.zeros(size, np.uint8)
    shape.paint(canvas, 1)
    return canvas


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.99, 1])
def test_runs_agree_with_pycocotools(share):
    random = np.random.default_rng(0)
    for _ in range(30):
        size = Size(*random.integers(1, 200, 2).tolist())
        mask = (random.random(size) < share).astype(np.uint8)
        mask[:, : random.integers(size.width)] *= random.integers(2, dtype=np.uint8)
        counts = coco_mask.encode(np.asfortranarray(mask))["counts"].decode()
        assert rle.to_coco(Region("", mask).cropped(), size) == counts
        assert np.array_equal(painted(rle.from_coco("", counts, size), size), mask)


def test_an_outline_has_the_same_pixels_in_its_window():
    random, size = np.random.default_rng(0), Size(90, 120)
    for _ in range(300):
        outline = polygon("", random.uniform(-30, 150, 2) + random.normal(0, 20, (random.integers(3, 9), 2)))
        assert np.array_equal(painted(region_of(outline, size), size), painted(outline, size))
