import json

import cv2
import numpy as np
import pytest
import supervision as sv
from mishaps import finishes_as_if_unbroken
from PIL import Image
from pycocotools.coco import COCO

from oysterforge.trainer.cli import main
from oysterforge.trainer.labels.labelled import open_labelled, read_labelled

FORMATS = ["coco", "yolo", "voc"]


def convert(source, to, out, *options):
    main(["convert", str(source), "--to", to, "--out", str(out), *options])
    return out


def supervision_reads(to, out):
    if to == "coco":
        dataset = sv.DetectionDataset.from_coco(str(out / "images"), str(out / "annotations.json"))
    elif to == "yolo":
        dataset = sv.DetectionDataset.from_yolo(str(out / "images"), str(out / "labels"), str(out / "data.yaml"))
    else:
        dataset = sv.DetectionDataset.from_pascal_voc(str(out / "JPEGImages"), str(out / "Annotations"))
    (detections,) = dataset.annotations.values()
    return [dataset.classes[number] for number in detections.class_id], detections


def reef(seed):
    """Ellipses that hide each other, a speck, and an oyster that a rope cuts in two."""
    rng = np.random.default_rng(seed)
    instances = np.zeros((275, 409), np.uint16)
    for number in range(1, 9):
        cv2.ellipse(instances, (rng.uniform(0, 275, 2), rng.uniform(20, 120, 2), rng.uniform(0, 180)), number, -1)
    instances[5, 400] = 9
    instances[100:160, 340:409] = 10
    instances[:, 370:376] = 0
    instances[120:130, 350:360] = 0
    return np.unique(instances, return_inverse=True)[1].reshape(instances.shape).astype(np.uint16)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("to", FORMATS)
def test_others_read_back_the_same_oysters_with_split_ones_whole(put, tmp_path, texture, to, seed):
    instances = reef(seed)
    put("in/images/a.jpg", texture(275, 409))
    put("in/instances/a.png", instances)
    out = convert(tmp_path / "in", to, tmp_path / "out")
    expected = np.array([instances == number for number in range(1, instances.max() + 1)])
    labels, detections = supervision_reads(to, out)
    ours = read_labelled(out).samples[0].load_labels().instances
    ours = np.array([ours == np.bincount(ours[pixels]).argmax() for pixels in expected])
    assert labels == ["oyster"] * len(expected)
    for found in (np.asarray(detections.mask), ours):
        if to == "yolo":  # Its one polygon an oyster must cross the gap, in a line one pixel wide.
            pieces = sum(cv2.connectedComponents(pixels.view(np.uint8))[0] - 2 for pixels in expected)
            assert 0 < np.count_nonzero(found != expected) < 60 * pieces
        else:
            assert np.array_equal(found, expected)
    if to == "coco":
        coco = COCO(out / "annotations.json")
        assert np.array_equal([coco.annToMask(entry) for entry in coco.anns.values()], expected)
        assert [entry["area"] for entry in coco.anns.values()] == expected.sum(axis=(1, 2)).tolist()


@pytest.mark.parametrize("to", FORMATS)
def test_boxes_and_their_classes_survive(put, tmp_path, to):
    put("in/a.jpg")
    put("in/a.txt", "1 0.25 0.5 0.5 0.5\n0 0.75 0.25 0.25 0.5")
    put("in/classes.txt", "海胆\n<rock> & 'sand': yes")
    out = convert(tmp_path / "in", to, tmp_path / "out")
    expected = ["<rock> & 'sand': yes", "海胆"], [[0, 15, 40, 45], [50, 0, 70, 30]]
    labels, detections = supervision_reads(to, out)
    assert (labels, detections.xyxy.round(3).tolist()) == expected
    shapes = open_labelled(out).samples[0].load_shapes()[0]
    assert ([shape.label for shape in shapes], [shape.bounds.round(3).tolist() for shape in shapes]) == expected


@pytest.mark.parametrize("to", [*FORMATS, "coco --polygons"])
def test_splits_repeated_names_empty_images_and_turned_photos_survive(put, tmp_path, to):
    exif = Image.Exif()
    exif[274] = 6
    for folder, text in {"train/d1": "0 .1 .1 .7 .2 .4 .9", "train/d2": "", "val/d1": "0 0 0 1 0 .5 .5"}.items():
        put(f"in/{folder}/é a.b.JPG", exif=exif)
        put(f"in/{folder}/é a.b.txt", text)
    to, *options = to.split()
    before = read_labelled(tmp_path / "in")
    after = read_labelled(convert(tmp_path / "in", to, tmp_path / "out", *options))
    assert not after.problems.warnings
    assert after.splits.keys() == before.splits.keys()
    for split, samples in before.splits.items():
        by_pixels = {sample.load_image().tobytes(): sample for sample in after.splits[split]}
        for old in samples:
            new = by_pixels[old.load_image().tobytes()]
            assert np.array_equal(new.load_labels().instances, old.load_labels().instances)


