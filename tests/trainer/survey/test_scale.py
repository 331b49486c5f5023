from itertools import product

import cv2
import numpy as np
import pytest
from PIL import Image
from pytest import approx

from oysterforge.shared.errors import UserError
from oysterforge.trainer.data.images import write_image
from oysterforge.trainer.data.pixels import Size
from oysterforge.trainer.survey.camera.geometry import as_complex
from oysterforge.trainer.survey.camera.masks import read_ignore_mask
from oysterforge.trainer.survey.camera.rectifier import Camera
from oysterforge.trainer.survey.camera.scale import Scale
from oysterforge.trainer.survey.footage import Photos
from oysterforge.trainer.survey.mapping.observations import observations_in

SIZE = Size(240, 320)


@pytest.mark.parametrize(("tilt", "distortion"), [(0, 0), (30, 0.1), (45, 0.4)])
def test_every_kind_of_scale_measures_the_seabed_alike(seabed, tilt, distortion):
    rectifier = Camera(seabed.field_of_view(distortion), False, tilt, distortion).rectifier(SIZE)
    ground = as_complex(seabed.rays(0, 0, tilt=tilt, distortion=distortion))
    middle = ground[119:121].mean(axis=0)
    ends = rectifier.from_picture(np.array([10.5 / 320 + 230.5j / 240, 250.5 / 320 + 90.5j / 240]))
    for scale in (
        Scale(altitude=0.5),
        Scale(frame_width=abs(middle[-1] - middle[0]) * 320 / 319),
        Scale(mm_per_pixel=1000 * abs(middle[160] - middle[159])),
    ):
        metres = scale.metres_per_pixel(rectifier)
        assert abs(ends[0] - ends[1]) * metres == approx(abs(ground[230, 10] - ground[90, 250]), rel=0.003)


@pytest.mark.parametrize("seed", range(5))
def test_picture_and_plan_are_each_others_inverse(seed):
    random = np.random.default_rng(seed)
    rectifier = Camera(random.uniform(30, 120), bool(seed % 2), random.uniform(0, 50), random.uniform(0, 1)).rectifier(
        SIZE
    )
    assert rectifier.from_picture(rectifier.to_picture(rectifier.probes)) == approx(rectifier.probes, abs=1e-3)
    assert max(map(rectifier.slant, rectifier.probes)) <= np.radians(60)


def test_a_flat_port_shrinks_the_footprint():
    in_water, in_air = (Camera(30, flat).rectifier(SIZE) for flat in (False, True))
    assert in_water.area * in_water.pixel**2 / (in_air.area * in_air.pixel**2) == approx(1.87, abs=0.03)
    edge = Camera(90, True).rectifier(SIZE)
    assert np.sin(edge.slant(edge.from_picture(np.array(1 + 0.5j)))) == approx(np.sin(np.radians(45)) / 1.34)


BAND = np.arange(240)[:, None].repeat(320, axis=1) < 40


@pytest.fixture
def read_mask(seabed, tmp_path):
    def read(pixels, name="mask.png"):
        write_image(tmp_path / "photo.png", seabed.photo(1, 1))
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / name)
        return read_ignore_mask(tmp_path / name, Photos("site", {"photo": tmp_path / "photo.png"}))

    return read


@pytest.mark.parametrize("paint", [[255] * 3, [1] * 3, [200, 0, 0], [0, 0, 0, 255], [255, 0, 0, 100]])
def test_masks_as_people_paint_them(read_mask, paint):
    assert np.array_equal(read_mask(BAND[..., None] * paint), BAND)


def test_masks_that_would_mislead_are_refused(read_mask, seabed):
    for pixels, message in (
        (255 * ~BAND, "leaves out 83%"),
        (0 * BAND, "leaves out 0%"),
        (255 * BAND[:180], "320 x 180"),
        (seabed.photo(1, 1), "looks like a photo"),
    ):
        with pytest.raises(UserError, match=message):
            read_mask(pixels)


def test_the_edge_rule_neither_adds_nor_loses_oysters(seabed):
    red = seabed.picture[..., 0].astype(int) - seabed.picture[..., 1] > 35
    shells, rectifier = cv2.connectedComponents(red.view(np.uint8))[1], Camera().rectifier(Size(100, 100))
    quadrats = [shells[top : top + 100, left : left + 100] for top, left in product(range(0, 1600, 100), repeat=2)]
    found = [observation for quadrat in quadrats for observation in observations_in(quadrat, rectifier)]
    assert len(found) > 1.4 * len(seabed.centres)
    assert sum(observation.inside for observation in found) == approx(len(seabed.centres), rel=0.02)


def test_only_whole_unhidden_shells_are_measured():
    instances = np.zeros(SIZE, np.int32)
    for label, centre in enumerate([(60, 60), (160, 60), (310, 120), (100, 170), (130, 170)], 1):
        cv2.ellipse(instances, centre, (40, 25), 0, 0, 360, label, -1)
    instances[:, 150:162] *= instances[:, 150:162] != 2  # Weed lies across the second.
    found = {observation.label: observation for observation in observations_in(instances, Camera().rectifier(SIZE))}
    assert [found[label].whole for label in (1, 2, 3, 4)] == [True, False, False, False]
