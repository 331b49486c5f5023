import json
import socket
from dataclasses import replace

import numpy as np
import pytest

from oysterforge.shared.labels import resized_labels
from oysterforge.trainer.data.labelled import Labels, Sample, read_labelled
from oysterforge.trainer.data.splits import split_for_training
from oysterforge.trainer.segmentation.encoder import Encoder
from oysterforge.trainer.segmentation.examples import Tiles, Views, view_counts
from oysterforge.trainer.segmentation.recipes import PRESETS, SHIPPED
from oysterforge.trainer.segmentation.segmenter import Segmenter
from oysterforge.trainer.segmentation.sources import TrainingData
from oysterforge.trainer.segmentation.training import Pace
from oysterforge.trainer.training.runs import RunFolder

DEFAULT, PAPER = PRESETS["default"], PRESETS["paper"]


def data_of(reef, recipe):
    return TrainingData.survey(read_labelled(reef).samples, [], [], recipe)


def test_examples_keep_their_labels_on_the_oysters(reef):
    views, tiles = Views(data_of(reef, DEFAULT), DEFAULT, 100, 36), Tiles(data_of(reef, PAPER), PAPER)
    for seed in range(12):
        image, instances, anchors = views(np.random.default_rng(seed))
        assert np.corrcoef(resized_labels(image.mean(2), 36, 36).ravel(), instances.ravel() > 0)[0, 1] > 0.6
        assert (instances.ravel()[anchors] > 0).all()
        image, mask, _ = tiles(np.random.default_rng(seed))
        assert np.corrcoef(image.mean(2).ravel(), mask.ravel())[0, 1] > 0.6


@pytest.mark.parametrize(("frames", "steps", "views"), [(14, 10, 20), (14, 4000, 336), (50_000, 100_000, 50_000)])
def test_views_grow_with_the_run_and_the_data(reef, frames, steps, views):
    data = data_of(reef, DEFAULT)
    data = replace(data, real=[replace(data.real[0], samples=range(frames))])
    assert view_counts(data, DEFAULT, steps) == [views]


@pytest.mark.parametrize("seconds", [20, 100, 270])
def test_a_budget_pays_for_encoding_too(reef, seconds):
    data, pace = data_of(reef, DEFAULT), Pace(step=0.04, view=0.1, prediction=0.3)
    steps = pace.steps_within(data, DEFAULT, seconds)
    assert steps * 0.04 + min(2 * steps, 336) * 0.1 == pytest.approx(seconds, abs=0.3)
    assert pace.steps_within(data, DEFAULT, 10**5) == 6000


def test_a_long_video_beside_photos_keeps_all_of_its_frames(reef, monkeypatch):
    data, seen = data_of(reef, DEFAULT), set()
    names = [*(f"video-{number}" for number in range(500)), *(f"photo{number}" for number in range(50))]
    samples = [replace(data.real[0].samples[0], name=name, image=reef / f"{name}.png") for name in names]
    monkeypatch.setattr(Sample, "load_image", lambda one: seen.add(one.name) or np.zeros((8, 8, 3), np.uint8))
    monkeypatch.setattr(Sample, "load_labels", lambda _: Labels(np.zeros((8, 8), int), np.zeros((8, 8), bool)))
    views = Views(replace(data, real=[replace(data.real[0], samples=samples)]), replace(DEFAULT, tile=8), 2000, 2)
    for number in range(views.counts[0]):
        views.view(0, number)
    assert len(seen) == 550


def test_a_budget_becomes_steps_once(reef, command, tiny, tmp_path):
    words = "train", "--synthetic", reef, *tiny, "--out", tmp_path
    command(*words, "--budget", 0.01)
    steps = RunFolder(tmp_path).finished_steps()
    command(*words, "--budget", 5)
    assert RunFolder(tmp_path).finished_steps() == steps > 0


def test_missing_splits_keep_neighbouring_frames_together(reef):
    data = read_labelled(reef)
    splits = split_for_training(data, reef, make_test=True)
    assert [*splits.train, *splits.valid, *splits.test] == data.samples
    assert (len(splits.valid), len(splits.test)) == (1, 2)


def test_every_scene_gives_its_end_to_validation(reef):
    data = read_labelled(reef)
    names = [f"{scene}-{number}" for scene in ("bay", "cove") for number in range(14)]
    samples = [replace(data.samples[0], name=name, image=reef / f"{name}.png") for name in names]
    valid = split_for_training(replace(data, samples=samples), reef).valid
    assert [sample.name for sample in valid] == ["bay-12", "bay-13", "cove-12", "cove-13"]


