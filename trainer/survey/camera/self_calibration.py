"""Self-calibration: the tilt and the lens with which the frames are views of one level seabed.

A bundle adjustment of pairs of frames. They share the camera, and each has its own travel, turn and rocking.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ...data.pixels import Size
from .geometry import as_complex
from .motion import PointPairs
from .rectifier import Camera, levelling

# A pair's unknowns are its travel and climb in altitudes, then in radians its turn, the first frame's lean from the
# dive's tilt, the second's from the first, and the ground's slope. These are their usual standard deviations.
_PAIR_SPREADS = np.array([10, 10, 0.05, 10, 0.05, 0.05, 0.02, 0.02, 0.03, 0.03])
_CLIMB = 0.005, 0.1  # In altitudes, and for each altitude of travel.
_SLOPE = 0.01, 2.5  # In radians, and for each altitude of relief: rocks and piles pass for a slope.
_PRECISION = 0.002  # Of a matched point, as a share of the frame's width.
_RELIEF = 0.12  # How far a point may stray along its line of parallax, as a share of how far the seabed moves.
_OUTLIER = 2.0  # Standard deviations at which a point's weight halves.
_ROUNDS, _SETTLED, _STEP = 16, 4, 1e-4


class Unknown(NamedTuple):
    """Something about the camera that is estimated, and what is believed of it beforehand."""

    usual: float
    spread: float
    start: float


class Fit(NamedTuple):
    values: np.ndarray
    errors: np.ndarray  # Standard errors.
    cost: float  # Twice the negative log posterior, less a constant.


def adjust(motion: Sequence[PointPairs], size: Size, build: Callable[..., Camera], unknowns: Sequence[Unknown]) -> Fit:
    """`build` makes a camera of the unknowns' values. Gauss-Newton, reweighted for a Cauchy loss."""
    problem, shared = _Problem(motion, size, build), len(unknowns)
    usual, spreads, start = np.array(unknowns, float).T
    state = np.concatenate([start, problem.first_guess(start).ravel()])
    usual = np.concatenate([usual, np.zeros(len(state) - shared)])
    spreads = np.concatenate([spreads, np.tile(_PAIR_SPREADS, len(motion))])
    cost, covariance = np.inf, np.eye(len(state))
    for round_ in range(_ROUNDS):
        residuals, jacobian = problem.linearised(state[:shared], state[shared:].reshape(len(motion), -1), spreads)
        # At first all points are far off, and none is an outlier.
        outlier = max(_OUTLIER, 2 * float(np.median(np.abs(residuals))) * (round_ < _ROUNDS / 2))
        if round_ == _SETTLED:
            spreads[shared:] = problem.pair_spreads(state[shared:].reshape(len(motion), -1), residuals).ravel()
            continue
        roots = (1 + np.abs(residuals / outlier) ** 2) ** -0.5
        design = np.concatenate([jacobian.real, jacobian.imag]) * np.tile(roots, 2)[:, None]
        offsets = (state - usual) / spreads
        covariance = np.linalg.inv(design.T @ design + np.eye(len(state)))
        step = covariance @ (design.T @ np.concatenate([(residuals * roots).real, (residuals * roots).imag]) + offsets)
        cost = float(_OUTLIER**2 * np.log1p(np.abs(residuals / _OUTLIER) ** 2).sum() + offsets @ offsets)
        cost += 2 * float(np.log(spreads).sum())
        state -= step * spreads / max(2 * np.abs(step[:shared]).max(), 1)
        state[:shared] = state[:shared].clip(*(usual + np.array([[-3], [3]]) * spreads)[:, :shared])
        if np.max(np.abs(step[:shared]) / np.sqrt(covariance.diagonal()[:shared])) < 0.03 and round_ > _SETTLED:
            break
    return Fit(state[:shared], (np.sqrt(covariance.diagonal()) * spreads)[:shared], cost)


