"""What grows on a shell: a film of algae, barnacles, tubeworms, turf and sponge. Lengths are in shell lengths."""

from collections.abc import Iterator

import numpy as np

from .mesh import Mesh, Solids, axes_along, ball, lathe, rotation, tubes, unit
from .noise import Waves, ramp
from .settings import Shell

_ALGAE = np.array([(0.06, 0.09, 0.02), (0.1, 0.06, 0.02), (0.16, 0.04, 0.03), (0.14, 0.14, 0.03)])
_SPONGES = np.array([(0.45, 0.1, 0.02), (0.5, 0.33, 0.05), (0.25, 0.2, 0.1), (0.3, 0.05, 0.04), (0.3, 0.27, 0.2)])
_BARNACLE = lathe(np.array([1, 0.55, 0.35]), np.array([-0.5, 0.7, 0.4]), 5)
_BARNACLE_PAINT = np.array([(0.45, 0.42, 0.36, 0.7), (0.6, 0.57, 0.5, 0.85), (0.02, 0.02, 0.02, 1)])[:, None]
_TUFTS_AT_FULL_COVER = 130
_TUFT = lathe(np.array([0.45]), np.array([-0.3]), 3)[0]
_TETRAHEDRON = np.array([(0, 2, 1), (0, 1, 3), (1, 2, 3), (2, 0, 3)], np.int32)


