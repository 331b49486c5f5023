import json
import shutil
import zipfile
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import torch

from oysterforge.shared.errors import UserError
from oysterforge.trainer.labels.labelled import Labels
from oysterforge.trainer.segmentation.metrics import MatchStatistics
from oysterforge.trainer.segmentation.prediction import PredictionFolder, evaluate
from oysterforge.trainer.segmentation.recipes import SHIPPED
from oysterforge.trainer.segmentation.segmenter import Segmenter
from oysterforge.trainer.training.pretrained import PINNED, pretrained
from oysterforge.trainer.training.runs import RunFolder
from oysterforge.trainer.training.tensors import packed, read_tensors

FORMAT_1 = Path(__file__).parents[2] / "fixtures" / "format-1" / "segmenter" / "segmenter.zip"


@pytest.fixture
def copy(tmp_path):
    return RunFolder(shutil.copytree(SHIPPED, tmp_path / "model"))


def edit(run, **changes):
    run.model.write_text(json.dumps(run.read_model("segmenter") | changes))


def test_a_run_of_format_1_predicts_as_it_did_and_extends(command, tmp_path):
    """Most of its decoder's channels were zeroed before training, so that it packs small. Never make it again."""
    zipfile.ZipFile(FORMAT_1).extractall(tmp_path)
    run, then, now = RunFolder(tmp_path / "run"), PredictionFolder(tmp_path / "found"), PredictionFolder(tmp_path / "n")
    segmenter, history = Segmenter.load(run.root), run.read_history()
    inference = segmenter.network.inference
    assert (inference.side, inference.thresholds.confidence, len(segmenter.learnt)) == (294, 0.397, 6)
    assert (segmenter.measured["iou"], len(history), history[-1]["valid_f1"]) == (0.962, 105, 1)
    assert then.read_oysters("000000")[0] == {"id": 1, "box": [7, 38, 18, 17], "area": 261, "confidence": 0.7301}

    command("predict", tmp_path / "frames", "--model", run.root, "--out", then.root)
    command("predict", tmp_path / "frames", "--model", run.root, "--out", now.root)
    stored = {name: Labels(then.read_instances(name), np.zeros((64, 64), bool)) for name in then.complete_frames()}
    figures = MatchStatistics.total(
        MatchStatistics.of_frame(now.read_instances(name), one) for name, one in stored.items()
    ).figures()
    assert figures["frames"] == 7 and figures["f1"] > 0.94 and figures["iou"] > 0.96
    assert now.read_oysters("000000")[0]["confidence"] == pytest.approx(0.7301, abs=0.03)

    recipe = "--preset", "fast", "--tile", 112, "--batch-size", 2, "--learning-rate", 0.02
    command("train", "--real", tmp_path / "frames", *recipe, "--steps", 303, "--out", run.root)
    assert run.finished_steps() == 303 == read_tensors(run.checkpoint)[0]["segmenter/0/step"]
    assert run.read_history()[:105] == history
    assert evaluate(tmp_path / "frames", run.root)["all"]["iou"] > 0.9


def test_predictions_of_an_earlier_shipped_model_are_set_aside_and_made_again(command, tmp_path):
    zipfile.ZipFile(FORMAT_1).extractall(tmp_path)
    folder = PredictionFolder(tmp_path / "found")
    folder.record.write_text(json.dumps(json.loads(folder.record.read_text()) | {"model": "849aa26908647f23"}))
    before = folder.frame("000000").read_bytes()
    command("predict", tmp_path / "frames", "--out", folder.root)
    assert (folder.root / "earlier" / "1" / "frames" / "000000.json").read_bytes() == before
    assert (folder.read_record()["model"], len(folder.complete_frames())) == (RunFolder(SHIPPED).weights_digest(), 7)


