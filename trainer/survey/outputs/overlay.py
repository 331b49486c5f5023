"""The dive played back with its oysters outlined and numbered."""

from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.error import FFmpegError
from PIL import Image, ImageOps

from ....shared.files import replacing
from ....shared.labels import id_colours
from ...data.pixels import Size
from ..camera.geometry import Similarity, as_complex, pairs, values_at
from ..camera.rectifier import Rectifier
from ..counted import CountedDive
from ..footage import Footage, Shot
from ..mapping.observations import observations_in, outlines
from ..progress import stage

_SIDE = 960
_RATE = 15  # Frames a second, at most. Photos are shown for a second each.
_ENCODING = {"preset": "veryfast", "crf": "28", "mbtree": "0"}  # With mbtree, each run gives other bytes.
_PALETTE = id_colours(np.arange(1, 65)).tolist()
_UNCOUNTED = 170, 170, 170


def write_overlay(path: Path, footage: Footage, dive: CountedDive) -> None:
    try:
        with replacing(path) as partial:
            _film(partial, footage, dive)
    except FFmpegError as error:
        raise OSError(f"Cannot write {path}: {error.strerror}") from error


def _film(path: Path, footage: Footage, dive: CountedDive) -> None:
    painter = Painter(dive)
    with (
        av.open(str(path.absolute()), "w") as container,  # FFmpeg would take the start of 'site:a/...' for a protocol.
        stage(dive.name, "writing the overlay video", footage.end - footage.start, "s") as reached,
    ):
        stream = container.add_stream("libx264", _RATE, options=_ENCODING)
        codec = stream.codec_context
        codec.time_base = Fraction(1, _RATE)
        size = None
        for tick, shot in _thinned(footage):
            picture = painter.paint(shot)
            if not size:
                size = codec.width, codec.height = picture.shape[1] // 2 * 2, picture.shape[0] // 2 * 2
            if picture.shape[1::-1] != size:
                picture = np.asarray(ImageOps.pad(Image.fromarray(picture), size))
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, _RATE)
            container.mux(stream.encode(frame))
            reached(tick / _RATE)
        container.mux(stream.encode())


def _thinned(footage: Footage) -> Iterator[tuple[int, Shot]]:
    last = -1
    for run in footage.runs(after=-1):
        for shot in run:
            if (tick := int((shot.time - footage.start) * _RATE + 0.02)) > last:
                last = tick
                yield tick, shot


class _Outline(NamedTuple):
    oyster: int
    is_counted: bool
    room: float
    rings: list[np.ndarray]  # On the seabed.


class Painter:
    """Outlines come from the nearest keyframes, and are carried along with the seabed."""

    def __init__(self, dive: CountedDive) -> None:
        self.store, self.graph, self.is_video = dive.store, dive.graph, dive.is_video
        self._oysters = {oyster.key: (number, oyster.is_counted) for number, oyster in enumerate(dive.oysters, 1)}
        self._outlines = lru_cache(8)(self._trace)
        self._so_far, self._furthest = np.cumsum([0, *dive.new_oysters]), -1

    def paint(self, shot: Shot) -> np.ndarray:
        picture, rectifier = shot.rgb(longest_side=_SIDE), self.store.camera.rectifier(shot.size)
        status, number, pose = self._pose_at(shot.time)
        if number is not None and self.graph.keyframes[number].name == shot.name and not self.is_video:
            rectifier = self.store.rectifier(self.graph.keyframes[number])  # A quadrat has its own.
        self.draw(picture, rectifier, pose, [] if number is None else [number, *self.graph.near(number)[:2]])
        self._furthest = max(self._furthest, -1 if number is None else number)
        state = f"skipped: {status}" if number is None else f"segment {self.graph.segments[number]}"
        _write(picture, f"{self._so_far[self._furthest + 1]} oysters   {state}", (8, len(picture) - 10), 0.6)
        return picture

    def draw(self, picture: np.ndarray, rectifier: Rectifier, pose: Similarity, keyframes: list[int]) -> None:
        if (left_out := ~rectifier.counted_in_picture(Size(*picture.shape[:2]))).any():
            cv2.copyTo(picture // 3, left_out.view(np.uint8), picture)
        found = sorted((outline for number in keyframes for outline in self._outlines(number)), key=lambda o: o.room)
        shown = {outline.oyster: outline for outline in found}.values()  # The one furthest from an edge.
        if not (rings := [ring for outline in shown for ring in outline.rings]):
            return
        # All rings at once: there are a hundred in each of tens of thousands of frames.
        places, starts = pose.inverse(np.concatenate(rings)), np.cumsum([0, *map(len, rings[:-1])])
        pixels = (pairs(rectifier.to_picture(places)).clip(-1, 2) * picture.shape[1::-1]).astype(np.int32)
        in_view = np.logical_or.reduceat(values_at(rectifier.counted, places), starts).tolist()
        placed = zip(np.split(pixels, starts[1:]), in_view, strict=True)
        for outline in shown:
            points, are_in_view = zip(*islice(placed, len(outline.rings)), strict=True)
            if any(are_in_view):
                colour = _PALETTE[outline.oyster % len(_PALETTE)] if outline.is_counted else _UNCOUNTED
                cv2.polylines(picture, points, True, colour, 1 + (max(picture.shape) > 600), cv2.LINE_AA)
                left, top, width, height = cv2.boundingRect(max(points, key=len))
                _write(picture, str(outline.oyster), (left + width // 2 - 8, top + height // 2 + 4), 0.4)

    def _pose_at(self, time: float) -> tuple[str, int | None, Similarity]:
        """The status, keyframe and pose at a time between two tracked frames."""
        *earlier, (end, _, _, status, number, factor, shift) = self.store.frames_around(time)
        if number is None:
            return status, None, Similarity()
        pose, segments = self.graph.poses[number].after(Similarity(factor, shift)), self.graph.segments
        for before in earlier:
            if before.keyframe is not None and segments[before.keyframe] == segments[number]:
                start = self.graph.poses[before.keyframe].after(Similarity(before.factor, before.shift))
                share = (end - time) / (end - before.time)
                pose = Similarity(*(now + (then - now) * share for now, then in zip(pose, start, strict=True)))
        return status, number, pose

    def _trace(self, number: int) -> list[_Outline]:
        frame, pose = self.graph.keyframes[number], self.graph.poses[number]
        instances, rectifier = self.store.instances(frame), self.store.rectifier(frame)
        keys, traced = self.store.oyster_keys(frame), []
        rooms = {seen.label: seen.room for seen in observations_in(instances, rectifier)}
        for label, _, _, contours in outlines(instances * rectifier.counted_in_picture(Size(*instances.shape))):
            if known := self._oysters.get(keys.get(label, -1)):
                rings = ((cv2.approxPolyDP(ring, 1, True)[:, 0] + 0.5) / instances.shape[::-1] for ring in contours)
                traced.append(
                    _Outline(*known, rooms[label], [pose(rectifier.from_picture(as_complex(r))) for r in rings])
                )
        return traced


def _write(picture: np.ndarray, text: str, corner: tuple[int, int], size: float) -> None:
    for shade, thickness in ((0, 3), (255, 1)):
        cv2.putText(picture, text, corner, cv2.FONT_HERSHEY_SIMPLEX, size, (shade,) * 3, thickness, cv2.LINE_AA)
