"""Labelling pictures, or correcting a labelled set, into a folder of its own that `train` and `convert` read."""

import os
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Self

import numpy as np

from ...shared.digests import file_digest
from ...shared.errors import UserError, check_names
from ...shared.formats import REVIEWED, FolderFormat
from ...shared.outputs import OutputFolder, output_format
from ..data.folders import SPLITS
from ..data.images import read_image
from ..data.names import unique
from ..data.pixels import Size, read_header
from ..labels.export import flat_names, place_image
from ..labels.labelled import Sample, open_labelled
from ..labels.review import write_reviewed
from ..segmentation.detections import Detections
from ..survey.store.reviews import Status
from .learning import loaded
from .objects import Choices, LabelledObject
from .outlines import proposals_in
from .store import LabelStore, PictureRow, Version

if TYPE_CHECKING:
    from ..segmentation.segmenter import Model

_UNLABELLED = ("unlabelled", "missing")


@dataclass(frozen=True)
class ReviewedFolder(OutputFolder):
    format: FolderFormat = REVIEWED

    @property
    def store(self) -> Path:
        return self.root / "review.sqlite"


@dataclass(frozen=True)
class Picture:
    id: int
    name: str
    size: Size
    status: Status
    oysters: Sequence[LabelledObject] = field(repr=False)
    can_undo: bool
    can_redo: bool
    has_own_labels: bool  # Whether it started from the user's labels, and not from a model's proposals.


