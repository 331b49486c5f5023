"""Dives: recordings of one file or several chapters, on one clock."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...shared.errors import UserError
from .decoding import INSTANT, Chapter, Frame, measure, reading
from .duplicates import without_sidecars
from .folders import located, name_images, source_files
from .media import distinct_videos, nothing_in, recordings

log = logging.getLogger(__name__)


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
    """The file itself or the videos below a folder, each once, with chapters in order. Empty if there are none."""
    if not source.exists():
        raise UserError(f"{source} does not exist. Check the path.")
    return distinct_videos(without_sidecars(source_files(source) if source.is_dir() else [source])[0])


def open_dives(sources: Iterable[Path]) -> list[Dive]:
    """The dives among video files and folders of them. Chapters of one GoPro recording make one dive."""
    videos: list[Path] = []
    for source in sources:
        if not (found := find_videos(source)):
            raise nothing_in(source, "video", "Give files such as MP4, MOV or MKV, or a folder of them")
        videos += map(located, found)
    files = {paths[0]: paths for paths in recordings(distinct_videos(videos))}
    dives = []
    for name, first in name_images(list(files)).items():
        chapters: list[Chapter] = []
        for path in files[first]:
            try:
                chapters.append(measure(path, start=sum(chapter.duration for chapter in chapters)))
            except UserError as error:
                if not chapters or path != files[first][-1]:
                    raise
                # A flat battery spoils the last chapter, and none before it.
                log.warning(f"the last chapter of {name} is left out. {error}")
        dives.append(Dive(name, tuple(chapters)))
    return dives
