import json
import pickle
import shutil
import socket
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from oysterforge.shared.labels import resized_labels
from oysterforge.trainer.balance.sorting import sort_pictures
from oysterforge.trainer.balance.styles import Styles, train_styles
from oysterforge.trainer.labels.labelled import Labels, Sample, read_labelled
from oysterforge.trainer.labels.splits import Splits, split_for_training
from oysterforge.trainer.segmentation import sources
from oysterforge.trainer.segmentation.examples import Tiles
from oysterforge.trainer.segmentation.networks.proposals.encoder import Encoder
from oysterforge.trainer.segmentation.networks.proposals.timing import CachedTiming
from oysterforge.trainer.segmentation.networks.proposals.views import Views, view_counts
from oysterforge.trainer.segmentation.recipes import PRESETS
from oysterforge.trainer.segmentation.segmenter import Segmenter
from oysterforge.trainer.segmentation.sources import TrainingData
from oysterforge.trainer.training.options import TrainingOptions
from oysterforge.trainer.training.runs import RunFolder

DEFAULT, PAPER = PRESETS["default"], PRESETS["paper"]


def data_of(reef, recipe):
    return TrainingData.of(Splits(read_labelled(reef).samples), [], recipe)


def test_examples_keep_their_labels_on_the_oysters(reef):
    views, tiles = Views(data_of(reef, DEFAULT), DEFAULT, 100, 36, ["oyster"]), Tiles(data_of(reef, PAPER), PAPER)
    for seed in range(12):
        image, instances, anchors, _ = views(np.random.default_rng(seed))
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
    pace = CachedTiming(0.04, overhead=3, view=0.1, room=1000, data=data_of(reef, DEFAULT), recipe=DEFAULT)
    steps = pace.steps_within(seconds)
    assert 3 + steps * 0.04 + min(2 * steps, 336) * 0.1 == pytest.approx(seconds, abs=0.3)
    assert pace.steps_within(10**5) == 6000
    assert replace(pace, room=0).steps_within(seconds) == int((seconds - 3) / (0.04 + 8 * 0.1))


def test_a_long_video_beside_photos_keeps_all_of_its_frames(reef, monkeypatch):
    data, seen = data_of(reef, DEFAULT), set()
    names = [*(f"video-{number}" for number in range(500)), *(f"photo{number}" for number in range(50))]
    samples = [replace(data.real[0].samples[0], name=name, image=reef / f"{name}.png") for name in names]
    monkeypatch.setattr(Sample, "load_image", lambda one: seen.add(one.name) or np.zeros((8, 8, 3), np.uint8))
    monkeypatch.setattr(Sample, "load_labels", lambda _: Labels(np.zeros((8, 8), int), np.zeros((8, 8), bool)))
    views = Views(replace(data, real=[replace(data.real[0], samples=samples)]), replace(DEFAULT, tile=8), 2000, 2, [])
    for view in views.stocks[0]:
        views.view(0, *view)
    assert len(seen) == 550


def test_a_budget_becomes_steps_once(reef, command, tiny, tmp_path):
    words = "train", "--synthetic", reef, *tiny, "--out", tmp_path
    command(*words, "--budget", 0.01)
    steps = RunFolder(tmp_path).finished_steps()
    command(*words, "--budget", 5)
    assert RunFolder(tmp_path).finished_steps() == steps > 0


def test_missing_splits_keep_neighbouring_frames_together(reef):
    data = read_labelled(reef)
    splits = split_for_training(data, make_test=True)
    assert [*splits.train, *splits.valid, *splits.test] == data.samples
    assert (len(splits.valid), len(splits.test)) == (1, 2)


def test_every_scene_gives_its_end_to_validation(reef):
    data = read_labelled(reef)
    names = [f"{scene}-{number}" for scene in ("bay", "cove") for number in range(14)]
    samples = [replace(data.samples[0], name=name, image=reef / f"{name}.png") for name in names]
    valid = split_for_training(replace(data, samples=samples)).valid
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
    assert "Give the preset" in refusal(*words, "--from", "--preset", "paper", "--tile", 64)
    command(*words, "--from", model)
    assert "other inputs" in refusal(*words, "--from")
    command("evaluate", reef, "--model", tmp_path, "--json")
    printed = capsys.readouterr()
    assert json.loads(printed.out.splitlines()[-1])["all"]["f1"] > 0.6
    assert "trained on 12 of these 14 frames" in printed.err


@pytest.mark.parametrize(
    ("own", "rendered", "inherited", "learnt"),
    [
        ("", "", "", "oyster"),
        ("Oysters", "", "", "oyster"),
        ("oyster", "live gaping", "", "gaping live"),
        ("oyster live", "", "empty gaping live", "empty gaping live"),
        ("oyster closed open", "live gaping", "empty gaping live", "closed open"),
        ("oyster spat", "live gaping", "", "oyster spat"),
    ],
)
def test_a_model_learns_the_users_classes_or_else_the_states(own, rendered, inherited, learnt):
    real, synthetic = ([sources.Source([], None, names.split(), {})] for names in (own, rendered))
    assert TrainingData(real, synthetic, []).classes(inherited.split()) == learnt.split()


