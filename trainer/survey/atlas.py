"""A dive's keyframes so far, where they lie, and how a new shot lies on them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..data.quality import Look
from .camera import SIDE, Plan, values_at
from .footage import Shot
from .logbook import Keyframe, Logbook
from .registration import Match, Sight, Similarity, register

NEIGHBOURS = 6
_SEARCHED = 4 * NEIGHBOURS
_SLACK, _DRIFT = 0.08, 0.015  # Of a frame: how far off a pose may be, and how much further with each keyframe.


@dataclass(eq=False)
class Candidate:
    """A shot that is looked at. Each judgement is made once, and only if it is needed."""

    shot: Shot
    plan: Plan

    @cached_property
    def grey(self) -> np.ndarray:
        return self.shot.grey()

    @cached_property
    def look(self) -> Look:
        return Look.at(self.grey)

    @cached_property
    def sight(self) -> Sight:
        return Sight.of(self.plan, self.grey)


@dataclass(frozen=True)
class Fix:
    """Where a shot lies."""

    candidate: Candidate
    reference: int
    match: Match
    overlap: float
    new_ground: np.ndarray  # Those of the plan's probes that no keyframe covers.

    @property
    def novelty(self) -> float:
        return len(self.new_ground) / len(self.candidate.plan.probes)


class Atlas:
    """Writes what it is given to the logbook, and starts from what that holds."""

    def __init__(self, book: Logbook) -> None:
        self.book, self.keyframes = book, book.keyframes()
        self.centres = np.array([frame.pose.at(book.plan(frame).centre) for frame in self.keyframes], complex)
        self._sights: dict[int, Sight] = {}  # Of the keyframes that were used last, with their features.

    def fix(self, candidate: Candidate, number: int) -> Fix | None:
        """The shot on one keyframe, if they register."""
        if not (match := register(candidate.sight, self._sight(number))):
            return None
        reference = self.keyframes[number]
        pose = reference.pose.after(match.similarity)
        probes = pose(candidate.plan.probes)
        others = self.nearest(pose.at(candidate.plan.centre), _SEARCHED, reference.segment)
        known = [self._covers(other, probes) for other in (number, *others)]
        # Coming down, the keyframe covers all of a shot, and the shot less and less of the keyframe.
        overlap = known[0].mean() * min(abs(match.similarity.factor) ** 2, 1)
        return Fix(candidate, number, match, overlap, candidate.plan.probes[~np.any(known, axis=0)])

    def improved(self, fix: Fix) -> Fix:
        """Going back over known ground, the nearest keyframe takes over."""
        nearest = next(iter(self.nearest(self.centre(fix), 1, self.keyframes[fix.reference].segment)), fix.reference)
        better = self.fix(fix.candidate, nearest) if nearest != fix.reference else None
        return better if better and self._agrees(fix, nearest, better.match) else fix

    def start_segment(self, candidate: Candidate, place: complex, altitude: float | None) -> int:
        return self._add(candidate, len(self.keyframes), Similarity(1, place - candidate.plan.centre), altitude)

    def keep(self, fix: Fix, altitude: float | None) -> int:
        """Make a keyframe, and tie it to its neighbours. One in another segment joins the two."""
        neighbours = self.nearest(self.centre(fix), NEIGHBOURS)
        number = self._add(fix.candidate, self.keyframes[fix.reference].segment, self.pose(fix), altitude)
        self.book.add_link(number, fix.reference, fix.match)
        for other in neighbours:
            match = register(fix.candidate.sight, self._sight(other)) if other != fix.reference else None
            if match and self._agrees(fix, other, match):
                self.book.add_link(number, other, match)
                if self.keyframes[other].segment != self.keyframes[number].segment:
                    self._join(number, other, match.similarity)
        return number

    def _agrees(self, fix: Fix, other: int, match: Match) -> bool:
        """Whether a second match puts a shot near where the first did. Cages and reef balls look alike."""
        ours, theirs = self.keyframes[fix.reference], self.keyframes[other]
        apart = abs(theirs.pose.after(match.similarity).at(fix.candidate.plan.centre) - self.centre(fix))
        slack = _SLACK + _DRIFT * abs(other - fix.reference)
        return ours.segment != theirs.segment or apart < slack * SIDE * abs(ours.pose.factor)

    def _add(self, candidate: Candidate, segment: int, pose: Similarity, altitude: float | None) -> int:
        shot, number = candidate.shot, len(self.keyframes)
        frame = Keyframe(number, shot.name, shot.time, shot.size, altitude, segment, pose)
        self.keyframes.append(frame)
        self.centres = np.append(self.centres, pose.at(candidate.plan.centre))
        self._sights[number] = candidate.sight
        self._sight(number)
        self.book.put_keyframe(frame)
        self.book.add_pictures(frame, shot.rgb(), candidate.sight)
        return number

    def _join(self, number: int, other: int, between: Similarity) -> None:
        """Move the whole of a keyframe's segment into the other's."""
        ours, theirs = self.keyframes[number], self.keyframes[other]
        move = theirs.pose.after(between).after(ours.pose.inverse)
        for frame in [frame for frame in self.keyframes if frame.segment == ours.segment]:
            self.keyframes[frame.id] = replace(frame, segment=theirs.segment, pose=move.after(frame.pose))
            self.centres[frame.id] = move.at(self.centres[frame.id])
            self.book.put_keyframe(self.keyframes[frame.id])

    def _sight(self, number: int) -> Sight:
        self._sights[number] = self._sights.pop(number, None) or self.book.sight(self.keyframes[number])
        if len(self._sights) > 2 * NEIGHBOURS:
            del self._sights[next(iter(self._sights))]
        return self._sights[number]

    def centre(self, fix: Fix) -> complex:
        return self.pose(fix).at(fix.candidate.plan.centre)

    def pose(self, fix: Fix) -> Similarity:
        return self.keyframes[fix.reference].pose.after(fix.match.similarity)

    def _covers(self, number: int, points: np.ndarray) -> np.ndarray:
        frame = self.keyframes[number]
        return values_at(self.book.plan(frame).counted, frame.pose.inverse(points))

    def nearest(self, place: complex, most: int, segment: int | None = None) -> list[int]:
        """Keyframes within a frame of a place. Of those that are equally near, the latest come first."""
        distances = np.abs(self.centres - place).round(3)
        furthest = np.partition(distances, _SEARCHED)[_SEARCHED] if len(distances) > _SEARCHED else np.inf
        close = np.flatnonzero(distances <= furthest)[::-1]  # Sorting all of a long dive for each shot would add up.
        order = close[np.argsort(distances[close], kind="stable")[:_SEARCHED]]
        frames = (self.keyframes[number] for number in order)
        near = (frame for frame in frames if distances[frame.id] < SIDE * abs(frame.pose.factor))
        return [frame.id for frame in near if segment in (None, frame.segment)][:most]