@pytest.mark.parametrize(
    "changes",
    [
        {"side": 10**9},
        {"side": "336"},
        {"scales": [1] * 1000},
        {"scales": [500]},
        {"scales": []},
        {"scales": "1"},
        {"thresholds": {"confidence": float("nan")}},
        {"thresholds": {"outline": 10**400}},
        {"detail": 50},
        {"fast_share": 0},
        {"tuning": [1]},
        {"thresholds": [1]},
        {"design": {"encoder": 3}},
        {"design": {"encoder": "resnet18", "architecture": "os.system"}},
        {"measured": {"on": "frames", "count_error": "low", "count_bias": None}},
        {"measured": [1]},
        {"learnt": [[]]},
        {"label_rule": None},
        {"classes": []},
        {"design": {"encoder": "resnet18", "revision": "../../elsewhere"}},
    ],
    ids=str,
)
def test_an_edited_model_is_refused_by_name(changes, copy):
    edit(copy, **changes)
    with pytest.raises(UserError, match=r"model\.json is incomplete or edited"):
        Segmenter.load(copy.root)


@pytest.mark.parametrize("architecture", ["proposals", "unet"])
@pytest.mark.parametrize("name", ["hf-hub:a/b", "hf_hub:a/b", "local-dir:.", "resnet18.a1_in1k/../b", "vit_*", ""])
def test_a_model_cannot_name_an_address(name, architecture, copy):
    edit(copy, design={"encoder": name, "architecture": architecture})
    with pytest.raises(UserError, match="timm has no encoder"):
        Segmenter.load(copy.root)


def test_pickled_weights_are_never_read(copy, monkeypatch):
    asked = []

    def download(repository, file, revision):
        asked.append(file)
        raise FileNotFoundError(file)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(torch, "load", lambda *_, **__: pytest.fail("a pickle was read"))
    torch.save({"weight": torch.ones(1)}, copy.weights)
    with pytest.raises(UserError, match="is damaged"):
        Segmenter.load(copy.root)
    with pytest.raises(UserError, match="Could not fetch"):
        pretrained("test_resnet.r160_in1k")
    assert asked == ["model.safetensors"]


def test_the_weights_of_another_design_are_refused(copy, paper_model):
    shutil.copyfile(RunFolder(paper_model).weights, copy.weights)
    with pytest.raises(UserError, match="does not fit"):
        Segmenter.load(copy.root)


@pytest.mark.parametrize("zeroed", [1500, 400_000])
@pytest.mark.parametrize("release", ["0.3.0", "this"])
def test_weights_with_a_zeroed_tail_are_refused(release, zeroed, model, tmp_path):
    zipfile.ZipFile(FORMAT_1).extractall(tmp_path)
    run = RunFolder(tmp_path / "run" if release == "0.3.0" else shutil.copytree(model, tmp_path / "copy"))
    run.weights.write_bytes(run.weights.read_bytes()[:-zeroed] + bytes(zeroed))
    with pytest.raises(UserError, match=r"model\.safetensors is damaged"):
        Segmenter.load(run.root)


def test_one_changed_byte_and_another_runs_weights_are_refused(model, tmp_path):
    run = RunFolder(shutil.copytree(model, tmp_path / "copy"))
    contents = bytearray(run.weights.read_bytes())
    contents[len(contents) // 2] ^= 1
    run.weights.write_bytes(contents)
    with pytest.raises(UserError, match="is damaged"):
        Segmenter.load(run.root)
    run.weights.write_bytes(packed({name: 1 + one for name, one in read_tensors(RunFolder(model).weights)[0].items()}))
    with pytest.raises(UserError, match="does not fit"):
        Segmenter.load(run.root)


def test_the_encoder_is_fetched_at_the_revision_that_the_model_names(model, copy, monkeypatch):
    asked = []

    def download(repository, file, revision):
        asked.append(revision)
        raise FileNotFoundError(file)

    design = Segmenter.load(model).identity["design"]
    assert design == RunFolder(model).read_model("segmenter")["design"]
    assert design["revision"] == PINNED[f"timm/{design['encoder']}"][0]
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    edit(copy, design=design | {"revision": "a" * 40})
    with pytest.raises(UserError, match=f"--revision {'a' * 40}"):
        Segmenter.load(copy.root)
    assert asked == ["a" * 40]
