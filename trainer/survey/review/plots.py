"""Dividing a dive's seabed into plots that do not overlap, each of which one keyframe shows whole."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from ....shared.digests import digest
from ..camera.geometry import Similarity, as_complex, pairs
from ..counted import CountedDive
from ..mapping.observations import Observation
from ..progress import stage
from ..store.reviews import NewPlot, ReviewStore
from .oysters import STATE_OF_CLASS, Oyster, Ring, areal
from .views import View

OYSTERS_IN_PLOT = 10
_LARGEST_M2 = 0.5  # For where the model finds few, but there may be many.
_MOST_IN_QUADRAT = 30  # A photo that overlaps no other is one plot, unless it holds more.
_STRIDE = 0.5  # New ground, in frames, between keyframes that get plots.
_SCRAP, _SPECK = 0.03, 0.002  # In frames: the least new ground that gets a plot, and the least piece of one.


def update_plots(reviews: ReviewStore, dive: CountedDive) -> int:
    """Draw the plots of new segments, and retire those of segments that changed. Returns how many were reviewed."""
    segments = {signature(dive, keyframes): keyframes for keyframes in dive.keyframes_by_segment}
    stored = reviews.plots(dive.name)
    stale, drawn = [plot for plot in stored if plot.segment not in segments], {plot.segment for plot in stored}
    plots: list[NewPlot] = []
    if waiting := {name: keyframes for name, keyframes in segments.items() if name not in drawn}:
        cutter = Cutter(dive)
        with stage(dive.name, "drawing plots", len(dive.graph.keyframes), "frame") as reached:
            for name, keyframes in waiting.items():
                lots = np.random.default_rng(int(name, 16))
                for plot in cutter.plots(keyframes):
                    plots.append(replace(plot, segment=name, lot=lots.random()))
                    reached(plot.keyframe)
    with reviews.transaction():
        reviews.retire(plot.id for plot in stale)
        reviews.add_plots(dive.name, sorted(plots, key=lambda plot: plot.lot))
        reviews.rescale(dive.name, dive.pixel_sizes, dive.graph.is_scaled)
    return sum(plot.status == "reviewed" for plot in stale)


def signature(dive: CountedDive, keyframes: Sequence[int]) -> str:
    """Changes with what a segment's plots were drawn on. It also seeds their order."""
    frames = (dive.graph.keyframes[number] for number in keyframes)
    parts = dive.record.fingerprint, [(frame.id, frame.name, dive.quadrats.get(frame.name)) for frame in frames]
    return digest([repr(parts).encode()])


