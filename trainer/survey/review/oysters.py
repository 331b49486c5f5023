"""One oyster of a plot, as the model proposes it and a person corrects it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, get_args

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from ....shared.errors import UserError
from ...labels.shapes import as_points

# A box is dead with its valves still hinged, and a shell is a loose valve. Unsure is an oyster of unknown state.
State = Literal["live", "box", "shell", "unsure"]
STATES: tuple[State, ...] = get_args(State)
CLASS_OF_STATE: dict[State, str] = {"live": "live", "box": "gaping", "shell": "empty"}
STATE_OF_CLASS: dict[str, State] = {name: state for state, name in CLASS_OF_STATE.items()}
Ring = Sequence[Sequence[float]]  # x and y, in pixels of the frame as it was recorded.
_SAME_OYSTER = 0.3  # Intersection over union.


@dataclass(frozen=True)
class Oyster:
    id: int  # The model's oysters keep their key, and those that were added are negative.
    outline: Sequence[Ring]  # One point is a dot. Empty where only a count was stored.
    state: State = "live"
    line: Ring | None = None  # A corrected length.
    is_measured: bool = True  # False rejects its length.

    # The rest follows from the above and from the plot.
    is_inside: bool = True
    place: Sequence[float] | None = None  # In the keyframe's rectified view,
    length: float | None = None  # and in its pixels.
    length_mm: float | None = None
    axis: Ring | None = None
    confidence: float | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """From the fields that a person sets, checked."""
        try:
            outline = [as_points(ring).round(2).tolist() for ring in given["outline"]]
            line = None if given.get("line") is None else as_points(given["line"]).reshape(2, 2).round(2).tolist()
            oyster = cls(int(given.get("id", 0)), outline, given.get("state", "live"), line)
            if oyster.state not in STATES:
                raise ValueError(f"its state is not one of {', '.join(STATES)}")
            if abs(oyster.id) >= 2**53 or (line and line[0] == line[1]):
                raise ValueError("its id is too large, or its length is zero")
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise UserError(f"That is no oyster ({error!s:.200}). Draw it again.") from error
        return replace(oyster, is_measured=bool(given.get("is_measured", True)))

    @property
    def shape(self) -> BaseGeometry:
        """Valid, even where a hand-drawn line crosses itself."""
        pieces = [(shapely.polygons if len(ring) > 2 else shapely.multipoints)(ring) for ring in self.outline]
        return shapely.union_all(shapely.make_valid(pieces))

    @property
    def bounds(self) -> list[float]:
        """Left, top, right and bottom."""
        xs, ys = zip(*(point for ring in self.outline or [[(0, 0)]] for point in ring), strict=True)
        return [min(xs), min(ys), max(xs), max(ys)]


def areal(shape: BaseGeometry) -> shapely.MultiPolygon:
    """Without the lines and points that cutting leaves behind."""
    parts = shapely.get_parts(shapely.get_parts(shape))
    return shapely.MultiPolygon(parts[shapely.area(parts) > 0].tolist())


def rings_of(shape: BaseGeometry) -> list[Ring]:
    """The outer and inner rings of all its polygons."""
    return [shapely.get_coordinates(ring)[:-1].round(2).tolist() for ring in shapely.get_rings([*areal(shape).geoms])]


def overlap(a: BaseGeometry, b: BaseGeometry) -> float:
    """Intersection over union. A dot on an outline counts as half, and on another dot as whole."""
    if a.area and b.area:
        both = a.intersection(b).area
        return both / (a.area + b.area - both)
    return (0.5 if a.area or b.area else 1) * (a.distance(b) < 0.5)


def matches(new: Sequence[Oyster], known: Sequence[Oyster]) -> dict[int, tuple[Oyster, float]]:
    """For each index of `new`, the known oyster that it is and how well they overlap. The best pairs go first."""
    ours, theirs = ([oyster.shape for oyster in group] for group in (new, known))
    near = shapely.STRtree(theirs).query(np.array(ours, object), "dwithin", 0.5).T.tolist()
    found: dict[int, tuple[Oyster, float]] = {}
    taken: set[int] = set()
    for score, one, other in sorted(((overlap(ours[a], theirs[b]), a, b) for a, b in near), reverse=True):
        if score >= _SAME_OYSTER and one not in found and other not in taken:
            found[one] = known[other], score
            taken.add(other)
    return found
