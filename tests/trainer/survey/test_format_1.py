"""Later releases must open and calibrate a survey of format 1, without its video or its model."""

import shutil
from pathlib import Path

from pytest import approx

from oysterforge.shared.files import read_json, write_json

FIXTURE = Path(__file__).parents[2] / "fixtures/format-1/survey"


def test_a_stored_survey_opens_and_calibrates(command, table, tmp_path):
    out = shutil.copytree(FIXTURE, tmp_path / "survey")
    for file in (out / "check").glob("*.json"):
        document = read_json(file)
        document["shapes"] += [{"label": "oyster", "points": [[80, 60]], "shape_type": "point"}] * 4
        write_json(file, document)
    command("survey", "--check", out / "check")

    summary = read_json(out / "summary.json")
    assert (summary["oysters"], summary["area_m2"], summary["shell_height_mm"]["median"]) == (
        16,
        0.3169,
        approx(60, abs=0.5),
    )
    assert [int(row["new_oysters"]) for row in table(out / "frames.csv")] == [9, 3, 4]
    assert [summary["calibration"][key] for key in ("frames", "surveyed", "labelled")] == [3, 25, 37]
    assert summary["corrected_density_per_m2"]["value"] == approx(37 / (3 * 0.5 * 0.375), rel=0.03)
    assert (out / "mosaics/dive-001.jpg").is_file() and "live or dead</h1>" in (out / "report.html").read_text("utf-8")
