import cv2
import numpy as np
import pytest
import torch

from oysterforge.shared.errors import UserError, exit_status
from oysterforge.trainer.training import hardware
from oysterforge.trainer.training.hardware import choose_device

BUILD = ["sm_75", "sm_80", "sm_90a", "sm_100"]


@pytest.fixture
def card(monkeypatch):
    def install(capability, targets):
        hardware._say_once.cache_clear()
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: targets)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "GeForce X")

    return install


@pytest.mark.parametrize(
    ("capability", "targets"),
    [((7, 5), BUILD), ((8, 9), BUILD), ((9, 0), BUILD), ((12, 0), [*BUILD, "compute_100"]), ((11, 0), ["gfx1100"])],
)
def test_a_card_with_kernels_is_taken(capability, targets, card, caplog):
    card(capability, targets)
    assert choose_device("auto").type == "cuda" and not caplog.text


@pytest.mark.parametrize("capability", [(6, 1), (7, 0), (9, 1), (12, 0)])
def test_a_card_without_kernels_is_passed_over_aloud(capability, card, caplog):
    card(capability, BUILD)
    assert choose_device("auto").type == choose_device("auto").type == "cpu"
    assert caplog.text.count("no kernels for the GeForce X") == 1
    with pytest.raises(UserError, match="no kernels for the GeForce X"):
        choose_device("cuda")


def test_a_card_that_a_cpu_build_cannot_see_is_named(card, monkeypatch, caplog):
    card((8, 6), [])
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(hardware.shutil, "which", lambda program: program)
    assert choose_device("auto").type == "cpu" and "The GPU is not used" in caplog.text


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: np.empty(2**60, np.uint8),
        lambda: torch.empty(2**60, dtype=torch.uint8),
        lambda: cv2.copyMakeBorder(np.zeros((1, 1), np.uint8), 0, 2**30, 0, 2**30, cv2.BORDER_CONSTANT),
    ],
    ids=["numpy", "torch", "opencv"],
)
def test_running_out_of_memory_gets_a_plain_message(allocate, capsys):
    assert exit_status(allocate) == 1
    assert capsys.readouterr().err.startswith("error: The computer or its GPU ran out of memory.")
