"""What a study is asked to do. No heavy imports: the command line reads this."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ....shared.errors import check_names, check_range
from ....shared.render_options import SceneOptions
from ...training.options import TrainingOptions

if TYPE_CHECKING:
    from ...labels.labelled import Source

RECIPES_SIDE, ABLATION_SIDE = 256, 140
MODELS = ("unet", "fpn", "default")

# Table II: each parameter's setting, and its values with the IoU that the paper found for them.
PARAMETERS: dict[str, tuple[str, str, dict[int | tuple[int, int], float]]] = {
    "mu1": ("μ1", "shell.mu1", {50: 0.2170, 100: 0.2310, 150: 0.2454, 200: 0.2321, 250: 0.1767}),
    "mu2": ("μ2", "shell.mu2", {50: 0.2419, 100: 0.2123, 150: 0.2454, 200: 0.2234, 250: 0.1957}),
    "sigma1": ("σ1", "shell.sigma1", {50: 0.1937, 100: 0.2207, 150: 0.2454, 200: 0.2364, 250: 0.2067}),
    "sigma2": ("σ2", "shell.sigma2", {15: 0.2454, 30: 0.2153, 60: 0.2364, 120: 0.2242, 240: 0.2295}),
    "alpha": (
        "α",
        "shell.layers",
        {(5, 10): 0.2276, (10, 15): 0.2288, (15, 20): 0.2454, (20, 25): 0.2263, (25, 30): 0.2266},
    ),
    "scale": (
        "Scale (%)",
        "camera.scale",
        {(10, 15): 0.1897, (15, 20): 0.2321, (20, 25): 0.2436, (25, 30): 0.2454, (30, 35): 0.2120},
    ),
}


@dataclass(frozen=True)
class StudyOptions:
    """What both studies take as keywords."""

    out: Path
    real: "Source"
    side: int  # Every frame is rendered at, or resized to, the area of a square of this side.
    scene: SceneOptions
    classes: Sequence[str] = ()
    split: str = "test"  # The one to score on.
    seeds: int = 3  # How many, from `seed` up.
    count: int | None = None  # Of renders for each training.
    batch_size: int = 8
    steps: int | None = None  # Of each training.
    budget: float = 60  # Minutes for the whole study.
    seed: int = 0
    device: str = "auto"

    def __post_init__(self) -> None:
        check_range("--side", self.side, 2048)
        check_range("--seeds", self.seeds, 1000)
        check_range("--count", self.count)
        check_names("--split", [self.split], ("test", "valid"))

    @property
    def training(self) -> TrainingOptions:
        return TrainingOptions(self.steps, self.budget, self.seed, self.device)
