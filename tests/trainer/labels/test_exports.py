"""Exports and datasets load where they are meant to."""

import json
import os
import pickle
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.transforms import v2

from oysterforge.shared.errors import UserError
from oysterforge.trainer.labels.convert import convert
from oysterforge.trainer.labels.labelled import open_dataset, read_labelled
from oysterforge.trainer.labels.review import write_reviewed
from oysterforge.trainer.labels.shapes import Box, Mark, polygon

ULTRALYTICS = os.environ.get("OYSTERFORGE_ULTRALYTICS")
ULTRALYTICS_CHECK = """
import json, sys
from ultralytics.data.dataset import YOLODataset
from ultralytics.data.utils import check_det_dataset

counts = []
for file, task in json.loads(sys.argv[1]):
    data = check_det_dataset(file, autodownload=False)
    keys = [key for key in ("train", "val", "test") if key in data]
    sets = {key: YOLODataset(data[key], data=data, task=task, augment=False) for key in keys}
    counts.append({key: [len(one), sum(len(label["cls"]) for label in one.labels)] for key, one in sets.items()})
print(json.dumps(counts))
"""


@pytest.fixture
def frames(put, tmp_path, texture):
    def write(names):
        for seed, name in enumerate(names):
            put(f"in/{name}.jpg", texture(seed=seed))
            put(f"in/{name}.txt", "0 .1 .1 .6 .1 .1 .6")
        return tmp_path / "in"

    return write


@pytest.fixture
def mixed(put, tmp_path, texture):
    """Two outlined oysters, one with only a box and one with only a point; a boxed rock; and a bare frame."""
    outlines = [polygon("oyster", [x, 10, x + 20, 12, x + 8, 30]) for x in (10, 40)]
    others = [Box.between("oyster", [120, 10, 150, 30]), Mark.at("oyster", [40, 90])]
    write_reviewed(put("mixed/a.png", texture(120, 160)), [*outlines, *others, Box.between("rock", [99, 80, 150, 110])])
    write_reviewed(put("mixed/b.png"), [])
    return tmp_path / "mixed"


def splits_of(out):
    return {split: [sample.image.stem for sample in part] for split, part in read_labelled(out).splits.items()}


@pytest.mark.parametrize("to", ["coco", "yolo", "voc"])
def test_one_video_is_split_into_unbroken_stretches(frames, tmp_path, to):
    names = [f"frame{number}" for number in range(20)]
    out = convert(frames(names), tmp_path / "out", to, split="70/20/10").out
    assert splits_of(out) == {"train": names[:14], "valid": names[14:18], "test": names[18:]}


def test_dives_and_augmented_copies_stay_whole(frames, tmp_path):
    lengths = {"north": 7, "pier": 1, "south": 1, "west": 1}
    names = [
        f"{dive}-00h00m0{n}s000_jpg.rf.{copy}"
        for dive in lengths
        for n in range(lengths[dive])
        for copy in ("a1", "2b")
    ]
    splits = splits_of(convert(frames(names), tmp_path / "out", "yolo", split=(80, 10, 10)).out)
    dives = {split: Counter(name.split("-")[0] for name in names) for split, names in splits.items()}
    assert dives == {"train": {"north": 14, "pier": 2}, "valid": {"south": 2}, "test": {"west": 2}}


def test_a_copy_follows_its_held_out_frame(frames, put, tmp_path):
    source = frames([f"f{number}" for number in range(10)])
    put("in/f0.jpg", (source / "f9.jpg").read_bytes() + b"saved again")
    assert splits_of(convert(source, tmp_path / "out", "coco", split="80/10/10").out)["test"] == ["f0", "f9"]


def test_held_out_frames_stay_where_they_are(frames, tmp_path):
    source = frames([*(f"train/f{number}" for number in range(8)), "test/a", "test/z"])
    out = convert(source, tmp_path / "out", "coco", split="80/10/10").out
    assert splits_of(out) == {"train": [f"f{number}" for number in range(7)], "valid": ["f7"], "test": ["a", "z"]}
    with pytest.raises(UserError, match="has its own splits"):
        convert(out, tmp_path / "again", "coco", split="50/25/25")


@pytest.mark.parametrize("split", ["80", "80/10/20", "0/50/50", "110/-10", "a/b", "nan/1", "50/20/20/10"])
def test_shares_that_make_no_split_are_refused(frames, tmp_path, refusal, split):
    assert "80/10/10" in refusal("convert", frames("ab"), "--to", "yolo", "--out", tmp_path / "out", "--split", split)


