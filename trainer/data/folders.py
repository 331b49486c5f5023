"""What the names of folders and files say: photo or mask, which split, and what to call a photo."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from ...shared.dataset import DatasetFolder
from ...shared.files import IMAGE_SUFFIXES
from .pixels import opened

SPLITS = ("train", "valid", "test")
IMAGE_FOLDERS = frozenset({"images", "image", "imgs", "img", "jpegimages", "photos"})
INSTANCE_WORDS = frozenset({"instances", "instance", "segmentationobject", "segmentationobjectpng"})
MASK_WORDS = INSTANCE_WORDS | {"masks", "mask", "segmentationclass", "segmentationclasspng", "gt", "groundtruth"}
LABEL_WORDS = frozenset({"labels", "label", "annotations", "annotation", "ann", "segmentation", "segmentations", "seg"})
MASK_ENDING = re.compile(r"[-_. ](masks?|labels?|gt|seg|instances?)$", re.IGNORECASE)

_ROLE_WORDS = IMAGE_FOLDERS | MASK_WORDS | LABEL_WORDS | {"box", "xml", "json", "txt"}
_SPLIT_WORDS = {"training": "train", "val": "valid", "validation": "valid", "testing": "test"} | {s: s for s in SPLITS}
_UNSAFE = re.compile(r'[<>:"\\|?*\x00-\x1f]')


def plain(name: str) -> str:
    """A name as Windows and macOS compare it: without regard to case, or to how accents are composed."""
    return unicodedata.normalize("NFC", name).casefold()


def words(name: str) -> list[str]:
    return re.findall(r"\d+|[^\W\d_]+", plain(name).replace("ground_truth", "groundtruth"))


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
        pictures = [path for path in members if path.suffix.lower() in IMAGE_SUFFIXES]
        parts = folder.relative_to(root).parts
        if not pictures or _holds_previews(folder, parts):
            continue
        roles = [set(words(part)) for part in parts if _ROLE_WORDS.intersection(words(part))]
        role = roles[-1] if roles else set()
        # A folder called "annotations" may as well hold photos beside their label files.
        labels_only = role & LABEL_WORDS and len(pictures) > len(members) / 2 and _is_flat(pictures[0])
        if not role & IMAGE_FOLDERS and (role & MASK_WORDS or labels_only):
            masks += pictures
        else:
            beside = _masks_among(pictures)
            masks += [path for path in pictures if path in beside]
            photos += [path for path in pictures if path not in beside and path.name != "contact-sheet.jpg"]
    return photos, masks


def _holds_previews(folder: Path, parts: tuple[str, ...]) -> bool:
    is_depth = folder == DatasetFolder(folder.parent).depth("any").parent and (folder.parent / "images").is_dir()
    return bool(parts) and (is_depth or parts[-1].lower().endswith(("visualization", "overlays")))


def _masks_among(pictures: Sequence[Path]) -> set[Path]:
    """Masks that lie beside their photos, as a_mask.png or as a.png next to a.jpg."""
    stems = Counter(path.stem for path in pictures)
    named = [path for path in pictures if MASK_ENDING.search(path.stem)]
    twins = [path for path in pictures if stems[path.stem] > 1 and path.suffix.lower() == ".png"]
    if not any(MASK_ENDING.sub("", path.stem) in stems or "mask" in path.stem[-5:].lower() for path in named):
        named = []
    return {*named, *(twins if twins and _is_flat(twins[0]) else [])}


def _is_flat(path: Path) -> bool:
    """Whether a picture is made of even patches, as a mask is and a photo is not."""
    with opened(path) as picture:
        pixels = np.atleast_3d(picture)
    return bool((pixels[:, 1:] == pixels[:, :-1]).all(axis=2).mean() > 0.7)


def name_images(paths: Sequence[Path], root: Path | None = None) -> dict[str, Path]:
    """Each photo by its path below `root` (by default the folder they share), less images/ and the suffix."""
    folders = by_folder(paths)
    root = root or Path(os.path.commonpath(list(folders)) if folders else "")
    prefixes = {
        folder.parts: "".join(f"{part}/" for part in folder.relative_to(root).parts if plain(part) not in IMAGE_FOLDERS)
        for folder in folders
    }
    names = [_UNSAFE.sub("_", prefixes[path.parts[:-1]] + path.stem) for path in paths]
    uses = Counter(map(plain, names))
    named: dict[str, Path] = {}
    for name, path in zip(names, paths, strict=True):
        if uses[plain(name)] > 1:
            name = f"{name}_{path.suffix[1:]}"
            while plain(name) in uses:
                name += "_"
            uses[plain(name)] = 1
        named[name] = path
    return named
