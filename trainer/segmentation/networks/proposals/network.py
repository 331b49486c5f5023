"""The default network, as the rest of the product sees it."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from itertools import count, repeat
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from .....shared.errors import UserError
from ....training.budget import seconds_each
from ....training.task import StepTiming, TimingProbe
from ...card import Inference, Thresholds
from ...detections import Detections
from ...recipes import Design, Recipe
from ...sources import TrainingData
from ..base import Network, Runtime
from .decoder import Decoder
from .encoder import Encoder
from .features import FeatureCache
from .finder import EncodedPicture, encode
from .masks import proposal_losses
from .onnx_graph import OnnxGraph
from .tile_predictor import TilePredictor
from .timing import CachedTiming
from .views import Views

OYSTER_SIZE = 50  # The root of the median oyster's area in a training view, in pixels.
SIDE_LIMITS = (256, 2048)
OUTLINE = 0.2
# The best confidences for a scene that training never saw. Real labels leave oysters out, which lowers all confidences.
CONFIDENCE_FROM_RENDERS, CONFIDENCE_FROM_LABELS = 0.5, 0.4
FAST_SHARE = 0.8
GPU_BATCH = 32  # Tiles, and pictures. A CPU is faster with one to each core.
TIMED_VIEWS = 40


class ProposalNetwork(Network):
    calibrates = takes_prompts = True

    def __init__(self, design: Design, inference: Inference, runtime: Runtime) -> None:
        self.encoder = Encoder(design, runtime)
        super().__init__(replace(design, revision=self.encoder.revision), inference, runtime)
        self.module = self.decoder = Decoder(self.encoder.channels, self.encoder.patch, len(inference.classes))
        self.predictor = TilePredictor(self.encoder, self.decoder)
        self.batch_size = 1 if runtime.device.type == "cpu" else GPU_BATCH

    @classmethod
    def for_training(cls, recipe: Recipe, data: TrainingData, runtime: Runtime, classes: Sequence[str]) -> Self:
        if not recipe.pretrained:
            raise UserError("--no-pretrained is for the paper's networks. Choose the paper preset.")
        thresholds = Thresholds(CONFIDENCE_FROM_LABELS if data.real else CONFIDENCE_FROM_RENDERS, OUTLINE)
        scales = [round(side / recipe.test_sides[0], 3) for side in recipe.test_sides]
        inference = Inference(recipe.side or recipe.test_sides[0], thresholds, scales, classes, fast_share=FAST_SHARE)
        return cls(recipe.design, inference, runtime)

    @staticmethod
    def training_side(oyster_size: float, frame_side: float) -> int:
        """Enlarging a frame would show nothing more."""
        return int(np.clip(min(OYSTER_SIZE / oyster_size, frame_side), *SIDE_LIMITS))

    def encode(self, image: np.ndarray, oyster_px: float | None = None) -> EncodedPicture:
        return encode(self.predictor, self.inference, [image], oyster_px, self.batch_size)[0]

    def detect(self, image: np.ndarray, oyster_px: float | None = None) -> Detections:
        return self.encode(image, oyster_px).detections()

    def detect_batch(self, images: Sequence[np.ndarray]) -> list[Detections]:
        return [one.detections() for one in encode(self.predictor, self.inference, images, None, self.batch_size)]

    def onnx_graph(self, height: int, width: int) -> tuple[nn.Module, tuple[str, ...]]:
        return OnnxGraph(self.predictor, self.inference, height, width), OnnxGraph.outputs

    def examples(self, data: TrainingData, recipe: Recipe, steps: int) -> Views:
        patches = max(round(recipe.tile / self.encoder.patch), 4)
        return Views(
            data, replace(recipe, tile=patches * self.encoder.patch), steps, 2 * patches, self.inference.classes
        )

    def losses(self, module: nn.Module, batch: Sequence[Tensor]) -> dict[str, Tensor]:
        images, *targets = batch
        return proposal_losses(module(self.encoder(images), images), *targets)

    def timing(self, probe: TimingProbe, data: TrainingData, recipe: Recipe) -> StepTiming:
        def features(view: tuple[int, int, int]) -> Tensor:
            return self.encoder(torch.from_numpy(views.view(*view)[0])[None])

        cache, views = self.encoder.cache, self.examples(data, recipe, 1)
        with tempfile.TemporaryDirectory() as scratch:
            self.encoder.cache = cache and FeatureCache(Path(scratch))
            step = probe.step()
            drawn = np.random.default_rng(0).choice(len(data.sources), TIMED_VIEWS, p=views.shares)
            unseen = list(zip(drawn, repeat(0), count(max(views.counts))))
            view = seconds_each(features, unseen, probe.seconds) if cache else 0
            room = cache.room() // features(unseen[0]).bfloat16().nbytes if cache else 0
            first, again = probe.validation(probe.seconds), probe.validation(0)
        self.encoder.cache = None
        return CachedTiming(step, first + probe.validations * again, view=view, room=room, data=data, recipe=recipe)
