"""The segmenter's presets. No heavy imports: the command line reads this."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

from ... import assets

ARCHITECTURES = ("unet", "fpn")
LARGEST_SIDE = 4096  # Of the square whose area a model sees a picture with.
SHIPPED = {name: Path(assets.__file__).parent / "models" / name for name in ("default", "fast")}


@dataclass(frozen=True)
class Design:
    """What it takes to rebuild a network. Stored with its weights."""

    encoder: str
    separates: bool = True  # Our decoder of single oysters on a frozen encoder, or else the paper's mask network.
    architecture: str = "unet"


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
    looks: tuple[int, ...] = (336, 266)  # The sides at which a prediction looks at a frame, every other one mirrored.
    views: int = 2400  # Tiles that are cut from the synthetic frames, and half as many from the real ones.
    real_share: float | None = 0.5  # Of each batch. None draws every frame equally often.
    bare_weight: float = 0.15  # Of a synthetic set without oysters. More makes the decoder take silted ones for rocks.
    epochs: int | None = None
    steps: int = 2000

    def schedule(self, frames: int) -> int:
        return math.ceil(self.epochs * frames / self.batch_size) if self.epochs else self.steps

    def for_few_frames(self) -> "Recipe":
        """For real frames alone, which a longer run would learn by heart."""
        return replace(self, steps=self.steps // 2)

    def for_tuning(self) -> "Recipe":
        """For a network that already finds oysters."""
        return replace(self, learning_rate=self.learning_rate / 2, steps=self.steps * 2 // 5)


PRESETS = {
    "default": Recipe(Design("vit_base_patch14_reg4_dinov2.lvd142m")),
    "fast": Recipe(Design("vit_small_patch14_reg4_dinov2.lvd142m"), looks=(294,)),
    "paper": Recipe(
        Design("resnet18", separates=False),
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
