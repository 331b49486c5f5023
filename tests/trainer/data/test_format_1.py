"""Later releases must resume the folders that `frames` and `convert` wrote in format 1."""

import shutil
from pathlib import Path

import pytest

from oysterforge.shared.files import read_json
from oysterforge.trainer.data.images import find_images
from oysterforge.trainer.labels.labelled import read_labelled

FIXTURES = Path(__file__).parents[2] / "fixtures/format-1"


@pytest.mark.parametrize("version", [1, 2])
def test_stored_frames_are_extended(version, command, tmp_path):
    root = shutil.copytree(FIXTURES / "frames", tmp_path / "frames")
    shutil.copy(FIXTURES.with_name(f"format-{version}") / "frames/picked/frames.json", root / "picked")
    command("frames", root / "dive.mp4", "--out", root / "picked", "--count", 3)
    times = [frame["seconds"] for frame in read_json(root / "picked/frames.json")["frames"]]
    assert {1, 3} < set(times) and len(times) == len(find_images(root / "picked")) == 3


def test_a_stored_conversion_opens_and_resumes(command, tmp_path):
    root = shutil.copytree(FIXTURES / "converted", tmp_path / "converted")
    (root / "coco/train/images/a.jpg").unlink()
    command("convert", root / "source", "--to", "coco", "--out", root / "coco")
    (sample,) = read_labelled(root / "coco").samples
    assert (sample.split, sample.load_labels().instances.sum()) == ("train", 1165)
