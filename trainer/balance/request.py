"""What `balance` was asked for. No heavy imports: the command line reads this."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

LEAST_PICTURES = 12  # Of a colour, to learn its style from.


@dataclass(frozen=True)
class Request:
    data: Path
    styles: Path | None = None
    sorting: Path | None = None
    classes: Sequence[str] = ()  # Those to balance. None named is all.
    to: str | None = None
