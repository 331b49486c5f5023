"""The seabed as one picture, in sheets of a bounded size, each with its density map."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from ...data.folders import spread
from ...data.images import write_image
from ...data.pixels import Size
from ..camera.geometry import Similarity, as_complex, grid, pairs, values_at
from ..camera.rectifier import SIDE
from ..counted import CountedDive
from ..mapping.pose_graph import PoseGraph
from ..progress import steps
from .charts import density_map

_LONGEST, _WIDEST = 2800, 1500  # Pixels between the middles of a sheet's frames.
_BLEND = 12  # Pixels over which one frame gives way to the next.
_COARSE = 8  # Pixels of a sheet to one of its density map.
_SMOOTHING_M = 0.15


@dataclass(frozen=True)
class Sheet:
    dive: CountedDive
    keyframes: list[int]
    picture: Path

    @cached_property
    def _framed(self) -> tuple[Similarity, Size]:
        return _framing(self.dive, self.keyframes)

    @property
    def view(self) -> Similarity:
        """From the seabed to its pixels."""
        return self._framed[0]

    @property
    def size(self) -> Size:
        return self._framed[1]

    def holds(self, point: complex) -> bool:
        return 0 <= point.real < self.size.width and 0 <= point.imag < self.size.height

    @property
    def map(self) -> Path:
        return self.picture.with_stem(f"{self.picture.stem}-density")


def sheets_of(dive: CountedDive, folder: Path) -> list[Sheet]:
    """A photo that overlaps no other makes no mosaic, and gets no sheet."""
    segments = dive.keyframes_by_segment
    runs = (run for own in segments if len(own) > 1 or dive.is_video for run in _runs(dive.graph, own))
    return [Sheet(dive, run, folder / f"{dive.name}-{number:03d}.jpg") for number, run in enumerate(runs, 1)]


def write_mosaics(dive: CountedDive, sheets: Sequence[Sheet]) -> None:
    """The density maps show what the model found, so the review does not change them."""
    if not sheets:
        return
    highest = max(1.25 * float(np.percentile(dive.held / dive.graph.footprints, 95)), 10)
    # What the sheets depend on, of all that may change from one run to the next.
    state = [float(dive.new_areas.sum()), dive.graph.is_scaled, highest]
    is_current = dive.store.note("mosaics") == state
    if not is_current:
        dive.store.keep_note("mosaics", None)  # If this run is stopped, the sheets are a mixture of two states.
    for sheet in steps(sheets, dive.name, "drawing the mosaic", "sheet"):
        if is_current and sheet.picture.exists():
            continue
        view, size = sheet.view, sheet.size
        picture, covered = _paint(dive, sheet.keyframes, view, size)
        if dive.graph.is_scaled:
            places = view(_oysters(dive, sheet.keyframes))
            places = places[values_at(covered, places)]
            metres = 1 / abs(view.factor)
            density = _density(places, covered, metres)
            label = "the model's finds per m², before review"
            write_image(sheet.map, density_map(picture, density, places, metres, highest, label))
        write_image(sheet.picture, picture)
    dive.store.keep_note("mosaics", state)


def _runs(graph: PoseGraph, keyframes: Sequence[int]) -> Iterator[list[int]]:
    run: list[int] = []
    for number in keyframes:
        centres = graph.centres[[*run, number]] / _pixel(graph, [*run, number])
        sides = sorted(cv2.minAreaRect(pairs(centres - centres[0]).astype(np.float32))[1])
        if sides[0] > _WIDEST or sides[1] > _LONGEST:
            yield run
            run = []
        run.append(number)
    yield run


def _pixel(graph: PoseGraph, keyframes: Sequence[int]) -> float:
    """No frame is drawn at more than twice its size."""
    sizes = [abs(graph.poses[number].factor) for number in keyframes]
    return max(float(np.median(sizes)), max(sizes) / 2)


def _framing(dive: CountedDive, keyframes: Sequence[int]) -> tuple[Similarity, Size]:
    """From the seabed to a sheet on which the camera travels from left to right."""
    centres = dive.graph.centres[keyframes]
    axis = np.exp(0.5j * np.angle(np.sum((centres - centres.mean()) ** 2)))
    axis *= 1 if ((centres.mean() - centres[0]) / axis).real >= 0 else -1
    turn = Similarity(complex(1 / axis / _pixel(dive.graph, keyframes)))
    corners = pairs(turn(np.concatenate([_corners(dive, number) for number in keyframes])))
    width, height = np.ceil(np.ptp(corners, axis=0)).astype(int).tolist()
    return Similarity(turn.factor, -complex(*corners.min(axis=0))), Size(height, width)


def _corners(dive: CountedDive, number: int) -> np.ndarray:
    """Of the counted part of a keyframe, on the seabed."""
    counted = dive.store.rectifier(dive.graph.keyframes[number]).counted
    contours, _ = cv2.findContours(counted.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return dive.graph.poses[number](as_complex(np.concatenate(contours)[:, 0]))


def _paint(dive: CountedDive, keyframes: Sequence[int], view: Similarity, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """Each place is taken from the frame that has it furthest from an edge. Averaging would blur what stands up."""
    picture, best = np.full((*size, 3), 255, np.uint8), np.zeros(size, np.float32)
    usual = np.mean([_colours(dive, number)[1] for number in spread(keyframes, 5)], axis=0)
    for number in keyframes:
        rectifier, pose = dive.store.rectifier(dive.graph.keyframes[number]), view.after(dive.graph.poses[number])
        left, top, width, height = cv2.boundingRect(pairs(view(_corners(dive, number))).clip(0).astype(np.float32))
        window = np.s_[top : top + height, left : left + width]
        matrix, shape = Similarity(1, -complex(left, top)).after(pose).matrix[:2], best[window].shape[::-1]
        colours, mean = _colours(dive, number)
        colours = cv2.transform(colours, np.diag(usual / mean))  # Exposure and white balance wander.
        colours = cv2.warpAffine(colours, matrix, shape, borderMode=cv2.BORDER_REPLICATE)
        # The margin alone is level along a strip, where the frames would blend over their whole length.
        weight = np.sqrt(rectifier.margin / SIDE) * (SIDE - np.abs(grid(rectifier.size) - rectifier.centre)).clip(1)
        weight = cv2.warpAffine(weight, matrix, shape)
        share = np.where(best[window] > 0, ((weight - best[window]) / _BLEND + 0.5).clip(0, 1), 1) * (weight > 0)
        share = share.astype(np.float32)
        picture[window] = cv2.blendLinear(colours, picture[window], share, 1 - share)
        np.maximum(best[window], weight, out=best[window])
    return picture, best > 0


def _colours(dive: CountedDive, number: int) -> tuple[np.ndarray, np.ndarray]:
    """A keyframe's rectified view, and its mean colour."""
    frame = dive.graph.keyframes[number]
    rectifier = dive.store.rectifier(frame)
    colours = rectifier.draw(dive.store.picture(frame))
    return colours, np.array(cv2.mean(colours, rectifier.counted.view(np.uint8))[:3]) + 1


def _oysters(dive: CountedDive, keyframes: Sequence[int]) -> np.ndarray:
    around = set(keyframes).union(*map(dive.graph.near, keyframes))
    return np.array([o.place for o in dive.oysters if o.is_counted and o.keyframe in around], complex)


def _density(places: np.ndarray, covered: np.ndarray, metres: float) -> np.ndarray:
    """Oysters over surveyed area, both smoothed alike, so that density does not fade towards the edges."""
    area = covered[_COARSE // 2 :: _COARSE, _COARSE // 2 :: _COARSE].astype(float)
    counts = np.histogram2d(places.imag, places.real, area.shape, [(0, side) for side in covered.shape])[0]
    cell = metres * _COARSE
    reach = min(max(_SMOOTHING_M / cell, 1), max(area.shape))
    counts, near = (
        cv2.GaussianBlur(values, (0, 0), reach, borderType=cv2.BORDER_CONSTANT) for values in (counts, area)
    )
    return np.where(area > 0, counts / np.maximum(near, 1e-9) / cell**2, np.nan)
