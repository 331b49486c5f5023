import json

import cv2
import numpy as np
import pytest
from mishaps import finishes_as_if_unbroken

from oysterforge.shared.dataset import DatasetFolder
from oysterforge.shared.errors import UserError
from oysterforge.trainer.cli import main
from oysterforge.trainer.commands.options import seconds
from oysterforge.trainer.data.frames import extract_frames
from oysterforge.trainer.data.images import find_images, read_image


def times_in(folder):
    return [frame["seconds"] for frame in json.loads((folder / "frames.json").read_bytes())["frames"]]


@pytest.fixture(scope="module")
def seabed(texture):
    ground = texture(160, 9000)
    return lambda left: ground[20:140, left : left + 160]


@pytest.fixture(scope="module")
def transect(film, seabed, tmp_path_factory):
    """30 seconds, of which the first 5 show open water, and after them every other second is blurred."""
    pictures = [np.full((120, 160, 3), 70, np.uint8)] * 50 + [seabed(index * 30) for index in range(250)]
    pictures = [cv2.blur(picture, (9, 5)) if index // 10 % 2 else picture for index, picture in enumerate(pictures)]
    return film(tmp_path_factory.mktemp("footage") / "dive 1.mp4", pictures)


@pytest.mark.parametrize("count", [5, 16])  # Few enough for keyframes to do, and too many.
def test_frames_are_sharp_and_spread(transect, seabed, tmp_path, count):
    paths = extract_frames([transect], tmp_path, count)
    times = times_in(tmp_path)
    assert paths == list(find_images(tmp_path).values())
    assert len(times) == count
    assert all(time >= 5 and int(time + 0.01) % 2 == 0 for time in times)
    assert np.diff([5, *times, 30]).max() < 2 * 30 / count + 1
    for path, time in zip(paths, times, strict=True):
        assert np.abs(read_image(path).astype(int) - seabed((round(time * 10) - 50) * 30)).mean() < 6


def test_hovering_and_coming_back_give_no_duplicates(film, seabed, tmp_path, caplog):
    drift = np.random.default_rng(0).integers(0, 12, 100)
    places = np.repeat([0, 400, 800, 1200, 0], 20)
    pictures = [cv2.putText(seabed(left).copy(), "3.2 m", (2, 14), 0, 0.5, (255,) * 3) for left in places + drift]
    extract_frames([film(tmp_path / "a.mkv", pictures)], tmp_path / "out", 20)
    assert sorted(places[round(time * 10)] for time in times_in(tmp_path / "out")) == [0, 400, 800, 1200]
    assert "found 4 of 20" in caplog.text


def test_a_long_noisy_descent_is_neither_picked_nor_the_standard_of_sharpness(film, seabed, tmp_path):
    water = np.random.default_rng(0).normal(70, 8, (40, 120, 160, 1)).repeat(3, axis=3).astype(np.uint8)
    extract_frames([film(tmp_path / "a.mp4", [*water, *(seabed(n * 90) for n in range(20))])], tmp_path / "out", 6)
    assert len(times_in(tmp_path / "out")) == 6
    assert min(times_in(tmp_path / "out")) >= 4


def test_start_and_end_on_the_command_line(transect, tmp_path):
    main(["frames", str(transect.parent), "--out", str(tmp_path), "--count", "4", "--start", "0:12", "--end", "-9"])
    assert len(times_in(tmp_path)) == 4
    assert all(12 <= time < 21 for time in times_in(tmp_path))
    assert [seconds(text) for text in ("90", "1:30", "1:01:30.5", "-0:30")] == [90, 90, 3690.5, -30]


def test_a_second_run_resumes_or_extends(transect, tmp_path):
    first = {path: path.read_bytes() for path in extract_frames([transect], tmp_path, 4)}
    next(iter(first)).unlink()
    assert {path: path.read_bytes() for path in extract_frames([transect], tmp_path, 4)} == first
    more = extract_frames([transect], tmp_path, 8)
    assert len(more) == len(find_images(tmp_path)) == 8
    assert set(first) < set(more)
    with pytest.raises(UserError, match="started with --count 8"):
        extract_frames([transect], tmp_path, 4)
    with pytest.raises(UserError, match="start was None"):
        extract_frames([transect], tmp_path, 8, start=3)


def test_footage_with_nothing_to_pick_is_refused_and_leaves_the_folder_free(transect, tmp_path):
    with pytest.raises(UserError, match=r"leave nothing of dive 1 \(30\.0 s long\)"):
        extract_frames([transect], tmp_path, 3, start=40)
    with pytest.raises(UserError, match="open water"):
        extract_frames([transect], tmp_path, 3, end=4)
    assert len(extract_frames([transect], tmp_path, 3)) == 3


def test_picking_frames_survives_mishaps(transect, tmp_path):
    finishes_as_if_unbroken(lambda out: ["frames", transect, "--out", out, "--count", 12], tmp_path)


def test_a_foreign_or_busy_folder_is_left_alone(transect, put, tmp_path, refusal):
    own = put("mine/notes.txt", "mine")
    assert "other files" in refusal("frames", transect, "--out", own.parent)
    assert list(own.parent.iterdir()) == [own]
    with DatasetFolder(tmp_path / "busy").locked():
        assert "in use" in refusal("frames", transect, "--out", tmp_path / "busy")
