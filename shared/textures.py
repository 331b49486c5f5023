"""Procedural textures, each (size, size, 3) and 8-bit, and the user's folders of photos."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from .errors import UserError
from .file_kinds import texture_photos_in
from .noise import log_uniform, ramp, tiling_cells, tiling_noise
from .valve import UMBO, layer_size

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
# fmt: off
_RAYS = np.array([(0.25, 0.14, 0.2), (0.28, 0.18, 0.1), (0.12, 0.12, 0.16), (0.55, 0.36, 0.16)])
_MUDS = np.array([(0.52, 0.47, 0.33), (0.45, 0.37, 0.22), (0.55, 0.54, 0.46), (0.36, 0.33, 0.24), (0.6, 0.5, 0.31)])
_STONES = np.array([(0.5, 0.48, 0.44), (0.3, 0.3, 0.3), (0.56, 0.48, 0.36), (0.7, 0.68, 0.62), (0.4, 0.32, 0.25)])
_CRUSTS = np.array([
    (0.62, 0.42, 0.46), (0.2, 0.26, 0.1), (0.36, 0.16, 0.12), (0.8, 0.78, 0.7), (0.1, 0.1, 0.08), (0.42, 0.38, 0.16),
    (0.7, 0.42, 0.14), (0.28, 0.22, 0.14), (0.55, 0.56, 0.48),
])
_DECKS = np.array([(0.55, 0.44, 0.3), (0.75, 0.75, 0.72), (0.16, 0.32, 0.55), (0.4, 0.4, 0.4), (0.14, 0.14, 0.15)])
# fmt: on


def _coloured(palette: np.ndarray, tone: np.ndarray, stain: np.ndarray) -> np.ndarray:
    dark, light, stained = palette
    colour = dark + (light - dark) * (0.5 + 0.25 * tone[..., None])
    return (255 * (colour + (stained - colour) * stain[..., None]).clip(0, 1)).astype(np.uint8)


def _blended(colour: np.ndarray, other: np.ndarray | float, share: np.ndarray) -> np.ndarray:
    return colour + (np.asarray(other, np.float32) - colour) * share[..., None]


def _shaded(colour: np.ndarray, shade: np.ndarray) -> np.ndarray:
    """`shade` is the logarithm of a factor."""
    return (255 * (colour.astype(np.float32) * np.exp(shade)[..., None]).clip(0, 1)).astype(np.uint8)


def _shell(variant: int, size: int = 256) -> np.ndarray:
    """Growth lines about an umbo at the left edge, with bands, coloured rays, chalky flakes and pits."""
    rng = np.random.default_rng([3, variant])
    y, x = np.mgrid[-0.5 : 0.5 : size * 1j, -UMBO : 1 - UMBO : size * 1j]
    growth = layer_size(x + UMBO, y, UMBO) + rng.uniform(0.008, 0.03) * tiling_noise(rng, size, 1.9, 6)
    polar = (np.arctan2(y, x) / (2 * np.pi) * size).astype(int) % size, (growth * size * 0.8).astype(int) % size
    lines, bands = tiling_noise(rng, size, 1.4, 30, stretch=4)[polar], tiling_noise(rng, size, 2, 8, stretch=4)[polar]
    rays = tiling_noise(rng, size, 2.2, 16, stretch=5).T[polar]
    dark, light, stain = _SHELLS[variant % len(_SHELLS)].astype(np.float32)
    colour = _blended(dark, light, (0.5 + 0.2 * bands + 0.2 * tiling_noise(rng, size, 1.6, 4)).clip(-0.2, 1.2))
    colour = _blended(colour, _RAYS[rng.integers(len(_RAYS))], rng.random() * ramp(rays + 0.5 * bands, 0.6, 1.4))
    colour = _blended(colour, stain, 0.8 * ramp(tiling_noise(rng, size, 1.3, 4), 0.3, 1.3))
    colour = _blended(colour, 0.85, 0.7 * ramp(tiling_noise(rng, size, 1.4, 9) + 0.5 * lines, 1.5, 2))
    pits = ramp(tiling_noise(rng, size, 2, 45), 2, 2.6)
    grit = rng.uniform(0.03, 0.11) * tiling_noise(rng, size, 1.3, 25)
    return _shaded(colour, rng.uniform(0.05, 0.2) * (lines - ramp(-lines, 0.8, 1.8)) + grit - rng.random() * pits)


def _mud(variant: int, size: int = 384) -> np.ndarray:
    """Flocs of silt, with burrows and chips of shell."""
    rng = np.random.default_rng([4, variant])
    flocs = log_uniform(rng, 0.015, 0.1) * tiling_noise(rng, size, rng.uniform(0.8, 1.5), rng.uniform(25, 70))
    burrows, chips = (
        ramp(tiling_noise(rng, size, 2.2, 40), rarity, rarity + 0.3) for rarity in rng.uniform(2.5, 3.6, 2)
    )
    colour = _blended(_MUDS[variant % len(_MUDS)], 0.85, chips)
    return _shaded(colour, flocs + 0.04 * tiling_noise(rng, size, 1.5, 5) - 0.6 * burrows)


def _crust(variant: int, size: int = 384) -> np.ndarray:
    """Silt that tubeworms, bryozoans and algae have bound into grains and nodules."""
    rng = np.random.default_rng([9, variant])
    nodules = 0.45 - tiling_cells(rng, size, int(rng.integers(35, 90)))[1]
    patches = ramp(tiling_noise(rng, size, 1.5, 8), -1.2, 0.8)
    grains = rng.uniform(0.06, 0.16) * tiling_noise(rng, size, rng.uniform(0.9, 1.5), 30)
    stain = rng.uniform(0.2, 0.8) * ramp(tiling_noise(rng, size, 1.5, 10), 0.4, 1.4)
    colour = _blended(_MUDS[variant % len(_MUDS)], _CRUSTS[rng.integers(1, len(_CRUSTS))], stain)
    return _shaded(colour, rng.uniform(0.2, 0.8) * nodules * patches + grains)


def _gravel(variant: int, size: int = 384) -> np.ndarray:
    """Pebbles and shell hash, with sand between."""
    rng = np.random.default_rng([5, variant])
    across = int(rng.integers(18, 60))
    cells, centre, border = tiling_cells(rng, size, across)
    palette = np.concatenate([_STONES, _CRUSTS[3:4].repeat(variant % 4 * 2, axis=0)])
    colours = palette[rng.integers(len(palette), size=across**2)] * rng.uniform(0.6, 1.25, (across**2, 1))
    sandy = ramp(tiling_noise(rng, size, 1.6, 4) + centre * 3, *(rng.uniform(1.5, 3.5) + np.array([0, 0.4])))
    gaps = -0.9 * ramp(border, 0.2, 0) * (1 - sandy)
    return _shaded(_blended(colours[cells], _MUDS[variant % 5], sandy), gaps + 0.1 * tiling_noise(rng, size, 0.8, 40))


def _rock(variant: int, size: int = 384) -> np.ndarray:
    """Pitted stone under patches of coralline algae, turf and sponge."""
    rng = np.random.default_rng([6, variant])
    colour = _STONES[variant % len(_STONES)].astype(np.float32)
    for crust in rng.permutation(_CRUSTS)[: variant % 4 + 1]:
        patches, rarity = tiling_noise(rng, size, rng.uniform(1.1, 1.7), rng.uniform(4, 20)), rng.uniform(0, 1.3)
        colour = _blended(colour, crust, rng.uniform(0.5, 1) * ramp(patches, rarity, rarity + 0.4))
    grain = rng.uniform(0.08, 0.24) * tiling_noise(rng, size, rng.uniform(1, 1.5), 12)
    return _shaded(colour, grain - rng.random() * ramp(tiling_noise(rng, size, 2, 25), 1.3, 2.2))


def _coral(variant: int, size: int = 256) -> np.ndarray:
    """Polyps, or the winding valleys of a brain coral. It is grey: each colony's paint gives the colour."""
    rng = np.random.default_rng([7, variant])
    if variant % 3:
        pattern = rng.choice([-1, 1]) * (tiling_cells(rng, size, int(rng.integers(14, 50)))[1] - 0.45) * 3
    else:
        pattern = np.sin(5 * tiling_noise(rng, size, 3.5, 8))
    return _shaded(np.full(3, 0.5), rng.uniform(0.12, 0.35) * pattern + 0.12 * tiling_noise(rng, size, 1.3, 5))


