"""The translator's presets. No heavy imports: the command line reads this."""

import math
from dataclasses import dataclass

CUTS = ("frames", "oysters")


@dataclass(frozen=True)
class Recipe:
    networks: str = "small"  # A key of networks.NETWORKS.
    cut: str = "frames"  # Train on tiles of whole frames, or on crops around single oysters.
    tile: int = 128
    batch_size: int = 4
    learning_rate: float = 5e-4
    patches: int = 64
    projection: int = 64
    decay_from: float = 0.5  # The rate falls linearly to zero from this share of the steps on.
    epochs: int | None = None
    steps: int = 2000

    def schedule(self, pictures: int) -> int:
        return math.ceil(self.epochs * pictures / self.batch_size) if self.epochs else self.steps


PRESETS = {
    "default": Recipe(),
    # CUT holds its rate for 200 epochs, and OysterNet stops at 153.
    "paper": Recipe(
        networks="published",
        cut="oysters",
        tile=256,
        batch_size=1,
        learning_rate=2e-4,
        patches=256,
        projection=256,
        decay_from=1,
        epochs=153,
    ),
}
