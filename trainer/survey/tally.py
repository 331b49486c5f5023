"""Counting each oyster once, and each piece of seabed once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import cv2
import numpy as np
from tqdm import tqdm

from .camera import remapped, values_at
from .layout import Layout
from .logbook import Keyframe, Logbook
from .registration import Sight, chained, correspondence, pulled, transformed
from .sightings import Sighting, sightings_in

_COMPARED = 5  # Earlier keyframes whose oysters are matched with a keyframe's.
_SAME_OYSTER = 0.1  # Intersection over union. The best matches are made first, so a poor one only pairs leftovers.
_FADE = 0.7  # The weight of a match with each keyframe, over that with the next nearer.
_MOST_LABELS = 2**16
_LEAST_EVIDENCE = 0.12  # Mean confidence over the keyframes that show a place, with 0 where nothing was found.


@dataclass(frozen=True)
class _Seen:
    sight: Sight
    labels: np.ndarray  # In the plan.
    sightings: list[Sighting]


class Oyster(NamedTuple):
    key: int
    keyframe: int  # The first in which it lies.
    keyframes: frozenset[int]  # All in which it lies, found there or not.
    place: complex
    length: float | None  # Of those that are seen whole.
    sightings: int
    confidence: float
    is_counted: bool  # Otherwise less than half of it lies in the surveyed area.


def tally(book: Logbook, layout: Layout, title: str) -> None:
    """Fill the logbook's tallies, sightings and chances. The sightings of one oyster get one key."""
    done, counter = len(book.column("tallies", "id")), _Counter(book, layout)
    for frame in tqdm(layout.keyframes[done:], f"{title}: counting", unit="frame", leave=False, disable=None):
        counter.add(frame)
        if frame.id % 10 == 0:
            book.commit()
    book.commit()


def oysters_of(book: Logbook, layout: Layout) -> Iterator[Oyster]:
    """Less those that the model found seldom and unsurely, for how often their place was in view."""
    rows = book.sql(
        f"select oyster, keyframe, confidence, {', '.join(Sighting._fields)} from sightings order by oyster"
    )
    for key, group in groupby(rows, lambda row: row[0]):
        records = list(group)
        views = {row[1]: Sighting(*row[3:]) for row in records}
        confidence = float(np.mean([row[2] for row in records]))
        number, best = max(views.items(), key=lambda view: view[1].room)
        chances = book.sql("select other from chances where keyframe = ? and label = ?", [number, best.label])
        missed = {other for (other,) in chances} - views.keys()
        if confidence * len(views) < _LEAST_EVIDENCE * (len(views) + len(missed)):
            continue
        holding = frozenset({number for number, view in views.items() if view.inside} | missed | {number})
        whole = [(view.slant, view.length * abs(layout.poses[n].factor)) for n, view in views.items() if view.whole]
        length = min(whole)[1] if whole else None
        place = layout.poses[number].at(best.place)
        yield Oyster(key, min(holding), holding, place, length, len(views), confidence, bool(best.inside))


