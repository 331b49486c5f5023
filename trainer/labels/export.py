"""What the writers of label formats share: flat unique names, upright images, and the shapes that can be written."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from ...shared.files import replacing, write_text
from ..data.folders import split_of
from ..data.images import write_image
from ..data.names import safe_name, unique
from ..data.pixels import Size, opened, orientation_of
from .annotation import Annotation
from .problems import Problems
from .sample import Sample, Status
from .shapes import Mark, Shape, is_visible

MARKS = "Points, lines and shapes outside their image are left out"


class Page(NamedTuple):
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

    def pages(self, image_folder: Callable[[str | None], Path]) -> Iterator[Page]:
        """Write each image into the folder for its split, and hand over what is to be said about it."""
        named = zip(flat_names(self.samples), self.samples, strict=True)
        for name, sample in tqdm(named, "Writing", len(self.samples), leave=False, unit="image", disable=None):
            shapes, size = sample.load_shapes()
            kept = [shape for shape in shapes if not isinstance(shape, Mark) and is_visible(shape, size)]
            if len(kept) < len(shapes):
                self.problems.warn(MARKS, sample.image)
            image = _place_image(sample, self.out / image_folder(sample.split), name)
            yield Page(image, sample.split, size, kept, sample.annotation, sample.status)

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


def _place_image(sample: Sample, folder: Path, name: str) -> Path:
    """Copied as it is where every tool reads it alike. Tools differ on EXIF rotation, depth and alpha."""
    with opened(sample.image) as picture:
        is_plain = picture.mode in ("RGB", "L") and orientation_of(picture) == 1
    suffix = sample.image.suffix.lower()
    is_plain &= suffix in (".jpg", ".jpeg", ".png")
    target = folder / f"{name}{suffix if is_plain else '.png'}"
    if target.exists():
        return target
    if is_plain:
        with replacing(target) as partial:
            shutil.copyfile(sample.image, partial)
    else:
        write_image(target, sample.load_image())
    return target
