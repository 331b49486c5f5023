import json
import os
import subprocess
import sys
import time
from dataclasses import replace

import huggingface_hub
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from scipy import ndimage

from oysterforge.trainer.data.images import write_image
from oysterforge.trainer.data.scaling import resized
from oysterforge.trainer.labels.labelled import Labels, read_labelled
from oysterforge.trainer.segmentation.card import Card
from oysterforge.trainer.segmentation.metrics import MatchStatistics
from oysterforge.trainer.segmentation.networks import paper
from oysterforge.trainer.segmentation.networks.base import Runtime
from oysterforge.trainer.segmentation.networks.proposals import quantisation
from oysterforge.trainer.segmentation.networks.proposals.pyramid import level_scales
from oysterforge.trainer.segmentation.prediction import PredictionFolder, predict
from oysterforge.trainer.segmentation.recipes import PRESETS, SHIPPED
from oysterforge.trainer.segmentation.segmenter import Segmenter
from oysterforge.trainer.training.hardware import side_by_side


def agreement(instances, wanted):
    return MatchStatistics.of_frame(instances, Labels(wanted, np.zeros(wanted.shape, bool))).figures()


def test_the_shipped_model_is_small_and_fits_its_preset(shipped):
    assert sum(path.stat().st_size for path in SHIPPED.parent.rglob("*")) < 6e6
    assert replace(Card.read(SHIPPED).design, revision=None) == PRESETS["default"].design
    assert (shipped.classes, shipped.learnt) == (["empty", "gaping", "live"], frozenset())
    assert Segmenter.load("fast").identity == Segmenter.load(fast=True).identity != shipped.identity


def test_int8_finds_what_float32_does(shipped, rendered):
    exact = Segmenter.on(Runtime(torch.device("cpu"), float32=True, int8=False))
    frames = [(shipped(one.image), Labels(found := exact(one.image).instances, found < 0)) for one in rendered]
    assert MatchStatistics.total(MatchStatistics.of_frame(*frame) for frame in frames).figures()["f1"] > 0.9


def test_a_damaged_int8_file_is_never_used(shipped, rendered, tmp_path, monkeypatch):
    sound = shipped.network.encoder.blocks._file
    (tmp_path / sound.name).write_bytes(sound.read_bytes()[:-999] + bytes(999))
    monkeypatch.setattr(huggingface_hub, "cached_assets_path", lambda _: tmp_path)
    monkeypatch.setattr(quantisation, "_quantised", lambda *_: sound)
    assert Segmenter.load(device="cpu").network.encoder.blocks._file == sound


def test_batches_of_frames_and_tiles_give_what_single_ones_do(rendered, tmp_path):
    """The path that a GPU takes."""
    model, sizes = Segmenter.load(float32=True), [(256, 256), (300, 400), (256, 256), (520, 900), (300, 400)]
    for number, size in enumerate(sizes):
        write_image(tmp_path / "photos" / f"{number}.png", resized(rendered[number % 4].load_image(), *size))
    single = predict(tmp_path / "photos", tmp_path / "single", model)
    model.network.batch_size, batches = 4, []
    model.network.encoder.register_forward_pre_hook(lambda _, inputs: batches.append(len(inputs[0])))
    batched = predict(tmp_path / "photos", tmp_path / "batched", model)
    assert max(batches) > 1 and batched.counts == single.counts
    for name in single.counts:
        assert agreement(batched[name].instances, single[name].instances)["iou"] > 0.99
        assert batched[name].classes == single[name].classes


def test_a_click_outlines_its_oyster(shipped, rendered):
    hits = []
    for sample in rendered[:2]:
        picture, truth = shipped.encode(sample.image), sample.load_labels().instances
        for id in np.unique(truth)[1:]:
            y, x = np.unravel_index(
                ndimage.distance_transform_edt(np.pad(truth == id, 1))[1:-1, 1:-1].argmax(), truth.shape
            )
            masks = [one.instances > 0 for one in picture.outlines_at((x, y))]
            assert len(masks) <= 3
            hits.append(any((mask & (truth == id)).sum() > (mask | (truth == id)).sum() / 2 for mask in masks))
    assert np.mean(hits) > 0.7
    assert picture.outlines_at((-5, 10)) == []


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
    one_tile = Segmenter.load()
    one_tile.network.inference = replace(one_tile.network.inference, side=476)
    count = one_tile(crowded).count
    one_tile.network.inference = replace(one_tile.network.inference, side=238)  # The parts at the same scale.
    assert count > 0.8 * sum(one_tile(resized(image, 238, 238)).count for image in images) > 30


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
    write_image(photos / "c.bmp", np.full((9, 9, 3), 2, np.uint8))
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


def test_onnx_gives_the_same_oysters_large_and_small_in_operations_that_tensorrt_takes(
    rendered, command, refusal, tmp_path
):
    words = "export", "fast", "--with-classes", "--size", "896x256", "--out", tmp_path / "model.onnx"
    command(*words)
    assert "exists already" in refusal(*words)
    assert "at most 8,192" in refusal(*words, "--size", 100_000)
    assert "End it in .onnx" in refusal(*words, "--out", tmp_path / "model.json")
    session = onnxruntime.InferenceSession(words[-1])
    segmenter = Segmenter.on(Runtime(torch.device("cpu"), float32=True, int8=False), "fast")
    images = [sample.load_image() for sample in rendered]
    small = resized(np.vstack([np.hstack(images), np.hstack(images[::-1])]), 256, 640)
    image = np.hstack([images[0], small])
    (mask, instances, confidences, classes), found = session.run(None, {"image": image}), segmenter(image)
    assert len(level_scales(image.shape, segmenter.network.inference)) == 2
    assert np.array_equal(mask, instances > 0)
    figures, numbers = agreement(instances, found.instances), np.unique(instances)[1:] - 1
    assert figures["f1"] > 0.97 and figures["iou"] > 0.97
    for number in numbers[:5]:
        ours = np.bincount(found.instances[instances == number + 1]).argmax() - 1
        assert confidences[number] == pytest.approx(found.confidences[ours], abs=0.02)
        assert segmenter.classes[classes[number]] == found.classes[ours]

    nodes = onnx.load(words[-1]).graph.node
    assert [node.op_type for node in nodes if "image" in node.input] == ["Cast"]
    assert all(len(node.output) == 1 for node in nodes if node.op_type == "MaxPool")
    assert not any(one.name == "antialias" and one.i for node in nodes for one in node.attribute)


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
