"""The folder that a training command writes, and the finished model in it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import nn

from ...shared.digests import file_digest
from ...shared.errors import UserError
from ...shared.files import replacing
from ...shared.formats import HISTORY, MODEL, TRAINING, FolderFormat
from ...shared.migrations import UNKNOWN
from ...shared.outputs import OutputFolder
from .tensors import packed, read_tensors

History = list[dict[str, float]]
"""Rows of named figures, each with its `step`."""


@dataclass(frozen=True)
class RunFolder(OutputFolder):
    format: FolderFormat = TRAINING
    scratch = ("features", "samples", "history.json")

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

    @property
    def samples(self) -> Path:
        return self.root / "samples"

    def sample(self, name: str) -> Path:
        return self.samples / f"{name}.jpg"

    def finished_steps(self) -> int:
        return MODEL.read(self.model).get("steps", 0) if self.model.exists() else 0

    def write_history(self, history: History) -> None:
        HISTORY.write(self.history, {"rows": history})

    def read_history(self) -> History:
        return HISTORY.read(self.history)["rows"]

    def write_model(self, kind: str, steps: int, network: nn.Module, settings: dict[str, Any]) -> None:
        """An earlier model stays until both files are written, and its record never lies beside the new weights."""
        with replacing(self.model) as model, replacing(self.weights) as weights:
            weights.write_bytes(packed(network.state_dict()))
            MODEL.write(model, {"kind": kind, "steps": steps, "weights": file_digest(weights), **settings})
            self.model.unlink(missing_ok=True)

    def read_model(self, kind: str) -> dict[str, Any]:
        if not self.model.is_file():
            if self.record.is_file():
                raise UserError(f"{self.root} has not finished training. Run its training command again to resume.")
            raise UserError(f"{self.root} has no model.json. Choose the folder that a {kind} was trained into.")
        model = MODEL.read(self.model)
        if model.get("kind") != kind:
            raise UserError(f"{self.root} holds a {model.get('kind')}. Choose a folder that holds a {kind}.")
        return model

    def load_weights(self, network: nn.Module) -> None:
        try:
            tensors = read_tensors(self.weights)[0]
            if MODEL.read(self.model).get("weights") not in (UNKNOWN, self.weights_digest()):
                raise RuntimeError("another digest")
            network.load_state_dict(tensors)
        except RuntimeError as error:
            raise UserError(f"{self.weights} does not fit {self.model}. Copy both from the same run.") from error

    def weights_digest(self) -> str:
        return file_digest(self.weights)
