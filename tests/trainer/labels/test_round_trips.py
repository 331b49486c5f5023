"""Labels that are written in the format that they came from are unchanged."""

import json
from xml.etree import ElementTree

import pytest
import yaml
from PIL import Image

from oysterforge.shared.files import read_json

CORNERS = ("xmin", "ymin", "xmax", "ymax")


def voc_object(*corners, flags=""):
    box = "".join(f"<{tag}>{value}</{tag}>" for tag, value in zip(CORNERS, corners, strict=True))
    return f"<object><name>oyster</name>{flags}<bndbox>{box}</bndbox></object>"


def objects_in(file):
    usual = {"pose": "Unspecified", "truncated": "0", "difficult": "0"}
    objects = ElementTree.parse(file).findall("object")
    return [usual | {node.tag: node.text for node in element.iter() if not len(node)} for element in objects]


@pytest.fixture
def convert(command, tmp_path):
    def convert(to, *options, source=tmp_path / "in"):
        command("convert", source, "--to", to, "--out", tmp_path / "out", *options)
        return tmp_path / "out"

    return convert


@pytest.mark.parametrize("masked", [False, True])
def test_voc_keeps_flags_and_corners(put, convert, two_oysters, masked):
    flags = "<pose>Left</pose><truncated>1</truncated><difficult>1</difficult><occluded>1</occluded>"
    objects = voc_object(11, 11, 40, 30, flags=flags), voc_object(50.5, 40.25, 70, 50), voc_object(0, 0, 81, 9)
    source = put("in/Annotations/a.xml", f"<annotation>{''.join(objects)}</annotation>")
    put("in/JPEGImages/a.jpg")
    if masked:
        put("in/SegmentationObject/a.png", two_oysters)
    found = objects_in(convert("voc") / "Annotations/a.xml")
    assert [{tag: own[tag] for tag in own if tag.isalpha()} for own in found] == objects_in(source)


def test_a_box_on_a_sideways_photo_turns_and_keeps_its_flags(put, convert):
    exif = Image.Exif()
    exif[274] = 6
    put("in/a.jpg", exif=exif)
    box = voc_object(1, 1, 20, 10, flags="<difficult>1</difficult>")
    put("in/a.xml", f"<annotation><size><width>80</width><height>60</height></size>{box}</annotation>")
    (found,) = objects_in(convert("voc") / "Annotations/a.xml")
    assert [found[tag] for tag in (*CORNERS, "difficult")] == ["51", "1", "60", "20", "1"]


def test_urpc_keeps_every_object(real_data, convert):
    out = convert("voc", source=real_data / "urpc2018")
    files = list((real_data / "urpc2018/Annotations").glob("*.xml"))
    assert len(files) == 496
    assert all(objects_in(out / "Annotations" / file.name) == objects_in(file) for file in files)


def test_coco_keeps_category_ids_and_entries(put, convert):
    crowd = {"segmentation": {"size": [60, 80], "counts": [2400, 2400]}, "bbox": [40, 0, 40, 60], "area": 2400}
    entries = [
        {"category_id": 90, "segmentation": [[1, 1, 9.5, 1, 1, 9]], "bbox": [1, 1, 8.5, 8], "area": 34, "iscrowd": 0},
        {"category_id": 0, "segmentation": [], "bbox": [70, 5, 20, 5], "area": 100, "iscrowd": 0, "score": 0.5},
        {"category_id": 90, **crowd, "iscrowd": 1},
    ]
    document = {
        "categories": [
            {"id": 0, "name": "rock"},
            {"id": 7, "name": "unused", "supercategory": "x"},
            {"id": 90, "name": "oyster"},
        ],
        "info": {"year": 2024},
        "licenses": [{"id": 4, "name": "CC BY 4.0"}],
        "images": [{"id": 42, "file_name": "a.jpg", "height": 60, "width": 80, "license": 4}],
        "annotations": [{"id": number, "image_id": 42, **entry} for number, entry in enumerate(entries, 1)],
    }
    put("in/a.jpg")
    put("in/x.json", json.dumps(document))
    assert read_json(convert("coco") / "annotations.json") == document


def test_coco_files_that_disagree_on_an_id_keep_their_classes_apart(put, convert):
    for split, name in {"train": "oyster", "valid": "rock"}.items():
        put(f"in/{split}/a.jpg")
        entry = {"image_id": 1, "category_id": 5, "bbox": [1, 1, 5, 5]}
        lists = {"images": [{"id": 1, "file_name": "a.jpg"}], "categories": [{"id": 5, "name": name}]}
        put(f"in/{split}/x.json", json.dumps(lists | {"annotations": [entry]}))
    document = read_json(convert("coco") / "valid/annotations.json")
    assert document["categories"] == [{"id": 5, "name": "oyster"}, {"id": 6, "name": "rock"}]
    assert document["annotations"][0]["category_id"] == 6


@pytest.mark.parametrize("names", ["", "names: {10: oyster, 2: rock}"])
def test_yolo_keeps_class_numbers(put, convert, names):
    text = "10 0.5 0.5 0.25 0.5 0.3 0.9\n2 0.1 0.1 0.7 0.2 0.4 0.9\n"
    put("in/a.jpg")
    put("in/a.txt", text)
    put("in/data.yaml", names)
    out = convert("yolo")
    assert (out / "labels/a.txt").read_text() == text
    assert yaml.safe_load((out / "data.yaml").read_bytes())["names"][10] == ("oyster" if names else "10")


def test_a_repeated_coco_image_id_gives_way_to_a_free_one(put, convert):
    for dive, number in {"a": 1, "b": 1, "c": 2}.items():
        put(f"in/{dive}/x.jpg")
        lists = {"images": [{"id": number, "file_name": "x.jpg"}], "categories": [{"id": 5, "name": "oyster"}]}
        entry = {"image_id": number, "category_id": 5, "bbox": [1, 1, 5, 5]}
        put(f"in/{dive}/labels.json", json.dumps(lists | {"annotations": [entry]}))
    document = read_json(convert("coco") / "annotations.json")
    assert [image["id"] for image in document["images"]] == [1, 3, 2]
    assert [entry["image_id"] for entry in document["annotations"]] == [1, 3, 2]


def test_voc_has_the_lists_that_loaders_expect(put, convert):
    for name, split in {"a": "trainval", "b": "test"}.items():
        put(f"in/JPEGImages/{name}.jpg")
        put(f"in/Annotations/{name}.xml", f"<annotation>{voc_object(1, 1, 9, 9)}</annotation>")
        put(f"in/ImageSets/Main/{split}.txt", name)
    lists = {file.stem: file.read_text() for file in (convert("voc") / "ImageSets/Main").iterdir()}
    assert lists == {"train": "a\n", "trainval": "a\n", "test": "b\n"}


def test_yolo_backgrounds_stay_in_their_split_without_a_label_file(put, convert, capsys):
    for name in ("one/a", "two/b", "two/empty"):
        put(f"in/{name}.jpg")
    for name in ("one/a", "two/b"):
        put(f"in/{name}.txt", "0 .5 .5 .2 .2")
    put("in/data.yaml", "train: one\ntest: two\nnames: [oyster]")
    files = sorted(path.name for path in (convert("yolo") / "test").rglob("*.*"))
    assert files == ["two_b.jpg", "two_b.txt", "two_empty.jpg"] and not capsys.readouterr().err
