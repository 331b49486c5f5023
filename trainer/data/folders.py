"""What the names of folders and files say: photo or mask, which split, and what to call a photo."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np

from ...shared.dataset import DatasetFolder
from ...shared.file_kinds import is_photo, tell_left_out, unreadable
from ...shared.files import IMAGE_SUFFIXES, files_in, is_hidden, natural_key
from ...shared.formats import BALANCED, CONVERTED, DATASET, REVIEWED, FolderFormat
from ...shared.outputs import output_format
from .duplicates import identical_files
from .names import plain, safe_name, unique
from .pixels import opened

SPLITS = ("train", "valid", "test")
IMAGE_FOLDERS = frozenset({"images", "image", "imgs", "img", "jpegimages", "photos"})
INSTANCE_WORDS = frozenset({"instances", "instance", "segmentationobject", "segmentationobjectpng"})
MASK_WORDS = INSTANCE_WORDS | {"masks", "mask", "segmentationclass", "segmentationclasspng", "gt", "groundtruth"}
LABEL_WORDS = frozenset({"labels", "label", "annotations", "annotation", "ann", "segmentation", "segmentations", "seg"})
MASK_ENDING = re.compile(r"[-_. ](masks?|labels?|gt|seg|instances?)$", re.IGNORECASE)

_ROLE_WORDS = IMAGE_FOLDERS | MASK_WORDS | LABEL_WORDS | {"box", "xml", "json", "txt"}
_SPLIT_WORDS = {"training": "train", "val": "valid", "validation": "valid", "testing": "test"} | {s: s for s in SPLITS}
_SHEETS = ("contact-sheet.jpg", "inspect-sheet.jpg")
_Item = TypeVar("_Item")


def without_suffix(name: str) -> str:
    """Dots are common in stems, so only a picture's suffix is taken off."""
    stem, dot, ending = name.rpartition(".")
    return stem if (dot + ending).lower() in IMAGE_SUFFIXES else name


def words(name: str) -> list[str]:
    return re.findall(r"\d+|[^\W\d_]+", re.sub("ground.truth", "gt", plain(name)))


def topic(parts: Iterable[str]) -> tuple[str, ...]:
    """A path without the words for kinds of file, so that train/images and labels/train are one place."""
    return tuple(word for part in parts for word in words(part) if word not in _ROLE_WORDS)


@lru_cache(maxsize=4096)
def split_of(parts: tuple[str, ...]) -> str | None:
    """The split that a path names, as train/, val2017/ and instances_test do, and test_site/ does not."""
    for part in parts:
        rest = [word for word in topic([part]) if not re.fullmatch(r"\d{4}|obj|data|set|coco|split", word)]
        if len(rest) == 1 and rest[0] in _SPLIT_WORDS:
            return _SPLIT_WORDS[rest[0]]
    return None


def dataset_root(folder: Path) -> Path:
    """The folder that would hold the labels too, when given one such as DATA/images/dive1 or DATA/train2017."""
    for above in (folder, *folder.parents[:2]):
        if IMAGE_FOLDERS.intersection(words(above.name)):
            return above.parent
    return folder.parent if split_of((folder.name,)) else folder


def source_files(folder: Path) -> list[Path]:
    """The user's files below a folder. What our commands wrote into it is no part of the data."""
    files = files_in(folder)
    outputs = output_folders(folder, [path for path in files if path.suffix == ".json"])
    for place, format in reversed(outputs.items()):
        is_repeat = format in (CONVERTED, BALANCED, REVIEWED) and _repeats(place, separate_masks(folder, files)[0])
        if is_repeat:
            tell_left_out("oysterforge's export of these photos would count them twice", [place])
        if is_repeat or holds_results(place):
            files = [path for path in files if not path.is_relative_to(place)]
    for cause, paths in unreadable(files).items():
        tell_left_out(cause, paths)
    return files


def output_folders(root: Path, files: Iterable[Path]) -> dict[Path, FolderFormat]:
    """The folders below `root` that our commands wrote, and that hold any of the files."""
    places = {place for folder in by_folder(files) for place in (folder, *folder.parents) if root in place.parents}
    return {place: format for place in sorted(places) if (format := output_format(place))}


def _repeats(folder: Path, photos: Sequence[Path]) -> bool:
    """Whether some photo is both inside the folder and outside it."""
    return any(len({path.is_relative_to(folder) for path in group}) == 2 for group in identical_files(photos))


def holds_results(folder: Path) -> bool:
    """Whether one of our commands wrote the folder, and it is no dataset. Predictions have the form of one."""
    format = output_format(folder)
    is_predictions = format is DATASET and not DatasetFolder(folder).image("any").parent.is_dir()
    return format is not None and (is_predictions or not format.is_dataset)


