"""Writing labelled data in another format."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...shared.digests import digest, fingerprint
from ...shared.errors import UserError, first_few, suggestion
from ...shared.formats import CONVERTED
from ...shared.outputs import OutputFolder
from ..data.folders import SPLITS
from . import formats
from .checks import Contents, outlined_classes
from .export import Export
from .labelled import LabelledData, Source, open_labelled
from .problems import Problems
from .splits import VALID_SHARE, hold_out, split_shares, with_new_splits

log = logging.getLogger(__name__)
POINTS_ALONE = "Images whose objects are all points or lines are left out"
WRITERS = {name: formats.load(name).write for name in formats.WRITABLE}


@dataclass(frozen=True)
class Conversion:
    out: Path
    format: str
    images: int
    classes: list[str]
    splits: dict[str, int]  # The images in each.

    def __str__(self) -> str:
        splits = ", ".join(f"{split} {count}" for split, count in self.splits.items())
        images = f"{self.images} ({splits})" if splits else self.images
        return f"Wrote {self.format.upper()} to {self.out}. Images: {images}. Classes: {first_few(self.classes, 10)}."


def convert(
    source: Source,
    out: str | Path,
    to: str,
    *,
    classes: Sequence[str] = (),
    split: str | Sequence[float] | None = None,
    polygons: bool = False,
    boxes: bool = False,
) -> Conversion:
    """Write a labelled set with its classes and splits. A second run, from the same files, writes what is missing.

    `split`, as "80/10/10" or (80, 10, 10), cuts the valid and test splits that the set lacks.
    """
    if (to := to.lower()) not in WRITERS:
        raise UserError(f"--to: '{to}' is no format that can be written. {suggestion(to, WRITERS)}")
    shares = None if split is None else split_shares(split)
    data, folder = open_labelled(source), OutputFolder(Path(out), CONVERTED)
    refuse_inside(folder.root, data.source)
    data, found = (data if shares else data.for_writing(to)).contents(classes, everything=True)
    data = _without_points_alone(data, found)
    data = with_new_splits(data, shares) if shares else data
    export = Export(data.samples, data.classes, folder.root, polygons, outlined=() if boxes else None)
    if to == "yolo":
        export = _for_ultralytics(export, data, () if boxes else _one_kind(found, classes))
    with folder.claimed(identity(data, to) | {"polygons": polygons, "boxes": boxes or None}):
        WRITERS[to](export)
    export.problems.tell()
    splits = Counter("valid" if one.name in export.validation else one.split or "train" for one in data.samples)
    sizes = {name: splits[name] for name in SPLITS if splits[name]} if data.splits or export.validation else {}
    return Conversion(folder.root, to, len(data), data.classes, sizes)


def _without_points_alone(data: LabelledData, found: Sequence[Contents]) -> LabelledData:
    """No format that is written has points. Beside other objects they become regions to ignore."""
    marked = {one.sample.name: one.sample.image for one in found if {kind for _, kind in one.counts} == {"marks"}}
    if marked and not any(len(one.sides) for one in found):
        raise UserError(f"{data.source} has only points and lines, which cannot be converted. Draw boxes or outlines.")
    Problems(warnings={POINTS_ALONE: list(map(str, marked.values()))} if marked else {}).tell()
    return replace(data, samples=[sample for sample in data.samples if sample.name not in marked])


def _one_kind(found: Sequence[Contents], picked: Sequence[str]) -> set[str]:
    """The classes to write as outlines. With none, every object is written as a box."""
    outlined = outlined_classes(found)
    kinds = {pair for contents in found for pair in contents.counts}
    boxed = sorted({label for label, kind in kinds if kind == "boxes"} - outlined)
    mixed = "YOLO cannot mix outlines and boxes"
    if outlined and boxed and picked:
        raise UserError(f"{mixed}, and {first_few(boxed)} has only boxes. Leave it out of --classes, or add --boxes.")
    if outlined and boxed:
        log.warning(f"{mixed}, so the boxes of {first_few(boxed)} are left out. --boxes writes every object as a box.")
    elif not outlined and any(kind == "outlines" for _, kind in kinds):
        log.warning(f"{mixed}, and most objects are boxes, so all are written as boxes.")
    return outlined


def _for_ultralytics(export: Export, data: LabelledData, outlined: Collection[str]) -> Export:
    """It takes one kind of shape, and needs a valid split."""
    train = [sample for sample in data.samples if sample.split in (None, "train")]
    valid = [] if "valid" in data.splits else hold_out(train, max(round(len(train) * VALID_SHARE), 1))
    return replace(export, outlined=outlined, validation={sample.name for sample in valid})


def refuse_inside(out: Path, source: Path) -> None:
    folder = source.parent if source.suffix.lower() in (".yaml", ".yml") else source
    if out.resolve().is_relative_to(folder.resolve()):
        raise UserError(f"{out} lies in {folder}, which would hold each image twice. Put it outside.")


def identity(data: LabelledData, to: str) -> dict[str, Any]:
    """All that the written dataset depends on."""
    labels = (file for sample in data.samples for file in (sample.annotation.file, *sample.annotation.other_files))
    return {
        "to": to,
        "classes": data.classes,
        "names and splits": digest([ascii([(sample.name, sample.split) for sample in data.samples]).encode()]),
        "images": fingerprint(sample.image for sample in data.samples),
        "labels": fingerprint(labels),
    }