class Cutter:
    def __init__(self, dive: CountedDive) -> None:
        self.dive, self.poses = dive, dive.graph.poses
        self.view, self._outlines = lru_cache(16)(self._view), lru_cache(16)(self._trace)
        self._oysters = {oyster.key: oyster for oyster in dive.oysters}
        self._observations: dict[int, dict[int, Observation]] = {}
        self._first_in: dict[int, list[int]] = defaultdict(list)
        self._held_in: dict[int, list[int]] = defaultdict(list)
        for key, records in dive.store.observations_by_oyster():
            if oyster := self._oysters.get(key):
                self._observations[key] = {record.keyframe: record.observation for record in records}
                self._first_in[oyster.keyframe] += [key] * oyster.is_counted
                for number in oyster.keyframes if oyster.is_counted else ():
                    self._held_in[number].append(key)

    def plots(self, keyframes: Sequence[int]) -> Iterator[NewPlot]:
        """Of one segment. Each of the model's oysters goes to one plot."""
        footprints = {number: self.view(number).footprint() for number in keyframes}
        territories = self._territories({n: _moved(shape, self.poses[n]) for n, shape in footprints.items()})
        owned = self._owners(territories, [key for number in keyframes for key in self._first_in[number]])
        for number, territory in territories.items():
            view, keys = self.view(number), owned[number]
            count = round(len(keys) / OYSTERS_IN_PLOT) if len(keyframes) > 1 or len(keys) > _MOST_IN_QUADRAT else 1
            if self.dive.graph.is_scaled and not self.dive.quadrats:
                count = max(count, math.ceil(territory.area / _LARGEST_M2))
            pieces = _split(_moved(territory, self.poses[number].inverse), max(count, 1))
            places = np.asarray(shapely.points(pairs(np.array([self._place(key, number) for key in keys], complex))))
            homes = shapely.distance(places[:, None], pieces).argmin(axis=1).tolist()
            for index, piece in enumerate(pieces):
                inside = {key for key, home in zip(keys, homes, strict=True) if home == index}
                yield self.plot(number, piece, piece.area / footprints[number].area * view.rectifier.area, inside)

    def plot(self, number: int, piece: BaseGeometry, pixels: float, inside: set[int]) -> NewPlot:
        """`piece` lies in a keyframe's rectified view. The oysters around it come along, and do not count."""
        view, outlines = self.view(number), self._outlines(number)
        region = shapely.transform(shapely.segmentize(piece, 8), lambda points: view.recorded(as_complex(points)))
        region = shapely.make_valid(region).simplify(max(view.frame.size) / 2000)
        left, top, right, bottom = view.window(region)
        # With those that the model found only in other frames, or the reviewer would add them a second time.
        keys = list({*outlines, *self._held_in[number]})
        places = view.recorded(np.array([self._place(key, number) for key in keys], complex)).tolist()
        near = {key for key, (x, y) in zip(keys, places, strict=True) if left <= x <= right and top <= y <= bottom}
        oysters = [self._oyster(key, number, key in inside) for key in sorted(inside | near)]
        return NewPlot(number, view.frame.name, region, pixels, len(inside), oysters)

    def held_in(self, number: int) -> set[int]:
        """The oysters that lie at least half inside a keyframe, whether the model found them there or in another."""
        seen = {key: self._observations[key].get(number) for key in (*self._outlines(number), *self._held_in[number])}
        return {key for key, observation in seen.items() if not observation or observation.inside}

    def _territories(self, footprints: dict[int, BaseGeometry]) -> dict[int, BaseGeometry]:
        """Each place goes to the chosen keyframe that shows it nearest to its middle."""
        chosen = _chosen(footprints)
        tree, territories = shapely.STRtree([footprints[number] for number in chosen]), {}
        middles = [self.poses[n].at(complex(self.view(n).rectifier.from_picture(np.array(0.5 + 0.5j)))) for n in chosen]
        for index, number in enumerate(chosen):
            own = footprint = footprints[number]
            for other in sorted(set(tree.query(footprint).tolist()) - {index}):
                apart = middles[other] - middles[index] or (other - index) * 1e-9
                side = np.array([-1j, 1j, 1 + 1j, 1 - 1j]) * apart / abs(apart) * 4 * footprint.length
                theirs = shapely.Polygon(pairs(middles[index] + apart / 2 + side)) & footprints[chosen[other]]
                own = areal(own - theirs)
            if parts := [part for part in areal(own).geoms if part.area > _SPECK * footprint.area]:
                territories[number] = shapely.MultiPolygon(parts)
        return territories

    def _owners(self, territories: dict[int, BaseGeometry], keys: Sequence[int]) -> dict[int, list[int]]:
        """Parallax shifts an oyster from frame to frame, so where a plot's own keyframe shows it comes first."""
        numbers, owned = list(territories), defaultdict(list)
        tree = shapely.STRtree(list(territories.values()))
        for key in keys:
            oyster, seen = self._oysters[key], self._observations[key]
            places = {n: self.poses[n].at(one.place) for n, one in seen.items() if n in territories and one.inside}
            holding = [n for n, at in places.items() if shapely.intersects_xy(territories[n], at.real, at.imag)]
            place, reach = shapely.Point(oyster.place.real, oyster.place.imag), self.dive.pixel_sizes[oyster.keyframe]
            for number in (holding or [numbers[index] for index in tree.query_nearest(place, reach)])[:1]:
                owned[number].append(key)
        return owned

    def _place(self, key: int, number: int) -> complex:
        seen = self._observations[key].get(number)
        return seen.place if seen else self.poses[number].inverse.at(self._oysters[key].place)

    def _oyster(self, key: int, number: int, is_inside: bool) -> Oyster:
        found, place = self._oysters[key], self._place(key, number)
        outline = self._outlines(number).get(key) or self._carried(key, number)
        return Oyster(
            key,
            outline,
            STATE_OF_CLASS.get(found.class_name, "live"),
            is_inside=is_inside,
            place=[round(place.real, 2), round(place.imag, 2)],
            length=found.length and found.length / self.dive.pixel_sizes[number],
            confidence=round(found.confidence, 3),
        )

    def _carried(self, key: int, number: int) -> list[Ring]:
        """The outline from its best view, for a keyframe in which the model missed it."""
        source = self._oysters[key].view[0]
        move = self.poses[number].inverse.after(self.poses[source])
        rings = (move(self.view(source).rectified(np.array(ring))) for ring in self._outlines(source)[key])
        return [self.view(number).recorded(ring).round(2).tolist() for ring in rings]

    def _view(self, number: int) -> View:
        return View(self.dive.store, self.dive.graph.keyframes[number])

    def _trace(self, number: int) -> dict[int, list[Ring]]:
        view = self.view(number)
        keys, traced = self.dive.store.oyster_keys(view.frame), view.traced(self.dive.store.instances(view.frame))
        return {key: traced[label] for label, key in keys.items() if key in self._oysters}


