"""What both studies share: their real frames, their folder, and turning a budget into counts."""

import argparse
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ....shared.dataset import DatasetFolder
from ....shared.errors import UserError
from ....shared.outputs import claimed, describe_contents, extended_count
from ....shared.render_options import resolve_settings
from ....shared.textures import texture_photos
from ....shared.version import VERSION
from ...labels.labelled import read_labelled
from ...labels.leakage import refuse_overlap
from ...labels.splits import Splits, images_of, split_for_training
from ...rendering import find_blender, render
from ...segmentation.paper import STRIDE
from ...segmentation.recipes import Recipe
from ...segmentation.scores import Tally, show
from ...segmentation.sources import Source, TrainingData
from ...segmentation.training import segmentation_task
from ...training.budget import MARGIN, measure_pace
from ..planning import FEWEST_STEPS, check_process, plan_file, read_counts, set_aside, write_counts
from .request import FORMAT, Request
from .results import PUBLISHED
from .trials import Scores, at_size, score_trial

PROBE_FRAMES = 8
TRIAL_SECONDS = 1  # Loading and saving networks.


@dataclass(frozen=True)
class Plan:
    frames: int
    steps: dict[str, int]  # By model.


class Study:
    def __init__(self, request: Request) -> None:
        self.request, self.started = request, time.monotonic()
        if request.side < 2 * STRIDE:
            raise UserError(f"--side is {request.side}. Use {2 * STRIDE} or more.")
        check_process("study", request.effort.device)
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
        frames = {name: Source.survey(samples).identity for name, samples in vars(real).items()}
        identity |= {"split": request.split, "side": request.side, "batch_size": request.batch_size, "real": frames}
        with claimed(request.out / "study.json", FORMAT, identity, oysterforge=VERSION):
            yield
            shutil.rmtree(self._features, ignore_errors=True)
        minutes = (time.monotonic() - self.started) / 60
        print(f"Done in {minutes:.1f} minutes. The table and the plot are in {request.out}.")

    def plan(self, make: Callable[[], Plan]) -> Plan:
        """A budget becomes counts once. Trainings must stay comparable, so higher counts repeat them all."""
        out, request = self.request.out, self.request
        if not plan_file(out).exists():
            write_counts(out, make())
        stored = Plan(**read_counts(out))
        steps = {model: extended_count(out, "--steps", request.effort.steps, n) for model, n in stored.steps.items()}
        plan = Plan(extended_count(out, "--count", request.frames, stored.frames), steps)
        if plan != stored:
            set_aside(out, stored, (out / name for name in (*PUBLISHED, "trials", "translated", "translator")))
            write_counts(out, plan)
        return plan

    @property
    def seconds_left(self) -> float:
        return MARGIN * (self.request.effort.minutes or 0) * 60 - (time.monotonic() - self.started)

    def steps_within(self, seconds: float, data: TrainingData, recipe: Recipe) -> int:
        """For a training that must be scored in that time too. Never more than the recipe asks for."""
        if self.request.effort.steps:
            return self.request.effort.steps
        effort, seconds = self.request.effort, max(seconds, 1)
        task = segmentation_task(data, recipe, effort.device, cache=self._features)
        pace = measure_pace(lambda: task, effort, seconds)
        scoring = len(self.real.test) * len(recipe.looks) * pace.step / recipe.batch_size
        steps = pace.steps_within(seconds - scoring - TRIAL_SECONDS)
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


def scene_identity(options: argparse.Namespace) -> dict[str, Any]:
    """All that decides the renders. A study has many folders of them, and each checks only its own."""
    find_blender(options.blender)
    settings = resolve_settings(options)
    files = [*texture_photos(settings.shell.textures), *texture_photos(settings.seabed.textures)]
    if options.blend:
        files.append(options.blend)
    own = {key: value for key, value in settings.flat().items() if not key.startswith("batch.") or key == "batch.seed"}
    return own | {"textures and .blend": describe_contents(files)}