def with_algae(shell: Shell, outside: np.ndarray, paint: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The (N, R, P, 4) paint of some rings under blotches of algae."""
    count = len(outside)
    blotches = Waves.draw(rng, 0.25, 0.9, dimensions=3, count=5)(outside + rng.uniform(0, 50, (count, 1, 1, 3)))
    cover = rng.uniform(*shell.algae, (count, 1, 1))
    film = (ramp(blotches + 4 * cover, 1.5, 2.5) * (cover > 0))[..., None]
    algae = np.column_stack([_ALGAE[rng.integers(len(_ALGAE), size=count)], np.full(count, 0.7)])
    return paint + (algae[:, None, None] - paint) * film


def grow_fouling(shell: Shell, outside: np.ndarray, rng: np.random.Generator) -> list[list[Mesh]]:
    """The growths on each of N valves that bulge towards +z, whose rings (N, R, P, 3) start at the rim."""
    growths: list[list[Mesh]] = [[] for _ in outside]
    for hosts, solids in _growths(shell, outside, rng):
        for host in np.unique(hosts).tolist():
            growths[host].append(solids.merged(np.flatnonzero(hosts == host)))
    return growths


def _growths(shell: Shell, outside: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, Solids]]:
    valves = len(outside)
    # The settings count for an oyster, which has two valves.
    counts = [(_barnacles, rng.binomial(rng.integers(*shell.barnacles, valves, endpoint=True), 0.5))]
    if shell.sculpted:
        counts += [
            (_tubeworms, rng.binomial(rng.integers(*shell.tubeworms, valves, endpoint=True), 0.5)),
            (_turf, (rng.uniform(*shell.turf, valves) * _TUFTS_AT_FULL_COVER).astype(int)),
            (_sponge, 3 * (rng.random(valves) < shell.sponge_share / 2)),
        ]
    for (grow, numbers), own_rng in zip(counts, rng.spawn(len(counts)), strict=True):
        if numbers.any():
            hosts = np.repeat(np.arange(valves), numbers)
            yield hosts, grow(outside, hosts, own_rng)


def _spots(outside: np.ndarray, hosts: np.ndarray, scatter: float, rng: np.random.Generator) -> np.ndarray:
    """(M, 2) places around one centre on each valve, as shares of the way to the top and of a turn."""
    centres = rng.uniform((0.1, 0.2), (0.5, 0.8), (len(outside), 2))
    return np.abs(centres[hosts] + rng.normal(0, scatter, (len(hosts), 2)))


def _on_surface(outside: np.ndarray, hosts: np.ndarray, spots: np.ndarray) -> np.ndarray:
    """The points (..., 3) at spots (..., 2)."""
    _, ring_count, points, _ = outside.shape
    inward, around = spots[..., 0].clip(0.06, 0.99) * (ring_count - 1), spots[..., 1] % 1 * points
    ring, point = inward.astype(int), around.astype(int)
    u, v = (inward - ring)[..., None], (around - point)[..., None]
    near, far = (
        outside[hosts, at, point % points] * (1 - v) + outside[hosts, at, (point + 1) % points] * v
        for at in (ring, ring + 1)
    )
    return near * (1 - u) + far * u


def _standing(shapes: np.ndarray, feet: np.ndarray, lean: float, rng: np.random.Generator) -> np.ndarray:
    """Shapes (M, R, P, 3) stood on their feet, pointing away from the valve."""
    outward = unit(feet * (0.6, 2, 0) + (0, 0, 1) + rng.normal(0, lean, feet.shape))
    turns = axes_along(outward, rng.standard_normal(feet.shape)) @ rotation(1, np.pi / 2)
    return feet[:, None, None] + shapes @ turns.swapaxes(1, 2)[:, None]


def _solids(rings: np.ndarray, paint: np.ndarray) -> Solids:
    return Solids.of_rings(rings, paint, (rings[..., :2] + 0.5).clip(0, 1))


def _barnacles(outside: np.ndarray, hosts: np.ndarray, rng: np.random.Generator) -> Solids:
    feet = _on_surface(outside, hosts, _spots(outside, hosts, 0.18, rng))
    cones = _BARNACLE * rng.uniform(0.02, 0.055, (len(hosts), 1, 1, 1))
    return _solids(_standing(cones, feet, 0.1, rng), _BARNACLE_PAINT)


def _tubeworms(outside: np.ndarray, hosts: np.ndarray, rng: np.random.Generator) -> Solids:
    """Chalky tubes that wander over the shell, and widen towards their mouths."""
    headings = rng.normal(0, 0.9, (len(hosts), 8)).cumsum(1) + rng.uniform(0, 2 * np.pi, (len(hosts), 1))
    steps = np.stack([0.035 * np.cos(headings), 0.018 * np.sin(headings)], axis=-1)
    spots = _spots(outside, hosts, 0.15, rng)[:, None] + steps.cumsum(1)
    paths = _on_surface(outside, hosts[:, None], spots) + np.array([0, 0, 0.008])
    radii = np.linspace(0.5, 1, 8) * rng.uniform(0.008, 0.016, (len(hosts), 1))
    return _solids(tubes(paths, radii, 4), np.array([0.62, 0.58, 0.5, 0.85]))


def _turf(outside: np.ndarray, hosts: np.ndarray, rng: np.random.Generator) -> Solids:
    """Short tufts of algae and hydroids. Each is one tetrahedron, since there are many."""
    feet = _on_surface(outside, hosts, _spots(outside, hosts, 0.22, rng))
    heights = rng.uniform(0.02, 0.07, len(outside))[hosts] * rng.uniform(0.4, 1.2, len(hosts))
    tufts = np.vstack([_TUFT * 0.03, (0, 0, 1)]) * np.ones((len(hosts), 1, 1, 1))
    tufts[:, 0, 3, 2] = heights
    vertices = _standing(tufts, feet, 0.5, rng)[:, 0].astype(np.float32)
    colours = _ALGAE[rng.integers(len(_ALGAE), size=len(outside))][hosts] * rng.uniform(0.8, 2.2, (len(hosts), 1))
    paint = np.column_stack([colours, np.full(len(hosts), 0.6)])[:, None].repeat(4, axis=1)
    return Solids(vertices, _TETRAHEDRON, (vertices[..., :2] + 0.5).clip(0, 1), paint.astype(np.float32))


def _sponge(outside: np.ndarray, hosts: np.ndarray, rng: np.random.Generator) -> Solids:
    """A crust of lumpy cushions."""
    feet, sphere = _on_surface(outside, hosts, _spots(outside, hosts, 0.07, rng) + np.array([0.15, 0])), ball(6, 10)
    lumps = Waves.draw(rng, 0.7, 2.5, dimensions=3, count=6)(sphere + rng.uniform(0, 99, (len(hosts), 1, 1, 3)))
    cushions = sphere * (1 + 0.18 * lumps[..., None]) * rng.uniform(0.06, 0.13, (len(hosts), 1, 1, 1)) * (1, 1, 0.55)
    colours = _SPONGES[rng.integers(len(_SPONGES), size=len(outside))][hosts]
    paint = np.column_stack([colours, np.full(len(hosts), 0.75)])[:, None, None]
    return _solids(_standing(cushions, feet, 0.1, rng), paint)
