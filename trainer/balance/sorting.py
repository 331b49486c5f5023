"""Sorting pictures by water colour. The user's own sorting counts first, and the rule sorts the rest."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...shared.errors import UserError, first_few
from ...shared.files import images_in
from ..data.folders import without_suffix, words
from ..data.names import plain
from ..data.text import read_table
from .water import COLOURS, colour_of, tints_of

COLUMNS = ("image", "colour")
LONGEST_NAME = 40
_COLOUR_WORDS = {"green", "blue", "white", "yellow", "brown", "grey", "gray", "deep", "dark", "light", "pale"}


@dataclass(frozen=True)
class SortedPicture:
    path: Path
    colour: str
    tint: np.ndarray


def sort_pictures(paths: Sequence[Path], own: Mapping[Path, str]) -> list[SortedPicture]:
    tints = tints_of(paths)
    colours = np.array([own.get(path) or colour_of(tint) for path, tint in zip(paths, tints, strict=True)], object)
    is_free = np.array([path not in own for path in paths])
    # The rule does not know a colour of the user's own, which would leave look-alikes of it in other colours.
    for colour in sorted(set(own.values()) - set(COLOURS)):
        if len(examples := tints[~is_free & (colours == colour)]):
            distances = np.linalg.norm(tints - np.median(examples, axis=0), axis=1)
            colours[is_free & (distances <= np.median(distances[~is_free & (colours == colour)]))] = colour
    return [SortedPicture(*fields) for fields in zip(paths, colours, tints, strict=True)]


def by_colour(pictures: Iterable[SortedPicture]) -> dict[str, list[SortedPicture]]:
    """The paper's colours in its order, even if empty, and then the user's."""
    groups: dict[str, list[SortedPicture]] = {colour: [] for colour in COLOURS}
    for picture in pictures:
        groups.setdefault(picture.colour, []).append(picture)
    return groups


def sorted_by_folder(photos: Iterable[Path], root: Path) -> dict[Path, str]:
    """The photos that lie in a folder named after a colour, such as `blue-green`. Other folders may be dives."""
    own = {}
    for path in photos:
        for folder in path.relative_to(root.parent).parts[:-1] if path.is_relative_to(root) else ():
            if (name := _colour_name(folder)) and _COLOUR_WORDS.issuperset(name.split("-")):
                own[path] = name
    return own


def read_sorting(source: Path, photos: Mapping[str, Path]) -> dict[Path, str]:
    """The colours that a table, or a folder with a subfolder for each colour, gives to the named photos."""
    meant: dict[str, set[Path]] = defaultdict(set)
    for path in photos.values():
        meant[plain(path.stem)].add(path)
    meant |= {plain(name): {path} for name, path in photos.items()}
    own: dict[Path, str] = {}
    unknown = []
    for image, written in _entries(source):
        parts = plain(without_suffix(image)).replace("\\", "/").split("/")  # It may start with any other folders.
        found = next(filter(None, (meant.get("/".join(parts[skipped:])) for skipped in range(len(parts)))), set())
        if len(found) > 1:
            raise UserError(f"{source}: '{image}' fits {first_few(sorted(found))}. Write it with its folder.")
        if not 0 < len(colour := _colour_name(written)) <= LONGEST_NAME:
            raise UserError(f"{source}: '{written:.60}' is no name for a colour. Use up to {LONGEST_NAME} letters.")
        if not found:
            unknown.append(image)
        elif (first := own.setdefault(min(found), colour)) != colour:
            raise UserError(f"{source} sorts {image} as both {first} and {colour}. Keep one.")
    if unknown:
        raise UserError(
            f"{source} sorts images that are not in the data: {first_few(unknown)}. Correct or remove them."
        )
    return own


def _entries(source: Path) -> list[tuple[str, str]]:
    if source.is_dir():
        places = [path.relative_to(source).parts for path in images_in(source)]
        entries = [("/".join(parts[1:]), parts[0]) for parts in places if len(parts) > 1]
    else:
        rows = read_table(source, *COLUMNS) or read_table(source, "image", "color") or []
        entries = [(row["image"], colour) for row in rows if (colour := row.get("colour") or row.get("color"))]
    if not entries:
        raise UserError(
            f"{source} sorts no image. Give a CSV file with the columns image and colour, "
            "or a folder with the images in a subfolder for each colour."
        )
    return entries


def _colour_name(written: str) -> str:
    """One spelling, which is safe in a file's name."""
    return "-".join(words(written)).replace("deepblue", "deep-blue")
