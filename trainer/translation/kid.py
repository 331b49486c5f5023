"""The Kernel Inception Distance (Bińkowski et al., 2018) between sets of frames, with a bootstrap over frames."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from ..training.hardware import choose_device, inference_precision
from ..training.pictures import random_tile
from ..training.pretrained import pretrained
from .translator import to_input

NETWORK = "inception_v3.tv_in1k"
NETWORK_SIDE = 299
CROP = 128
RESAMPLES = 1000


class CropFeatures:
    def __init__(self, device: str = "auto") -> None:
        self.device = choose_device(device)
        self.network = pretrained(NETWORK, num_classes=0).eval().to(self.device, memory_format=torch.channels_last)

    @torch.no_grad()
    def __call__(self, frames: Iterable[np.ndarray], crops: int) -> np.ndarray:
        """(frames, crops, 2048). Frames of the same sizes are cropped in the same places."""
        random, features = np.random.default_rng(0), []
        for frame in frames:
            tiles = torch.from_numpy(np.stack([random_tile(frame, CROP, random) for _ in range(crops)]))
            inputs = functional.interpolate(to_input(tiles.to(self.device)), NETWORK_SIDE, mode="bilinear")
            with inference_precision(self.device):
                features.append(self.network(inputs).float().cpu().numpy())
        return np.array(features, float)


def resampled_kid(fake: np.ndarray, real: np.ndarray) -> np.ndarray:
    """The KID of two (frames, crops, C) sets, followed by that of each of RESAMPLES draws of their frames.

    The draws depend only on the numbers of frames, so the results for two versions of the same frames are paired.
    """
    fake_counts, real_counts = _draws(len(fake), 0), _draws(len(real), 1)

    def mean(kernel: np.ndarray, rows: np.ndarray, columns: np.ndarray, counted: np.ndarray) -> np.ndarray:
        total, pairs = (((rows @ matrix) * columns).sum(1) for matrix in (kernel * counted, counted))
        return np.divide(total, pairs, out=np.full(len(total), np.nan), where=pairs > 0)

    def within(features: np.ndarray, counts: np.ndarray) -> np.ndarray:
        # Crops of one frame are not independent, so only pairs of different frames count.
        return mean(_kernel(features, features), counts, counts, 1 - np.eye(len(features)))

    across = mean(_kernel(fake, real), fake_counts, real_counts, np.ones((len(fake), len(real))))
    return within(fake, fake_counts) + within(real, real_counts) - 2 * across


def _draws(frames: int, seed: int) -> np.ndarray:
    """How often each frame is drawn: once in the first row, and at random in the others."""
    drawn = np.random.default_rng(seed).multinomial(frames, np.full(frames, 1 / frames), RESAMPLES)
    return np.vstack([np.ones(frames), drawn])


def _kernel(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The cubic kernel between each two frames, as a mean over their crops."""
    width = first.shape[2]
    products = first.reshape(-1, width) @ second.reshape(-1, width).T
    return ((products / width + 1) ** 3).reshape(*first.shape[:2], *second.shape[:2]).mean((1, 3))


class Estimate(NamedTuple):
    """With the ends of its 95 % interval."""

    value: float
    low: float
    high: float


def with_interval(resampled: np.ndarray) -> Estimate:
    return Estimate(float(resampled[0]), *np.nanpercentile(resampled[1:], [2.5, 97.5]).tolist())
