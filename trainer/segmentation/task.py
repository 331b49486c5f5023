"""What the training loop needs to know of each kind of segmenter."""

import math
import tempfile
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ...shared.digests import file_digest
from ...shared.errors import UserError
from ..data.folders import spread
from ..data.images import read_image
from ..labels.splits import images_of
from ..training.budget import seconds_each
from ..training.runs import RunFolder
from ..training.task import VALIDATIONS, Part, StepTiming, Task, Update
from .calibration import GATE_FRAMES, choose_confidence, choose_gate_threshold, fit_gate, starting_thresholds
from .card import KIND, Card
from .decoder import Decoder
from .detections import Thresholds
from .encoder import Encoder
from .examples import Tiles, Views
from .features import FeatureCache
from .finder import OysterFinder
from .metrics import Figures, MatchStatistics
from .paper import STRIDE, BlobFinder, MaskNetwork, jaccard_loss
from .proposals import proposal_losses
from .recipes import Recipe
from .segmenter import finder_settings
from .sighting import Sighter
from .sources import TrainingData, render_settings
from .timing import CachedTiming

VALIDATION_FRAMES = 48
TIMED_VIEWS = 40
USUAL_SIDE = 420  # Real frames that train at a larger side have small oysters, and so will those to come.

Finder = TypeVar("Finder", OysterFinder, BlobFinder)


class Segmentation(Task, Generic[Finder]):
    """`start` is a finished model of the same design."""

    finder: Finder

    def __init__(self, network: nn.Module, data: TrainingData, recipe: Recipe, start: Path | None) -> None:
        self.network, self.data, self.recipe = network, data, recipe
        self.valid, self.batch_size = spread(data.valid, VALIDATION_FRAMES), recipe.batch_size
        self.parts = {KIND: Part(network, recipe.learning_rate, weight_decay=recipe.weight_decay)}
        self.learnt = Card.read(start).learnt if start else []
        if start:
            RunFolder(start).load_weights(network)

    def rate_factor(self, progress: float) -> float:
        warming = min(1, progress / self.recipe.warm_up) if self.recipe.warm_up else 1
        return warming * (1 + math.cos(math.pi * progress)) / 2

    def timing(self, time_step: Callable[[], float], seconds: float) -> StepTiming:
        return StepTiming(time_step(), self.seconds_to_predict(images_of(self.valid), seconds) * (VALIDATIONS + 1))

    def seconds_to_predict(self, images: Sequence[Path], seconds: float) -> float:
        """For all the images, from as many as `seconds` allow. Some need closer looks, so real ones are tried."""
        self.network.eval()
        return len(images) * seconds_each(lambda path: self.finder(read_image(path)), images, seconds)

    def validate(self) -> dict[str, float]:
        figures = self._figures() if self.valid else {}
        return {f"valid_{name}": figures[name] or 0 for name in ("iou", "f1") if figures}

    def export(self) -> tuple[nn.Module, dict[str, Any]]:
        self.network.eval()
        self.calibrate()
        learnt = {*self.learnt, *map(file_digest, images_of(*(source.samples for source in self.data.real)))}
        measured = None
        unseen = learnt.isdisjoint(map(file_digest, images_of(self.valid)))
        if self.valid and unseen and not render_settings(self.valid[0]):
            figures = self._figures()
            if figures["count_error"] is not None:
                measured = {"on": f"{len(self.valid)} real validation frames", **figures}
        notes = {"label_rule": self.data.label_rule(), "measured": measured, "learnt": sorted(learnt)}
        return self.network, finder_settings(self.recipe.design, self.finder) | notes

    @abstractmethod
    def calibrate(self) -> None:
        """Settle the finder's thresholds."""

    def _figures(self) -> Figures:
        was_training, tallies = self.network.training, []
        self.network.eval()
        for sample in self.valid:
            found = self.finder(sample.load_image())
            tallies.append(MatchStatistics.of_frame(found.instances, sample.load_labels(), found.confidences))
        self.network.train(was_training)
        return MatchStatistics.total(tallies).figures()


