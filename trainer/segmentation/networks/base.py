"""What the rest of the product needs of a network."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from ....shared.errors import UserError
from ...training.task import Examples, StepTiming, TimingProbe
from ..card import Inference
from ..detections import Detections
from ..examples import Tiles
from ..recipes import Design, Recipe
from ..sources import TrainingData

if TYPE_CHECKING:
    from .proposals.finder import EncodedPicture


@dataclass(frozen=True)
class Runtime:
    """Where and how a network runs. None of it is stored."""

    device: torch.device
    cache: Path | None = None  # A folder for a frozen encoder's features.
    float32: bool = False  # Whether to do without bfloat16 on hardware that has it.
    int8: bool = True  # Whether to quantise where the design allows it.


class Network(ABC):
    """A subclass sets `module` in its constructor, and writes `detect` and `losses`. The rest has defaults."""

    stride: ClassVar[int] = 1  # A training tile's side must be a multiple of this.
    calibrates: ClassVar[bool] = False  # Whether validation frames set its confidence threshold.
    takes_prompts: ClassVar[bool] = False  # Whether it has `encode`, and so can outline a chosen oyster.
    batch_size = 1  # Pictures that `detect_batch` is best given at once.
    module: nn.Module  # All that is trained and stored. It is moved to the device, and put in the right mode, for you.

    def __init__(self, design: Design, inference: Inference, runtime: Runtime) -> None:
        self.design, self.inference, self.runtime = design, inference, runtime

    @abstractmethod
    def detect(self, image: np.ndarray, oyster_px: float | None = None) -> Detections:
        """The oysters of an (H, W, 3) 8-bit picture. `oyster_px` is an oyster's length in it, if that is known."""

    @abstractmethod
    def losses(self, module: nn.Module, batch: Sequence[Tensor]) -> dict[str, Tensor]:
        """The named losses of a batch of `examples`. Call the given `module`: it is wrapped for several processes."""

    @classmethod
    def for_training(cls, recipe: Recipe, data: TrainingData, runtime: Runtime, classes: Sequence[str]) -> Self:
        """A network that tells classes apart stores `classes` in its `Inference`."""
        return cls(recipe.design, Inference(recipe.side), runtime)

    @staticmethod
    def training_side(oyster_size: float, frame_side: float) -> int | None:
        """The size to bring a source's frames to, from the share of a frame's side that its median oyster spans."""
        return None

    def examples(self, data: TrainingData, recipe: Recipe, steps: int) -> Examples:
        """By default a batch holds (N, H, W, 3) 8-bit tiles, their masks, and which of their pixels count."""
        return Tiles(data, recipe)

    def timing(self, probe: TimingProbe, data: TrainingData, recipe: Recipe) -> StepTiming:
        """What a run costs, to turn a budget into steps."""
        return StepTiming(probe.step(), probe.validations * probe.validation(probe.seconds))

    def detect_batch(self, images: Sequence[np.ndarray]) -> list[Detections]:
        return [self.detect(image) for image in images]

    def encode(self, image: np.ndarray, oyster_px: float | None = None) -> "EncodedPicture":
        raise UserError(f"A {self.design.architecture} model cannot outline a chosen oyster. Use the default network.")

    def onnx_graph(self, height: int, width: int) -> tuple[nn.Module, tuple[str, ...]]:
        """`detect` as a module of tensor operations, with the names of its outputs."""
        raise UserError(f"A {self.design.architecture} model cannot be exported. Train one of another architecture.")
