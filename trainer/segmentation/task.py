"""Training the segmenter: its losses, its validation and its thresholds."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from ...shared.errors import UserError
from ...shared.labels import resized_labels
from ..data.folders import spread
from ..data.labelled import Labels, Sample
from ..training.effort import Effort
from ..training.hardware import to_network
from ..training.loop import train
from ..training.runs import RunFolder, describe_files, digest
from ..training.task import Part, Task, Update
from .examples import Source, Tiles
from .instances import Thresholds, find_instances
from .network import STRIDE, Network
from .recipes import Recipe
from .scores import Tally
from .segmenter import KIND, Segmenter

VALIDATION_FRAMES = 48
MASK_THRESHOLDS = (0.3, 0.35, 0.4, 0.5, 0.6)
IOU_TOLERANCE = 0.015
CORE_THRESHOLDS = (0.3, 0.2, 0.4, 0.5)


@dataclass(frozen=True)
class TrainingData:
    real: list[Source]
    synthetic: list[Source]
    valid: Sequence[Sample]

    @classmethod
    def survey(
        cls, real: Sequence[Sample], synthetic: Sequence[Sequence[Sample]], valid: Sequence[Sample], recipe: Recipe
    ) -> "TrainingData":
        real_sources = [Source.survey(real, recipe.oyster_size)] if real else []
        data = cls(real_sources, [Source.survey(samples, recipe.oyster_size) for samples in synthetic], valid)
        if not any(source.has_oysters for source in data.sources):
            raise UserError("The training frames hold no labelled oyster. Check the data and --classes.")
        return data

    @property
    def sources(self) -> list[Source]:
        return [*self.real, *self.synthetic]

    @property
    def frames(self) -> int:
        return sum(len(source.samples) for source in self.sources)

    def identity(self) -> dict[str, Any]:
        return {
            "real": [source.identity for source in self.real],
            "synthetic": [source.identity for source in self.synthetic],
            "valid": describe_files(sample.image for sample in self.valid),
        }


def jaccard_loss(probability: Tensor, mask: Tensor) -> Tensor:
    """Pooled over the batch. The added pixel keeps a gradient against false alarms in a batch without oysters."""
    intersection = (probability * mask).sum()
    return 1 - (intersection + 1) / (probability.sum() + mask.sum() - intersection + 1)


def starting_network(recipe: Recipe) -> Network:
    network = Network(recipe.design)
    if recipe.pretrained:
        network.load_pretrained_encoder()
    return network


class Segmentation(Task):
    def __init__(self, data: TrainingData, recipe: Recipe) -> None:
        if recipe.tile % STRIDE or recipe.tile < 2 * STRIDE:
            raise UserError(f"--tile is {recipe.tile}. Use a multiple of {STRIDE}, from {2 * STRIDE} up.")
        network = starting_network(recipe)
        self.data, self.recipe, self.valid = data, recipe, spread(data.valid, VALIDATION_FRAMES)
        self.parts = {KIND: Part(network, recipe.learning_rate, weight_decay=recipe.weight_decay)}
        self.examples = Tiles(data.real, data.synthetic, recipe)
        self.batch_size = recipe.batch_size
        side = next(source.side for source in data.sources if source.has_oysters)
        self.segmenter = Segmenter(network, side, flips=recipe.augment)

    def updates(self, networks: Mapping[str, nn.Module], batch: Sequence[Tensor]) -> Iterator[Update]:
        logits = networks[KIND](to_network(batch[0]))
        mask, distance, counts = to_network(batch[1]).contiguous().unbind(1)
        losses = {"jaccard": jaccard_loss(logits[:, 0].sigmoid() * counts, mask * counts)}
        if self.recipe.cross_entropy:
            losses["cross_entropy"] = functional.binary_cross_entropy_with_logits(logits[:, 0], mask, counts)
        if self.recipe.design.separates:
            losses["distance"] = 2 * functional.binary_cross_entropy_with_logits(logits[:, 1], distance, counts)
        yield KIND, losses

    def rate_factor(self, progress: float) -> float:
        warming = min(1, progress / self.recipe.warm_up) if self.recipe.warm_up else 1
        return warming * (1 + math.cos(math.pi * progress)) / 2

    def validate(self) -> dict[str, float]:
        if not self.valid:
            return {}
        frames = self._validation_frames(replace(self.segmenter, flips=False))
        return {f"valid_{name}": _figure(name, frames, Thresholds()) for name in ("iou", "f1")}

    def export(self) -> tuple[nn.Module, dict[str, Any]]:
        best = Thresholds()
        if self.valid and self.recipe.design.separates:
            frames = self._validation_frames(self.segmenter)
            ious = {mask: _figure("iou", frames, Thresholds(mask)) for mask in MASK_THRESHOLDS}
            # At a new site the network is less sure than on validation frames, so the lowest good threshold is safest.
            best = Thresholds(min(mask for mask, iou in ious.items() if iou >= max(ious.values()) - IOU_TOLERANCE))
            best = max((replace(best, core=t) for t in CORE_THRESHOLDS), key=lambda t: _figure("f1", frames, t))
        learnt = [digest([sample.image.read_bytes()]) for source in self.data.real for sample in source.samples]
        return self.segmenter.network, replace(self.segmenter, thresholds=best).settings() | {"learnt": learnt}

    def _validation_frames(self, segmenter: Segmenter) -> list[tuple[np.ndarray, Labels]]:
        """Each frame's maps, with its labels at their size."""
        frames = []
        segmenter.network.eval()
        for sample in self.valid:
            maps, labels = segmenter.maps(sample.load_image()), sample.load_labels()
            layers = (resized_labels(layer, *maps.shape[1:]) for layer in (labels.instances, labels.ignore))
            frames.append((maps, Labels(*layers)))
        segmenter.network.train()
        return frames


def _figure(name: str, frames: Sequence[tuple[np.ndarray, Labels]], thresholds: Thresholds) -> float:
    tallies = (Tally.of_frame(find_instances(maps, thresholds, *maps.shape[1:]), labels) for maps, labels in frames)
    return Tally.total(tallies).figures()[name] or 0.0


def train_segmenter(out: Path, data: TrainingData, recipe: Recipe, effort: Effort) -> None:
    run = RunFolder(out)
    identity = {"recipe": asdict(recipe), "data": data.identity()}

    def build_task() -> Task:
        return Segmentation(data, replace(recipe, pretrained=False) if run.checkpoint.exists() else recipe)

    train(run, KIND, identity, build_task, effort, recipe.schedule(data.frames))
