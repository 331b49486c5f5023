"""Choosing, among the frames that were looked at, sharp ones that do not repeat each other."""

import bisect
import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .quality import SIGNATURE, FrameQuality

log = logging.getLogger(__name__)
_BLURRED = 0.7  # Of the focus of the frames that show the most.


@dataclass(frozen=True, eq=False)
class Candidate:
    dive: int
    time: float
    position: float  # Through all the footage, from 0 to 1.
    quality: FrameQuality


def choose(candidates: Sequence[Candidate], kept: Sequence[Candidate], count: int) -> list[Candidate]:
    """The sharpest new view of each of `count` equal stretches, then more from the widest gaps that are left."""
    usable = _usable(candidates)
    if not usable and not kept:
        return []
    selection = _Selection(kept, min(count, len(kept) + len(usable)))
    filled = {int(frame.position * count) for frame in kept}
    waiting = []
    for frame in sorted(usable, key=lambda frame: -frame.quality.fine):
        if int(frame.position * count) in filled:
            waiting.append(frame)
        elif selection.offer(frame):
            filled.add(int(frame.position * count))

    positions = np.array([frame.position for frame in waiting])
    room = np.full(len(waiting), np.inf)
    for frame in selection.frames:
        room = np.minimum(room, np.abs(positions - frame.position))
    while len(selection.frames) < count and room.max(initial=0) > 0:
        loneliest = int(room.argmax())
        room[loneliest] = 0
        if selection.offer(waiting[loneliest]):
            room = np.minimum(room, np.abs(positions - positions[loneliest]))

    if len(selection.frames) < count:
        log.warning(
            f"found {len(selection.frames)} of {count} frames. Of the {len(candidates)} looked at, "
            f"{len(candidates) - len(usable)} are blurred or featureless, and the rest repeat a view."
        )
    return selection.frames


def _usable(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Blur is judged within a dive, since cameras and waters differ."""
    by_dive: dict[int, list[Candidate]] = {}
    for frame in candidates:
        if not frame.quality.is_featureless:
            by_dive.setdefault(frame.dive, []).append(frame)
    usable = []
    for frames in by_dive.values():
        richest = sorted(frames, key=lambda frame: -frame.quality.coarse)[: len(frames) // 2 + 1]
        least = _BLURRED * np.median([frame.quality.focus for frame in richest])
        usable += [frame for frame in frames if frame.quality.focus >= least]
    return usable


class _Selection:
    """Up to `count` frames, in order of time, of which none repeats another."""

    def __init__(self, kept: Sequence[Candidate], count: int) -> None:
        self.count = count
        self.frames: list[Candidate] = []
        self._qualities: list[FrameQuality] = []
        self._signatures = np.zeros((count, SIGNATURE**2), np.float32)
        for frame in kept:
            self._add(frame)

    def offer(self, frame: Candidate) -> bool:
        if len(self.frames) >= self.count:
            return False
        at = bisect.bisect(self.frames, frame.position, key=lambda frame: frame.position)
        rivals = [neighbour.quality for neighbour in self.frames[max(at - 4, 0) : at + 4]]
        likeness = self._signatures[: len(self._qualities)] @ frame.quality.signature
        # The camera may come back much later.
        rivals += [self._qualities[index] for index in np.argsort(likeness)[-4:]]
        if any(map(frame.quality.repeats, rivals)):
            return False
        self._add(frame)
        return True

    def _add(self, frame: Candidate) -> None:
        bisect.insort(self.frames, frame, key=lambda frame: frame.position)
        self._signatures[len(self._qualities)] = frame.quality.signature
        self._qualities.append(frame.quality)
