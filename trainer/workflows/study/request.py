"""What a study is asked to do. No heavy imports: the command line reads this."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ....shared.render_options import SceneOptions
from ...training.options import TrainingOptions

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
class Request:
    out: Path
    real: Path
    classes: Sequence[str]
    split: str  # The one to score on.
    side: int  # Every frame is rendered at, or resized to, the area of a square of this side.
    seeds: int  # How many, from the training's seed up.
    frames: int | None
    batch_size: int | None
    training: TrainingOptions  # Its steps are each training's, and its minutes the whole study's.
    scene: SceneOptions
