"""The folder that a training command writes, and the finished model in it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import nn

from ...shared.errors import UserError
from ...shared.files import read_record, write_json
from ...shared.outputs import digest
from .checkpoint import History, read_tensors, write_tensors

FORMAT = 1


@dataclass(frozen=True)
class RunFolder:
    root: Path

    @property
    def record(self) -> Path:
        return self.root / "training.json"

    @property
    def checkpoint(self) -> Path:
        return self.root / "checkpoint.safetensors"

    @property
    def features(self) -> Path:
        """A frozen encoder's, while training lasts."""
        return self.root / "features"

    @property
    def history(self) -> Path:
        return self.root / "history.json"

    @property
    def weights(self) -> Path:
        return self.root / "model.safetensors"

    @property
    def model(self) -> Path:
        """Written last: training is complete once this file exists."""
        return self.root / "model.json"

    def sample(self, name: str) -> Path:
        return self.root / "samples" / f"{name}.jpg"

    def finished_steps(self) -> int:
        return read_record(self.model, FORMAT)["steps"] if self.model.exists() else 0

    def write_history(self, history: History) -> None:
        write_json(self.history, {"format": FORMAT, "rows": history})

    def read_history(self) -> History:
        return read_record(self.history, FORMAT)["rows"]

    def write_model(self, kind: str, steps: int, network: nn.Module, settings: dict[str, Any]) -> None:
        write_tensors(self.weights, network.state_dict())
        write_json(self.model, {"format": FORMAT, "kind": kind, "steps": steps, **settings})

    def read_model(self, kind: str) -> dict[str, Any]:
        if not self.model.is_file():
            if self.record.is_file():
                raise UserError(f"{self.root} has not finished training. Run its training command again to resume.")
            raise UserError(f"{self.root} has no model.json. Choose the folder that a {kind} was trained into.")
        model = read_record(self.model, FORMAT)
        if model.get("kind") != kind:
            raise UserError(f"{self.root} holds a {model.get('kind')}. Choose a folder that holds a {kind}.")
        return model

    def load_weights(self, network: nn.Module) -> None:
        try:
            network.load_state_dict(read_tensors(self.weights)[0])
        except RuntimeError as error:
            raise UserError(f"{self.weights} does not fit {self.model}. Copy both from the same run.") from error

    def weights_digest(self) -> str:
        return digest([self.weights.read_bytes()])


def refuse_other_count(folder: Path, option: str, asked: int | None, planned: int) -> None:
    """A resumed folder follows its stored plan."""
    if asked not in (None, planned):
        raise UserError(f"{folder} was started with {option} {planned}. Keep it, or choose a new folder.")
