"""The one reader of video: dives, of one file or several chapters, streamed as frames with their times."""

import math
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.error import FFmpegError, InvalidDataError
from av.stream import Disposition

from ...shared.errors import UserError
from .folders import located, name_images, source_files
from .pixels import Size

VIDEO_SUFFIXES = frozenset({".mp4", ".mov", ".mkv", ".m4v", ".webm"})
# GOPR0294, GP010294, GP020294 are one recording, as are GX010294, GX020294 on newer cameras.
_GOPRO_CHAPTER = re.compile(r"G(?:OPR|(?P<codec>[PHX])(?P<chapter>\d\d))(?P<recording>\d{4})", re.IGNORECASE)
_INSTANT = 1e-4  # Seconds. Times closer than this are the same frame's.


@dataclass(frozen=True)
class Frame:
    """A decoded frame. Turning it into an array costs as much again, so that waits until it is asked for."""

    time: float  # Seconds from the start of the dive.
    _picture: av.VideoFrame
    _pixel_aspect: float

    @property
    def size(self) -> Size:
        """Upright, in square pixels."""
        size = Size(self._picture.height, round(self._picture.width * self._pixel_aspect))
        return Size(*size[::-1]) if round(self._picture.rotation / 90) % 2 else size

    def rgb(self, longest_side: int | None = None) -> np.ndarray:
        """Upright (H, W, 3) 8-bit pixels, scaled down to `longest_side` if larger."""
        return self._array("rgb24", longest_side)

    def grey(self, longest_side: int | None = None) -> np.ndarray:
        return self._array("gray", longest_side)

    def _array(self, format: str, longest_side: int | None) -> np.ndarray:
        width, height = self._picture.width * self._pixel_aspect, self._picture.height
        scale = min((longest_side or math.inf) / max(width, height), 1)
        size = max(round(width * scale), 1), max(round(height * scale), 1)
        pixels = self._picture.reformat(*size, format, interpolation="AREA").to_ndarray()
        return np.ascontiguousarray(np.rot90(pixels, round(self._picture.rotation / 90)))


@dataclass(frozen=True)
class Chapter:
    path: Path
    start: float  # Seconds from the start of the dive.
    duration: float  # Of what can be read, which in a cut-off file is less than it claims.
    first_stamp: int
    keyframe_gap: float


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
                with _reading(chapter, threads=True) as reader:
                    for frame in reader.frames_from(first):
                        if frame.time > last - _INSTANT:
                            break
                        yield frame

    def frames_at(self, times: Sequence[float], keyframes: bool = False) -> Iterator[Frame]:
        """The first frame from each of the rising `times`, or the keyframe before it, which is far quicker to reach.

        A frame that answers for several times comes once.
        """
        for chapter in self.chapters:
            if own := [time for time in times if 0 <= time - chapter.start + _INSTANT < chapter.duration]:
                with _reading(chapter) as reader:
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
                chapters.append(_measure(path, start=sum(chapter.duration for chapter in chapters)))
            except UserError as error:
                if not chapters or path != recordings[first][-1]:
                    raise
                # A flat battery spoils the last chapter, and none before it.
                print(f"warning: the last chapter of {name} is left out. {error}", file=sys.stderr)
        dives.append(Dive(name, tuple(chapters)))
    return dives


def _recordings(videos: Iterable[Path]) -> list[list[Path]]:
    chapters: dict[object, list[tuple[int, Path]]] = {}
    for path in videos:
        match = _GOPRO_CHAPTER.fullmatch(path.stem.upper())
        key = (path.parent, path.suffix.lower(), match["codec"] or "P", match["recording"]) if match else path
        chapters.setdefault(key, []).append((int(match["chapter"] or 0) if match else 0, path))
    return [[path for _, path in sorted(group)] for group in chapters.values()]