@pytest.mark.parametrize(("kind", "least_f1"), [("model", 0.6), ("paper_model", 0.4)])
def test_a_tiny_model_learns_and_loads_without_a_network(kind, least_f1, request, make_reef, command, capsys, tmp_path):
    folder, unseen = request.getfixturevalue(kind), make_reef(tmp_path, 6, seed=7)
    capsys.readouterr()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket.socket, "connect", lambda *_: pytest.fail("reached for the network"))
        command("evaluate", unseen, "--model", folder, "--json")
    figures = json.loads(capsys.readouterr().out)["all"]
    assert figures["iou"] > 0.6
    assert figures["f1"] > least_f1
    assert not RunFolder(folder).features.exists()


def test_a_cache_spares_the_encoder_and_changes_no_weight(reef, command, tiny, tmp_path, monkeypatch):
    words = "train", "--synthetic", reef, *tiny, "--steps", 3
    command(*words, "--out", tmp_path / "first", "--cache", tmp_path / "cache")
    monkeypatch.setattr(Encoder, "_encoded", lambda *_: pytest.fail("a view was encoded again"))
    for name, seed in (("again", 0), ("other", 1)):
        command(*words, "--out", tmp_path / name, "--cache", tmp_path / "cache", "--seed", seed)
    first, again, other = (RunFolder(tmp_path / name).weights_digest() for name in ("first", "again", "other"))
    assert first == again != other


def test_training_goes_on_from_another_model(model, green_reef, reef, command, refusal, tiny, tmp_path, capsys):
    words = "train", "--real", green_reef, *tiny, "--steps", 1, "--out", tmp_path
    assert "vit_base" in refusal(*words, "--from", SHIPPED["default"])
    command(*words, "--from", model)
    assert "other inputs" in refusal(*words, "--from")
    command("evaluate", reef, "--model", tmp_path, "--json")
    printed = capsys.readouterr()
    assert json.loads(printed.out.splitlines()[-1])["all"]["f1"] > 0.6
    assert "trained on 12 of these 14 frames" in printed.err


def test_a_model_that_saw_no_bare_ground_borrows_the_shipped_gate(model, shipped):
    ours, theirs = (one.finder.sighter.decoder.gate.weight for one in (Segmenter.load(model), shipped))
    assert theirs.any()
    assert ours.equal(theirs)


def test_scores_on_training_frames_are_never_quoted(paper_model, reef, command, tiny_paper, tmp_path):
    assert Segmenter.load(paper_model).measured["on"] == "2 real validation frames"
    command("train", "--real", reef, "--valid", reef, *tiny_paper, "--steps", 1, "--out", tmp_path)
    assert Segmenter.load(tmp_path).measured is None


def test_the_paper_preset_is_as_published(paper_model):
    assert (PAPER.learning_rate, PAPER.batch_size, PAPER.tile, PAPER.schedule(320)) == (0.001, 32, 256, 1000)
    assert set(RunFolder(paper_model).read_history()[0]) == {"step", "jaccard"}


def test_test_frames_among_the_training_data_are_refused(make_reef, refusal, tiny, tmp_path):
    for split in ("train", "test"):
        (make_reef(tmp_path / "data" / split, 3, seed=0) / "dataset.json").unlink()
    assert "test frames" in refusal("train", "--real", tmp_path / "data", *tiny, "--out", tmp_path / "run")


def test_a_mistake_leaves_the_folder_free_for_the_right_command(reef, command, refusal, tiny, tiny_paper, tmp_path):
    words = "train", "--real", reef, "--steps", 1, "--out", tmp_path
    assert "Did you mean 'resnet18'" in refusal(*words, *tiny_paper, "--encoder", "resnt18")
    assert "cannot serve" in refusal(*words, *tiny_paper, "--encoder", "test_vit")
    assert "multiple of 32" in refusal(*words, *tiny_paper, "--tile", 100)
    assert "no plain vision transformer" in refusal(*words, *tiny, "--encoder", "resnet18")
    assert "paper preset" in refusal(*words, *tiny, "--no-pretrained")
    assert "above zero" in refusal(*words, *tiny, "--budget", "nan")
    assert "no model.json" in refusal("predict", reef, "--model", tmp_path, "--out", tmp_path / "found")
    command(*words, *tiny_paper)
