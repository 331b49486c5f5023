"""The keyframe map: a dive's keyframes so far, where they lie, and how a new shot lies on them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...data.quality import FrameQuality
from ..camera.geometry import Similarity, values_at
from ..camera.rectifier import SIDE, Camera, Rectifier
from ..camera.visibility import visible_ground
from ..footage import Shot
from ..store.dives import DiveStore, Keyframe
from .registration import Match, RegistrationImage, register

NEIGHBOURS = 6
_SEARCHED = 4 * NEIGHBOURS
_SLACK, _DRIFT = 0.08, 0.015  # Of a frame: how far off a pose may be, and how much further with each keyframe.


@dataclass(eq=False)
class Candidate:
    """A shot that is looked at. Each judgement is made once, and only if it is needed."""

    shot: Shot
    camera: Camera

    @cached_property
    def visible(self) -> np.ndarray:
        return visible_ground(self.grey)

    @cached_property
    def rectifier(self) -> Rectifier:
        return self.camera.rectifier(self.shot.size).within(self.visible)

    @cached_property
    def grey(self) -> np.ndarray:
        return self.shot.grey()

    @cached_property
    def look(self) -> FrameQuality:
        return FrameQuality.of(self.grey)

    @cached_property
    def image(self) -> RegistrationImage:
        return RegistrationImage.of(self.rectifier, self.grey)


@dataclass(frozen=True)
class Localisation:
    """Where a shot lies."""

    candidate: Candidate
    reference: int
    match: Match
    overlap: float
    new_ground: np.ndarray  # Those of the rectified view's probes that no keyframe covers.

    @property
    def novelty(self) -> float:
        return len(self.new_ground) / len(self.candidate.rectifier.probes)


class KeyframeMap:
    """Writes what it is given to the store, and starts from what that holds."""

    def __init__(self, store: DiveStore) -> None:
        self.store, self.keyframes = store, store.keyframes()
        self.centres = np.array([frame.pose.at(store.rectifier(frame).centre) for frame in self.keyframes], complex)
        self._images: dict[int, RegistrationImage] = {}  # Of the keyframes that were used last, with their features.

    def localise(self, candidate: Candidate, number: int) -> Localisation | None:
        """The shot on one keyframe, if they register."""
        if not (match := register(candidate.image, self._image(number))):
            return None
        reference = self.keyframes[number]
        pose = reference.pose.after(match.similarity)
        probes = pose(candidate.rectifier.probes)
        others = self.nearest(pose.at(candidate.rectifier.centre), _SEARCHED, reference.segment)
        known = [self._covers(other, probes) for other in (number, *others)]
        # Coming down, the keyframe covers all of a shot, and the shot less and less of the keyframe.
        overlap = known[0].mean() * min(abs(match.similarity.factor) ** 2, 1)
        return Localisation(candidate, number, match, overlap, candidate.rectifier.probes[~np.any(known, axis=0)])

    def improved(self, located: Localisation) -> Localisation:
        """Going back over known ground, the nearest keyframe takes over."""
        nearest = next(
            iter(self.nearest(self.centre(located), 1, self.keyframes[located.reference].segment)), located.reference
        )
        better = self.localise(located.candidate, nearest) if nearest != located.reference else None
        return better if better and self._agrees(located, nearest, better.match) else located

    def start_segment(self, candidate: Candidate, place: complex, altitude: float | None) -> int:
        return self._add(candidate, len(self.keyframes), Similarity(1, place - candidate.rectifier.centre), altitude)

    def keep(self, located: Localisation, altitude: float | None) -> int:
        """Make a keyframe, and tie it to its neighbours. One in another segment joins the two."""
        neighbours = self.nearest(self.centre(located), NEIGHBOURS)
        number = self._add(located.candidate, self.keyframes[located.reference].segment, self.pose(located), altitude)
        self.store.add_link(number, located.reference, located.match)
        for other in neighbours:
            match = register(located.candidate.image, self._image(other)) if other != located.reference else None
            if match and self._agrees(located, other, match):
                self.store.add_link(number, other, match)
                if self.keyframes[other].segment != self.keyframes[number].segment:
                    self._join(number, other, match.similarity)
        return number

    def _agrees(self, located: Localisation, other: int, match: Match) -> bool:
        """Whether a second match puts a shot near where the first did. Cages and reef balls look alike."""
        ours, theirs = self.keyframes[located.reference], self.keyframes[other]
        apart = abs(theirs.pose.after(match.similarity).at(located.candidate.rectifier.centre) - self.centre(located))
        slack = _SLACK + _DRIFT * abs(other - located.reference)
        return ours.segment != theirs.segment or apart < slack * SIDE * abs(ours.pose.factor)

    def _add(self, candidate: Candidate, segment: int, pose: Similarity, altitude: float | None) -> int:
        shot, number = candidate.shot, len(self.keyframes)
        frame = Keyframe(number, shot.name, shot.time, shot.size, altitude, segment, pose)
        self.keyframes.append(frame)
        self.centres = np.append(self.centres, pose.at(candidate.rectifier.centre))
        self._images[number] = candidate.image
        self._image(number)
        self.store.put_keyframe(frame)
        self.store.add_visible_ground(frame, candidate.visible)
        self.store.add_pictures(frame, shot.rgb(), candidate.image)
        return number

    def _join(self, number: int, other: int, between: Similarity) -> None:
        """Move the whole of a keyframe's segment into the other's."""
        ours, theirs = self.keyframes[number], self.keyframes[other]
        move = theirs.pose.after(between).after(ours.pose.inverse)
        for frame in [frame for frame in self.keyframes if frame.segment == ours.segment]:
            self.keyframes[frame.id] = replace(frame, segment=theirs.segment, pose=move.after(frame.pose))
            self.centres[frame.id] = move.at(self.centres[frame.id])
            self.store.put_keyframe(self.keyframes[frame.id])

    def _image(self, number: int) -> RegistrationImage:
        self._images[number] = self._images.pop(number, None) or self.store.registration_image(self.keyframes[number])
        if len(self._images) > 2 * NEIGHBOURS:
            del self._images[next(iter(self._images))]
        return self._images[number]

    def centre(self, located: Localisation) -> complex:
        return self.pose(located).at(located.candidate.rectifier.centre)

    def pose(self, located: Localisation) -> Similarity:
        return self.keyframes[located.reference].pose.after(located.match.similarity)

    def _covers(self, number: int, points: np.ndarray) -> np.ndarray:
        frame = self.keyframes[number]
        return values_at(self.store.rectifier(frame).counted, frame.pose.inverse(points))

    def nearest(self, place: complex, most: int, segment: int | None = None) -> list[int]:
        """Keyframes within a frame of a place. Of those that are equally near, the latest come first."""
        distances = np.abs(self.centres - place).round(3)
        furthest = np.partition(distances, _SEARCHED)[_SEARCHED] if len(distances) > _SEARCHED else np.inf
        close = np.flatnonzero(distances <= furthest)[::-1]  # Sorting all of a long dive for each shot would add up.
        order = close[np.argsort(distances[close], kind="stable")[:_SEARCHED]]
        frames = (self.keyframes[number] for number in order)
        near = (frame for frame in frames if distances[frame.id] < SIDE * abs(frame.pose.factor))
        return [frame.id for frame in near if segment in (None, frame.segment)][:most]
