"""Reviewing plots in LabelMe and CVAT."""

import shutil
from xml.etree import ElementTree

import pytest
import shapely
from pytest import approx
from red_shells import RedShells

from oysterforge.shared.errors import UserError
from oysterforge.shared.files import read_json, write_json
from oysterforge.trainer.data.images import write_image
from oysterforge.trainer.labels.labelled import read_labelled
from oysterforge.trainer.survey.review.session import Review
from oysterforge.trainer.survey.run import survey


@pytest.fixture(scope="module")
def counted(seabed, film, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exchange")
    video = film((seabed.photo(1, 0.4 + 0.13 * step) for step in range(16)), folder / "dive.mp4")
    return survey(video, folder / "out", frame_width=0.5, model=RedShells(), overlay=False, check_frames=8).folder.root


@pytest.fixture
def out(counted, tmp_path):
    return shutil.copytree(counted, tmp_path / "out")


@pytest.fixture
def files(out):
    return sorted((out / "check").glob("*.json"))


def save(file, reviewed, added=(), **changes):
    """As LabelMe does. `added` are the labels of new points."""
    document = read_json(file)
    points = [{"label": label, "points": [middle(document)], "shape_type": "point"} for label in added]
    write_json(file, document | {"flags": {"reviewed": reviewed}, "shapes": document["shapes"] + points} | changes)


def middle(document):
    """Of the plot."""
    outside = [shapely.Polygon(one["points"]).buffer(0) for one in document["shapes"] if one["label"] == "__ignore__"]
    plot = shapely.box(0, 0, document["imageWidth"], document["imageHeight"]) - shapely.union_all(outside)
    return list(plot.centroid.coords[0])


def cvat_export(path, files, done, points=3):
    """A zip without pictures. Each image that was `done` has a tag and one group of points, and the others nothing."""
    root = ElementTree.Element("annotations")
    for file in files:
        document = read_json(file)
        size = {"width": str(document["imageWidth"]), "height": str(document["imageHeight"])}
        image = ElementTree.SubElement(root, "image", size, name=document["imagePath"])
        if file in done:
            x, y = middle(document)
            ElementTree.SubElement(image, "tag", label="reviewed")
            ElementTree.SubElement(
                image, "points", label="live", points=";".join(f"{x + n},{y}" for n in range(points))
            )
    path.mkdir()
    ElementTree.ElementTree(root).write(path / "annotations.xml")
    return shutil.make_archive(path, "zip", path)


def test_only_marked_plots_count_whether_changed_or_not(out, files, refusal, table, caplog):
    assert len(files) == 8 and "marked as reviewed" in refusal("survey", "--check", out / "check")
    for file in files[:3]:
        save(file, True)
    save(files[3], True, ["box", "gaping", "shell", "oyster"])
    save(files[4], False, ["live"])
    save(files[5], False)
    summary = survey(check=out / "check").summary
    assert "changed but not marked, and do not count: dive-plot-005." in caplog.text

    plots = table(out / "plots.csv")
    assert [row["status"] for row in plots[:6]] == ["reviewed"] * 4 + ["open"] * 2
    assert all(row["live"] == row["found"] for row in plots[:4])
    assert [summary["review"][state] for state in ("box", "shell", "unsure")] == [2, 1, 1]
    assert summary["live_oysters"]["value"] == approx(summary["oysters"], rel=0.1)
    assert summary["shell_height_mm"]["median"] == approx(60, rel=0.03)
    with Review(out) as review:
        unmarked = review.plots()[4]
        assert sum(one.is_inside for one in review.plot(unmarked.id).oysters) == unmarked.found + 1


def test_a_cvat_task_that_is_partly_done(out, files, table, tmp_path):
    summary = survey(out=out, check=cvat_export(tmp_path / "task", files, files[:3])).summary
    assert (summary["review"]["reviewed"], summary["review"]["live"]) == (3, 9)
    area = sum(float(row["area_m2"]) for row in table(out / "plots.csv")[:3])
    assert summary["live_per_m2"]["value"] == approx(9 / area, rel=0.25)


def test_corrections_are_never_lost_or_replaced(out, files, tmp_path, caplog):
    first = cvat_export(tmp_path / "first", files, files[:3])
    survey(out=out, check=first)
    save(files[3], True)
    save(files[0], True, ["box"])
    mine = {file: file.read_bytes() for file in (out / "check").iterdir()}
    review = survey(check=out / "check", check_frames=9).summary["review"]
    assert (review["reviewed"], review["box"]) == (4, 0) and "stay as they are: dive-plot-001." in caplog.text
    assert (
        all(file.read_bytes() == content for file, content in mine.items()) and len([*files[0].parent.iterdir()]) == 18
    )

    later = survey(out=out, check=cvat_export(tmp_path / "later", files[1:], files[1:2], points=5)).summary
    assert later["review"]["live"] == review["live"] + 2 and survey(out=out, check=first).summary == later
    assert survey(check=out / "check", overrule=True).summary["review"]["box"] == 1
    with Review(out) as opened:
        assert len(opened.undo(opened.plots()[0].id).oysters) == 3


def test_a_plot_can_be_bare_or_unreadable(out, files):
    save(files[0], True, shapes=[])
    save(files[1], True, ["unreadable"])
    review = survey(check=out / "check").summary["review"]
    assert [review[key] for key in ("reviewed", "live", "unreadable", "lacking")] == [1, 0, 1, 2]


def test_one_unclear_file_stops_all(out, files):
    save(files[0], True)
    save(files[1], True, ["crab"])
    with pytest.raises(UserError, match="the class 'crab'"):
        survey(check=out / "check")
    assert not survey(out=out).summary["review"]["reviewed"]
    assert survey(check=out / "check", classes=["crab"]).summary["review"]["unsure"] == 1


def test_nothing_trains_on_the_models_own_guesses(out, files):
    for folder in ("retrain", "check"):
        with pytest.raises(UserError, match="model"):
            read_labelled(out / folder, ["live"] * (folder == "check"))
    assert not (out / "reviewed").exists()

    first, *others = sorted((out / "retrain").glob("*.json"))
    save(first, False, shapes=read_json(first)["shapes"][1:])
    save(others[0], False)  # Opened and saved, as it was.
    assert [sample.name for sample in read_labelled(out / "retrain").samples] == [first.stem]
    save(files[0], True)
    survey(check=out / "check")
    assert len(read_labelled(out / "reviewed").samples) == 1


def test_a_quadrat_that_was_not_found_joins_once_it_is_clicked(seabed, table, tmp_path):
    for number in range(2):
        write_image(tmp_path / f"quadrats/{number}.png", seabed.photo(1 + number, 1))
    square, out = [[60, 20], [260, 20], [260, 220], [60, 220]], tmp_path / "out"
    summary = survey(tmp_path / "quadrats", out, quadrat=0.3125, model=RedShells(), overlay=False).summary
    assert "not found in 2" in summary["warnings"][0] and not summary["review"]["plots"]

    file, shifted = out / "corners/quadrats-1.json", [[x + 9, y] for x, y in square]
    write_json(file, read_json(file) | {"shapes": [{"points": shifted}]})
    assert survey(out=out, model=RedShells()).summary["review"]["plots"] == 1
    survey(out=out, corners={"quadrats-1": square}, model=RedShells())  # The app's clicks outlast the file's.
    with Review(out) as review:
        review.edit(review.next_plots()[0], status="reviewed")
    summary = survey(out=out, corners={"quadrats-0": square}, model=RedShells()).summary
    rows = table(out / "quadrats.csv")
    assert [row["status"] for row in rows] == ["open", "reviewed"]
    assert float(rows[1]["live_per_m2"]) == approx(int(rows[1]["found"]) / 0.3125**2, rel=0.002)
    assert survey(out=out, corners={"quadrats-0": square}).summary == summary
