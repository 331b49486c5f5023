"""A damaged label file is read or refused by name. It never raises anything else."""

import json
import os
import random
import re
from contextlib import suppress

import numpy as np
import pytest

from oysterforge.shared.errors import UserError
from oysterforge.trainer.labels.labelled import open_labelled
from oysterforge.trainer.labels.objects import objects_of

ROUNDS = int(os.environ.get("OYSTERFORGE_FUZZ_ROUNDS", 40))
POINTS = [[5, 5], [30, 6], [28, 30], [6, 20]]
FLAT = np.ravel(POINTS).tolist()
COCO = {
    "categories": [{"id": 1, "name": "oyster", "supercategory": ""}],
    "images": [{"id": 1, "file_name": "a.jpg", "height": 60, "width": 80, "bare": False}],
    "annotations": [
        {"id": number, "image_id": 1, "category_id": 1, "iscrowd": 0, "attributes": {"state": "live"}} | place
        for number, place in enumerate(
            [
                {"segmentation": [FLAT]},
                {"segmentation": {"size": [60, 80], "counts": [2400, 2400]}, "iscrowd": 1},
                {"bbox": [1, 2, 9, 9]},
                {"keypoints": [9, 9, 2]},
            ]
        )
    ],
}
LABELME = {
    "version": "5.5.0",
    "flags": {"reviewed": False},
    "shapes": [
        {"label": "oyster", "points": POINTS[:count], "shape_type": kind, "group_id": group, "flags": {}}
        for kind, count, group in [("polygon", 4, 1), ("circle", 2, 1), ("rectangle", 2, None), ("point", 1, None)]
    ],
    "imagePath": "a.jpg",
    "imageHeight": 60,
    "imageWidth": 80,
    "oysterforge_guesses": "0",
}
VIA_SHAPES = [
    {"name": "polygon", "all_points_x": FLAT[::2], "all_points_y": FLAT[1::2]},
    {"name": "ellipse", "cx": 9, "cy": 9, "rx": 3, "ry": 4, "theta": 1},
    {"name": "point", "cx": 9, "cy": 9},
]
VIA_REGIONS = [{"shape_attributes": shape, "region_attributes": {"class": "oyster"}} for shape in VIA_SHAPES]
FILES = {
    "coco.json": json.dumps(COCO),
    "a.json": json.dumps(LABELME),
    "via.json": json.dumps({"a": {"filename": "a.jpg", "size": 9, "regions": VIA_REGIONS, "file_attributes": {}}}),
    "via.csv": "filename,file_size,file_attributes,region_shape_attributes,region_attributes\n"
    'a.jpg,9,{},"{""name"":""rect"",""x"":1,""y"":2,""width"":9,""height"":9}","{""class"":""oyster""}"',
    "cvat.xml": '<annotations><image name="a.jpg" width="80" height="60"><tag label="reviewed"/>'
    '<polygon label="o" points="5,5;30,6;28,30" group_id="1"><attribute name="state">live</attribute></polygon>'
    '<mask label="o" rle="0,600" left="10" top="10" width="30" height="20" group_id="1"/>'
    '<box label="o" xtl="1" ytl="1" xbr="9" ybr="9" rotation="30"/>'
    '<points label="o" points="3,4"/></image></annotations>',
    "a.xml": "<annotation><filename>a.jpg</filename><size><width>80</width><height>60</height></size><object>"
    "<name>o</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox></object></annotation>",
    "a.txt": "0 .1 .1 .6 .1 .1 .6 .05 .3\n0 .5 .5 .2 .2 .4 .7 .3 .6",
    "data.yaml": 'path: "."\ntrain: ["."]\nval: "list.txt"\ntask: "segment"\nnames: {0: "oyster", 1: "rock"}',
    "labelmap.txt": "background:0,0,0::\noyster:128,0,0::",
    "_classes.csv": "Pixel Value,Class\n0,background\n1,oyster",
    "bare.txt": "a.jpg\nimages/b.jpg",
}
TOKEN = re.compile(r'"[^"<>]*"|[\d.]+|\[[^\[\]]*\]|\{[^{}]*\}|\w+')
ODD_VALUES = [
    "null",
    "true",
    "[]",
    "[[]]",
    "[1]",
    "{}",
    '""',
    '"x"',
    '"nan"',
    '"-1"',
    "NaN",
    "1e999",
    "-1",
    "0",
    "1e5",
    "",
]


def damaged(text, rng):
    for _ in range(rng.randint(1, 2)):
        tokens = [match for start in range(0, len(text), 7) if (match := TOKEN.search(text, start))]
        start, end = rng.choice(tokens).span() if tokens else (0, 0)
        text = text[:start] + rng.choice([*ODD_VALUES, text[start:end] * 2, "\0"]) + text[end:]
    return text[: rng.randrange(len(text) + 1)] if rng.random() < 0.05 else text


def read_whole(folder):
    data = open_labelled(folder).including("unlabelled", "guesses")
    assert all(str(folder.parent) in error for error in data.problems.errors)
    for sample in data.checked():
        shapes, size = sample.load_shapes()
        assert sample.load_labels().instances.shape == size
        objects_of(shapes, size, ["oyster"])


@pytest.mark.parametrize("name", FILES)
def test_damaged_text(put, tmp_path, two_oysters, name):
    put("a.jpg")
    if name in ("data.yaml", "bare.txt"):
        put("a.txt", FILES["a.txt"])
    elif name in ("labelmap.txt", "_classes.csv"):
        put("masks/a.png", two_oysters.clip(0, 1))
    put(name, FILES[name])
    read_whole(tmp_path)
    rng = random.Random(name)
    for _ in range(ROUNDS):
        file = put(name, damaged(FILES[name], rng))
        with suppress(UserError):
            read_whole(file if rng.random() < 0.3 and name == "data.yaml" else tmp_path)


@pytest.mark.parametrize("folder", ["masks", "instances"])
def test_damaged_masks(put, tmp_path, two_oysters, folder):
    put("images/a.jpg")
    sound, rng = put(f"{folder}/a.png", two_oysters).read_bytes(), random.Random(folder)
    for _ in range(ROUNDS):
        place = rng.randrange(len(sound))
        put(f"{folder}/a.png", sound[:place] + rng.randbytes(rng.randrange(3)) + sound[place + 1 :])
        with suppress(UserError):
            read_whole(tmp_path)
