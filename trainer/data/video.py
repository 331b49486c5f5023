"""Dives: recordings of one file or several chapters, on one clock."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...shared.errors import UserError
from .decoding import INSTANT, Chapter, Frame, measure, reading
from .folders import located, name_images, source_files

log = logging.getLogger(__name__)
VIDEO_SUFFIXES = frozenset({".mp4", ".mov", ".mkv", ".m4v", ".webm"})
# GOPR0294, GP010294, GP020294 are one recording, as are GX010294, GX020294 on newer cameras.
_GOPRO_CHAPTER = re.compile(r"G(?:OPR|(?P<codec>[PHX])(?P<chapter>\d\d))(?P<recording>\d{4})", re.IGNORECASE)


@dataclass(frozen=True)
class Dive:
    name: str
    chapters: tuple[Chapter, ...]

    @property
    def duration(self) -> float:
        return self.chapters[-1].start + self.chapters[-1].duration

    def span(self, start: float | None, end: float | None) -> tuple[float, float]:
        """The part from `start` to `end` that exists. A negative `end` counts back from the end of the dive."""
        last = self.duration if end is None else self.duration + end if end < 0 else min(end, self.duration)
        return max(start or 0, 0), last

    def frames(self, start: float | None = None, end: float | None = None) -> Iterator[Frame]:
        """Every frame from `start` up to `end`, in constant memory."""
        first, last = self.span(start, end)
        for chapter in self.chapters:
            if chapter.start < last and first < chapter.start + chapter.duration:
                with reading(chapter, threads=True) as reader:
                    for frame in reader.frames_from(first):
                        if frame.time > last - INSTANT:
                            break
                        yield frame

    def frames_at(self, times: Sequence[float], keyframes: bool = False) -> Iterator[Frame]:
        """The first frame from each of the rising `times`, or the keyframe before it, which is far quicker to reach.

        A frame that answers for several times comes once.
        """
        for chapter in self.chapters:
            if own := [time for time in times if 0 <= time - chapter.start + INSTANT < chapter.duration]:
                with reading(chapter) as reader:
                    yield from reader.keyframes_at(own) if keyframes else reader.frames_at(own)


def frame_stem(dive: str, time: float) -> str:
    """A file name that says where in a dive its frame is."""
    seconds, thousandths = divmod(round(time * 1000), 1000)
    return f"{dive}-{seconds // 3600:02d}h{seconds // 60 % 60:02d}m{seconds % 60:02d}s{thousandths:03d}"


def find_videos(source: Path) -> list[Path]:
    """The file itself or the videos below a folder, with chapters in order. Empty if it is something else."""
    if not source.exists():
        raise UserError(f"{source} does not exist. Check the path.")
    files = source_files(source) if source.is_dir() else [source]
    videos = (path for path in files if path.suffix.lower() in VIDEO_SUFFIXES)
    return [path for chapters in _recordings(videos) for path in chapters]


def open_dives(sources: Iterable[Path]) -> list[Dive]:
    """The dives among video files and folders of them. Chapters of one GoPro recording make one dive."""
    videos: dict[Path, None] = {}
    for source in sources:
        if not (found := find_videos(source)):
            raise UserError(f"{source} is no video and holds none. Give {', '.join(sorted(VIDEO_SUFFIXES))} files.")
        videos |= dict.fromkeys(map(located, found))
    recordings = {paths[0]: paths for paths in _recordings(videos)}
    dives = []
    for name, first in name_images(list(recordings)).items():
        chapters: list[Chapter] = []
        for path in recordings[first]:
            try:
                chapters.append(measure(path, start=sum(chapter.duration for chapter in chapters)))
            except UserError as error:
                if not chapters or path != recordings[first][-1]:
                    raise
                # A flat battery spoils the last chapter, and none before it.
                log.warning(f"the last chapter of {name} is left out. {error}")
        dives.append(Dive(name, tuple(chapters)))
    return dives


def _recordings(videos: Iterable[Path]) -> list[list[Path]]:
    chapters: dict[object, list[tuple[int, Path]]] = {}
    for path in videos:
        match = _GOPRO_CHAPTER.fullmatch(path.stem.upper())
        key = (path.parent, path.suffix.lower(), match["codec"] or "P", match["recording"]) if match else path
        chapters.setdefault(key, []).append((int(match["chapter"] or 0) if match else 0, path))
    return [[path for _, path in sorted(group)] for group in chapters.values()]
