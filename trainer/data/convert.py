"""Writing labelled data in another format."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from ...shared.outputs import claimed, digest, refuse_foreign
from .export import Export
from .formats import coco, voc, yolo
from .labelled import LabelledData

FORMAT = 1
WRITERS = {"coco": coco.write, "yolo": yolo.write, "voc": voc.write}


def convert(data: LabelledData, to: str, out: Path, polygons: bool = False) -> None:
    """Write every sample, with its classes and split. A second run, from the same files, writes what is missing."""
    record, export = out / "converted.json", Export(data.samples, data.classes, out, polygons)
    refuse_foreign(record, FORMAT)
    if to == "voc":
        voc.check_classes(data.classes)
    labels = (file for sample in data.samples for file in (sample.annotation.file, *sample.annotation.other_files))
    identity = {
        "to": to,
        "polygons": polygons,
        "classes": data.classes,
        "names and splits": digest([ascii([(sample.name, sample.split) for sample in data.samples]).encode()]),
        "images": _contents(sample.image for sample in data.samples),
        "labels": _contents(labels),
    }
    with claimed(record, FORMAT, identity):
        WRITERS[to](export)
    export.problems.tell()


def _contents(paths: Iterable[Path]) -> str:
    """Sizes would not do: a corrected label, or another BMP, is often exactly as long."""

    def hashed(path: Path) -> bytes:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()

    files = dict.fromkeys(paths)
    return f"{len(files)} files, {digest(map(hashed, files))}"
