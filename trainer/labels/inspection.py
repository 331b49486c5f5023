"""What a labelled set holds and what is wrong with it, as figures, as text and as a sheet of overlays."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageDraw, ImageFont

from ...shared.errors import UserError, first_few
from ...shared.formats import INSPECTION
from ...shared.labels import overlay
from ...shared.labels import sheet as contact_sheet
from ..data.folders import spread
from ..data.images import read_image, write_image
from ..data.pixels import opened
from .checks import check_all
from .labelled import Sample, Source, open_labelled
from .shapes import IGNORE, Box, Mark

_KINDS = ("outlines", "boxes", "marks")
_LISTED = 20
_TILE = 384
_TILES = 20
_MAKER = "oysterforge inspect"  # In a sheet's EXIF, which tells it from a picture of the user's.


@dataclass(frozen=True)
class Inspection:
    label_formats: dict[str, int]  # How many images each labels.
    images: int
    empty_images: int
    splits: dict[str, int]
    sizes: dict[str, int]
    classes: dict[str, dict[str, int]]  # The images, outlines, boxes and marks of each.
    objects_per_image: dict[str, int]  # The least, median and most.
    object_pixels: dict[str, int]  # The same, of the longer side of an object's box.
    warnings: dict[str, list[str]]  # The files under each heading.
    errors: list[str]
    for_training: str | None  # What a user must know or do to train on the set.
    sheet: Path | None

    def figures(self) -> dict[str, Any]:
        return INSPECTION.stamped(asdict(self) | {"sheet": self.sheet and str(self.sheet)})

    def __str__(self) -> str:
        return "\n".join([*(self._contents() if self.sizes else ()), *self._findings()])

    def _contents(self) -> Iterator[str]:
        yield f"Labels       {_counted(self.label_formats)}"
        yield f"Images       {self.images}, of which {self.empty_images} are bare"
        if self.splits:
            yield f"Splits       {_counted(self.splits)}"
        yield f"Sizes        {_counted(self.sizes)}"
        yield "Objects      {least} to {most} an image, median {median}".format(**self.objects_per_image)
        yield "Object size  {least} to {most} pixels, median {median}".format(**self.object_pixels)
        width = max(map(len, ["Class", *self.classes]))
        yield f"\n{'Class':{width}}" + "".join(f"{column:>10}" for column in ("images", *_KINDS))
        for name, counts in self.classes.items():
            yield f"{name:{width}}" + "".join(f"{count:10}" for count in counts.values())
        yield ""

    def _findings(self) -> Iterator[str]:
        for heading, lines in (self.warnings | {"Errors": self.errors}).items():
            if lines:
                rest = [f"and {len(lines) - _LISTED} more, which --json lists"] * (len(lines) > _LISTED)
                yield "\n  ".join([f"{heading}:", *lines[:_LISTED], *rest])
        if not (self.warnings or self.errors):
            yield "No problems found."
        if self.for_training:
            yield f"For training: {self.for_training}"
        if self.sheet:
            yield f"Overlays are in {self.sheet}."


def inspect(source: Source, *, classes: Sequence[str] = (), sheet: str | Path | None = None) -> Inspection:
    """Load every image and its labels, and draw some into `sheet`. Errors are listed in the result, and not raised."""
    if sheet:
        _check_sheet_path(Path(sheet))
    data = open_labelled(source)
    if not (data.samples or data.problems.errors):
        data.checked()  # Names the strays, and says that there is nothing else.
    data = data.picking(classes) if data.samples else data
    found = check_all(data.samples, problems := data.problems.copy())
    sound = [contents.sample for contents in found]
    kinds = sum((contents.counts for contents in found), Counter())
    pictured = Counter(label for contents in found for label in {label for label, _ in contents.counts})
    if sheet := Path(sheet) if sheet and sound else None:
        _write_sheet(sheet, sound)
    reason = (replace(data, samples=sound).why_not_trainable() or data.class_note()) if sound else None
    return Inspection(
        label_formats=dict(Counter(sample.annotation.format for sample in data.samples)),
        images=len(data),
        empty_images=sum(not contents.counts for contents in found),
        splits={split: len(part) for split, part in data.splits.items()},
        sizes=dict(Counter(str(contents.size) for contents in found).most_common()),
        classes={c: {"images": pictured[c]} | {kind: kinds[c, kind] for kind in _KINDS} for c in data.classes},
        objects_per_image=_range([contents.counts.total() for contents in found]),
        object_pixels=_range([side for contents in found for side in contents.sides.tolist()]),
        warnings=problems.warnings,
        errors=problems.errors,
        for_training=reason and f"{data.source} {reason}",
        sheet=sheet,
    )


def _range(values: Sequence[float]) -> dict[str, int]:
    least, median, most = np.percentile(values or [0], [0, 50, 100]).round().astype(int).tolist()
    return {"least": least, "median": median, "most": most}


def _counted(counts: dict[str, int]) -> str:
    return first_few([f"{name} ({count})" for name, count in counts.items()], 4)


def _check_sheet_path(path: Path) -> None:
    """Only an earlier sheet may be replaced."""
    if path.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise UserError(f"--sheet {path} is no picture's name. End it in .jpg or .png.")
    if not path.exists():
        return
    with suppress(UserError), opened(path) as picture:
        if picture.getexif().get(ExifTags.Base.Software) == _MAKER:
            return
    raise UserError(f"{path} exists, and is not a sheet that `inspect` drew. Give another name with --sheet.")


def _write_sheet(path: Path, samples: Sequence[Sample]) -> None:
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = _MAKER
    write_image(path, contact_sheet([_tile(sample) for sample in spread(samples, _TILES)], columns=4), exif=exif)


def _tile(sample: Sample) -> np.ndarray:
    """Outlines in colour, boxes in yellow, points and lines in magenta, and what is ignored in white."""
    shapes, size = sample.load_shapes()
    instances, ignore, _ = sample.load_labels()
    scale = _TILE / max(size)
    small = max(round(size.width * scale), 1), max(round(size.height * scale), 1)
    pixels = cv2.resize(read_image(sample.image, at_least=_TILE), small, interpolation=cv2.INTER_AREA)
    pixels = overlay(pixels, cv2.resize(instances, small, interpolation=cv2.INTER_NEAREST_EXACT))
    if any(shape.label == IGNORE or isinstance(shape, Mark) for shape in shapes):
        ignored = cv2.resize(ignore.view(np.uint8), small, interpolation=cv2.INTER_NEAREST_EXACT) > 0
        pixels[ignored] = pixels[ignored] // 3 + 170

    picture = Image.fromarray(pixels)
    pen = ImageDraw.Draw(picture)
    for shape in shapes:
        if isinstance(shape, Box):
            pen.rectangle((shape.bounds * scale).tolist(), outline="yellow")
        elif isinstance(shape, Mark):
            for part in shape.parts:
                pen.line((part * scale).ravel().tolist(), fill="magenta")
                for x, y in part * scale:
                    pen.ellipse((x - 2, y - 2, x + 2, y + 2), fill="magenta")
    pen.text((4, 2), sample.name[-56:], "white", ImageFont.load_default(12), stroke_width=1, stroke_fill="black")
    return np.asarray(picture)