def test_yolo_gets_one_kind_of_shape_and_no_oyster_as_background(mixed, tmp_path):
    def exported(name, **options):
        sample = open_dataset(convert(mixed, tmp_path / name, "yolo", **options).out)[0]
        kinds = Counter((shape.label, type(shape).__name__) for shape in sample.load_shapes()[0])
        return kinds, (sample.load_image() == 114).all(axis=2)

    kinds, is_grey = exported("outlines")
    assert kinds == {("oyster", "Outline"): 2}
    assert is_grey[10:30, 120:150].all() and is_grey[80:100, 30:50].all() and not is_grey[80:110, 99:150].any()
    kinds, is_grey = exported("boxes", boxes=True)
    assert kinds == {("oyster", "Box"): 3, ("rock", "Box"): 1}
    assert not is_grey[10:30, 120:150].any() and is_grey[80:100, 30:50].all()
    with pytest.raises(UserError, match="rock has only boxes"):
        exported("both", classes=["oyster", "rock"])


@pytest.mark.parametrize("to", ["coco", "voc"])
def test_points_and_boxes_stay_ignored_in_formats_that_can_say_so(mixed, tmp_path, to):
    instances, ignore, _ = read_labelled(convert(mixed, tmp_path / "out", to).out, ["oyster"])[0].load_labels()
    assert instances.max() == 2 and ignore[10:30, 120:150].all() and ignore[80:100, 30:50].all()


@pytest.mark.skipif(not ULTRALYTICS, reason="OYSTERFORGE_ULTRALYTICS names no folder that Ultralytics is installed in")
def test_ultralytics_loads_every_kind_of_export(frames, mixed, reef, tmp_path):
    source = frames([f"huître {number}" for number in range(10)])
    cases = [
        (source, {"split": "80/10/10"}, {"train": [8, 8], "val": [1, 1], "test": [1, 1]}),
        (source, {}, {"train": [8, 8], "val": [2, 2]}),
        (mixed, {}, {"train": [1, 2], "val": [1, 0]}),
        (mixed, {"boxes": True}, {"train": [1, 4], "val": [1, 0]}),
        (mixed / "a.png", {}, {"train": [1, 2], "val": [1, 2]}),
    ]
    jobs = [
        (
            str(convert(data, tmp_path / f"out {n}", "yolo", **how).out / "data.yaml"),
            "detect" if "boxes" in how else "segment",
        )
        for n, (data, how, _) in enumerate(cases)
    ]
    (fonts := tmp_path / "settings/Ultralytics").mkdir(parents=True)
    (fonts / "Arial.ttf").touch()  # Or it would be downloaded.
    offline = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_CONFIG_DIR": str(fonts.parent)}
    environment = os.environ | offline | {"PYTHONPATH": str(Path(ULTRALYTICS).absolute())}
    words = [sys.executable, "-c", ULTRALYTICS_CHECK, json.dumps(jobs)]
    done = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == [counts for _, _, counts in cases]


def test_mask_r_cnn_learns_from_a_torch_dataset(mixed):
    dataset = pickle.loads(pickle.dumps(open_dataset(mixed).as_torch()))
    images, targets = zip(*next(iter(torch.utils.data.DataLoader(dataset, 2, collate_fn=list))), strict=True)
    instances = open_dataset(mixed)[0].load_labels().instances
    assert np.array_equal(targets[0]["masks"].sum(0), instances > 0)
    assert (dataset.classes, targets[0]["labels"].tolist()) == (["background", "oyster", "rock"], [1, 1])
    assert targets[1]["boxes"].shape == (0, 4) and 0.5 < images[0].max() <= 1

    backbone = torch.nn.Conv2d(3, 4, 8, 8)
    backbone.out_channels = 4
    anchors = AnchorGenerator(((16,),), ((1,),))
    model = MaskRCNN(backbone, 3, 120, 160, rpn_anchor_generator=anchors, box_batch_size_per_image=8)
    losses = model(list(images), list(targets))
    assert losses["loss_mask"] > 0 and sum(losses.values()).isfinite()


def test_without_masks_boxes_are_objects_too_and_transforms_move_them(mixed):
    image, target = v2.RandomHorizontalFlip(1)(*open_dataset(mixed).as_torch(masks=False)[0])
    assert "masks" not in target and target["labels"].tolist() == [1, 1, 1, 2]
    assert target["boxes"][2].tolist() == [10, 10, 40, 30]
    assert torch.allclose(image[:, 90, 120], torch.tensor(114 / 255))  # The point's oyster.
