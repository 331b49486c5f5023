"""How a setting is declared, and how a value is checked against its declaration."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeVar

from .errors import UserError, suggestion

T = TypeVar("T")
Range = tuple[float, float]
IntRange = tuple[int, int]
Colour = tuple[float, float, float]
Numbers = tuple[float, ...]
Points = tuple[tuple[float, float], ...]
Kind = Literal[
    "bool",
    "int",
    "float",
    "range",
    "int range",
    "colour",
    "points",
    "numbers",
    "choice",
    "file",
    "folder",
    "object",
    "collection",
]


@dataclass(frozen=True)
class Spec:
    default: Any
    help: str
    kind: Kind
    limits: Range
    unit: str
    choices: Mapping[str, str]  # Each name with its description
    main: bool  # Shown first; the rest fold away
    needs: tuple[str, Any] | None  # Another setting and its value, without which this one has no effect
    parts: tuple[str, ...] = ()  # The name of each of several numbers

    @property
    def is_path(self) -> bool:
        return self.kind in ("file", "folder")

    def check(self, value: Any) -> Any:
        """The value in its stored form. A `UserError` says what it should have been."""
        match self.kind:
            case "bool":
                if not isinstance(value, bool):
                    raise UserError("Use true or false.")
                return value
            case "int" | "float":
                return self._number(value)
            case "range" | "int range":
                low, high = self._numbers(value if isinstance(value, list | tuple) else (value, value), "[min, max]")
                if low > high:
                    raise UserError("Put the minimum before the maximum.")
                return low, high
            case "colour":
                return self._numbers(value, "[red, green, blue]")
            case "numbers":  # Those left off the end are 0, as in OpenCV
                given = list(value) if isinstance(value, list | tuple) else [value]
                return self._numbers(given + [0] * (len(self.parts) - len(given)), f"[{', '.join(self.parts)}]")
            case "points":
                if not isinstance(value, list | tuple) or len(value) != len(self.default):
                    raise UserError(f"Give {len(self.default)} points, each as [x, y].")
                return tuple(self._numbers(point, "[x, y]") for point in value)
            case _:
                if not isinstance(value, str):
                    raise UserError("Give a name in quotes.")
                if self.choices and value not in self.choices:
                    raise UserError(suggestion(value, self.choices))
                return value

    def _numbers(self, values: Any, form: str) -> tuple[float, ...]:
        if not isinstance(values, list | tuple) or len(values) != len(form.split(",")):
            raise UserError(f"Write it as {form}.")
        return tuple(map(self._number, values))

    def _number(self, value: Any) -> float:
        whole = self.kind.startswith("int")
        low, high = self.limits
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        if not is_number or not low <= value <= high or (whole and value % 1):
            raise UserError(f"Use a {'whole ' * whole}number from {low} to {high} {self.unit}".rstrip() + ".")
        # Six digits survive Blender's 32-bit floats, so panels and files give the same frames.
        return int(value) if whole else float(f"{value:.6g}")


def setting(
    default: T,
    help: str,
    limits: Range = (-math.inf, math.inf),
    unit: str = "",
    *,
    kind: Kind | None = None,
    choices: Mapping[str, str] | None = None,
    main: bool = False,
    needs: tuple[str, Any] | None = None,
    parts: str = "",
) -> T:
    """A dataclass field that carries its `Spec`. Numbers and ranges take their kind from the default."""
    kind = kind or ("choice" if choices else "numbers" if parts else _kind_of(default))
    spec = Spec(default, help, kind, limits, unit, choices or {}, main, needs, tuple(parts.split()))
    return field(default=default, metadata={"spec": spec})


def _kind_of(default: Any) -> Kind:
    if isinstance(default, tuple):
        return "int range" if isinstance(default[0], int) else "range"
    return "bool" if isinstance(default, bool) else "int" if isinstance(default, int) else "float"


def specs(section: Any) -> dict[str, Spec]:
    """The declarations of a section's settings, in order."""
    return {entry.name: entry.metadata["spec"] for entry in fields(section)}
