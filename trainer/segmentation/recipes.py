"""The segmenter's presets. No heavy imports: the command line reads this."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ... import assets
from ...shared.errors import check_names, check_range
from ...shared.migrations import UNKNOWN
from .networks import ARCHITECTURES

LARGEST_SIDE = 4096  # Of the square whose area a model sees a picture with.
SHIPPED = Path(assets.__file__).parent / "models" / "default"
SHIPPED_NAMES = ("default", "fast")  # The second is the same model, as `--fast` runs it.
TUNING_STEPS = (40, 800)  # The fewest and the most.
STEPS_A_FRAME = 16


@dataclass(frozen=True)
class Design:
    """What it takes to rebuild a network. Stored with its weights."""

    encoder: str
    architecture: str = "proposals"
    revision: str | None = None  # The commit of the encoder's published weights. None is settled when training starts.
    int8: bool = False  # Whether a CPU runs a frozen encoder in 8-bit integers.


@dataclass(frozen=True)
class Recipe:
    design: Design
    pretrained: bool = True
    tile: int = 252
    batch_size: int = 8
    learning_rate: float = 5e-3
    weight_decay: float = 0.05
    warm_up: float = 0.1
    side: int | None = None  # Frames are resized to the area of a square of this side. None leaves it to the design.
    test_sides: Sequence[int] = (336,)  # Test-time augmentation. Every other one is mirrored.
    views: int = 2400  # Tiles that are cut from the synthetic frames, and half as many from the real ones.
    real_share: float | None = 0.5  # Of each batch. None draws every frame equally often.
    bare_weight: float = 0.15  # Of a synthetic set without oysters. More makes the decoder take silted ones for rocks.
    epochs: int | None = None
    steps: int = 2000
    learns_classes: bool = True
    tunes: bool = False  # Whether to stay near the starting model, and to keep that one if it is better.

    def __post_init__(self) -> None:
        check_range("--tile", self.tile, 2048)
        check_range("--batch-size", self.batch_size, 4096)
        check_range("--learning-rate", self.learning_rate)

    def changed(self, **values: Any) -> "Recipe":
        """None leaves a value as it is."""
        return replace(self, **{name: value for name, value in values.items() if value is not None})

    def as_started(self, stored: Any) -> "Recipe":
        """The recipe in a folder's `earlier_record`, if there is one for this architecture."""
        if not isinstance(stored, dict) or stored.get("design", {}).get("architecture") != self.design.architecture:
            return self
        design = {name: value for name, value in stored["design"].items() if value != UNKNOWN}
        return replace(Recipe(**stored), design=Design(**design))

    def schedule(self, frames: int) -> int:
        if self.epochs:
            return math.ceil(self.epochs * frames / self.batch_size)
        return min(max(STEPS_A_FRAME * frames, TUNING_STEPS[0]), TUNING_STEPS[1]) if self.tunes else self.steps

    def for_few_frames(self) -> "Recipe":
        """For real frames alone, which a longer run would learn by heart."""
        return replace(self, steps=self.steps // 2)

    def for_tuning(self) -> "Recipe":
        """For a network that already finds oysters."""
        return replace(self, learning_rate=self.learning_rate / 5, weight_decay=0, tunes=True)


PRESETS = {
    "default": (_default := Recipe(Design("vit_small_patch14_reg4_dinov2.lvd142m", int8=True))),
    "fast": replace(_default, test_sides=(266,)),
    "paper": Recipe(
        Design("resnet18", "unet"),
        tile=256,
        batch_size=32,
        learning_rate=1e-3,
        weight_decay=0,
        warm_up=0,
        real_share=None,
        bare_weight=1,
        epochs=100,
    ),
}


def choose_recipe(preset: str, architecture: str | None = None, encoder: str | None = None, **values: Any) -> Recipe:
    check_names("--preset", [preset], PRESETS)
    check_names("--architecture", filter(None, [architecture]), ARCHITECTURES)
    usual = PRESETS[preset].design
    design = replace(usual, encoder=encoder or usual.encoder, architecture=architecture or usual.architecture)
    return PRESETS[preset].changed(design=design, **values)


def model_folder(name: str | Path) -> Path:
    """A shipped model's name stands for its folder, unless the user has a model of that name."""
    return SHIPPED if str(name) in SHIPPED_NAMES and not Path(name, "model.json").exists() else Path(name)
