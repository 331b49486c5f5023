"""The YAML of a YOLO dataset: its classes, and which photos make up each split."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml

from ....shared.errors import UserError
from ...data import limits
from ...data.folders import SPLITS, dataset_root, source_files, split_of
from ...data.text import read_bytes, read_lines
from ..annotation import class_name, parsing, refuse_repeats
from ..catalogue import Catalogue

SUFFIXES = (".yaml", ".yml")
UNLISTED = "Images that the dataset's YAML does not list are left out"
NOT_THERE = "The dataset's YAML lists paths that are not there"
_DATASET_KEY = re.compile(rb"(names|train|val\w*|test)[\"']?\s*:", re.IGNORECASE)


class _Loader(yaml.BaseLoader):
    """Every value stays text, so that a class called "no" or "007" keeps its name."""

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        refuse_repeats((key.value for key, _ in node.value if isinstance(key.value, str)), "key")
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    with path.open("rb") as stream:
        if not _DATASET_KEY.search(stream.read(limits.LARGEST_YAML).replace(b"\0", b"")):
            return {}  # A camera's calibration and the like, which need not be YAML that we can read.
    with parsing(path, "YAML"):
        try:
            document = yaml.load(read_bytes(path, limits.LARGEST_YAML), _Loader)
        except yaml.YAMLError as error:
            cause = " ".join(str(error).split())
            raise UserError(
                f"{path} is not valid YAML ({cause:.300}). Correct it, and write paths with '/'."
            ) from error
    return document if isinstance(document, dict) else {}


def names_in(path: Path) -> dict[int, str]:
    """The classes of a YAML or of a plain list."""
    names = read_yaml(path).get("names", []) if path.suffix.lower() in SUFFIXES else read_lines(path)
    with parsing(path, "as a list of class names"):
        names = [names] if names and isinstance(names, str) else names
        numbered = names.items() if isinstance(names, dict) else enumerate(names)
        classes = {int(number): class_name(name) for number, name in numbered}
        if not all(0 <= number <= limits.HIGHEST_CLASS_NUMBER for number in classes):
            raise ValueError(f"classes are numbered from 0 to {limits.HIGHEST_CLASS_NUMBER:,}")
        return classes


@dataclass(frozen=True)
class DatasetYaml:
    file: Path
    base: Path  # The folder that its paths start from.
    paths: dict[str, dict[str, Path | None]]  # By split, each as written. None is one that is not there.

    @classmethod
    def read(cls, file: Path) -> "DatasetYaml":
        document = read_yaml(file)
        written = document.get("path")
        base = _existing(file.parent / written.replace("\\", "/")) if isinstance(written, str) else None
        paths = {}
        for key, entry in document.items():
            # Text only: through aliases, a few lines of YAML can hold more lists than could ever be spelt out.
            texts = [text for text in (entry if isinstance(entry, list) else [entry]) if isinstance(text, str)]
            if split := split_of((key,)):
                paths[split] = {text: _find(text, base or file.parent) for text in texts if text not in ("", "null")}
        return cls(file, base or file.parent, paths)

    @property
    def found(self) -> list[Path]:
        return [path for paths in self.paths.values() for path in paths.values() if path]

    def files(self) -> tuple[Path, list[Path]]:
        """The folder that holds the whole dataset, and those of its files that may be part of it."""
        outside = [path for path in self.found if not path.is_relative_to(self.base)]
        folders = [self.base, *(dataset_root(path) if path.is_dir() else path.parent for path in outside)]
        files = dict.fromkeys(file for folder in dict.fromkeys(folders) for file in source_files(folder))
        return Path(os.path.commonpath(folders)), list(files)

    def splits(self, catalogue: Catalogue) -> dict[Path, str | None]:
        """Each photo that it lists. One that is in two splits is held out, unless all of `train` is."""
        listed = {split: set(self._photos(split, catalogue)) for split in SPLITS}
        parts = [split for split in SPLITS if listed[split] and (split == "train" or listed[split] != listed["train"])]
        return {photo: None if parts == ["train"] else split for split in parts for photo in listed[split]}

    def _photos(self, split: str, catalogue: Catalogue) -> Iterator[Path]:
        for path in filter(None, self.paths.get(split, {}).values()):
            if path.is_file():
                yield from filter(None, (catalogue.named(line, path) for line in read_lines(path)))
            else:
                yield from (photo for photo in catalogue.photos if photo.parts[: len(path.parts)] == path.parts)


def _existing(path: Path) -> Path | None:
    return Path(os.path.normpath(path)) if os.path.exists(path) else None  # noqa: PTH110  It takes any name.


def _find(written: str, base: Path) -> Path | None:
    """Paths are often another computer's, or start with a '../' too many, so the longest end that exists counts."""
    parts = [part for part in PureWindowsPath(written).parts if part != ".." and not part.endswith(("\\", ":"))]
    whole, *ends = [base.joinpath(*parts[skipped:]) for skipped in range(max(len(parts) - 20, 0), len(parts))] or [base]
    as_written = base / written.replace("\\", "/")
    if as_written.is_absolute() and (folder := base.resolve()) in as_written.parents:
        as_written = base / as_written.relative_to(folder)
    elif as_written.is_absolute() and any(map(_existing, ends)):
        as_written = whole  # The dataset is a copy, and the path leads to the original.
    return next(filter(None, map(_existing, [whole, as_written, *ends])), None)


def listed_splits(catalogue: Catalogue) -> dict[Path, str | None]:
    """The split of each photo that a YAML lists. Of several that disagree, the one that holds it out counts."""
    splits: dict[Path, str | None] = {}
    for _, listed in _listings(catalogue):
        splits |= {photo: max(split, splits.get(photo), key=[None, *SPLITS].index) for photo, split in listed.items()}
    return splits


def unlisted_photos(catalogue: Catalogue) -> set[Path]:
    """Those in a YAML's folder that it does not list. The folder's YAML files must agree."""
    first: dict[Path, tuple[Path, object]] = {}
    unlisted: set[Path] = set()
    for dataset, listed in _listings(catalogue):
        meaning = listed, names_in(dataset.file)
        if (other := first.setdefault(dataset.base, (dataset.file, meaning)))[1] != meaning:
            raise UserError(
                f"{other[0]} and {dataset.file} give different splits or classes. Name one of them, not their folder."
            )
        for written in (text for paths in dataset.paths.values() for text, path in paths.items() if not path):
            catalogue.problems.warn(NOT_THERE, f"{written} in {dataset.file}")
        base = catalogue.root.parts if catalogue.yaml else dataset.base.parts
        unlisted |= {photo for photo in catalogue.photos if photo.parts[: len(base)] == base}
    return unlisted - catalogue.splits.keys()


def _listings(catalogue: Catalogue) -> Iterator[tuple[DatasetYaml, dict[Path, str | None]]]:
    for file in [catalogue.yaml] if catalogue.yaml else catalogue.files(*SUFFIXES):
        if listed := (dataset := DatasetYaml.read(file)).splits(catalogue):
            yield dataset, listed