@pytest.mark.parametrize("surveyed", [500, 2])
@pytest.mark.parametrize("role", ["real", "synthetic", "valid"])
@pytest.mark.parametrize("edited", ["images/000001.bmp", "instances/000001.png"])
def test_any_edit_of_the_same_size_changes_the_identity(edited, role, surveyed, reef, tmp_path, monkeypatch):
    def save(path, shift):
        shapes = np.roll(np.pad(np.ones((8, 8), np.uint8), 8), shift, 0)
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(shapes).save(path, compress_level=0)

    def identity(folder):
        usual, ours = read_labelled(reef).samples, read_labelled(folder).samples
        real, synthetic, valid = (ours if role == name else usual for name in ("real", "synthetic", "valid"))
        return TrainingData.of(Splits(real, valid), [synthetic], PAPER).identity()

    monkeypatch.setattr(sources, "MEASURED_FRAMES", surveyed)
    for number in range(3):
        save(tmp_path / "a" / "images" / f"00000{number}.bmp", 2 * number)
        save(tmp_path / "a" / "instances" / f"00000{number}.png", 0)
    before, path = identity(tmp_path / "a"), shutil.copytree(tmp_path / "a", tmp_path / "b") / edited
    assert identity(tmp_path / "b") == before
    save(path, 1)
    assert path.stat().st_size == (tmp_path / "a" / edited).stat().st_size
    assert identity(tmp_path / "b") != before


def test_a_large_set_of_renders_is_not_read_whole(make_reef, command, tiny_paper, tmp_path, monkeypatch):
    for seed, split in enumerate(["train", "test"], 20):
        (make_reef(tmp_path / "real" / split, 2, seed) / "dataset.json").unlink()
    renders = make_reef(tmp_path / "renders", 60, seed=0)
    (renders / "dataset.json").write_text(json.dumps({"format": 2, "settings": {"labels": {}}}))
    monkeypatch.setattr(sources, "MEASURED_FRAMES", 5)
    monkeypatch.setattr(sources, "COMPARED_RENDERS", 5)
    decoded, load = set(), PngImagePlugin.PngImageFile.load_end
    monkeypatch.setattr(PngImagePlugin.PngImageFile, "load_end", lambda one: decoded.add(one.fp.name) or load(one))
    words = "--real", tmp_path / "real", "--synthetic", renders, *tiny_paper, "--steps", 1
    command("train", *words, "--out", tmp_path / "run")
    assert 0 < sum(Path(name).parent == renders / "images" for name in decoded) <= 5 + 4


@pytest.fixture(scope="module")
def styles(reef, green_reef, tmp_path_factory):
    folder, colours = tmp_path_factory.mktemp("styles"), {"white": reef, "green": green_reef}
    pictures = {colour: sort_pictures(sorted(data.glob("images/*")), {}) for colour, data in colours.items()}
    train_styles(folder, pictures, TrainingOptions(steps=1))
    return folder


def test_styles_repaint_a_share_of_the_examples_and_no_label(styles, reef):
    plain, recipe, paper = data_of(reef, PAPER), replace(DEFAULT, tile=56), replace(PAPER, tile=64)
    styled = replace(plain, styles=pickle.loads(pickle.dumps(Styles.load(styles, "cpu"))))
    views = [
        [Views(data, recipe, 100, 8, []).view(0, *divmod(number, 4)) for number in range(40)]
        for data in (plain, styled)
    ]
    tiles = [[Tiles(data, paper)(np.random.default_rng(seed)) for seed in range(40)] for data in (plain, styled)]
    for before, after in (views, tiles):
        assert 4 < sum(not np.array_equal(one[0], other[0]) for one, other in zip(before, after, strict=True)) < 18
        assert np.array_equal([one[1] for one in before], [one[1] for one in after])


def test_styles_are_part_of_a_run(styles, reef, command, refusal, tiny, tmp_path):
    words = "train", "--synthetic", reef, *tiny, "--steps", 10
    assert "holds no styles" in refusal(*words, "--styles", reef, "--out", tmp_path / "styled")
    command(*words, "--styles", styles, "--out", tmp_path / "styled")
    command(*words, "--out", tmp_path / "plain")
    assert RunFolder(tmp_path / "styled").weights_digest() != RunFolder(tmp_path / "plain").weights_digest()
    assert "data.styles" in refusal(*words, "--out", tmp_path / "styled")
    assert "data.styles" in refusal(*words, "--styles", styles, "--out", tmp_path / "plain")


def test_scores_on_training_frames_or_on_a_few_are_never_quoted(
    paper_model, reef, green_reef, command, tiny_paper, tmp_path
):
    assert Segmenter.load(paper_model).measured is None  # It had two validation frames.
    for valid in (reef, green_reef):
        command("train", "--real", reef, "--valid", valid, *tiny_paper, "--steps", 1, "--out", tmp_path / valid.name)
    assert Segmenter.load(tmp_path / reef.name).measured is None
    assert Segmenter.load(tmp_path / green_reef.name).measured["on"] == "8 real validation frames"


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
    assert "at most 2,048" in refusal(*words, *tiny, "--tile", 10**5)
    assert "at most 4,096" in refusal(*words, *tiny, "--batch-size", 10**5)
    assert "at most 500,000" in refusal(*words, *tiny, "--budget", 1e300)
    assert "no model.json" in refusal("predict", reef, "--model", tmp_path, "--out", tmp_path / "found")
    command(*words, *tiny_paper)