def _chosen(footprints: dict[int, BaseGeometry]) -> list[int]:
    """Keyframes far enough apart that their plots are no slivers, and then the fewest that fill the gaps."""
    numbers = [number for number, shape in footprints.items() if shape.area]
    shapes = [footprints[number] for number in numbers]
    tree, is_chosen = shapely.STRtree(shapes), np.zeros(len(numbers), bool)

    def new_share(index: int) -> float:
        near = tree.query(shapes[index])
        return (shapes[index] - shapely.union_all(tree.geometries[near[is_chosen[near]]])).area / shapes[index].area

    for index in range(len(numbers)):
        is_chosen[index] = new_share(index) > _STRIDE
    waiting = [(-1.0, int(index)) for index in np.flatnonzero(~is_chosen)]
    while waiting:  # A share only ever falls, so one that is still the largest when it is measured again is taken.
        stale, index = heapq.heappop(waiting)
        if (share := new_share(index)) > _SCRAP:
            if share < -stale:
                heapq.heappush(waiting, (-share, index))
            else:
                is_chosen[index] = True
    return [numbers[index] for index in np.flatnonzero(is_chosen)]


def _moved(shape: BaseGeometry, move: Similarity) -> BaseGeometry:
    return shapely.make_valid(shapely.transform(shape, lambda points: pairs(move(as_complex(points)))))


def _split(shape: BaseGeometry, count: int) -> list[BaseGeometry]:
    """Into pieces of equal area, by cutting across the longer side."""
    shape = areal(shape)
    if count == 1:
        return [shape]
    bounds = list(shape.bounds)
    axis = int(bounds[3] - bounds[1] > bounds[2] - bounds[0])
    low, high = bounds[axis], bounds[axis + 2]
    for _ in range(10):
        bounds[axis + 2] = cut = (low + high) / 2
        is_short = shapely.clip_by_rect(shape, *bounds).area < shape.area * (count // 2) / count
        low, high = (cut, high) if is_short else (low, cut)
    first = shapely.box(bounds[0], bounds[1], bounds[2], bounds[3])
    return _split(shape & first, count // 2) + _split(shape - first, count - count // 2)
