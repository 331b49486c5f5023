"""Things on a reef that are not oysters, so that a model learns the difference."""

from collections.abc import Callable

import numpy as np

from .errors import UserError
from .ground import Region
from .mesh import Mesh, Solids, capped, capped_triangles, lathe, rotation
from .noise import Waves
from .pile import Pile
from .reef import scatter_points
from .settings import Clutter

MAX_PIECES = 200_000
_ROCKS = [(0.2, 0.19, 0.17), (0.1, 0.1, 0.1), (0.3, 0.24, 0.16), (0.4, 0.38, 0.34)]
# Rings (N, R, P, 3) standing on z = 0, and paint (N, 4)
Shapes = tuple[np.ndarray, np.ndarray]


def _ball(rings: int, points: int) -> np.ndarray:
    latitudes = np.linspace(-1.35, 1.35, rings)
    return lathe(np.cos(latitudes), np.sin(latitudes), points)


def _colours(count: int, rng: np.random.Generator, palette: list[tuple[float, ...]], cover: float) -> np.ndarray:
    colours = np.array(palette)[rng.integers(len(palette), size=count)] * rng.uniform(0.6, 1.4, (count, 1))
    return np.column_stack([colours, np.full(count, cover)])


def _stones(count: int, rng: np.random.Generator) -> Shapes:
    ball = _ball(8, 12)
    lumps = Waves.draw(rng, 1.2, 4, dimensions=3, count=6)(ball + rng.uniform(0, 99, (count, 1, 1, 3)))
    radii = np.exp(rng.uniform(np.log(0.008), np.log(0.06), (count, 1, 1, 1))) * rng.uniform(0.6, 1.1, (count, 1, 1, 3))
    rings = (ball * (1 + 0.13 * lumps[..., None]) + (0, 0, 0.3)) * radii * (1, 1, 0.75)
    return rings, _colours(count, rng, _ROCKS, 0.45)


def _boulders(count: int, rng: np.random.Generator) -> Shapes:
    """Balls with faces split off, then weathered."""
    each = (count, 1, 1, 1)
    rings = np.broadcast_to(_ball(20, 32), (count, 20, 32, 3))
    for _ in range(12):
        normal = rng.standard_normal((count, 1, 1, 3))
        normal /= np.linalg.norm(normal, axis=-1, keepdims=True)
        rings = rings - normal * np.maximum((rings * normal).sum(-1, keepdims=True) - rng.uniform(0.45, 1, each), 0)
    pits = Waves.draw(rng, 0.2, 1.5, dimensions=3, count=16)(rings + rng.uniform(0, 99, (count, 1, 1, 3)))
    rings = rings * (1 + rng.uniform(0.01, 0.11) * pits[..., None]) * rng.uniform(0.5, 1.2, (count, 1, 1, 3))
    radii = np.exp(rng.normal(rng.uniform(np.log(0.08), np.log(0.3)), 0.4, each))
    rings = (rings @ rotation(0, rng.normal(0, 0.4, (count, 1))) + (0, 0, 0.15)) * radii
    return rings, _colours(count, rng, [_ROCKS[rng.integers(len(_ROCKS))]], rng.uniform(0, 0.5))


def _starfish(count: int, rng: np.random.Generator) -> Shapes:
    dome = lathe(np.array([1, 0.85, 0.3]), np.array([0, 0.15, 0.25]), 20)
    arms = np.abs(np.arange(20) % 4 / 2 - 1)[:, None] ** 2 * (1, 1, 0)
    rings = dome * (1 + rng.uniform(0.6, 2.2, (count, 1, 1, 1)) * arms) * rng.uniform(0.01, 0.025, (count, 1, 1, 1))
    return rings, _colours(count, rng, [(0.5, 0.15, 0.04), (0.05, 0.12, 0.4), (0.45, 0.35, 0.2)], 0.85)


def _shell_hash(count: int, rng: np.random.Generator) -> Shapes:
    plate = lathe(np.array([1, 0.6]), np.array([0, 0.2]), 5) * rng.uniform(0.4, 1.2, (count, 1, 5, 1))
    tilted = plate @ rotation(0, rng.normal(0, 0.35, (count, 1)))
    rings = tilted * np.exp(rng.uniform(np.log(0.002), np.log(0.013), (count, 1, 1, 1)))
    return rings, _colours(count, rng, [(0.65, 0.62, 0.55), (0.4, 0.36, 0.3), (0.2, 0.2, 0.22)], 0.8)


