"""No command learns from a test split, however the data names it, and no other frame is lost."""

import json
import shutil
from pathlib import Path

import pytest

from oysterforge.trainer.labels.labelled import images_to_learn_from, read_labelled
from oysterforge.trainer.labels.splits import split_for_training


@pytest.fixture
def voc(reef, tmp_path):
    """Frames 0 to 4 are train, 5 to 9 in no list, and 10 to 13 test. Only the lists say so."""
    root = tmp_path / "voc"
    shutil.copytree(reef / "images", root / "JPEGImages")
    shutil.copytree(reef / "masks", root / "SegmentationClass")
    (root / "ImageSets" / "Segmentation").mkdir(parents=True)
    for split, numbers in (("train", range(5)), ("test", range(10, 14))):
        (root / "ImageSets" / "Segmentation" / f"{split}.txt").write_text("".join(f"{n:06d}\n" for n in numbers))
    return root


@pytest.mark.parametrize("inside", ["", "JPEGImages"])
def test_listed_test_frames_are_left_out_and_unlisted_ones_kept(voc, inside):
    train = split_for_training(read_labelled(voc / inside), make_valid=False).train
    assert [int(sample.image.stem) for sample in train] == list(range(10))
    assert [int(path.stem) for path in images_to_learn_from(voc / inside).values()] == list(range(10))


def test_thresholds_are_not_set_on_test_frames_and_predictions_find_their_photos(
    voc, green_reef, command, tiny, capsys, monkeypatch
):
    monkeypatch.chdir(voc.parent)
    command("train", "--synthetic", green_reef, "--valid", voc, "--out", "model", "--steps", 1, *tiny)
    assert "; 10 validate" in capsys.readouterr().out
    for _ in range(2):
        command("predict", "voc", "--model", "model", "--out", "voc/found")
        assert "Images: 14" in capsys.readouterr().out
    image = Path(json.loads(next(voc.glob("found/frames/*.json")).read_text())["image"])
    assert image.is_absolute() and image.exists()


def test_test_frames_given_as_synthetic_are_refused(voc, reef, refusal, tiny, tmp_path):
    assert "test frames" in refusal("train", "--real", voc, "--synthetic", reef, "--out", tmp_path / "model", *tiny)
