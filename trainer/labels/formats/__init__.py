"""The registry of label formats. It imports none of them until asked to, so that `--help` can list them.

A format is one module here. Its `read(catalogue)` yields each photo that the format labels, with an `Annotation`.
Its `write(export)` writes the frames of an `Export`.
"""

from importlib import import_module
from types import ModuleType

FORMATS = {  # Of two formats that label a photo equally well, the earlier is taken.
    "coco": ("read", "write"),
    "via": ("read",),
    "cvat": ("read",),
    "labelme": ("read",),
    "yolo": ("read", "write"),
    "voc": ("read", "write"),  # With masks, which VOC's files may describe.
}
READABLE = [name for name, functions in FORMATS.items() if "read" in functions]
WRITABLE = [name for name, functions in FORMATS.items() if "write" in functions]


def load(name: str) -> ModuleType:
    return import_module(f".{name}", __name__)
