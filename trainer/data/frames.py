"""Sharp, different frames, spread over the footage."""

import bisect
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from tqdm import tqdm

from ...shared.errors import UserError
from ...shared.files import write_json
from ...shared.outputs import claim_folder
from .images import write_image
from .quality import SIDE, Look
from .video import Dive, Frame, frame_stem, open_dives

FORMAT = 1
_CANDIDATES = 5  # Frames looked at for each one kept.
_BLURRED = 0.7  # Of the focus of the frames that show the most.
_BATCH = 24  # Frames that a thread reads in one go: enough to pay for opening the file, and quick to interrupt.
_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class _Candidate:
    dive: int
    time: float
    position: float  # Through all the footage, from 0 to 1.
    look: Look


def extract_frames(
    videos: Iterable[Path], out: Path, count: int, start: float | None = None, end: float | None = None
) -> list[Path]:
    """Write up to `count` frames into `out`. A second run resumes, and a higher count adds to the first's frames.

    `start` and `end` are seconds into each dive, and a negative `end` counts back from its end.
    """
    if count < 1:
        raise UserError(f"--count is {count}. Ask for 1 frame or more.")
    dives = open_dives(videos)
    footage = _Footage(dives, start, end)
    record_path = out / "frames.json"
    files = {dive.name: [chapter.path.stat().st_size for chapter in dive.chapters] for dive in dives}
    identity = {"videos": sorted(files.items()), "start": start, "end": end}
    record = claim_folder(record_path, FORMAT, identity, count=0, frames=[])
    if count < record["count"]:
        raise UserError(f"{out} was started with --count {record['count']}. Use that or more, or choose a new folder.")
    numbers = {dive.name: number for number, dive in enumerate(dives)}
    if count > record["count"]:
        kept = footage.look_at([(numbers[frame["dive"]], frame["seconds"]) for frame in record["frames"]])
        try:
            chosen = _choose(footage.candidates(count), kept, count)
        except UserError:
            if not kept:
                record_path.unlink()  # Leave the folder free for a run with a better --start.
            raise
        record |= {"count": count, "frames": [_describe(dives[frame.dive], frame.time) for frame in chosen]}
        write_json(record_path, record)

    def save(dive: int, frame: Frame) -> None:
        write_image(out / _describe(dives[dive], frame.time)["file"], frame.rgb())

    missing = [frame for frame in record["frames"] if not (out / frame["file"]).exists()]
    footage.visit([(numbers[frame["dive"]], frame["seconds"]) for frame in missing], save, "Writing frames")
    paths = [out / frame["file"] for frame in record["frames"]]
    if lost := [path.name for path in paths if not path.exists()]:
        print(f"warning: the footage is damaged at {', '.join(lost)}, so these are left out.", file=sys.stderr)
    return [path for path in paths if path.exists()]


def _describe(dive: Dive, time: float) -> dict[str, Any]:
    return {"file": f"{frame_stem(dive.name, time)}.jpg", "dive": dive.name, "seconds": time}


