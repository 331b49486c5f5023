"""A label means what its tool meant, and every command finds the same faults in it."""

import json

import numpy as np
import pytest

from oysterforge.shared.errors import UserError
from oysterforge.trainer.labels.convert import convert
from oysterforge.trainer.labels.inspection import inspect
from oysterforge.trainer.labels.labelled import open_dataset, open_labelled, read_labelled
from oysterforge.trainer.labels.shapes import Box, Mark

TRIANGLE = "0 .1 .1 .6 .1 .1 .6"
OUTLINE = {"segmentation": [[5, 5, 17, 6, 16, 17, 6, 13]]}
RIGHT_HALF = {"segmentation": {"size": [60, 80], "counts": [2400, 2400]}, "iscrowd": 1}
RECTANGLE = [10, 10, 40, 10, 40, 30, 10, 30]


def coco(*entries, **lists):
    entries = [{"id": number, "image_id": 1, "category_id": 1} | entry for number, entry in enumerate(entries)]
    usual = {"images": [{"id": 1, "file_name": "a.jpg"}], "categories": [{"id": 1, "name": "oyster"}]}
    return json.dumps(usual | {"annotations": entries} | lists)


def cvat(shapes):
    return f'<annotations><image name="a.jpg">{shapes}</image></annotations>'


def via(*polygons):
    shapes = [{"name": "polygon", "all_points_x": flat[::2], "all_points_y": flat[1::2]} for flat in polygons]
    return json.dumps({"a": {"filename": "a.jpg", "regions": [{"shape_attributes": shape} for shape in shapes]}})


@pytest.fixture
def data(put, tmp_path):
    def write(files):
        for name, content in ({"a.jpg": None} | files).items():
            put(f"data/{name}", content)
        return tmp_path / "data"

    return write


NO_OUTLINES = {
    "COCO": ({"x.json": coco({"segmentation": [RECTANGLE], "bbox": [10, 10, 30, 20]})}, Box),
    "COCO, closed": ({"x.json": coco({"segmentation": [RECTANGLE + RECTANGLE[:2]]})}, Box),
    "COCO keypoints": ({"x.json": coco({"keypoints": [9, 9, 2, 20, 9, 2, 0, 0, 0]})}, Mark),
    "COCO box of no size": ({"x.json": coco({"bbox": [9, 9, 0, 0]})}, Mark),
    "LabelMe": ({"a.json": json.dumps({"shapes": [{"label": "oyster", "points": RECTANGLE}]})}, Box),
    "VIA, turned": ({"x.json": via([30, 5, 60, 25, 50, 40, 20, 20])}, Box),
    "CVAT skeleton": ({"x.xml": cvat('<skeleton label="o"><points points="9,9"/></skeleton>')}, Mark),
    "YOLO": ({"a.txt": "0 .1 .1 .5 .1 .5 .4 .1 .4"}, Box),
    "YOLO, turned": ({"a.txt": "0 .4 .3 .7 .5 .6 .7 .3 .5\n" * 2 + "0 .1 0 .3 .2 .2 .4 0 .3"}, Box),
    "YOLO pose": ({"a.txt": "0 .3 .3 .3 .3 .3 .2 .4 .4", "data.yaml": "names: [o]\nkpt_shape: [2, 2]"}, Box),
    "YOLO pose, unannounced": ({"a.txt": "0 .5 .5 .2 .2 .42 .45 .58 .55"}, Box),
    "YOLO pose with visibility": ({"a.txt": "0 .5 .5 .2 .2 .42 .45 2 .58 .55 1"}, Box),
}


@pytest.mark.parametrize("name", NO_OUTLINES)
def test_a_box_or_a_point_in_disguise_is_no_outline(data, name):
    files, kind = NO_OUTLINES[name]
    (sample,) = open_dataset(source := data(files))
    assert {type(shape) for shape in sample.load_shapes()[0]} == {kind}
    with pytest.raises(UserError, match="only boxes"):
        read_labelled(source)


