"""What the lens and sensor do to a picture. Only distortion moves anything, and it moves the labels too."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .settings import Settings
from .view import pixel_centres
from .water import LUMA


@dataclass(frozen=True)
class Lens:
    """Barrel distortion. Radius r shows the pinhole picture at r (1 + k r²) / (1 + k), with r = 1 in the corners."""

    k: float
    width: int
    height: int

    def to_pinhole(self, pixels: np.ndarray) -> np.ndarray:
        offsets, radii = self._polar(pixels)
        return pixels + offsets * (self.k * (radii**2 - 1) / (1 + self.k))

    def from_pinhole(self, pixels: np.ndarray) -> np.ndarray:
        if not self.k:
            return pixels
        offsets, wanted = self._polar(pixels)
        # The one real root of the cubic
        reach = 2 / np.sqrt(3 * self.k)
        radii = reach * np.sinh(np.arcsinh(3 * wanted * (1 + self.k) / reach) / 3)
        return pixels + offsets * ((1 + self.k) / (1 + self.k * radii**2) - 1)

    def distort(self, colour: np.ndarray, *exact: np.ndarray) -> tuple[np.ndarray, ...]:
        """The colour picture interpolated, and maps whose values must not mix taken from the nearest pixel."""
        if not self.k:
            return colour, *exact
        x, y = np.moveaxis(self.to_pinhole(pixel_centres(self.width, self.height)) - 0.5, -1, 0)
        left, top = x.astype(int).clip(0, self.width - 2), y.astype(int).clip(0, self.height - 2)
        across, down = (x - left).astype(np.float32).clip(0, 1), (y - top).astype(np.float32).clip(0, 1)
        first = top * self.width + left
        a, b, c, d = (colour.reshape(-1, 3).take(first + step, axis=0) for step in (0, 1, self.width, self.width + 1))
        upper, lower = a + (b - a) * across[..., None], c + (d - c) * across[..., None]
        nearest = first + (across > 0.5) + self.width * (down > 0.5)
        return upper + (lower - upper) * down[..., None], *(values.take(nearest) for values in exact)

    def _polar(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centre = np.array([self.width / 2, self.height / 2], pixels.dtype)
        offsets = pixels - centre
        return offsets, np.hypot(offsets[..., :1], offsets[..., 1:]) / np.hypot(*centre)


@dataclass(frozen=True)
class Optics:
    """One frame's camera. Blurs are in pixels."""

    lens: Lens
    blur: float
    defocus: float
    streak: tuple[float, float]
    white_balance: float
    cast: np.ndarray  # The linear colour that white balance leads to
    brightness: float
    contrast: float
    noise: float
    quality: int

    @classmethod
    def draw(cls, settings: Settings, rng: np.random.Generator) -> Self:
        camera, render = settings.camera, settings.render
        blur, defocus, streak = (
            rng.uniform(*span) * render.width / 100 for span in (camera.blur, camera.defocus, camera.motion_blur)
        )
        heading, white_balance = rng.uniform(0, np.pi), rng.uniform(*camera.white_balance)
        custom = settings.water.type == "custom"
        cast = to_linear(np.array(settings.water.colour) * rng.uniform(0.96, 1.04, 3))
        return cls(
            lens=Lens(rng.uniform(*camera.distortion), render.width, render.height),
            blur=blur,
            defocus=defocus,
            streak=(streak * np.cos(heading), streak * np.sin(heading)),
            white_balance=1 if custom else white_balance,
            cast=cast if custom else np.ones(3),
            brightness=rng.uniform(*camera.brightness),
            contrast=rng.uniform(*camera.contrast),
            noise=rng.uniform(*camera.noise),
            quality=int(rng.integers(*camera.quality, endpoint=True)),
        )

    def develop(self, colour: np.ndarray, depth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Linear (H, W, 3) light as an 8-bit sRGB picture."""
        colour = self._softened(colour, depth)
        sample = colour[::4, ::4].reshape(-1, 3) + 1e-6
        gains = (self.cast / sample.mean(0)) ** self.white_balance
        gains *= to_linear(np.array(self.brightness)) / np.mean((sample * gains @ LUMA) ** (1 / 2.2)) ** 2.2
        light = colour * gains.astype(np.float32)
        picture = to_srgb(light / (1 + light**4) ** 0.25)  # Highlights roll off
        if self.contrast:
            luma = picture @ LUMA
            gain = np.clip(self.contrast / (luma.std() + 1e-6), 0.4, 2.5)
            picture *= np.maximum(gain + (1 - gain) * luma.mean() / (luma + 1e-3), 0)[..., None]
        if self.noise:
            picture += self.noise * rng.standard_normal(picture.shape, dtype=np.float32)
        return (255 * picture.clip(0, 1) + 0.5).astype(np.uint8)

    def _softened(self, colour: np.ndarray, depth: np.ndarray) -> np.ndarray:
        colour = blurred(colour, self.blur, self.streak)
        if not self.defocus:
            return colour
        out_of_focus = np.abs(1 - np.median(depth[::4, ::4]) / depth).clip(0, 0.6)[..., None] / 0.6
        return colour + (blurred(colour, self.defocus) - colour) * out_of_focus


def blurred(colour: np.ndarray, sigma: float, streak: tuple[float, float] = (0, 0)) -> np.ndarray:
    """A Gaussian blur and a centred streak, as sums of shifted copies."""
    reach = int(2.5 * sigma + 0.5)
    steps = np.arange(-reach, reach + 1)
    weights = np.exp(-0.5 * (steps / max(sigma, 1e-6)) ** 2)
    half = int(np.hypot(*streak) / 2 + 0.5)
    along = np.linspace(-0.5, 0.5, 2 * half + 1)[:, None] * streak
    height, width = colour.shape[:2]
    for shifts, shares in (
        (np.outer(steps, (1, 0)), weights),
        (np.outer(steps, (0, 1)), weights),
        (along.round().astype(int), np.ones(len(along))),
    ):
        if len(shifts) > 1:
            pad = int(np.abs(shifts).max())
            padded = np.pad(colour, ((pad, pad), (pad, pad), (0, 0)), mode="edge")
            colour = np.zeros_like(colour)
            for (x, y), share in zip(shifts + pad, (shares / shares.sum()).tolist(), strict=True):
                colour += share * padded[y : y + height, x : x + width]
    return colour


def to_srgb(linear: np.ndarray) -> np.ndarray:
    return np.where(linear < 0.0031308, 12.92 * linear, 1.055 * np.maximum(linear, 0) ** (1 / 2.4) - 0.055)


def to_linear(srgb: np.ndarray) -> np.ndarray:
    return np.where(srgb < 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