class _Footage:
    """The wanted part of each dive, laid end to end."""

    def __init__(self, dives: Sequence[Dive], start: float | None, end: float | None) -> None:
        self.dives = dives
        self.spans = [dive.span(start, end) for dive in dives]
        *self.offsets, self.length = accumulate((max(last - first, 0) for first, last in self.spans), initial=0.0)
        empty = [f"{d.name} ({d.duration:.1f} s long)" for d, (a, b) in zip(dives, self.spans, strict=True) if b <= a]
        if not self.length:
            raise UserError(f"--start and --end leave nothing of {', '.join(empty)}. Widen them.")
        if empty:
            print(f"warning: --start and --end leave nothing of {', '.join(empty)}.", file=sys.stderr)

    def candidates(self, count: int) -> list[_Candidate]:
        """Evenly spaced frames: only keyframes where those are enough, so that hours take no longer than minutes."""
        wanted = min(max(count * _CANDIDATES, 60), round(self.length * 120) + 1)
        moments = []
        for offset in (np.arange(wanted) + 0.5) * self.length / wanted:
            dive = bisect.bisect(self.offsets, offset) - 1
            moments.append((dive, self.spans[dive][0] + offset - self.offsets[dive]))
        gap = float(np.median([chapter.keyframe_gap for dive in self.dives for chapter in dive.chapters]))
        found = self.look_at(moments, keyframes=self.length > 2 * max(count, 10) * gap)
        return [frame for frame in found if self.spans[frame.dive][0] <= frame.time < self.spans[frame.dive][1]]

    def look_at(self, moments: Sequence[tuple[int, float]], keyframes: bool = False) -> list[_Candidate]:
        def judge(dive: int, frame: Frame) -> _Candidate:
            position = (self.offsets[dive] + frame.time - self.spans[dive][0]) / self.length
            return _Candidate(dive, frame.time, position, Look.at(frame.grey(SIDE)))

        return list({(c.dive, c.time): c for c in self.visit(moments, judge, "Judging frames", keyframes)}.values())

    def visit(
        self,
        moments: Sequence[tuple[int, float]],
        action: Callable[[int, Frame], _Result],
        title: str,
        keyframes: bool = False,
    ) -> list[_Result]:
        """Do something with the frame at each (dive, time), on several threads."""

        def batches() -> Iterator[tuple[int, list[float]]]:
            for dive in range(len(self.dives)):
                times = sorted(time for number, time in moments if number == dive)
                yield from ((dive, times[first : first + _BATCH]) for first in range(0, len(times), _BATCH))

        def read(batch: tuple[int, list[float]]) -> list[_Result]:
            dive, times = batch
            results = [action(dive, frame) for frame in self.dives[dive].frames_at(times, keyframes)]
            progress.update(len(times))
            return results

        progress = tqdm(total=len(moments), desc=title, unit="frame", leave=False, disable=None)
        with progress, ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
            return [result for results in pool.map(read, batches()) for result in results]


def _choose(candidates: Sequence[_Candidate], kept: Sequence[_Candidate], count: int) -> list[_Candidate]:
    """The sharpest new view of each of `count` equal stretches, then more from the widest gaps that are left."""
    usable = _usable(candidates)
    if not usable and not kept:
        raise UserError("The footage shows nothing but darkness or open water. Check the files, --start and --end.")
    selection = _Selection(kept, count)
    filled = {int(frame.position * count) for frame in kept}
    waiting = []
    for frame in sorted(usable, key=lambda frame: -frame.look.fine):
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
        print(
            f"warning: found {len(selection.frames)} of {count} frames. Of the {len(candidates)} looked at, "
            f"{len(candidates) - len(usable)} are blurred or featureless, and the rest repeat a view.",
            file=sys.stderr,
        )
    return selection.frames


def _usable(candidates: Sequence[_Candidate]) -> list[_Candidate]:
    """Blur is judged within a dive, since cameras and waters differ."""
    by_dive: dict[int, list[_Candidate]] = {}
    for frame in candidates:
        if not frame.look.is_featureless:
            by_dive.setdefault(frame.dive, []).append(frame)
    usable = []
    for frames in by_dive.values():
        richest = sorted(frames, key=lambda frame: -frame.look.coarse)[: len(frames) // 2 + 1]
        least = _BLURRED * np.median([frame.look.focus for frame in richest])
        usable += [frame for frame in frames if frame.look.focus >= least]
    return usable


class _Selection:
    """Up to `count` frames, in order of time, of which none repeats another."""

    def __init__(self, kept: Sequence[_Candidate], count: int) -> None:
        self.count = count
        self.frames: list[_Candidate] = []
        self._looks: list[Look] = []
        self._signatures: np.ndarray | None = None
        for frame in kept:
            self._add(frame)

    def offer(self, frame: _Candidate) -> bool:
        if len(self.frames) >= self.count:
            return False
        at = bisect.bisect(self.frames, frame.position, key=lambda frame: frame.position)
        rivals = [neighbour.look for neighbour in self.frames[max(at - 4, 0) : at + 4]]
        if self._signatures is not None:  # The camera may come back much later.
            rivals += [self._looks[index] for index in np.argsort(self._signatures @ frame.look.signature)[-4:]]
        if any(map(frame.look.repeats, rivals)):
            return False
        self._add(frame)
        return True

    def _add(self, frame: _Candidate) -> None:
        bisect.insort(self.frames, frame, key=lambda frame: frame.position)
        self._looks.append(frame.look)
        signature = frame.look.signature[None]
        self._signatures = signature if self._signatures is None else np.concatenate([self._signatures, signature])
