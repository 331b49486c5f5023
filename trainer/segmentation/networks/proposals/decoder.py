"""The trained part of our segmenter: a small UNet on the encoder's features."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from .masks import CHANNELS

WIDTH, FINE_WIDTH, PICTURE_WIDTH, CLASS_WIDTH = 96, 48, 16, 48
DROPOUT = 0.2
LEAST_CONTRAST = 5  # Of 255. Keeps the noise of a blank frame from being stretched into texture.


def _block(before: int, after: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    padding = 0 if size == stride else dilation
    convolution = nn.Conv2d(before, after, size, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True))


def enlarged(maps: Tensor, size: Sequence[int]) -> Tensor:
    return maps if maps.shape[2:] == tuple(size) else functional.interpolate(maps, tuple(size), mode="bilinear")


class Decoder(nn.Module):
    """Features (N, h, w, C) and their 8-bit pictures (N, H, W, 3) to the (N, channels, 2h, 2w) maps of `masks`."""

    def __init__(self, channels: int, patch: int, classes: int) -> None:
        super().__init__()
        self.narrow, self.norm = nn.Linear(channels, WIDTH), nn.BatchNorm2d(WIDTH)
        self.down = _block(WIDTH, WIDTH)
        self.coarse = nn.Sequential(
            _block(WIDTH, WIDTH, stride=2), _block(WIDTH, WIDTH), _block(WIDTH, WIDTH, dilation=2)
        )
        self.up, self.thin = _block(WIDTH, WIDTH), nn.Conv2d(WIDTH, FINE_WIDTH, 1)
        self.picture = nn.Sequential(
            _block(3, PICTURE_WIDTH, patch // 2, patch // 2), _block(PICTURE_WIDTH, PICTURE_WIDTH)
        )
        self.fine = nn.Sequential(_block(FINE_WIDTH + PICTURE_WIDTH, FINE_WIDTH), _block(FINE_WIDTH, FINE_WIDTH))
        self.maps = nn.Conv2d(FINE_WIDTH, CHANNELS, 1)
        nn.init.normal_(self.maps.weight, std=0.02)
        # It shares no weight with the rest, so that either can be replaced alone.
        layers = nn.Linear(channels, CLASS_WIDTH), nn.ReLU(), nn.Linear(CLASS_WIDTH, classes)
        self.classifier = nn.Sequential(*layers) if classes > 1 else None

    def forward(self, features: Tensor, images: Tensor) -> Tensor:
        kept = functional.dropout(torch.ones_like(features[:, :1, :1]), DROPOUT, self.training)  # Whole channels.
        features = features * kept
        level = self.norm(self.narrow(features).permute(0, 3, 1, 2)).relu()
        level = level + self.down(level)
        level = level + enlarged(self.coarse(level), level.shape[2:])
        level = level + self.up(level)
        # Without its mean and contrast, a picture has lost most of its water.
        picture = images.permute(0, 3, 1, 2).float()
        picture = picture - picture.mean((2, 3), keepdim=True)
        detail = self.picture(picture / (picture.square().mean((1, 2, 3), keepdim=True).sqrt() + LEAST_CONTRAST))
        maps = self.maps(self.fine(torch.cat([enlarged(self.thin(level), detail.shape[2:]), detail], 1)))
        classes = self.classifier(features) if self.classifier else torch.zeros_like(features[..., :1])
        return torch.cat([maps, enlarged(classes.permute(0, 3, 1, 2), maps.shape[2:])], 1).float()
