"""One module for each label format."""

from collections.abc import Iterator
from pathlib import Path

from ...data.text import read_document, read_xml
from ..annotation import Annotation
from ..catalogue import Catalogue
from . import coco, cvat, labelme, via, voc, yolo


def read_all(catalogue: Catalogue) -> Iterator[tuple[Path, Annotation]]:
    """Each photo with its labels. A photo comes more than once if several files label it."""
    labelme_files: list[labelme.LabelMeFile] = []
    voc_files: list[voc.VocFile] = []
    for file in catalogue.files(".json"):
        with catalogue.problems.collecting():
            document = read_document(file)
            if coco.recognises(document):
                yield from coco.read(file, document, catalogue)
            elif labelme.recognises(document):
                labelme_files.append(labelme.parse(file, document))
            elif via.recognises(document):
                yield from via.read_project(file, document, catalogue)
    for file in catalogue.files(".csv"):
        with catalogue.problems.collecting():
            yield from via.read_sheet(file, catalogue)
    for file in catalogue.files(".xml"):
        with catalogue.problems.collecting():
            root = read_xml(file)
            if root.tag == "annotations":
                yield from cvat.read(file, root, catalogue)
            elif root.tag == "annotation":
                voc_files.append(voc.parse(file, root))
    yield from labelme.read(labelme_files, catalogue)
    for reading in (yolo.read(catalogue), voc.read(voc_files, catalogue)):
        with catalogue.problems.collecting():
            yield from reading
