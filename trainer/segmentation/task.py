"""What the training loop needs to know of a segmenter."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from ...shared.digests import file_digest
from ..data.images import read_image
from ..labels.splits import images_of
from ..training.budget import seconds_each
from ..training.hardware import choose_device
from ..training.runs import RunFolder
from ..training.task import Part, StepTiming, Task, TimingProbe, Update
from .card import KIND, Card
from .metrics import Figures, MatchStatistics
from .networks import network_class
from .networks.base import Runtime
from .recipes import Recipe
from .segmenter import stored_settings
from .sources import TrainingData, render_settings


class Segmentation(Task):
    """`start` is a finished model of the same design."""

    def __init__(
        self, data: TrainingData, recipe: Recipe, device: str, start: Path | None = None, cache: Path | None = None
    ) -> None:
        runtime = Runtime(choose_device(device), cache)
        self.network = network_class(recipe.design.architecture).for_training(recipe, data, runtime)
        self.data, self.recipe, self.batch_size = data, recipe, recipe.batch_size
        self.valid = data.validation_frames
        self.parts = {KIND: Part(self.network.module, recipe.learning_rate, weight_decay=recipe.weight_decay)}
        self.learnt = Card.read(start).learnt if start else []
        if start:
            RunFolder(start).load_weights(self.network.module)

    def prepare(self, steps: int) -> None:
        self.examples = self.network.examples(self.data, self.recipe, steps)

    def updates(self, networks: Mapping[str, nn.Module], batch: Sequence[Tensor]) -> Iterator[Update]:
        yield KIND, self.network.losses(networks[KIND], batch)

    def rate_factor(self, progress: float) -> float:
        warming = min(1, progress / self.recipe.warm_up) if self.recipe.warm_up else 1
        return warming * (1 + math.cos(math.pi * progress)) / 2

    def timing(self, time_step: Callable[[], float], seconds: float) -> StepTiming:
        self.prepare(1)  # So few examples that a cache soon holds them all.
        probe = TimingProbe(time_step, partial(self.seconds_to_predict, images_of(self.valid)), seconds)
        return self.network.timing(probe, self.data, self.recipe)

    def seconds_to_predict(self, images: Sequence[Path], seconds: float) -> float:
        """For all the images, from as many as `seconds` allow."""
        self.network.module.eval()
        return len(images) * seconds_each(lambda path: self.network.detect(read_image(path)), images, seconds)

    def validate(self) -> dict[str, float]:
        figures = self._figures() if self.valid else {}
        return {f"valid_{name}": figures[name] or 0 for name in ("iou", "f1") if figures}

    def export(self) -> tuple[nn.Module, dict[str, Any]]:
        self.network.module.eval()
        self.network.calibrate(self.data, self.examples)
        learnt = {*self.learnt, *map(file_digest, images_of(*(source.samples for source in self.data.real)))}
        measured = None
        unseen = learnt.isdisjoint(map(file_digest, images_of(self.valid)))
        if self.valid and unseen and not render_settings(self.valid[0]):
            figures = self._figures()
            if figures["count_error"] is not None:
                measured = {"on": f"{len(self.valid)} real validation frames", **figures}
        notes = {"label_rule": self.data.label_rule(), "measured": measured, "learnt": sorted(learnt)}
        return self.network.module, stored_settings(self.network) | notes

    def _figures(self) -> Figures:
        module, was_training = self.network.module, self.network.module.training
        module.eval()
        total = MatchStatistics.total(
            MatchStatistics.of_frame(self.network.detect(sample.load_image()), sample.load_labels())
            for sample in self.valid
        )
        module.train(was_training)
        return total.figures()
