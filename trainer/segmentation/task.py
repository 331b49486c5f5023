"""What the training loop needs to know of each kind of segmenter."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from torch import Tensor, nn

from ...shared.errors import UserError
from ..data.folders import spread
from ..training.runs import RunFolder
from ..training.task import Part, Task, Update
from .calibration import choose_confidence, choose_gate_threshold, fit_gate, starting_thresholds
from .decoder import Decoder
from .encoder import Encoder
from .examples import Tiles, Views
from .finder import OysterFinder
from .instances import Thresholds
from .paper import STRIDE, BlobFinder, MaskNetwork, jaccard_loss
from .proposals import proposal_losses
from .recipes import Recipe
from .scores import Figures, Tally
from .segmenter import KIND, finder_settings
from .sighting import Sighter
from .sources import TrainingData, fingerprint, render_settings

VALIDATION_FRAMES = 48
USUAL_SIDE = 420  # Real frames that train at a larger side have small oysters, and so will those to come.

Finder = TypeVar("Finder", OysterFinder, BlobFinder)


class Segmentation(Task, Generic[Finder]):
    """`start` is a finished model of the same design."""

    finder: Finder

    def __init__(self, network: nn.Module, data: TrainingData, recipe: Recipe, start: Path | None) -> None:
        self.network, self.data, self.recipe = network, data, recipe
        self.valid, self.batch_size = spread(data.valid, VALIDATION_FRAMES), recipe.batch_size
        self.parts = {KIND: Part(network, recipe.learning_rate, weight_decay=recipe.weight_decay)}
        self.learnt: list[str] = RunFolder(start).read_model(KIND).get("learnt", []) if start else []
        if start:
            RunFolder(start).load_weights(network)

    def rate_factor(self, progress: float) -> float:
        warming = min(1, progress / self.recipe.warm_up) if self.recipe.warm_up else 1
        return warming * (1 + math.cos(math.pi * progress)) / 2

    def validate(self) -> dict[str, float]:
        figures = self._figures() if self.valid else {}
        return {f"valid_{name}": figures[name] or 0 for name in ("iou", "f1") if figures}

    def export(self) -> tuple[nn.Module, dict[str, Any]]:
        self.network.eval()
        self.calibrate()
        learnt = {*self.learnt, *(fingerprint(sample) for source in self.data.real for sample in source.samples)}
        measured = None
        if self.valid and not render_settings(self.valid[0]) and learnt.isdisjoint(map(fingerprint, self.valid)):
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
            tallies.append(Tally.of_frame(found.instances, sample.load_labels(), found.confidences))
        self.network.train(was_training)
        return Tally.total(tallies).figures()


class OysterSegmentation(Segmentation[OysterFinder]):
    def __init__(self, encoder: Encoder, data: TrainingData, recipe: Recipe, steps: int, start: Path | None) -> None:
        decoder = Decoder(encoder.channels, encoder.patch)
        super().__init__(decoder, data, recipe, start)
        self.encoder, patches = encoder, max(round(recipe.tile / encoder.patch), 4)
        self.examples = self.views = Views(data, replace(recipe, tile=patches * encoder.patch), steps, 2 * patches)
        zoom = max([1, *((source.side or 0) / USUAL_SIDE for source in data.real)])
        looks = [round(look / recipe.looks[0], 3) for look in recipe.looks]
        side = recipe.side or round(zoom * recipe.looks[0])
        self.finder = OysterFinder(Sighter(encoder, decoder), side, looks, starting_thresholds(data))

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
        network = MaskNetwork(recipe.design)
        if recipe.pretrained and not start:
            network.load_pretrained_encoder()
        super().__init__(network, data, recipe, start)
        self.examples, self.finder = Tiles(data, recipe), BlobFinder(network, recipe.side, Thresholds())

    def updates(self, networks: Mapping[str, nn.Module], batch: Sequence[Tensor]) -> Iterator[Update]:
        images, mask, counts = batch
        yield KIND, {"jaccard": jaccard_loss(networks[KIND](images).sigmoid() * counts, mask * counts)}

    def calibrate(self) -> None:
        """The paper's threshold is one half."""
