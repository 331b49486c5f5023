"""B-splines for whole batches of knot vectors (the paper's equations 1 to 3)."""

import numpy as np

DEGREE = 3


def clamped_knots(interior: np.ndarray) -> np.ndarray:
    """(..., K) interior knots with the ends repeated, so that a curve starts and ends on its control points."""
    ends = np.ones((*interior.shape[:-1], DEGREE + 1), interior.dtype)
    return np.concatenate([0 * ends, interior, ends], axis=-1)


def basis(knots: np.ndarray, t: np.ndarray) -> np.ndarray:
    """Cubic basis functions by the Cox-de Boor recursion: (..., M) knots and (T,) in [0, 1) give (..., M - 4, T)."""
    knots = knots[..., None]
    since = t.astype(knots.dtype) - knots
    values = ((since[..., :-1, :] >= 0) & (since[..., 1:, :] < 0)).astype(knots.dtype)
    for degree in range(1, DEGREE + 1):
        span = knots[..., degree:, :] - knots[..., :-degree, :]
        rising = values * since[..., :-degree, :] / np.where(span > 0, span, np.inf).astype(knots.dtype)
        values = rising[..., :-1, :] + (values - rising)[..., 1:, :]
    return values


def curve(controls: np.ndarray, knots: np.ndarray, t: np.ndarray) -> np.ndarray:
    """Points (..., T, 2) on the splines with (..., N, 2) control points and (..., N + 4) knots."""
    return basis(knots, t).swapaxes(-1, -2) @ controls
