import re

import av
import cv2
import numpy as np
import pytest
from pytest import approx

from oysterforge.trainer.data.images import read_image, write_image
from oysterforge.trainer.survey.mapping import tracking
from oysterforge.trainer.survey.outputs import mosaic

OPEN_WATER = np.full((240, 320, 3), (60, 110, 100), np.uint8)


def line(*ys, x=1.0):
    return [(x, y) for y in ys]


def assert_true(summary, truth):
    count, area = truth
    assert summary["oysters"] == approx(count, abs=3)
    assert summary["area_m2"] == approx(area, rel=0.03)


def test_a_tilted_camera_that_hovers_turns_back_and_changes_height(seabed, record, run, table, tmp_path):
    ys = 0.4, 0.5, 0.6, 0.6, 0.6, 0.5, 0.45, 0.55, 0.7, 0.8, 0.9, 0.8, 0.7
    path = [(1, y, 0.45 + 0.2 * (y - 0.4), 30 * (y - 0.4)) for y in ys]
    camera = {"tilt": 30, "distortion": 0.15}
    video = record(seabed.photo(*place, **camera) for place in path)
    (tmp_path / "log.csv").write_text("time,altitude\n" + "".join(f"{n / 4},{p[2]}\n" for n, p in enumerate(path)))
    lens = "--fov", seabed.field_of_view(0.15), "--fov-in", "water", "--tilt", 30, "--distortion", 0.15
    summary = run(video, "--altitude", tmp_path / "log.csv", *lens, overlay=True)

    assert_true(summary, seabed.truth(path, **camera))
    assert summary["shell_height_mm"]["median"] == approx(60, rel=0.04)
    assert summary["cover"] == approx(summary["density_per_m2"]["value"] * np.pi / 4 * 0.06 * 0.042, rel=0.15)
    assert (summary["segments"], summary["warnings"]) == (1, [])

    out = tmp_path / "out"
    oysters, frames = table(out / "oysters.csv"), table(out / "frames.csv")
    assert sum(int(row["counted"]) for row in oysters) == summary["oysters"]
    assert sum(bool(row["shell_height_mm"]) for row in oysters) == sum(summary["shell_height_mm"]["bins"])
    assert sum(int(row["new_oysters"] or 0) for row in frames) == summary["oysters"]
    assert sum(float(row["new_area_m2"] or 0) for row in frames) == approx(summary["area_m2"], abs=0.002)
    assert frames[3]["status"] == frames[4]["status"] == "repeat"
    with av.open(out / "overlays/dive.mp4") as overlay:
        assert [round(frame.time * 4) for frame in overlay.decode(video=0)] == list(range(len(path)))
    assert read_image(out / "mosaics/dive-001-density.jpg").size

    page = (out / "report.html").read_text(encoding="utf-8")
    assert "per m², not yet reviewed</h1>" in page and "off by 40%" in page and "It counts what is red." in page
    assert "Chesapeake" not in page and summary["share_of_area_above"] is None
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)', page))


def test_a_dropout_is_bridged_and_a_jump_starts_a_segment(seabed, record, run, table, tmp_path):
    first, second, far = line(0.4, 0.5, 0.6), line(0.7, 0.8), line(2.0, 2.1, 2.2)
    spoilt = [cv2.blur(seabed.photo(1, 0.65), (13, 13)), OPEN_WATER, OPEN_WATER]
    pictures = [seabed.photo(*place) for place in first + second + far]
    summary = run(record([*pictures[:3], *spoilt, *pictures[3:]]), "--frame-width", 0.5)
    assert_true(summary, seabed.truth(first + second + far))
    assert summary["frames"]["skipped"] == {
        "blurred": 1,
        "featureless": 2,
        "unplaced": 0,
        "no altitude": 0,
        "no quadrat": 0,
    }
    assert [start["seconds"] for start in summary["dives"][0]["segment_starts"]] == [0, 2]
    assert any("2 segments" in warning for warning in summary["warnings"])


def test_segments_are_joined_when_the_camera_comes_back(seabed, record, run, model):
    path = line(0.4, 0.5, 1.0, 0.9, 0.8, 0.7, 0.6, 0.5)
    summary = run(record(seabed.photo(*place) for place in path), "--mm-per-pixel", 500 / 320)
    assert model.oyster_share == approx(0.08 / 0.5, rel=0.01)
    assert summary["segments"] == 1
    assert_true(summary, seabed.truth(path))


