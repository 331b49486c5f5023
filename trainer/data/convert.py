"""Writing labelled data in another format."""

from pathlib import Path

from ...shared.outputs import claimed, digest
from .export import Export
from .formats import coco, voc, yolo
from .labelled import LabelledData

FORMAT = 1
WRITERS = {"coco": coco.write, "yolo": yolo.write, "voc": voc.write}


def convert(data: LabelledData, to: str, out: Path, polygons: bool = False) -> None:
    """Write every sample, with its classes and split. A second run keeps the images and writes the labels anew."""
    listing = repr([(sample.name, sample.split, sample.image.stat().st_size) for sample in data.samples])
    identity = {"to": to, "classes": data.classes, "images": digest([listing.encode()])}
    export = Export(data.samples, data.classes, out, polygons)
    with claimed(out / "converted.json", FORMAT, identity):
        WRITERS[to](export)
    export.problems.tell()
