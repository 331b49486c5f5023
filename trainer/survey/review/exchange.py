"""Plots out to LabelMe or CVAT, and back."""

import logging
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ....shared.digests import digest
from ....shared.errors import UserError, first_few
from ....shared.files import images_in, replacing
from ...data import limits
from ...data.folders import holds_photos
from ...data.names import plain
from ...labels.export import ExportedFrame
from ...labels.labelled import Sample, open_labelled
from ...labels.review import write_guesses
from ...labels.shapes import IGNORE, OYSTER, Box, Mark, Outline, Region, Shape, state_of
from ...labels.status import cvat_file
from ...labels.tracing import polygons_of
from ..counted import CountedDive
from ..store.reviews import PlotRow, ReviewStore, Status, Version
from .oysters import STATE_OF_CLASS, STATES, Oyster, State, matches
from .pictures import Crop, jpeg
from .rules import UNCHANGED, recognised, settled
from .views import View

log = logging.getLogger(__name__)
_MARKS = "reviewed", "unreadable"  # As flags, as tags, or as the label of any shape.
_STATE_OF_LABEL: dict[str, State] = {**{state: state for state in STATES}, **STATE_OF_CLASS, OYSTER: "unsure"}
_AS_IN_FORMAT_1 = 0.7  # Intersection over union. It traced the same outlines a little smaller.
_HOW_TO_MARK = "In LabelMe, tick its 'reviewed' flag. In CVAT, give it a tag 'reviewed' and export as 'CVAT for images'"


@dataclass(frozen=True)
class Handout:
    """A plot as a picture in the `check` folder. Format 1 handed out whole frames."""

    store: ReviewStore
    dive: CountedDive
    plot: PlotRow

    @property
    def is_whole_frame(self) -> bool:
        return self.plot.frame in (self.dive.record.format_1 or {}).get("drawn", ())

    @property
    def name(self) -> str:
        return self.plot.frame if self.is_whole_frame else self.plot.name

    @property
    def view(self) -> View:
        return View(self.dive.store, self.dive.keyframes[self.plot.keyframe])

    @property
    def crop(self) -> Crop:
        return Crop.of(self.view, None if self.is_whole_frame else self.view.window(self.store.region(self.plot.id)))

    def page(self, image: Path) -> ExportedFrame:
        crop, region = self.crop, self.store.region(self.plot.id)
        shown = [one for one in self.store.found(self.plot.id) if one.is_inside or one.shape.intersects(region)]
        rings = ((one, [crop.from_frame(ring) for ring in one.outline if len(ring) > 2]) for one in shown)
        shapes: list[Shape] = [Outline(one.state, tuple(parts)) for one, parts in rings if parts]
        outside = Region(IGNORE, ~crop.mask(region))
        return ExportedFrame(
            image, None, crop.size, [*shapes, outside] if outside.area > 0.02 * outside.pixels.size else shapes
        )

    def read(self, sample: Sample, classes: Sequence[str]) -> tuple[Status, list[Oyster]]:
        """The mark that the person gave it, and its oysters as they were drawn."""
        (shapes, size), crop, file = sample.load_shapes(), self.crop, sample.annotation.file
        if size != crop.size:
            raise UserError(f"{file} labels {self.name} at {size}, but it is {crop.size}. Use the picture as it is.")
        oysters, marks = [], sample.annotation.review.flags | {plain(shape.label) for shape in shapes}
        states: dict[str, State] = {plain(name): "unsure" for name in classes}
        states |= _STATE_OF_LABEL
        for shape in (shape for shape in shapes if shape.label != IGNORE and plain(shape.label) not in _MARKS):
            state = states.get(plain(state_of(shape) or shape.label))
            if not (state or classes):
                raise UserError(
                    f"{file} has the class '{shape.label}'. Rename it as {', '.join(STATES)}, "
                    "or say with --classes which other classes are oysters."
                )
            oysters += [Oyster(0, list(map(crop.to_frame, rings)), state) for rings in _outlines(shape, file) if state]
        is_marked = sample.annotation.review.confirmed or "reviewed" in marks
        if self.is_whole_frame and sample.status == "labelled" and not self._is_the_models(oysters):
            is_marked = True  # Those were handed out with no mark to set.
        return "unreadable" if "unreadable" in marks else "reviewed" if is_marked else "open", oysters

    def version(self, status: Status, drawn: Sequence[Oyster], origin: str) -> Version:
        oysters = recognised(
            drawn, self.store.found(self.plot.id), _AS_IN_FORMAT_1 if self.is_whole_frame else UNCHANGED
        )
        return Version(status, settled(self.store, self.view, self.plot.id, oysters), origin)

    def _is_the_models(self, drawn: Sequence[Oyster]) -> bool:
        view = self.view
        traced, labels = view.traced(view.store.instances(view.frame)), view.store.oyster_keys(view.frame)
        pairs = matches(drawn, [Oyster(0, traced[label]) for label in labels])
        return len(drawn) == len(labels) and all(overlap > _AS_IN_FORMAT_1 for _, overlap in pairs.values())