class _Counter:
    def __init__(self, book: Logbook, layout: Layout) -> None:
        self.book, self.layout = book, layout
        recent = lru_cache(3 * _COMPARED)
        self.seen, self.earlier, self.places = recent(self._seen), recent(self._earlier), recent(self._places)

    def add(self, frame: Keyframe) -> None:
        book, ours, confidences = self.book, self.seen(frame.id), self.book.confidences(frame)
        for label, *measures in ours.sightings:
            book.add("sightings", frame.id, label, frame.id * _MOST_LABELS + label, *measures, confidences[label - 1])
        counted = ours.sight.plan.counted
        new, matches = counted.copy(), []
        for rank, (other, homography) in enumerate(self.earlier(frame.id).items()):
            theirs = self.seen(other)
            new &= pulled(theirs.sight.plan.counted.view(np.uint8), homography, counted.shape) == 0
            _note_chances(book, frame.id, ours, other, theirs, homography)
            _note_chances(book, other, theirs, frame.id, ours, np.linalg.inv(homography))
            if rank < _COMPARED and ours.sightings and theirs.sightings:
                found = _matches(ours, theirs, self.places(frame.id, other))
                matches += [(score * _FADE**rank, label, other, twin) for score, label, twin in found]
        for _, label, other, twin in sorted(matches, reverse=True):
            _unite(book, (frame.id, label), (other, twin))
        book.add("tallies", frame.id, new.sum() / counted.sum(), np.count_nonzero(ours.labels) / counted.sum())

    def _seen(self, number: int) -> _Seen:
        frame = self.layout.keyframes[number]
        instances, plan = self.book.instances(frame), self.book.plan(frame)
        return _Seen(self.book.sight(frame), plan.draw_labels(instances), list(sightings_in(instances, plan)))

    def _earlier(self, number: int) -> dict[int, np.ndarray]:
        """The earlier keyframes that overlap one, nearest first, and the homography to each."""
        frames, poses = self.layout.keyframes, self.layout.poses
        registered, overlapping = self.book.homographies(frames[number]), {}
        for other in (other for other in [*self.layout.near(number), *registered] if other < number):
            homography = registered.get(other, poses[other].inverse.after(poses[number]).matrix)
            probes = transformed(self.book.plan(frames[number]).probes, homography)
            if values_at(self.book.plan(frames[other]).counted, probes).any():
                overlapping[other] = homography
        return overlapping

    def _places(self, number: int, other: int) -> np.ndarray:
        """Where each pixel of a plan lies in another. Parallax is easier to follow by way of a keyframe between."""
        between, centres = next(iter(self.earlier(number))), self.layout.centres
        leg, whole_way = abs(centres[between] - centres[other]), abs(centres[number] - centres[other])
        if other in self.earlier(between) and leg < 0.9 * whole_way:
            return chained(self.places(number, between), self.places(between, other))
        return correspondence(self.seen(number).sight, self.seen(other).sight, self.earlier(number)[other])


def _note_chances(book: Logbook, number: int, ours: _Seen, other: int, theirs: _Seen, homography: np.ndarray) -> None:
    """Note that the other keyframe could have shown each oyster whose place it holds."""
    places = transformed(np.array([sighting.place for sighting in ours.sightings], complex), homography)
    for sighting, is_held in zip(ours.sightings, values_at(theirs.sight.plan.counted, places), strict=True):
        if is_held:
            book.add("chances", number, sighting.label, other)


def _matches(ours: _Seen, theirs: _Seen, places: np.ndarray) -> Iterator[tuple[float, int, int]]:
    """Pairs of labels that cover each other, in the part that both keyframes show."""
    # One is added where the other plan counts, to tell its bare seabed from what it does not show.
    other = remapped(theirs.labels + theirs.sight.plan.counted, places, cv2.INTER_NEAREST, outside=0)
    common = (other > 0) & ours.sight.plan.counted
    a, b = ours.labels[common].astype(int), other[common].astype(int) - 1
    areas_a, areas_b = np.bincount(a), np.bincount(b)
    codes, shared = np.unique((a * _MOST_LABELS + b)[(a > 0) & (b > 0)], return_counts=True)
    for (label, twin), both in zip(
        (divmod(code, _MOST_LABELS) for code in codes.tolist()), shared.tolist(), strict=True
    ):
        if (score := both / (areas_a[label] + areas_b[twin] - both)) > _SAME_OYSTER:
            # A sliver in common says less than a whole shell does.
            yield score * both / (both + 100), label, twin


def _unite(book: Logbook, *sightings: tuple[int, int]) -> None:
    """Make one oyster of two, unless some keyframe shows them as two."""
    query = "select oyster from sightings where keyframe = ? and label = ?"
    keys = sorted({key for sighting in sightings for (key,) in book.sql(query, sighting)})
    if len(keys) == 2:
        query = "select count(*) - count(distinct keyframe) from sightings where oyster in (?, ?)"
        if not book.sql(query, keys).fetchone()[0]:
            book.sql("update sightings set oyster = ? where oyster = ?", keys)
