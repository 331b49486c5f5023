"""Following the camera over the seabed, and keeping a keyframe whenever it shows new ground."""

from collections.abc import Sequence

import numpy as np

from ...data.quality import FrameQuality
from ..camera.geometry import Similarity, values_at
from ..camera.rectifier import SIDE
from ..camera.telemetry import Altitudes
from ..footage import Footage, Photos, Shot
from ..progress import stage
from ..store.dives import BLURRED, COUNTED, FEATURELESS, NO_ALTITUDE, REPEAT, UNPLACED, DiveStore, TrackedFrame
from .keyframe_map import NEIGHBOURS, Candidate, KeyframeMap, Localisation
from .registration import register

_NEW_GROUND = 0.3  # The share of a frame that makes it a keyframe,
_SLIPPING = 0.07  # and the share of that which may pass out of view unsurveyed, at the side or where the camera turns.
# A tilted camera's footprint flares, and leaves notches between keyframes. To keep those to this share of the strip,
# keyframes come closer together, as long as they stay within a number and a rate that the model can keep up with.
_NOTCHES = 0.012
_ALLOWANCES = (30, 1.2), (42, 0.4)  # A number and a rate a second. The second pair holds in a long dive.
_LEAST_OVERLAP = 0.55  # With the nearest keyframe.
_WEAK = 35  # Matching features. With fewer, the view has changed too much to follow oysters any further.
_BLUR = 0.6  # Of the usual focus and the usual fine detail.
_LEAST_SEEN = 0.04  # Of the rectified view.
_MEMORY = 41  # Frames that say what is usual.
_PATIENCE, _LOST_RUN = 4, 4  # After so many misses in a row, one frame in so many is tried.


def track(dive: Footage, store: DiveStore, altitudes: Altitudes | None, separate: bool) -> None:
    """Fill the store's keyframes, links and frames. With `separate`, no photo is taken to overlap another."""
    if store.note("tracked"):
        return
    tracker = _Tracker(dive, store, altitudes, separate and isinstance(dive, Photos))
    unit = "photo" if isinstance(dive, Photos) else "s"
    with stage(dive.name, "following the camera", dive.end - dive.start, unit) as reached:
        for run in dive.runs(after=tracker.time):
            tracker.advance(run)
            reached(run[-1].time - dive.start)
    tracker.keep_pending()
    tracker.save()
    store.keep_note("tracked", True)


