"""Reviewing plots through the library, as the app does."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
import shapely
from pytest import approx
from red_shells import PoorModel, RedShells, correct

from oysterforge.shared.errors import UserError
from oysterforge.trainer.data.images import read_image, write_image
from oysterforge.trainer.labels.labelled import read_labelled
from oysterforge.trainer.survey.mapping.observations import observations_in
from oysterforge.trainer.survey.progress import Cancelled
from oysterforge.trainer.survey.review.learning import propose, write_labelled
from oysterforge.trainer.survey.review.oysters import Oyster
from oysterforge.trainer.survey.review.session import Review
from oysterforge.trainer.survey.run import survey

PATH = [(1, y, 0.5, 8 * y) for y in np.arange(0.4, 2, 0.13)]


@pytest.fixture(scope="module")
def counted(seabed, film, tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    video = film((seabed.photo(*place) for place in PATH), folder / "dive.mp4")
    return survey(video, folder / "out", frame_width=0.5, model=PoorModel(), overlay=False)


@pytest.fixture
def review(counted, tmp_path):
    with Review(shutil.copytree(counted.folder.root, tmp_path / "out")) as review:
        yield review


def decoded(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)[..., ::-1].astype(int)


def is_red(pixel):
    return int(pixel[0]) - int(pixel[1]) > 35


def square(x, y, side=20):
    return [[[x, y], [x + side, y], [x + side, y + side], [x, y + side]]]


def middle(plot):
    return shapely.Polygon(max(plot.boundary, key=len)).point_on_surface().coords[0]


def test_the_plots_share_out_the_seabed_and_the_models_oysters(counted, review):
    plots = review.plots()
    assert sum(plot.area for plot in plots) == approx(counted.summary["area_m2"], rel=0.02)
    assert sum(plot.found for plot in plots) == approx(counted.summary["oysters"], abs=1)
    ids = [one.id for plot in plots for one in review.plot(plot.id).oysters if one.is_inside]
    assert len(ids) == len(set(ids)) == review.oysters(measured=False)[0]
    assert [plot.keyframe for plot in plots] != sorted(plot.keyframe for plot in plots)


def test_reviewing_everything_gives_the_exact_count_and_true_sizes(counted, review, seabed, table):
    assert counted.summary["shell_height_mm"]["classes"][0]["share"] > 0.1  # The mud.
    assert review.estimate().live is None and review.estimate().plots_needed == 3
    widths = []
    while ids := review.next_plots():
        correct(review, ids[0])
        widths += [live.high - live.low] if (live := review.estimate().live) else []
    assert widths[0] > widths[-2] > widths[-1] == 0 == review.estimate().plots_needed

    summary, (count, area) = review.write_outputs(), seabed.truth(PATH)
    live = summary["live_oysters"]
    assert live["low"] == live["value"] == live["high"] == approx(count, abs=2)
    assert summary["live_per_m2"]["value"] == approx(count / area, rel=0.05)
    sizes = summary["shell_height_mm"]
    assert (sizes["of"], sizes["classes"][0]["share"], sizes["median"]) == ("live", 0, approx(60, rel=0.04))
    share = summary["share_of_area_above"]["15"]
    assert 0.3 < share["low"] < 0.9 < share["value"] == 1

    oysters = table(review.folder.table("oysters"))
    assert sum(int(row["counted"]) for row in oysters if row["plot"]) == live["value"]
    assert sum(int(row["found"]) for row in oysters) == summary["oysters"]
    assert {row["review"] for row in oysters} >= {"kept", "added", "removed"}
    page = review.folder.report.read_text(encoding="utf-8")
    assert "live oysters per m²</h1>" in page and "declares no reef restored" in page and "Not assessed" in page


def test_one_quadrat_is_enough(seabed, tmp_path):
    write_image(tmp_path / "quadrat/one.png", cv2.resize(seabed.photo(1, 1), (2400, 1800)))
    survey(tmp_path / "quadrat", tmp_path / "out", frame_width=0.5, model=PoorModel(), overlay=False)
    with Review(tmp_path / "out") as review:
        (id,) = review.next_plots(9)
        correct(review, id, lambda number: "box" if number < 5 else "live")
        summary = review.write_outputs()
        assert review.frame(id) != review.picture(id)
        write_image(tmp_path / "quadrat/one.png", seabed.photo(2, 2))
        assert review.frame(id) == review.picture(id)  # Never another photo under the outlines.
    count, boxes = seabed.truth([(1, 1)])[0], summary["review"]["box"]
    assert [*summary["corrected_oysters"].values()] == approx([count] * 3, abs=1) and boxes > 0
    assert [*summary["mortality"].values()] == approx([boxes / summary["corrected_oysters"]["value"]] * 3, abs=1e-4)
    assert summary["reefs"][0]["live_per_m2"]["low"] is None


def test_edits_count_only_once_the_plot_is_marked_and_can_be_undone(review):
    start = review.plot(id := review.next_plots()[0])
    x, y = middle(start)
    edited = review.edit(id, [Oyster(0, [[[x, y]]], "box"), Oyster(0, square(x - 10, y - 10))], [start.oysters[0].id])
    drawn, dot = edited.oysters[:2]
    assert (dot.is_inside, dot.length_mm, drawn.length_mm) == (True, None, approx(20 * 2**0.5 * 500 / 320, rel=0.03))
    assert review.estimate().reviewed == 0 and review.next_plots() == [id]

    marked = review.edit(id, status="reviewed")
    assert review.estimate().reviewed == 1 and review.next_plots() != [id] and review.row(id).box == 1
    with Review(review.folder.root) as reloaded:
        assert reloaded.undo(id).status == "open"
        assert reloaded.undo(id).oysters == reloaded.undo(id).oysters == start.oysters
        assert reloaded.redo(id).oysters == edited.oysters and reloaded.redo(id) == reloaded.redo(id) == marked
    assert review.edit(id, start.oysters, [drawn.id, dot.id]).oysters == start.oysters


def test_a_length_can_be_corrected_or_rejected_and_follows_the_scale(review):
    entry = review.oysters(descending=True)[1][0]
    (oyster,) = (one for one in review.plot(entry.plot).oysters if one.id == entry.id)
    assert oyster.length_mm == entry.length_mm == approx(60, rel=0.1)
    measured = review.oysters()[0]
    review.edit(entry.plot, [replace(oyster, is_measured=False)])
    assert review.oysters()[0] == measured - 1 and review.oysters(reviewed=True)[0] == 0
    review.edit(entry.plot, [replace(oyster, line=[[100, 100], [164, 100]])], status="reviewed")
    assert review.oysters(reviewed=True, descending=True)[1][0].length_mm == approx(100, rel=0.02)
    survey(out=review.folder.root, frame_width=0.6)
    assert review.oysters(descending=True)[1][0].length_mm == approx(120, rel=0.02)
    lengths = [one.length_mm for offset in (0, 5) for one in review.oysters(offset, 5)[1]]
    assert lengths == sorted(lengths) == [one.length_mm for one in review.oysters(limit=10)[1]]


def test_two_tabs_lose_nothing(review):
    plot = review.plot(review.next_plots()[0])
    with Review(review.folder.root) as other, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda tab: tab.edit(plot.id, [Oyster(0, [[middle(plot)]])]), [review, other] * 8))
    assert len(review.plot(plot.id).oysters) == len(plot.oysters) + 16


def test_an_edit_that_does_not_fit_on_the_disk_changes_nothing(review):
    plot = review.plot(review.next_plots()[0])
    review.store._sql("pragma max_page_count = 1")
    with pytest.raises(OSError, match="full"):
        review.edit(plot.id, [Oyster(0, [[middle(plot)]])] * 400, status="reviewed")
    assert review.plot(plot.id) == plot and review.estimate().reviewed == 0
    assert sqlite3.connect(review.folder.reviews).execute("pragma integrity_check").fetchall() == [("ok",)]


def test_unreadable_plots_leave_the_area_and_picked_ones_stand_for_themselves(review):
    order = review.next_plots(99)
    for id in order[-3:]:
        correct(review, id)
    assert review.estimate().live is None
    for id in order[:2]:
        review.edit(id, status="unreadable")
    for id in review.next_plots(99):
        correct(review, id)
    summary = review.write_outputs()
    assert summary["review"]["area_m2"] == approx(sum(review.row(id).area for id in order[2:]), abs=1e-4)
    assert "could not be read" in summary["warnings"][0]


def test_an_oyster_is_found_in_its_frame_and_on_the_mosaic(review):
    entry = review.oysters(descending=True)[1][0]
    assert is_red(decoded(review.thumbnail(entry.plot, entry.id, 64))[26:38, 26:38].mean(axis=(0, 1)))
    left, top, right, bottom = entry.box
    assert is_red(decoded(review.frame(entry.plot))[int(top + bottom) // 2, int(left + right) // 2])
    sheet, x, y = review.locate(entry.plot, entry.id)
    assert is_red(read_image(sheet.picture)[int(y), int(x)]) and (entry, x, y) in review.on_sheet("dive", sheet.number)

    inner = next(plot.id for plot in review.plots() if 0 < review.plot(plot.id).time < 2)
    before, at, after = (decoded(review.frame(inner, step)) for step in (-1, 0, 1))
    stored = decoded(review.picture(inner))
    assert np.abs(at - stored).mean() < 3 < min(np.abs(before - stored).mean(), np.abs(after - stored).mean())


def test_a_tuned_model_improves_the_plots_to_come_and_leaves_the_estimate(review, tmp_path):
    for id in review.next_plots(3):
        correct(review, id, lambda number: "box" if number % 4 == 0 else "live")
    assert write_labelled(review, tmp_path / "labelled") == 3
    for sample in read_labelled(tmp_path / "labelled").samples:
        labels, picture = sample.load_labels(), sample.load_image().astype(int)
        wrong = (labels.instances > 0) != (picture[..., 0] - picture[..., 1] > 35)
        assert wrong[~labels.ignore].mean() < 0.02 < labels.ignore.mean() and "live" in labels.classes.values()

    seen, before = review.plot(review.next_plots()[0]), review.estimate()
    assert propose(review, RedShells()) == before.plots - 4
    assert review.estimate() == before and review.plot(seen.id) == seen
    for id in review.next_plots(9)[1:]:
        proposed = sum(one.is_inside for one in review.plot(id).oysters)
        assert proposed == sum(one.is_inside for one in correct(review, id).oysters)


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"outline": [[[1]]]},
        {"outline": [[[np.nan, 1]]]},
        {"outline": square(1, 1), "state": "dead"},
        {"outline": []},
    ],
)
def test_what_is_no_oyster_is_refused(review, given):
    with pytest.raises(UserError, match="again"):
        review.edit(review.next_plots()[0], [Oyster.of(given)])
    assert not review.store.edited_plots()


def test_a_cancelled_run_resumes(counted, tmp_path):
    stages = []

    def cancelling(progress):
        stages.append(progress.stage)
        if progress.stage == "drawing plots":
            raise Cancelled

    video = counted.folder.root.parent / "dive.mp4"
    with pytest.raises(Cancelled):
        survey(video, tmp_path, frame_width=0.5, model=PoorModel(), overlay=False, progress=cancelling)
    assert list(dict.fromkeys(stages))[-3:] == ["finding oysters", "counting", "drawing plots"]
    assert survey(out=tmp_path, model=PoorModel()).summary == counted.summary


def test_a_stray_speck_does_not_lengthen_a_shell(review):
    view, instances = review.view(review.plots()[0]), np.zeros((240, 320), np.int32)
    cv2.ellipse(instances, (160, 120), (40, 25), 0, 0, 360, 1, -1)
    clean = next(observations_in(instances, view.rectifier)).length
    instances[119:121, 205:208] = 1
    assert (
        next(observations_in(instances, view.rectifier)).length == approx(clean) and len(view.traced(instances)[1]) == 1
    )
