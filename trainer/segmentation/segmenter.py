"""A trained segmenter, for pictures of any size."""

from dataclasses import asdict, dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...shared.errors import UserError
from ..training.hardware import choose_device, inference_precision, to_network
from ..training.pictures import at_side, resized
from ..training.runs import RunFolder
from .instances import Found, Thresholds, find_instances
from .network import STRIDE, Network
from .recipes import Design

KIND = "segmenter"
WINDOW = 1024
WINDOW_OVERLAP = 256


@dataclass
class Segmenter:
    network: Network
    side: int | None  # Pictures are resized to the area of a square of this side.
    flips: bool  # Average over a picture and its mirror images.
    thresholds: Thresholds = field(default_factory=Thresholds)
    identity: dict[str, Any] = field(default_factory=dict)
    measured: dict[str, Any] | None = None
    label_rule: str = "It counts what its training labels mark as an oyster."

    @classmethod
    def load(cls, folder: Path, device: str = "auto", fast: bool = False) -> "Segmenter":
        run = RunFolder(folder)
        stored = run.read_model(KIND)
        try:
            network = Network(Design(**stored["design"]))
            segmenter = cls(network, stored["side"], stored["flips"], Thresholds(**stored["thresholds"]))
        except (KeyError, TypeError) as error:
            raise UserError(f"{run.model} is incomplete or edited ({error}). Restore it.") from error
        run.load_weights(network)
        network.to(choose_device(device), memory_format=torch.channels_last).eval()  # pyright: ignore[reportCallIssue]
        segmenter.flips &= not fast
        segmenter.identity = {"model": run.weights_digest(), **segmenter.settings()}
        return segmenter

    def settings(self) -> dict[str, Any]:
        design, thresholds = asdict(self.network.design), asdict(self.thresholds)
        return {"design": design, "side": self.side, "flips": self.flips, "thresholds": thresholds}

    def __call__(self, image: np.ndarray, oyster_px: float | None = None) -> Found:
        """`image` is (H, W, 3) and 8-bit."""
        maps = self.maps(image)
        instances = find_instances(maps, self.thresholds, *image.shape[:2])
        sums = np.bincount(instances.ravel(), resized(maps[0], *image.shape[:2]).ravel())
        return Found(instances, sums[1:] / np.bincount(instances.ravel())[1:], float((maps[0] * (1 - maps[0])).mean()))

    def maps(self, image: np.ndarray) -> np.ndarray:
        """(1 or 2, h, w) at the working size: the probability of oyster, then the edge distance."""
        image = at_side(image, self.side)
        total = np.zeros((1 + self.network.design.separates, *image.shape[:2]), np.float32)
        weights = np.zeros(image.shape[:2], np.float32)
        for rows, columns in product(*map(_windows, image.shape[:2])):
            window = image[rows, columns]
            fade = np.outer(*(np.minimum(np.arange(n) + 1, n - np.arange(n)) for n in window.shape[:2]))
            total[:, rows, columns] += self._window_maps(window) * fade
            weights[rows, columns] += fade
        return total / weights

    @torch.no_grad()
    def _window_maps(self, window: np.ndarray) -> np.ndarray:
        height, width = window.shape[:2]
        padded = np.pad(window, ((0, -height % STRIDE), (0, -width % STRIDE), (0, 0)), "symmetric")
        device = next(self.network.parameters()).device
        image = to_network(torch.from_numpy(padded)[None].to(device))
        mirrors = [(), (2,), (3,), (2, 3)] if self.flips else [()]
        views = torch.cat([image.flip(axes) for axes in mirrors]).contiguous(memory_format=torch.channels_last)
        with inference_precision(device):
            maps = self.network.forward(views).sigmoid()  # Not its call, which may be compiled for training tiles.
        mean = torch.cat([view.flip(axes) for view, axes in zip(maps.split(1), mirrors, strict=True)]).mean(0)
        return mean[:, :height, :width].cpu().numpy()


def _windows(length: int) -> list[slice]:
    """Overlapping spans that cover a length, so that memory is bounded."""
    last = max(length - WINDOW, 0)
    return [slice(start, start + WINDOW) for start in [*range(0, last, WINDOW - WINDOW_OVERLAP), last]]
