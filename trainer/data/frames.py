"""Sharp, different frames, spread over the footage."""

import bisect
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from tqdm import tqdm

from ...shared.errors import UserError, first_few
from ...shared.formats import FRAMES
from ...shared.outputs import OutputFolder
from .decoding import Frame
from .images import write_image
from .picking import Candidate, choose
from .quality import SIDE, FrameQuality
from .video import Dive, frame_stem, open_dives

log = logging.getLogger(__name__)
_CANDIDATES = 5  # Frames assessed for each one kept.
_BATCH = 24  # Frames that a thread reads in one go: enough to pay for opening the file, and quick to interrupt.
_Result = TypeVar("_Result")
_Entry = dict[str, Any]  # A frame in the record.


def extract_frames(
    videos: str | Path | Iterable[str | Path],
    out: str | Path,
    count: int = 200,
    start: float | None = None,
    end: float | None = None,
) -> list[Path]:
    """Write up to `count` frames into `out`. A second run resumes, and a higher count adds to the first's frames.

    `start` and `end` are seconds into each dive, and a negative `end` counts back from its end.
    """
    if count < 1:
        raise UserError(f"--count is {count}. Ask for 1 frame or more.")
    out, dives = Path(out), open_dives(map(Path, [videos] if isinstance(videos, str | Path) else videos))
    footage = _Footage(dives, start, end)
    files = {dive.name: [chapter.path.stat().st_size for chapter in dive.chapters] for dive in dives}
    identity = {"videos": sorted(files.items()), "start": start, "end": end}
    folder = OutputFolder(out, FRAMES)
    with folder.claimed(identity, counts={"count": 0}, frames=[]) as record:
        if (counts := folder.extended_counts({"count": count})) != folder.counts:
            record["frames"] = _extend(footage, record["frames"], count)
            folder.update_record(counts=counts, frames=record["frames"])

        def save(dive: int, frame: Frame) -> None:
            write_image(out / _describe(dives[dive], frame.time)["file"], frame.rgb())

        missing = [frame for frame in record["frames"] if not (out / frame["file"]).exists()]
        footage.visit(footage.moments_of(missing), save, "Writing frames")
    paths = [out / frame["file"] for frame in record["frames"]]
    if lost := [path.name for path in paths if not path.exists()]:
        log.warning(f"the footage is damaged at {first_few(lost)}, so these are left out.")
    return [path for path in paths if path.exists()]


def _extend(footage: "_Footage", listed: list[_Entry], count: int) -> list[_Entry]:
    chosen = choose(footage.candidates(count), footage.assess(footage.moments_of(listed)), count)
    if not chosen:
        raise UserError("The footage shows nothing but darkness or open water. Check the files, --start and --end.")
    return [_describe(footage.dives[frame.dive], frame.time) for frame in chosen]


def _describe(dive: Dive, time: float) -> _Entry:
    return {"file": f"{frame_stem(dive.name, time)}.jpg", "dive": dive.name, "seconds": time}


class _Footage:
    """The wanted part of each dive, laid end to end."""

    def __init__(self, dives: Sequence[Dive], start: float | None, end: float | None) -> None:
        self.dives = dives
        self.spans = [dive.span(start, end) for dive in dives]
        *self.offsets, self.length = accumulate((max(last - first, 0) for first, last in self.spans), initial=0.0)
        empty = [f"{d.name} ({d.duration:.1f} s long)" for d, (a, b) in zip(dives, self.spans, strict=True) if b <= a]
        if not self.length:
            raise UserError(f"--start and --end leave nothing of {first_few(empty)}. Widen them.")
        if empty:
            log.warning(f"--start and --end leave nothing of {first_few(empty)}.")

    def moments_of(self, entries: Iterable[_Entry]) -> list[tuple[int, float]]:
        numbers = {dive.name: number for number, dive in enumerate(self.dives)}
        return [(numbers[entry["dive"]], entry["seconds"]) for entry in entries]

    def candidates(self, count: int) -> list[Candidate]:
        """Evenly spaced frames: only keyframes where those are enough, so that hours take no longer than minutes."""
        wanted = min(max(count * _CANDIDATES, 60), round(self.length * 120) + 1)
        moments = []
        for offset in (np.arange(wanted) + 0.5) * self.length / wanted:
            dive = bisect.bisect(self.offsets, offset) - 1
            moments.append((dive, self.spans[dive][0] + offset - self.offsets[dive]))
        gap = float(np.median([chapter.keyframe_gap for dive in self.dives for chapter in dive.chapters]))
        found = self.assess(moments, keyframes=self.length > 2 * max(count, 10) * gap)
        return [frame for frame in found if self.spans[frame.dive][0] <= frame.time < self.spans[frame.dive][1]]

    def assess(self, moments: Sequence[tuple[int, float]], keyframes: bool = False) -> list[Candidate]:
        def judge(dive: int, frame: Frame) -> Candidate:
            position = (self.offsets[dive] + frame.time - self.spans[dive][0]) / self.length
            return Candidate(dive, frame.time, position, FrameQuality.of(frame.grey(SIDE)))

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
