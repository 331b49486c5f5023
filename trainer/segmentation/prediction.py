"""Folders of predictions, and their scores."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from ...shared.dataset import DatasetFolder
from ...shared.digests import file_digest
from ...shared.errors import UserError, first_few
from ...shared.formats import FRAME
from ...shared.labels import describe_instances, overlay
from ...shared.version import VERSION
from ..data.images import find_images, read_image, write_image
from ..labels.guesses import png_mark
from ..labels.labelled import Sample, Source, read_labelled
from ..labels.shapes import OYSTER
from ..labels.splits import choose_split, scene_of
from ..training.hardware import Result, side_by_side
from .detections import Detections
from .metrics import Figures, MatchStatistics, table
from .recipes import SHIPPED
from .segmenter import Model, Segmenter, as_segmenter

log = logging.getLogger(__name__)
MOST_SCENES = 30


class PredictionFolder(DatasetFolder):
    def overlay(self, name: str) -> Path:
        return self.root / "overlays" / f"{name}.jpg"

    def read_instances(self, name: str) -> np.ndarray:
        with Image.open(self.instances(name)) as image:
            return np.asarray(image, np.int32)

    def read_oysters(self, name: str) -> list[dict[str, Any]]:
        return FRAME.read(self.frame(name))["oysters"]

    def read_detections(self, name: str) -> Detections:
        oysters = self.read_oysters(name)
        confidences = np.array([oyster["confidence"] for oyster in oysters])
        return Detections(self.read_instances(name), confidences, classes=[one.get("class", OYSTER) for one in oysters])

    def is_of_another_model(self, segmenter: Segmenter) -> bool:
        return self.record.exists() and self.read_record().get("model") != segmenter.identity["model"]

    @property
    def results(self) -> list[Path]:
        return [layer("any").parent for layer in (self.frame, self.instances, self.mask, self.overlay)]

    def discard_if_outdated(self, segmenter: Segmenter) -> None:
        """Clear another model's predictions."""
        if self.is_of_another_model(segmenter):
            self.discard([*self.results, self.record])


def _with_detections(
    work: Callable[[str, np.ndarray, Detections], Result],
    segmenter: Segmenter,
    load: Callable[[str], np.ndarray],
    names: Sequence[str],
) -> list[Result]:
    """Each thread reads, predicts and works on a batch of its own, so that none of the three waits for another."""

    def work_on(batch: Sequence[str]) -> list[Result]:
        return [work(name, *seen) for name, seen in zip(batch, segmenter.stream(map(load, batch)), strict=True)]

    size = segmenter.network.batch_size
    with side_by_side(work_on, [names[start : start + size] for start in range(0, len(names), size)]) as batches:
        results = chain.from_iterable(batches)
        return list(tqdm(results, "Predicting", len(names), unit="frame", disable=None if names else True))


@dataclass(frozen=True)
class Predictions:
    folder: PredictionFolder
    counts: dict[str, int]  # Of oysters, by the picture's name.

    def __getitem__(self, name: str) -> Detections:
        return self.folder.read_detections(name)


def predict(
    images: str | Path, out: str | Path, model: Model = "default", *, fast: bool = False, device: str = "auto"
) -> Predictions:
    """Find the oysters in a picture, a folder of them or a .txt list, and write their masks and overlays to `out`."""
    found = find_images(Path(images))
    folder = write_predictions(as_segmenter(model, device, fast), found, Path(out))
    return Predictions(folder, {name: len(folder.read_oysters(name)) for name in found})


