"""Turning a run's minutes into frame and step counts."""

import logging
import time
from collections.abc import Callable
from dataclasses import astuple, dataclass, replace

from ....shared.render_options import SceneOptions
from ...labels.splits import images_of
from ...segmentation.networks.proposals.timing import CachedTiming
from ...segmentation.tuning import segmentation_task
from ...training.budget import MARGIN, measure_timing, timing_seconds
from ...training.runs import RunFolder
from ...translation.task import Translation
from ..budget import FEWEST_STEPS, MOST_FRAMES, render_frames, time_rendering
from .demo import SURVEY_SECONDS
from .inputs import Inputs, training_data, translation_domains
from .options import RunOptions

log = logging.getLogger(__name__)
RENDER_SHARE = 0.3
TRANSLATION_SHARE = 0.08
MOST_TRANSLATION_STEPS = 20_000
PROBE_FRAMES = (10, 40)  # Fewest and most frames rendered to learn the timing; one for each minute of the budget.
CLOSING_SECONDS = 3  # Saving the models and writing the report.
COUNTED_OPTIONS = ("count", "translation-steps", "steps")  # In the order of a schedule's fields.
FRAME_HANDLING_SECONDS = 0.015  # Reading and writing one frame's files.


@dataclass(frozen=True)
class Costs:
    """Seconds for each unit of work on this machine."""

    frame: float
    translation_step: float
    segmentation_steps: Callable[[int, float], int]  # How many fit, given so many frames and seconds.


@dataclass(frozen=True)
class Schedule:
    frames: int
    translation_steps: int  # 0 for a run without translation.
    segmentation_steps: int


def settled_schedule(options: RunOptions, inputs: Inputs, scene: SceneOptions, started: float) -> Schedule:
    """A resumed run follows its stored schedule, as far as higher counts do not extend it."""
    out = options.out
    if not out.counts:
        measured = astuple(_measured_schedule(options, inputs, scene, started))
        out.update_record(counts=dict(zip(COUNTED_OPTIONS, measured, strict=True)))
    asked = options.frames, options.translation_steps, options.training.steps
    stored, counts = out.counts, out.extended_counts(dict(zip(COUNTED_OPTIONS, asked, strict=True)))
    if counts != stored:
        render_frames(out.synthetic, scene, stored["count"])  # Refuses another scene before anything changes.
        if counts | {"steps": stored["steps"]} != stored:
            out.set_aside(out.learnt_from_renders)
        out.update_record(counts=counts)
    return Schedule(*(counts[option] for option in COUNTED_OPTIONS))


def share_out(seconds: float, costs: Costs, options: RunOptions, frames_done: int) -> Schedule:
    """Counts that the user fixed are kept, and the segmenter gets whatever time the other stages leave."""
    seconds = max(seconds, 0) * MARGIN
    frames = options.frames or min(frames_done + int(RENDER_SHARE * seconds / costs.frame), MOST_FRAMES)
    translation_steps = 0
    if options.translator:
        affordable = min(int(TRANSLATION_SHARE * seconds / costs.translation_step), MOST_TRANSLATION_STEPS)
        translation_steps = options.translation_steps or max(affordable, FEWEST_STEPS)
    seconds -= (frames - frames_done) * costs.frame + translation_steps * costs.translation_step
    steps = options.training.steps or max(costs.segmentation_steps(frames, seconds), FEWEST_STEPS)
    return Schedule(frames, translation_steps, steps)


def _measured_schedule(options: RunOptions, inputs: Inputs, scene: SceneOptions, started: float) -> Schedule:
    out, training, budget = options.out, options.training, options.minutes * 60
    if options.frames and training.steps and (options.translation_steps or not options.translator):
        return Schedule(options.frames, options.translation_steps or 0, training.steps)
    log.info(f"Measuring this machine, to plan {options.minutes:g} minutes.")
    probes = min(max(int(options.minutes), PROBE_FRAMES[0]), PROBE_FRAMES[1])
    rendering = time_rendering(out.synthetic, scene, probes, options.frames)

    translation = translating = 0
    if translator := options.translator:
        domains = translation_domains(options, translator, inputs)
        translation = measure_timing(
            lambda: Translation(*domains, translator, training.device), training, budget / 3
        ).step
        translating = translation / translator.batch_size / 2  # Applying it to a frame costs about half a tile.

    data, cache = training_data(options, inputs, [out.synthetic]), RunFolder(out.model).features
    task = segmentation_task(data, options.segmenter, training.device, options.start_model, cache)
    timing = measure_timing(lambda: task, training, budget)

    def segmentation_steps(frames: int, seconds: float) -> int:
        rendered = replace(data.synthetic[0], samples=range(frames))  # Only their number counts.
        planned = replace(data, synthetic=[rendered] * (2 if translator else 1))
        return (replace(timing, data=planned) if isinstance(timing, CachedTiming) else timing).steps_within(seconds)

    predicted = [*images_of(inputs.labelled.test), *inputs.footage.values()]
    predicting = task.seconds_to_predict(predicted, 2 * timing_seconds(budget))
    closing = rendering.start + predicting + FRAME_HANDLING_SECONDS * len(predicted) + CLOSING_SECONDS
    closing += SURVEY_SECONDS * options.is_demo
    costs = Costs(rendering.frame + translating + FRAME_HANDLING_SECONDS, translation, segmentation_steps)
    return share_out(budget - (time.monotonic() - started) - closing, costs, options, rendering.done)
