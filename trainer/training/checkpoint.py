"""A training state as one safetensors file: tensors, and JSON in its header. Nothing is pickled."""

import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from ...shared.errors import UserError
from ...shared.files import check_format, replacing
from .stepper import Stepper

FORMAT = 1

History = list[dict[str, float]]
"""Rows of named figures, each with its `step`."""


def write_tensors(path: Path, tensors: Mapping[str, Tensor], **notes: Any) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path) as partial:  # Written by Python, so that a full disk is an OSError like any other.
        partial.write_bytes(safetensors.torch.save(plain, {"notes": json.dumps({"format": FORMAT, **notes})}))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            notes = json.loads((file.metadata() or {}).get("notes", "{}"))
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118 (not a dict)
    except safetensors.SafetensorError as error:
        raise UserError(f"{path} is damaged ({error}). Restore it, or train again in a new folder.") from error
    check_format(notes.get("format"), FORMAT, path)
    return tensors, notes


def training_state(stepper: Stepper) -> dict[str, Tensor]:
    tensors = {}
    for name, part in stepper.task.parts.items():
        tensors |= {f"{name}/weights/{key}": value for key, value in part.network.state_dict().items()}
        for index, moments in stepper.optimisers[name].state_dict()["state"].items():
            tensors |= {f"{name}/{index}/{key}": value for key, value in moments.items()}
    return tensors


def save_checkpoint(path: Path, stepper: Stepper, step: int, history: History) -> None:
    scaler = stepper.accelerator.scaler
    write_tensors(path, training_state(stepper), step=step, history=history, scaler=scaler and scaler.state_dict())


def load_checkpoint(path: Path, stepper: Stepper) -> tuple[int, History]:
    """Restore the weights and optimisers. Returns the number of steps done, and their history."""
    tensors, notes = read_tensors(path)
    groups: dict[str, dict[str, dict[str, Tensor]]] = defaultdict(lambda: defaultdict(dict))
    for address, tensor in tensors.items():
        name, group, key = address.split("/")
        groups[name][group][key] = tensor
    for name, part in stepper.task.parts.items():
        part.network.load_state_dict(groups[name].pop("weights"))
        optimiser = stepper.optimisers[name]
        parameters = optimiser.param_groups[0]["params"]
        # A fused optimiser pairs elements by their place in memory, so each moment needs its parameter's layout.
        state = {
            int(index): {key: _laid_out_like(parameters[int(index)], value) for key, value in moments.items()}
            for index, moments in groups[name].items()
        }
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    if stepper.accelerator.scaler and notes["scaler"]:
        stepper.accelerator.scaler.load_state_dict(notes["scaler"])
    return notes["step"], notes["history"]


def _laid_out_like(parameter: Tensor, value: Tensor) -> Tensor:
    return parameter.detach().clone().copy_(value) if value.shape == parameter.shape else value