def _deck(variant: int, size: int = 384) -> np.ndarray:
    """Planks or a painted plate, scuffed and muddy."""
    rng = np.random.default_rng([8, variant])
    planks = np.linspace(0, 4, size, endpoint=False)[:, None] * (variant % 2 == 0) + 0.5
    grain = rng.uniform(0.02, 0.1) * tiling_noise(rng, size, 1.2, 20, stretch=10).T - 1.2 * (planks % 1 < 0.04)
    dirt = 0.7 * ramp(tiling_noise(rng, size, 1.4, 4), 0.4, 1.8)
    return _shaded(_blended(_DECKS[variant % len(_DECKS)], _MUDS[3], dirt), grain)


def _stacked_shell(variant: int, size: int = 256) -> np.ndarray:
    """Wavering growth lines around the centre, where the paper's layers converge, with rays, stains and grit."""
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


def _sand(variant: int, size: int = 512) -> np.ndarray:
    """Mottled sediment with grains and specks, without a seam."""
    rng = np.random.default_rng([2, variant])
    tone = 0.7 * tiling_noise(rng, size, 1.4, 4) + rng.uniform(0.3, 0.9) * tiling_noise(rng, size, 0.9, 50)
    rarity = rng.uniform(1.4, 2.6)
    specks = ramp(tiling_noise(rng, size, 2.2, rng.uniform(20, 60)), rarity, rarity + 0.3)
    return _coloured(_SEABEDS[variant], tone, specks)


# Each kind of texture, and how many variants of it there are
PROCEDURAL: dict[str, tuple[Callable[[int], np.ndarray], int]] = {
    "shell": (_shell, 16),
    "stacked shell": (_stacked_shell, len(_SHELLS)),
    "sand": (_sand, len(_SEABEDS)),
    "mud": (_mud, 10),
    "crust": (_crust, 10),
    "gravel": (_gravel, 6),
    "rock": (_rock, 14),
    "coral": (_coral, 6),
    "deck": (_deck, 5),
}


def texture_photos(folder: str) -> list[Path]:
    """The photos in a texture folder, or none when no folder is set."""
    if not folder:
        return []
    if not Path(folder).is_dir():
        raise UserError(f"The texture folder {folder} does not exist. Choose another, or clear it for procedural ones.")
    photos = texture_photos_in(Path(folder))
    if not photos:
        raise UserError(f"The texture folder {folder} has no pictures that Blender can read. Add some as JPEG or PNG.")
    return photos
