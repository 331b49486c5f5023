"""Writing labelled data in another format."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...shared.digests import digest, fingerprint
from ...shared.errors import UserError, suggestion
from ...shared.formats import CONVERTED
from ...shared.outputs import OutputFolder
from . import formats
from .export import Export
from .labelled import LabelledData, Source, open_labelled

WRITERS = {name: formats.load(name).write for name in formats.WRITABLE}


@dataclass(frozen=True)
class Conversion:
    out: Path
    format: str
    images: int
    classes: list[str]

    def __str__(self) -> str:
        return f"Wrote {self.format.upper()} to {self.out}. Images: {self.images}. Classes: {len(self.classes)}."


def convert(
    source: Source, out: str | Path, to: str, *, classes: Sequence[str] = (), polygons: bool = False
) -> Conversion:
    """Write a labelled set with its classes and splits. A second run, from the same files, writes what is missing."""
    if (to := to.lower()) not in WRITERS:
        raise UserError(f"--to: '{to}' is no format that can be written. {suggestion(to, WRITERS)}")
    data, folder = open_labelled(source), OutputFolder(Path(out), CONVERTED)
    refuse_inside(folder.root, data.source)
    data = data.for_writing(to).checked().picking(classes)
    export = Export(data.samples, data.classes, folder.root, polygons)
    with folder.claimed(identity(data, to) | {"polygons": polygons}):
        WRITERS[to](export)
    export.problems.tell()
    return Conversion(folder.root, to, len(data), data.classes)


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
