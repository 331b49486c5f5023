"""The losses of every method."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from .networks import smoothed

TEMPERATURE = 0.07
FAINTEST_STRUCTURE = 1e-4  # A variance: about one grey level, squared.


def least_squares(scores: Sequence[Tensor], wanted: float) -> Tensor:
    """The GAN loss of Mao et al. (2017), as a mean over the discriminator's heads."""
    return torch.stack([(score - wanted).square().mean() for score in scores]).mean()


def _similarity(queries: Tensor, keys: Tensor) -> Tensor:
    with torch.autocast(queries.device.type, enabled=False):  # The temperature magnifies rounding.
        return functional.normalize(queries.float(), dim=2) @ functional.normalize(keys.float(), dim=2).mT / TEMPERATURE


def patch_nce(queries: Tensor, keys: Tensor) -> Tensor:
    """CUT's PatchNCE for each image of (N, patches, C): a patch must pick its own place among the others."""
    return -_similarity(queries, keys).log_softmax(2).diagonal(dim1=1, dim2=2).mean(1)


def external_nce(queries: Tensor, keys: Tensor, negatives: Tensor) -> Tensor:
    """The same, but a patch must pick its own place among the patches of another picture."""
    own = _similarity(queries, keys).diagonal(dim1=1, dim2=2)
    return -torch.cat([own[..., None], _similarity(queries, negatives)], 2).log_softmax(2)[..., 0].mean(1)


def structure_loss(before: Tensor, after: Tensor) -> Tensor:
    """One minus the correlation of shapes 4 to 24 pixels across, in windows of 32. Colour and contrast are free."""

    def shapes(images: Tensor) -> Tensor:
        grey = functional.avg_pool2d(images.mean(1, keepdim=True), 4)
        return grey - smoothed(grey, 2)

    def covariance(first: Tensor, second: Tensor) -> Tensor:
        return functional.avg_pool2d(first * second, 8, 4) + FAINTEST_STRUCTURE

    old, new = shapes(before), shapes(after)
    return 1 - (covariance(old, new) / (covariance(old, old) * covariance(new, new)).sqrt()).mean()


def seabed_loss(before: Tensor, after: Tensor, oysters: Tensor) -> Tensor:
    """The cosine distance of (N, C, h, w) features, outside the (N, H, W) oysters.

    Footage is mostly of oysters, so without this the generator learns to make sand look like shell.
    """
    seabed = 1 - functional.adaptive_avg_pool2d(oysters.float(), (before.shape[2], before.shape[3]))
    return (seabed * (1 - functional.cosine_similarity(before.float(), after.float()))).mean()
