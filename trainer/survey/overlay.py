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
from tqdm import tqdm

from ...shared.files import replacing
from ...shared.labels import id_colours
from ..data.pixels import Size
from .camera import Plan, as_complex, pairs, values_at
from .footage import Footage, Shot
from .registration import Similarity
from .sightings import outlines
from .summary import CountedDive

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
    title, seconds = f"{dive.name}: writing the overlay video", round(footage.end - footage.start)
    with (
        av.open(str(path.absolute()), "w") as container,  # FFmpeg would take the start of 'site:a/...' for a protocol.
        tqdm(None, title, seconds, leave=False, unit="s", disable=None) as bar,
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
            bar.update(tick // _RATE - bar.n)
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
        self.book, self.layout = dive.book, dive.layout
        self._outlines = lru_cache(8)(self._trace)
        self._so_far, self._furthest = np.cumsum([0, *dive.totals.counts]), -1

    def paint(self, shot: Shot) -> np.ndarray:
        picture, plan = shot.rgb(longest_side=_SIDE), self.book.camera.plan(shot.size)
        status, number, pose = self._look(shot.time)
        self.draw(picture, plan, pose, [] if number is None else [number, *self.layout.near(number)[:2]])
        self._furthest = max(self._furthest, -1 if number is None else number)
        state = f"skipped: {status}" if number is None else f"segment {self.layout.segments[number]}"
        _write(picture, f"{self._so_far[self._furthest + 1]} oysters   {state}", (8, len(picture) - 10), 0.6)
        return picture

    def draw(self, picture: np.ndarray, plan: Plan, pose: Similarity, keyframes: list[int]) -> None:
        if (left_out := ~plan.counted_in_picture(Size(*picture.shape[:2]))).any():
            cv2.copyTo(picture // 3, left_out.view(np.uint8), picture)
        found = sorted((outline for number in keyframes for outline in self._outlines(number)), key=lambda o: o.room)
        shown = {outline.oyster: outline for outline in found}.values()  # The one furthest from an edge.
        if not (rings := [ring for outline in shown for ring in outline.rings]):
            return
        # All rings at once: there are a hundred in each of tens of thousands of frames.
        places, starts = pose.inverse(np.concatenate(rings)), np.cumsum([0, *map(len, rings[:-1])])
        pixels = (pairs(plan.to_picture(places)).clip(-1, 2) * picture.shape[1::-1]).astype(np.int32)
        in_view = np.logical_or.reduceat(values_at(plan.counted, places), starts).tolist()
        placed = zip(np.split(pixels, starts[1:]), in_view, strict=True)
        for outline in shown:
            points, are_in_view = zip(*islice(placed, len(outline.rings)), strict=True)
            if any(are_in_view):
                colour = _PALETTE[outline.oyster % len(_PALETTE)] if outline.is_counted else _UNCOUNTED
                cv2.polylines(picture, points, True, colour, 1 + (max(picture.shape) > 600), cv2.LINE_AA)
                left, top, width, height = cv2.boundingRect(max(points, key=len))
                _write(picture, str(outline.oyster), (left + width // 2 - 8, top + height // 2 + 4), 0.4)

    def _look(self, time: float) -> tuple[str, int | None, Similarity]:
        """The status, keyframe and pose at a time between two looks."""
        query = "select time, status, keyframe, factor, shift from looks where time {} limit 1"
        before, after = (
            self.book.sql(query.format(side), [time - 1e-6]).fetchone()
            for side in ("< ? order by time desc", ">= ? order by time")
        )
        end, status, number, *placing = after or before
        if number is None:
            return status, None, Similarity()
        pose, segments = self.layout.poses[number].after(Similarity(*placing)), self.layout.segments
        if before and after and before[2] is not None and segments[before[2]] == segments[number]:
            earlier = self.layout.poses[before[2]].after(Similarity(*before[3:]))
            share = (end - time) / (end - before[0])
            pose = Similarity(*(now + (then - now) * share for now, then in zip(pose, earlier, strict=True)))
        return status, number, pose

    def _trace(self, number: int) -> list[_Outline]:
        frame, pose = self.layout.keyframes[number], self.layout.poses[number]
        instances, plan = self.book.instances(frame), self.book.plan(frame)
        query = "select label, number, counted, room from sightings s join oysters on key = oyster where s.keyframe = ?"
        known = {label: tuple(rest) for label, *rest in self.book.sql(query, [number])}
        traced = []
        for label, _, _, contours in outlines(instances * plan.counted_in_picture(Size(*instances.shape))):
            if label in known:
                rings = ((cv2.approxPolyDP(ring, 1, True)[:, 0] + 0.5) / instances.shape[::-1] for ring in contours)
                traced.append(_Outline(*known[label], rings=[pose(plan.from_picture(as_complex(r))) for r in rings]))
        return traced


def _write(picture: np.ndarray, text: str, corner: tuple[int, int], size: float) -> None:
    for shade, thickness in ((0, 3), (255, 1)):
        cv2.putText(picture, text, corner, cv2.FONT_HERSHEY_SIMPLEX, size, (shade,) * 3, thickness, cv2.LINE_AA)
