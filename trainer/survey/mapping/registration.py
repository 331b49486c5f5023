"""How two rectified views of the same seabed lie on each other."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import cv2
import numpy as np

from ..camera.geometry import Similarity, as_complex, grid, pairs, remapped, transformed
from ..camera.rectifier import SIDE, Rectifier

_FEATURES = 600
_FEWEST_MATCHES = 10
_PARALLAX = 0.03 * SIDE  # How far the top of a clump may slip against the seabed.
_LEAST_CORRELATION = 0.45
_CELL = 14  # In pixels of `RegistrationImage.detail`.


class Match(NamedTuple):
    """From one rectified view to another. The homography also follows a camera that rocks."""

    similarity: Similarity
    homography: np.ndarray
    support: int


@dataclass(frozen=True, eq=False)
class RegistrationImage:
    """What a frame shows of the seabed: its rectified view at half size, in grey, with lighting and haze evened out."""

    rectifier: Rectifier
    detail: np.ndarray

    @classmethod
    def of(cls, rectifier: Rectifier, grey: np.ndarray) -> Self:
        picture = cv2.pyrDown(rectifier.draw(grey).astype(np.float32))
        counted = rectifier.counted[::2, ::2].astype(np.float32)
        weights = _smooth(counted, 17) + 1e-3
        detail = (picture - _smooth(picture * counted, 17) / weights) * counted
        detail /= _smooth(np.abs(detail), 17) / weights + 0.5
        return cls(rectifier, (128 + 40 * detail).clip(0, 255).astype(np.uint8))

    @cached_property
    def features(self) -> tuple[np.ndarray, np.ndarray]:
        """Points of the rectified view, and their descriptors."""
        inside = (self.rectifier.margin[::2, ::2] > 5).view(np.uint8)
        points, descriptors = cv2.SIFT.create(_FEATURES, contrastThreshold=0.03).detectAndCompute(self.detail, inside)
        return 2 * np.array([complex(*point.pt) for point in points]), descriptors


def matched_features(moving: RegistrationImage, fixed: RegistrationImage) -> tuple[np.ndarray, np.ndarray]:
    """Points of the two rectified views that look alike."""
    (sources, ours), (targets, theirs) = moving.features, fixed.features
    if min(len(sources), len(targets)) < _FEWEST_MATCHES:
        return sources[:0], targets[:0]
    candidates = cv2.BFMatcher().knnMatch(ours, theirs, k=2)
    # Keyed by target: many points that match one would agree on shrinking the picture to nothing.
    kept = {best.trainIdx: best.queryIdx for best, second in candidates if best.distance < 0.82 * second.distance}
    return sources[list(kept.values())], targets[list(kept)]


def register(moving: RegistrationImage, fixed: RegistrationImage) -> Match | None:
    """How `moving` lies on `fixed`, or None if they show nothing in common."""
    sources, targets = matched_features(moving, fixed)
    moved = np.abs(targets - sources) > _PARALLAX
    # Unmasked text, or the vehicle, stands still and may outvote the seabed.
    for chosen in [slice(None)] if moved.all() else [slice(None), moved]:
        match = _fit(sources[chosen], targets[chosen])
        if match and _correlation(moving, fixed, match.homography) > _LEAST_CORRELATION:
            return match
    return None


def correspondence(moving: RegistrationImage, fixed: RegistrationImage, homography: np.ndarray) -> np.ndarray:
    """For each pixel of the moving rectified view, its place (H, W, 2) in the fixed one, with parallax followed."""
    ours, other, _ = _side_by_side(moving, fixed, homography)
    flow = _flow(ours, other, finest=0)
    places = pairs(grid(moving.rectifier.size)) + 2 * cv2.resize(pairs(flow), moving.rectifier.size[::-1])
    return cv2.perspectiveTransform(places.astype(np.float32), homography)


def chained(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One correspondence and then another. What leaves the rectified view between them lands outside."""
    return remapped(second, first, cv2.INTER_NEAREST, outside=-9)


