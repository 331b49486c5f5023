import json
import random
from contextlib import suppress
from dataclasses import asdict

import cv2
import numpy as np
import pytest
import yaml

from oysterforge.shared.errors import UserError
from oysterforge.shared.lens import BOOST, GOPRO_WIDE, Lens
from oysterforge.shared.lens_profiles import load_lens

PINHOLE = Lens(640, 480, 520.5, 515.25, 322.5, 236.0, (-0.25, 0.08, 0.001, -0.002, 0.01))
FISHEYE = Lens(640, 480, 300.5, 301.25, 318.0, 242.5, (0.03, 0.06, -0.07, 0.03), "fisheye")


def random_lens(seed):
    rng = np.random.default_rng(seed)
    intrinsics = *rng.uniform(550, 900, 2), *rng.uniform(-20, 20, 2) + np.array([320, 240])
    if seed % 3 == 0:
        return Lens(640, 480, *intrinsics, tuple(rng.uniform(-0.05, 0.05, 4)), "fisheye")
    spreads = np.array([0.15, 0.03, 0.004, 0.004, 0.01, 0.05, 0.01, 0.01, 0.003, 0.001, 0.003, 0.001])
    return Lens(640, 480, *intrinsics, tuple(rng.uniform(-spreads, spreads)[: rng.choice([4, 5, 8, 12])]))


def opencv_pixels(lens, points):
    project = cv2.fisheye.projectPoints if lens.model == "fisheye" else cv2.projectPoints
    return project(points[None], np.zeros(3), np.zeros(3), lens.matrix, np.array(lens.distortion))[0].reshape(-1, 2)


@pytest.mark.parametrize("lens", [PINHOLE, FISHEYE, GOPRO_WIDE, *map(random_lens, range(20))])
def test_rays_and_pixels_agree_with_opencv(lens):
    rng = np.random.default_rng(0)
    pixels = np.vstack([rng.random((300, 2)), [(0, 0), (1, 1)]]) * (lens.width, lens.height) - 0.5
    pixels = np.vstack([pixels, (lens.cx, lens.cy)])
    rays = lens.unproject(pixels)
    assert np.allclose(np.linalg.norm(rays, axis=1), 1)
    points = rays * rng.uniform(0.1, 9, (len(rays), 1))
    assert np.abs(opencv_pixels(lens, points) - pixels).max() < 1e-3
    assert np.abs(lens.project(points) - opencv_pixels(lens, points)).max() < 1e-6


def test_any_leading_shape_is_kept():
    assert PINHOLE.unproject(np.zeros((4, 5, 2))).shape == (4, 5, 3)
    assert PINHOLE.project(np.zeros((0, 3))).shape == (0, 2)
    assert PINHOLE.project((0, 0, 1)).tolist() == [PINHOLE.cx, PINHOLE.cy]


def test_what_the_lens_cannot_see_is_nan_and_never_folds_into_the_picture():
    barrel = Lens(640, 480, 500, 500, 320, 240, (-0.3,))
    folded = np.array([[1.8, 0, 1.0]])
    assert abs(opencv_pixels(Lens(**asdict(barrel) | {"distortion": (-0.3, 0, 0, 0)}), folded)[0, 0] - 320) < 320
    assert np.isnan(barrel.project([*folded, (0, 0, -1)])).all()
    assert np.isnan(barrel.unproject([(900, 240), (np.nan, 0)])).all()


@pytest.mark.parametrize("lens", [PINHOLE, FISHEYE])
def test_resizing_and_cropping_move_pixels_as_they_move_the_picture(lens):
    pixels = np.array([(100.0, 90.0), (400, 300)])
    rays = lens.unproject(pixels)
    assert np.allclose(lens.resized(320, 240).project(rays), (pixels + 0.5) / 2 - 0.5, atol=1e-3)
    assert np.allclose(lens.resized(640, 360).project(rays), pixels - (0, 60), atol=1e-3)
    assert np.allclose(lens.cropped(0.5).project(rays), (pixels + 0.5 - (160, 120)) * 2 - 0.5, atol=1e-3)


def test_fields_of_view():
    assert Lens.from_field_of_view(300, 200, 70).field_of_view == pytest.approx(70)
    assert 115 < GOPRO_WIDE.field_of_view < 121
    assert GOPRO_WIDE.cropped(BOOST).field_of_view < 92


@pytest.mark.parametrize(
    "change", [{"fx": 0}, {"cy": np.nan}, {"model": "omni"}, {"model": "fisheye"}, {"distortion": (0.1,) * 14}]
)
def test_an_impossible_lens_is_refused(change):
    with pytest.raises(UserError):
        Lens(**asdict(PINHOLE) | change)


@pytest.mark.parametrize("suffix", ["yml", "xml", "json"])
@pytest.mark.parametrize("lens", [PINHOLE, FISHEYE])
def test_files_that_opencv_writes(tmp_path, lens, suffix):
    path = tmp_path / f"camera.{suffix}"
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    storage.write("calibration_time", "Mon 04 Jan 10:11:12")
    storage.write("image_width", lens.width)
    storage.write("image_height", lens.height)
    storage.write("fisheye_model", int(lens.model == "fisheye"))
    storage.write("camera_matrix", lens.matrix)
    storage.write("distortion_coefficients", np.array(lens.distortion)[:, None])
    storage.write("extrinsic_parameters", np.ones((3, 6)))
    storage.release()
    assert load_lens(str(path)) == lens


