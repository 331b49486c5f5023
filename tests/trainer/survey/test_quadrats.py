import shutil

import numpy as np
import pytest
from pytest import approx

from oysterforge.shared.files import read_json
from oysterforge.trainer.data.images import write_image

PLACES = [(x, y) for x in (0.5, 1.2, 1.9) for y in (0.5, 1.2)]


@pytest.fixture
def quadrats(seabed, tmp_path):
    for number, place in enumerate(PLACES):
        write_image(tmp_path / f"quadrats/q{number}.png", seabed.photo(*place))
    return tmp_path / "quadrats"


def test_a_scale_can_follow_later_without_the_photos_or_the_model(quadrats, seabed, run, command, model, tmp_path):
    out = quadrats / "survey"
    summary = run(quadrats, out=out)
    assert summary["oysters"] == approx(seabed.truth(PLACES)[0], abs=3) and summary["cover"] > 0.05
    assert summary["area_m2"] is summary["density_per_m2"] is summary["shell_height_mm"] is None
    assert "per m²" not in (out / "report.html").read_text(encoding="utf-8")
    assert run(quadrats, out=out) == summary  # Its own pictures are not taken for more quadrats.

    moved = out.rename(tmp_path / "moved")
    shutil.rmtree(quadrats)
    command("survey", "--out", moved, "--frame-width", 0.5, "--size-classes", 30, "big=50")
    summary = read_json(moved / "summary.json")
    assert summary["area_m2"] == approx(6 * 0.5 * 0.375, rel=0.005) and model.calls == 6
    assert [(c["name"], c["from_mm"], c["share"]) for c in summary["shell_height_mm"]["classes"]] == [
        ("", 0, 0),
        ("", 30, 0),
        ("big", 50, 1),
    ]


def test_the_same_frame_around_each_quadrat_does_not_make_them_one(seabed, run, tmp_path):
    for number, place in enumerate(PLACES[:3]):
        photo = seabed.photo(2.6, 2.6)
        photo[25:-25, 25:-25] = seabed.photo(*place)[25:-25, 25:-25]
        write_image(tmp_path / f"framed/{number}.png", photo)
    assert run(tmp_path / "framed")["segments"] == 3


def test_folders_are_dives_and_their_names_stay_text(seabed, run, table, tmp_path):
    for name, y in (("=reef & 1", 0.5), ("=reef & 1", 0.65), ("bänk", 2), ("bänk", 2.7), ("bänk", 1.3)):
        photo = seabed.photo(1, y)
        write_image(tmp_path / f"site/{name}/{y}.jpg", np.rot90(photo) if y == 2.7 else photo)
    summary = run(tmp_path / "site/*", "--frame-width", 0.5, overlay=True)
    rows = [(dive["name"], dive["segments"], dive["area_m2"]) for dive in summary["dives"]]
    assert rows == [("=reef & 1", 1, approx(0.5 * 0.525, rel=0.01)), ("bänk", 3, approx(3 * 0.1875, rel=0.01))]
    assert {row["dive"] for row in table(tmp_path / "out/oysters.csv")} == {"'=reef & 1", "bänk"}
    assert "=reef &amp; 1" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "very different scale" in " ".join(run("--frame-width", 1)["warnings"])
    assert run(tmp_path / "site/=reef & 1", "--separate", out=tmp_path / "apart")["segments"] == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--altitude", 0.5], "needs the field of view"),
        (["--altitude", 0.5, "--fov", 90], "in air or in water?"),
        (["--tilt", 30, "--frame-width", 1], "needs the field of view"),
        (["--tilt", 75, "--fov", 30, "--fov-in", "water"], "raise --far-field"),
        (["--frame-width", 50], "must be from 0.02 to 20"),
        (["--frame-width", 1, "--mm-per-pixel", 1], "not allowed with"),
        (["--size-classes", 76, 40], "must rise"),
        (["--check", "labels"], "holds no survey"),
    ],
)
def test_unclear_options_are_refused_before_anything_is_written(quadrats, model, refusal, tmp_path, words, message):
    assert message in refusal("survey", quadrats, "--out", tmp_path / "out", *words)
    assert not (tmp_path / "out/survey.json").exists()
