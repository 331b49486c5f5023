"""Outlines from a model's masks, and what a click or a stroke makes of them. Nothing here is stored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import cv2
import numpy as np
import shapely
from scipy.ndimage import find_objects
from shapely.geometry.base import BaseGeometry

from ...shared.errors import UserError
from ..segmentation.detections import Detections
from ..survey.review.oysters import Oyster, Ring, areal, overlap

Point = Sequence[float]
Rings = Sequence[Ring]
_TOLERANCE = 0.6  # Pixels by which a simplified outline may stray.
_SLIVER = 0.05  # A piece with less than this share of an oyster's area is dropped.
_TAKEN_IOU = 0.6
_SAME_IOU = 0.85
_REDRAWN_IOU = 0.25
_CUT_OVERSHOOT = 0.15  # Of a stroke's span, added at each end, since a hand often stops just short of the rim.


class Outlined(Protocol):
    @property
    def id(self) -> int: ...
    @property
    def outline(self) -> Rings: ...
    @property
    def state(self) -> str: ...


class Proposal(NamedTuple):
    outline: Rings
    class_name: str


@dataclass(frozen=True)
class Piece:
    id: int | None  # Of the oyster that it replaces. None is a new one.
    outline: Rings
    state: str | None


@dataclass(frozen=True)
class Change:
    put: list[Piece] = field(default_factory=list)
    remove: list[int] = field(default_factory=list)


def proposals_in(found: Detections, width: float) -> Iterator[Proposal]:
    """In the pixels of a copy of the picture that has this width."""
    scale = width / found.instances.shape[1]
    for number, window in enumerate(find_objects(found.instances), 1):
        if window:
            pixels = (found.instances[window] == number).view(np.uint8)
            contours, _ = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
            centres = shape_of([contour[:, 0] + (window[1].start + 0.5, window[0].start + 0.5) for contour in contours])
            shape = centres.buffer(0.5, join_style="bevel").simplify(1.5 * _TOLERANCE)
            if outline := _outline(shapely.transform(shape, lambda points: points * scale)):
                yield Proposal(outline, found.classes[number - 1])


def offers(proposals: Sequence[Proposal], others: Sequence[Rings], shown: Rings = ()) -> list[Proposal]:
    """The proposals for a click, less those that are another oyster again, or repeat what is `shown`.

    They may overlap their neighbours, whose outlines often reach over the oyster that was missed.
    """
    neighbours, offered = shapely.STRtree([shape_of(outline) for outline in others]), []
    seen = [shape_of(shown)] if shown else []
    for proposal in proposals:
        shape = shape_of(proposal.outline)
        is_taken = any(overlap(shape, one) > _TAKEN_IOU for one in neighbours.geometries[neighbours.query(shape)])
        if not is_taken and all(overlap(shape, one) < _SAME_IOU for one in seen):
            seen.append(shape)
            offered.append(proposal)
    return offered


def split(crossed: Sequence[Outlined], stroke: Sequence[Point]) -> Change:
    """Each oyster that the stroke cuts through becomes one for each piece."""
    points, put = np.array(stroke, float), []
    overshoot = _CUT_OVERSHOOT * (points[-1] - points[0])
    cut = shapely.LineString([points[0] - overshoot, *points, points[-1] + overshoot]).buffer(_TOLERANCE / 2)
    for oyster in crossed:
        whole = shape_of(oyster.outline)
        if len(pieces := _pieces(whole.difference(cut))) > 1:
            ids = [oyster.id] + [None] * (len(pieces) - 1)
            put += [Piece(id, _outline(piece), oyster.state) for id, piece in zip(ids, pieces, strict=True)]
    if not put:
        raise UserError("Nothing was cut. Drag right across an outline, from one side to the other.")
    return Change(put)


def merge(crossed: Sequence[Outlined]) -> Change:
    """The largest takes in the others. Narrow gaps close, and pieces that lie further apart stay pieces."""
    if len(crossed) < 2:
        raise UserError("Nothing was merged. Drag from inside one outline to inside another.")
    largest, *others = sorted(crossed, key=lambda oyster: -shape_of(oyster.outline).area)
    whole = shapely.union_all([shape_of(oyster.outline) for oyster in crossed])
    reach = 0.1 * whole.area**0.5
    outline = _outline(whole.buffer(reach).buffer(-reach).simplify(_TOLERANCE)) or largest.outline
    return Change([Piece(largest.id, outline, largest.state)], [oyster.id for oyster in others])


def draw(oysters: Sequence[Outlined], stroke: Sequence[Point]) -> Change:
    """The stroke's loop replaces the outline or dot that it covers best, or else is a new oyster."""
    pieces = _pieces(shape_of([stroke]).simplify(_TOLERANCE))
    if not pieces or pieces[0].area < 0.005 * pieces[0].length ** 2:
        raise UserError("That encloses nothing. Drag all the way around the oyster.")
    fit, old = max(
        ((overlap(pieces[0], shape_of(oyster.outline)), oyster) for oyster in oysters if oyster.outline),
        key=lambda pair: pair[0],
        default=(0, None),
    )
    outline = _outline(pieces[0])
    return Change([Piece(old.id, outline, old.state) if old and fit >= _REDRAWN_IOU else Piece(None, outline, None)])


def shape_of(outline: Rings) -> BaseGeometry:
    return Oyster(0, outline).shape


def _pieces(shape: BaseGeometry) -> list[shapely.Polygon]:
    """Largest first."""
    return sorted((one for one in areal(shape).geoms if one.area > _SLIVER * shape.area), key=lambda one: -one.area)


def _outline(shape: BaseGeometry) -> Rings:
    """Without holes."""
    return [shapely.get_coordinates(piece.exterior)[:-1].round(1).tolist() for piece in _pieces(shape)]
