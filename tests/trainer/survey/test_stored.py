"""Later releases must open stored surveys, without their footage or their model."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from pytest import approx
from red_shells import RedShells

from oysterforge.shared.errors import UserError
from oysterforge.shared.files import read_json, write_json
from oysterforge.trainer.survey.review.oysters import Oyster
from oysterforge.trainer.survey.review.session import Review
from oysterforge.trainer.survey.run import survey

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """In `corrected`, a video's frames come from LabelMe and the photos' counts from CVAT."""
    monkeypatch.chdir(shutil.copytree(FIXTURES / "format-1/surveys", tmp_path / "surveys"))
    return Path()


def test_frames_that_were_handed_out_can_still_be_corrected(command, table, tmp_path):
    out = shutil.copytree(FIXTURES / "format-1/survey", tmp_path / "survey")
    for number, file in enumerate(sorted((out / "check").glob("*.json"))):
        document = read_json(file)
        document["shapes"] += [{"label": "oyster", "points": [[80, 60]], "shape_type": "point"}] * 4
        write_json(file, document)
        command("survey", "--check", out / "check")
        assert (summary := read_json(out / "summary.json"))["review"]["reviewed"] == number + 1

    assert (summary["oysters"], summary["area_m2"]) == (16, approx(0.317, abs=5e-4))
    assert summary["shell_height_mm"]["median"] == approx(60, abs=0.5)
    assert [int(row["new_oysters"]) for row in table(out / "frames.csv")] == [9, 3, 4]
    assert [summary["calibration"][key] for key in ("frames", "surveyed", "labelled")] == [3, 25, 37]
    assert summary["corrected_density_per_m2"]["value"] == approx(37 / (3 * 0.5 * 0.375), rel=0.03)
    assert (out / "mosaics/dive-001.jpg").is_file() and "live or dead</h1>" in (out / "report.html").read_text("utf-8")


def test_stored_corrections_are_kept_and_count_for_their_own_dive(stored, model, table):
    out = stored / "corrected"
    old, counts = read_json(out / "summary.json"), read_json(out / "survey.json")["corrections"]
    new = survey(out=out).summary
    assert {row["frame"]: int(row["unsure"]) for row in table(out / "plots.csv")} == {
        n: c for n, (c, _) in counts.items()
    }
    for before, after in zip(old["dives"], new["dives"], strict=True):
        assert (after["oysters"], after["area_m2"]) == (before["oysters"], approx(before["area_m2"], abs=5e-4))
    densities = [dive["corrected_density_per_m2"]["value"] for dive in new["dives"]]
    assert densities == approx([30 / new["dives"][1]["area_m2"], 63 / new["dives"][1]["area_m2"]], rel=0.06)
    assert new["live_per_m2"] is new["share_of_area_above"] is None and not model.calls
    assert new["dives"][0]["shell_height_mm"]["of"] == "unsure"
    assert survey(check=out / "check").summary == new  # Its untouched files do not replace the counts from CVAT.


def test_a_count_without_outlines_can_be_reviewed_anew_and_got_back(stored):
    with Review(stored / "corrected") as review:
        count = review.plot(review.plots("quadrats")[0].id)
        with pytest.raises(UserError, match="Reopen"):
            review.edit(count.id, [Oyster(0, [[[80, 60]]])])
        assert all(one.outline for one in review.edit(count.id, status="open").oysters)
        assert review.undo(count.id) == replace(count, can_redo=True) and review.frame(count.id) == review.picture(
            count.id
        )


def test_an_unfinished_survey_resumes_with_todays_default_model(stored, model):
    resumed = survey(out=stored / "unfinished").summary
    assert model.calls == 2  # The first of its three keyframes keeps what the former model found.
    whole = survey("dive.mp4", "whole", frame_width=0.5, model=RedShells(), overlay=False).summary
    assert (resumed["oysters"], resumed["area_m2"]) == (whole["oysters"], approx(whole["area_m2"], rel=0.01))
    assert survey("dive.mp4", stored / "unfinished", frame_width=0.5).summary == resumed
    with pytest.raises(UserError, match="another model"):
        survey(out=stored / "unfinished", fast=True)


def test_a_survey_of_format_2_opens_with_its_review(tmp_path):
    with Review(shutil.copytree(FIXTURES / "format-2/survey", tmp_path / "survey")) as review:
        stored, summary = read_json(review.folder.summary), review.write_outputs()
        assert summary["review"] == stored["review"] and summary["live_per_m2"] == approx(stored["live_per_m2"])
        assert review.undo(review.plots(status="reviewed")[0].id).status == "open"