def pulled(raster: np.ndarray, homography: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A raster of the fixed rectified view, redrawn in the moving one."""
    return cv2.warpPerspective(raster, homography, shape[::-1], flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)


def _fit(sources: np.ndarray, targets: np.ndarray) -> Match | None:
    if len(sources) < _FEWEST_MATCHES:
        return None
    _, agreeing = cv2.estimateAffinePartial2D(pairs(sources), pairs(targets), ransacReprojThreshold=_PARALLAX)
    sources, targets = sources[agreeing[:, 0] > 0], targets[agreeing[:, 0] > 0]
    if len(sources) < _FEWEST_MATCHES or np.std(sources) < _PARALLAX:
        return None
    similarity = _similarity(sources, targets)
    if not 0.5 < abs(similarity.factor) < 2:
        return None
    # A few far points that follow the similarity keep the homography tame where there are no matches.
    anchors = sources.mean() + SIDE / 2 * np.array([1, 1j, -1, -1j])
    homography, _ = cv2.findHomography(
        pairs(np.concatenate([sources, anchors])), pairs(np.concatenate([targets, similarity(anchors)]))
    )
    return Match(similarity, homography, len(sources))


def _similarity(sources: np.ndarray, targets: np.ndarray) -> Similarity:
    """Parallax runs along the line of travel, where it would pass for zooming and turning. So that line weighs less."""
    travel = targets.mean() - sources.mean()
    turn, weight = np.exp(-1j * np.angle(travel)), 1 / (1 + abs(travel) / _PARALLAX)
    before, after = ((points - points.mean()) * turn for points in (sources, targets))
    design = np.concatenate([weight * pairs(before.conj()), pairs(1j * before.conj())])
    factor = complex(*np.linalg.lstsq(design, np.concatenate([weight * after.real, after.imag]), rcond=None)[0])
    return Similarity(factor, complex(targets.mean() - factor * sources.mean()))


def _side_by_side(
    moving: RegistrationImage, fixed: RegistrationImage, homography: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The moving detail, the fixed one as the homography lays it on that, and the part that both show."""
    halved = homography * np.outer([0.5, 0.5, 1], [2, 2, 1])
    shape = moving.detail.shape
    common = (
        pulled(fixed.rectifier.counted[::2, ::2].astype(np.uint8), halved, shape) * moving.rectifier.counted[::2, ::2]
        > 0
    )
    other = cv2.warpPerspective(fixed.detail, halved, shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return np.where(common, moving.detail, 128).astype(np.uint8), np.where(common, other, 128).astype(np.uint8), common


def _flow(ours: np.ndarray, other: np.ndarray, finest: int) -> np.ndarray:
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    search.setFinestScale(finest)
    return as_complex(search.calc(ours, other, None))  # pyright: ignore[reportCallIssue, reportArgumentType]


def _correlation(moving: RegistrationImage, fixed: RegistrationImage, homography: np.ndarray) -> float:
    """The correlation in a typical cell. Text or a quadrat's frame can match in a few cells, but not in most."""
    ours, other, common = _side_by_side(moving, fixed, homography)
    flow = _flow(ours, other, finest=1)
    is_still = abs(transformed(np.array(moving.rectifier.centre), homography) - fixed.rectifier.centre) < _PARALLAX
    if not common.any() or (is_still and 2 * np.median(np.abs(flow[common])) > _PARALLAX):
        return 0  # The flow has followed the seabed, and the match has not.
    other = remapped(other, pairs(grid(common.shape) + flow).astype(np.float32), cv2.INTER_LINEAR)
    a, b = (cv2.blur(detail.astype(np.float32) - 128, (3, 3)) * common for detail in (ours, other))
    a, b = a - _smooth(a, 5), b - _smooth(b, 5)
    both, ours, theirs, filled = (
        cv2.resize(values.astype(np.float32), None, fx=1 / _CELL, fy=1 / _CELL, interpolation=cv2.INTER_AREA)
        for values in (a * b, a * a, b * b, common)
    )
    correlations = (both / np.sqrt(ours * theirs + 1e-3))[filled > 0.9]
    return float(np.median(correlations)) if len(correlations) > 8 else 0


def _smooth(values: np.ndarray, width: int) -> np.ndarray:
    return cv2.blur(cv2.blur(values, (width, width)), (width, width))
