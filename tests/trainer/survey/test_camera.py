"""Lenses, tilt, scale, haze and quadrats, each against the known seabed."""

import json
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image
from pytest import approx
from red_shells import RedShells

from oysterforge.shared.errors import UserError
from oysterforge.shared.files import read_json, write_json
from oysterforge.trainer.data.images import read_image, write_image
from oysterforge.trainer.survey.camera.calibration import calibrate
from oysterforge.trainer.survey.camera.preview import ScalePreview
from oysterforge.trainer.survey.camera.quadrats import export_waiting, find_quadrat, read_clicked
from oysterforge.trainer.survey.camera.scale import Scale
from oysterforge.trainer.survey.camera.visibility import visible_ground
from oysterforge.trainer.survey.footage import open_footage
from oysterforge.trainer.survey.mapping.association import oysters_of
from oysterforge.trainer.survey.mapping.counting import Counting
from oysterforge.trainer.survey.mapping.pose_graph import optimise_poses
from oysterforge.trainer.survey.options import DiveOptions
from oysterforge.trainer.survey.store.dives import DiveStore

PATH = [(1.5, y) for y in np.arange(0.6, 1.3, 0.1)]
FISHEYE = [0.0342, 0.0677, -0.0741, 0.0299]


def footage_of(source):
    return open_footage([source], None, None, None)[0]


@pytest.fixture
def count(tmp_path):
    store = DiveStore(tmp_path / "dive.sqlite")

    def count(source, corners=None, **given):
        options = DiveOptions(**given)
        Counting.prepare(footage_of(source), options).run(store, RedShells(), corners)
        graph = optimise_poses(store, Scale.of(options))
        oysters = [oyster for oyster in oysters_of(store, graph) if oyster.is_counted]
        area = graph.footprints @ [new for new, _ in store.coverage().values()]
        length = np.median([oyster.length for oyster in oysters if oyster.length] or [0])
        return SimpleNamespace(store=store, graph=graph, oysters=len(oysters), area=area, length=length)

    yield count
    store.close()


def assert_true(found, truth, rel=0.03):
    assert found.oysters == approx(truth[0], abs=3, rel=rel)
    assert (found.area, found.length) == (approx(truth[1], rel=rel), approx(0.06, rel=0.05))


def as_gopro(seabed, in_water=True):
    """The seabed as a GoPro in Wide mode with HyperSmooth films it, by OpenCV's model and Snell's law."""
    focal = 0.4678 * 320 / 0.93
    pixels = np.dstack(np.meshgrid(np.arange(320.0), np.arange(240.0)))
    matrix = np.array([[focal, 0, 159.5], [0, focal, 119.5], [0, 0, 1]])
    rays = cv2.fisheye.undistortPoints(pixels.reshape(1, -1, 2), matrix, np.array(FISHEYE)).reshape(pixels.shape)
    radii = np.linalg.norm(rays, axis=2, keepdims=True)
    rays *= np.tan(np.arcsin(np.sin(np.arctan(radii)) / (1.34 if in_water else 1))) / radii
    filmed = object.__new__(type(seabed))
    filmed.__dict__.update(seabed.__dict__, rays=lambda x, y: ((x, y) + rays * (0.4, -0.4)).astype(np.float32))
    return filmed