class Labelling:
    """The source is only read. Each reviewed picture is copied to `out`, with a LabelMe file beside it.

    `source` may also be such an output folder. Threads may share a session, and processes may open the same one.
    """

    def __init__(self, source: str | Path, out: str | Path | None = None) -> None:
        source = Path(source).resolve()
        if source.is_dir() and output_format(source) is REVIEWED:
            out = source
            source = Path(out, str(ReviewedFolder(out).read_record().get("source"))).resolve()
        if not source.is_dir():
            raise UserError(f"{source} is no folder. Choose a survey, a labelled set or a folder of pictures.")
        self.source = source
        self.folder = ReviewedFolder(Path(out).resolve() if out else source.parent / f"{source.name}-reviewed")
        if self.folder.root.is_relative_to(source):
            raise UserError(f"{self.folder.root} lies in {source}, which is only read. Give --out a folder outside it.")

        data = open_labelled(source).including("guesses", *_UNLABELLED)
        if data.problems.errors:
            raise UserError(data.problems.errors[0])
        if not data.samples:
            raise UserError(f"{source} holds no survey and no pictures. For videos, start a new survey.")
        self.choices = Choices(data.classes)
        self._samples = {_storable(sample.name): sample for sample in data.samples}
        self.folder.check_identity({"source": _path_from(self.folder.root, source)})
        self._store = LabelStore(self.folder.store)
        self._add_new_pictures()

    def _add_new_pictures(self) -> None:
        """Each keeps its split, so that a test picture is never trained on."""
        known = {row.name: row.file for row in self._store.pictures()}
        for split, _, stem in (file.partition("/") for file in known.values()):
            # The folder may have come from someone else, and must not lead out of itself.
            if split not in (".", *SPLITS) or PureWindowsPath(stem).name != stem:
                raise UserError(f"{self.folder.store} is not as oysterforge wrote it. Restore it.")
        new = {name: sample for name, sample in self._samples.items() if name not in known}
        stems = flat_names(list(new.values()))
        files = [*known.values(), *(f"{s.split or '.'}/{stem}" for s, stem in zip(new.values(), stems, strict=True))]
        self._store.add_pictures(zip(new, unique(files, files)[len(known) :], strict=True))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()

    def pictures(self) -> list[PictureRow]:
        """Those that the source still has."""
        return [row for row in self._store.pictures() if row.name in self._samples]

    def next_pictures(self, count: int = 1) -> list[int]:
        """Open pictures, least certain first. Those that have labels wait until all others are done."""
        rows = [(id, self._samples[name]) for id, name in self._store.open_pictures() if name in self._samples]
        return [id for id, _ in sorted(rows, key=lambda row: row[1].status == "labelled")[:count]]

    def pixels(self, id: int, at_least: int | None = None) -> np.ndarray:
        return read_image(self._row(id)[1].image, at_least)

    def size(self, id: int) -> Size:
        return read_header(self._row(id)[1].image)[0]

    def lacks_proposals(self, id: int) -> bool:
        row, sample = self._row(id)
        return sample.status in _UNLABELLED and not row.is_shown and row.proposer is None

    def propose(self, id: int, found: Detections, model: "Model") -> None:
        """What a model found, in a copy of the picture of any size."""
        proposals = enumerate(proposals_in(found, self.size(id).width), 1)
        objects = [LabelledObject(n, outline, self.choices.for_model_class(name)) for n, (outline, name) in proposals]
        self._store.propose(id, objects, found.uncertainty, _name_of(model))

    def unranked(self, model: "Model") -> list[int]:
        """The open pictures that a model has not seen, those without labels first."""
        rows = [row for row in self.pictures() if row.status == "open" and not row.is_shown]
        rows.sort(key=lambda row: self._samples[row.name].status == "labelled")
        return [row.id for row in rows if row.proposer != _name_of(model)]

    def rank(self, model: "Model" = "default", progress: Callable[[int, int], object] = lambda *_: None) -> None:
        """Has the model propose outlines for those, and say how uncertain it is."""
        ids, segmenter = self.unranked(model), loaded(model)
        for done, id in enumerate(ids):
            progress(done, len(ids))
            with suppress(UserError):  # A damaged picture is told of when its turn comes.
                self.propose(id, segmenter(self.pixels(id)), model)

    def picture(self, id: int) -> Picture:
        row, sample = self._row(id)
        status, objects = self._version(row, sample)
        can_redo = self._store.version(id, row.version + 1) is not None
        has_labels = sample.status == "labelled"
        return Picture(id, row.name, self.size(id), status, objects, row.version > 0, can_redo, has_labels)

    def edit(
        self, id: int, put: Sequence[LabelledObject] = (), remove: Collection[int] = (), status: Status | None = None
    ) -> Picture:
        """Stored at once, or not at all. An object replaces the one with its id."""
        for one in put:
            check_names("An object's state", [one.state], self.choices.all)
        with self._store.transaction():
            row, sample = self._row(id)
            before = self._version(row, sample)
            objects = {one.id: one for one in [*before.objects, *put] if one.id not in remove}
            after = Version(status or before.status, list(objects.values()))
            if after != before:
                self._store.put_version(id, row.version, before)
                self._store.put_version(id, row.version + 1, after)
                self._stand_at(id, row.version + 1)
        return self.picture(id)

    def skip(self, id: int) -> None:
        """Leaves out a picture without reading it, since it may be damaged."""
        with self._store.transaction():
            row, _ = self._row(id)
            self._store.put_version(id, row.version + 1, Version("unreadable", []))
            self._stand_at(id, row.version + 1)

    def undo(self, id: int) -> Picture:
        return self._step(id, -1)

    def redo(self, id: int) -> Picture:
        return self._step(id, 1)

    def copy_reviewed(self, out: Path) -> int:
        """The labelled set as it stands, for training that must not see later edits."""
        rows = [row for row in self._store.pictures() if row.status == "reviewed"]
        for row in rows:
            (out / row.file).parent.mkdir(parents=True, exist_ok=True)
            for path in self._files(row):
                shutil.copy(path, out / path.relative_to(self.folder.root))
        return len(rows)

    def _row(self, id: int) -> tuple[PictureRow, Sample]:
        if not (row := self._store.picture(id)) or row.name not in self._samples:
            raise UserError(f"{self.source} has no picture number {id}. Open the folder again.")
        return row, self._samples[row.name]

    def _version(self, row: PictureRow, sample: Sample) -> Version:
        if stored := self._store.version(row.id, row.version):
            return stored
        proposals = self._store.hand_out(row.id)
        is_new = sample.status in _UNLABELLED
        return Version("open", proposals if is_new else self.choices.objects_of(sample.load_shapes()[0]))

    def _step(self, id: int, direction: int) -> Picture:
        with self._store.transaction():
            if self._store.version(id, number := self._row(id)[0].version + direction):
                self._stand_at(id, number)
        return self.picture(id)

    def _files(self, row: PictureRow) -> Iterator[Path]:
        paths = (self.folder.root / f"{row.file}{suffix}" for suffix in (".json", ".jpg", ".jpeg", ".png"))
        return filter(Path.exists, paths)

    def _stand_at(self, id: int, number: int) -> None:
        """Makes a version the current one, in the store and in the folder."""
        row, sample = self._row(id)
        version, labels = self._store.version(id, number), self.folder.root / f"{row.file}.json"
        assert version
        if labels.exists() and file_digest(labels) != row.written:  # The user corrected it in another tool.
            copies = (labels.with_suffix(f".edited-{n}") for n in count(1))
            labels.rename(next(path for path in copies if not path.exists()))
        if version.status == "reviewed":
            picture = place_image(sample, labels.parent, labels.stem, None)
            write_reviewed(picture, [self.choices.shape_of(one) for one in version.objects])
        else:
            self.folder.discard(list(self._files(row)))
        self._store.stand_at(id, number, version.status, file_digest(labels) if labels.exists() else None)


def _name_of(model: "Model") -> str:
    return _storable(str(model if isinstance(model, str | Path) else model.identity.get("model")))


def _storable(name: str) -> str:
    return name.encode(errors="backslashreplace").decode()


def _path_from(start: Path, path: Path) -> str:
    """Relative, so that both folders can move together, unless they are on different drives."""
    return Path(os.path.relpath(path, start) if path.drive == start.drive else path).as_posix()
