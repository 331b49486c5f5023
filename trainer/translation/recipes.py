"""The translator's presets. No heavy imports: the command line reads this."""

import math
from dataclasses import dataclass

from ...shared.errors import UserError, check_names, check_range

METHODS = ("cut", "fastcut", "cyclegan", "colour")
CUTS = ("frames", "oysters")
STRIDE = 8
SMALLEST_TILE = 32


@dataclass(frozen=True)
class Recipe:
    method: str = "cut"
    external_negatives: bool = False
    networks: str = "small"  # Or "published".
    pretrained: bool = True  # The small discriminator judges ResNet-18's features, and otherwise pixels.
    match_colours: bool = True  # Before the generator, each picture takes the colours of one target frame.
    cut: str = "frames"  # Train on tiles of whole frames, or on crops around single oysters.
    tile: int = 128
    batch_size: int = 4
    learning_rate: float = 2e-3
    fidelity: float = 0.02  # Scales the published weights of the contrastive, cycle and identity losses.
    structure: float = 1  # The weight of the structure loss.
    seabed: float = 3  # The weight of the seabed loss, which needs the pretrained features.
    patches: int = 64  # Sampled from each layer for the contrastive loss.
    projection: int = 64  # The width of its projection heads.
    pool: int = 0  # CycleGAN's discriminators also see this many earlier translations.
    decay_from: float = 0.5  # The rate falls linearly to zero from this share of the steps on.
    epochs: int | None = None
    steps: int = 2000

    def __post_init__(self) -> None:
        check_names("--method", [self.method], METHODS)
        check_names("--cut", [self.cut], CUTS)
        check_range("--tile", self.tile, 2048)
        check_range("--batch-size", self.batch_size, 4096)
        check_range("--learning-rate", self.learning_rate)
        if self.tile % STRIDE or self.tile < SMALLEST_TILE:
            raise UserError(f"--tile is {self.tile}. Use a multiple of {STRIDE}, from {SMALLEST_TILE} up.")
        if self.external_negatives and self.method not in ("cut", "fastcut"):
            raise UserError(f"--method {self.method} has no contrastive loss. Leave out --external-negatives.")

    @property
    def directions(self) -> int:
        """How many generators are trained."""
        return {"colour": 0, "cyclegan": 2}.get(self.method, 1)

    def schedule(self, pictures: int) -> int:
        return math.ceil(self.epochs * pictures / self.batch_size) if self.epochs else self.steps


PRESETS = {
    "default": Recipe(),
    # CUT holds its rate for 200 epochs, and OysterNet stops at 153.
    "paper": Recipe(
        networks="published",
        pretrained=False,
        match_colours=False,
        cut="oysters",
        tile=256,
        batch_size=1,
        learning_rate=2e-4,
        fidelity=1,
        structure=0,
        seabed=0,
        patches=256,
        projection=256,
        pool=50,
        decay_from=1,
        epochs=153,
    ),
}

# Between the water colours of `balance`. Both sides are real, so there is no seabed to keep bare.
# At the default fidelity, the generators paint specks of colour.
STYLE_RECIPE = Recipe(method="cyclegan", fidelity=0.3, seabed=0, steps=800)
