"""What a model tells the loop about itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

VALIDATIONS = 5  # In a run.

Examples = Callable[[np.random.Generator], tuple[np.ndarray, ...]]
"""Draws one training example. Picklable, and a pure function of the generator."""


@dataclass(frozen=True)
class Part:
    """A network with an AdamW optimiser of its own. Without weight decay, that is Adam."""

    network: nn.Module
    learning_rate: float
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = 0.0
    memory_format: torch.memory_format = torch.channels_last


@dataclass(frozen=True)
class StepTiming:
    """Seconds on this machine."""

    step: float
    overhead: float = 0  # What a run of any length takes besides.

    def steps_within(self, seconds: float) -> int:
        return max(int((seconds - self.overhead) / self.step), 1)


@dataclass(frozen=True)
class TimingProbe:
    """Ways to time a throwaway copy of a task."""

    step: Callable[[], float]
    validation: Callable[[float], float]  # Seconds for all the validation frames, from as many as so long allows.
    seconds: float  # About how long each measurement may take.
    validations: int = VALIDATIONS + 1  # With the one for the finished model.


Update = tuple[str, dict[str, Tensor]]
"""The name of a part, and the named losses whose sum it descends."""


class Task(ABC):
    parts: dict[str, Part]
    examples: Examples
    batch_size: int

    @abstractmethod
    def updates(self, networks: Mapping[str, nn.Module], batch: Sequence[Tensor]) -> Iterator[Update]:
        """One step. The loop applies each update before it asks for the next.

        `networks` are the parts as wrapped for several processes: call each once. A GPU replays the step as a
        recorded graph, so it must not read a tensor's value or change shape.
        """

    @abstractmethod
    def rate_factor(self, progress: float) -> float:
        """The share of the learning rate to use, as `progress` goes from 0 to 1."""

    def prepare(self, steps: int) -> None:  # noqa: B027 (most tasks need not know)
        """Told the length of the run, before any example is drawn."""

    def timing(self, time_step: Callable[[], float], seconds: float) -> StepTiming:
        """What a run costs. Asked of a throwaway copy, which may take about `seconds` for each thing that it times."""
        return StepTiming(time_step())

    def validate(self) -> dict[str, float]:
        """Figures for the training curves. Must not change the weights."""
        return {}

    def cross_validate(self, trained: Callable[[Callable[[], "Task"]], Any]) -> None:  # noqa: B027 (most tasks do not)
        """After the last step, in every process. `trained` builds another task and trains it for as long, in memory."""

    def preview(self) -> np.ndarray | None:
        """An 8-bit picture of what the network does by now. Must not change the weights."""
        return None

    @abstractmethod
    def export(self) -> tuple[nn.Module, dict[str, Any]]:
        """The finished network, and the JSON settings that go with it."""
