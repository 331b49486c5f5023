"""Whole oysters from spline layers: one or two closed valves, with what grows on them."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from .mesh import Mesh, Solids, capped, capped_triangles, join, lathe, rotation
from .noise import Waves, ramp
from .settings import Shell
from .shell import Layers, grow_layers, profile

State = Literal["live", "gaping", "empty"]
STATES: tuple[State, ...] = get_args(State)
SLENDER_WIDTH = 0.65
_INNER_RINGS = 2
_NACRE, _FLESH, _LIP = (0.72, 0.68, 0.6), (0.03, 0.025, 0.02), (0.5, 0.46, 0.38)
_ALGAE = np.array([(0.06, 0.09, 0.02), (0.1, 0.06, 0.02), (0.16, 0.04, 0.03), (0.14, 0.14, 0.03)])
_BARNACLE = capped(lathe(np.array([1, 0.5]), np.array([-0.5, 0.7]), 5)[None])[0].astype(np.float32)
_BARNACLE_PAINT = np.array([(0.55, 0.52, 0.45, 0.9)] * 11 + [(0.02, 0.02, 0.02, 1)], np.float32)


@dataclass(frozen=True)
class Oyster:
    """Centred on its length, with the lip towards +x and the cupped valve bulging towards +z."""

    mesh: Mesh
    state: State
    length: float  # Metres
    layers: np.ndarray  # (A, P, 3): the cupped valve's spline layers, in the mesh's frame
    controls: np.ndarray  # (A, 2, 7, 3): their control points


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
    shape_rng, form_rng, paint_rng, barnacle_rng = rng.spawn(4)
    lengths = draw_lengths(shell, count, rng)
    empty, gaping, broken = rng.random((3, count)) < [[shell.empty_share], [shell.gaping_share], [shell.broken_share]]
    gaping &= ~empty
    broken &= empty
    layers = _formed(shell, grow_layers(shell, count, layer_count, shape_rng), form_rng)

    cup = with_inside(layers.rings, shell.hollow)
    lid = cup * np.array([1, 1, -shell.lid_depth], np.float32)
    warp = _dents(shell, cup, form_rng)
    warp[..., 2] += _flutes(shell, cup, form_rng)
    cup += warp
    lid += warp - (0, 0, 0.004)  # A dark seam shows between closed valves
    cup_vertices = _broken(capped(cup), broken, form_rng)
    hinges = cup[:, _INNER_RINGS, :1]
    opening = rotation(1, np.radians(rng.uniform(*shell.gape, count)) * gaping)
    lid_vertices = (capped(lid) - hinges) @ opening.swapaxes(1, 2).astype(np.float32) + hinges

    scale = lengths.astype(np.float32)[:, None, None]
    triangles = capped_triangles(*cup.shape[1:3])
    uv = _uv(shell, cup.shape, paint_rng)
    paint = _paint(shell, cup, empty, paint_rng)
    cups = Solids(cup_vertices * scale, triangles, uv, paint)
    lids = Solids(lid_vertices * scale, triangles[:, ::-1], uv[..., ::-1], paint)
    barnacles = _barnacles(shell, cups, lids, empty, lengths, barnacle_rng)
    return [
        Oyster(
            join([cups[i], *([] if empty[i] else [lids[i]]), barnacles[i]]),
            "empty" if empty[i] else "gaping" if gaping[i] else "live",
            float(np.ptp(cups.vertices[i, :, 0])),
            layers.rings[i] * scale[i],
            layers.controls[i] * scale[i],
        )
        for i in range(count)
    ]


def _formed(shell: Shell, layers: Layers, rng: np.random.Generator) -> Layers:
    """Layers of length 1, centred, then narrowed, bent and ridged."""
    count, layer_count = layers.rings.shape[:2]
    each = (count, 1, 1)
    ridge_rng, frill_rng = rng.spawn(2)
    ragged = _frilled(shell, layers.rings, frill_rng)
    along = ragged[..., 0].reshape(count, -1)
    start, length = along.min(1).reshape(each), np.ptp(along, axis=1).reshape(each)
    width = rng.uniform(*shell.width, each) * np.where(rng.random(each) < shell.slender_share, SLENDER_WIDTH, 1)
    bend = rng.uniform(*shell.curve, each) * rng.choice([-1, 1], each)

    def formed(points: np.ndarray) -> np.ndarray:
        x, y, z = np.moveaxis(points.reshape(count, layer_count, -1, 3), -1, 0)
        x = (x - start) / length - 0.5
        y = y * width / length + bend * (2 * x**2 - 0.2)
        return np.stack([x, y, z], axis=-1, dtype=np.float32).reshape(points.shape)

    rings = formed(ragged)
    # Every other layer lifts its edge, by a different amount all the way round.
    lift = ridge_rng.random(rings[:, 1::2].shape[:-1])
    rings[:, 1::2, :, 2] += shell.ridges * shell.layer_depth * 1.5 * lift
    return Layers(formed(layers.controls), rings)


def _frilled(shell: Shell, rings: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each layer's edge grows unevenly, and the newest spreads into a thin lip."""
    jitter = rng.standard_normal(rings.shape[:-1], dtype=np.float32)
    growth = shell.frill * 0.045 * (jitter + np.roll(jitter, 1, axis=-1))
    ragged = rings.copy()
    ragged[..., :2] += (rings[..., :2] - rings[:, -1:, :, :2].mean(2, keepdims=True)) * growth[..., None]
    ragged[:, 1, :, 2] *= 1 - shell.frill
    return ragged