@pytest.mark.parametrize("lens", ["named", "profile"])
def test_a_gopro_behind_a_flat_port(seabed, record, count, tmp_path, lens):
    gopro = as_gopro(seabed)
    parameters = {"camera_matrix": [[1796.4, 0, 1920], [0, 1796.4, 1080], [0, 0, 1]], "distortion_coeffs": FISHEYE}
    profile = {"calib_dimension": {"w": 3840, "h": 2160}, "fisheye_params": parameters}
    (tmp_path / "hero10.json").write_text(json.dumps(profile))
    given = {"lens": "gopro-wide-hypersmooth"}
    given = given if lens == "named" else {"lens": str(tmp_path / "hero10.json"), "crop": 0.93, "fov_in": "air"}
    found = count(record(gopro.photo(*place) for place in PATH), altitude=0.4, **given)
    assert_true(found, gopro.truth(PATH))
    assert DiveStore(found.store.path).camera.lens == found.store.camera.lens


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"fov": 118, "fov_in": "air"}, "usually a fisheye"),
        ({"fov": 90, "fov_in": "air", "altitude": 0.5}, "too little motion to tell"),
        ({"lens": "hero10.json", "altitude": 0.5}, "in air or in water"),
        ({"lens": "hero10.json", "fov_in": "air"}, "does not exist"),
        ({"lens": "gopro-wide", "distortion": 0.2}, "not allowed with --lens"),
        ({"two_points": (10, 10, 900, 10, 0.5)}, "outside the frame"),
        ({"two_points": (10, 10, 90, 10, 0.5, 7)}, "surveyed from 0 to 1"),
        ({"two_points": (10, 10, 11, 10, 0.5)}, "at least 5 pixels"),
    ],
)
def test_a_doubtful_camera_is_refused(seabed, count, tmp_path, given, message):
    write_image(tmp_path / "photo.png", seabed.photo(1, 1))
    with pytest.raises(UserError, match=message):
        count(tmp_path / "photo.png", **given)


@pytest.mark.parametrize(("tilt", "distortion", "turn"), [(0, 0, 0), (20, 0.25, 0), (45, 0, 0), (30, 0, 2)])
def test_tilt_and_distortion_come_from_the_motion(seabed, record, tilt, distortion, turn):
    """The camera also heaves and yaws, and one is mounted upside down."""
    path = [(x, y, 0.5 + 0.02 * np.sin(9 * y), 8 * np.sin(7 * y)) for x, y in PATH]
    video = record(np.rot90(seabed.photo(*place, tilt=tilt, distortion=distortion), turn).copy() for place in path)
    options = DiveOptions(fov=seabed.field_of_view(distortion), fov_in="water")
    camera, facts, notes, _ = calibrate(footage_of(video), options, None)
    assert (camera.tilt, camera.roll) == (approx(-tilt if turn else tilt, abs=1.5), 0)
    assert facts["tilt_estimated"] and any("barrel" in note for note in notes) == bool(distortion)


def test_a_fish_before_a_still_camera_gives_no_tilt(seabed, record):
    pictures = [seabed.photo(1, 1) for _ in PATH]
    for number, picture in enumerate(pictures):
        picture[80:150, 20 * number :][:, :110] = seabed.photo(2, 2)[:70, :110]
    assert not calibrate(footage_of(record(pictures)), DiveOptions(), None).facts["tilt_estimated"]


def test_oblique_footage_needs_no_tilt(seabed, record, count):
    video = record(seabed.photo(*place, tilt=30) for place in PATH)
    found = count(video, altitude=0.5, fov=seabed.field_of_view(), fov_in="water")
    assert_true(found, seabed.truth(PATH, tilt=30), rel=0.05)


def test_without_a_lens_footprints_stay_level_and_the_doubt_is_stated(seabed, record, count):
    found = count(record(seabed.photo(*place, tilt=40) for place in PATH), frame_width=0.65)
    assert found.graph.footprints[-1] == approx(found.graph.footprints[0], rel=0.04)
    assert "its lens is unknown" in found.store.camera_warnings()[0]


def test_two_points_on_one_frame_scale_a_dive_that_climbs(seabed, record, count):
    path = [(x, y, 0.4 + 0.025 * number) for number, (x, y) in enumerate(PATH)]
    video, ground = record(seabed.photo(*place, tilt=20) for place in path), seabed.rays(*path[5], tilt=20)
    metres = float(np.linalg.norm(ground[200, 60] - ground[90, 220]))
    given = {"two_points": (60.5, 200.5, 220.5, 90.5, metres, 1.25), "fov": seabed.field_of_view(), "fov_in": "water"}
    assert_true(count(video, tilt=20, **given), seabed.truth(path, tilt=20))

    preview = ScalePreview.of(footage_of(video), DiveOptions(tilt=20, **given), 1.25)
    assert preview.mm_per_pixel(101, 50.5) == approx(1000 * np.linalg.norm(ground[50, 101] - ground[50, 100]), rel=0.01)
    ends = [ground[int(y), int(x)] for x, y in preview.bar(160, 120, 0.3)]
    assert np.linalg.norm(ends[0] - ends[1]) == approx(0.3, rel=0.02)
    radii = [np.linalg.norm(ground[int(y), int(x)] - ground[60, 99]) for x, y in preview.circle(99.5, 60.5, 0.1)]
    assert radii == approx([0.05] * 32, abs=0.003) and preview.counted.all()


