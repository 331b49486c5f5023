import json
import subprocess
import sys

import pytest
import torch

from oysterforge.shared.outputs import sole_use
from oysterforge.trainer.training import loop
from oysterforge.trainer.training.checkpoint import read_tensors
from oysterforge.trainer.training.runs import RunFolder
from oysterforge.trainer.training.stepper import Stepper


@pytest.fixture(params=["unet", "fpn", "cut"])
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
        *(tiny if request.param == "unet" else tiny_paper),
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
    assert read_tensors(RunFolder(tmp_path / "broken").checkpoint)[1]["step"] == 3
    before_step(monkeypatch, 2, lambda stepper: pytest.fail("the run started over"))
    command(*training, "--out", tmp_path / "broken")

    if torch.cuda.is_available():  # A GPU adds in no fixed order, so only the losses can be compared.
        broken, unbroken = (RunFolder(tmp_path / name).read_history() for name in ("broken", "unbroken"))
        assert [row for row in broken if "valid_iou" not in row][-1] == pytest.approx(
            [row for row in unbroken if "valid_iou" not in row][-1], rel=0.05
        )
    else:
        torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "unbroken"), rtol=0, atol=0)
    assert {path.suffix for path in (tmp_path / "broken").glob("[!.]*.*")} == {".json", ".safetensors"}


def test_a_diverged_run_stops_and_keeps_its_last_good_state(cut, refusal, tmp_path, monkeypatch):
    before_step(monkeypatch, 5, lambda stepper: next(stepper.task.generator.parameters()).data.fill_(torch.nan))
    assert "diverged" in refusal(*cut, "--steps", 300)
    run = RunFolder(tmp_path / "run")
    tensors, notes = read_tensors(run.checkpoint)
    assert notes["step"] == 5
    assert all(tensor.isfinite().all() for tensor in tensors.values())
    assert not run.model.exists()


def test_a_budget_becomes_steps_once_and_more_steps_extend(cut, command, refusal, tmp_path):
    run = RunFolder(tmp_path / "run")
    command(*cut, "--budget", 0.02)
    steps, trained = run.finished_steps(), run.weights_digest()
    assert json.loads(run.record.read_text())["steps"] == steps
    command(*cut, "--budget", 5)
    assert run.weights_digest() == trained
    command(*cut, "--steps", steps + 2)
    assert run.finished_steps() == steps + 2
    assert run.weights_digest() != trained
    assert f"started for {steps + 2} steps" in refusal(*cut, "--steps", steps + 1)


def test_runs_are_never_mixed(cut, command, refusal, tmp_path, make_reef):
    command(*cut, "--steps", 1)
    assert "seed was 0, now 1" in refusal(*cut, "--seed", 1)
    assert "recipe.learning_rate" in refusal(*cut, "--learning-rate", 0.1)
    assert "data.target" in refusal(*cut[:3], make_reef(tmp_path / "other", 2, seed=5), *cut[4:])
    with sole_use(tmp_path / "run"):
        assert "in use" in refusal(*cut, "--steps", 2)
    (tmp_path / "run" / "checkpoint.safetensors").write_bytes(b"half a file")
    assert "damaged" in refusal(*cut, "--steps", 2)


def test_two_processes_share_the_batch(reef, green_reef, tmp_path):
    """The discriminator's first gradient depends on nothing but the batch."""
    training = ["translate", "train", reef, green_reef, "--tile", 32, "--steps", 1, "--device", "cpu"]
    torchrun = ["torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2", "-m"]
    for name, launcher in (("one", []), ("two", torchrun)):
        words = [sys.executable, "-m", *launcher, "oysterforge.trainer", *training, "--out", tmp_path / name]
        subprocess.run([str(word) for word in words], check=True, timeout=180)
    one, two = (read_tensors(RunFolder(tmp_path / name).checkpoint)[0] for name in ("one", "two"))
    gradient = "discriminator/0/exp_avg"
    assert (one[gradient] - two[gradient]).norm() < 0.03 * one[gradient].norm()