@pytest.mark.parametrize("to", FORMATS)
def test_regions_to_ignore_survive_or_are_painted_over(put, tmp_path, two_oysters, to):
    two_oysters[40:55, 50:70] = 2
    put("in/images/a.jpg")
    put("in/masks/a.png", np.array([0, 1, 255], np.uint8)[two_oysters])
    (sample,) = read_labelled(convert(tmp_path / "in", to, tmp_path / "out"))
    instances, ignore, _ = sample.load_labels()
    assert np.array_equal(instances, two_oysters == 1)
    assert np.array_equal((sample.load_image() == 114).all(axis=2) if to == "yolo" else ignore, two_oysters == 2)


def test_an_outline_that_leaves_the_image_keeps_its_shape_in_yolo(put, tmp_path):
    put("in/a.jpg")
    put("in/a.txt", "0 -.5 .1 .7 .5 .4 1.4")
    out = convert(tmp_path / "in", "yolo", tmp_path / "out")
    before, after = (read_labelled(folder).samples[0].load_labels().instances for folder in (tmp_path / "in", out))
    assert np.array_equal(before, after)
    assert all(0 <= float(number) <= 1 for number in (out / "labels/a.txt").read_text().split())


def test_voc_holds_more_oysters_than_a_palette(put, tmp_path):
    instances = np.arange(1, 301, dtype=np.uint16).reshape(15, 20).repeat(4, axis=0).repeat(4, axis=1)
    put("in/images/a.jpg")
    put("in/instances/a.png", instances)
    out = convert(tmp_path / "in", "voc", tmp_path / "out")
    assert np.array_equal(Image.open(out / "SegmentationObject/a.png"), instances)
    assert np.bincount(read_labelled(out).samples[0].load_labels().instances.ravel()).tolist() == [0] + [16] * 300


def test_a_second_run_resumes_and_no_other_folder_is_written_into(put, tmp_path, capsys):
    put("in/a.jpg")
    put("in/a.txt", "0 .1 .1 .7 .2 .4 .9\n1 0 0 1 0 .5 .5")
    out = convert(tmp_path / "in", "coco", tmp_path / "out", "--classes", "1")
    (out / "annotations.json").unlink()
    convert(tmp_path / "in", "coco", out, "--classes", "1")
    assert json.loads((out / "annotations.json").read_bytes())["categories"] == [{"id": 1, "name": "1"}]
    for folder, message in {out: "other inputs", tmp_path: "other files", tmp_path / "in/x": "outside"}.items():
        with pytest.raises(SystemExit):
            convert(tmp_path / "in", "yolo", folder)
        assert message in capsys.readouterr().err


@pytest.mark.parametrize("changed", ["a.bmp", "a.txt"])
def test_a_source_that_changed_is_refused_even_at_the_same_size(put, tmp_path, refusal, texture, changed):
    put("in/a.bmp")
    put("in/a.txt", "0 .1 .1 .7 .2 .4 .9")
    out = convert(tmp_path / "in", "yolo", tmp_path / "out")
    put(f"in/{changed}", texture(seed=1) if changed == "a.bmp" else "0 .1 .1 .7 .2 .4 .8")
    message = refusal("convert", tmp_path / "in", "--to", "yolo", "--out", out)
    assert f"{'images' if changed == 'a.bmp' else 'labels'} was" in message


@pytest.mark.parametrize("to", FORMATS)
def test_a_second_run_keeps_what_the_user_corrected(reef, tmp_path, to):
    out = convert(reef, to, tmp_path / "out")
    files = [path for path in out.rglob("*.*") if path.name not in (".lock", "converted.json")]
    for file in files:
        file.write_text("mine")
    convert(reef, to, out)
    assert {file.read_bytes() for file in files} == {b"mine"}


@pytest.mark.parametrize("to", FORMATS)
def test_a_conversion_survives_mishaps(to, reef, tmp_path):
    finishes_as_if_unbroken(lambda out: ["convert", reef, "--to", to, "--out", out], tmp_path)
