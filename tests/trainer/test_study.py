import argparse
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from oysterforge.shared.dataset import DatasetFolder
from oysterforge.shared.render_options import SceneOptions, add_settings_options
from oysterforge.shared.settings_files import load_preset
from oysterforge.trainer.segmentation.recipes import PRESETS
from oysterforge.trainer.workflows.study import ablation, trials
from oysterforge.trainer.workflows.study.folder import scene_identity
from oysterforge.trainer.workflows.study.options import PARAMETERS


@pytest.fixture(scope="module")
def real(make_reef, tmp_path_factory):
    root = tmp_path_factory.mktemp("real")
    for seed, split in enumerate(["train", "valid", "test"], 10):
        (make_reef(root / split, 3, seed, tint=(0.5, 1, 0.7), size=(80, 96)) / "dataset.json").unlink()
        for unwanted in ("masks", "frames"):
            shutil.rmtree(root / split / unwanted)
    return root


@pytest.fixture
def trainings(monkeypatch):
    """What each training was given. The encoders are small ones, which load at once."""
    given, train = [], trials.train_segmenter

    def watched(out, data, recipe, training, **options):
        given.append((out.parent.name, training.seed, data))
        train(out, data, recipe, training, **options)

    paper = PRESETS["paper"]
    monkeypatch.setitem(
        PRESETS, "paper", replace(paper, pretrained=False, design=replace(paper.design, encoder="test_resnet"))
    )
    monkeypatch.setattr(trials, "train_segmenter", watched)
    return given


def test_recipes_trains_each_row_on_its_own_frames_and_more_seeds_extend_it(
    real, reef, trainings, command, refusal, tmp_path
):
    words = "study", "recipes", "--real", real, "--synthetic", reef, "--out", tmp_path, "--models", "fpn", "--side", 64
    words += "--batch-size", 2
    command(*words, "--steps", 2, "--seeds", 1)
    assert {name: [source.samples[0].image.parts[-3] for source in data.sources] for name, _, data in trainings} == {
        "fpn-synthetic": [reef.name],
        "fpn-synthetic-translated": ["translated"],
        "fpn-real": ["train"],
        "fpn-both": ["train", reef.name],
        "fpn-both-translated": ["train", "translated"],
    }
    command(*words, "--seeds", 2)
    assert [seed for _, seed, _ in trainings] == [0] * 5 + [1] * 5

    results = json.loads((tmp_path / "results.json").read_text(encoding="utf-8"))["trials"]
    plain, translated = (
        np.array([results[name][seed]["all"]["iou"] for seed in "01"]) for name in ("fpn-both", "fpn-both-translated")
    )
    table = (tmp_path / "table.md").read_text(encoding="utf-8")
    row = next(line for line in table.splitlines() if "both, translated" in line)
    assert f"{translated.mean():.3f} ± {translated.std(ddof=1):.3f}" in row
    assert f"{(translated - plain).mean():+.3f}" in row
    assert "3 real test frames at 64²" in table
    assert "14 renders; fpn: 2 steps of 2" in table
    assert (tmp_path / "plot.png").stat().st_size
    assert "started with --steps 2" in refusal(*words, "--steps", 1)
    assert "side was 64, now 96" in refusal(*words, "--side", 96)

    command(*words, "--steps", 3, "--seeds", 1)
    assert "fpn: 3 steps of 2" in (tmp_path / "table.md").read_text(encoding="utf-8")
    assert (tmp_path / "earlier" / "1" / "table.md").read_text(encoding="utf-8") == table
    assert len(trainings) == 15


def test_a_scene_is_known_by_its_textures_and_not_by_its_machine(reef, tmp_path):
    def identity(*words):
        parser = argparse.ArgumentParser()
        add_settings_options(parser)
        arguments = parser.parse_args([f"--set=shell.textures={tmp_path}", *words])
        return scene_identity(SceneOptions.from_arguments(arguments))

    shutil.copyfile(reef / "images" / "000000.png", tmp_path / "shell.png")
    first = identity()
    assert identity("--workers=2", "--set=batch.device=cuda") == first
    shutil.copyfile(reef / "images" / "000001.png", tmp_path / "shell.png")
    assert identity() != first


def test_recipes_refuses_what_has_seen_the_scored_frames(real, reef, command, refusal, tmp_path):
    shutil.copytree(real / "test" / "images", tmp_path / "footage")
    command("translate", "train", reef, tmp_path / "footage", "--method", "colour", "--out", tmp_path / "translator")
    words = "study", "recipes", "--real", real, "--out", tmp_path / "out", "--synthetic", reef
    assert "learnt from test frames" in refusal(*words, "--translator", tmp_path / "translator")
    assert "used as it is" in refusal(*words, "--count", 3)
    assert not (tmp_path / "out").exists()


def test_the_ablation_renders_each_value_within_a_budget(real, trainings, command, capsys, monkeypatch, tmp_path):
    monkeypatch.setitem(PARAMETERS, "alpha", ("α", "shell.layers", {(5, 10): 0.1, (15, 20): 0.2}))
    options = "--parameters", "alpha", "--side", 64, "--seeds", 1, "--batch-size", 2, "--count", 2, "--budget", 0.01
    command("study", "ablation", "--real", real, "--out", tmp_path, *options, "--set", "reef.count=5")
    assert "overrun its budget" in capsys.readouterr().err
    shells = {
        name: DatasetFolder(data.sources[0].samples[0].image.parents[1]).read_record()["settings"]["shell"]
        for name, _, data in trainings
    }
    assert shells["base"] | {"layers": [5, 10]} == shells["alpha-5-10"]
    assert (shells["base"]["layers"], shells["base"]["mu1"]) == ([15, 20], 150)
    assert not any(data.real or data.valid for *_, data in trainings)
    assert "2 renders; fast: 20 steps of 2" in (tmp_path / "table.md").read_text(encoding="utf-8")


def test_the_papers_best_values_are_those_of_its_preset():
    settings = load_preset("paper").flat()
    for _, key, ious in PARAMETERS.values():
        assert np.array_equal(max(ious, key=ious.get), settings[key])


def test_chance_is_the_paired_test_for_two_values():
    first, second = np.random.default_rng(0).normal(size=(2, 6)) + np.arange(6)
    assert ablation.anova_p_value([first, second + 1]) == f"{ablation.stats.ttest_rel(first, second + 1).pvalue:.3f}"
    assert ablation.anova_p_value([[0.1], [0.2]]) == ""
