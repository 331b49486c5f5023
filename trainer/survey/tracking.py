"""Following the camera over the seabed, and keeping a keyframe whenever it shows new ground."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from tqdm import tqdm

from ..data.quality import Look
from .camera import SIDE, Plan, values_at
from .footage import Footage, Photos, Shot
from .logbook import Keyframe, Logbook
from .registration import Match, Sight, Similarity, register
from .telemetry import Altitudes

COUNTED, REPEAT = "counted", "repeat"
BLURRED, FEATURELESS, UNPLACED, NO_ALTITUDE = SKIPPED = "blurred", "featureless", "unplaced", "no altitude"
_NEW_GROUND = 0.3  # The share of a frame that makes it a keyframe,
_SLIPPING = 0.07  # and the share of that which may pass out of view unsurveyed, at the side or where the camera turns.
# A tilted camera's footprint flares, and leaves notches between keyframes. To keep those to this share of the strip,
# keyframes come closer together, as long as they stay within a number and a rate that the model can keep up with.
_NOTCHES = 0.012
_ALLOWANCE, _EACH_SECOND = 30, 1.2
_LEAST_OVERLAP = 0.55  # With the nearest keyframe.
_WEAK = 35  # Matching features. With fewer, the view has changed too much to follow oysters any further.
_BLUR = 0.6  # Of the usual focus and the usual fine detail.
_MEMORY = 41  # Frames that say what is usual.
_PATIENCE, _LOST_RUN = 4, 4  # After so many misses in a row, one frame in so many is tried.
_NEIGHBOURS = 6
_SLACK, _DRIFT = 0.08, 0.015  # Of a frame: how far off a pose may be, and how much further with each keyframe.


@dataclass(eq=False)
class _Candidate:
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
class _Fix:
    """Where a shot lies."""

    candidate: _Candidate
    reference: int
    match: Match
    overlap: float
    new_ground: np.ndarray  # Those of the plan's probes that no keyframe covers.

    @property
    def novelty(self) -> float:
        return len(self.new_ground) / len(self.candidate.plan.probes)


def track(dive: Footage, book: Logbook, altitudes: Altitudes | None, separate: bool) -> None:
    """Fill the logbook's keyframes, links and looks. With `separate`, no photo is taken to overlap another."""
    if book.note("tracked"):
        return
    tracker = _Tracker(dive, book, altitudes, separate and isinstance(dive, Photos))
    unit = "photo" if isinstance(dive, Photos) else "s"
    with tqdm(
        total=round(dive.end - dive.start),
        desc=f"{dive.name}: following the camera",
        unit=unit,
        leave=False,
        disable=None,
    ) as bar:
        for run in dive.runs(after=tracker.time):
            tracker.advance(run)
            bar.update(int(run[-1].time - dive.start) - bar.n)
    tracker.keep_pending()
    tracker.save()
    book.keep_note("tracked", True)


