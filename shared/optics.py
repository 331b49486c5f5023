"""What the lens and sensor do to a picture. Only distortion moves anything, and it moves the labels too."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .distortion import BarrelDistortion
from .settings import Settings
from .water import LUMA

CONTRAST_GAINS = (0.4, 2.5)  # The least and the most that the tone curve stretches


@dataclass(frozen=True)
class Exposure:
    """What a camera's automatic white balance, exposure and tone curve chose for a picture."""

    black: np.ndarray  # The linear colour of the darkest parts
    gains: np.ndarray  # Linear, by channel
    contrast_gain: float
    mean: float  # The sRGB brightness about which contrast is stretched


@dataclass(frozen=True)
class Optics:
    """One frame's camera. Blurs are in pixels."""

    distortion: BarrelDistortion
    blur: float
    defocus: float
    streak: tuple[float, float]
    white_balance: float
    cast: np.ndarray  # The linear colour that white balance leads to
    brightness: float
    contrast: float
    noise: float
    quality: int
    black_level: float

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
            distortion=BarrelDistortion(rng.uniform(*camera.distortion), render.width, render.height),
            blur=blur,
            defocus=defocus,
            streak=(streak * np.cos(heading), streak * np.sin(heading)),
            white_balance=1 if custom else white_balance,
            cast=cast if custom else np.ones(3),
            brightness=rng.uniform(*camera.brightness),
            contrast=rng.uniform(*camera.contrast),
            noise=rng.uniform(*camera.noise),
            quality=int(rng.integers(*camera.quality, endpoint=True)),
            black_level=rng.uniform(*camera.black_level),
        )

    def flawless(self) -> Self:
        """The same camera with no blur, noise, compression, colour correction or added contrast."""
        sharp = replace(self, blur=0, defocus=0, streak=(0, 0), noise=0, quality=100)
        return replace(sharp, white_balance=0, contrast=0, black_level=0)

    def develop(
        self, colour: np.ndarray, depth: np.ndarray, rng: np.random.Generator, exposure: Exposure | None = None
    ) -> tuple[np.ndarray, Exposure]:
        """Linear (H, W, 3) light as an 8-bit sRGB picture, with the exposure that was given or chosen."""
        colour = self._softened(colour, depth)
        black = exposure.black if exposure else np.percentile(colour[::4, ::4], 1, axis=(0, 1)).astype(np.float32)
        colour = colour - self.black_level * np.minimum(colour, black)
        gains = exposure.gains if exposure else self._gains(colour)
        light = colour * gains.astype(np.float32)
        picture = to_srgb(light / (1 + light**4) ** 0.25)  # Highlights roll off
        if self.contrast:
            luma = picture @ LUMA
            stretch = float(np.clip(self.contrast / (luma.std() + 1e-6), *CONTRAST_GAINS))
            exposure = exposure or Exposure(black, gains, stretch, float(luma.mean()))
            gain = exposure.contrast_gain
            picture *= np.maximum(gain + (1 - gain) * exposure.mean / (luma + 1e-3), 0)[..., None]
        if self.noise:
            picture += self.noise * rng.standard_normal(picture.shape, dtype=np.float32)
        return (255 * picture.clip(0, 1) + 0.5).astype(np.uint8), exposure or Exposure(black, gains, 1, 0)

    def _gains(self, colour: np.ndarray) -> np.ndarray:
        sample = colour[::4, ::4].reshape(-1, 3) + 1e-6
        gains = (self.cast / sample.mean(0)) ** self.white_balance
        return gains * (to_linear(np.array(self.brightness)) / np.mean((sample * gains @ LUMA) ** (1 / 2.2)) ** 2.2)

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