def dataset_files(root: Path, around: Path) -> list[Path]:
    """The files that may go with the folder `around`. `root` is a guess, and may be someone's whole home folder."""
    files = []
    for entry in sorted((entry for entry in root.iterdir() if not is_hidden(entry.name)), key=natural_key):
        if not entry.is_dir():
            files.append(entry)
        elif holds_results(entry):
            continue
        elif (
            around.is_relative_to(entry)
            or role_of((entry.name,))
            or split_of((entry.name,))
            or plain(entry.name) == "imagesets"
        ):
            files += source_files(entry)
    return files


def by_folder(paths: Iterable[Path]) -> dict[Path, list[Path]]:
    groups: dict[tuple[str, ...], list[Path]] = {}
    for path in paths:
        groups.setdefault(path.parts[:-1], []).append(path)
    return {Path(*parts): members for parts, members in groups.items()}


def separate_masks(root: Path, files: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The photos and the masks among the files below a folder. Depth maps and previews are neither."""
    photos: list[Path] = []
    masks: list[Path] = []
    for folder, members in by_folder(files).items():
        pictures = [path for path in members if is_photo(path)]
        parts = folder.relative_to(root).parts
        if not pictures or _holds_previews(folder, parts):
            continue
        role = role_of(parts)
        if (role and role <= MASK_WORDS) or _hinted_masks(role, pictures, members):
            masks += pictures
        else:
            beside = _masks_among(pictures)
            masks += [path for path in pictures if path in beside]
            photos += [path for path in pictures if path not in beside and path.name not in _SHEETS]
    return photos, masks


def holds_photos(source: Path) -> bool:
    return source.is_dir() and bool(separate_masks(source, source_files(source))[0])


@lru_cache(maxsize=4096)
def role_of(parts: tuple[str, ...]) -> set[str]:
    """The words of the innermost folder that names a kind of file."""
    return next((set(words(part)) for part in reversed(parts) if _ROLE_WORDS.intersection(words(part))), set())


def _hinted_masks(role: set[str], pictures: Sequence[Path], members: Sequence[Path]) -> bool:
    """A name such as train_masks, annotations or instance_segmentation is a hint, which the files must bear out."""
    hinted = not role.isdisjoint(MASK_WORDS | LABEL_WORDS)
    if not hinted or (role & IMAGE_FOLDERS and not role & MASK_WORDS) or len(pictures) <= len(members) / 2:
        return False
    return _are_flat(pictures)


def _holds_previews(folder: Path, parts: tuple[str, ...]) -> bool:
    is_layer = folder.name in ("depth", "ignore", "set-aside") and (folder.parent / "images").is_dir()
    return bool(parts) and (is_layer or parts[-1].lower().endswith(("visualization", "overlays")))


def _masks_among(pictures: Sequence[Path]) -> set[Path]:
    """Masks that lie beside their photos, as a_mask.png or as a.png next to a.jpg."""
    stems = Counter(path.stem for path in pictures)
    named = [path for path in pictures if MASK_ENDING.search(path.stem)]
    twins = [path for path in pictures if stems[path.stem] > 1 and path.suffix.lower() == ".png"]
    return {path for group in (named, twins) if _are_flat(group) for path in group}


def _are_flat(pictures: Sequence[Path]) -> bool:
    return all(map(_is_flat, spread(pictures, 3)))


def _is_flat(path: Path) -> bool:
    """Whether a picture is made of even patches, as a mask is and a photo is not."""
    with opened(path) as picture:
        pixels = np.atleast_3d(np.asarray(picture))
    return bool((pixels[:, 1:] == pixels[:, :-1]).all(axis=2).mean() > 0.7)


def name_images(paths: Sequence[Path], root: Path | None = None) -> dict[str, Path]:
    """Each photo by its path below `root` (by default the folder they share), less images/ and the suffix."""
    folders = by_folder(paths)
    root = root or Path(os.path.commonpath(list(folders)) if folders else "")
    prefixes = {}
    for folder in folders:
        parts = (safe_name(part) for part in folder.relative_to(root).parts if plain(part) not in IMAGE_FOLDERS)
        prefixes[folder.parts] = "".join(f"{part}/" for part in parts)
    names = [prefixes[path.parts[:-1]] + safe_name(path.stem) for path in paths]
    with_suffixes = [f"{name}_{path.suffix[1:]}" for name, path in zip(names, paths, strict=True)]
    return dict(zip(unique(names, with_suffixes), paths, strict=True))


def located(path: Path) -> Path:
    """One spelling for a file. A file that is a link keeps its own name and folder, where its labels are."""
    return path.parent.resolve() / path.name


def spread(items: Sequence[_Item], most: int) -> Sequence[_Item]:
    """Up to `most` items, evenly from first to last."""
    return items if len(items) <= most else [items[i * (len(items) - 1) // (most - 1)] for i in range(most)]