@contextmanager
def _opened(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        with av.open(str(path.absolute()), metadata_errors="replace") as container:
            assert isinstance(container, InputContainer)
            # The largest: cameras also store previews and cover pictures as video streams.
            streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
            if not (streams := [stream for stream in streams if stream.codec_context]):
                raise UserError(f"{path} has no picture that can be decoded. Check that it plays.")
            yield container, max(streams, key=lambda stream: stream.width * stream.height)
    except FFmpegError as error:
        raise UserError(
            f"{path} cannot be read as video ({error.strerror}). Copy it again; if the recording was cut off, "
            "put the card back in the camera, which repairs the file."
        ) from error


def _packets(container: InputContainer, stream: av.VideoStream) -> Iterator[Any]:
    try:
        yield from (packet for packet in container.demux(stream) if packet.size and _stamp(packet) is not None)
    except (InvalidDataError, EOFError):
        return  # The file is cut off here, which `_measure` tells the user.


def _stamp(item: Any) -> int:
    return item.dts if item.pts is None else item.pts


def _measure(path: Path, start: float) -> Chapter:
    """Times come from the packets: the header of a recording that was cut off has none, or wrong ones."""
    with _opened(path) as (container, stream):
        tick = float(stream.time_base or 0)
        opening = [(_stamp(p), p.is_keyframe, p.is_discard) for p in islice(_packets(container, stream), 600)]
        if not (shown := [stamp for stamp, _, discarded in opening if not discarded]):
            raise UserError(f"{path} holds no frames. Copy it again or leave it out.")
        first = min(shown)
        gap = np.diff([stamp for stamp, is_key, _ in opening if is_key] + [max(shown)]).max(initial=0) * tick
        claimed = stream.duration * tick if stream.duration else (container.duration or 0) / av.time_base
        last = None
        for stamp in (first + round(claimed / tick), first):
            if last is None:
                container.seek(stamp, stream=stream)
                last = max((_stamp(p) + (p.duration or 1) for p in _packets(container, stream)), default=None)
        duration = ((last or max(shown) + 1) - first) * tick
        if duration < claimed - 1 - (0 if stream.duration else first * tick):
            print(f"warning: {path} is cut off: {duration:.0f} of its {claimed:.0f} s can be read.", file=sys.stderr)
        return Chapter(path, start, duration, first, float(gap))


class _Reader:
    def __init__(self, chapter: Chapter, container: InputContainer, stream: av.VideoStream) -> None:
        self.chapter, self.container, self.stream = chapter, container, stream
        self.tick = float(stream.time_base or 0)
        self.damaged = 0

    def frames_from(self, time: float) -> Iterator[Frame]:
        frames = self._decode(self._packets_before(time))
        return (frame for frame in frames if frame.time > time - _INSTANT)

    def frames_at(self, times: Sequence[float]) -> Iterator[Frame]:
        frames: Iterator[Frame] = iter(())
        reached = -math.inf
        for time in times:
            if time < reached + _INSTANT:
                continue
            if time - reached > self.chapter.keyframe_gap / 2:
                frames = self.frames_from(time)
            if frame := next((frame for frame in frames if frame.time > time - _INSTANT), None):
                reached = frame.time
                yield frame

    def keyframes_at(self, times: Sequence[float]) -> Iterator[Frame]:
        previous = None
        for time in times:
            packet = next((packet for packet in self._packets_before(time) if packet.is_keyframe), None)
            if packet and _stamp(packet) != previous:
                previous = _stamp(packet)
                yield from self._decode([packet])

    def _packets_before(self, time: float) -> Iterator[Any]:
        """From the last keyframe at or before `time`."""
        wanted = self.chapter.first_stamp + round(max(time - self.chapter.start, 0) / self.tick)
        stamp = wanted
        while True:
            self.container.seek(max(stamp, self.chapter.first_stamp), stream=self.stream)
            packets = _packets(self.container, self.stream)
            first = next(packets, None)
            if stamp <= self.chapter.first_stamp or (first and _stamp(first) <= wanted):
                return chain([first] if first else [], packets)
            # The index goes by decoding order, in which a keyframe can come before frames that are shown earlier.
            stamp -= max(wanted - stamp, round(0.25 / self.tick), 1)

    def _decode(self, packets: Iterable[Any]) -> Iterator[Frame]:
        aspect = float(self.stream.sample_aspect_ratio or 1)
        for packet in chain(packets, [None]):  # None draws out the frames that the decoder still holds.
            try:
                pictures = self.stream.codec_context.decode(packet)
            except InvalidDataError:
                self.damaged += 1
                continue
            for picture in pictures:
                elapsed = (_stamp(picture) - self.chapter.first_stamp) * self.tick
                yield Frame(self.chapter.start + elapsed, picture, aspect)


@contextmanager
def _reading(chapter: Chapter, threads: bool = False) -> Iterator[_Reader]:
    with _opened(chapter.path) as (container, stream):
        stream.codec_context.thread_type = "AUTO" if threads else "NONE"
        reader = _Reader(chapter, container, stream)
        yield reader
        if reader.damaged:
            print(f"warning: {chapter.path}: passed over {reader.damaged} damaged frames.", file=sys.stderr)
