"""The paper's segmenter: a UNet or FPN gives a mask, and each connected blob is an oyster."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from ...shared.errors import UserError
from ..data.scaling import at_side
from ..training.hardware import inference_precision, to_network
from ..training.pretrained import check_encoder_name, pretrained
from .detections import Detections, Thresholds, outlined
from .recipes import Design

STRIDE = 32
WINDOW, OVERLAP = 1024, 256
SMALLEST_OYSTER = 64  # Pixels at the working size. Smaller specks are noise.


class MaskNetwork(nn.Module):
    """(N, H, W, 3) 8-bit, with sides that STRIDE divides, to logits (N, H, W)."""

    mean: Tensor
    spread: Tensor

    def __init__(self, design: Design, is_pretrained: bool = False) -> None:
        import segmentation_models_pytorch as smp  # Slow to import, and of no use to the default.

        super().__init__()
        check_encoder_name(design.encoder)
        architecture = smp.FPN if design.architecture == "fpn" else smp.Unet
        try:
            self.body = architecture(f"tu-{design.encoder}", encoder_weights=None)
        except (ValueError, RuntimeError) as error:
            raise UserError(f"{design.encoder} cannot serve as an encoder ({error}). Try resnet34.") from error
        if design.architecture == "fpn":  # From its usual start, Jaccard saturates it at "all oyster" within ten steps.
            nn.init.zeros_(self.body.segmentation_head[0].weight)  # pyright: ignore[reportArgumentType]
            nn.init.constant_(self.body.segmentation_head[0].bias, -4)  # pyright: ignore[reportArgumentType]
        self.register_buffer("mean", torch.tensor(IMAGENET_DEFAULT_MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("spread", torch.tensor(IMAGENET_DEFAULT_STD).view(3, 1, 1), persistent=False)
        if is_pretrained:
            self.body.encoder.model.load_state_dict(pretrained(design.encoder, features_only=True).state_dict())

    def forward(self, images: Tensor) -> Tensor:
        return self.body((to_network(images) - self.mean) / self.spread)[:, 0].float()


def jaccard_loss(probability: Tensor, mask: Tensor) -> Tensor:
    """Pooled over the batch. The added pixel keeps a gradient against false alarms in a batch without oysters."""
    intersection = (probability * mask).sum()
    return 1 - (intersection + 1) / (probability.sum() + mask.sum() - intersection + 1)


@dataclass(frozen=True)
class BlobFinder:
    network: MaskNetwork
    side: int | None  # Pictures are resized to the area of a square of this side.
    thresholds: Thresholds

    def __call__(self, image: np.ndarray, oyster_px: float | None = None) -> Detections:
        """The paper's recipe has no notion of scale, so `oyster_px` is unused."""
        probability = self._probability(at_side(image, self.side))
        blobs = cv2.connectedComponents((probability > self.thresholds.outline).view(np.uint8))[1]
        areas = np.bincount(blobs.ravel())[1:]
        confidences = np.bincount(blobs.ravel(), probability.ravel())[1:] / areas
        widened = np.where(blobs > 0, blobs, cv2.dilate(blobs.astype(np.float32), np.ones((3, 3))))
        instances = outlined(widened, probability, self.thresholds.outline, *image.shape[:2])
        found = Detections(instances, confidences, float((probability * (1 - probability)).mean()))
        return found.only((areas >= SMALLEST_OYSTER) & (found.areas > 0))

    def _probability(self, image: np.ndarray) -> np.ndarray:
        total, weights = np.zeros((2, *image.shape[:2]), np.float32)
        for rows, columns in product(*map(_windows, image.shape[:2])):
            window = image[rows, columns]
            fade = np.outer(*(np.minimum(np.arange(n) + 1, n - np.arange(n)) for n in window.shape[:2]))
            total[rows, columns] += self._window_probability(window) * fade
            weights[rows, columns] += fade
        return total / weights

    @torch.no_grad()
    def _window_probability(self, window: np.ndarray) -> np.ndarray:
        height, width = window.shape[:2]
        padded = np.pad(window, ((0, -height % STRIDE), (0, -width % STRIDE), (0, 0)), "symmetric")
        device = self.network.mean.device
        with inference_precision(device):
            logits = self.network.forward(torch.from_numpy(padded)[None].to(device))  # Its call may be compiled.
        return logits[0, :height, :width].sigmoid().cpu().numpy()


def _windows(length: int) -> list[slice]:
    """Overlapping spans that cover a length, so that memory is bounded."""
    last = max(length - WINDOW, 0)
    return [slice(start, start + WINDOW) for start in [*range(0, last, WINDOW - OVERLAP), last]]