def test_overlapping_lanes_are_counted_once_on_several_sheets(seabed, record, run, tmp_path, monkeypatch):
    monkeypatch.setattr(mosaic, "_LONGEST", 450)
    path = line(0.4, 0.53, 0.66, 0.79, 0.92) + line(0.92, x=1.17) + line(0.92, 0.79, 0.66, 0.53, 0.4, x=1.34)
    summary = run(record(seabed.photo(*place) for place in path), "--frame-width", 0.5)
    assert_true(summary, seabed.truth(path))
    assert len(list((tmp_path / "out/mosaics").glob("*-00?.jpg"))) > 1


def test_a_narrow_strip_beside_the_way_back_is_surveyed(seabed, record, run):
    path = line(0.4, 0.53, 0.66, 0.79, 0.92) + line(0.92, 0.79, 0.66, 0.53, 0.4, x=1.1)
    assert_true(run(record(seabed.photo(*place) for place in path), "--frame-width", 0.5), seabed.truth(path))


def test_fast_video_is_looked_at_more_closely(seabed, record, run):
    path = line(*[0.4] * 16, *np.arange(0.4, 1.2, 0.06))
    summary = run(record((seabed.photo(*place) for place in path), rate=30), "--frame-width", 0.5)
    assert summary["segments"] == 1 and summary["frames"]["all"] == len(path)
    assert summary["frames"]["counted"] < 10
    assert_true(summary, seabed.truth(path))


@pytest.mark.parametrize("masked", [True, False])
def test_burnt_in_text_does_not_hold_the_camera_still(seabed, record, run, tmp_path, masked):
    path = line(0.4, 0.53, 0.66, 0.79)
    pictures = [seabed.photo(*place) for place in path]
    for picture in pictures:
        picture[:60] = 0
        for y, text in ((20, "ROV 7  DEPTH 3.2 m  HDG 184"), (50, "2024-06-01 Harris Creek #58")):
            cv2.putText(picture, text, (4, y), cv2.FONT_HERSHEY_SIMPLEX, 0.65, (255, 255, 255), 2)
    write_image(tmp_path / "mask.png", np.arange(120)[:, None].repeat(160, axis=1) < 30)
    summary = run(record(pictures), "--frame-width", 0.5, *["--ignore", tmp_path / "mask.png"] * masked)
    assert summary["segments"] == 1
    assert summary["area_m2"] == approx(seabed.truth(path, slice(60 * masked, None))[1], rel=0.03)
    if masked:
        assert_true(summary, seabed.truth(path, slice(60, None)))


def test_a_wrong_tilt_is_noticed(seabed, record, run):
    video = record(seabed.photo(*place, tilt=25) for place in line(*np.arange(0.3, 1.6, 0.13)))
    summary = run(video, "--altitude", 0.5, "--fov", seabed.field_of_view(), "--fov-in", "water", "--tilt", 0)
    (angle,) = re.findall(r"tilt seems about (\d+)°", " ".join(summary["warnings"]))
    assert int(angle) == approx(25, abs=6)


def test_a_stopped_survey_resumes_to_the_same_result(seabed, record, run, model, tmp_path, monkeypatch):
    video = record(seabed.photo(*place) for place in line(0.4, 0.46, 0.53, 0.6, 0.66, 0.6, 0.73, 0.8))
    whole = run(video, "--frame-width", 0.5, out=tmp_path / "whole")
    keyframes, model.calls, model.stop_at = model.calls, 0, 3

    advance, times = tracking._Tracker.advance, []

    def stopping(tracker, shots):
        times.append(shots[0].time)
        advance(tracker, shots)
        if len(times) == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(tracking._Tracker, "advance", stopping)
    for _ in ("while following the camera", "while finding oysters"):
        with pytest.raises(SystemExit):
            run(video, "--frame-width", 0.5)
    assert run() == whole
    assert times.count(0) == 1 and model.calls == keyframes + 1
    for name in ("oysters.csv", "frames.csv"):
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


def test_footage_without_seabed_is_refused_and_leaves_the_folder_free(seabed, record, refusal, run, tmp_path):
    assert "no seabed" in refusal("survey", record([OPEN_WATER] * 4, "water.mp4"), "--out", tmp_path / "out")
    summary = run(tmp_path / "water.mp4", record([seabed.photo(1, 1)] * 3), "--frame-width", 0.5)
    assert [dive["area_m2"] for dive in summary["dives"]] == [0, approx(0.5 * 0.375, rel=0.01)]
    assert "water shows no seabed" in summary["warnings"][0]