class OysterSegmentation(Segmentation[OysterFinder]):
    def __init__(self, encoder: Encoder, data: TrainingData, recipe: Recipe, start: Path | None) -> None:
        decoder = Decoder(encoder.channels, encoder.patch)
        super().__init__(decoder, data, recipe, start)
        self.encoder = encoder
        zoom = max([1, *((source.side or 0) / USUAL_SIDE for source in data.real)])
        looks = [round(look / recipe.looks[0], 3) for look in recipe.looks]
        side = recipe.side or round(zoom * recipe.looks[0])
        self.finder = OysterFinder(Sighter(encoder, decoder), side, looks, starting_thresholds(data))

    def prepare(self, steps: int) -> None:
        patches = max(round(self.recipe.tile / self.encoder.patch), 4)
        recipe = replace(self.recipe, tile=patches * self.encoder.patch)
        self.examples = self.views = Views(self.data, recipe, steps, 2 * patches)

    def timing(self, time_step: Callable[[], float], seconds: float) -> StepTiming:
        cache, valid = self.encoder.cache, images_of(self.valid)
        self.prepare(1)  # So few views that all are soon cached.
        with tempfile.TemporaryDirectory() as scratch:
            self.encoder.cache = cache and FeatureCache(Path(scratch))
            step = time_step()
            drawn = np.random.default_rng(0).choice(len(self.data.sources), TIMED_VIEWS, p=self.views.shares)
            unseen = list(zip(drawn, count(max(self.views.counts))))
            view = seconds_each(self._encode, unseen, seconds) if cache else 0
            room = cache.room() // self._encode(unseen[0]).bfloat16().nbytes if cache else 0
            first, again = self.seconds_to_predict(valid, seconds), self.seconds_to_predict(valid, 0)
        self.encoder.cache = None
        gate = GATE_FRAMES * (self.finder.side / self.views.tile) ** 2 * view if self.data.real else 0
        overhead = first + (VALIDATIONS + 1) * again + gate
        return CachedTiming(step, overhead, view=view, room=room, data=self.data, recipe=self.recipe)

    def _encode(self, view: tuple[int, int]) -> Tensor:
        return self.encoder(torch.from_numpy(self.views.view(*view)[0])[None])

    def updates(self, networks: Mapping[str, nn.Module], batch: Sequence[Tensor]) -> Iterator[Update]:
        images, instances, anchors = batch
        yield KIND, proposal_losses(networks[KIND](self.encoder(images), images), instances, anchors)

    def calibrate(self) -> None:
        finder = self.finder
        fit_gate(finder, self.views)
        gated = replace(finder.thresholds, gate=choose_gate_threshold(finder, self.data, self.valid))
        confidence = choose_confidence(replace(finder, thresholds=gated), self.valid)
        self.finder = replace(finder, thresholds=replace(gated, confidence=confidence))


class PaperSegmentation(Segmentation[BlobFinder]):
    def __init__(self, data: TrainingData, recipe: Recipe, start: Path | None = None) -> None:
        if recipe.tile % STRIDE or recipe.tile < 2 * STRIDE:
            raise UserError(f"--tile is {recipe.tile}. Use a multiple of {STRIDE}, from {2 * STRIDE} up.")
        network = MaskNetwork(recipe.design, recipe.pretrained and not start)
        super().__init__(network, data, recipe, start)
        self.examples, self.finder = Tiles(data, recipe), BlobFinder(network, recipe.side, Thresholds())

    def updates(self, networks: Mapping[str, nn.Module], batch: Sequence[Tensor]) -> Iterator[Update]:
        images, mask, counts = batch
        yield KIND, {"jaccard": jaccard_loss(networks[KIND](images).sigmoid() * counts, mask * counts)}

    def calibrate(self) -> None:
        """The paper's threshold is one half."""
