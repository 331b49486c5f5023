import numpy as np
import pytest

from oysterforge.shared.settings import Labels
from oysterforge.shared.visibility import outline_contrasts, verdict

PLAIN = {"state": "live", "area": 400, "visible": 0.6, "contrast": 20}


def discs(width, steps, noise=0):
    """A row of discs, each so many grey levels brighter than the ground."""
    y, x = (np.mgrid[: width // 2, :width] + 0.5) / width
    instances = sum(n * (np.hypot(x - n / (len(steps) + 1), y - 0.25) < 0.08) for n in range(1, len(steps) + 1))
    grey = 100 + np.array([0, *steps])[instances]
    image = grey[..., None] + np.random.default_rng(0).normal(0, noise, (*grey.shape, 3))
    return image.round().astype(np.uint8), instances.astype(np.uint16)


@pytest.mark.parametrize("width", [200, 256, 512, 1100])
def test_contrast_is_the_step_across_the_outline_at_any_size(width):
    assert outline_contrasts(*discs(width, [0, 4, -40]))[1:] == pytest.approx([0, 3, 30], rel=0.1, abs=0.01)


def test_sensor_noise_does_not_pass_for_contrast():
    assert outline_contrasts(*discs(256, [0], noise=4))[1] < Labels().min_contrast / 2


def test_an_oyster_as_bright_as_the_ground_shows_by_its_shading():
    image, instances = discs(256, [0])
    image[:64][instances[:64] > 0], image[64:][instances[64:] > 0] = 120, 80
    assert outline_contrasts(image, instances)[1] > 10


def test_an_oyster_that_fills_the_frame_shows_by_its_texture():
    image, instances = discs(256, [60])
    assert outline_contrasts(image, np.ones_like(instances))[1] > Labels().min_contrast


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "label"),
        ({"contrast": 1.9}, "background"),
        ({"contrast": 3}, "ignored"),
        ({"area": 20}, "ignored"),
        ({"visible": 0.05}, "ignored"),
        ({"area": 20, "contrast": 1}, "background"),
        ({"state": "empty"}, "background"),
    ],
)
def test_the_label_rule_is_the_same_at_any_size(changes, expected):
    oyster = PLAIN | changes
    for zoom in (0.5, 1, 7.5):
        assert verdict(oyster | {"area": oyster["area"] * zoom**2}, Labels(empty=False), 256 * zoom) == expected
