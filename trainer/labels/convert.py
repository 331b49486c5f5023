"""Writing labelled data in another format."""

from pathlib import Path
from typing import Any

from ...shared.digests import digest, fingerprint
from ...shared.formats import CONVERTED
from ...shared.outputs import OutputFolder
from .export import Export
from .formats import coco, voc, yolo
from .labelled import LabelledData

WRITERS = {"coco": coco.write, "yolo": yolo.write, "voc": voc.write}


def convert(data: LabelledData, to: str, out: Path, polygons: bool = False) -> None:
    """Write every sample, with its classes and split. A second run, from the same files, writes what is missing."""
    folder, export = OutputFolder(out, CONVERTED), Export(data.samples, data.classes, out, polygons)
    folder.refuse_foreign()
    if to == "voc":
        voc.check_classes(data.classes)
    with folder.claimed(identity(data, to) | {"polygons": polygons}):
        WRITERS[to](export)
    export.problems.tell()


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
