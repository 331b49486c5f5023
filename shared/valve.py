"""A valve's surface, from its stack of spline layers. Lengths are in shell lengths; x runs from hinge to lip."""

from dataclasses import dataclass

import numpy as np

from .mesh import circle, lathe, rotation
from .noise import ramp, ring_noise
from .settings import Shell
from .shell import Layers, profile

UMBO = 0.13  # Where growth began, and so where the plates converge
_MUSCLE_SCAR = np.array([0.62, 0.07], np.float32)
# The rings of a sculpted inside: the muscle scar, the nacre around it, the bowl and the edge of the lip.
_INSIDE_SIZES = np.array([0.19, 0.25, 0.58, 0.84, 0.96], np.float32)
_INSIDE_DEPTHS = np.array([0.92, 0.92, 0.78, 0.3, 0.02], np.float32)
_INSIDE_WALL = np.array([0.022, 0.022, 0.024, 0.02, 0.008], np.float32)
_NACRE, _SCAR, _MANTLE = (0.62, 0.6, 0.54), (0.1, 0.045, 0.06), (0.02, 0.016, 0.012)
_BLEACHED, _CREVICE = (0.62, 0.59, 0.52), (0.03, 0.025, 0.02)
_NEW_GROWTH = np.array([(0.55, 0.48, 0.34), (0.12, 0.06, 0.09), (0.45, 0.3, 0.12), (0.65, 0.62, 0.55)])


@dataclass(frozen=True)
class Valves:
    """N valves as R rings each: from the middle of the inside, over the rim, to the top of the outside."""

    rings: np.ndarray  # (N, R, P, 3)
    uv: np.ndarray  # (N, R, P, 2)
    paint: np.ndarray  # (N, R, P, 4)
    rim: int  # Which ring that is
    wall: np.ndarray  # (R, 1): thickness that each ring adds on the inside, however flat the valve is pressed
    layers: Layers  # Where the spline layers lie on them