class _Problem:
    def __init__(self, motion: Sequence[PointPairs], size: Size, build: Callable[..., Camera]) -> None:
        self.size, self.build = size, build
        self.before, self.after = (np.concatenate(points) for points in zip(*motion, strict=True))
        self.pair = np.repeat(np.arange(len(motion)), [len(points.before) for points in motion])
        self.members = [self.pair == number for number in range(len(motion))]
        travels = np.array([np.median(np.abs(points.after - points.before)) for points in motion])
        self.relief = np.hypot(_PRECISION, _RELIEF * travels)[self.pair, None]

    def first_guess(self, values: np.ndarray) -> np.ndarray:
        """Each pair's travel and turn, from the similarity between its points on the seabed."""
        camera, guesses = self.build(*values), np.zeros((len(self.members), len(_PAIR_SPREADS)))
        level = levelling(camera.tilt, camera.roll)
        rays = [_vectors(camera.to_rays(points, self.size)) @ level.T for points in (self.before, self.after)]
        before, after = (as_complex(ray) / np.maximum(ray[:, 2], 0.2) for ray in rays)
        for guess, own in zip(guesses, self.members, strict=True):
            turn = np.angle(np.vdot(before[own] - before[own].mean(), after[own] - after[own].mean()))
            travel = before[own].mean() - after[own].mean() * np.exp(-1j * turn)
            guess[:4] = travel.real, travel.imag, 0, turn
        return guesses

    def pair_spreads(self, moves: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """Over rough ground, that the camera travels level says more about its tilt than the ground does."""
        spreads, strays = np.tile(_PAIR_SPREADS, (len(moves), 1)), residuals.real * self.relief[:, 0]
        relief = np.median(np.abs(strays) / np.abs(self.after - self.before))
        spreads[:, 2] = np.hypot(_CLIMB[0], _CLIMB[1] * np.hypot(moves[:, 0], moves[:, 1]))
        spreads[:, 8:] = np.hypot(_SLOPE[0], _SLOPE[1] * relief)
        return spreads

    def linearised(self, values: np.ndarray, moves: np.ndarray, spreads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Residuals in standard deviations, and their derivatives by each unknown in units of its spread."""
        camera = self.build(*values)
        rays = camera.to_rays(self.before, self.size)
        errors = self._errors(camera, rays, moves)
        jacobian = np.zeros((len(errors), len(spreads)), complex)
        for column, nudge in enumerate(np.diag(spreads[: len(values)] * _STEP)):
            other = self.build(*values + nudge)
            jacobian[:, column] = self._errors(other, other.to_rays(self.before, self.size), moves) - errors
        for column, alone in enumerate(np.eye(len(_PAIR_SPREADS))):
            nudge = spreads[len(values) :].reshape(moves.shape) * alone * _STEP
            columns = len(values) + self.pair * len(_PAIR_SPREADS) + column
            jacobian[np.arange(len(errors)), columns] = self._errors(camera, rays, moves + nudge) - errors

        # Relief moves a point along its line of parallax, and not across it. The real part is along it.
        parallax = (self._errors(camera, rays, moves * np.repeat([1 + _RELIEF, 1], [3, 7])) - errors) + 1e-12
        turned = np.column_stack([errors, jacobian / _STEP]) * (np.abs(parallax) / parallax)[:, None]
        scaled = turned.real / self.relief + 1j * turned.imag / _PRECISION
        return scaled[:, 0], scaled[:, 1:]

    def _errors(self, camera: Camera, rays: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """From where each point is in the second frame to where it should be, in frame widths."""
        level, none = levelling(camera.tilt, camera.roll), np.zeros((len(moves), 1))
        first, second = (np.hstack([lean, none]) for lean in (moves[:, 4:6], moves[:, 4:6] + moves[:, 6:8]))
        first, second, turn = (
            Rotation.from_rotvec(angles).as_matrix() for angles in (first, -second, moves[:, 3:4] * (0, 0, 1))
        )
        normals = np.hstack([moves[:, 8:], none + 1])
        homographies = level.T @ second @ turn @ (np.eye(3) - moves[:, :3, None] * normals[:, None]) @ first @ level
        moved = np.einsum("nij,nj->ni", homographies[self.pair], _vectors(rays))
        errors = camera.from_rays(as_complex(moved) / np.maximum(moved[:, 2], 1e-3), self.size) - self.after
        return errors.real + 1j * errors.imag * self.size.height / self.size.width


def _vectors(rays: np.ndarray) -> np.ndarray:
    return np.stack([rays.real, rays.imag, np.ones(len(rays))], axis=1)
