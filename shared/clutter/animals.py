"""Mussels, urchins, starfish, crabs and fish."""

import numpy as np

from ..mesh import ball, lathe, rotation, tubes
from ..noise import log_uniform
from .pieces import Pieces, each, painted, shaded


def mussels(count: int, rng: np.random.Generator) -> Pieces:
    sphere = ball(7, 8)
    teardrop = np.concatenate([sphere[..., :2] * (0.7 + 0.35 * sphere[..., 2:]) * (0.42, 0.6), sphere[..., 2:]], -1)
    rings = teardrop @ rotation(1, rng.uniform(0.6, 1.6, (count, 1, 1))) + (0, 0, 0.25)
    colours = [(0.012, 0.014, 0.03), (0.03, 0.022, 0.015)]
    return Pieces(rings * rng.uniform(0.012, 0.03, each(count)), painted(count, rng, colours))


def urchins(count: int, rng: np.random.Generator) -> Pieces:
    sphere = ball(14, 28)
    spines = np.ones((count, 1, *sphere.shape[:2], 1))
    spines[:, :, 1::2, ::2] = rng.uniform(1.5, 2.3, spines[:, :, 1::2, ::2].shape)
    rings = (sphere * spines + (0, 0, 0.6)) * rng.uniform(0.012, 0.026, each(count)) * (1, 1, 0.75)
    return Pieces(rings, painted(count, rng, [(0.012, 0.008, 0.015), (0.05, 0.015, 0.04)]))


def starfish(count: int, rng: np.random.Generator) -> Pieces:
    dome = lathe(np.array([1, 0.85, 0.3]), np.array([0, 0.15, 0.25]), 20)
    arms = np.abs(np.arange(20) % 4 / 2 - 1)[:, None] ** 2 * (1, 1, 0)
    rings = dome * (1 + rng.uniform(0.6, 2.2, each(count)) * arms) * rng.uniform(0.01, 0.025, each(count))
    return Pieces(rings, painted(count, rng, [(0.5, 0.15, 0.04), (0.05, 0.12, 0.4), (0.45, 0.35, 0.2)]))


def crabs(count: int, rng: np.random.Generator) -> Pieces:
    """A flat carapace, eight jointed legs and two claws."""
    headings = np.outer([1, -1], [0.75, 1.3, 1.7, 2.1, 2.5]).ravel() + rng.normal(0, 0.12, (count, 10))
    is_claw = (np.arange(10) % 5 == 0)[:, None]
    curls = np.where(is_claw, -0.8, 0.25) * np.sign(headings)[..., None] * np.linspace(0, 1, 6) ** 2
    angles, reach = headings[..., None] + curls, np.array([0.4, 0.9, 1.3, 1.6, 1.85, 2]) * np.where(is_claw, 0.8, 1)
    height = np.broadcast_to([0.35, 0.5, 0.62, 0.5, 0.25, 0], angles.shape)
    paths = np.stack([reach * np.cos(angles), reach * np.sin(angles), height], axis=-1).reshape(-1, 6, 3)
    radii = np.where(is_claw, [0.1, 0.12, 0.13, 0.2, 0.16, 0.03], [0.09, 0.1, 0.08, 0.07, 0.05, 0.015])
    legs = tubes(paths, np.tile(radii, (count, 1)), 10).reshape(count, 10, 6, 10, 3)
    body = np.broadcast_to(ball(6, 10) * (0.7, 1, 0.28) + (0, 0, 0.42), (count, 1, 6, 10, 3))
    rings = np.concatenate([body, legs], axis=1) * log_uniform(rng, 0.015, 0.06, each(count))
    return Pieces(rings, painted(count, rng, [(0.1, 0.12, 0.06), (0.3, 0.09, 0.04), (0.14, 0.1, 0.06)]))


def fish(count: int, rng: np.random.Generator) -> Pieces:
    """A body with a tail, a dorsal fin and eyes, dark above and often barred. They swim above the reef."""
    along = np.linspace(-0.5, 0.5, 20)
    depth = np.interp(along, [-0.5, -0.3, -0.1, 0.15, 0.35, 0.5], [0.85, 0.22, 0.8, 1, 0.75, 0.12])
    girth = np.interp(along, [-0.5, -0.3, 0.2, 0.4, 0.5], [0.03, 0.15, 1, 0.7, 0.15])
    y, z, x = np.moveaxis(lathe(np.ones(20), along, 12), -1, 0)
    fin = 1 + 0.5 * (z > 0.99) * (np.abs(x) < 0.2)
    depths, sway = rng.uniform(0.09, 0.26, (count, 1, 1, 1)), rng.normal(0, 0.25, (count, 1, 1, 1))
    parts = x, y * girth[:, None] * 0.06 + sway * (x - 0.2) ** 2, z * fin * depth[:, None] * depths
    rings = np.stack(np.broadcast_arrays(*parts), axis=-1) * log_uniform(rng, 0.05, 0.35, each(count))
    rings[..., 2] += rng.uniform(0.04, 0.2, (count, 1, 1, 1))
    bars = 1 - rng.choice([0, 0.85], each(count)) * (np.sin(x * 28) > 0.2)[..., None]
    eyes = (np.abs(x - 0.39) < 0.02) & (np.abs(z - 0.5) < 0.1)
    colours = [(0.4, 0.42, 0.42), (0.12, 0.1, 0.06), (0.6, 0.42, 0.04), (0.06, 0.14, 0.4), (0.55, 0.18, 0.04)]
    return Pieces(rings, shaded(painted(count, rng, colours), bars * ((1 - 0.55 * z) * ~eyes)[..., None]))
