"""Generators and discriminators. Images are (N, 3, H, W) in [-1, 1], with sides that STRIDE divides."""

from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

Network = TypeVar("Network", bound=nn.Module)

STRIDE = 4
LARGEST_RETOUCH = 0.125  # 16 of 255 levels.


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

    def decode(self, images: Tensor, code: Tensor) -> Tensor:
        return self.decoder(code)

    def forward(self, images: Tensor) -> Tensor:
        return self.decode(images, self.encode(images)[-1])


class Skip(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input)


class Blurred(nn.Module):
    """Halves the size behind a binomial filter, against aliasing (Zhang, 2019)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        taps = torch.tensor([0.25, 0.5, 0.25])
        self.register_buffer("kernel", torch.outer(taps, taps).repeat(channels, 1, 1, 1), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        padded = functional.pad(features, (1, 1, 1, 1), "reflect")
        return functional.conv2d(padded, self.get_buffer("kernel"), stride=2, groups=features.shape[1])


def _instance_norm(channels: int) -> nn.Module:
    return nn.GroupNorm(channels, channels, affine=False)  # The same sums, without leaving channels-last memory.


def _normalised(inputs: int, outputs: int, kernel: int = 3, padding: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, padding=padding), _instance_norm(outputs)]


def published_generator() -> Generator:
    """CUT's ResNet of nine blocks. Layers are numbered as in its code, where 0, 4, 8, 12 and 16 are tapped."""

    def block() -> nn.Module:
        first, second = ([nn.ReflectionPad2d(1), *_normalised(256, 256, padding=0)] for _ in range(2))
        return Skip(*first, nn.ReLU(), *second)

    encoder = [nn.ReflectionPad2d(3), *_normalised(3, 64, 7, 0), nn.ReLU()]
    for channels in (128, 256):
        encoder += [*_normalised(channels // 2, channels), nn.ReLU(), Blurred(channels)]
    encoder += [block() for _ in range(5)]
    decoder = [block() for _ in range(4)]
    for channels in (128, 64):
        decoder += [nn.Upsample(scale_factor=2, mode="bilinear"), *_normalised(channels * 2, channels), nn.ReLU()]
    decoder += [nn.ReflectionPad2d(3), nn.Conv2d(64, 3, 7), nn.Tanh()]
    return published_start(Generator(encoder, decoder, {0: 3, 4: 128, 8: 256, 12: 256, 16: 256}))


def published_discriminator() -> nn.Module:
    layers = [nn.Conv2d(3, 64, 4, padding=1), nn.LeakyReLU(0.2), Blurred(64)]
    for channels in (128, 256):
        layers += [*_normalised(channels // 2, channels, 4), nn.LeakyReLU(0.2), Blurred(channels)]
    layers += [*_normalised(256, 512, 4), nn.LeakyReLU(0.2), nn.Conv2d(512, 1, 4, padding=1)]
    return published_start(nn.Sequential(*layers))


def published_start(network: Network) -> Network:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
            nn.init.xavier_normal_(layer.weight, 0.02)
            nn.init.zeros_(layer.bias)
    return network


class Retoucher(Generator):
    """Grades the colour of the whole picture and adds a bounded retouch, so it has no means to move an oyster."""

    def __init__(self, width: int = 32) -> None:
        def convolve(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
            convolution = nn.Conv2d(inputs, outputs, 3, stride, 1, padding_mode="replicate")
            return nn.Sequential(convolution, nn.LeakyReLU(0.2))

        def block() -> nn.Module:
            return Skip(convolve(width, width), convolve(width, width))

        encoder = [convolve(3, width // 2, 2), convolve(width // 2, width, 2), block()]
        detail = nn.Conv2d(width // 2, 3, 3, padding=1, padding_mode="replicate")
        double = nn.Upsample(scale_factor=2, mode="bilinear")  # Learnt upsampling prints a grid on the picture.
        decoder = [block(), convolve(width, width // 2), double, detail, double]
        super().__init__(encoder, decoder, {0: width // 2, 1: width, 2: width})
        self.grade = nn.Linear(width, 7)
        for parameter in (*detail.parameters(), *self.grade.parameters()):
            nn.init.zeros_(parameter)  # Training starts from the identity.

    def decode(self, images: Tensor, code: Tensor) -> Tensor:
        grade = self.grade(4 * code.mean((2, 3))).float().tanh()[..., None, None]
        shift, contrast, saturation = grade.split([3, 3, 1], dim=1)
        mean = images.mean((2, 3), keepdim=True)
        grey = (images - mean).mean(1, keepdim=True)
        graded = mean + shift + 2**contrast * (grey + (1 + saturation) * (images - mean - grey))
        return graded + LARGEST_RETOUCH * self.decoder(code).tanh()


def small_discriminator() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in ((3, 32), (32, 64), (64, 96)):
        layers += [nn.Conv2d(inputs, outputs, 4, 2, 1), nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers, nn.Conv2d(96, 1, 3, padding=1))


NETWORKS: dict[str, tuple[Callable[[], Generator], Callable[[], nn.Module]]] = {
    "small": (Retoucher, small_discriminator),
    "published": (published_generator, published_discriminator),
}