def write_predictions(segmenter: Segmenter, images: Mapping[str, Path], out: Path) -> PredictionFolder:
    """Pictures may be added to a folder of predictions, but each one that it has must still be among them."""
    folder = PredictionFolder(out)

    def write_frame(name: str, image: np.ndarray, found: Detections) -> None:
        write_image(folder.instances(name), found.instances, pnginfo=(mark := png_mark(found.instances)))
        write_image(folder.mask(name), found.instances > 0, pnginfo=mark)
        write_image(folder.overlay(name), overlay(image, found.instances))
        oysters = [
            oyster | {"confidence": round(float(found.confidences[index]), 4), "class": found.classes[index]}
            for index, oyster in enumerate(describe_instances(found.instances))
        ]
        frame = {"image": str(images[name].absolute()), "digest": file_digest(images[name]), "size": image.shape[1::-1]}
        FRAME.write(folder.frame(name), {**frame, "oysters": oysters})

    def is_current(name: str) -> bool:
        stored = FRAME.read(folder.frame(name)).get("digest")
        return name in images and stored == file_digest(images[name])

    is_shipped = segmenter.folder == SHIPPED
    if is_shipped and folder.is_of_another_model(segmenter) and folder.earlier_record().get("shipped"):
        with folder.locked():  # The command is the same, but the model that it means was replaced.
            folder.set_aside(folder.results)
            folder.format.write(folder.record, {**segmenter.identity, "oysterforge": VERSION, "shipped": True})
    with folder.claimed(segmenter.identity, shipped=is_shipped):
        done = set(folder.complete_frames())
        if others := sorted(name for name in done if not is_current(name)):
            raise UserError(
                f"{out} holds predictions for pictures that have since changed or gone: {first_few(others)}. "
                "Use the same ones to resume, or choose a new folder."
            )
        names = [name for name in images if name not in done]
        _with_detections(write_frame, segmenter, lambda name: read_image(images[name]), names)
    return folder


@dataclass(frozen=True)
class Evaluation:
    """`evaluation["all"]["f1"]` is a figure of all frames."""

    scenes: dict[str, Figures]  # With a last row, `all`.
    classes: dict[str, Figures]
    split: str = "all"

    def __getitem__(self, scene: str) -> Figures:
        return self.scenes[scene]

    def __str__(self) -> str:
        return table(self.scenes) + (f"\n\n{table(self.classes, 'class')}" if len(self.classes) > 1 else "")


def evaluate(
    data: Source,
    model: Model = "default",
    *,
    split: str | None = None,
    classes: Sequence[str] = (),
    out: str | Path | None = None,
    fast: bool = False,
    device: str = "auto",
) -> Evaluation:
    """Score a model on the test split, or else on `valid`, or else on all frames. `out` keeps the predictions."""
    split, samples = choose_split(read_labelled(data, classes), split, ["test", "valid"])
    return score(as_segmenter(model, device, fast), samples, Path(out) if out else None, split)


def score(segmenter: Segmenter, samples: Sequence[Sample], out: Path | None = None, split: str = "all") -> Evaluation:
    if seen := sum(file_digest(sample.image) in segmenter.learnt for sample in samples if segmenter.learnt):
        log.warning(f"the model was trained on {seen} of these {len(samples)} frames, so its scores flatter it.")
    named = dict(zip(prediction_names(samples), samples, strict=True))
    kept = out and write_predictions(segmenter, {name: sample.image for name, sample in named.items()}, out)

    def match(name: str, found: Detections) -> MatchStatistics:
        return MatchStatistics.of_frame(found, named[name].load_labels())

    if kept:
        frames = [match(name, kept.read_detections(name)) for name in named]
    else:
        frames = _with_detections(
            lambda name, _, found: match(name, found), segmenter, lambda name: named[name].load_image(), list(named)
        )
    scenes: dict[str, list[MatchStatistics]] = defaultdict(list)
    for sample, frame in zip(samples, frames, strict=True):
        scenes[scene_of(sample)].append(frame)
    rows = (scenes if 1 < len(scenes) <= min(MOST_SCENES, len(samples) / 2) else {}) | {"all": frames}
    totals = {name: MatchStatistics.total(row) for name, row in rows.items()}
    return Evaluation({name: total.figures() for name, total in totals.items()}, totals["all"].by_class(), split)


def prediction_names(samples: Sequence[Sample]) -> list[str]:
    """Plain stems, as `predict` gives for one folder of images, unless two would clash."""
    stems = [PurePosixPath(sample.name).name for sample in samples]
    return stems if len({stem.casefold() for stem in stems}) == len(stems) else [sample.name for sample in samples]
