"""What the training loop needs to know of a segmenter."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from ...shared.digests import file_digest
from ..data.images import read_image
from ..labels.sample import Sample
from ..labels.shapes import OYSTER
from ..labels.splits import images_of
from ..training.budget import seconds_each
from ..training.hardware import choose_device
from ..training.task import Part, StepTiming, Task, TimingProbe, Update
from .calibration import CONFIDENCES, choose_confidence, total_at
from .card import KIND, Card
from .metrics import MatchStatistics
from .networks import network_class
from .networks.base import Network, Runtime
from .recipes import Recipe
from .segmenter import Segmenter, stored_settings
from .sources import TrainingData, render_settings

FEWEST_TO_QUOTE = 5  # Frames, for a model's card to state an accuracy.


class Segmentation(Task):
    """`start` is a finished model of the same design."""

    def __init__(
        self, data: TrainingData, recipe: Recipe, device: str, start: Path | None = None, cache: Path | None = None
    ) -> None:
        runtime, card = Runtime(choose_device(device), cache), Card.read(start) if start else None
        inherited = card.inference.classes if card else ()
        classes = data.classes(inherited) if recipe.learns_classes else [OYSTER]
        self.network = network_class(recipe.design.architecture).for_training(recipe, data, runtime, classes)
        self.data, self.recipe, self.batch_size = data, recipe, recipe.batch_size
        self.valid = data.validation_frames
        self.parts = {KIND: Part(self.network.module, recipe.learning_rate, weight_decay=recipe.weight_decay)}
        self.learnt = card.learnt if card else []
        if start:
            self.take_weights(Segmenter.on(runtime, start))

    def take_weights(self, model: Segmenter) -> None:
        """All of them, but for a classifier of other classes."""
        is_alike = list(model.classes) == list(self.network.inference.classes)
        weights = model.network.module.state_dict()
        shared = {name: weight for name, weight in weights.items() if is_alike or not name.startswith("classifier.")}
        self.network.module.load_state_dict(shared, strict=False)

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
        figures = MatchStatistics.total(matches_of(self.network, self.valid)).figures() if self.valid else {}
        return {f"valid_{name}": figures[name] or 0 for name in ("iou", "f1") if figures}

    def export(self) -> tuple[nn.Module, dict[str, Any]]:
        total = self.calibrate(self.matches(self.valid))
        learnt = {*self.learnt, *map(file_digest, images_of(*(source.samples for source in self.data.real)))}
        is_unseen = learnt.isdisjoint(map(file_digest, images_of(self.valid)))
        measured = None
        if len(self.valid) >= FEWEST_TO_QUOTE and total.labelled and is_unseen and not render_settings(self.valid[0]):
            measured = {"on": f"{len(self.valid)} real validation frames", **total.figures()}
        return self.network.module, self.card(self.data.label_rule(), measured, sorted(learnt))

    def card(self, label_rule: str, measured: object, learnt: list[str], tuning: object = None) -> dict[str, Any]:
        notes = {"label_rule": label_rule, "measured": measured, "learnt": learnt, "tuning": tuning}
        return stored_settings(self.network) | notes

    def matches(self, samples: Sequence[Sample]) -> list[MatchStatistics]:
        """Of each frame, with the lowest threshold that `calibrate` may choose."""
        inference = self.network.inference
        self._set_confidence(CONFIDENCES[0])
        frames = matches_of(self.network, samples)
        self.network.inference = inference
        return frames

    def calibrate(self, frames: Sequence[MatchStatistics]) -> MatchStatistics:
        """Set the confidence threshold from these frames. Returns how the network does on them."""
        self._set_confidence(choose_confidence(frames, self.network.inference.thresholds.confidence))
        return total_at(self.network.inference.thresholds.confidence, frames)

    def _set_confidence(self, confidence: float) -> None:
        inference = self.network.inference
        if self.network.calibrates:
            self.network.inference = replace(inference, thresholds=replace(inference.thresholds, confidence=confidence))


def matches_of(network: Network, samples: Sequence[Sample]) -> list[MatchStatistics]:
    was_training = network.module.training
    network.module.eval()
    frames = [MatchStatistics.of_frame(network.detect(one.load_image()), one.load_labels()) for one in samples]
    network.module.train(was_training)
    return frames
