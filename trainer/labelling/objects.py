"""The objects on a picture that is being labelled, and the states or classes that a person chooses among."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ...shared.errors import UserError
from ..labels.shapes import IGNORE, OYSTER, Box, Mark, Outline, Shape, as_points, state_of
from ..labels.tracing import polygons_of
from ..survey.review.oysters import CLASS_OF_STATE, STATE_OF_CLASS, STATES, Ring


@dataclass(frozen=True)
class LabelledObject:
    id: int
    outline: Sequence[Ring]  # An upright rectangle is a bounding box. One or two points only mark the object.
    state: str  # One of the session's `Choices`.
    attributes: Mapping[str, Any] = field(default_factory=dict)  # From the user's labels, and handed on.

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> Self:
        """From JSON that may be wrong."""
        try:
            outline = [as_points(ring).tolist() for ring in fields["outline"]]
            if not outline:
                raise ValueError("it has no outline")
            return cls(int(fields["id"]), outline, str(fields["state"]), dict(fields.get("attributes", {})))
        except (ArithmeticError, KeyError, TypeError, ValueError) as error:
            raise UserError(f"An object cannot be stored ({error}). Reload the page, and draw it again.") from error


@dataclass(frozen=True)
class Choices:
    """In a set of one class a person tells states apart, and in a set of several, those classes."""

    classes: Sequence[str]

    @property
    def all(self) -> list[str]:
        return [*(self.classes if len(self.classes) > 1 else STATES), IGNORE]

    def for_model_class(self, name: str) -> str:
        if len(self.classes) < 2:
            return STATE_OF_CLASS.get(name, "unsure")
        likely = (own for own in self.classes if OYSTER in own.lower())
        return name if name in self.classes else next(likely, self.classes[0])

    def objects_of(self, shapes: Sequence[Shape]) -> list[LabelledObject]:
        drawn = [(shape, outline) for shape in shapes for outline in _outlines(shape)]
        return [self._object(number, *pair) for number, pair in enumerate(drawn, 1)]

    def _object(self, id: int, shape: Shape, outline: Sequence[np.ndarray]) -> LabelledObject:
        state, attributes = shape.label, dict(shape.attributes or {})
        if len(self.classes) < 2 and state != IGNORE:
            state = STATE_OF_CLASS.get(state_of(shape) or "", "unsure")
            if state != "unsure":
                del attributes["state"]
        return LabelledObject(id, [ring.astype(float).round(2).tolist() for ring in outline], state, attributes)

    def shape_of(self, one: LabelledObject) -> Shape:
        label, attributes = one.state, dict(one.attributes)
        if len(self.classes) < 2 and one.state in STATES:
            label = next(iter(self.classes), OYSTER)
            attributes |= {} if one.state == "unsure" else {"state": CLASS_OF_STATE[one.state]}
        parts = tuple(np.array(ring, float) for ring in one.outline)
        is_box = len(parts) == 1 and len(parts[0]) == 4 and all(len(set(axis)) == 2 for axis in parts[0].T)
        kind = Box if is_box else Outline if max(map(len, parts)) > 2 else Mark
        return kind(label, parts, attributes=attributes or None)


def _outlines(shape: Shape) -> Iterator[Sequence[np.ndarray]]:
    if isinstance(shape, Mark):
        yield from ([part[[0, -1]] if len(part) > 2 else part] for part in shape.parts)
    elif isinstance(shape, Box):
        left, top, right, bottom = shape.bounds
        yield [np.array([[left, top], [right, top], [right, bottom], [left, bottom]])]
    elif parts := polygons_of(shape):
        yield parts
