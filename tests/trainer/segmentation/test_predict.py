import json
import os
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch

from oysterforge.trainer.data.images import write_image
from oysterforge.trainer.data.scaling import resized
from oysterforge.trainer.labels.labelled import Labels, read_labelled
from oysterforge.trainer.segmentation.card import Card
from oysterforge.trainer.segmentation.metrics import MatchStatistics
from oysterforge.trainer.segmentation.networks import paper
from oysterforge.trainer.segmentation.prediction import PredictionFolder
from oysterforge.trainer.segmentation.recipes import PRESETS, SHIPPED
from oysterforge.trainer.segmentation.segmenter import Segmenter
from oysterforge.trainer.training.hardware import side_by_side


def agreement(instances, wanted):
    return MatchStatistics.of_frame(instances, Labels(wanted, np.zeros(wanted.shape, bool))).figures()


def test_the_shipped_models_are_small_and_fit_their_presets():
    assert sum(path.stat().st_size for folder in SHIPPED.values() for path in folder.iterdir()) < 10**7
    for name, folder in SHIPPED.items():
        assert replace(Card.read(folder).design, revision=None) == PRESETS[name].design
        assert not json.loads((folder / "model.json").read_text())["learnt"]


def test_evaluate_needs_no_model(rendered, command, capsys):
    command("evaluate", rendered[0].image.parents[1], "--json")
    assert json.loads(capsys.readouterr().out)["all"]["f1"] > 0.55


def test_bare_ground_raises_few_alarms(shipped, command, tmp_path):
    command("render", tmp_path, "--preset", "barren", "--count", 4, "--seed", 99, "--workers", 1)
    assert sum(len(shipped(sample.load_image()).confidences) for sample in read_labelled(tmp_path).samples) <= 2


@pytest.mark.parametrize("oyster_px", [None, 66])
def test_small_oysters_in_a_large_picture_are_found_as_in_its_parts(shipped, rendered, oyster_px):
    parts = [rendered[(row + column) % 4] for row in range(3) for column in range(4)]
    images = [sample.load_image() for sample in parts]
    truths = [sample.load_labels().instances for sample in parts]
    truths = [np.where(truth, truth + 1000 * number, 0) for number, truth in enumerate(truths)]
    image, truth = (np.vstack([np.hstack(one[at : at + 4]) for at in (0, 4, 8)]) for one in (images, truths))
    apart = np.mean([agreement(shipped(images[n]).instances, truths[n])["f1"] for n in range(4)])
    assert agreement(shipped(image, oyster_px).instances, truth)["f1"] > 0.75 * apart > 0.35


def test_work_side_by_side_keeps_its_order_and_shares_the_threads():
    def work(number):
        time.sleep(0.02 * (number == 0))
        with side_by_side(lambda _: torch.get_num_threads(), "ab") as inner:
            return number, *inner

    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        with side_by_side(work, range(3)) as results:
            assert list(results) == [(0, 1, 1), (1, 1, 1), (2, 1, 1)]
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)


def test_a_crowded_frame_is_not_short_of_proposals(shipped, rendered):
    images = [sample.load_image() for sample in rendered]
    crowded = resized(np.vstack([np.hstack(images[:2]), np.hstack(images[2:])]), 476, 476)
    one_window = replace(shipped.network.finder, side=476)
    assert len(one_window(crowded).confidences) > 0.8 * sum(len(shipped(image).confidences) for image in images)


def test_predict_takes_any_size_and_resumes(rendered, command, refusal, tmp_path):
    sizes = {"a.b": (275, 409), "dive 2/a.b": (3, 2), "wide": (90, 700)}
    for name, size in sizes.items():
        write_image(tmp_path / f"{name}.jpg", resized(rendered[0].load_image(), *size))
    folder = PredictionFolder(tmp_path / "found")
    words = "predict", tmp_path, "--fast", "--out", folder.root
    command(*words)
    written = folder.instances("wide").stat().st_mtime_ns
    folder.frame("a.b").unlink()
    command(*words)
    assert {name: folder.read_instances(name).shape for name in folder.complete_frames()} == sizes
    assert all(folder.overlay(name).exists() and folder.mask(name).exists() for name in sizes)
    assert folder.instances("wide").stat().st_mtime_ns == written
    oysters = folder.read_oysters("a.b")
    assert [oyster["id"] for oyster in oysters] == list(range(1, folder.read_instances("a.b").max() + 1)) != []
    assert all(0.2 < oyster["confidence"] <= 1 for oyster in oysters)
    write_image(tmp_path / "wide.jpg", np.zeros((9, 9, 3), np.uint8))
    assert "changed or gone: wide" in refusal(*words)