class _Tracker:
    def __init__(self, dive: Footage, store: DiveStore, altitudes: Altitudes | None, separate: bool) -> None:
        self.store, self.altitudes, self.separate = store, altitudes, separate
        self.are_photos = isinstance(dive, Photos)
        self.map = KeyframeMap(store)
        self.keyframes = self.map.keyframes
        self.pending: Localisation | None = None  # The shot that has reached furthest beyond the keyframes.
        self.slipped = 0.0  # New ground, in frames, that only the pending shots before it showed.
        self.seed: Candidate | None = None  # A shot that starts a segment if the next one registers with it.
        state = store.note("tracker") or {"time": -1, "reference": None, "place": [0, 0], "misses": 0, "usual": None}
        self.time, self.reference, self.misses = state["time"], state["reference"], state["misses"]
        self.place = complex(*state["place"])
        looks = (FrameQuality.of(shot.grey()) for shot in dive.samples())
        self.usual = state["usual"] or [(look.focus, look.fine) for look in looks if not look.is_featureless] * 3
        self.saved = len(self.keyframes), self.time

    def advance(self, run: Sequence[Shot]) -> None:
        self._follow([Candidate(shot, self.store.camera) for shot in run])
        self.time = run[-1].time
        # Shots that are held in memory cannot be resumed from.
        if not (self.pending or self.seed) and (len(self.keyframes) > self.saved[0] or self.time > self.saved[1] + 5):
            self.save()

    def save(self) -> None:
        state = {name: getattr(self, name) for name in ("time", "reference", "misses", "usual")}
        self.store.keep_note("tracker", state | {"place": [self.place.real, self.place.imag]})
        self.saved = len(self.keyframes), self.time

    def keep_pending(self) -> None:
        if self.pending:
            self._keep(self.pending)

    def _follow(self, run: Sequence[Candidate]) -> None:
        """Look at a run's last shot, and at those before it only if that one is spoilt or too far on."""
        last = run[-1]
        flaw = self._flaw(last)
        located = None if flaw else self._locate(last)
        shortest = 1 if self.misses < _PATIENCE else _LOST_RUN
        if len(run) > shortest and not (located and self._is_near(located)):
            self._follow(run[: len(run) // 2])
            self._follow(run[len(run) // 2 :])
            return
        if flaw in (None, BLURRED):
            self.usual = [*self.usual[1 - _MEMORY :], (last.look.focus, last.look.fine)]
        self.store.add_frame(TrackedFrame(last.shot.time, last.shot.name, len(run), flaw or UNPLACED))
        if not flaw and not located:
            located = self._recover(last)
        self.misses = 0 if located else self.misses + 1
        if located:
            self._accept(located)
        else:
            self.keep_pending()

    def _is_near(self, located: Localisation) -> bool:
        least_overlap = _LEAST_OVERLAP if located.match.support > _WEAK else 0.8
        return located.overlap > least_overlap and located.novelty < 1.6 * self._stride(located)

    def _flaw(self, candidate: Candidate) -> str | None:
        if self.altitudes and self._altitude(candidate) is None:
            return NO_ALTITUDE
        if candidate.look.is_featureless or candidate.rectifier.area < _LEAST_SEEN * SIDE**2:
            return FEATURELESS
        sharpness = candidate.look.focus, candidate.look.fine
        return BLURRED if self.usual and np.all(sharpness < _BLUR * np.median(self.usual, axis=0)) else None

    def _locate(self, candidate: Candidate) -> Localisation | None:
        if self.reference is None or self.separate:
            return None
        nearby = self.map.nearest(self.place, NEIGHBOURS if self.misses else 3)
        for number in dict.fromkeys([self.reference, *nearby]):
            if located := self.map.localise(candidate, number):
                return self.map.improved(located)
        return None

    def _recover(self, candidate: Candidate) -> Localisation | None:
        """For a shot that fits no keyframe: try the shot before it, and else start a segment."""
        if self.pending:
            self.keep_pending()
            if located := self._locate(candidate):
                return located
        if self.are_photos:
            self._start_segment(candidate)
            return None
        seed, self.seed = self.seed, candidate
        if seed and register(candidate.image, seed.image):
            return self.map.localise(candidate, self._start_segment(seed))
        return None

    def _accept(self, located: Localisation) -> None:
        slipping, tolerance = self._slipping(located), _SLIPPING * self._stride(located)
        if self.slipped + slipping > tolerance:
            self.keep_pending()
            located, slipping = self._locate(located.candidate) or located, 0
        self.seed, self.reference, self.place = None, located.reference, self.map.centre(located)
        self._record(located.candidate, REPEAT, located.reference, located.match.similarity)
        is_weak = located.match.support < _WEAK and located.overlap < 0.9
        if located.novelty > self._stride(located) or located.overlap < _LEAST_OVERLAP or is_weak:
            self._keep(located)
        elif located.novelty > (self.pending.novelty if self.pending else tolerance):
            self.pending, self.slipped = located, self.slipped + slipping

    def _slipping(self, located: Localisation) -> float:
        """How much of the pending shot's new ground, in frames, is out of view by now."""
        if not self.pending:
            return 0
        points = self.map.pose(located).inverse.after(self.map.pose(self.pending))(self.pending.new_ground)
        return self.pending.novelty * (1 - values_at(located.candidate.rectifier.counted, points).mean())

    def _stride(self, located: Localisation) -> float:
        """The share of new ground that makes a keyframe."""
        elapsed = located.candidate.shot.time - self.keyframes[0].time
        if len(self.keyframes) > min(number + rate * elapsed for number, rate in _ALLOWANCES):
            return _NEW_GROUND
        return float(np.clip(_NOTCHES / (located.candidate.rectifier.flare + 1e-6), _NEW_GROUND / 5, _NEW_GROUND))

    def _keep(self, located: Localisation) -> None:
        self._go_on_from(self.map.keep(located, self._altitude(located.candidate)), located.candidate)

    def _start_segment(self, candidate: Candidate) -> int:
        """It is put where the camera was lost, so that the keyframes from before are its neighbours."""
        number = self.map.start_segment(candidate, self.place, self._altitude(candidate))
        self._go_on_from(number, candidate)
        return number

    def _go_on_from(self, keyframe: int, candidate: Candidate) -> None:
        self.reference, self.place = keyframe, complex(self.map.centres[keyframe])
        self.pending, self.slipped = None, 0
        self._record(candidate, COUNTED, keyframe, Similarity())

    def _altitude(self, candidate: Candidate) -> float | None:
        return self.altitudes.at(candidate.shot.time) if self.altitudes else None

    def _record(self, candidate: Candidate, status: str, number: int, placing: Similarity) -> None:
        self.store.place_frame(candidate.shot.time, status, number, placing)
