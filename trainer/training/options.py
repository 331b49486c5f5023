"""How long to train, and where. No heavy imports: the command line reads this."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrainingOptions:
    """`steps` wins over `minutes`, and that over the preset's own schedule."""

    steps: int | None = None
    minutes: float | None = None
    seed: int = 0
    device: str = "auto"
    compiled: bool = False
