"""Association: which detections in different keyframes are the same oyster."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from ..camera.geometry import remapped, transformed, values_at
from ..progress import steps
from ..store.dives import MOST_LABELS, DiveStore, Keyframe
from .observations import Observation, observations_in
from .pose_graph import PoseGraph
from .registration import RegistrationImage, chained, correspondence, pulled

_COMPARED = 5  # Earlier keyframes whose oysters are matched with a keyframe's.
_SAME_OYSTER = 0.1  # Intersection over union. The best matches are made first, so a poor one only pairs leftovers.
_FADE = 0.7  # The weight of a match with each keyframe, over that with the next nearer.
# Mean confidence over the keyframes that show a place, with 0 where nothing was found. An oyster in a pile shows in
# few of them. A dive keeps the value that it was counted with, and those of format 1 do not state theirs.
_LEAST_EVIDENCE, _OF_FORMAT_1 = 0.04, 0.12


@dataclass(frozen=True)
class _View:
    image: RegistrationImage
    labels: np.ndarray  # In the rectified view.
    observations: list[Observation]


class Oyster(NamedTuple):
    key: int
    keyframe: int  # The first in which it lies.
    keyframes: frozenset[int]  # All in which it lies, found there or not.
    place: complex
    length: float | None  # Of those that are seen whole.
    observations: int
    confidence: float
    is_counted: bool  # Otherwise less than half of it lies in the surveyed area.
    class_name: str  # By the vote of its observations, each weighted by its confidence.
    view: tuple[int, int]  # The keyframe in which it lies furthest from an edge, and its label there.


def associate(store: DiveStore, graph: PoseGraph, title: str) -> None:
    """Fill the store's coverage, observations and chances. The observations of one oyster get one key."""
    done, counter = store.coverage(), _Associator(store, graph)
    if not done:
        store.keep_note("least_evidence", _LEAST_EVIDENCE)
    for frame in steps([frame for frame in graph.keyframes if frame.id not in done], title, "counting"):
        counter.add(frame)
        if frame.id % 10 == 0:
            store.commit()
    store.commit()


def oysters_of(store: DiveStore, graph: PoseGraph) -> Iterator[Oyster]:
    """Less those that the model found seldom and unsurely, for how often their place was in view."""
    least_evidence = store.note("least_evidence") or _OF_FORMAT_1
    for key, records in store.observations_by_oyster():
        views = {record.keyframe: record.observation for record in records}
        confidence = float(np.mean([record.confidence for record in records]))
        number, best = max(views.items(), key=lambda view: view[1].room)
        missed = store.chances(number, best.label) - views.keys()
        if confidence * len(views) < least_evidence * (len(views) + len(missed)):
            continue
        holding = frozenset({number for number, view in views.items() if view.inside} | missed | {number})
        whole = [(view.slant, view.length * abs(graph.poses[n].factor)) for n, view in views.items() if view.whole]
        length = min(whole)[1] if whole else None
        place = graph.poses[number].at(best.place)
        votes: defaultdict[str, float] = defaultdict(float)
        for record in records:
            votes[record.class_name] += record.confidence
        judged = len(views), confidence, bool(best.inside), max(votes, key=votes.__getitem__)
        yield Oyster(key, min(holding), holding, place, length, *judged, (number, best.label))


class _Associator:
    def __init__(self, store: DiveStore, graph: PoseGraph) -> None:
        self.store, self.graph = store, graph
        recent = lru_cache(3 * _COMPARED)
        self.seen, self.earlier, self.places = recent(self._seen), recent(self._earlier), recent(self._places)

    def add(self, frame: Keyframe) -> None:
        store, ours = self.store, self.seen(frame.id)
        store.add_observations(frame, ours.observations)
        counted = ours.image.rectifier.counted
        new, matches = counted.copy(), []
        for rank, (other, homography) in enumerate(self.earlier(frame.id).items()):
            theirs = self.seen(other)
            new &= pulled(theirs.image.rectifier.counted.view(np.uint8), homography, counted.shape) == 0
            _note_chances(store, frame.id, ours, other, theirs, homography)
            _note_chances(store, other, theirs, frame.id, ours, np.linalg.inv(homography))
            if rank < _COMPARED and ours.observations and theirs.observations:
                found = _matches(ours, theirs, self.places(frame.id, other))
                matches += [(score * _FADE**rank, label, other, twin) for score, label, twin in found]
        for _, label, other, twin in sorted(matches, reverse=True):
            store.merge_oysters((frame.id, label), (other, twin))
        store.add_coverage(frame, new.sum() / counted.sum(), np.count_nonzero(ours.labels) / counted.sum())

    def _seen(self, number: int) -> _View:
        frame = self.graph.keyframes[number]
        instances, rectifier = self.store.instances(frame), self.store.rectifier(frame)
        image = self.store.registration_image(frame)
        return _View(image, rectifier.draw_labels(instances), list(observations_in(instances, rectifier)))

    def _earlier(self, number: int) -> dict[int, np.ndarray]:
        """The earlier keyframes that overlap one, nearest first, and the homography to each."""
        frames, poses = self.graph.keyframes, self.graph.poses
        registered, overlapping = self.store.homographies(frames[number]), {}
        for other in (other for other in [*self.graph.near(number), *registered] if other < number):
            homography = registered.get(other, poses[other].inverse.after(poses[number]).matrix)
            probes = transformed(self.store.rectifier(frames[number]).probes, homography)
            if values_at(self.store.rectifier(frames[other]).counted, probes).any():
                overlapping[other] = homography
        return overlapping

    def _places(self, number: int, other: int) -> np.ndarray:
        """Where each rectified pixel lies in another keyframe. Parallax is easier to follow by way of one between."""
        between, centres = next(iter(self.earlier(number))), self.graph.centres
        leg, whole_way = abs(centres[between] - centres[other]), abs(centres[number] - centres[other])
        if other in self.earlier(between) and leg < 0.9 * whole_way:
            return chained(self.places(number, between), self.places(between, other))
        return correspondence(self.seen(number).image, self.seen(other).image, self.earlier(number)[other])


def _note_chances(
    store: DiveStore, number: int, ours: _View, other: int, theirs: _View, homography: np.ndarray
) -> None:
    """Note that the other keyframe could have shown each oyster whose place it holds."""
    places = transformed(np.array([observation.place for observation in ours.observations], complex), homography)
    for observation, is_held in zip(ours.observations, values_at(theirs.image.rectifier.counted, places), strict=True):
        if is_held:
            store.add_chance(number, observation.label, other)


def _matches(ours: _View, theirs: _View, places: np.ndarray) -> Iterator[tuple[float, int, int]]:
    """Pairs of labels that cover each other, in the part that both keyframes show."""
    # One is added where the other rectified view counts, to tell its bare seabed from what it does not show.
    other = remapped(theirs.labels + theirs.image.rectifier.counted, places, cv2.INTER_NEAREST, outside=0)
    common = (other > 0) & ours.image.rectifier.counted
    a, b = ours.labels[common].astype(int), other[common].astype(int) - 1
    areas_a, areas_b = np.bincount(a), np.bincount(b)
    codes, shared = np.unique((a * MOST_LABELS + b)[(a > 0) & (b > 0)], return_counts=True)
    for (label, twin), both in zip(
        (divmod(code, MOST_LABELS) for code in codes.tolist()), shared.tolist(), strict=True
    ):
        if (score := both / (areas_a[label] + areas_b[twin] - both)) > _SAME_OYSTER:
            # A sliver in common says less than a whole shell does.
            yield score * both / (both + 100), label, twin
