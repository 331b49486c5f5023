"""Colour matching: the linear map that gives a picture the mean and covariance of another's colours.

Colour statistics are (3, 4): a covariance beside a mean. A transform is affine and (3, 4): a matrix beside an offset.
Pixel values span [-1, 1].
"""

import math

import numpy as np
import torch
from torch import Tensor

from ..data.scaling import side_of

MEASURED_SIDE = 64
MOST_TARGETS = 200  # Frames whose colour statistics a translator stores.
LEAST_VARIANCE = 1e-4  # Grey pictures have no spread of hue to divide by.
LARGEST_GAIN = 3  # Higher gains turn noise into texture, and gains under its inverse fade oysters out.
IDENTITY = np.eye(3, 4, dtype=np.float32)


def colour_statistics(picture: np.ndarray) -> np.ndarray:
    every = math.ceil(side_of(picture) / MEASURED_SIDE)
    colours = picture[::every, ::every].reshape(-1, 3) / 127.5 - 1
    return np.column_stack([np.cov(colours.T, bias=True) + LEAST_VARIANCE * np.eye(3), colours.mean(0)])


def transform_between(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Of all the linear maps between two colour statistics, the one that moves colours least (Monge-Kantorovich)."""
    root, inverse_root = _power(source[:, :3], 0.5), _power(source[:, :3], -0.5)
    gains, axes = np.linalg.eigh(inverse_root @ _power(root @ target[:, :3] @ root, 0.5) @ inverse_root)
    matrix = axes * gains.clip(1 / LARGEST_GAIN, LARGEST_GAIN) @ axes.T
    return np.column_stack([matrix, target[:, 3] - matrix @ source[:, 3]]).astype(np.float32)


def _power(covariance: np.ndarray, exponent: float) -> np.ndarray:
    variances, axes = np.linalg.eigh(covariance)
    return axes * variances**exponent @ axes.T


def inverse(transform: np.ndarray) -> np.ndarray:
    return np.linalg.inv(np.vstack([transform, [0, 0, 0, 1]]))[:3].astype(np.float32)


def transformed(images: Tensor, transforms: Tensor) -> Tensor:
    """(N, 3, H, W) images, each under its own of (N, 3, 4) transforms."""
    with torch.autocast(images.device.type, enabled=False):  # Half precision would show as bands.
        colours = images.float().permute(0, 2, 3, 1)
        changed = torch.baddbmm(transforms[:, None, :, 3], colours.flatten(1, 2), transforms[:, :, :3].mT)
        return changed.view(colours.shape).permute(0, 3, 1, 2).clamp(-1, 1)