def _dents(shell: Shell, rings: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A smooth displacement. It depends on x and y alone, so both valves take it and still meet."""
    spots = rings[..., :2] + rng.uniform(0, 50, (len(rings), 1, 1, 2))
    return shell.lumps * np.stack([Waves.draw(rng, 0.22, 0.7, count=5)(spots) for _ in range(3)], -1) * (0.4, 0.6, 1)


def with_inside(outside: np.ndarray, hollow: float) -> np.ndarray:
    """Rings from the middle of the inside, over the rim, to the apex."""
    layer_count = outside.shape[1]
    inside = outside[:, [max(2, layer_count // 2), max(1, layer_count // 6)]] * np.array([1, 1, hollow], np.float32)
    return np.concatenate([inside, outside], axis=1)


def _flutes(shell: Shell, rings: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Height of radial folds, which grow towards the lip."""
    count, _, points, _ = rings.shape
    each = (count, 1, 1)
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    folds = np.sin(angles * rng.integers(4, 10, each) + rng.uniform(0, 2 * np.pi, each))
    reach = np.square(rings[..., :2] - rings[:, -1:, :, :2].mean(2, keepdims=True)).sum(-1)
    return rng.uniform(*shell.flutes, each) * folds * ramp(reach, 0.02, 0.25)


def _broken(vertices: np.ndarray, broken: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Squash what lies beyond a jagged line onto it. The mesh stays closed."""
    count = len(vertices)
    across, along = np.moveaxis(rotation(2, rng.uniform(0, 2 * np.pi, count))[:, :2].astype(np.float32), 1, 0)[
        :, :, None
    ]
    line = rng.uniform(0, 0.15, (count, 1)) + 0.04 * np.sin(22 * (vertices * along).sum(-1))
    beyond = np.maximum((vertices * across).sum(-1) - line, 0) * broken[:, None]
    return (vertices - 0.95 * beyond[..., None] * across).astype(np.float32)


def _uv(shell: Shell, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Layers map to circles about the texture's centre, so its growth lines follow them."""
    count, rings, points, _ = shape
    sizes = profile(shell, rings - _INNER_RINGS)[0]
    radii = np.concatenate([[0.5, 0.85], sizes])
    disc = capped(lathe(radii, radii, points)[None])[0, :, :2]
    turned = disc @ rotation(2, rng.uniform(0, 2 * np.pi, count))[:, :2, :2]
    return (0.5 + turned * rng.uniform(0.36, 0.49, (count, 1, 1))).astype(np.float32)


def _paint(shell: Shell, rings: np.ndarray, empty: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    count = len(rings)
    blotches = Waves.draw(rng, 0.25, 0.9, dimensions=3, count=5)(rings + rng.uniform(0, 50, (count, 1, 1, 3)))
    cover = rng.uniform(*shell.algae, (count, 1, 1))
    paint = np.empty((*rings.shape[:-1], 4), np.float32)
    paint[..., :3] = _ALGAE[rng.integers(len(_ALGAE), size=count), None, None]
    paint[..., 3] = 0.85 * ramp(blotches + 4 * cover, 1.5, 2.5) * (cover > 0)
    if shell.hollow:
        paint[:, :_INNER_RINGS, :, :3] = np.where(empty[:, None], _NACRE, _FLESH)[:, None, None]
        paint[:, :_INNER_RINGS, :, 3] = np.where(empty, rng.uniform(0.4, 0.95, count), 1)[:, None, None]
        paint[:, _INNER_RINGS] = (*_LIP, 0.4)
    return capped(paint)


def _barnacles(
    shell: Shell, cups: Solids, lids: Solids, empty: np.ndarray, lengths: np.ndarray, rng: np.random.Generator
) -> list[Mesh]:
    """Each oyster's barnacles: cones on the outside of its valves, clear of the rim."""
    counts = rng.integers(*shell.barnacles, len(lengths), endpoint=True)
    hosts = np.repeat(np.arange(len(lengths)), counts)
    spots = rng.integers((_INNER_RINGS + 1) * (shell.points // 2 * 2), cups.vertices.shape[1], len(hosts))
    on_lid = ((rng.random(len(hosts)) < 0.5) & ~empty[hosts])[:, None]
    feet = np.where(on_lid, lids.vertices[hosts, spots], cups.vertices[hosts, spots])
    sizes = np.where(on_lid, (1, -1, -1), 1) * (lengths[hosts] * rng.uniform(0.025, 0.06, len(hosts)))[:, None]
    vertices = (feet[:, None] + _BARNACLE * sizes[:, None]).astype(np.float32)
    uv = np.broadcast_to(0.5 + 0.1 * _BARNACLE[:, :2], (*vertices.shape[:2], 2))
    cones = Solids(vertices, capped_triangles(2, 5), uv, np.broadcast_to(_BARNACLE_PAINT, (*vertices.shape[:2], 4)))
    return [cones.merged(slice(end - count, end)) for count, end in zip(counts, counts.cumsum(), strict=True)]