def digest_of(status: Status, drawn: Sequence[Oyster]) -> str:
    return digest([repr((status, sorted((one.state, one.outline) for one in drawn))).encode()])


def export_plots(folder: Path, handouts: Sequence[Handout]) -> None:
    """LabelMe files beside the pictures, and one COCO file for CVAT. What the user has been given is theirs."""
    images = [folder / f"{handout.name}.jpg" for handout in handouts]
    new = {
        image: handout
        for image, handout in zip(images, handouts, strict=True)
        if handout.plot.status == "open" and not image.with_suffix(".json").exists()
    }
    for image, handout in new.items():
        with replacing(image) as partial:
            partial.write_bytes(jpeg(handout.crop.picture(handout.view, handout.store.region(handout.plot.id))))
    if new or (folder.exists() and not cvat_file(folder).exists()):
        write_guesses([one.page(image) for image, one in zip(images, handouts, strict=True) if image.exists()], STATES)


def labelled_handouts(source: Path, folder: Path, handouts: Mapping[str, Handout]) -> Iterator[tuple[Handout, Sample]]:
    """The plots that `source` has labels for. Each sample is readable until the next one is taken."""
    names, seen = {plain(name): handout for name, handout in handouts.items()}, set()
    with _with_pictures(source, folder) as readable:
        data = open_labelled(readable).including("guesses", "unlabelled").checked()
        for sample in data.samples:
            if handout := names.get(plain(sample.image.stem)):
                if handout.name in seen:
                    raise UserError(f"{source} labels {handout.name} twice. Keep only the corrected copy.")
                seen.add(handout.name)
                yield handout, sample
    if not seen:
        raise UserError(
            f"{source} labels none of this survey's plots. Correct those in {folder}, and keep their names."
        )
    if others := len(data.samples) - len(seen):
        log.warning(f"{others} pictures of {source} are no plots of this survey, and are left out.")


def import_plots(
    source: Path, folder: Path, handouts: Mapping[str, Handout], classes: Sequence[str], overrule: bool
) -> None:
    """All of it or nothing. A review that another tool made stays, unless it is to be overruled."""
    read = [
        (handout, sample.annotation.format, sample.status, *handout.read(sample, classes))
        for handout, sample in labelled_handouts(source, folder, handouts)
    ]
    store, kept, unmarked = read[0][0].store, [], []
    with store.transaction():
        for handout, origin, kind, status, drawn in read:
            id, contents = handout.plot.id, digest_of(status, drawn)
            if (status == "open" and kind != "labelled") or (store.has_file(id, contents) and not overrule):
                continue
            before = store.version(id)
            is_others = before.origin not in ("", origin)
            if status == "open" and (before.status != "open" or is_others):
                continue
            if before.status != "open" and is_others and not overrule:
                kept.append(handout.name)
                continue
            store.append(id, handout.version(status, drawn, origin))
            store.note_file(id, contents)
            unmarked += [handout.name] * (status == "open")
    if all(status == "open" for *_, status, _ in read):
        raise UserError(
            f"No plot in {source} is marked as reviewed, so none counts. {_HOW_TO_MARK}. "
            "Mark those too that needed no change."
        )
    if unmarked:
        log.warning(
            f"these plots were changed but not marked, and do not count: {first_few(unmarked)}. {_HOW_TO_MARK}."
        )
    if kept:
        log.warning(
            f"these plots were reviewed elsewhere, and stay as they are: {first_few(kept)}. "
            f"To take those of {source} in their place, add --overrule."
        )


def _outlines(shape: Shape, file: Path) -> list[Sequence[np.ndarray]]:
    """The rings of each oyster that a shape stands for. A box is a dot, and so is each of a group of points."""
    if isinstance(shape, Box):
        return [[shape.bounds.reshape(2, 2).mean(axis=0, keepdims=True)]]
    if isinstance(shape, Mark):
        if any(len(part) > 1 for part in shape.parts):
            raise UserError(f"{file} has a line. Mark each oyster with an outline or a point.")
        return [[part] for part in shape.parts]
    return [rings] if (rings := polygons_of(shape)) else []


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
