"""Turning minutes into frame and step counts."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from ...shared.files import read_record, write_json
from ..training.loop import MARGIN
from ..training.runs import refuse_other_count
from .request import FORMAT, Request

RENDER_SHARE = 0.3
TRANSLATION_SHARE = 0.08
MOST_FRAMES = 4800  # The size of the paper's synthetic set.
MOST_TRANSLATION_STEPS = 20_000
FEWEST_STEPS = 20


@dataclass(frozen=True)
class Pace:
    """Seconds for each unit of work on this machine."""

    frame: float
    translation_step: float
    segmentation_steps: Callable[[int, float], int]  # How many fit, given so many frames and seconds.


@dataclass(frozen=True)
class Plan:
    frames: int
    translation_steps: int  # 0 for a run without translation.
    segmentation_steps: int

    def write(self, path: Path) -> None:
        write_json(path, {"format": FORMAT, "counts": asdict(self)})


def share_out(seconds: float, pace: Pace, request: Request, frames_done: int) -> Plan:
    """Counts that the user fixed are kept, and the segmenter gets whatever time the other stages leave."""
    seconds = max(seconds, 0) * MARGIN
    frames = request.frames or min(frames_done + int(RENDER_SHARE * seconds / pace.frame), MOST_FRAMES)
    translation_steps = 0
    if request.translator:
        affordable = min(int(TRANSLATION_SHARE * seconds / pace.translation_step), MOST_TRANSLATION_STEPS)
        translation_steps = request.translation_steps or max(affordable, FEWEST_STEPS)
    seconds -= (frames - frames_done) * pace.frame + translation_steps * pace.translation_step
    steps = request.effort.steps or max(pace.segmentation_steps(frames, seconds), FEWEST_STEPS)
    return Plan(frames, translation_steps, steps)


def stored_plan(request: Request) -> Plan:
    """The plan of a resumed run. A higher `--steps` extends the segmenter; no other count can change."""
    plan = Plan(**read_record(request.out.plan, FORMAT)["counts"])
    steps = max(request.effort.steps or 0, plan.segmentation_steps)
    refuse_other_count(request.out.root, "--count", request.frames, plan.frames)
    refuse_other_count(request.out.root, "--translation-steps", request.translation_steps, plan.translation_steps)
    refuse_other_count(request.out.root, "--steps", request.effort.steps, steps)
    return replace(plan, segmentation_steps=steps)
