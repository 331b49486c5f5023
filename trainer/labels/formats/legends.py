"""What the values of class masks mean: as a file beside them says, or as the masks themselves show."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from ....shared.errors import UserError, first_few
from ...data.folders import spread
from ...data.text import read_lines, read_table, read_text
from ..annotation import class_name, parsing, refuse_repeats
from ..mask_files import BORDER, COLOURED, edge_of, pack, read_mask, values_in
from ..shapes import IGNORE, OYSTER

FILES = ("labelmap.txt", "_classes.csv", "class_names.txt")
_BACKGROUNDS = frozenset({"background", "_background_", "__background__", "unlabeled", "unlabelled"})
_ENTRY = re.compile(r"(.*): *(\d+) *, *(\d+) *, *(\d+) *(:[^:]*){0,2}")  # Of labelmap.txt.
_PROBED = 32


@dataclass(frozen=True)
class Legend:
    """The class of each mask value. Without names, a mask has one value, and that is oysters."""

    names: dict[int, str]
    has_border: bool = False
    only_value: int | None = None  # Where other masks of the set have shown which value it is.

    @cached_property
    def class_set(self) -> frozenset[str]:
        """One for all the masks of a set, which may be tens of thousands."""
        return frozenset(self.classes)

    @cached_property
    def classes(self) -> list[str]:
        named = [name for name in self.names.values() if name.lower() not in _BACKGROUNDS and name != IGNORE]
        return list(dict.fromkeys(named)) or [OYSTER]

    def meanings(self, values: Sequence[int], file: Path) -> dict[int, str]:
        """The class of each value of one mask, leaving out the background."""
        names = {0: "background"} | self.names
        others = [value for value in values if value and value != BORDER]
        if others or self.has_border or len(self.classes) > 1:
            names.setdefault(BORDER, IGNORE)
        unknown = [value for value in values if value not in names]
        fits = self.only_value is None or set(others) <= {self.only_value}
        if len(unknown) == 1 and len(self.classes) == 1 and len(others) <= 1 and fits:
            names[unknown[0]] = self.classes[0]
        elif unknown:
            raise UserError(
                f"{file} holds values that name no class: {first_few([*map(value_name, unknown)], 6)}. List the "
                "classes in labelmap.txt or _classes.csv, or call the folder 'instances' if each value is one oyster."
            )
        return {value: names[value] for value in values if names[value].lower() not in _BACKGROUNDS}


UNNAMED = Legend({})


def read_legend(path: Path) -> Legend:
    with parsing(path, "as a list of classes"):
        if path.suffix == ".csv":
            rows = read_table(path, "pixel_value", "class")
            if not rows:
                raise ValueError("it needs rows under the header 'Pixel Value, Class'")
            refuse_repeats(values := [int(float(row["pixel_value"])) for row in rows], "pixel value")
            return Legend({value: class_name(row["class"]) for value, row in zip(values, rows, strict=True)})
        if path.name != "labelmap.txt":
            names = [class_name(line) for line in read_lines(path) if line != IGNORE]
            return Legend(dict(enumerate(names, start=int(len(names) == 1))))  # A lone class is not the background.
        names, colours = [], []
        for line in filter(None, map(str.strip, read_text(path).splitlines())):
            if entry := _ENTRY.fullmatch(line):
                names.append(class_name(entry[1]))
                colours.append(entry.group(2, 3, 4))
            elif not line.startswith("#"):
                raise ValueError(f"'{line:.60}' is not a name and a colour, as in 'oyster:128,0,0::'")
        packed = pack(np.array(colours, int).reshape(-1, 3)).tolist()
        refuse_repeats(map(value_name, packed), "colour")
        return Legend(dict(enumerate(names)) | dict(zip(packed, names, strict=True)))


def infer_legend(files: Sequence[Path]) -> Legend | None:
    """What a few masks, spread over the set, show the values to be. None if they number objects."""
    found: set[int] = set()
    has_border = has_zero = False
    for mask in map(read_mask, spread(files, _PROBED)):
        values = set(values_in(mask))
        if mask.dtype == np.uint16 and len(ids := values - {0, BORDER}) > 1 and _are_objects(mask, ids):
            return None
        has_zero |= 0 in values
        has_border |= BORDER in values and len(values - {0}) > 1
        found |= values - {0, BORDER}
    if has_border and not has_zero:  # Paint on white.
        names = {value: value_name(value) if len(found) > 1 else OYSTER for value in sorted(found)}
        return Legend(names | {BORDER: "background"})
    if has_border and any(BORDER // 4 < value < BORDER for value in found):
        found.add(BORDER)  # Levels chosen to be seen, such as 0, 128 and 255, are no indices with a border.
    if len(found) > 1:
        return Legend({value: value_name(value) for value in sorted(found)})
    return Legend({}, has_border, next(iter(found), None))


def _are_objects(mask: np.ndarray, values: set[int]) -> bool:
    """An object lies in a patch or a few, and a class in many."""
    patches = (cv2.connectedComponents((mask == value).view(np.uint8))[0] - 1 for value in sorted(values)[:8])
    return bool(np.mean(list(patches)) <= 3)


def refuse_inverted(files: Sequence[Path], legend: Legend) -> None:
    """Where no file names the background, it should be 0. Objects hold less of the edge than of the picture."""
    masks = (read_mask(file) for file in spread(files, _PROBED))
    painted = ((mask > 0) & ((mask != BORDER) | (not legend.has_border)) for mask in masks)
    shares = [(pixels.mean(), edge_of(pixels).mean()) for pixels in painted]
    area, edge = np.mean(shares, axis=0)
    if edge > area and (edge > 0.5 or (edge > area + 0.15 and len(shares) >= 5)):
        raise UserError(
            f"The masks in {files[0].parent} seem inverted: they mark {area:.0%} of each picture and {edge:.0%} of its "
            "edge, as a background would. Put a _classes.csv beside them that says which value is which, such as the "
            "three lines 'Pixel Value,Class', '0,oyster' and '255,background'."
        )


def is_value_name(name: str) -> bool:
    return bool(re.fullmatch(r"\d+|[0-9a-f]{6}", name))


def value_name(value: int) -> str:
    return f"{value - COLOURED:06x}" if value >= COLOURED else str(value)
