"""Files as the labelling tools really write them."""

from collections import Counter

import numpy as np
import pytest

from oysterforge.trainer.labels.labelled import open_labelled, read_labelled
from oysterforge.trainer.labels.leakage import find_copies

SETS = {
    "cvat/coco-rle": (3, {"Outline": 3, "Region": 2, "Box": 18}),
    "cvat/images-xml": (2, {"Outline": 3, "Box": 18, "Mark": 1}),
    "cvat/voc1.1": (1, {"Region": 2, "Box": 1}),
    "labelme/2label": (1, {"Outline": 3, "Box": 1, "Mark": 1}),
    "labelme/examples": (6, {"Outline": 17, "Region": 1, "Box": 5, "Mark": 3}),
    "roboflow/coco": (2, {"Outline": 86}),
    "roboflow/png-mask-semantic": (3, {"Region": 47}),
    "roboflow/yolo-seg": (7, {"Outline": 27}),
    "via/v1-all-shapes": (3, {"Outline": 5, "Box": 2, "Mark": 5}),
    "via/v1-polygons": (13, {"Outline": 16}),
    "via/v2-checkbox": (2, {"Box": 3}),
    "via/v2-export": (2, {"Outline": 3, "Box": 35, "Mark": 1}),
    "via/v2-export/via_region_data.csv": (2, {"Outline": 3, "Box": 18, "Mark": 1}),
    "via/v2-polyline-comment": (1, {"Outline": 1}),
    "via/v2-project": (1, {"Box": 272}),
    "voc-png/grey": (1, {"Region": 17}),
    "voc-png/palette": (1, {"Region": 4}),
    "voc-xml/labelme-float": (1, {"Box": 3}),
    "voc-xml/urpc": (4, {"Box": 23}),
    "voc-xml/urpc2018-frame": (1, {"Box": 10}),
}


@pytest.mark.parametrize("name", SETS)
def test_every_set_loads_with_its_shapes(real_data, name):
    data = open_labelled(real_data / "label-formats" / name)
    kinds = Counter(type(shape).__name__ for sample in data.samples for shape in sample.load_shapes()[0])
    assert not data.problems.errors
    assert (len(data.samples), kinds) == SETS[name]


@pytest.mark.parametrize("name", ["cvat/images-xml", "cvat/voc1.1", "labelme/2label", "via/v2-export"])
def test_the_tools_agree_on_the_same_picture(real_data, name):
    def ellipses(folder):
        samples = read_labelled(real_data / "label-formats" / folder, ["ellipse", "circle"]).samples
        return next(sample for sample in samples if sample.name == "shapes").load_labels().instances > 0

    found, expected = ellipses(name), ellipses("cvat/coco-rle")
    assert np.count_nonzero(found & expected) / np.count_nonzero(found | expected) > 0.93


def test_cvat_masks_without_their_photos_are_named_and_load_once_it_is_there(real_data, put, tmp_path):
    source = real_data / "label-formats/cvat/segmentation-mask-1.1"
    assert sum("SSI1.png" in file for files in open_labelled(source).problems.warnings.values() for file in files) == 2
    for path in filter(lambda path: path.is_file(), source.rglob("*")):
        put(path.relative_to(source).as_posix(), path.read_bytes())
    put("JPEGImages/SSI1.jpg", np.zeros((1080, 1920, 3), np.uint8))
    assert [shape.label for shape in read_labelled(tmp_path).samples[0].load_shapes()[0]] == ["tool"]


def test_the_oyster_set(real_data):
    data = read_labelled(real_data / "oysters")
    images = {split: [sample.image for sample in samples] for split, samples in data.splits.items()}
    assert {split: len(paths) for split, paths in images.items()} == {"train": 131, "valid": 31, "test": 170}
    assert sum(len(sample.load_shapes()[0]) for sample in data.samples) == 3876
    assert len(read_labelled(real_data / "oysters/train16.txt").samples) == 16
    assert not find_copies(images["train"] + images["valid"], images["test"])


def test_the_urpc_boxes(real_data):
    samples = open_labelled(real_data / "urpc2018").samples
    counts = Counter(shape.label for sample in samples for shape in sample.load_shapes()[0])
    assert counts == {"echinus": 2456, "holothurian": 849, "starfish": 639, "scallop": 485}
