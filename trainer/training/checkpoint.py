"""All that it takes to go on training: weights, optimisers and the curves so far."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from ...shared.errors import UserError
from .runs import History
from .stepper import Stepper
from .tensors import packed, read_tensors

LARGEST = 1e4  # No loss or weight of a healthy run comes near this.


@dataclass
class Progress:
    step: int = 0
    history: History = field(default_factory=list)
    recent: list[Tensor] = field(default_factory=list)  # The losses of each step since the history's last row.


def is_healthy(values: Tensor) -> bool:
    return bool((values.abs() < LARGEST).all())


def has_healthy_state(stepper: Stepper) -> bool:
    weights = (weight for part in stepper.task.parts.values() for weight in part.network.parameters())
    return all(map(is_healthy, weights)) and all(tensor.isfinite().all() for tensor in _state(stepper).values())


def _state(stepper: Stepper) -> dict[str, Tensor]:
    tensors = {}
    for name, part in stepper.task.parts.items():
        tensors |= {f"{name}/weights/{key}": value for key, value in part.network.state_dict().items()}
        for index, moments in stepper.optimisers[name].state_dict()["state"].items():
            tensors |= {f"{name}/{index}/{key}": value for key, value in moments.items()}
    return tensors


def packed_checkpoint(stepper: Stepper, progress: Progress) -> bytes:
    scaler, recent = stepper.accelerator.scaler, [losses.tolist() for losses in progress.recent]
    notes = {"step": progress.step, "history": progress.history, "recent": recent}
    return packed(_state(stepper), **notes, scaler=scaler and scaler.state_dict())


def load_checkpoint(path: Path, stepper: Stepper) -> Progress:
    """Restore the weights and optimisers, on whichever device and in however many processes they were saved."""
    tensors, notes = read_tensors(path)
    try:
        _restore(stepper, tensors)
        if stepper.accelerator.scaler and notes["scaler"]:
            stepper.accelerator.scaler.load_state_dict(notes["scaler"])
        recent = [torch.tensor(losses, device=stepper.accelerator.device) for losses in notes.get("recent", [])]
        return Progress(notes["step"], notes["history"], recent)
    except (LookupError, RuntimeError, ValueError) as error:
        raise UserError(f"{path} is not this run's checkpoint. Restore it, or delete it to start over.") from error


def _restore(stepper: Stepper, tensors: dict[str, Tensor]) -> None:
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


def _laid_out_like(parameter: Tensor, value: Tensor) -> Tensor:
    return parameter.detach().clone().copy_(value) if value.shape == parameter.shape else value
