"""What `run` and `study` share: they turn a budget into counts once, and follow those from then on."""

import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from ...shared.dataset import DatasetFolder
from ...shared.errors import UserError
from ...shared.files import read_record, write_json
from ..rendering import finishing_times, render, seconds_a_frame
from ..training.hardware import choose_device

FORMAT = 1
MOST_FRAMES = 4800  # The size of the paper's synthetic set.
FEWEST_STEPS = 20


def check_process(command: str, device: str) -> None:
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise UserError(f"`{command}` is one process. Start `train` or `translate train` with torchrun instead.")
    choose_device(device)


class RenderingPace(NamedTuple):
    start: float  # Seconds for Blender to start.
    frame: float
    done: int  # The frames that the folder holds now.


def rendering_pace(folder: Path, scene: Sequence[str], probes: int, most: int | None = None) -> RenderingPace:
    """From so many more frames, which are kept."""
    dataset, started = DatasetFolder(folder), time.monotonic()
    before = len(dataset.complete_frames())
    render(folder, [*scene, f"--count={min(before + probes, most or before + probes)}"])
    finished = finishing_times(dataset)
    each = max(seconds_a_frame(finished[before:] or finished), 1e-3)
    return RenderingPace(max(time.monotonic() - started - (len(finished) - before) * each, 0), each, len(finished))


def plan_file(root: Path) -> Path:
    return root / "plan.json"


def read_counts(root: Path) -> dict[str, Any]:
    return read_record(plan_file(root), FORMAT)["counts"]


def write_counts(root: Path, plan: Any) -> None:
    write_json(plan_file(root), {"format": FORMAT, "counts": asdict(plan)})


def set_aside(root: Path, plan: Any, results: Iterable[Path]) -> None:
    """Keep what a smaller plan gave, which a larger one must make again."""
    if present := [path for path in results if path.exists()]:
        earlier = next(folder for number in count(1) if not (folder := root / "earlier" / str(number)).exists())
        write_counts(earlier, plan)
        for path in present:
            path.rename(earlier / path.name)
        print(f"The larger counts need new training. The results so far are kept in {earlier}.")