def test_predict_goes_on_once_a_broken_photo_is_gone_and_knows_a_replaced_one(command, refusal, tmp_path):
    photos, folder = tmp_path / "photos", PredictionFolder(tmp_path / "found")
    words = "predict", photos, "--fast", "--out", folder.root
    write_image(photos / "a.bmp", np.zeros((9, 9, 3), np.uint8))
    (photos / "b.jpg").write_text("no picture")
    assert "b.jpg" in refusal(*words)
    (photos / "b.jpg").unlink()
    write_image(photos / "c.bmp", np.zeros((9, 9, 3), np.uint8))
    command(*words)
    assert folder.complete_frames() == ["a", "c"]
    write_image(photos / "c.bmp", np.ones((9, 9, 3), np.uint8))
    (photos / "a.bmp").unlink()
    assert "changed or gone: a, c" in refusal(*words)
    assert "other files" in refusal(*words[:-1], photos)
    assert [path.name for path in photos.iterdir()] == ["c.bmp"]


def test_the_papers_windows_agree_with_one_pass(paper_model, make_reef, tmp_path, monkeypatch):
    image = np.tile(read_labelled(make_reef(tmp_path, 1, seed=3)).samples[0].load_image(), (6, 9, 1))
    segmenter = Segmenter.load(paper_model)
    whole = segmenter(image).instances > 0
    monkeypatch.setattr(paper, "TILE", 288)
    monkeypatch.setattr(paper, "OVERLAP", 96)
    assert whole.any()
    assert ((segmenter(image).instances > 0) == whole).mean() > 0.98


def test_onnx_gives_the_same_oysters(rendered, command, refusal, tmp_path):
    words = "export", "fast", "--size", "400x300", "--out", tmp_path / "model.onnx"
    command(*words)
    assert "exists already" in refusal(*words)
    assert "at most 8,192" in refusal(*words, "--size", 100_000)
    assert "End it in .onnx" in refusal(*words, "--out", tmp_path / "model.json")
    session, segmenter = onnxruntime.InferenceSession(words[-1]), Segmenter.load(SHIPPED["fast"], "cpu", float32=True)
    for sample in rendered:
        image = resized(sample.load_image(), 300, 400)
        (mask, instances, confidences), found = session.run(None, {"image": image}), segmenter(image)
        assert np.array_equal(mask, instances > 0)
        figures = agreement(instances, found.instances)
        assert figures["f1"] == 1
        assert figures["iou"] > 0.99
        np.testing.assert_allclose(confidences[np.unique(instances)[1:] - 1], found.confidences, atol=0.02)


def test_onnx_gives_the_papers_mask(paper_model, make_reef, command, tmp_path):
    image = read_labelled(make_reef(tmp_path / "data", 1, seed=3, size=(70, 90))).samples[0].load_image()
    command("export", paper_model, "--size", "90x70", "--out", tmp_path / "model.onnx")
    (mask,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"image": image})
    assert agreement(mask.astype(int), Segmenter.load(paper_model)(image).instances)["iou"] > 0.97


def test_evaluate_warns_of_frames_that_the_model_learnt(paper_model, reef, green_reef, command, capsys):
    command("evaluate", reef, "--model", paper_model)
    assert "trained on 12 of these 14 frames" in capsys.readouterr().err
    command("evaluate", green_reef, "--model", paper_model)
    assert "trained on" not in capsys.readouterr().err


def test_offline_the_error_says_how_to_fetch_the_encoder(reef, tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    words = [sys.executable, "-m", "oysterforge.trainer", "predict", reef, "--out", tmp_path / "found"]
    result = subprocess.run(words, env=offline, capture_output=True, text=True, check=False)
    assert result.returncode
    assert f"hf download timm/{PRESETS['default'].design.encoder} model.safetensors" in result.stderr
    assert "Traceback" not in result.stderr
    assert not (tmp_path / "found").exists()