class _Tracker:
    def __init__(self, dive: Footage, book: Logbook, altitudes: Altitudes | None, separate: bool) -> None:
        self.book, self.altitudes, self.separate = book, altitudes, separate
        self.are_photos = isinstance(dive, Photos)
        self.keyframes = book.keyframes()
        self.centres = np.array([frame.pose.at(book.plan(frame).centre) for frame in self.keyframes], complex)
        self.sights: dict[int, Sight] = {}  # Of the keyframes that were used last, with their features.
        self.pending: _Fix | None = None  # The shot that has reached furthest beyond the keyframes.
        self.slipped = 0.0  # New ground, in frames, that only the pending shots before it showed.
        self.seed: _Candidate | None = None  # A shot that starts a segment if the next one registers with it.
        state = book.note("tracker") or {"time": -1, "reference": None, "place": [0, 0], "misses": 0, "usual": None}
        self.time, self.reference, self.misses = state["time"], state["reference"], state["misses"]
        self.place = complex(*state["place"])
        looks = (Look.at(shot.grey()) for shot in dive.samples())
        self.usual = state["usual"] or [(look.focus, look.fine) for look in looks if not look.is_featureless] * 3
        self.saved = len(self.keyframes), self.time

    def advance(self, run: Sequence[Shot]) -> None:
        self._follow([_Candidate(shot, self.book.camera.plan(shot.size)) for shot in run])
        self.time = run[-1].time
        # Shots that are held in memory cannot be resumed from.
        if not (self.pending or self.seed) and (len(self.keyframes) > self.saved[0] or self.time > self.saved[1] + 5):
            self.save()

    def save(self) -> None:
        state = {name: getattr(self, name) for name in ("time", "reference", "misses", "usual")}
        self.book.keep_note("tracker", state | {"place": [self.place.real, self.place.imag]})
        self.saved = len(self.keyframes), self.time

    def keep_pending(self) -> None:
        if self.pending:
            self._keep(self.pending)

    def _follow(self, run: Sequence[_Candidate]) -> None:
        """Look at a run's last shot, and at those before it only if that one is spoilt or too far on."""
        last = run[-1]
        flaw = self._flaw(last)
        fix = None if flaw else self._locate(last)
        shortest = 1 if self.misses < _PATIENCE else _LOST_RUN
        if len(run) > shortest and not (fix and self._is_near(fix)):
            self._follow(run[: len(run) // 2])
            self._follow(run[len(run) // 2 :])
            return
        if flaw in (None, BLURRED):
            self.usual = [*self.usual[1 - _MEMORY :], (last.look.focus, last.look.fine)]
        self.book.add("looks", last.shot.time, last.shot.name, len(run), flaw or UNPLACED, None, None, None)
        if not flaw and not fix:
            fix = self._recover(last)
        self.misses = 0 if fix else self.misses + 1
        if fix:
            self._accept(fix)
        else:
            self.keep_pending()

    def _is_near(self, fix: _Fix) -> bool:
        least_overlap = _LEAST_OVERLAP if fix.match.support > _WEAK else 0.8
        return fix.overlap > least_overlap and fix.novelty < 1.6 * self._stride(fix)

    def _flaw(self, candidate: _Candidate) -> str | None:
        if self.altitudes and self.altitudes.at(candidate.shot.time) is None:
            return NO_ALTITUDE
        if candidate.look.is_featureless:
            return FEATURELESS
        sharpness = candidate.look.focus, candidate.look.fine
        return BLURRED if self.usual and np.all(sharpness < _BLUR * np.median(self.usual, axis=0)) else None

    def _locate(self, candidate: _Candidate) -> _Fix | None:
        if self.reference is None or self.separate:
            return None
        nearby = self._nearest(self.place, _NEIGHBOURS if self.misses else 3)
        for number in dict.fromkeys([self.reference, *nearby]):
            if fix := self._fix(candidate, number):
                # Going back over known ground, another keyframe takes over.
                nearest = next(iter(self._nearest(self._centre(fix), 1, self.keyframes[number].segment)), number)
                better = self._fix(candidate, nearest) if nearest != number else None
                return better if better and self._agrees(fix, nearest, better.match) else fix
        return None

    def _recover(self, candidate: _Candidate) -> _Fix | None:
        """For a shot that fits no keyframe: try the shot before it, and else start a segment."""
        if self.pending:
            self.keep_pending()
            if fix := self._locate(candidate):
                return fix
        if self.are_photos:
            self._start_segment(candidate)
            return None
        seed, self.seed = self.seed, candidate
        if seed and register(candidate.sight, seed.sight):
            return self._fix(candidate, self._start_segment(seed))
        return None

    def _accept(self, fix: _Fix) -> None:
        slipping, tolerance = self._slipping(fix), _SLIPPING * self._stride(fix)
        if self.slipped + slipping > tolerance:
            self.keep_pending()
            fix, slipping = self._locate(fix.candidate) or fix, 0
        self.seed, self.reference, self.place = None, fix.reference, self._centre(fix)
        self._record(fix.candidate, REPEAT, fix.reference, fix.match.similarity)
        is_weak = fix.match.support < _WEAK and fix.overlap < 0.9
        if fix.novelty > self._stride(fix) or fix.overlap < _LEAST_OVERLAP or is_weak:
            self._keep(fix)
        elif fix.novelty > (self.pending.novelty if self.pending else tolerance):
            self.pending, self.slipped = fix, self.slipped + slipping

    def _slipping(self, fix: _Fix) -> float:
        """How much of the pending shot's new ground, in frames, is out of view by now."""
        if not self.pending:
            return 0
        points = self._pose(fix).inverse.after(self._pose(self.pending))(self.pending.new_ground)
        return self.pending.novelty * (1 - values_at(fix.candidate.plan.counted, points).mean())

    def _stride(self, fix: _Fix) -> float:
        """The share of new ground that makes a keyframe."""
        if len(self.keyframes) > _ALLOWANCE + _EACH_SECOND * (fix.candidate.shot.time - self.keyframes[0].time):
            return _NEW_GROUND
        return float(np.clip(_NOTCHES / (fix.candidate.plan.flare + 1e-6), _NEW_GROUND / 5, _NEW_GROUND))

    def _fix(self, candidate: _Candidate, number: int) -> _Fix | None:
        if not (match := register(candidate.sight, self._sight(number))):
            return None
        reference = self.keyframes[number]
        pose = reference.pose.after(match.similarity)
        probes = pose(candidate.plan.probes)
        others = self._nearest(pose.at(candidate.plan.centre), 4 * _NEIGHBOURS, reference.segment)
        known = [self._covers(other, probes) for other in (number, *others)]
        # Coming down, the keyframe covers all of a shot, and the shot less and less of the keyframe.
        overlap = known[0].mean() * min(abs(match.similarity.factor) ** 2, 1)
        return _Fix(candidate, number, match, overlap, candidate.plan.probes[~np.any(known, axis=0)])

    def _keep(self, fix: _Fix) -> None:
        """Make a keyframe, and tie it to its neighbours. One in another segment joins the two."""
        neighbours = self._nearest(self._centre(fix), _NEIGHBOURS)
        number = self._add(fix.candidate, self.keyframes[fix.reference].segment, self._pose(fix))
        self.book.add_link(number, fix.reference, fix.match)
        for other in neighbours:
            match = register(fix.candidate.sight, self._sight(other)) if other != fix.reference else None
            if match and self._agrees(fix, other, match):
                self.book.add_link(number, other, match)
                if self.keyframes[other].segment != self.keyframes[number].segment:
                    self._join(number, other, match.similarity)

    def _agrees(self, fix: _Fix, other: int, match: Match) -> bool:
        """Whether a second match puts a shot near where the first did. Cages and reef balls look alike."""
        ours, theirs = self.keyframes[fix.reference], self.keyframes[other]
        apart = abs(theirs.pose.after(match.similarity).at(fix.candidate.plan.centre) - self._centre(fix))
        slack = _SLACK + _DRIFT * abs(other - fix.reference)
        return ours.segment != theirs.segment or apart < slack * SIDE * abs(ours.pose.factor)

    def _start_segment(self, candidate: _Candidate) -> int:
        """It is put where the camera was lost, so that the keyframes from before are its neighbours."""
        return self._add(candidate, len(self.keyframes), Similarity(1, self.place - candidate.plan.centre))

    def _add(self, candidate: _Candidate, segment: int, pose: Similarity) -> int:
        shot, number = candidate.shot, len(self.keyframes)
        altitude = self.altitudes.at(shot.time) if self.altitudes else None
        frame = Keyframe(number, shot.name, shot.time, shot.size, altitude, segment, pose)
        self.keyframes.append(frame)
        self.reference, self.place = number, pose.at(candidate.plan.centre)
        self.pending, self.slipped = None, 0
        self.centres = np.append(self.centres, self.place)
        self.sights[number] = candidate.sight
        self._sight(number)
        self.book.put_keyframe(frame)
        self.book.add_pictures(frame, shot.rgb(), candidate.sight)
        self._record(candidate, COUNTED, number, Similarity())
        return number

    def _join(self, number: int, other: int, between: Similarity) -> None:
        """Move the whole of a keyframe's segment into the other's."""
        ours, theirs = self.keyframes[number], self.keyframes[other]
        move = theirs.pose.after(between).after(ours.pose.inverse)
        for frame in [frame for frame in self.keyframes if frame.segment == ours.segment]:
            self.keyframes[frame.id] = replace(frame, segment=theirs.segment, pose=move.after(frame.pose))
            self.centres[frame.id] = move.at(self.centres[frame.id])
            self.book.put_keyframe(self.keyframes[frame.id])
        self.place = move.at(self.place)

    def _record(self, candidate: _Candidate, status: str, number: int, placing: Similarity) -> None:
        values = status, number, *map(complex, placing), candidate.shot.time
        self.book.sql("update looks set status = ?, keyframe = ?, factor = ?, shift = ? where time = ?", values)

    def _sight(self, number: int) -> Sight:
        self.sights[number] = self.sights.pop(number, None) or self.book.sight(self.keyframes[number])
        if len(self.sights) > 2 * _NEIGHBOURS:
            del self.sights[next(iter(self.sights))]
        return self.sights[number]

    def _centre(self, fix: _Fix) -> complex:
        return self._pose(fix).at(fix.candidate.plan.centre)

    def _pose(self, fix: _Fix) -> Similarity:
        return self.keyframes[fix.reference].pose.after(fix.match.similarity)

    def _covers(self, number: int, points: np.ndarray) -> np.ndarray:
        frame = self.keyframes[number]
        return values_at(self.book.plan(frame).counted, frame.pose.inverse(points))

    def _nearest(self, place: complex, most: int, segment: int | None = None) -> list[int]:
        """Keyframes within a frame of a place. Of those that are equally near, the latest come first."""
        distances = np.abs(self.centres - place).round(3)
        order = len(distances) - 1 - np.argsort(distances[::-1], kind="stable")[: 4 * _NEIGHBOURS]
        frames = (self.keyframes[number] for number in order)
        near = (frame for frame in frames if distances[frame.id] < SIDE * abs(frame.pose.factor))
        return [frame.id for frame in near if segment in (None, frame.segment)][:most]
