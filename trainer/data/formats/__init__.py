"""One module for each label format."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ..annotation import Annotation, parsing
from ..catalogue import Catalogue
from . import coco, cvat, labelme, via, voc, yolo

_LEADING_COMMENTS = re.compile(rb"\A(\xef\xbb\xbf)?(\s*//[^\n]*\n)+")  # Shared VIA files are known to carry them.


def read_all(catalogue: Catalogue) -> Iterator[tuple[Path, Annotation]]:
    """Each photo with its labels. A photo comes more than once if several files label it."""
    labelme_files: list[labelme.LabelMeFile] = []
    voc_files: list[voc.VocFile] = []
    for file in catalogue.files(".json"):
        with catalogue.problems.collecting():
            document = _read_json(file)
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
            with parsing(file, "XML"):
                root = ElementTree.parse(file).getroot()
            if root.tag == "annotations":
                yield from cvat.read(file, root, catalogue)
            elif root.tag == "annotation":
                voc_files.append(voc.parse(file, root))
    yield from labelme.read(labelme_files, catalogue)
    for reading in (yolo.read(catalogue), voc.read(voc_files, catalogue)):
        with catalogue.problems.collecting():
            yield from reading


def _read_json(file: Path) -> dict[str, Any]:
    with parsing(file, "JSON"):
        document = json.loads(_LEADING_COMMENTS.sub(b"", file.read_bytes()))
    return document if isinstance(document, dict) else {}
