"""The generators. Images are (N, 3, H, W) in [-1, 1], with sides that STRIDE divides."""

from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

Network = TypeVar("Network", bound=nn.Module)

LARGEST_RETOUCH = 0.25  # 32 of 255 levels.
NOISE = 0.5


class Generator(nn.Module):
    """An encoder, whose tapped layers the contrastive loss compares, and a decoder."""

    def __init__(self, encoder: list[nn.Module], decoder: list[nn.Module], tap_channels: dict[int, int]) -> None:
        super().__init__()
        self.encoder, self.decoder, self.tap_channels = nn.Sequential(*encoder), nn.Sequential(*decoder), tap_channels

    def encode(self, images: Tensor) -> list[Tensor]:
        """The tapped features. The last is the encoder's output."""
        taps = []
        for number, layer in enumerate(self.encoder):
            images = layer(images)
            if number in self.tap_channels:
                taps.append(images)
        return taps

    def decode(self, images: Tensor, taps: list[Tensor]) -> Tensor:
        return self.decoder(taps[-1])

    def forward(self, images: Tensor) -> Tensor:
        return self.decode(images, self.encode(images))


class Residual(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input)


class BlurPool(nn.Module):
    """Halves the size behind a binomial filter, against aliasing (Zhang, 2019)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        taps = torch.tensor([0.25, 0.5, 0.25])
        self.register_buffer("kernel", torch.outer(taps, taps).repeat(channels, 1, 1, 1), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        padded = functional.pad(features, (1, 1, 1, 1), "reflect")
        return functional.conv2d(padded, self.get_buffer("kernel"), stride=2, groups=features.shape[1])


class InstanceNorm(nn.GroupNorm):
    """The same as nn.InstanceNorm2d, but it keeps the channels-last layout."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels, affine=False)
        self.held: tuple[Tensor, Tensor] | None = None  # A variance and a mean to use in place of the input's.

    def forward(self, input: Tensor) -> Tensor:
        if self.held:
            variance, mean = self.held
            return functional.batch_norm(input, mean, variance, eps=self.eps)
        if input.is_cpu:  # There, the gradient of groups of one channel takes a third of the whole step.
            return torch.cat([functional.batch_norm(one, None, None, training=True) for one in input.split(1)])
        return super().forward(input)


def normalised(inputs: int, outputs: int, kernel: int = 3, padding: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, padding=padding), InstanceNorm(outputs)]


def published_generator() -> Generator:
    """CUT's ResNet of nine blocks. Layers are numbered as in its code, where 0, 4, 8, 12 and 16 are tapped."""

    def block() -> nn.Module:
        first, second = ([nn.ReflectionPad2d(1), *normalised(256, 256, padding=0)] for _ in range(2))
        return Residual(*first, nn.ReLU(inplace=True), *second)

    encoder = [nn.ReflectionPad2d(3), *normalised(3, 64, 7, 0), nn.ReLU(inplace=True)]
    for channels in (128, 256):
        encoder += [*normalised(channels // 2, channels), nn.ReLU(inplace=True), BlurPool(channels)]
    encoder += [block() for _ in range(5)]
    decoder = [block() for _ in range(4)]
    for channels in (128, 64):
        decoder += [
            nn.Upsample(scale_factor=2, mode="bilinear"),
            *normalised(channels * 2, channels),
            nn.ReLU(inplace=True),
        ]
    decoder += [nn.ReflectionPad2d(3), nn.Conv2d(64, 3, 7), nn.Tanh()]
    return published_start(Generator(encoder, decoder, {0: 3, 4: 128, 8: 256, 12: 256, 16: 256}))


def published_start(network: Network) -> Network:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
            nn.init.xavier_normal_(layer.weight, 0.02)
            nn.init.zeros_(layer.bias)
    return network


def upsampled(features: Tensor, times: int = 2) -> Tensor:
    return functional.interpolate(features, scale_factor=times, mode="bilinear") if times > 1 else features


def smoothed(images: Tensor, cell: int) -> Tensor:
    """The mean over about three cells of this many pixels each way."""
    cells = functional.avg_pool2d(images, cell) if cell > 1 else images
    return upsampled(functional.avg_pool2d(cells, 3, 1, 1, count_include_pad=False), cell)


class WithDetail(nn.Module):
    """Adds magnified detail, which is faint in turbid water, and noise to make grain from."""

    def forward(self, images: Tensor) -> Tensor:
        detail, noise = 4 * (images - smoothed(images, 8)), NOISE * torch.randn_like(images[:, :1])
        layers = torch.cat([images.contiguous(), detail.contiguous(), noise], 1)  # Mixed layouts join slowly.
        return layers.contiguous(memory_format=torch.channels_last)


class Retoucher(Generator):
    """Softens or sharpens the picture's own detail, and adds a bounded retouch. It has no means to move anything.

    It sees only a pixel's surroundings, so a picture's size and its far parts have no effect.
    """

    def __init__(self, width: int = 32) -> None:
        def convolve(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Module:
            return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, 1), nn.LeakyReLU(0.2))

        half, double = width // 2, width * 2
        encoder = [
            WithDetail(),
            convolve(7, half, 2, 4),
            convolve(half, width, 2),
            nn.Sequential(convolve(width, double, 2), convolve(double, double), convolve(double, width)),
        ]
        decoder = [nn.Sequential(convolve(width, width), convolve(width, half)), convolve(half, half)]
        super().__init__(encoder, decoder, {1: half, 2: width, 3: width})
        self.controls = nn.Conv2d(half, 8, 3, padding=1)
        for parameter in self.controls.parameters():
            nn.init.zeros_(parameter)  # Training starts from the identity.

    def decode(self, images: Tensor, taps: list[Tensor]) -> Tensor:
        code = taps[-1]
        for layer, tap in zip(self.decoder, taps[-2::-1], strict=True):
            code = layer(tap + upsampled(code))
        controls = upsampled(self.controls(code).float().tanh())  # Learnt upsampling prints a grid on the picture.
        fine, medium, coarse, tint, light, grain = controls.split([1, 1, 1, 3, 1, 1], 1)
        retouch = (tint + light + grain * NOISE * torch.randn_like(grain)) / 2
        first, second, third = (smoothed(images, cell) for cell in (1, 2, 8))
        # The coarse band holds an oyster's outline, and keeps at least half of its strength.
        detail = fine * (images - first) + medium * (first - second) + coarse / 2 * (second - third)
        return images + detail + LARGEST_RETOUCH * retouch.clamp(-1, 1)


GENERATORS: dict[str, Callable[[], Generator]] = {"small": Retoucher, "published": published_generator}