def hazy(photo, rows):
    """Water hides the top, with the noise that a sensor adds."""
    clear = np.clip((np.arange(240) - rows) / 10 + 0.5, 0, 1)[:, None, None]
    water = np.linspace(1.3, 1, 240)[:, None, None] * (60, 110, 100)
    noise = np.random.default_rng(0).normal(0, 2, photo.shape)
    return (photo * clear + water * (1 - clear) + noise).clip(0, 255).astype(np.uint8)


def test_haze_is_no_part_of_the_area(seabed, record, count):
    found = count(record(hazy(seabed.photo(*place), 100) for place in PATH), frame_width=0.5)
    assert_true(found, seabed.truth(PATH, slice(100, None)))
    assert found.store.camera_facts()["unseen_share"] == approx(100 / 240, abs=0.04)


def test_a_still_with_a_horizon_is_not_taken_for_level_in_silence(seabed, tmp_path):
    for rows, warnings in ((60, 1), (-20, 0)):
        write_image(tmp_path / "photo.png", hazy(seabed.photo(1, 1), rows))
        assert len(calibrate(footage_of(tmp_path / "photo.png"), DiveOptions(), None).warnings) == warnings


def test_faint_bare_ground_is_seabed_and_darkness_is_not(seabed):
    photo = seabed.photo(1, 1)[..., 1].astype(float)
    photo[:120] = 110 + (photo[:120] - 110) / 8
    assert visible_ground(photo).all()
    photo[:, :80] /= 40
    assert visible_ground(photo).mean() == approx(0.75, abs=0.03)