@pytest.mark.parametrize(
    "crowd",
    [
        RIGHT_HALF,
        RIGHT_HALF | {"iscrowd": True},
        RIGHT_HALF | {"attributes": {"occluded": False, "is_crowd": True}},
        RIGHT_HALF | {"iscrowd": 0, "ignore": 1},
        {"segmentation": [[40.5, 0, 80, 0, 80, 60, 40.5, 60]], "iscrowd": 1, "attributes": {}},
        {"bbox": [40, 0, 40, 60], "iscrowd": 1},
    ],
)
def test_a_crowd_is_ignored_and_exported_as_one(data, tmp_path, crowd):
    source = data({"x.json": coco(OUTLINE, crowd)})
    for folder in (source, *(convert(source, tmp_path / to, to).out for to in ("coco", "voc"))):
        instances, ignore, _ = read_labelled(folder)[0].load_labels()
        assert instances.max() == 1 and ignore[:, 40:].all() and not ignore[:, :40].any()


def test_a_crowd_in_cvat_xml(data):
    crowd = '<polygon label="oyster" points="1,1;50,2;9,40"><attribute name="is_crowd">{}</attribute></polygon>'
    for value, count in {"true": 0, "false": 1}.items():
        assert open_dataset(data({"x.xml": cvat(crowd.format(value))}))[0].load_labels().instances.max() == count


@pytest.mark.parametrize("attributes", [{}, {"attributes": {"occluded": False}}])
def test_tools_that_flag_every_mask_mean_single_objects(data, tmp_path, attributes):
    left = {"segmentation": {"size": [60, 80], "counts": [0, 600, 4200]}, "iscrowd": 1}
    source = data({"x.json": coco(RIGHT_HALF | attributes, left | attributes)})
    assert read_labelled(source)[0].load_labels().instances.max() == 2
    written = json.loads((convert(source, tmp_path / "out", "coco").out / "annotations.json").read_bytes())
    assert [entry["iscrowd"] for entry in written["annotations"]] == [0, 0]


def white_ground():
    mask = np.full((60, 80), 255, np.uint8)
    mask[10:30, 10:40] = mask[40:50, 50:70] = 0
    return mask


@pytest.mark.parametrize(
    "files",
    [
        {"masks/a.png": white_ground(), "_classes.csv": "Pixel Value,Class\n0,oyster\n255,background"},
        {"masks/a.png": np.dstack([np.full((60, 80), 255, np.uint8), white_ground(), white_ground()])},
        {"masks/a.png": 255 - white_ground(), "class_names.txt": "oyster"},
        {"instances/a.png": np.maximum(white_ground(), np.where(np.arange(80) < 45, 1, 2).astype(np.uint8))},
    ],
)
def test_a_background_is_found_whatever_its_value(data, two_oysters, files):
    instances, ignore, _ = read_labelled(data(files))[0].load_labels()
    assert np.array_equal(instances, two_oysters) and not ignore.any()


TWO_IMAGES = [{"id": 1, "file_name": "a.jpg"}, {"id": 1, "file_name": "b.jpg"}]
FAULTS = {
    "image id 1 occurs twice": {"b.jpg": None, "x.json": coco(OUTLINE, images=TWO_IMAGES)},
    "annotation id 7 occurs twice": {"x.json": coco(OUTLINE | {"id": 7}, OUTLINE | {"id": 7})},
    "category id 1 occurs twice": {"x.json": coco(OUTLINE, categories=[{"id": 1, "name": n} for n in "ab"])},
    "key 0 occurs twice": {"a.txt": TRIANGLE, "data.yaml": "names:\n  0: oyster\n  0: rock"},
    "pixel value 1 occurs twice": {"a.png": white_ground() == 0, "_classes.csv": "Pixel Value,Class\n1,a\n1,b"},
    "a.jpg twice": {
        "x.json": coco(OUTLINE, OUTLINE | {"image_id": 2}, images=[{"id": n, "file_name": "a.jpg"} for n in (1, 2)])
    },
    "has iscrowd set": {"x.json": coco(RIGHT_HALF)},
    "masks seem inverted": {"masks/a.png": white_ground()},
    "a.png seems inverted": {"instances/a.png": white_ground()},
    "for a larger image": {"x.json": via([5, 5, 30, 5, 5, 30], [90, 70, 120, 70, 120, 99])},
    "reaches to x 130": {"x.json": via([5, 5, 130, 5, 5, 30])},
    "for smaller images": {
        "x.json": via(*([x, y, x + 6, y, x, y + 6] for x in (2, 12, 22, 32) for y in (2, 12, 22))).replace(
            '"regions"', '"size": 99, "regions"'
        )
    },
    "a.jpg differently": {"old.json": coco(OUTLINE), "new.json": coco(OUTLINE, OUTLINE)},
    "class 1 has no name": {"a.txt": "1 .1 .1 .3 .1 .3 .4", "classes.txt": "oyster"},
}


