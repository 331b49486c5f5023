import json
import shutil
import socket
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch

from oysterforge.trainer.data.images import write_image
from oysterforge.trainer.data.labelled import Labels, read_labelled
from oysterforge.trainer.segmentation import segmenter as segmenter_module
from oysterforge.trainer.segmentation.examples import Source, Tiles, edge_distance
from oysterforge.trainer.segmentation.instances import Thresholds, find_instances
from oysterforge.trainer.segmentation.prediction import PredictionFolder
from oysterforge.trainer.segmentation.recipes import PRESETS
from oysterforge.trainer.segmentation.scores import Tally
from oysterforge.trainer.segmentation.segmenter import Segmenter
from oysterforge.trainer.segmentation.splits import split_for_training
from oysterforge.trainer.segmentation.task import jaccard_loss


@pytest.fixture(scope="module")
def model(reef, command, tiny, tmp_path_factory):
    out = tmp_path_factory.mktemp("model")
    command("train", "--real", reef, *tiny, "--steps", 120, "--learning-rate", 0.005, "--out", out)
    return out


def labels(rows, ignore=None):
    return Labels(np.array(rows), np.zeros(np.shape(rows), bool) if ignore is None else np.array(ignore, bool))


@pytest.mark.parametrize(
    ("predicted", "labelled", "expected"),
    [
        ([[0, 0]], labels([[0, 0]]), (None, None, None, None)),
        ([[7, 7, 0, 2]], labels([[1, 1, 0, 900]]), (1, 1, 0, 0)),
        ([[1, 1, 1, 1]], labels([[1, 1, 2, 2]]), (1, 0, 0.5, -0.5)),
        ([[1, 1, 1, 2]], labels([[1, 1, 0, 0]]), (0.5, 0.667, 1, 1)),
        ([[1, 1, 1, 2]], labels([[1, 1, 0, 0]], ignore=[[0, 0, 1, 1]]), (1, 1, 0, 0)),
        ([[1, 1]], labels([[0, 0]], ignore=[[1, 1]]), (None, None, None, None)),
    ],
)
def test_scores(predicted, labelled, expected):
    assert tuple(Tally.of_frame(np.array(predicted), labelled).figures().values()) == (1, *expected)


def test_jaccard_loss_punishes_false_alarms_where_there_is_no_oyster():
    probability = torch.full((4, 4), 0.5, requires_grad=True)
    jaccard_loss(probability, torch.zeros(4, 4)).backward()
    assert (probability.grad > 0).all()
    assert jaccard_loss(torch.eye(4), torch.eye(4)) == 0


@pytest.mark.parametrize("seed", range(8))
def test_touching_oysters_are_recovered_from_their_targets_at_any_size(seed):
    random, instances = np.random.default_rng(seed), np.zeros((128, 128), np.int32)
    for number, (row, column) in enumerate(np.ndindex(3, 3), 1):
        axes = random.integers(15, 21, 2).tolist()
        cv2.ellipse(instances, (30 + 32 * column, 30 + 32 * row), axes, random.uniform(0, 180), 0, 360, number, -1)
    maps = np.stack([instances > 0, edge_distance(instances)]).astype(np.float32)
    for scale in (1, 3):
        found = find_instances(maps, Thresholds(), 128 * scale, 128 * scale)
        figures = Tally.of_frame(found, labels(instances.repeat(scale, 0).repeat(scale, 1))).figures()
        assert figures["f1"] == 1
        assert figures["iou"] > 0.98


@pytest.mark.parametrize("preset", PRESETS)
def test_tiles_keep_their_labels_on_the_oysters(preset, reef):
    tiles = Tiles([Source.survey(read_labelled(reef).samples, None)], [], PRESETS[preset])
    for seed in range(10):
        image, targets = tiles(np.random.default_rng(seed))
        assert np.corrcoef(image.mean(2).ravel(), targets[..., 0].ravel())[0, 1] > 0.6


def test_missing_splits_keep_neighbouring_frames_together(reef):
    data = read_labelled(reef)
    splits = split_for_training(data, reef, make_test=True)
    assert [*splits.train, *splits.valid, *splits.test] == data.samples
    assert (len(splits.valid), len(splits.test)) == (1, 2)


def test_a_tiny_model_learns_and_loads_without_a_network(model, green_reef, command, capsys, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("reached for the network"))
    command("evaluate", green_reef, "--model", model, "--json")
    figures = json.loads(capsys.readouterr().out)["all"]
    assert figures["frames"] == 8
    assert figures["iou"] > 0.75
    assert figures["f1"] > 0.5


