"""What the writers of label formats share: flat unique names, upright images, and the shapes that can be written."""

import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from ...shared.files import replacing, write_text
from ..data.folders import split_of
from ..data.images import write_image
from ..data.names import safe_name, unique
from ..data.pixels import Size, opened, orientation_of
from .annotation import Annotation
from .objects import GREY, area_to_hide, objects_of
from .problems import Problems
from .sample import Sample, Status
from .shapes import IGNORE, Shape

HIDDEN = (
    "This format cannot ignore crowds or objects without an outline, so they are painted grey in the exported images"
)


class ExportedFrame(NamedTuple):
    image: Path  # Already written.
    split: str | None
    size: Size
    shapes: Sequence[Shape]
    source: Annotation | None = None
    status: Status = "labelled"

    @property
    def is_bare(self) -> bool:
        return self.status == "labelled" and not self.shapes


@dataclass(frozen=True)
class Export:
    """A file that is already in `out` stays as it is: an earlier run wrote it, and its user may have corrected it."""

    samples: Sequence[Sample]
    classes: list[str]
    out: Path
    polygons: bool = False  # Whether COCO gets polygons in place of run-length masks.
    problems: Problems = field(default_factory=Problems)
    outlined: Collection[str] | None = None  # As in `objects_of`. None leaves each shape as it was drawn.
    validation: Collection[str] = ()  # The names of training samples, for a format that must have a valid split.

    def frames(self, image_folder: Callable[[str | None], Path], can_ignore: bool = True) -> Iterator[ExportedFrame]:
        """Write each image into the folder for its split, and hand over what is to be said about it.

        For a format that has no regions to ignore, they are painted over in the image.
        """
        named = zip(flat_names(self.samples), self.samples, strict=True)
        for name, sample in tqdm(named, "Writing", len(self.samples), leave=False, unit="image", disable=None):
            shapes, size = sample.load_shapes()
            shapes = objects_of(shapes, size, self.outlined)
            hidden = None if can_ignore else area_to_hide(sample, shapes, size)
            if hidden is not None:
                self.problems.warn(HIDDEN, sample.image)
            image = place_image(sample, self.out / image_folder(sample.split), name, hidden)
            kept = [shape for shape in shapes if can_ignore or shape.label != IGNORE]
            yield ExportedFrame(image, sample.split, size, kept, sample.annotation, sample.status)

    def write_text(self, path: Path, text: str) -> None:
        if not path.exists():
            write_text(path, text)

    def class_ids(self, format: str, first: int) -> dict[str, int]:
        """Each class keeps the number that it has in labels of this format. The others follow on."""
        own = (sample.annotation.class_ids for sample in self.samples if sample.annotation.format == format)
        names: dict[int, str] = {}
        unnumbered = dict.fromkeys(self.classes)
        for stated in {id(stated): stated for stated in own if stated}.values():
            for name, number in stated.items():
                if name in unnumbered and number not in names:
                    names[number] = name
                    del unnumbered[name]
        names |= zip(count(max(names, default=first - 1) + 1), unnumbered)
        return {name: number for number, name in sorted(names.items())}


def flat_names(samples: Sequence[Sample]) -> list[str]:
    """Most tools look in no subfolders, so these become part of the name. A split's does only if it must."""
    paths = [sample.name.split("/") for sample in samples]
    short = [safe_name("_".join([*(part for part in path[:-1] if not split_of((part,))), path[-1]])) for path in paths]
    return unique(short, [safe_name("_".join(path)) for path in paths])


def place_image(sample: Sample, folder: Path, name: str, hidden: np.ndarray | None) -> Path:
    """Copied as it is where every tool reads it alike. Tools differ on EXIF rotation, depth and alpha."""
    with opened(sample.image) as picture:
        is_plain = picture.mode in ("RGB", "L") and orientation_of(picture) == 1
    suffix = sample.image.suffix.lower()
    is_plain &= suffix in (".jpg", ".jpeg", ".png") and hidden is None
    target = folder / f"{name}{suffix if is_plain else '.png'}"
    if target.exists():
        return target
    if is_plain:
        with replacing(target) as partial:
            shutil.copyfile(sample.image, partial)
    else:
        pixels = sample.load_image()
        write_image(target, pixels if hidden is None else np.where(hidden[..., None], GREY, pixels))
    return target
