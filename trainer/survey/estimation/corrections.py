"""Frames with the model's outlines, out to a labelling tool and back."""

import logging
import math
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from ....shared.errors import UserError
from ....shared.files import images_in, replacing
from ...data import limits
from ...data.folders import holds_photos
from ...data.names import plain
from ...data.pixels import Size
from ...labels.export import Page
from ...labels.labelled import Sample, open_labelled
from ...labels.review import write_guesses
from ...labels.shapes import IGNORE, OYSTER, Box, Mark, Outline, Region, paint_instances
from ...labels.tracing import polygons_of
from ..camera.geometry import as_complex, values_at
from ..mapping.observations import observations_in, outlines
from ..store.dives import DiveStore, Keyframe

log = logging.getLogger(__name__)
FEWEST_CHECKED = 5
Frames = Mapping[str, tuple[DiveStore, Keyframe]]  # By name.
Correction = tuple[int, bool]  # The user's count, and whether the outlines are still the model's.


def least_sure(doubts: np.ndarray, count: int) -> list[int]:
    """The most doubtful keyframe of each of up to `count` stretches, so that no one bad minute supplies all."""
    stretches = np.array_split(np.arange(len(doubts)), min(count, math.ceil(len(doubts) / 3)))
    return [int(stretch[doubts[stretch].argmax()]) for stretch in stretches]


def export_frames(folder: Path, frames: Frames, exported: Sequence[str]) -> None:
    """LabelMe files beside the pictures, and one COCO file for CVAT. What the user has been given is theirs."""
    if set(exported).issuperset(frames):
        return
    pages = [_page(folder / f"{name}.jpg", *source) for name, source in frames.items()]
    for page, (name, (store, frame)) in zip(pages, frames.items(), strict=True):
        if name not in exported and not page.image.with_suffix(".json").exists():
            with replacing(page.image) as partial:
                partial.write_bytes(store.jpeg(frame))
    write_guesses(pages)


def read_corrections(source: Path, folder: Path, frames: Frames, classes: Sequence[str]) -> dict[str, Correction]:
    """Of those of the `frames` that `source` labels."""
    names = {plain(name): name for name in frames}
    counts: dict[str, Correction] = {}
    with _with_pictures(source, folder) as readable:
        data = open_labelled(readable).including("guesses", "unlabelled").checked().picking(classes)
        used = set().union(*(sample.annotation.classes for sample in data.samples)).intersection(data.classes)
        if len(used) > 1 and not classes:
            raise UserError(f"{source} has the classes {', '.join(sorted(used))}. Say which to count with --classes.")
        for sample in data.samples:
            if name := names.get(plain(sample.image.stem)):
                if name in counts:
                    raise UserError(f"{source} labels {name} twice. Keep only the corrected copy.")
                counts[name] = _count(sample, *frames[name])
    if len(counts) < min(FEWEST_CHECKED, max(len(frames), 2)):
        raise UserError(
            f"{source} labels {len(counts)} of the {len(frames)} frames in {folder}, and {FEWEST_CHECKED} are needed. "
            "Only those were drawn at random: correct them, and keep their names."
        )
    if any(count for count, _ in counts.values()) and all(unchanged for _, unchanged in counts.values()):
        raise UserError(
            f"{source} still holds the model's own outlines, so it would only confirm itself. "
            "Correct the frames in LabelMe or CVAT, save them, and run this again."
        )
    if others := len(data.samples) - len(counts):
        log.warning(f"{others} frames of {source} were not drawn at random, and are left out.")
    return counts


def _page(image: Path, store: DiveStore, frame: Keyframe) -> Page:
    instances = store.instances(frame)
    size, rectifier = Size(*instances.shape), store.rectifier(frame)
    labels = store.oyster_keys(frame)
    regions = [
        Region(OYSTER, pixels, rows.start, columns.start)
        for label, pixels, (rows, columns), _ in outlines(instances * rectifier.shown(size))
        if label in labels
    ]
    regions.append(Region(IGNORE, ~rectifier.counted_in_picture(size)))
    shapes = (_editable(region, max(size) / 500) for region in regions if region.area)
    return Page(image, None, size, [shape for shape in shapes if shape.parts])


def _editable(region: Region, tolerance: float) -> Outline:
    """With few enough corners to drag by hand."""
    parts = (cv2.approxPolyDP(part.astype(np.float32), tolerance, True)[:, 0] for part in polygons_of(region))
    return Outline(region.label, tuple(part.astype(float) for part in parts if len(part) > 2))


def _count(sample: Sample, store: DiveStore, frame: Keyframe) -> Correction:
    """By the survey's own rule for the edge. A point or a box marks an oyster as well as an outline does."""
    shapes, size = sample.load_shapes()
    shapes, rectifier = [shape for shape in shapes if shape.label != IGNORE], store.rectifier(frame)
    if any(isinstance(shape, Mark) and sum(map(len, shape.parts)) > 1 for shape in shapes):
        raise UserError(f"{sample.annotation.file} has a line or a set of points. Give each oyster a shape of its own.")
    centres = np.array([shape.bounds.reshape(2, 2).mean(axis=0) for shape in shapes if isinstance(shape, Mark | Box)])
    marked = values_at(rectifier.counted_in_picture(size), as_complex(centres.reshape(-1, 2) - 0.5))
    instances = paint_instances(shapes, size)
    count = int(marked.sum()) + sum(observation.inside for observation in observations_in(instances, rectifier))
    given = [shape for shape in _page(sample.image, store, frame).shapes if shape.label != IGNORE]
    changed = np.count_nonzero((paint_instances(given, size) > 0) != (instances > 0))
    return count, bool(len(given) == len(shapes) and changed <= 0.002 * np.count_nonzero(instances))


def _unzip(source: Path, folder: Path) -> None:
    folder.mkdir()
    try:
        with zipfile.ZipFile(source) as archive:
            limits.check_file_size(source, sum(entry.file_size for entry in archive.infolist()), limits.LARGEST_FILE)
            archive.extractall(folder)  # Drops any '..' and drive from the names.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UserError(f"{source} cannot be unpacked ({error!s:.200}). Export it again, or unzip it first.") from error


@contextmanager
def _with_pictures(source: Path, folder: Path) -> Iterator[Path]:
    """CVAT exports a zip, and by default leaves the pictures out of it."""
    if not source.exists():
        raise UserError(f"{source} does not exist. Check the path.")
    if holds_photos(source):
        yield source
        return
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "corrected")
        if source.is_dir():
            shutil.copytree(source, copy)
        elif zipfile.is_zipfile(source):
            _unzip(source, copy)
        else:
            copy.mkdir()
            shutil.copy(source, copy)
        if not holds_photos(copy):
            for picture in images_in(folder):
                shutil.copy(picture, copy)
        try:
            yield copy
        except UserError as error:
            raise UserError(
                str(error).replace(str(copy / source.name), str(source)).replace(str(copy), str(source))
            ) from error