def ros(lens, model):
    return {
        "image_width": lens.width,
        "image_height": lens.height,
        "camera_matrix": {"rows": 3, "cols": 3, "data": lens.matrix.ravel().tolist()},
        "distortion_model": model,
        "distortion_coefficients": {"rows": 1, "cols": len(lens.distortion), "data": list(lens.distortion)},
        "projection_matrix": {"rows": 3, "cols": 4, "data": [1.0] * 12},
    }


def kalibr(lens):
    return {
        "camera_model": "pinhole",
        "intrinsics": [lens.fx, lens.fy, lens.cx, lens.cy],
        "distortion_model": "equidistant",
        "distortion_coeffs": list(lens.distortion),
        "resolution": [lens.width, lens.height],
    }


GYROFLOW = {
    "calib_dimension": {"w": 640, "h": 480},
    "input_horizontal_stretch": 1.0,
    "distortion_model": None,
    "fisheye_params": {"camera_matrix": FISHEYE.matrix.tolist(), "distortion_coeffs": FISHEYE.distortion},
}
TUTORIAL = {"mtx": PINHOLE.matrix.tolist(), "dist": [list(PINHOLE.distortion)], "image_size": [640, 480]}


@pytest.mark.parametrize(
    ("text", "lens"),
    [
        (yaml.safe_dump(ros(PINHOLE, "plumb_bob")), PINHOLE),
        (yaml.safe_dump(ros(FISHEYE, "equidistant"), default_flow_style=None), FISHEYE),
        (yaml.safe_dump(ros(FISHEYE, "equidistant"), default_flow_style=True).strip("{}\n"), FISHEYE),
        (yaml.safe_dump({"cam0": kalibr(FISHEYE), "cam1": kalibr(GOPRO_WIDE)}), FISHEYE),
        (yaml.safe_dump(TUTORIAL), PINHOLE),
        (json.dumps(TUTORIAL), PINHOLE),
        (json.dumps(GYROFLOW), FISHEYE),
        (json.dumps(asdict(FISHEYE)), FISHEYE),
        ("# Camera list\n1 OPENCV_FISHEYE 640 480 300.5 301.25 318.5 243 0.03 0.06 -0.07 0.03\n", FISHEYE),
        ("1 SIMPLE_RADIAL 640 480 500 320 240 0.1", Lens(640, 480, 500, 500, 319.5, 239.5, (0.1,))),
    ],
)
def test_other_tools_files_as_windows_saves_them(tmp_path, text, lens):
    path = tmp_path / "profile"
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load_lens(path) == lens


def test_numpy_archives(tmp_path):
    np.savez(tmp_path / "camera.npz", **TUTORIAL)
    assert load_lens(tmp_path / "camera.npz") == PINHOLE


def test_a_measured_gopro(real_data):
    lens = load_lens(real_data / "footage" / "gopro-coral-lens.json")
    assert (lens.width, lens.height, lens.cx, lens.cy) == (1920, 1080, 959.5, 539.5)
    assert lens.distortion == pytest.approx((0.36223, 0.24770), abs=1e-5)


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("", "camera_matrix"),
        ("{", "cannot be read"),
        ("<opencv_storage>", "cannot be read"),
        (json.dumps(TUTORIAL | {"image_size": None}), "image_width"),
        (json.dumps(TUTORIAL | {"image_size": [320, 200]}), "principal point"),
        (json.dumps({key: TUTORIAL[key] for key in ("mtx", "image_size")}), "as zeros"),
        (json.dumps(TUTORIAL | {"dist": FISHEYE.distortion}), "Add distortion_model"),
        (json.dumps(GYROFLOW | {"digital_lens": "gopro_superview"}), "SuperView"),
        (json.dumps(GYROFLOW | {"distortion_model": "poly5"}), "poly5"),
        (yaml.safe_dump(kalibr(FISHEYE) | {"camera_model": "omni"}), "omni"),
        ("1 FOV 640 480 1 1 1 1 1", "FOV"),
    ],
)
def test_a_profile_that_cannot_be_used_is_named_with_the_remedy(tmp_path, text, remedy):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(UserError, match=rf"bad\.json.*{remedy}"):
        load_lens(tmp_path / "bad.json")


def test_damaged_profiles_give_a_lens_or_a_plain_error(tmp_path):
    dice, path = random.Random(0), tmp_path / "profile"
    texts = yaml.safe_dump(ros(PINHOLE, "plumb_bob")), json.dumps(GYROFLOW), "1 RADIAL 640 480 500 320 240 0.1 0"
    for _ in range(600):
        letters = list(dice.choice(texts))
        for _ in range(dice.randint(1, 3)):
            letters[dice.randrange(len(letters))] = dice.choice(["", *'\n\0,:"[]{}-0 ', "1e999"])
        path.write_text("".join(letters))
        with suppress(UserError):
            assert np.isfinite(load_lens(path).matrix).all()
