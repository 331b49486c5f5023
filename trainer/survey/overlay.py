"""The dive played back with its oysters outlined and numbered."""

from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image, ImageOps
from tqdm import tqdm

from ...shared.files import replacing
from ...shared.labels import id_colours
from ..data.pixels import Size
from .camera import Plan, as_complex, pairs, values_at
from .footage import Footage, Shot, at_most
from .registration import Similarity
from .sightings import outlines
from .summary import CountedDive

_SIDE = 960
_RATE = 15  # Frames a second, at most. Photos are shown for a second each.
_PALETTE = id_colours(np.arange(1, 65)).tolist()
_UNCOUNTED = 170, 170, 170


def write_overlay(path: Path, footage: Footage, dive: CountedDive) -> None:
    painter = Painter(dive)
    title, seconds = f"{dive.name}: writing the overlay video", round(footage.end - footage.start)
    with (
        replacing(path) as partial,
        av.open(str(partial), "w") as container,
        tqdm(None, title, seconds, leave=False, unit="s", disable=None) as bar,
    ):
        stream = container.add_stream("libx264", _RATE, options={"preset": "veryfast", "crf": "26"})
        stream.codec_context.time_base = Fraction(1, _RATE)
        size = None
        for tick, shot in _thinned(footage):
            picture = painter.paint(shot)
            if not size:
                size = stream.width, stream.height = picture.shape[1] // 2 * 2, picture.shape[0] // 2 * 2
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


class Painter:
    """Outlines come from the nearest keyframes, and are carried along with the seabed."""

    def __init__(self, dive: CountedDive) -> None:
        self.dive, self.book, self.layout = dive, dive.book, dive.layout
        self._outlines = lru_cache(8)(self._trace)
        self._so_far, self._furthest = np.cumsum([0, *dive.totals.counts]), -1

    def paint(self, shot: Shot) -> np.ndarray:
        picture, plan = at_most(shot.rgb(), _SIDE), self.book.camera.plan(shot.size)
        status, number, pose = self._look(shot.time)
        if number is None:
            self._dim(picture, plan)
        else:
            self._furthest = max(self._furthest, number)
            self.draw(picture, plan, pose, [number, *self.layout.near(number)[:2]])
        state = f"skipped: {status}" if number is None else f"segment {self.layout.segments[number]}"
        _write(picture, f"{self._so_far[self._furthest + 1]} oysters   {state}", (8, len(picture) - 10), 0.6)
        return picture

    def draw(self, picture: np.ndarray, plan: Plan, pose: Similarity, keyframes: list[int]) -> None:
        self._dim(picture, plan)
        oysters = {}
        for number in reversed(keyframes):
            oysters |= self._outlines(number)
        for oyster, (counted, rings) in oysters.items():
            rings = [pose.inverse(ring) for ring in rings]
            if any(values_at(plan.counted, ring).any() for ring in rings):
                points = [
                    (pairs(plan.to_picture(ring)).clip(-1, 2) * picture.shape[1::-1]).astype(np.int32) for ring in rings
                ]
                colour = _PALETTE[oyster % len(_PALETTE)] if counted else _UNCOUNTED
                cv2.polylines(picture, points, True, colour, 1 + (max(picture.shape) > 600), cv2.LINE_AA)
                _write(
                    picture,
                    str(oyster),
                    (max(points, key=len).mean(axis=0) + np.array([-8, 4])).astype(int).tolist(),
                    0.4,
                )

    def _dim(self, picture: np.ndarray, plan: Plan) -> None:
        left_out = ~plan.counted_in_picture(Size(*picture.shape[:2]))
        cv2.copyTo(picture // 3, left_out.view(np.uint8), picture)

    def _look(self, time: float) -> tuple[str, int | None, Similarity]:
        """The status, keyframe and pose at a time between two looks."""
        query = "select time, status, keyframe, factor, shift from looks where time {} limit 1"
        before = self.book.sql(query.format("< ? order by time desc"), [time - 1e-6]).fetchone()
        end, status, number, *placing = (
            self.book.sql(query.format(">= ? order by time"), [time - 1e-6]).fetchone() or before
        )
        if number is None:
            return status, None, Similarity()
        pose = self.layout.poses[number].after(Similarity(*placing))
        if (
            before
            and before[2] is not None
            and time < end
            and self.layout.segments[before[2]] == self.layout.segments[number]
        ):
            earlier, share = (
                self.layout.poses[before[2]].after(Similarity(*before[3:])),
                (end - time) / (end - before[0]),
            )
            pose = Similarity(*(now + (then - now) * share for now, then in zip(pose, earlier, strict=True)))
        return status, number, pose

    def _trace(self, number: int) -> dict[int, tuple[bool, list[np.ndarray]]]:
        """Each oyster of a keyframe by its number: whether it counts, and its outline on the seabed."""
        frame = self.layout.keyframes[number]
        instances, plan = self.book.instances(frame), self.book.plan(frame)
        query = "select label, number, counted from sightings join oysters on key = oyster where sightings.keyframe = ?"
        known = {label: rest for label, *rest in self.book.sql(query, [number])}
        traced = {}
        for label, _, _, contours in outlines(instances * plan.counted_in_picture(Size(*instances.shape))):
            if label in known:
                rings = ((cv2.approxPolyDP(ring, 1, True)[:, 0] + 0.5) / instances.shape[::-1] for ring in contours)
                traced[known[label][0]] = (
                    known[label][1],
                    [self.layout.poses[number](plan.from_picture(as_complex(ring))) for ring in rings],
                )
        return traced


def _write(picture: np.ndarray, text: str, corner: tuple[int, int], size: float) -> None:
    for shade, thickness in ((0, 3), (255, 1)):
        cv2.putText(picture, text, corner, cv2.FONT_HERSHEY_SIMPLEX, size, (shade,) * 3, thickness, cv2.LINE_AA)
