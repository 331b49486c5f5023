"""Turning a run's minutes into frame and step counts."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ....shared.outputs import extended_count
from ...labels.splits import images_of
from ...rendering import render
from ...segmentation.pace import ViewsPace
from ...segmentation.training import segmentation_task
from ...training.budget import MARGIN, measure_pace, timing_seconds
from ...training.runs import RunFolder
from ...translation.task import Translation
from ..planning import FEWEST_STEPS, MOST_FRAMES, plan_file, read_counts, rendering_pace, set_aside, write_counts
from .inputs import Inputs, training_data, translation_domains
from .request import Request

RENDER_SHARE = 0.3
TRANSLATION_SHARE = 0.08
MOST_TRANSLATION_STEPS = 20_000
PROBE_FRAMES = (10, 40)  # Fewest and most frames rendered to learn the pace; one for each minute of the budget.
CLOSING_SECONDS = 3  # Saving the models and writing the report.
FRAME_HANDLING_SECONDS = 0.015  # Reading and writing one frame's files.


@dataclass(frozen=True)
class Costs:
    """Seconds for each unit of work on this machine."""

    frame: float
    translation_step: float
    segmentation_steps: Callable[[int, float], int]  # How many fit, given so many frames and seconds.


@dataclass(frozen=True)
class Plan:
    frames: int
    translation_steps: int  # 0 for a run without translation.
    segmentation_steps: int


def settled_plan(request: Request, inputs: Inputs, scene: Sequence[str], started: float) -> Plan:
    """A resumed run follows its stored plan, as far as higher counts do not extend it."""
    out = request.out
    if not plan_file(out.root).exists():
        write_counts(out.root, _measured_plan(request, inputs, scene, started))
    stored = Plan(**read_counts(out.root))
    plan = Plan(
        extended_count(out.root, "--count", request.frames, stored.frames),
        extended_count(out.root, "--translation-steps", request.translation_steps, stored.translation_steps),
        extended_count(out.root, "--steps", request.effort.steps, stored.segmentation_steps),
    )
    if plan != stored:
        render(out.synthetic, [*scene, f"--count={stored.frames}"])  # Refuses another scene before anything changes.
        if replace(plan, segmentation_steps=stored.segmentation_steps) != stored:
            set_aside(out.root, stored, out.learnt_from_renders)
        write_counts(out.root, plan)
    return plan


def share_out(seconds: float, costs: Costs, request: Request, frames_done: int) -> Plan:
    """Counts that the user fixed are kept, and the segmenter gets whatever time the other stages leave."""
    seconds = max(seconds, 0) * MARGIN
    frames = request.frames or min(frames_done + int(RENDER_SHARE * seconds / costs.frame), MOST_FRAMES)
    translation_steps = 0
    if request.translator:
        affordable = min(int(TRANSLATION_SHARE * seconds / costs.translation_step), MOST_TRANSLATION_STEPS)
        translation_steps = request.translation_steps or max(affordable, FEWEST_STEPS)
    seconds -= (frames - frames_done) * costs.frame + translation_steps * costs.translation_step
    steps = request.effort.steps or max(costs.segmentation_steps(frames, seconds), FEWEST_STEPS)
    return Plan(frames, translation_steps, steps)


def _measured_plan(request: Request, inputs: Inputs, scene: Sequence[str], started: float) -> Plan:
    out, effort, budget = request.out, request.effort, request.minutes * 60
    if request.frames and effort.steps and (request.translation_steps or not request.translator):
        return Plan(request.frames, request.translation_steps or 0, effort.steps)
    print(f"Measuring this machine, to plan {request.minutes:g} minutes.")
    probes = min(max(int(request.minutes), PROBE_FRAMES[0]), PROBE_FRAMES[1])
    rendering = rendering_pace(out.synthetic, scene, probes, request.frames)

    translation = translating = 0
    if translator := request.translator:
        domains = translation_domains(request, translator, inputs)
        translation = measure_pace(lambda: Translation(*domains, translator), effort, budget / 3).step
        translating = translation / translator.batch_size / 2  # Applying it to a frame costs about half a tile.

    data, cache = training_data(request, inputs, [out.synthetic]), RunFolder(out.model).features
    task = segmentation_task(data, request.segmenter, effort.device, request.start_model, cache)
    pace = measure_pace(lambda: task, effort, budget)

    def segmentation_steps(frames: int, seconds: float) -> int:
        rendered = replace(data.synthetic[0], samples=range(frames))  # Only their number counts.
        planned = replace(data, synthetic=[rendered] * (2 if translator else 1))
        return (replace(pace, data=planned) if isinstance(pace, ViewsPace) else pace).steps_within(seconds)

    predicted = [*images_of(inputs.labelled.test), *inputs.footage.values()]
    predicting = task.seconds_to_predict(predicted, 2 * timing_seconds(budget))
    closing = rendering.start + predicting + FRAME_HANDLING_SECONDS * len(predicted) + CLOSING_SECONDS
    costs = Costs(rendering.frame + translating + FRAME_HANDLING_SECONDS, translation, segmentation_steps)
    return share_out(budget - (time.monotonic() - started) - closing, costs, request, rendering.done)