def test_predict_takes_any_size_and_resumes(model, command, refusal, tmp_path):
    sizes = {"a.b": (275, 409), "dive 2/a.b": (3, 2), "wide": (90, 1920)}
    for name, size in sizes.items():
        write_image(tmp_path / f"{name}.jpg", np.random.default_rng(0).integers(0, 255, (*size, 3), np.uint8))
    folder = PredictionFolder(tmp_path / "found")
    words = "predict", tmp_path, "--model", model, "--out", folder.root
    command(*words)
    written = folder.instances("wide").stat().st_mtime_ns
    folder.frame("a.b").unlink()
    command(*words)
    assert {name: folder.read_instances(name).shape for name in folder.complete_frames()} == sizes
    assert all(folder.overlay(name).exists() and folder.mask(name).exists() for name in sizes)
    assert folder.instances("wide").stat().st_mtime_ns == written
    write_image(tmp_path / "wide.jpg", np.zeros((9, 9, 3), np.uint8))
    assert "other inputs" in refusal(*words)


def test_windows_agree_with_one_pass(model, make_reef, tmp_path, monkeypatch):
    image = np.tile(read_labelled(make_reef(tmp_path, 1, seed=3)).samples[0].load_image(), (2, 3, 1))
    segmenter = Segmenter.load(model)
    segmenter.side = 550
    whole = segmenter(image).instances > 0
    monkeypatch.setattr(segmenter_module, "WINDOW", 288)
    monkeypatch.setattr(segmenter_module, "WINDOW_OVERLAP", 96)
    assert whole.any()
    assert ((segmenter(image).instances > 0) == whole).mean() > 0.98


def test_evaluate_agrees_with_the_reference_scorer(model, real_data, command, capsys, tmp_path):
    scorer, split = real_data.parent / "tools" / "score.py", real_data / "oysters" / "valid"
    if not scorer.exists():
        pytest.skip("the reference scorer is not beside the data")
    command("evaluate", split.parent, "--split", "valid", "--model", model, "--out", tmp_path, "--json")
    ours = json.loads(capsys.readouterr().out)
    reference = subprocess.check_output([sys.executable, scorer, tmp_path / "instances", split, "--json"])
    assert ours == json.loads(reference)
    assert ours["all"]["iou"] > 0


def test_the_paper_preset_is_as_published(reef, command, tiny, tmp_path):
    paper = PRESETS["paper"]
    assert (paper.learning_rate, paper.batch_size, paper.tile, paper.schedule(320)) == (0.001, 32, 256, 1000)
    command("train", "--synthetic", reef, "--preset", "paper", *tiny, "--steps", 2, "--out", tmp_path)
    assert set(json.loads((tmp_path / "history.json").read_text())["rows"][0]) == {"step", "jaccard"}
    assert Segmenter.load(tmp_path).maps(np.zeros((50, 70, 3), np.uint8)).shape == (1, 50, 70)


def test_test_frames_among_the_training_data_are_refused(make_reef, refusal, tiny, tmp_path):
    for split in ("train", "test"):
        (make_reef(tmp_path / "data" / split, 3, seed=0) / "dataset.json").unlink()
    assert "test frames" in refusal("train", "--real", tmp_path / "data", *tiny, "--out", tmp_path / "run")


def test_evaluate_warns_of_frames_that_the_model_learnt(model, reef, green_reef, command, capsys):
    command("evaluate", reef, "--model", model)
    assert "trained on 12 of these 14 frames" in capsys.readouterr().err
    command("evaluate", green_reef, "--model", model)
    assert "trained on" not in capsys.readouterr().err


def test_a_model_file_cannot_name_a_download(model, reef, refusal, tmp_path):
    copy = shutil.copytree(model, tmp_path / "model") / "model.json"
    copy.write_text(copy.read_text().replace("test_resnet", "hf-hub:someone/model"))
    assert "no encoder" in refusal("evaluate", reef, "--model", copy.parent)


def test_a_mistake_leaves_the_folder_free_for_the_right_command(reef, command, refusal, tiny, tmp_path):
    words = "train", "--real", reef, *tiny, "--steps", 1, "--out", tmp_path
    assert "Did you mean 'resnet18'" in refusal(*words, "--encoder", "resnt18")
    assert "cannot serve" in refusal(*words, "--encoder", "test_vit")
    assert "multiple of 32" in refusal(*words, "--tile", 100)
    assert "above zero" in refusal(*words, "--budget", "nan")
    assert "no model.json" in refusal("predict", reef, "--model", tmp_path, "--out", tmp_path / "found")
    command(*words)