def test_real_open_water_is_left_out_and_real_sand_is_not(real_data):
    def visible(name):
        return visible_ground(cv2.cvtColor(read_image(real_data / "footage" / name), cv2.COLOR_RGB2GRAY))

    reef = visible("chesapeake-stills/reef-1.jpg")
    assert not reef[:4].any() and reef[len(reef) // 2 :].all()
    assert visible("skerki/ESC.970622_023824.0546.jpg").all()


@pytest.mark.parametrize("tags", [(1, 3, 8, 6, 3), (3,) * 5, (6,) * 5])
def test_exif_orientation_turns_neither_the_mask_nor_the_tilt(seabed, count, tmp_path, tags):
    mask, folder = np.arange(240)[:, None].repeat(320, axis=1) >= 190, tmp_path / "photos"
    folder.mkdir()
    for place, tag in zip(PATH, tags, strict=False):
        photo, exif = seabed.photo(*place, tilt=30), Image.Exif()
        photo[mask], exif[274] = seabed.photo(2.8, 2.8)[mask], tag  # The vehicle, with shells on it.
        Image.fromarray(photo).save(folder / f"{place[1]:.1f}.jpg", exif=exif, quality=95)
    write_image(tmp_path / "mask.png", mask)
    lens = {"fov": seabed.field_of_view(), "fov_in": "water", "tilt": 30}
    found = count(folder, altitude=0.5, ignore=str(tmp_path / "mask.png"), **lens)
    assert_true(found, seabed.truth(PATH[:5], slice(190), tilt=30))


def with_quadrat(photo, ground, centre, side=0.3, colour=(230, 230, 225), strings=0):
    """A frame of 2 cm bars that casts a shadow, and the number of pixels inside it."""
    offsets = ground - centre
    outwards = np.abs(offsets).max(axis=2) - side / 2
    bars = (outwards > 0) & (outwards < 0.02)
    photo = np.where(np.roll(bars, (4, 3), (0, 1))[..., None], photo * 0.6, photo)
    if strings:
        photo[(outwards < -0.005) & (np.abs((offsets / side + 0.5) * strings % 1 - 0.5).max(axis=2) > 0.475)] = 220
    photo[bars] = colour
    return cv2.GaussianBlur(photo, (0, 0), 0.6).astype(np.uint8), int(np.sum(outwards < 0))


@pytest.mark.parametrize(
    ("heading", "tilt", "colour", "strings"),
    [(0, 0, (230, 230, 225), 5), (35, 0, (20, 20, 20), 0), (10, 25, (220, 200, 30), 0)],
)
def test_a_quadrat_is_found_by_its_inner_corners(seabed, heading, tilt, colour, strings):
    view = 1, 1, 0.7, heading, tilt
    ground = seabed.rays(*view)
    photo, inside = with_quadrat(seabed.photo(*view), ground, ground[120, 160], colour=colour, strings=strings)
    assert cv2.contourArea(np.array(find_quadrat(photo), np.float32)) == approx(inside, rel=0.02)


def test_what_is_no_whole_square_frame_is_not_taken_for_one(seabed):
    photo, ground = seabed.photo(1, 1, 0.6), seabed.rays(1, 1, 0.6)
    assert not find_quadrat(photo)
    assert not find_quadrat(with_quadrat(photo, ground * (0.7, 1), (0.7, 1))[0])
    assert not find_quadrat(with_quadrat(photo, ground, (1, 1.15), strings=4)[0])


def shells_within(seabed, centre, side=0.3):
    return int(np.sum(np.abs(seabed.centres - centre).max(axis=1) < side / 2))


def test_quadrats_are_counted_inside_their_frames_and_a_missed_one_waits_for_clicks(seabed, count, tmp_path):
    """They overlap, so that a survey without quadrats would join them."""
    views, folder = [(1 + 0.1 * number, 1, 0.65, 12 * number, 5 * number) for number in range(5)], tmp_path / "site"
    centres = [seabed.rays(*view)[120, 160] for view in views]
    for number, (view, centre) in enumerate(zip(views, centres, strict=True)):
        photo = with_quadrat(seabed.photo(*view), seabed.rays(*view), centre)[0] if number else seabed.photo(*view)
        write_image(folder / f"q{number}.png", photo)
    shells = [shells_within(seabed, centre) for centre in centres]
    found = count(folder, quadrat=0.3)
    assert_true(found, (sum(shells[1:]), 4 * 0.09), rel=1e-6)
    assert export_waiting(found.store, footage_of(folder), tmp_path / "corners") == ["site-q0"]
    assert not read_clicked(tmp_path / "corners")

    half = 0.15 / 0.65 * 320
    clicks = [[160 + half * x, 120 + half * y] for x, y in ((1, 1), (-1, -1), (1, -1), (-1, 1))]
    file = tmp_path / "corners/site-q0.json"
    write_json(file, read_json(file) | {"shapes": [{"points": [click], "shape_type": "point"} for click in clicks]})
    clicked = count(folder, read_clicked(file.parent), quadrat=0.3)
    assert clicked.oysters - found.oysters == approx(shells[0], abs=1) and clicked.area == approx(5 * 0.09)
    assert [frame.name[-1] for frame in clicked.graph.keyframes] == list("12340")

    smaller = (np.array(clicks) - (160, 120)) / 4 + (160, 120)
    assert count(folder, {"site-q0": smaller.tolist()}, quadrat=0.3).oysters <= found.oysters + 1
    with pytest.raises(UserError, match="not those of a square"):
        count(folder, {"site-q0": [[10, 10], [300, 10], [300, 60], [10, 60]]}, quadrat=0.3)


def test_bars_that_an_unknown_fisheye_bows_are_straightened(seabed, count, tmp_path):
    gopro = as_gopro(seabed, in_water=False)
    write_image(tmp_path / "q.png", with_quadrat(gopro.photo(1, 1), gopro.rays(1, 1), (1, 1), side=0.6)[0])
    assert_true(count(tmp_path / "q.png", quadrat=0.6), (shells_within(seabed, (1, 1), 0.6), 0.36))
