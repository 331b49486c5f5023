"""Procedural shell and seabed textures, and the user's folders of photos."""

from pathlib import Path

import numpy as np

from .errors import UserError
from .files import IMAGE_SUFFIXES, images_in
from .noise import ramp, tiling_noise

# Dark, light and stain colours, as sRGB
_SHELLS = np.array(
    [
        [(0.30, 0.28, 0.25), (0.78, 0.75, 0.68), (0.45, 0.33, 0.20)],
        [(0.22, 0.20, 0.15), (0.58, 0.53, 0.40), (0.30, 0.32, 0.16)],
        [(0.20, 0.20, 0.24), (0.72, 0.72, 0.72), (0.38, 0.26, 0.32)],
        [(0.36, 0.30, 0.20), (0.76, 0.68, 0.52), (0.56, 0.40, 0.18)],
        [(0.16, 0.14, 0.12), (0.48, 0.44, 0.38), (0.70, 0.68, 0.60)],
        [(0.42, 0.40, 0.35), (0.66, 0.63, 0.56), (0.34, 0.31, 0.25)],
        [(0.26, 0.19, 0.14), (0.62, 0.52, 0.42), (0.80, 0.76, 0.68)],
        [(0.48, 0.46, 0.42), (0.86, 0.84, 0.78), (0.36, 0.38, 0.28)],
    ]
)
_SEABEDS = np.array(
    [
        [(0.42, 0.40, 0.32), (0.54, 0.51, 0.41), (0.78, 0.76, 0.68)],
        [(0.52, 0.46, 0.34), (0.72, 0.65, 0.50), (0.30, 0.27, 0.22)],
        [(0.24, 0.22, 0.16), (0.42, 0.38, 0.28), (0.66, 0.64, 0.56)],
        [(0.44, 0.44, 0.40), (0.56, 0.55, 0.50), (0.28, 0.28, 0.25)],
        [(0.22, 0.24, 0.14), (0.56, 0.52, 0.38), (0.14, 0.12, 0.10)],
        [(0.44, 0.36, 0.26), (0.58, 0.49, 0.37), (0.74, 0.70, 0.60)],
        [(0.20, 0.19, 0.18), (0.62, 0.60, 0.55), (0.42, 0.26, 0.24)],
        [(0.46, 0.44, 0.33), (0.53, 0.51, 0.39), (0.40, 0.39, 0.27)],
    ]
)
VARIANTS = len(_SHELLS)


def _coloured(palette: np.ndarray, tone: np.ndarray, stain: np.ndarray) -> np.ndarray:
    dark, light, stained = palette
    colour = dark + (light - dark) * (0.5 + 0.25 * tone[..., None])
    return (255 * (colour + (stained - colour) * stain[..., None]).clip(0, 1)).astype(np.uint8)


def shell_texture(variant: int, size: int = 256) -> np.ndarray:
    """Wavering growth lines around the centre, with rays, stains and grit. (size, size, 3) 8-bit."""
    rng = np.random.default_rng([1, variant])
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    radius = np.hypot(x, y) + 0.025 * tiling_noise(rng, size, 1.8, 4)
    polar = (np.arctan2(y, x) / (2 * np.pi) * size).astype(int) % size, (radius * size * 0.6).astype(int) % size
    lines = tiling_noise(rng, size, 1.5, 18, stretch=5)[polar]
    rays = tiling_noise(rng, size, 2, 8, stretch=5).T[polar]
    line_weight = rng.uniform(0.35, 0.9)
    tone = (
        line_weight * lines
        + 0.25 * rays
        + 0.45 * tiling_noise(rng, size, 1.6, 3)
        + 0.45 * tiling_noise(rng, size, 1, 20)
    )
    return _coloured(_SHELLS[variant], tone, 0.8 * ramp(tiling_noise(rng, size, 1.4, 4), 0.5, 1.5))


def seabed_texture(variant: int, size: int = 512) -> np.ndarray:
    """Mottled sediment with grains and specks, without a seam. (size, size, 3) 8-bit."""
    rng = np.random.default_rng([2, variant])
    tone = 0.7 * tiling_noise(rng, size, 1.4, 4) + rng.uniform(0.3, 0.9) * tiling_noise(rng, size, 0.9, 50)
    rarity = rng.uniform(1.4, 2.6)
    specks = ramp(tiling_noise(rng, size, 2.2, rng.uniform(20, 60)), rarity, rarity + 0.3)
    return _coloured(_SEABEDS[variant], tone, specks)


def texture_photos(folder: str) -> list[Path]:
    """The photos in a texture folder, or none when no folder is set."""
    if not folder:
        return []
    if not Path(folder).is_dir():
        raise UserError(f"The texture folder {folder} does not exist. Choose another, or clear it for procedural ones.")
    photos = images_in(Path(folder))
    if not photos:
        raise UserError(f"The texture folder {folder} has no pictures ({', '.join(sorted(IMAGE_SUFFIXES))}). Add some.")
    return photos
