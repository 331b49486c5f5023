"""How long to train, and where. No heavy imports: the command line reads this."""

from dataclasses import dataclass

from ...shared.errors import UserError, check_range

DEVICES = ("auto", "cpu", "cuda", "mps")


@dataclass(frozen=True)
class TrainingOptions:
    """`steps` wins over `minutes`, and that over the preset's own schedule."""

    steps: int | None = None
    minutes: float | None = None
    seed: int = 0
    device: str = "auto"
    compiled: bool = False

    def __post_init__(self) -> None:
        check_range("--steps", self.steps)
        check_range("--budget", self.minutes, 500_000)
        if not 0 <= self.seed < 2**31:
            raise UserError(f"--seed must be from 0 to {2**31 - 1}, not {self.seed}.")
