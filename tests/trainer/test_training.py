import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from accelerate.state import AcceleratorState

from oysterforge.shared.dataset import DatasetFolder
from oysterforge.trainer.training import hardware, loop
from oysterforge.trainer.training.runs import RunFolder
from oysterforge.trainer.training.stepper import Stepper
from oysterforge.trainer.training.tensors import read_tensors


@pytest.fixture(params=["proposals", "fpn", "cut"])
def training(request, reef, green_reef, tiny, tiny_paper):
    """A command line for each kind of model. The FPN has dropout, and CUT has two optimisers."""
    if request.param == "cut":
        return ["translate", "train", reef, green_reef, "--tile", 32]
    return [
        "train",
        "--real",
        reef,
        "--architecture",
        request.param,
        *(tiny if request.param == "proposals" else tiny_paper),
    ]


@pytest.fixture
def cut(reef, green_reef, tmp_path):
    return ["translate", "train", reef, green_reef, "--tile", 32, "--out", tmp_path / "run"]


def before_step(monkeypatch, wanted, action):
    take_step = Stepper.__call__

    def watched(stepper, batch, step, steps):
        if step == wanted:
            action(stepper)
        return take_step(stepper, batch, step, steps)

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(Stepper, "__call__", watched)


def interrupt(stepper):
    raise KeyboardInterrupt


def weights(folder):
    return read_tensors(RunFolder(folder).weights)[0]


def test_a_resumed_run_has_the_weights_of_an_unbroken_one(training, command, refusal, tmp_path, monkeypatch):
    command(*training, "--steps", 9, "--out", tmp_path / "unbroken")
    with monkeypatch.context() as patch:
        before_step(patch, 3, interrupt)
        assert "resume" in refusal(*training, "--steps", 9, "--out", tmp_path / "broken")
    assert read_tensors(RunFolder(tmp_path / "broken").checkpoint)[1]["step"] == 2
    before_step(monkeypatch, 1, lambda stepper: pytest.fail("the run started over"))
    command(*training, "--out", tmp_path / "broken")

    if torch.cuda.is_available():  # A GPU adds in no fixed order, so only the losses can be compared.
        broken, unbroken = (RunFolder(tmp_path / name).read_history() for name in ("broken", "unbroken"))
        assert [row for row in broken if "valid_iou" not in row][-1] == pytest.approx(
            [row for row in unbroken if "valid_iou" not in row][-1], rel=0.05
        )
    else:
        torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "unbroken"), rtol=0, atol=0)
    assert {path.suffix for path in (tmp_path / "broken").glob("[!.]*.*")} == {".json", ".safetensors"}


@pytest.mark.parametrize("value", [torch.nan, 1e20])
def test_a_diverged_run_stops_and_keeps_its_last_good_state(value, cut, refusal, tmp_path, monkeypatch):
    before_step(monkeypatch, 5, lambda stepper: next(stepper.task.generator.parameters()).data.fill_(value))
    assert "diverged" in refusal(*cut, "--steps", 300)
    run = RunFolder(tmp_path / "run")
    tensors, notes = read_tensors(run.checkpoint)
    assert notes["step"] in (4, 5)
    assert all((tensor.abs() < 1e7).all() for tensor in tensors.values())
    assert not run.model.exists()


def test_a_finite_state_whose_losses_blow_up_is_never_kept(reef, tiny, command, refusal, tmp_path, monkeypatch):
    words = "train", "--synthetic", reef, *tiny, "--steps", 2, "--out", tmp_path
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    assert "diverged by step 2" in refusal(*words, "--learning-rate", 1000)
    assert not RunFolder(tmp_path).checkpoint.exists()
    command(*words)


def test_a_run_goes_on_at_another_precision(cut, command, tmp_path, monkeypatch):
    """As it must on another device."""
    command(*cut, "--steps", 2)
    was_fast = hardware.has_fast_bfloat16(hardware.choose_device("auto"))
    monkeypatch.setattr(AcceleratorState, "_shared_state", type(AcceleratorState._shared_state)())
    monkeypatch.setattr(hardware, "has_fast_bfloat16", lambda _: not was_fast)
    command(*cut, "--steps", 3, "--device", "cpu")
    assert read_tensors(RunFolder(tmp_path / "run").checkpoint)[0]["generator/0/step"] == 3