def with_inside(outside: np.ndarray, hollow: float) -> np.ndarray:
    """The rings of a stack, after two that line it."""
    layer_count = outside.shape[1]
    inside = outside[:, [max(2, layer_count // 2), max(1, layer_count // 6)]] * np.array([1, 1, hollow], np.float32)
    return np.concatenate([inside, outside], axis=1)


def stacked_valves(shell: Shell, layers: Layers, rng: np.random.Generator) -> Valves:
    """The paper's valve: the layers as they are. They map to circles about the texture's centre."""
    count, layer_count, points, _ = layers.rings.shape
    rings = with_inside(layers.rings, shell.hollow)
    radii = np.concatenate([[0.5, 0.85], profile(shell, layer_count)[0]])
    turned = lathe(radii, radii, points)[..., :2] @ rotation(2, rng.uniform(0, 2 * np.pi, (count, 1)))[..., :2, :2]
    paint = np.zeros((*rings.shape[:-1], 4), np.float32)
    paint[:, :2] = (*_NACRE, 0.8 * (shell.hollow > 0))
    return Valves(
        rings,
        0.5 + turned * rng.uniform(0.36, 0.49, (count, 1, 1, 1)),
        paint,
        2,
        np.zeros((layer_count + 2, 1), np.float32),
        layers,
    )


def sculpted_valves(
    shell: Shell, layers: Layers, alive: np.ndarray, wear: np.ndarray, rng: np.random.Generator
) -> Valves:
    """Each layer slides towards the umbo and lies on the stack's dome, as a plate that overlaps the next larger one.

    `wear`, from 0 to 1 for each valve, grinds the plates down and bleaches them.
    """
    count, layer_count, points, _ = layers.rings.shape
    each, sizes = (count, 1, 1), profile(shell, layer_count)[0]
    wear = wear.reshape(each)
    umbo = np.array([UMBO, 0], np.float32)
    slide = (UMBO - shell.apex) * (1 - sizes)[:, None, None] * np.array([1, 0, 0], np.float32)
    edges = (layers.rings + slide)[..., :2]

    # Each plate's edge wavers, and plates lie closer in some years than in others.
    growth = shell.frill * 0.07 * ring_noise(rng, (count, layer_count), points, 3, 13)
    growth += (1 - shell.ingrowth) * rng.uniform(-0.3, 0.3, (count, layer_count, 1))
    growth[:, 0] = shell.frill * 0.06 * ring_noise(rng, (count,), points, 2, 12)
    edges = umbo + (edges - umbo) * (1 + growth[..., None])

    # The rim, then the root and the edge of each plate, and a ring that closes the umbo.
    layer = np.append(np.arange(1, 2 * layer_count) // 2, layer_count - 1)
    is_edge = np.append(np.arange(2 * layer_count - 1) % 2 == 0, False)
    is_root = ~is_edge & (np.arange(len(layer)) < len(layer) - 1)
    inset = np.where(is_edge, 1, np.where(is_root, 0.97, 0.45))[:, None]
    flat = umbo + (edges[:, layer] - umbo) * inset[..., None]
    reach = (sizes[:, None] * (1 + growth))[:, layer] * inset
    disc = umbo + reach[..., None] * ((0.5, 0) - circle(points) / 2 - umbo)

    lipward = ramp(-circle(points)[:, 0], -1.2, 0.2)
    lift = ramp(ring_noise(rng, (count, layer_count), points, 1, 9), -1.2, 1.6) * rng.uniform(0.4, 1.3, each)
    lift = (shell.ridges * shell.layer_depth * 3.2 * (1 - 0.7 * wear) * lift * lipward)[:, layer]
    height = _dome(shell, layer_count, disc) + lift * is_edge[:, None]
    height[:, 0] = 0
    outside = np.concatenate([flat, height[..., None]], axis=-1)

    # The bowl stops short of the hinge, which stays solid.
    scar = np.stack([np.full(count, _MUSCLE_SCAR[0]), edges[:, 0, :, 1].mean(1) + _MUSCLE_SCAR[1]], -1)[:, None, None]
    inside_sizes = _INSIDE_SIZES[:, None] * (1 - np.array([0.35, 0.35, 0.12, 0.14, 0.15])[:, None] * (1 - lipward))
    bowl = scar + (edges[:, :1] - scar) * inside_sizes[..., None]
    bowl_disc = (0.6, 0) + inside_sizes[..., None] * ((-0.1, 0) - circle(points) / 2)
    depth = shell.hollow * np.minimum(_dome(shell, layer_count, bowl_disc), _INSIDE_DEPTHS[:, None] * height.max())
    inside = np.concatenate([bowl, np.broadcast_to(depth[..., None], (*bowl.shape[:-1], 1))], axis=-1)

    paint = _outside_paint(is_root, is_edge, lift / shell.layer_depth, wear, rng)
    paint = np.concatenate([_inside_paint(alive, points, rng), paint], axis=1)
    # The inside takes a small patch of the texture, which leaves it smooth.
    uv = np.concatenate([np.broadcast_to(0.1 * bowl_disc + (0.5, 0), bowl.shape), disc], axis=1)
    uv = uv * rng.choice([-1, 1], (*each, 1)) ** np.array([0, 1]) + (0, 0.5)
    controls = layers.controls + slide[:, None]
    controls[..., 2] = height[:, is_edge].mean(-1)[..., None, None]
    rings = np.concatenate([inside, outside], axis=1, dtype=np.float32)
    wall = np.append(_INSIDE_WALL, np.zeros(len(layer), np.float32))[:, None]
    return Valves(rings, uv.clip(0, 1), paint, len(_INSIDE_SIZES), wall, Layers(controls, outside[:, is_edge]))


def layer_size(x: np.ndarray, y: np.ndarray, apex: float) -> np.ndarray:
    """The size of the layer through each point, for a circular outline from (0, 0) to (1, 0) that shrinks to `apex`."""
    x, room = x - apex, apex * (1 - apex)
    skew = x * (apex - 0.5)
    return (skew + np.sqrt(skew**2 + room * (x**2 + y**2))) / room


def _dome(shell: Shell, layer_count: int, disc: np.ndarray) -> np.ndarray:
    """The stack's height over points within that circle, which stands for the outline."""
    sizes, heights = profile(shell, layer_count)
    return np.interp(layer_size(disc[..., 0], disc[..., 1], shell.apex), sizes[::-1], heights[::-1])


def _outside_paint(
    is_root: np.ndarray, is_edge: np.ndarray, lift: np.ndarray, wear: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Dirt under each plate, a paler edge on it, new growth at the lip, and an umbo that is worn white."""
    count, ring_count, _ = lift.shape
    paint = np.empty((*lift.shape, 4), np.float32)
    paint[..., :3] = np.where(is_root[:, None, None], _CREVICE, _BLEACHED)
    age = ramp(np.arange(ring_count), ring_count / 2, ring_count)[:, None]
    pale = (
        0.45 * wear + 0.5 * age * rng.random((count, 1, 1)) + 0.3 * is_edge[:, None] * lift * rng.random((count, 1, 1))
    )
    paint[..., 3] = np.where(is_root[:, None], 0.6 * lift * (1 - age), pale).clip(0, 0.8)
    paint[:, 0, :, :3] = np.where(wear[:, 0] > 0.3, _BLEACHED, _NEW_GROWTH[rng.integers(4, size=count)])[:, None]
    paint[:, 0, :, 3] = rng.uniform(0.1, 0.8, (count, 1))
    return paint


def _inside_paint(alive: np.ndarray, points: int, rng: np.random.Generator) -> np.ndarray:
    """Nacre with faint hues and a dark muscle scar. In a living oyster the mantle covers all but the lip."""
    count, ring_count = len(alive), len(_INSIDE_SIZES)
    paint = np.empty((count, ring_count, points, 4), np.float32)
    paint[..., :3] = _NACRE * (1 + 0.025 * np.moveaxis(ring_noise(rng, (3, count, ring_count), points, 1, 4), 0, -1))
    paint[..., 3] = rng.uniform(0.55, 1, (count, 1, 1)) * np.array([1, 1, 1, 0.95, 0.7])[:, None]
    paint[:, 0, :, :3] += (_SCAR - paint[:, 0, :, :3]) * rng.uniform(0.6, 1, (count, 1, 1))
    paint[alive, :-1] = (*_MANTLE, 1)
    return paint
