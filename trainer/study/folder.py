"""What both studies share: their real frames, their folder, and turning a budget into counts."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...shared.dataset import DatasetFolder
from ...shared.errors import UserError
from ...shared.files import read_record, write_json
from ...shared.outputs import claimed
from ...shared.version import VERSION
from ..data.labelled import read_labelled
from ..data.leakage import refuse_overlap
from ..data.splits import Splits, images_of, split_for_training
from ..rendering import finishing_times, render, seconds_a_frame
from ..segmentation.paper import STRIDE
from ..segmentation.recipes import PRESETS, Recipe
from ..segmentation.scores import Tally, show
from ..segmentation.sources import Source, TrainingData
from ..segmentation.training import Trainer
from ..training.hardware import choose_device
from ..training.loop import MARGIN
from ..training.runs import refuse_other_count
from .request import FORMAT, Request
from .trials import Scores, at_size, score_trial

PROBE_FRAMES = 8
FEWEST_STEPS = 20
TRIAL_SECONDS = 2  # Loading and saving networks.


@dataclass(frozen=True)
class Plan:
    frames: int
    steps: dict[str, int]  # By model.


class Study:
    def __init__(self, request: Request) -> None:
        self.request, self.started = request, time.monotonic()
        if request.side < 2 * STRIDE:
            raise UserError(f"--side is {request.side}. Use {2 * STRIDE} or more.")
        choose_device(request.effort.device)
        splits = split_for_training(read_labelled(request.real, request.classes), request.real, make_test=True)
        on_test = request.split == "test"
        valid, scored = (splits.valid, splits.test) if on_test else ((), splits.valid)
        if not scored:
            raise UserError(f"{request.real} has too few frames to spare a {request.split} split. Label more.")
        if not any(sample.load_labels().instances.any() for sample in scored):
            raise UserError(f"The {request.split} frames of {request.real} hold no oyster. Check them and --classes.")
        refuse_overlap(images_of(splits.train, valid), images_of(scored))
        self.real = Splits(*(at_size(samples, request.side) for samples in (splits.train, valid, scored)))
        self.seeds = range(request.effort.seed, request.effort.seed + request.seeds)
        self._features = request.out / "features"

    @contextmanager
    def claimed(self, **identity: Any) -> Iterator[None]:
        request, real = self.request, self.real
        frames = [Source.survey(samples, PRESETS["paper"]).identity for samples in (real.train, real.valid, real.test)]
        identity |= {"split": request.split, "side": request.side, "batch_size": request.batch_size, "real": frames}
        with claimed(request.out / "study.json", FORMAT, identity, oysterforge=VERSION):
            yield
            shutil.rmtree(self._features, ignore_errors=True)
        minutes = (time.monotonic() - self.started) / 60
        print(f"Done in {minutes:.1f} minutes. The table and the plot are in {request.out}.")

    def plan(self, make: Callable[[], Plan]) -> Plan:
        """A budget becomes counts once. A resumed study follows them, so that its trainings stay comparable."""
        path, request = self.request.out / "plan.json", self.request
        if not path.exists():
            write_json(path, {"format": FORMAT, "counts": vars(make())})
        plan = Plan(**read_record(path, FORMAT)["counts"])
        refuse_other_count(request.out, "--count", request.frames, plan.frames)
        for steps in plan.steps.values():
            refuse_other_count(request.out, "--steps", request.effort.steps, steps)
        return plan

    @property
    def seconds_left(self) -> float:
        return MARGIN * (self.request.effort.minutes or 0) * 60 - (time.monotonic() - self.started)

    def steps_within(self, seconds: float, data: TrainingData, recipe: Recipe) -> int:
        """For a training that must be scored in that time too. Never more than the recipe asks for."""
        if self.request.effort.steps:
            return self.request.effort.steps
        pace = Trainer(data, recipe, self.request.effort).pace(max(seconds, 1))
        scoring = len(self.real.test) * len(recipe.looks) * pace.step / recipe.batch_size
        steps = pace.steps_within(replace(data, valid=()), recipe, seconds - scoring - TRIAL_SECONDS)
        if steps < FEWEST_STEPS:
            print(
                "warning: this study will overrun its budget. Lower --side, --batch-size or --seeds.", file=sys.stderr
            )
        return min(max(steps, FEWEST_STEPS), max(recipe.schedule(data.frames), FEWEST_STEPS))

    def trial(self, name: str, seed: int, data: TrainingData, recipe: Recipe, steps: int) -> Scores:
        effort = replace(self.request.effort, steps=steps, minutes=None, seed=seed)
        folder = self.request.out / "trials" / name / f"seed-{seed}"
        scores = score_trial(folder, data, recipe, effort, self.real.test, self._features)
        print(f"{name}, seed {seed}: IoU {scores['all']['iou']}, F1 {scores['all']['f1']}", flush=True)
        return scores

    def size(self, plan: Plan, batch_sizes: Mapping[str, int], seeds: int) -> str:
        """A sentence for the results, which mean little without it."""
        lengths = "; ".join(f"{model}: {plan.steps[model]} steps of {size}" for model, size in batch_sizes.items())
        labels = (sample.load_labels() for sample in self.real.test)
        everything = Tally.total(Tally.of_frame(np.ones_like(one.instances), one) for one in labels).figures()["iou"]
        return (
            f"Scored on {len(self.real.test)} real {self.request.split} frames at {self.request.side}², "
            f"where marking every pixel has an IoU of {show(everything)}. "
            f"{plan.frames} renders; {lengths}. Mean ± standard deviation over {seeds} seed{'s' * (seeds > 1)}."
        )


def render_frames(folder: Path, scene: Sequence[str], count: int) -> None:
    if len(DatasetFolder(folder).complete_frames()) < count:
        render(folder, [*scene, f"--count={count}"])


def rendering_pace(folder: Path, scene: Sequence[str]) -> tuple[float, float]:
    """Seconds for Blender to start, and for each frame. The frames that this renders are kept."""
    started = time.monotonic()
    render_frames(folder, scene, PROBE_FRAMES)
    each = max(seconds_a_frame(finishing_times(DatasetFolder(folder))[:PROBE_FRAMES]), 1e-3)
    return max(time.monotonic() - started - PROBE_FRAMES * each, 0), each
