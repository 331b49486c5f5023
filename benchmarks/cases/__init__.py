"""What `everything.py` times. Each module here lists its `CASES`."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[object]


@dataclass(frozen=True)
class Case:
    feature: str
    interface: str  # command line, blender -b -P, panel or Python
    unit: str  # What the size counts.
    small: int
    usual: int  # The large size is ten times this.
    command: Callable[[int, Path, Path], Command]
    """From the size, a folder that keeps generated inputs and a new output path. Making the inputs is not timed."""
    level_memory: bool = False  # Whether it promises to need no more memory for a larger job.


def oysterforge(*words: object) -> Command:
    return [sys.executable, "-m", "oysterforge.trainer", *words]


def python(function: Callable[..., object], *arguments: int | str | Path) -> Command:
    """Calls a function of a module here in a new process. Paths arrive as text."""
    values = ", ".join(repr(str(value) if isinstance(value, Path) else value) for value in arguments)
    return [sys.executable, "-c", f"from {function.__module__} import {function.__name__} as timed; timed({values})"]


def kept(path: Path, make: Callable[[Path], object]) -> Path:
    """An input that is made once. `make` writes a file or a folder at the path that it is given."""
    done = path.with_name(f".{path.name}.done")
    if not done.exists():
        make(path)
        done.touch()
    return path
