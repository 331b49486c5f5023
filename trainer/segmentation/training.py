"""Training a segmenter: its start, its length and its cached features."""

import shutil
import tempfile
import time
from bisect import bisect
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from ...shared.errors import UserError
from ...shared.files import read_record
from ..training.effort import Effort
from ..training.hardware import start_accelerator
from ..training.loop import MARGIN, from_main, seconds_per_step, train
from ..training.runs import FORMAT, RunFolder
from ..training.task import Task
from .encoder import Encoder
from .examples import view_counts
from .paper import MaskNetwork
from .recipes import Recipe
from .segmenter import KIND, stored_design
from .sources import TrainingData
from .task import VALIDATION_FRAMES, OysterSegmentation, PaperSegmentation

LONGEST_SCHEDULES = 3
VIEWS_A_PREDICTION = 3  # What the looks at one frame cost, in training views.


def check_recipe(recipe: Recipe, start: Path | None) -> None:
    """Refuse what cannot be trained, before any folder is claimed."""
    if recipe.design.separates and (recipe.design.architecture != "unet" or not recipe.pretrained):
        raise UserError("--architecture fpn and --no-pretrained are for the paper's networks. Choose the paper preset.")
    if start and (theirs := stored_design(start)) != recipe.design:
        raise UserError(
            f"{start} is a {theirs.architecture} on {theirs.encoder}, and this would be a {recipe.design.architecture} "
            f"on {recipe.design.encoder}. Give the preset, --encoder and --architecture that it was trained with."
        )


def fetch_encoder(recipe: Recipe) -> None:
    """Fail now if a long run would fail later."""
    if recipe.design.separates:
        Encoder(recipe.design.encoder)
    elif (network := MaskNetwork(recipe.design)) and recipe.pretrained:
        network.load_pretrained_encoder()


@dataclass(frozen=True)
class Pace:
    """Seconds on this machine."""

    step: float  # With its views encoded already.
    view: float
    prediction: float

    def seconds(self, data: TrainingData, recipe: Recipe, steps: int) -> float:
        validation = min(len(data.valid), VALIDATION_FRAMES) * 2 * self.prediction
        return steps * self.step + sum(view_counts(data, recipe, steps)) * self.view + validation

    def steps_within(self, data: TrainingData, recipe: Recipe, seconds: float) -> int:
        most = int(max(seconds, 0) / self.step) + 1
        if recipe.design.separates:  # Its stock of views is fixed, and more steps would only learn them by heart.
            most = min(most, max(LONGEST_SCHEDULES * recipe.steps, 2 * data.frames))
        lengths = range(1, most + 1)
        return max(bisect(lengths, seconds, key=lambda steps: self.seconds(data, recipe, steps)), 1)


class Trainer:
    def __init__(self, data: TrainingData, recipe: Recipe, effort: Effort, start: Path | None = None) -> None:
        check_recipe(recipe, start)
        self.data, self.recipe, self.effort, self.start = data, recipe, effort, start
        self.accelerator = start_accelerator(effort.device)
        self.encoder = Encoder(recipe.design.encoder) if recipe.design.separates else None
        if self.encoder:
            self.encoder.move_to(self.accelerator.device)

    def builder(self, steps: int, cache: Path | None) -> Callable[[], Task]:
        def build() -> Task:
            if not self.encoder:
                return PaperSegmentation(self.data, self.recipe, self.start)
            self.encoder.cache = cache
            return OysterSegmentation(self.encoder, self.data, self.recipe, steps, self.start)

        return build

    def pace(self, budget_seconds: float) -> Pace:
        with tempfile.TemporaryDirectory() as cache:  # One step has so few views that all are soon cached.
            step = seconds_per_step(self.builder(1, Path(cache)), self.effort, budget_seconds)
        uncached = seconds_per_step(self.builder(1, None), self.effort, 0) if self.encoder else step
        size = self.recipe.batch_size
        return Pace(step, max(uncached - step, 0) / size, VIEWS_A_PREDICTION * uncached / size)


def train_segmenter(
    out: Path, data: TrainingData, recipe: Recipe, effort: Effort, start: Path | None = None, cache: Path | None = None
) -> None:
    """`start` is a model to go on from. `cache` keeps features for other runs; without it they go at the end."""
    started, run = time.monotonic(), RunFolder(out)
    trainer = Trainer(data, recipe, effort, start)
    steps = effort.steps or (run.record.exists() and read_record(run.record, FORMAT).get("steps"))
    if not steps and effort.minutes:
        pace = trainer.pace(effort.minutes * 60)
        steps = from_main(pace.steps_within(data, recipe, MARGIN * effort.minutes * 60 - (time.monotonic() - started)))
    steps = steps or recipe.schedule(data.frames)
    identity = {"recipe": asdict(recipe), "data": data.identity(), "from": start and RunFolder(start).weights_digest()}
    train(run, KIND, identity, trainer.builder(steps, cache or run.features), replace(effort, steps=steps), steps)
    if trainer.accelerator.is_main_process:
        shutil.rmtree(run.features, ignore_errors=True)