def _mussels(count: int, rng: np.random.Generator) -> Shapes:
    ball = _ball(7, 8)
    taper = 0.7 + 0.35 * ball[..., 2:]
    teardrop = np.concatenate([ball[..., :2] * taper * (0.42, 0.6), ball[..., 2:]], axis=-1)
    rings = (teardrop @ rotation(1, rng.uniform(0.6, 1.6, (count, 1))) + (0, 0, 0.25)) * rng.uniform(
        0.012, 0.03, (count, 1, 1, 1)
    )
    return rings, _colours(count, rng, [(0.012, 0.014, 0.03), (0.03, 0.022, 0.015)], 0.93)


def _urchins(count: int, rng: np.random.Generator) -> Shapes:
    ball = _ball(14, 28)
    spines = np.ones((count, *ball.shape[:2], 1))
    spines[:, 1::2, ::2] = rng.uniform(1.5, 2.3, spines[:, 1::2, ::2].shape)
    rings = (ball * spines + (0, 0, 0.6)) * rng.uniform(0.012, 0.026, (count, 1, 1, 1)) * (1, 1, 0.75)
    return rings, _colours(count, rng, [(0.012, 0.008, 0.015), (0.05, 0.015, 0.04)], 0.97)


def _weed(count: int, rng: np.random.Generator) -> Shapes:
    """Single blades: flattened tubes that bend over."""
    rise = np.linspace(0, 1, 7)
    each = (count, 1, 1)
    x, y, z = np.moveaxis(lathe(np.sin(0.5 + 2.5 * rise), rise, 4), -1, 0)
    length, width = rng.uniform(0.04, 0.16, each), np.exp(rng.uniform(np.log(0.001), np.log(0.008), each))
    sweep = length * rng.uniform(0.2, 1.1, each) * z**1.6
    sway = 0.08 * length * z * np.sin(5 * z + rng.uniform(0, 6, each))
    rings = np.stack([sweep + 0.0007 * x, sway + width * y, length * z * (1 - 0.35 * z)], axis=-1)
    return rings, _colours(count, rng, [(0.07, 0.16, 0.02), (0.16, 0.13, 0.02), (0.14, 0.04, 0.025)], 0.85)


# Each kind's shapes, and how many of them share a spot
KINDS: dict[str, tuple[Callable[[int, np.random.Generator], Shapes], int]] = {
    "boulders": (_boulders, 1),
    "stones": (_stones, 1),
    "shell_hash": (_shell_hash, 1),
    "mussels": (_mussels, 1),
    "urchins": (_urchins, 1),
    "starfish": (_starfish, 1),
    "weed": (_weed, 7),
}
ROCK = ("boulders", "stones")  # The kinds that bear weight and gather silt
UNDER_OYSTERS = (*ROCK, "shell_hash")


def strew(kind: str, clutter: Clutter, region: Region, pile: Pile, rng: np.random.Generator) -> Mesh | None:
    """All pieces of one kind as one mesh on top of the pile, or None when this frame has none."""
    make, per_spot = KINDS[kind]
    present = rng.random() < clutter.presence
    spots = rng.poisson(rng.uniform(*getattr(clutter, kind)) * region.area) if present else 0
    if not spots:
        return None
    if spots * per_spot > MAX_PIECES:
        raise UserError(f"clutter.{kind} gives over {MAX_PIECES:,} pieces on {region.area:.0f} m². Lower it.")
    points = scatter_points(region, pile.ground, spots, rng, rng.random(), 0.4).repeat(per_spot, axis=0)
    rings, paint = make(len(points), rng)
    local = capped(rings)
    vertices = local @ rotation(2, rng.uniform(0, 2 * np.pi, len(points)))
    vertices += np.column_stack([points, pile.height(points)])[:, None]
    if kind in ROCK:
        pile.add(vertices.reshape(-1, 3))
    uv = (local[..., :2] + local[..., 2:] / 2) * 4 + rng.random((len(points), 1, 2))
    paint = np.broadcast_to(paint[:, None], (*vertices.shape[:2], 4))
    return Solids(vertices, capped_triangles(*rings.shape[1:3]), uv, paint).merged()
