"""Going on from a finished model, without ever ending with a worse one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..labels.labelled import open_labelled
from ..labels.sample import Sample
from ..training.task import StepTiming, Task, Update
from .calibration import merit
from .card import KIND, Comparison
from .metrics import MatchStatistics
from .recipes import SHIPPED, Recipe
from .segmenter import Segmenter
from .sources import Source, TrainingData
from .task import FEWEST_TO_QUOTE, Segmentation, matches_of

REPLAY = SHIPPED.with_name("replay")  # A few renders, so that a model keeps what they taught it.
FOLDS = 3
FEWEST_TO_COMPARE_ALOUD = 3
L2_WEIGHT = 0.01  # On the distance from the starting weights.


class Tuning(Segmentation):
    def __init__(self, data: TrainingData, recipe: Recipe, device: str, start: Path, cache: Path | None = None) -> None:
        if not data.synthetic:
            data = replace(data, synthetic=[Source.of(open_labelled(REPLAY).samples, recipe)])
        super().__init__(data, recipe, device, start, cache)
        self._of = partial(Tuning, recipe=recipe, device=device, start=start, cache=cache)
        self.start = Segmenter.on(self.network.runtime, start)
        self.network.inference = replace(self.network.inference, thresholds=self.start.network.inference.thresholds)
        self._anchors = dict(self.start.network.module.named_parameters())
        self._left_out: list[Sample] = []
        self._matches: list[MatchStatistics] = []

    def updates(self, networks: Mapping[str, nn.Module], batch: Sequence[Tensor]) -> Iterator[Update]:
        for layer in self.network.module.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.eval()  # A few frames would bend its statistics to their one scene.
        weights = self.network.module.named_parameters()
        moves = [now - self._anchors[name].detach() for name, now in weights if not name.startswith("classifier.")]
        distance = torch.stack([move.square().sum() for move in moves]).sum()
        yield KIND, self.network.losses(networks[KIND], batch) | {"distance": L2_WEIGHT * distance}

    def _folds(self) -> list[np.ndarray]:
        """Runs of neighbouring frames, where validation frames are too few to judge by."""
        frames = sum(len(source.samples) for source in self.data.real)
        if frames < 2 or len(self.valid) >= FEWEST_TO_QUOTE:
            return []
        return np.array_split(np.arange(frames), min(FOLDS, frames))

    def timing(self, time_step: Callable[[], float], seconds: float) -> StepTiming:
        timing = super().timing(time_step, seconds)
        return replace(timing, step=timing.step * (1 + len(self._folds())))

    def cross_validate(self, trained: Callable[[Callable[[], Task]], Any]) -> None:
        for fold in self._folds():
            source = self.data.real[0]
            kept = [sample for number, sample in enumerate(source.samples) if number not in fold]
            copy: Tuning = trained(partial(self._of, replace(self.data, real=[replace(source, samples=kept)])))
            left_out = [source.samples[number] for number in fold]
            self._left_out += left_out
            self._matches += copy.matches(left_out)

    def export(self) -> tuple[nn.Module, dict[str, Any]]:
        module, card = super().export()
        frames, start = [*self.valid, *self._left_out], self.start
        if not frames and not self.data.real:  # Renders alone: there is nothing to judge by, and no label to mislead.
            return module, card
        self.network.inference = replace(self.network.inference, thresholds=start.network.inference.thresholds)
        before = MatchStatistics.total(matches_of(start.network, frames))
        after = self.calibrate([*self.matches(self.valid), *self._matches])
        figures = [one.figures() if len(frames) >= FEWEST_TO_COMPARE_ALOUD else None for one in (before, after)]
        comparison = Comparison(len(frames), figures[0], figures[1], merit(after) > merit(before))
        if comparison.is_better:
            return module, self.card(card["label_rule"], card["measured"], card["learnt"], asdict(comparison))
        self.take_weights(start)
        self.network.inference = replace(start.network.inference, classes=self.network.inference.classes)
        return module, self.card(start.label_rule, start.measured, sorted(start.learnt), asdict(comparison))


def segmentation_task(
    data: TrainingData, recipe: Recipe, device: str, start: Path | None, cache: Path | None
) -> Segmentation:
    if start and recipe.tunes:
        return Tuning(data, recipe, device, start, cache)
    return Segmentation(data, recipe, device, start, cache)
