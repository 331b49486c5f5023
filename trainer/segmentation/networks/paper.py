"""The paper's segmenter: a UNet or FPN gives a mask, and each connected blob is an oyster."""

from collections.abc import Sequence
from typing import Self

import cv2
import numpy as np
import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from ....shared.errors import UserError
from ...data.scaling import at_side
from ...data.tiling import blend, cover
from ...training.hardware import inference_precision, to_network
from ...training.pretrained import check_encoder_name, pretrained
from ..card import Inference
from ..detections import Detections, outlined
from ..recipes import Design, Recipe
from ..sources import TrainingData
from .base import Network, Runtime

STRIDE = 32
TILE, OVERLAP = 1024, 256
SMALLEST_OYSTER = 64  # Pixels at the working size. Smaller specks are noise.


class _Logits(nn.Module):
    """(N, H, W, 3) 8-bit, with sides that STRIDE divides, to logits (N, H, W)."""

    mean: Tensor
    spread: Tensor

    def __init__(self, design: Design) -> None:
        import segmentation_models_pytorch as smp  # Slow to import, and of no use to the default.

        super().__init__()
        check_encoder_name(design.encoder)
        architecture = smp.FPN if design.architecture == "fpn" else smp.Unet
        try:
            self.body = architecture(f"tu-{design.encoder}", encoder_weights=None)
        except (ValueError, RuntimeError) as error:
            raise UserError(
                f"{design.encoder} cannot serve as an encoder ({error}). Try resnet34, in the paper preset."
            ) from error
        if design.architecture == "fpn":  # From its usual start, Jaccard saturates it at "all oyster" within ten steps.
            nn.init.zeros_(self.body.segmentation_head[0].weight)  # pyright: ignore[reportArgumentType]
            nn.init.constant_(self.body.segmentation_head[0].bias, -4)  # pyright: ignore[reportArgumentType]
        self.register_buffer("mean", torch.tensor(IMAGENET_DEFAULT_MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("spread", torch.tensor(IMAGENET_DEFAULT_STD).view(3, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return self.body((to_network(images) - self.mean) / self.spread)[:, 0].float()


def jaccard_loss(probability: Tensor, mask: Tensor) -> Tensor:
    """Pooled over the batch. The added pixel keeps a gradient against false alarms in a batch without oysters."""
    intersection = (probability * mask).sum()
    return 1 - (intersection + 1) / (probability.sum() + mask.sum() - intersection + 1)


class MaskNetwork(Network):
    stride = STRIDE

    def __init__(self, design: Design, inference: Inference, runtime: Runtime) -> None:
        super().__init__(design, inference, runtime)
        self.module = self.logits = _Logits(design)

    @classmethod
    def for_training(cls, recipe: Recipe, data: TrainingData, runtime: Runtime, classes: Sequence[str]) -> Self:
        network, design = super().for_training(recipe, data, runtime, classes), recipe.design
        if recipe.pretrained:
            published = pretrained(design.encoder, design.revision, features_only=True)
            network.logits.body.encoder.model.load_state_dict(published.state_dict())
        return network

    def losses(self, module: nn.Module, batch: Sequence[Tensor]) -> dict[str, Tensor]:
        images, mask, counted = batch
        return {"jaccard": jaccard_loss(module(images).sigmoid() * counted, mask * counted)}

    def onnx_graph(self, height: int, width: int) -> tuple[nn.Module, tuple[str, ...]]:
        if self.inference.side:
            raise UserError("This model resizes its frames first. Export one that the paper preset trained as it is.")
        return _Mask(self.logits, self.inference.thresholds.outline, height, width), ("mask",)

    def detect(self, image: np.ndarray, oyster_px: float | None = None) -> Detections:
        """The paper's recipe has no notion of scale, so `oyster_px` is unused."""
        probability = self._probability(at_side(image, self.inference.side))
        blobs = cv2.connectedComponents((probability > self.inference.thresholds.outline).view(np.uint8))[1]
        areas = np.bincount(blobs.ravel())[1:]
        confidences = np.bincount(blobs.ravel(), probability.ravel())[1:] / areas
        widened = np.where(blobs > 0, blobs, cv2.dilate(blobs.astype(np.float32), np.ones((3, 3))))
        instances = outlined(widened, probability, self.inference.thresholds.outline, *image.shape[:2])
        found = Detections(instances, confidences, float((probability * (1 - probability)).mean()))
        return found.only((areas >= SMALLEST_OYSTER) & (found.areas > 0))

    def _probability(self, image: np.ndarray) -> np.ndarray:
        tiles = cover(image.shape, TILE, OVERLAP)
        return blend(tiles, (self._tile_probability(image[tile.window]) for tile in tiles))

    @torch.no_grad()
    def _tile_probability(self, tile: np.ndarray) -> np.ndarray:
        height, width = tile.shape[:2]
        padded = np.pad(tile, ((0, -height % STRIDE), (0, -width % STRIDE), (0, 0)), "symmetric")
        device = self.runtime.device
        with inference_precision(device):
            logits = self.logits.forward(torch.from_numpy(padded)[None].to(device))  # Its call may be compiled.
        return logits[0, :height, :width].sigmoid().cpu().numpy()


class _Mask(nn.Module):
    def __init__(self, logits: _Logits, threshold: float, height: int, width: int) -> None:
        super().__init__()
        self.logits, self.threshold = logits, threshold
        mirrored = (np.pad(np.arange(n), (0, -n % STRIDE), "symmetric") for n in (height, width))
        self.rows, self.columns = map(torch.from_numpy, mirrored)

    def forward(self, image: Tensor) -> Tensor:
        logits = self.logits(image[self.rows][None, :, self.columns])
        return logits[0, : image.shape[0], : image.shape[1]].sigmoid() > self.threshold
