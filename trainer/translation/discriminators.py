"""The discriminators, which tell translations from target pictures patch by patch."""

from collections.abc import Sequence

import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from ..training.hardware import inference_precision
from ..training.pretrained import pretrained
from .networks import BlurPool, normalised, published_start
from .recipes import Recipe

BACKBONE = "resnet18.a1_in1k"
BACKBONE_CHANNELS = (64, 128, 256)


class Pixels(nn.Module):
    def forward(self, images: Tensor) -> list[Tensor]:
        return [images]


class Features(nn.Module):
    """Three stages of a frozen ResNet-18. A discriminator on these learns texture far sooner than on pixels."""

    def __init__(self) -> None:
        super().__init__()
        self.body = pretrained(BACKBONE, features_only=True, out_indices=(1, 2, 3)).eval().requires_grad_(False)
        for name, levels in (("mean", IMAGENET_DEFAULT_MEAN), ("spread", IMAGENET_DEFAULT_STD)):
            self.register_buffer(name, torch.tensor(levels).view(3, 1, 1), persistent=False)

    def train(self, mode: bool = True) -> "Features":
        return super().train(False)

    def forward(self, images: Tensor) -> list[Tensor]:
        with inference_precision(images.device):
            return self.body(((images + 1) / 2 - self.get_buffer("mean")) / self.get_buffer("spread"))


class ImagePool(nn.Module):
    """CycleGAN's history of translations. Once it is full, half of the new ones are swapped for older ones."""

    def __init__(self, size: int, tile: int) -> None:
        super().__init__()
        self.register_buffer("kept", torch.zeros(size + 1, 3, tile, tile))  # The last place takes those not kept.
        self.register_buffer("seen", torch.zeros(1, dtype=torch.long))

    def forward(self, images: Tensor) -> Tensor:
        kept, seen, shown = self.get_buffer("kept"), self.get_buffer("seen"), []
        size = len(kept) - 1
        for image in images.split(1):
            drawn = torch.randint_like(seen, 2 * size).clamp(max=size)
            place = torch.where(seen < size, seen, drawn)
            shown.append(torch.where((seen >= size) & (drawn < size), kept.index_select(0, place), image))
            kept.index_copy_(0, place, image)
            seen += 1
        return torch.cat(shown)


def published_discriminator() -> nn.Module:
    layers = [nn.Conv2d(3, 64, 4, padding=1), nn.LeakyReLU(0.2, inplace=True), BlurPool(64)]
    for channels in (128, 256):
        layers += [*normalised(channels // 2, channels, 4), nn.LeakyReLU(0.2, inplace=True), BlurPool(channels)]
    layers += [*normalised(256, 512, 4), nn.LeakyReLU(0.2, inplace=True), nn.Conv2d(512, 1, 4, padding=1)]
    return published_start(nn.Sequential(*layers))


def _pixel_head() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in ((3, 32), (32, 64), (64, 96)):
        layers += [nn.Conv2d(inputs, outputs, 4, 2, 1), nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers, nn.Conv2d(96, 1, 3, padding=1))


def _feature_head(channels: int) -> nn.Module:
    stride = 2 if channels == BACKBONE_CHANNELS[0] else 1
    layers = nn.Conv2d(channels, 64, 1), nn.LeakyReLU(0.2), nn.Conv2d(64, 64, 3, stride, 1), nn.LeakyReLU(0.2)
    return nn.Sequential(nn.GroupNorm(1, channels), *layers, nn.Conv2d(64, 1, 1))


class Discriminators(nn.Module):
    """For each direction, a head on each of the maps that `view` makes of a picture."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.on_features = recipe.pretrained and recipe.networks == "small"

        def heads() -> list[nn.Module]:
            if self.on_features:
                return [_feature_head(channels) for channels in BACKBONE_CHANNELS]
            return [_pixel_head() if recipe.networks == "small" else published_discriminator()]

        self.heads = nn.ModuleList(head for _ in range(recipe.directions) for head in heads())
        self.view = Features() if self.on_features else Pixels()
        pooled = recipe.directions if recipe.pool and recipe.method == "cyclegan" else 0
        self.pools = nn.ModuleList(ImagePool(recipe.pool, recipe.tile) for _ in range(pooled))

    def maps(self, directions: Sequence[Tensor]) -> list[Tensor]:
        """What the heads take, from a batch of pictures for each direction."""
        return [layer for images in directions for layer in self.view(images)]

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        return [head(layer) for head, layer in zip(self.heads, maps, strict=True)]
