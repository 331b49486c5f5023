"""Folders that `render` wrote: their oysters' states, and what they ignore."""

import numpy as np
import pytest

from oysterforge.shared.dataset import DatasetFolder
from oysterforge.shared.errors import UserError
from oysterforge.shared.files import read_json, write_json
from oysterforge.shared.labels import describe_instances
from oysterforge.trainer.data.images import write_image
from oysterforge.trainer.labels.convert import convert
from oysterforge.trainer.labels.labelled import read_labelled


@pytest.fixture
def renders(tmp_path, texture, two_oysters):
    """Two frames of a live and a gaping oyster. The first ignores its top left corner."""
    folder = DatasetFolder(tmp_path / "renders")
    folder.format.write(folder.record, {})
    oysters = [
        {"id": 7, "state": "live", "visible": 0.75, "size_mm": [80, 50, 20]},
        {"id": 14, "state": "gaping", "visible": 1, "size_mm": [60, 40, 25]},
    ]
    for seed, name in enumerate(("000000", "000001")):
        write_image(folder.image(name), texture(seed=seed))
        write_image(folder.instances(name), two_oysters.astype(int) * 7)
        write_json(folder.frame(name), {"format": 1, "oysters": oysters})
    write_image(folder.ignore("000000"), np.pad(np.ones((9, 9), bool), ((0, 51), (0, 71))))
    return folder.root


def test_every_state_is_an_oyster_until_some_are_picked(renders, two_oysters):
    data = read_labelled(renders)
    first, second = (sample.load_labels() for sample in data.samples)
    assert (data.classes, first.classes) == (["oyster"], {7: "live", 14: "gaping"})
    assert (first.ignore.sum(), second.ignore.sum()) == (81, 0)
    gaping = read_labelled(renders, ["gaping"])
    labels = gaping.samples[0].load_labels()
    assert (gaping.classes, labels.classes) == (["gaping"], {14: "gaping"})
    assert np.array_equal(labels.instances > 0, two_oysters == 2)


@pytest.mark.parametrize("to", ["coco", "yolo", "voc"])
def test_states_are_written_as_classes_when_they_are_named(renders, tmp_path, two_oysters, to):
    both = read_labelled(convert(renders, tmp_path / "both", to, classes=["live", "gaping"]).out, ["live", "gaping"])
    assert sorted(both[0].load_labels().classes.values()) == ["gaping", "live"]
    gaping = read_labelled(convert(renders, tmp_path / "one", to, classes=["gaping"]).out)
    assert gaping.classes == ["gaping"] and np.array_equal(gaping[0].load_labels().instances, two_oysters == 2)
    with pytest.raises(UserError, match="no class 'banana'"):
        convert(renders, tmp_path / "none", to, classes=["banana"])


def test_coco_has_each_oyster_s_state_visibility_and_size(renders, tmp_path):
    out = convert(renders, tmp_path / "out", "coco").out
    document = read_json(out / "annotations.json")
    assert [category["name"] for category in document["categories"]] == ["oyster"]
    assert [entry["iscrowd"] for entry in document["annotations"]] == [0, 0, 1, 0, 0]
    assert read_labelled(out)[0].load_labels().ignore.sum() == 81
    attributes = document["annotations"][0]["attributes"]
    assert attributes == {"state": "live", "visible": 0.75, "length_mm": 80, "width_mm": 50, "depth_mm": 20}
    assert list(read_labelled(out, ["gaping"])[0].load_labels().classes.values()) == ["gaping"]


def test_a_folder_of_predictions_with_its_photos_added_holds_guesses_until_they_change(renders, two_oysters):
    folder = DatasetFolder(renders)
    folder.update_record(model="0123")
    for name in ("000000", "000001"):
        write_json(folder.frame(name), {"oysters": describe_instances(two_oysters.astype(int) * 7)})
    write_image(folder.instances("000001"), (two_oysters == 1) * 7)
    assert [sample.name for sample in read_labelled(renders)] == ["000001"]
