"""What `run` and `study` share: they turn a budget into counts once, and follow those from then on."""

import logging
import os
import time
from pathlib import Path
from typing import NamedTuple

from ...shared.dataset import DatasetFolder
from ...shared.errors import UserError
from ...shared.render_options import SceneOptions
from ..rendering import render_scene
from ..training.hardware import choose_device

log = logging.getLogger(__name__)
MOST_FRAMES = 4800  # The size of the paper's synthetic set.
FEWEST_STEPS = 20


def check_process(command: str, device: str) -> None:
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise UserError(f"`{command}` is one process. Start `train` or `translate train` with torchrun instead.")
    choose_device(device)


def render_frames(folder: Path, scene: SceneOptions, count: int) -> None:
    """A folder that this release cannot extend with frames of the same kind serves with those that it has."""
    dataset = DatasetFolder(folder)
    if dataset.is_outdated() and (frames := dataset.complete_frames()):
        log.info(f"An earlier release rendered {folder}, so its {len(frames)} frames are used as they are.")
    else:
        render_scene(folder, scene, count)


class RenderTiming(NamedTuple):
    start: float  # Seconds for Blender to start.
    frame: float
    done: int  # The frames that the folder holds now.


def time_rendering(folder: Path, scene: SceneOptions, probes: int, most: int | None = None) -> RenderTiming:
    """From so many more frames, which are kept."""
    dataset, started = DatasetFolder(folder), time.monotonic()
    before = len(dataset.complete_frames())
    render_frames(folder, scene, min(before + probes, most or before + probes))
    finished = sorted(dataset.frame(name).stat().st_mtime for name in dataset.complete_frames())
    timed = finished[before:] or finished  # The gaps between frames leave out Blender's start.
    each = max((timed[-1] - timed[0]) / max(len(timed) - 1, 1), 1e-3)
    return RenderTiming(max(time.monotonic() - started - (len(finished) - before) * each, 0), each, len(finished))