@pytest.mark.parametrize("cause", FAULTS)
def test_every_command_stops_at_what_inspect_finds_and_that_alone_is_told(data, tmp_path, cause):
    found = inspect(source := data(FAULTS[cause]))
    (error,) = found.errors
    assert cause in error.replace(f"in {source / 'masks'} ", "") and "no label file" not in str(found)
    for command in (open_dataset, read_labelled, lambda source: convert(source, tmp_path / "out", "coco")):
        with pytest.raises(UserError) as refusal:
            command(source)
        assert str(refusal.value) == error
    assert not (tmp_path / "out").exists()


def test_a_lone_class_that_is_not_called_oyster_is_named(data, caplog):
    source = data({"a.txt": TRIANGLE, "classes.txt": "rock"})
    read_labelled(source, ["rock"])
    assert not caplog.text
    read_labelled(source)
    assert "'rock', which is taken as the oysters" in caplog.text and "'rock'" in inspect(source).for_training


def test_a_backup_of_a_set_counts_once(data, put):
    source = data({"a.txt": TRIANGLE, "backup/a.txt": TRIANGLE})
    for copy in ("backup/a.jpg", "0.jpg"):
        put(f"data/{copy}", (source / "a.jpg").read_bytes())
    assert [sample.name for sample in read_labelled(source)] == ["a"]
    assert [len(files) for files in inspect(source).warnings.values()] == [2]


def test_a_mask_s_values_are_told_from_its_patches_and_not_its_depth_or_folder(data, put):
    patches = np.zeros((60, 80), np.uint16)
    patches[10:20, 5::10], patches[40:50, 5::10] = 1, 2
    source = data({"masks/a.png": patches})
    assert open_dataset(source).classes == ["1", "2"]
    (source / "masks/a.png").unlink()
    put("data/instances/a.png", patches > 0)
    assert read_labelled(source)[0].load_labels().instances.max() == 16


def splits_of(source):
    return {sample.image.stem: sample.split for sample in read_labelled(source)}


@pytest.fixture
def folds(put, tmp_path):
    for name in ("one/a", "one/b", "two/c", "rejected/d"):
        put(f"reef/images/{name}.jpg")
        put(f"reef/labels/{name}.txt", TRIANGLE)
    put("reef/data.yaml", "train: images/one\ntest: images/two\nnames: [oyster]")
    return tmp_path / "reef"


def test_the_named_yaml_is_read_and_a_folder_with_two_is_a_question(put, folds):
    put("reef/last.txt", "./images/one/a.jpg")
    fold = put("reef/fold2.yaml", "train: [images/one, images/two]\ntest: last.txt\nnames: [spat]")
    assert splits_of(fold) == {"a": "test", "b": "train", "c": "train"}
    assert read_labelled(fold).classes == ["spat"]
    with pytest.raises(UserError, match=r"data\.yaml and .*fold2\.yaml give different splits"):
        read_labelled(folds)


@pytest.mark.parametrize(
    "text", [None, "path: ../reef\ntrain: images/one\ntest: images/two", "train: {0}/images/one\ntest: {0}/images/two"]
)
def test_what_a_yaml_does_not_list_is_no_training_data(put, folds, text):
    source = put("settings/reef.yaml", text.format(folds.as_posix())) if text else folds
    assert splits_of(source) == {"a": "train", "b": "train", "c": "test"}
    assert list(open_labelled(source).problems.warnings.values()) == [[str(folds / "images/rejected/d.jpg")]]


def test_a_yaml_that_leads_to_no_training_image_is_refused(put, folds):
    with pytest.raises(UserError, match="lists 'pictures/three', which is not in"):
        read_labelled(put("reef/old.yaml", "train: pictures/three\nval: images/two"))
    with pytest.raises(UserError, match="lists no image"):
        read_labelled(put("reef/old.yaml", ""))
