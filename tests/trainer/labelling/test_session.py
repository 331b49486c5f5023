import shutil
from pathlib import Path

import numpy as np
import pytest
from mishaps import contents
from painted_reef import ClickableShells, write_photos

from oysterforge.shared.errors import UserError
from oysterforge.shared.files import read_json, write_json, write_text
from oysterforge.trainer.data.images import write_image
from oysterforge.trainer.labelling.objects import LabelledObject
from oysterforge.trainer.labelling.session import Labelling
from oysterforge.trainer.labels.convert import convert
from oysterforge.trainer.labels.labelled import open_dataset, read_labelled
from oysterforge.trainer.labels.shapes import IGNORE

TRIANGLE = [[[300, 200], [380, 210], [330, 300]]]


@pytest.fixture
def yolo(tmp_path):
    """Two classes, with an outline of one and a box of the other in each picture."""
    root = tmp_path / "set"
    for seed, split in enumerate(("train", "test")):
        write_photos(root / split / "images", 1, seed)
        write_text(root / split / "labels" / "0.txt", "0 0.1 0.1 0.4 0.15 0.2 0.5\n1 0.8 0.2 0.1 0.1\n")
    write_text(root / "data.yaml", "train: train/images\ntest: test/images\nnames: [oyster, rock]\n")
    return root


def test_the_least_certain_picture_comes_first_and_a_shown_one_keeps_its_place(tmp_path):
    for name, side in (("few", 10), ("many", 50), ("some", 30)):
        write_image(
            tmp_path / "photos" / f"{name}.png",
            np.pad(np.full((side, side, 3), (200, 0, 0), np.uint8), ((5, 60 - side), (5, 60 - side), (0, 0))),
        )
    with Labelling(tmp_path / "photos") as labelling:
        names = {row.id: row.name for row in labelling.pictures()}
        labelling.rank(ClickableShells())
        ids = labelling.next_pictures(3)
        assert [names[id] for id in ids] == ["many", "some", "few"]
        shown = labelling.picture(ids[2])
        labelling.rank(ClickableShells(identity={"model": "another"}))
        assert labelling.next_pictures() == [shown.id] and len(shown.oysters) == 1


def test_a_corrected_set_keeps_its_classes_boxes_and_splits_and_its_own_files(yolo, tmp_path):
    before = contents(yolo)
    with Labelling(yolo) as labelling:
        assert labelling.choices.all == ["oyster", "rock", IGNORE]
        for id in labelling.next_pictures(2):
            labelling.edit(id, put=[LabelledObject(-1, TRIANGLE, "rock")], status="reviewed")
    assert contents(yolo) == before
    reviewed = open_dataset(tmp_path / "set-reviewed")
    assert sorted(sample.split for sample in reviewed) == ["test", "train"]
    old, new = (data[0].load_shapes()[0] for data in (open_dataset(yolo), reviewed))
    assert [(type(shape), shape.label) for shape in new] == [(type(s), s.label) for s in (*old, new[2])]
    assert np.allclose([shape.bounds for shape in new[:2]], [shape.bounds for shape in old], atol=0.01)
    convert(tmp_path / "set-reviewed", to="coco", out=tmp_path / "coco")
    assert len(open_dataset(tmp_path / "coco")) == 2


def test_only_reviewed_pictures_are_training_data_and_undo_takes_one_out(tmp_path):
    out = tmp_path / "photos-reviewed"
    with Labelling(write_photos(tmp_path / "photos", 3)) as labelling:
        first, second, bare = labelling.next_pictures(3)
        labelling.edit(first, put=[LabelledObject(-1, TRIANGLE, "shell")], status="reviewed")
        labelling.edit(second, put=[LabelledObject(-1, TRIANGLE, "live")])
        labelling.edit(bare, status="reviewed")
    assert [list(sample.load_labels().classes.values()) for sample in read_labelled(out)] == [["empty"], []]
    with Labelling(out) as labelling:
        assert labelling.undo(bare).status == "open" and len(read_labelled(out)) == 1
        assert labelling.redo(bare).status == "reviewed" and labelling.copy_reviewed(tmp_path / "copy") == 2
    assert len(read_labelled(tmp_path / "copy")) == 2


def test_a_label_file_that_was_changed_in_another_tool_is_kept(tmp_path):
    with Labelling(write_photos(tmp_path / "photos", 1)) as labelling:
        labelling.edit(1, put=[LabelledObject(-1, TRIANGLE, "live")], status="reviewed")
        file = labelling.folder.root / "0.json"
        write_json(file, changed := read_json(file) | {"description": "checked on deck"})
        labelling.edit(1, remove=[-1])
    assert read_json(file.with_suffix(".edited-1")) == changed and read_json(file)["shapes"] == []


def test_an_output_folder_that_is_not_its_own_is_refused(yolo, tmp_path):
    with pytest.raises(UserError, match="only read"):
        Labelling(yolo, out=yolo / "train")
    write_photos(tmp_path / "set-reviewed", 1)
    with pytest.raises(UserError, match="already holds other files"):
        Labelling(yolo)


def test_a_session_of_format_1_opens(tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "fixtures" / "format-1" / "labelling", tmp_path / "copy")
    with Labelling(tmp_path / "copy" / "photos-reviewed") as labelling:
        picture = labelling.picture(1)
        assert (picture.status, [one.state for one in picture.oysters]) == ("reviewed", ["box"])
        assert labelling.undo(1).oysters == []


def test_an_edit_that_meets_a_full_disk_changes_nothing_and_can_be_repeated(tmp_path):
    resource = pytest.importorskip("resource")
    with Labelling(write_photos(tmp_path / "photos", 1)) as labelling:
        before = labelling.edit(1, put=[LabelledObject(-1, TRIANGLE, "live")], status="reviewed")
        files, limits = contents(labelling.folder.root), resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (16, limits[1]))
        try:
            with pytest.raises(OSError):
                labelling.edit(1, remove=[-1])
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert (labelling.picture(1), contents(labelling.folder.root)) == (before, files)
        assert labelling.edit(1, remove=[-1]).oysters == []
