"""The default network, as the rest of the product sees it."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from .....shared.errors import UserError
from ....training.budget import seconds_each
from ....training.task import Examples, StepTiming, TimingProbe
from ...card import Inference
from ...detections import Detections
from ...recipes import Design, Recipe
from ...sources import TrainingData
from ..base import Network, Runtime
from .calibration import GATE_FRAMES, choose_confidence, choose_gate_threshold, fit_gate, starting_thresholds
from .decoder import Decoder
from .encoder import Encoder
from .features import FeatureCache
from .finder import OysterFinder
from .masks import proposal_losses
from .onnx_graph import OnnxGraph
from .tile_predictor import TilePredictor
from .timing import CachedTiming
from .views import Views

OYSTER_SIZE = 50  # The root of the median oyster's area in a training view, in pixels.
SIDE_LIMITS = (256, 2048)
USUAL_SIDE = 420  # Real frames that train at a larger side have small oysters, and so will those to come.
TIMED_VIEWS = 40


class ProposalNetwork(Network):
    calibrates = True

    def __init__(self, design: Design, inference: Inference, runtime: Runtime) -> None:
        self.encoder = Encoder(design, runtime)
        super().__init__(replace(design, revision=self.encoder.revision), inference, runtime)
        self.module = self.decoder = Decoder(self.encoder.channels, self.encoder.patch)

    @classmethod
    def for_training(cls, recipe: Recipe, data: TrainingData, runtime: Runtime) -> Self:
        if not recipe.pretrained:
            raise UserError("--no-pretrained is for the paper's networks. Choose the paper preset.")
        zoom = max([1, *((source.side or 0) / USUAL_SIDE for source in data.real)])
        scales = [round(side / recipe.test_sides[0], 3) for side in recipe.test_sides]
        side = recipe.side or round(zoom * recipe.test_sides[0])
        return cls(recipe.design, Inference(side, starting_thresholds(data), scales), runtime)

    @staticmethod
    def training_side(oyster_size: float, frame_side: float) -> int:
        """Enlarging a frame would show nothing more."""
        return int(np.clip(min(OYSTER_SIZE / oyster_size, frame_side), *SIDE_LIMITS))

    @property
    def finder(self) -> OysterFinder:
        inference, predictor = self.inference, TilePredictor(self.encoder, self.decoder)
        return OysterFinder(predictor, inference.side or USUAL_SIDE, inference.scales, inference.thresholds)

    def detect(self, image: np.ndarray, oyster_px: float | None = None) -> Detections:
        return self.finder(image, oyster_px)

    def onnx_graph(self, height: int, width: int) -> tuple[nn.Module, tuple[str, ...]]:
        return OnnxGraph(self.finder, height, width), OnnxGraph.outputs

    def examples(self, data: TrainingData, recipe: Recipe, steps: int) -> Views:
        patches = max(round(recipe.tile / self.encoder.patch), 4)
        return Views(data, replace(recipe, tile=patches * self.encoder.patch), steps, 2 * patches)

    def losses(self, module: nn.Module, batch: Sequence[Tensor]) -> dict[str, Tensor]:
        images, instances, anchors = batch
        return proposal_losses(module(self.encoder(images), images), instances, anchors)

    def timing(self, probe: TimingProbe, data: TrainingData, recipe: Recipe) -> StepTiming:
        def encode(view: tuple[int, int]) -> Tensor:
            return self.encoder(torch.from_numpy(views.view(*view)[0])[None])

        cache, views = self.encoder.cache, self.examples(data, recipe, 1)
        with tempfile.TemporaryDirectory() as scratch:
            self.encoder.cache = cache and FeatureCache(Path(scratch))
            step = probe.step()
            drawn = np.random.default_rng(0).choice(len(data.sources), TIMED_VIEWS, p=views.shares)
            unseen = list(zip(drawn, count(max(views.counts))))
            view = seconds_each(encode, unseen, probe.seconds) if cache else 0
            room = cache.room() // encode(unseen[0]).bfloat16().nbytes if cache else 0
            first, again = probe.validation(probe.seconds), probe.validation(0)
        self.encoder.cache = None
        gate = GATE_FRAMES * (self.finder.side / views.tile) ** 2 * view if data.real else 0
        return CachedTiming(
            step, first + probe.validations * again + gate, view=view, room=room, data=data, recipe=recipe
        )

    def calibrate(self, data: TrainingData, examples: Examples) -> None:
        assert isinstance(examples, Views)
        finder, valid = self.finder, data.validation_frames
        fit_gate(finder, examples)
        gated = replace(finder.thresholds, gate=choose_gate_threshold(finder, data, valid))
        confidence = choose_confidence(replace(finder, thresholds=gated), valid)
        self.inference = replace(self.inference, thresholds=replace(gated, confidence=confidence))
