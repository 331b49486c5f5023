"""The spline layers of a valve (the paper's section III-A). Lengths are in shell lengths; x runs from hinge to lip."""

from dataclasses import dataclass

import numpy as np

from .settings import Shell
from .spline import clamped_knots, curve

# The paper gives its noise no units. These numbers stand for a shell's length (μ1, σ1) and a spline's knot range.
MU1_UNITS = 1000
SIGMA1_UNITS = 2000
KNOT_UNITS = 1000
# Each layer grows on the last, so their noise is alike. With independent noise the shell is a heap of loose plates.
LAYER_CORRELATION = 0.9
# Where the two splines take their control points from the outline, each from hinge to lip.
HALVES = np.array([[0, 11, 10, 9, 8, 7, 6], [0, 1, 2, 3, 4, 5, 6]])
_SIDES = np.array([-1, 1])[:, None]
EVEN_KNOTS = np.array([0.25, 0.5, 0.75])


@dataclass(frozen=True)
class Layers:
    """N valves of A layers each, the rim first."""

    controls: np.ndarray  # (N, A, 2, 7, 3): the control points of both splines
    rings: np.ndarray  # (N, A, P, 3): points on the splines, anticlockwise from the hinge


def outline_points(controls: np.ndarray, interior_knots: np.ndarray, points: int) -> np.ndarray:
    """Closed outlines (..., P, 2) of pairs of splines, with (..., 2, 7, 2) control points and (..., 2, 3) knots."""
    half = points // 2
    sides = curve(controls, clamped_knots(interior_knots), np.arange(half) / half)
    lip = controls[..., 0, -1:, :]
    return np.concatenate([sides[..., 0, :, :], lip, sides[..., 1, :0:-1, :]], axis=-2)


def grow_layers(shell: Shell, count: int, layers: int, rng: np.random.Generator) -> Layers:
    """Equations 4 to 7."""
    noise = rng.standard_normal((layers, count, 2, 13), dtype=np.float32)
    for layer in range(1, layers):
        noise[layer] = LAYER_CORRELATION * noise[layer - 1] + (1 - LAYER_CORRELATION**2) ** 0.5 * noise[layer]
    noise = noise.swapaxes(0, 1)

    outline = np.array(shell.outline, np.float32)
    controls = np.broadcast_to(outline[HALVES], (count, layers, 2, 7, 2)).copy()
    free = controls[..., 1:-1, :]
    free += noise[..., :10].reshape(free.shape) * (shell.sigma1 / SIGMA1_UNITS)
    # Ordered points on their own side of the axis keep an outline from crossing itself.
    free[..., 0].sort(axis=-1)
    free[..., 1] = _SIDES * np.maximum(_SIDES * free[..., 1], 0.03)
    # The ends follow their neighbours, or they would be notches.
    controls[..., [0, -1], 0] += (controls - outline[HALVES])[..., [1, -2], 0].mean(-2, keepdims=True)
    controls = _shifted(controls, shell.mu1)

    knots = EVEN_KNOTS + (shell.mu2 + shell.sigma2 * noise[..., 10:]) / KNOT_UNITS
    knots = np.sort(knots.clip(0.04, 0.96), axis=-1).astype(np.float32)
    rings = outline_points(controls, knots, shell.points)

    apex = _shifted(np.array([shell.apex, 0], np.float32), shell.mu1)
    sizes, heights = profile(shell, layers)

    def stacked(flat: np.ndarray) -> np.ndarray:
        xy = apex + (flat.reshape(count, layers, -1, 2) - apex) * sizes[:, None, None]
        z = np.broadcast_to(heights[:, None, None], (*xy.shape[:-1], 1))
        return np.concatenate([xy, z], axis=-1, dtype=np.float32).reshape(*flat.shape[:-1], 3)

    return Layers(stacked(controls), stacked(rings))


def _shifted(points: np.ndarray, mu1: float) -> np.ndarray:
    """μ1 fades out towards the hinge and lip. Added evenly, it would only move the shell."""
    return points + mu1 / MU1_UNITS * np.sin(np.pi * points[..., :1].clip(0, 1))


def profile(shell: Shell, layers: int) -> tuple[np.ndarray, np.ndarray]:
    """Each layer's size r^α and height. Roundness keeps the top at α·d and lifts the layers between."""
    steps = np.arange(layers, dtype=np.float32)
    sizes = shell.ingrowth**steps
    rise = 1 - sizes**shell.roundness if shell.roundness > 0.01 else steps
    return sizes, rise / rise[-1] * steps[-1] * shell.layer_depth