def test_a_budget_becomes_steps_once_and_more_steps_extend(cut, command, refusal, tmp_path):
    run = RunFolder(tmp_path / "run")
    command(*cut, "--budget", 0.02)
    steps, trained = run.finished_steps(), run.weights_digest()
    assert run.counts == {"steps": steps}
    command(*cut, "--budget", 5)
    assert run.weights_digest() == trained
    command(*cut, "--steps", steps + 2)
    assert run.finished_steps() == steps + 2
    assert run.weights_digest() != trained
    assert f"started with --steps {steps + 2}" in refusal(*cut, "--steps", steps + 1)


def test_runs_are_never_mixed(cut, command, refusal, tmp_path, make_reef):
    command(*cut, "--steps", 1)
    assert "seed was 0, now 1" in refusal(*cut, "--seed", 1)
    assert "recipe.learning_rate" in refusal(*cut, "--learning-rate", 0.1)
    assert "data.target" in refusal(*cut[:3], make_reef(tmp_path / "other", 2, seed=5), *cut[4:])
    with DatasetFolder(tmp_path / "run").locked():
        assert "in use" in refusal(*cut, "--steps", 2)
    shutil.copyfile(tmp_path / "run" / "model.safetensors", tmp_path / "run" / "checkpoint.safetensors")
    assert "not this run's checkpoint" in refusal(*cut, "--steps", 2)
    (tmp_path / "run" / "checkpoint.safetensors").write_bytes(b"half a file")
    assert "damaged" in refusal(*cut, "--steps", 2)


def torchrun(*words):
    launcher = ["torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    subprocess.run(
        [sys.executable, "-m", *launcher, *map(str, words)], check=True, timeout=300, env=os.environ | loopback
    )


def test_two_processes_share_the_batch(reef, green_reef, command, tmp_path):
    """The discriminator's first gradient depends on nothing but the batch."""
    training = ["translate", "train", reef, green_reef, "--tile", 32, "--steps", 1, "--device", "cpu"]
    command(*training, "--out", tmp_path / "one")
    torchrun("-m", "oysterforge.trainer", *training, "--out", tmp_path / "two")
    one, two = (read_tensors(RunFolder(tmp_path / name).checkpoint)[0] for name in ("one", "two"))
    gradient = "discriminator/0/exp_avg"
    assert (one[gradient] - two[gradient]).norm() < 0.03 * one[gradient].norm()


def test_two_processes_resume_and_refuse_together(reef, tiny, command, tmp_path):
    def words(out, *more):
        return [*map(str, ["train", "--synthetic", reef, *tiny, "--device", "cpu", "--out", tmp_path / out, *more])]

    command(*words("begun by one", "--steps", 1))
    cases = [
        (words("whole", "--steps", 4), None, "done"),
        (words("broken", "--steps", 4), 3, "Stopped"),
        (words("broken"), 1, "done"),
        (words("begun by one", "--steps", 2), 0, "done"),
        (words("by budget", "--budget", 0.001), None, "done"),
        (words("whole", "--seed", 1), None, "seed was 0, now 1"),
        (words("whole", "--steps", 2), None, "started with --steps 4"),
        (words("."), None, "other files"),
        (words("busy"), None, "in use"),
        (words("wild", "--steps", 2, "--learning-rate", 1e6), None, "diverged"),
    ]
    (tmp_path / "commands.json").write_text(json.dumps([case[:2] for case in cases]))
    with DatasetFolder(tmp_path / "busy").locked():
        torchrun(Path(__file__).with_name("in_two_processes.py"), tmp_path / "commands.json")
    for rank in (0, 1):
        endings = json.loads((tmp_path / f"endings-{rank}.json").read_text())
        assert [ending for ending, case in zip(endings, cases, strict=True) if case[2] not in ending] == []
    whole, broken = RunFolder(tmp_path / "whole"), RunFolder(tmp_path / "broken")
    assert (whole.weights_digest(), whole.read_history()) == (broken.weights_digest(), broken.read_history())
    command(*words("whole", "--steps", 5))
    assert read_tensors(whole.checkpoint)[0]["segmenter/0/step"] == 5
