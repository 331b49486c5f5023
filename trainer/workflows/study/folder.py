"""What both studies share: their real frames, their folder, and turning a budget into counts."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ....shared.digests import fingerprint
from ....shared.errors import UserError
from ....shared.formats import STUDY
from ....shared.outputs import OutputFolder
from ....shared.render_options import SceneOptions
from ....shared.textures import texture_photos
from ...labels.labelled import read_labelled
from ...labels.leakage import refuse_overlap
from ...labels.splits import Splits, images_of, split_for_training
from ...rendering import find_blender
from ...segmentation.metrics import MatchStatistics, show
from ...segmentation.networks.paper import STRIDE
from ...segmentation.recipes import Recipe
from ...segmentation.sources import Source, TrainingData
from ...segmentation.task import Segmentation
from ...training.budget import MARGIN, measure_timing
from ..budget import FEWEST_STEPS, check_process
from .options import StudyOptions
from .results import PUBLISHED
from .trials import Scores, at_size, score_trial

log = logging.getLogger(__name__)
PROBE_FRAMES = 8
TRIAL_SECONDS = 1  # Loading and saving networks.


@dataclass(frozen=True)
class Schedule:
    frames: int
    steps: dict[str, int]  # By model.


class Study:
    def __init__(self, options: StudyOptions) -> None:
        self.options, self.started = options, time.monotonic()
        if options.side < 2 * STRIDE:
            raise UserError(f"--side is {options.side}. Use {2 * STRIDE} or more.")
        check_process("study", options.device)
        splits = split_for_training(data := read_labelled(options.real, options.classes), make_test=True)
        on_test = options.split == "test"
        valid, scored = (splits.valid, splits.test) if on_test else ((), splits.valid)
        if not scored:
            raise UserError(f"{data.source} has too few frames to spare a {options.split} split. Label more.")
        if not any(sample.load_labels().instances.any() for sample in scored):
            raise UserError(f"The {options.split} frames of {data.source} hold no oyster. Check them and --classes.")
        refuse_overlap(images_of(splits.train, valid), images_of(scored))
        self.real = Splits(*(at_size(samples, options.side) for samples in (splits.train, valid, scored)))
        self.seeds = range(options.seed, options.seed + options.seeds)
        self.folder = OutputFolder(options.out, STUDY)
        self._features = options.out / "features"

    @contextmanager
    def claimed(self, **identity: Any) -> Iterator[None]:
        options, real = self.options, self.real
        frames = {name: Source.of(samples).identity for name, samples in vars(real).items()}
        identity |= {"split": options.split, "side": options.side, "batch_size": options.batch_size, "real": frames}
        with self.folder.claimed(identity):
            yield
            self.folder.discard([self._features])

    def schedule(self, make: Callable[[], Schedule]) -> Schedule:
        """A budget becomes counts once. Trainings must stay comparable, so higher counts repeat them all."""
        folder, options = self.folder, self.options
        if not folder.counts:
            schedule = make()
            folder.update_record(
                counts={"count": schedule.frames} | {f"steps:{m}": n for m, n in schedule.steps.items()}
            )
        counts = folder.extended_counts({"count": options.count, "steps": options.steps})
        if counts != folder.counts:
            folder.set_aside(options.out / name for name in (*PUBLISHED, "trials", "translated", "translator"))
            folder.update_record(counts=counts)
        return Schedule(counts.pop("count"), {key.removeprefix("steps:"): steps for key, steps in counts.items()})

    def at_side(self, scene: SceneOptions) -> SceneOptions:
        """At the study's size, unless the scene's own options give another."""
        size = {"render.width": self.options.side, "render.height": self.options.side}
        return scene if any("render.width" in changes for changes in scene.changes) else scene.changed(size)

    @property
    def seconds_left(self) -> float:
        return MARGIN * self.options.budget * 60 - (time.monotonic() - self.started)

    def steps_within(self, seconds: float, data: TrainingData, recipe: Recipe) -> int:
        """For a training that must be scored in that time too. Never more than the recipe asks for."""
        if self.options.steps:
            return self.options.steps
        training, seconds = self.options.training, max(seconds, 1)
        task = Segmentation(data, recipe, training.device, cache=self._features)
        timing = measure_timing(lambda: task, training, seconds)
        scoring = len(self.real.test) * len(recipe.test_sides) * timing.step / recipe.batch_size
        steps = timing.steps_within(seconds - scoring - TRIAL_SECONDS)
        if steps < FEWEST_STEPS:
            log.warning("this study will overrun its budget. Lower --side, --batch-size or --seeds.")
        return min(max(steps, FEWEST_STEPS), max(recipe.schedule(data.frames), FEWEST_STEPS))

    def trial(self, name: str, seed: int, data: TrainingData, recipe: Recipe, steps: int) -> Scores:
        training = replace(self.options.training, steps=steps, minutes=None, seed=seed)
        folder = self.options.out / "trials" / name / f"seed-{seed}"
        scores = score_trial(folder, data, recipe, training, self.real.test, self._features)
        log.info(f"{name}, seed {seed}: IoU {scores['all']['iou']}, F1 {scores['all']['f1']}")
        return scores

    def size(self, schedule: Schedule, batch_sizes: Mapping[str, int], seeds: int) -> str:
        """A sentence for the results, which mean little without it."""
        lengths = "; ".join(f"{model}: {schedule.steps[model]} steps of {size}" for model, size in batch_sizes.items())
        labels = (sample.load_labels() for sample in self.real.test)
        everything = MatchStatistics.total(
            MatchStatistics.of_frame(np.ones_like(one.instances), one) for one in labels
        ).figures()["iou"]
        return (
            f"Scored on {len(self.real.test)} real {self.options.split} frames at {self.options.side}², "
            f"where marking every pixel has an IoU of {show(everything)}. "
            f"{schedule.frames} renders; {lengths}. Mean ± standard deviation over {seeds} seed{'s' * (seeds > 1)}."
        )


def scene_identity(scene: SceneOptions) -> dict[str, Any]:
    """All that decides the renders. A study has many folders of them, and each checks only its own."""
    find_blender(scene.blender)
    settings = scene.settings()
    files = [*texture_photos(settings.shell.textures), *texture_photos(settings.seabed.textures)]
    if scene.blend:
        files.append(scene.blend)
    own = {key: value for key, value in settings.flat().items() if not key.startswith("batch.") or key == "batch.seed"}
    return own | {"textures and .blend": fingerprint(files)}
