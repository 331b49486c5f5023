"""The segmenter's presets. No heavy imports: the command line reads this."""

import math
from dataclasses import dataclass

ARCHITECTURES = ("unet", "fpn")


@dataclass(frozen=True)
class Design:
    """What it takes to rebuild a network. Stored with its weights."""

    architecture: str = "unet"
    encoder: str = "resnet18"
    slim: bool = True  # A narrow decoder that stops at half resolution.
    standardise: bool = True  # Each picture's own mean and contrast are removed, and with them most of the water.
    separates: bool = True  # A second output: each pixel's distance to its oyster's edge.


@dataclass(frozen=True)
class Recipe:
    design: Design
    pretrained: bool = True
    tile: int = 192
    batch_size: int = 8
    learning_rate: float = 1e-3
    weight_decay: float = 0.01
    warm_up: float = 0.05
    cross_entropy: bool = True  # Added to the Jaccard loss.
    augment: bool = True
    oyster_size: int | None = 32  # Frames are resized until the median oyster is this many pixels across.
    real_share: float | None = 0.5  # Of each batch. None draws every frame equally often.
    epochs: int | None = None
    steps: int = 3000

    def schedule(self, frames: int) -> int:
        return math.ceil(self.epochs * frames / self.batch_size) if self.epochs else self.steps


PRESETS = {
    "default": Recipe(Design()),
    "paper": Recipe(
        Design(slim=False, standardise=False, separates=False),
        tile=256,
        batch_size=32,
        weight_decay=0,
        warm_up=0,
        cross_entropy=False,
        augment=False,
        oyster_size=None,
        real_share=None,
        epochs=100,
    ),
}
