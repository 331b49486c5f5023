"""One video file: how long it really is, and its frames with their times, also where it is damaged."""

import bisect
import logging
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, dropwhile, islice, pairwise
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.error import FFmpegError, InvalidDataError
from av.stream import Disposition

from ...shared.errors import UserError
from .pixels import Size
from .scaling import resized

log = logging.getLogger(__name__)
_BARE_STREAMS = ("h264", "hevc")  # Video without a container, as a Raspberry Pi writes it: no times and no index.
_ASSUMED_RATE = 25  # FFmpeg's, for a bare stream that states none.
INSTANT = 1e-4  # Seconds. Times closer than this are the same frame's.
# Cameras write tags that are not UTF-8. PyAV 19 takes them unasked, but Python 3.11 has only 18.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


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
        if self._picture.interlaced_frame:  # Odd and even rows were filmed at different moments, so one set is taken.
            field = self._picture.reformat(format=format).to_ndarray()[::2]
            pixels = resized(field, size[1], size[0])
        else:
            pixels = self._picture.reformat(*size, format, interpolation="AREA").to_ndarray()
        return np.ascontiguousarray(np.rot90(pixels, round(self._picture.rotation / 90)))


@dataclass(frozen=True, eq=False)
class _Index:
    """Where the frames of a bare stream lie."""

    offsets: list[int]  # Of each frame in the file, and of the file's end.
    keyframes: list[int]
    step: int  # Ticks from one frame to the next.

    def packets(self, path: Path, stamp: int) -> Iterator[Any]:
        """From the last keyframe at or before `stamp`."""
        first = self.keyframes[max(bisect.bisect(self.keyframes, stamp // self.step) - 1, 0)]
        with path.open("rb") as file:
            file.seek(self.offsets[first])
            for number, (start, end) in enumerate(pairwise(islice(self.offsets, first, None)), first):
                packet = av.Packet(end - start)
                packet.update(file.read(end - start))
                packet.pts, packet.is_keyframe = number * self.step, number == first
                yield packet


@dataclass(frozen=True)
class Chapter:
    path: Path
    start: float  # Seconds from the start of the dive.
    duration: float  # Of what can be read, which in a cut-off file is less than it claims.
    first_stamp: int
    keyframe_gap: float
    index: _Index | None = None


@contextmanager
def _opened(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        with av.open(str(path.absolute()), **_ANY_TAGS) as container:
            assert isinstance(container, InputContainer)
            # The largest: cameras also store previews and cover pictures as video streams.
            streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
            if not (streams := [stream for stream in streams if stream.codec_context]):
                raise UserError(f"{path} has no picture that can be decoded. Check that it plays.")
            yield container, max(streams, key=lambda s: s.codec_context.width * s.codec_context.height)
    except FFmpegError as error:
        raise UserError(
            f"{path} cannot be read as video ({error.strerror}). Copy it again; if the recording was cut off, "
            "put the card back in the camera, which repairs the file."
        ) from error


def _packets(container: InputContainer, stream: av.VideoStream) -> Iterator[Any]:
    try:
        yield from (packet for packet in container.demux(stream) if packet.size and _stamp(packet) is not None)
    except (InvalidDataError, EOFError):
        return  # The file is cut off here, which `measure` tells the user.


def _stamp(item: Any) -> int:
    return item.dts if item.pts is None else item.pts


def claimed_length_and_size(path: Path) -> tuple[float, Size]:
    """By the header alone. The length is 0 where it has none."""
    with _opened(path) as (container, stream):
        return (container.duration or 0) / av.time_base, Size(stream.codec_context.height, stream.codec_context.width)


def _measure_bare_stream(path: Path, start: float, container: InputContainer, stream: av.VideoStream) -> Chapter:
    packets = [(packet.pos or 0, packet.is_keyframe) for packet in container.demux(stream) if packet.size]
    if not (keyframes := [number for number, (_, is_key) in enumerate(packets) if is_key]):
        raise UserError(f"{path} holds no frames. Copy it again or leave it out.")
    rate = float(stream.guessed_rate or _ASSUMED_RATE)
    if rate == _ASSUMED_RATE:
        log.warning(
            f"{path} is read at {_ASSUMED_RATE} frames a second, which such files may not state. If it was filmed at "
            "another rate, wrap it first: ffmpeg -r RATE -i FILE -c copy FILE.mp4"
        )
    offsets = [*(offset for offset, _ in packets), path.stat().st_size]
    index = _Index(offsets, keyframes, round(1 / rate / float(stream.time_base or 0)))
    return Chapter(path, start, len(packets) / rate, 0, float(np.diff([*keyframes, len(packets)]).max()) / rate, index)


def measure(path: Path, start: float) -> Chapter:
    """Times come from the packets: the header of a recording that was cut off has none, or wrong ones."""
    with _opened(path) as (container, stream):
        if container.format.name in _BARE_STREAMS:
            return _measure_bare_stream(path, start, container, stream)
        tick = float(stream.time_base or 0)
        opening = [(_stamp(p), p.is_keyframe, p.is_discard) for p in islice(_packets(container, stream), 600)]
        if not (shown := [stamp for stamp, _, discarded in opening if not discarded]):
            raise UserError(f"{path} holds no frames. Copy it again or leave it out.")
        first = min(shown)
        gap = np.diff([stamp for stamp, is_key, _ in opening if is_key] + [max(shown)]).max(initial=0) * tick
        claimed = stream.duration * tick if stream.duration else (container.duration or 0) / av.time_base
        last = None
        for stamp in (first + round(max(claimed - 1, 0) / tick), first):  # The last one stored is not the last shown.
            if last is None:
                container.seek(stamp, stream=stream)
                last = max((_stamp(p) + (p.duration or 1) for p in _packets(container, stream)), default=None)
        duration = ((last or max(shown) + 1) - first) * tick
        if duration < claimed - 1 - (0 if stream.duration else first * tick):
            log.warning(f"{path} is cut off: {duration:.0f} of its {claimed:.0f} s can be read.")
        return Chapter(path, start, duration, first, float(gap))


class _Reader:
    def __init__(self, chapter: Chapter, container: InputContainer, stream: av.VideoStream) -> None:
        self.chapter, self.container, self.stream = chapter, container, stream
        self.tick = float(stream.time_base or 0)
        self.damaged = 0
        # These are searched by decoding time, which is earlier, and a seek may land between keyframes.
        self.seeks_roughly = container.format.name in ("mpegts", "avi")
        # These stamp frames in the order that they are stored, which with B-frames is not the order of showing.
        self.stamps_in_turn = container.format.name in ("avi", *_BARE_STREAMS) and stream.name in _BARE_STREAMS

    def frames_from(self, time: float) -> Iterator[Frame]:
        frames = self._decode(self._packets_before(time))
        return (frame for frame in frames if frame.time > time - INSTANT)

    def frames_at(self, times: Sequence[float]) -> Iterator[Frame]:
        frames: Iterator[Frame] = iter(())
        reached = -math.inf
        for time in times:
            if time < reached + INSTANT:
                continue
            if time - reached > self.chapter.keyframe_gap / 2:
                frames = self.frames_from(time)
            if frame := next((frame for frame in frames if frame.time > time - INSTANT), None):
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
        if self.chapter.index:
            return self.chapter.index.packets(self.chapter.path, wanted)
        stamp, earliest = wanted, self.chapter.first_stamp
        if self.seeks_roughly:
            earliest = max(earliest - round(1 / self.tick), min(earliest, 0))
        while True:
            self.container.seek(max(stamp, earliest), stream=self.stream)
            packets = _packets(self.container, self.stream)
            if self.seeks_roughly and stamp > earliest:
                packets = dropwhile(lambda packet: not packet.is_keyframe, packets)
            first = next(packets, None)
            if stamp <= earliest or (first and _stamp(first) <= wanted):
                return chain([first] if first else [], packets)
            # The index goes by decoding order, in which a keyframe can come before frames that are shown earlier.
            stamp -= max(wanted - stamp, round(0.25 / self.tick), 1)

    def _decode(self, packets: Iterable[Any]) -> Iterator[Frame]:
        aspect = float(self.stream.sample_aspect_ratio or 1)
        waiting: deque[int] = deque()
        self.stream.codec_context.flush_buffers()
        for packet in chain(packets, [None]):  # None draws out the frames that the decoder still holds.
            try:
                pictures = self.stream.codec_context.decode(packet)
            except InvalidDataError:
                self.damaged += 1
                continue
            if packet and self.stamps_in_turn:
                waiting.append(_stamp(packet))
            for picture in pictures:
                elapsed = ((waiting.popleft() if waiting else _stamp(picture)) - self.chapter.first_stamp) * self.tick
                yield Frame(self.chapter.start + elapsed, picture, aspect)


@contextmanager
def reading(chapter: Chapter, threads: bool = False) -> Iterator[_Reader]:
    with _opened(chapter.path) as (container, stream):
        stream.codec_context.thread_type = "AUTO" if threads else "NONE"
        reader = _Reader(chapter, container, stream)
        yield reader
        if reader.damaged:
            log.warning(f"{chapter.path}: passed over {reader.damaged} damaged frames.")
