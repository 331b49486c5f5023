"""The files of a labelled folder, which photo each label belongs to, and what does not add up."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TypeVar

from ...shared.errors import UserError
from ...shared.files import is_hidden
from ..data import limits
from ..data.folders import by_folder, separate_masks, split_of, topic, without_suffix
from ..data.names import plain
from ..data.text import read_bytes, read_document, read_xml
from .problems import Problems

NO_IMAGE = "Labels with no image are left out"
AMBIGUOUS = "Labels that fit several images are left out (give the images different names)"
_CVAT_SUBSET = re.compile(r"obj_.+_data")
_Parsed = TypeVar("_Parsed")


class Catalogue:
    def __init__(self, root: Path, files: Sequence[Path], only: Path | None = None, yaml: Path | None = None) -> None:
        """Files below `root`: all of them, or the photos and the one label file `only`. The user may name a `yaml`."""
        self.root = root
        self.yaml = yaml
        self.faulty: set[Path] = set()  # Label files that could not be read.
        self.problems = Problems()
        self.classes: dict[str, None] = {}  # Those that the files declare, used or not, in their order.
        self.splits: dict[Path, str | None] = {}  # Of the photos that a YOLO YAML lists, labelled or not.
        self.photos, masks = separate_masks(root, files)
        self.masks = [] if only else masks
        self._by_suffix: dict[str, list[Path]] = defaultdict(list)
        for path in [only] if only else files:
            self._by_suffix[path.suffix.lower()].append(path)
        self._all_files = files
        self._parsed: set[Path] = set()
        self._taken: set[Path] = set()
        self._places: dict[tuple[str, ...], tuple[str, ...]] = {}
        self._matches: dict[tuple[Path, str], list[Path]] = {}
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        # Thousands of dives may each have a frame_0001, so no label can afford to look through all its namesakes.
        self._by_place: dict[tuple[str, tuple[str, ...]], list[Path]] = defaultdict(list)
        for photo in self.photos:
            self._by_stem[stem := plain(photo.stem)].append(photo)
            self._by_place[stem, self.place(photo)].append(photo)
        self._photo_places = {place for _, place in self._by_place}

    def files(self, *suffixes: str) -> list[Path]:
        return [path for suffix in suffixes for path in self._by_suffix[suffix]]

    @contextmanager
    def reading(self, file: Path) -> Iterator[None]:
        """A fault in one label file is noted, and does not stop the others."""
        with self.problems.collecting():
            try:
                yield
            except UserError:
                self.faulty.add(file)
                raise

    def behind_faults(self) -> set[Path]:
        """The photos that a faulty file may label: its namesakes, or any photo if it has none."""
        stems = {plain(file.stem) for file in self.faulty}
        if stems <= self._by_stem.keys():
            return {photo for stem in stems for photo in self._by_stem[stem]}
        return set(self.photos)

    def files_called(self, name: str) -> list[Path]:
        """Anywhere below the root, even where only one label file is read."""
        return [path for path in self._all_files if path.name.lower() == name]

    def parse_each(self, suffix: str, keyword: bytes, parse: Callable[[Path], Iterable[_Parsed]]) -> Iterator[_Parsed]:
        """What `parse` makes of each file that holds the keyword."""
        for file in self.files(suffix):
            with self.reading(file):
                if file not in self._taken and keyword in read_bytes(file, limits.LARGEST_FILE).replace(b"\0", b""):
                    self._parsed.add(file)
                    for parsed in parse(file):
                        self._taken.add(file)
                        yield parsed

    def check_unparsed(self) -> None:
        """A file may be too damaged for any format to know it."""
        for suffix, parse in ((".json", read_document), (".xml", read_xml)):
            for file in self.files(suffix):
                if file not in self._parsed:
                    with self.reading(file):
                        parse(file)

    def declare(self, classes: Iterable[str]) -> None:
        self.classes |= dict.fromkeys(classes)

    def folders(self, path: Path) -> tuple[str, ...]:
        return path.parts[len(self.root.parts) : -1]

    def place(self, path: Path) -> tuple[str, ...]:
        """The same for a photo and its label file, in a tidy dataset."""
        folders = self.folders(path)
        if folders not in self._places:
            self._places[folders] = topic(folders)
        return self._places[folders]

    def nearby(self, folder: Path, *patterns: str) -> Iterator[Path]:
        """Files such as a list of class names, in a folder or above it, nearest first."""
        for above in (folder, *folder.parents[: max(len(folder.parts) - len(self.root.parts), 2)]):
            for pattern in patterns:
                if (above, pattern) not in self._matches:
                    self._matches[above, pattern] = sorted(p for p in above.glob(pattern) if not is_hidden(p.name))
                yield from self._matches[above, pattern]

    def is_from_cvat(self, folder: Path) -> bool:
        """Whether label files are part of a YOLO, VOC or mask export of CVAT, which writes one for every frame."""
        legends = self.nearby(folder, "labelmap.txt")
        is_voc = any(legend.with_name("ImageSets").is_dir() for legend in legends)
        return is_voc or any(_CVAT_SUBSET.fullmatch(part) for part in folder.absolute().parts[-3:])

    def pair(self, stems: dict[Path, Sequence[str]]) -> dict[Path, Path]:
        """The photo of each label file, by the first of the file's stems that a photo has."""
        places = set(map(self.place, stems))
        pairs = {}
        for file, options in stems.items():
            # Names repeat from dive to dive, so a label that lies among photos is for one of those.
            found = self._namesakes(file, options, places, elsewhere=self.place(file) not in self._photo_places)
            if photo := self._nearest(found, file):
                pairs[file] = photo
        return pairs

    def pair_naming(self, names: dict[Path, str], self_contained: Container[Path] = ()) -> dict[Path, Path]:
        """The photo of each label file that names one. Its own stem counts first: renaming leaves the name stale."""
        places = set(map(self.place, names))
        pairs = {}
        for file, name in names.items():
            found = self._namesakes(file, [file.stem, without_suffix(name)], places, elsewhere=True)
            found = [photo for photo in found if plain(photo.name) == plain(name)] or found
            if file in self_contained and not any(photo.stem == file.stem for photo in found):
                # The name may be stale, but the picture inside the file is the one that was labelled.
                found = [photo for photo in found if photo.with_suffix(file.suffix) not in names] or [file]
                self.photos += [file] * (file in found)
            if photo := self._nearest(found, file):
                pairs[file] = photo
        return pairs

    def _namesakes(
        self, file: Path, stems: Sequence[str], labelled: set[tuple[str, ...]], elsewhere: bool
    ) -> list[Path]:
        """Photos in the file's own place, or else in places that have no such labels of their own."""
        place = self.place(file)
        for stem in stems:
            if found := self._by_place.get((plain(stem), place)):
                return found
        for stem in stems if elsewhere else ():
            if found := [photo for photo in self._by_stem.get(plain(stem), ()) if self.place(photo) not in labelled]:
                return found
        return []

    def named(self, written: str, file: Path, size_in_bytes: int | None = None) -> Path | None:
        """The photo that a label file names, perhaps by its path on another computer."""
        path = PurePosixPath(plain(written).strip().replace("\\", "/"))
        found = self._by_stem.get(stem := without_suffix(path.name), [])
        if len(found) > 1:
            found = self._just_there(stem, path.parts[:-1], file) or found
        if not found and size_in_bytes:
            found = self._by_bytes.get(size_in_bytes, [])
        found = [photo for photo in found if plain(photo.suffix) == path.suffix] or found
        if path.parent.name in self._folder_names:
            found = [photo for photo in found if plain(photo.parent.name) == path.parent.name]
        if split := self.split_of_file(file):
            found = [photo for photo in found if split_of(self.folders(photo)) == split] or found
        place = self.place(file)
        if place and place in self._photo_places and len(path.parts) == 1:
            found = [photo for photo in found if self.place(photo)[: len(place)] == place]
        return self._nearest(found, file, path.parts[:-1], f"{written} in ")

    def _just_there(self, stem: str, folders: Sequence[str], file: Path) -> list[Path] | None:
        """The photos whose place is the label file's own, or that of its name, followed by the written folders."""
        own, written = self.place(file), topic(folders)
        places = [own + topic([file.stem]) + written] + [own + written] * (not split_of((file.stem,)))
        return next(
            (self._by_place[stem, place] for place in places if place and (stem, place) in self._by_place), None
        )

    def split_of_file(self, file: Path) -> str | None:
        return split_of((*self.folders(file), file.stem))

    def _nearest(self, photos: list[Path], file: Path, folders: Sequence[str] = (), entry: str = "") -> Path | None:
        """The photo whose path is most like the `folders` written in the label file, then like the file's own."""
        if len(photos) == 1:
            return photos[0]
        place = self.place(file) + topic([file.stem] if entry else [])

        def closeness(photo: Path) -> tuple[int, int, int]:
            written = sum(a == plain(b) for a, b in zip(folders[::-1], photo.parts[-2::-1], strict=False))
            own = set(self.place(photo))
            return written, len(own.intersection(place)), -len(own.difference(place))

        ranked = sorted(photos, key=closeness, reverse=True)
        if ranked and closeness(ranked[0]) > closeness(ranked[1]):
            return ranked[0]
        self.problems.warn(AMBIGUOUS if ranked else NO_IMAGE, f"{entry}{file}")
        return None

    @cached_property
    def _folder_names(self) -> set[str]:
        return {plain(folder.name) for folder in by_folder(self.photos) if topic([folder.name])}

    @cached_property
    def _by_bytes(self) -> dict[int, list[Path]]:
        sizes = defaultdict(list)
        for photo in self.photos:
            sizes[photo.stat().st_size].append(photo)
        return sizes
