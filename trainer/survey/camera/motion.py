"""Pairs of frames from all over a dive, with the points that both show."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from ..footage import Footage, Photos, Shot
from ..mapping.registration import RegistrationImage, matched_features
from .geometry import pairs
from .rectifier import SIDE, Camera

_PAIRS = 14
_LONGEST_WAIT = 2  # Seconds, for the camera to move.
_FIRST_WAIT = 0.2
# Shares of a frame's side: how far the seabed should move, must move, and may stray from moving as a plane does.
_WANTED, _LEAST, _STRAY = 0.06, 0.02, 0.035
_LEAST_SPAN = 0.12  # Of the frame. What moves in less is a fish, or weed.
_FEWEST, _MOST = 20, 120  # Points of a pair.


class PointPairs(NamedTuple):
    """The same points in two pictures, as shares of their width and height."""

    before: np.ndarray
    after: np.ndarray


def sample_motion(footage: Footage, ignore: np.ndarray | None) -> list[PointPairs]:
    camera = Camera(ignore=ignore)
    return [pair for shots in _stretches(footage) if (pair := _pair_in(shots, camera))]


def _stretches(footage: Footage) -> Iterator[Iterator[Shot]]:
    """A first shot, and later ones at doubling distances from it."""
    if isinstance(footage, Photos):
        for first in np.unique(np.linspace(0, max(footage.end - 2, 0), _PAIRS).round()):
            yield map(footage.shot_at, (first + step for step in (0, 1, 2, 4, 8) if first + step < footage.end))
        return
    shots: Iterator[Shot] = iter(())
    reached = -np.inf

    def stretch(start: float) -> Iterator[Shot]:
        nonlocal shots, reached
        if start - reached > footage.keyframe_gap:  # Else decoding on is quicker than seeking.
            shots = (shot for run in footage.runs(after=start - 1e-3) for shot in run)
        wanted, first = start, None
        for shot in shots:
            reached = shot.time
            if reached > wanted - 1e-3:
                first = reached if first is None else first
                yield shot
                if (wanted := first + max(2 * (reached - first), _FIRST_WAIT)) > first + _LONGEST_WAIT:
                    return

    yield from map(stretch, np.linspace(footage.start, footage.end, _PAIRS, endpoint=False).tolist())


def _pair_in(shots: Iterator[Shot], camera: Camera) -> PointPairs | None:
    images = (RegistrationImage.of(camera.rectifier(shot.size), shot.grey()) for shot in shots)
    first, found = next(images, None), None
    for image in images:
        assert first
        before, after = matched_features(first, image)
        if len(before) < _FEWEST or image.rectifier is not first.rectifier:
            break
        moved = np.abs(after - before) > _LEAST * SIDE / 4  # Text and the vehicle stand still.
        before, after = before[moved], after[moved]
        if len(before) < _FEWEST:
            continue
        _, agreeing = cv2.findHomography(pairs(before), pairs(after), cv2.RANSAC, _STRAY * SIDE)
        if len(kept := np.flatnonzero(agreeing)) < _FEWEST:
            break
        kept = np.random.default_rng(0).permutation(kept)[:_MOST]
        travel = np.percentile(np.abs(after - before)[kept], 85) / SIDE
        span = cv2.contourArea(cv2.convexHull(pairs(before[kept]).astype(np.float32))) / SIDE**2
        if travel > _LEAST and span > _LEAST_SPAN:
            found = PointPairs(*(first.rectifier.to_picture(points[kept]) for points in (before, after)))
        if travel > _WANTED:
            break
    return found
