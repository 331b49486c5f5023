"""Whole oysters: one valve or two, bent and dented, with what grows on them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from .errors import check_range
from .fouling import grow_fouling, with_algae
from .mesh import Mesh, Solids, join, rotation
from .noise import Waves, ramp
from .settings import MAX_OYSTERS, Settings, Shell
from .shell import grow_layers
from .valve import Valves, sculpted_valves, stacked_valves

# A live oyster is shut, or feeds through a slit. A gaping one has died, and its ligament holds the valves apart.
State = Literal["live", "gaping", "empty"]
STATES: tuple[State, ...] = get_args(State)
SLENDER_WIDTH = 0.65
_FEEDING_GAPE = 2.5  # Degrees
_SEAM = 0.005  # Shell lengths between shut valves, which shows as a dark line
_LOOSE_LID_SHARE = 0.3  # Of empty valves


@dataclass(frozen=True)
class Oyster:
    """Centred on its length, with the lip towards +x and the cupped valve bulging towards +z."""

    mesh: Mesh
    state: State
    length: float  # Metres
    whole_length: float  # Before it broke
    layers: np.ndarray  # (A, P, 3): the cupped valve's spline layers, in the mesh's frame
    controls: np.ndarray  # (A, 2, 7, 3): their control points


def grow_shells(count: int = 1, settings: Settings | None = None, seed: int = 0) -> list[Oyster]:
    """Oysters as arrays in metres, by the `shell` settings. It needs no Blender."""
    check_range("count", count, MAX_OYSTERS)
    return grow_oysters((settings or Settings()).shell, count, np.random.default_rng(seed))


def grow_oysters(shell: Shell, count: int, rng: np.random.Generator) -> list[Oyster]:
    """No setting changes how many numbers are drawn ahead of a shape, so a slider reshapes an oyster smoothly."""
    fewest, most = shell.layers
    layer_counts = fewest + (rng.random(count) * (most - fewest + 1)).astype(int)
    seeds = rng.integers(2**63, size=count)
    oysters: dict[int, Oyster] = {}
    for layers in np.unique(layer_counts).tolist():
        members = np.flatnonzero(layer_counts == layers)
        batch = _grow_batch(shell, len(members), layers, np.random.default_rng(seeds[members[0]]))
        oysters.update(zip(members.tolist(), batch, strict=True))
    return [oysters[number] for number in range(count)]


def draw_lengths(shell: Shell, count: int, rng: np.random.Generator) -> np.ndarray:
    """Metres. Each cohort peaks in the middle of its range."""
    is_spat = rng.random((count, 1)) < shell.spat_share
    low, high = np.where(is_spat, shell.spat_mm, shell.length_mm).T
    return (low + (high - low) * rng.random((2, count)).mean(0)) / 1000


def _grow_batch(shell: Shell, count: int, layer_count: int, rng: np.random.Generator) -> list[Oyster]:
    shape_rng, form_rng, surface_rng, fouling_rng = rng.spawn(4)
    lengths = draw_lengths(shell, count, rng).astype(np.float32)
    empty, gaping, broken = rng.random((3, count)) < [[shell.empty_share], [shell.gaping_share], [shell.broken_share]]
    gaping &= ~empty
    broken &= empty
    alive = ~empty & ~gaping
    stack = grow_layers(shell, count, layer_count, shape_rng)
    if shell.sculpted:
        wear = rng.random(count) * np.where(alive, 0.25, 1)
        cups, lids = (sculpted_valves(shell, stack, alive, wear, surface_rng) for _ in range(2))
        cup_depths = np.where(empty & (rng.random(count) < _LOOSE_LID_SHARE), shell.lid_depth, 1)
    else:
        cups = lids = stacked_valves(shell, stack, surface_rng)
        cup_depths = np.ones(count)

    formed = _former(shell, cups.layers.rings, form_rng)
    warped, cut = _warper(shell, count, form_rng), _breaker(broken, form_rng)
    opening = np.where(gaping, rng.uniform(*shell.gape, count), _FEEDING_GAPE * rng.random(count) ** 2)

    def shaped(rings: np.ndarray, depth: np.ndarray | float) -> np.ndarray:
        rings = formed(rings)
        rings[..., 2] *= np.reshape(depth, (-1, 1, 1))
        return rings

    cup_rings = shaped(cups.rings, cup_depths)
    cup_rings[..., 2] -= cups.wall
    cup_meshes = _fouled(shell, cups, cut(warped(cup_rings)), fouling_rng)
    parts = [[mesh] for mesh in cup_meshes]
    if not empty.all():
        lid_rings = shaped(lids.rings, -shell.lid_depth)
        lid_rings[:, : lids.rim + 1, :, :2] = cup_rings[:, : lids.rim + 1, :, :2]  # The lips meet
        lid_rings[..., 2] += lids.wall - _SEAM
        lid_meshes = _fouled(shell, lids, warped(lid_rings) * np.array([1, 1, -1], np.float32), fouling_rng)
        for i in np.flatnonzero(~empty).tolist():
            parts[i].append(_hinged(lid_meshes[i], lids.rim * lid_rings.shape[2], float(opening[i])))

    layers, controls = (shaped(points, cup_depths) for points in (cups.layers.rings, _as_rings(cups.layers.controls)))
    oysters = []
    for i, length in enumerate(lengths):
        mesh = join(parts[i])
        oysters.append(
            Oyster(
                replace(mesh, vertices=mesh.vertices * length, creased=shell.sculpted),
                "empty" if empty[i] else "gaping" if gaping[i] else "live",
                float(np.ptp(cup_meshes[i].vertices[: cup_rings[i, ..., 0].size, 0]) * length),
                float(length),
                layers[i] * length,
                controls[i].reshape(layer_count, 2, -1, 3) * length,
            )
        )
    return oysters


# Each of these moves the (N, R, P, 3) points of N oysters, so that both valves and their layers keep together.
Deformation = Callable[[np.ndarray], np.ndarray]


def _as_rings(controls: np.ndarray) -> np.ndarray:
    return controls.reshape(*controls.shape[:2], -1, 3)


def _former(shell: Shell, layers: np.ndarray, rng: np.random.Generator) -> Deformation:
    """Centres each valve with a length of 1, then narrows and bends it."""
    each = (len(layers), 1, 1)
    along = layers[..., 0].reshape(len(layers), -1)
    start, length = along.min(1).reshape(each), np.ptp(along, axis=1).reshape(each)
    width = rng.uniform(*shell.width, each) * np.where(rng.random(each) < shell.slender_share, SLENDER_WIDTH, 1)
    bend = rng.uniform(*shell.curve, each) * rng.choice([-1, 1], each)
    beak = rng.uniform(0.1, 0.6, each) * shell.sculpted

    def formed(points: np.ndarray) -> np.ndarray:
        x, y, z = np.moveaxis(points, -1, 0)
        x = (x - start) / length - 0.5
        y = y * width / length * (1 - beak * ramp(x, 0.2, -0.5) ** 1.5) + bend * (2 * x**2 - 0.2)
        return np.stack([x, y, z], axis=-1, dtype=np.float32)

    return formed


def _warper(shell: Shell, count: int, rng: np.random.Generator) -> Deformation:
    """Dents, and flutes that run from the umbo. They depend on x and y alone, so both valves still meet."""
    if not shell.lumps and not shell.flutes[1]:
        return lambda points: points
    rng, each = rng.spawn(1)[0], (count, 1, 1)
    offsets, dents = rng.uniform(0, 50, (*each, 2)), [Waves.draw(rng, 0.25, 0.8, count=5) for _ in range(3)]
    folds, fold_heights = Waves.draw(rng, 0.3, 0.6, dimensions=1, count=3), rng.uniform(*shell.flutes, each)

    def warped(points: np.ndarray) -> np.ndarray:
        shifts = shell.lumps * np.stack([dent(points[..., :2] + offsets) for dent in dents], -1) * (0.5, 0.8, 1)
        x, y = points[..., 0] + 0.55, points[..., 1]
        shifts[..., 2] += 0.7 * fold_heights * folds(np.arctan2(y, x)[..., None] + offsets[..., :1]) * ramp(x, 0.2, 0.9)
        return (points + shifts).astype(np.float32)

    return warped


def _breaker(broken: np.ndarray, rng: np.random.Generator) -> Deformation:
    """Squashes what lies beyond a jagged line onto it, so that the mesh stays closed."""
    axes = rotation(2, rng.uniform(0, 2 * np.pi, (len(broken), 1, 1))).astype(np.float32)
    across, along, offset = axes[..., 0], axes[..., 1], rng.uniform(0, 0.15, (len(broken), 1, 1))

    def cut(points: np.ndarray) -> np.ndarray:
        line = offset + 0.04 * np.sin(22 * (points * along).sum(-1))
        beyond = np.maximum((points * across).sum(-1) - line, 0) * broken[:, None, None]
        return (points - 0.95 * beyond[..., None] * across).astype(np.float32)

    return cut if broken.any() else lambda points: points


def _fouled(shell: Shell, valves: Valves, rings: np.ndarray, rng: np.random.Generator) -> list[Mesh]:
    """The meshes of valves that bulge towards +z, each before its fouling."""
    outside, paint = rings[:, valves.rim :], valves.paint.copy()
    film_rng, growth_rng = rng.spawn(2)
    if shell.algae[1]:
        paint[:, valves.rim :] = with_algae(shell, outside, paint[:, valves.rim :], film_rng)
    solids = Solids.of_rings(rings, paint, valves.uv)
    return [join([solids[i], *growths]) for i, growths in enumerate(grow_fouling(shell, outside, growth_rng))]


def _hinged(lid: Mesh, hinge_vertex: int, degrees: float) -> Mesh:
    """A valve mirrored to face the cupped one, and opened about its hinge."""
    vertices = lid.vertices * np.array([1, 1, -1], np.float32)
    hinge, turn = vertices[hinge_vertex], rotation(1, np.radians(degrees)).astype(np.float32)
    return Mesh((vertices - hinge) @ turn.T + hinge, lid.triangles[:, ::-1], lid.uv, lid.paint)
