import numpy as np
import pytest

from oysterforge.shared.distortion import BarrelDistortion
from oysterforge.shared.labels import describe_instances
from oysterforge.shared.optics import Optics, blurred
from oysterforge.shared.settings import Settings
from oysterforge.shared.view import pixel_centres
from oysterforge.shared.water import Conditions, submerge


def seen_through(water_type, distance, turbidity=0):
    """The colours of a black and a white square."""
    changes = {"water.type": water_type, "water.turbidity": turbidity, "water.particles": 0, "water.caustics": 0}
    rng = np.random.default_rng(0)
    conditions = Conditions.draw(Settings().changed(changes | {"water.lamp_share": 0}).water, rng)
    colour = np.zeros((8, 8, 3), np.float32)
    colour[:, 4:] = 1
    picture = submerge(colour, np.broadcast_to([0.0, 0, -distance], (8, 8, 3)), np.zeros(3), conditions, rng)
    return picture[0, 0], picture[0, -1]


def test_air_changes_nothing():
    np.testing.assert_array_equal(seen_through("air", 5, turbidity=3), [np.zeros(3), np.ones(3)])


def test_the_ocean_is_blue_and_an_estuary_is_not():
    assert seen_through("ocean", 2)[1].argmax() == 2 and seen_through("estuary", 2)[1].argmin() == 2


def test_turbidity_fades_contrast_exponentially():
    def contrast(turbidity):
        black, white = seen_through("coast", 2, turbidity)
        return white - black

    np.testing.assert_allclose(contrast(0.5) / contrast(0), np.exp(-1), rtol=1e-4)


@pytest.mark.parametrize("k", [0, 0.001, 0.1, 0.5])
def test_distortion_moves_colour_and_labels_alike(k):
    lens, pixels = BarrelDistortion(k, 60, 40), pixel_centres(60, 40)
    np.testing.assert_allclose(lens.from_pinhole(lens.to_pinhole(pixels)), pixels, atol=1e-3)
    colour, columns, rows = lens.distort(np.dstack([pixels, pixels[..., :1]]), pixels[..., 0], pixels[..., 1])
    np.testing.assert_allclose(colour[..., :2], lens.to_pinhole(pixels), atol=1e-3)
    assert np.abs(np.dstack([columns, rows]) - colour[..., :2]).max() <= 0.501


def test_blur_moves_nothing():
    dot = np.zeros((41, 41, 3), np.float32)
    dot[20, 20] = 1
    spread = blurred(dot, 2, (7, -4))[..., 0]
    assert spread.max() < 0.05
    np.testing.assert_allclose((spread[..., None] * pixel_centres(41, 41)).sum((0, 1)), 20.5, rtol=1e-5)


def test_the_camera_reaches_the_set_colour_brightness_and_contrast():
    changes = {"water.type": "custom", "water.colour": (0.3, 0.5, 0.4), "camera.brightness": 0.45}
    rng = np.random.default_rng(0)
    optics = Optics.draw(Settings().changed(changes | {"camera.contrast": 0.1, "camera.noise": 0}), rng)
    light = np.linspace(3, 9, 64, dtype=np.float32)[:, None, None] * np.ones((64, 64, 3), np.float32)
    picture = optics.develop(light, np.ones((64, 64), np.float32), rng)[0] / 255
    np.testing.assert_allclose(picture.mean((0, 1)), (0.3, 0.5, 0.4), atol=0.04)
    assert picture.mean(2).std() == pytest.approx(0.09, abs=0.015)


def test_boxes_and_areas():
    instances = np.zeros((5, 6), np.uint16)
    assert describe_instances(instances) == []
    instances[1:3, 2:5], instances[4, 0], instances[0, 5] = 7, 300, 300
    expected = [{"id": 7, "box": [2, 1, 3, 2], "area": 6}, {"id": 300, "box": [0, 0, 6, 5], "area": 2}]
    assert describe_instances(instances) == expected
