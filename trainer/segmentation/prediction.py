"""Folders of predictions, and their scores."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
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
from ..data.images import read_image, write_image
from ..labels.labelled import Sample
from ..labels.splits import scene_of
from ..training.hardware import Item, Result, side_by_side
from .metrics import Figures, MatchStatistics
from .segmenter import Segmenter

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

    def discard_if_outdated(self, segmenter: Segmenter) -> None:
        """Clear another model's predictions."""
        if self.record.exists() and self.read_record().get("model") != segmenter.identity["model"]:
            layers = self.frame, self.instances, self.mask, self.overlay
            self.discard([*(layer("any").parent for layer in layers), self.record])


def _for_each_frame(work: Callable[[Item], Result], frames: Sequence[Item]) -> list[Result]:
    with side_by_side(work, frames) as results:
        return list(tqdm(results, "Predicting", len(frames), unit="frame", disable=not frames))


def predict(segmenter: Segmenter, images: Mapping[str, Path], out: Path) -> PredictionFolder:
    """Pictures may be added to a folder of predictions, but each one that it has must still be among them."""
    folder = PredictionFolder(out)

    def write_frame(name: str) -> None:
        image = read_image(images[name])
        found = segmenter(image)
        write_image(folder.instances(name), found.instances)
        write_image(folder.mask(name), found.instances > 0)
        write_image(folder.overlay(name), overlay(image, found.instances))
        oysters = [
            oyster | {"confidence": round(float(confidence), 4)}
            for oyster, confidence in zip(describe_instances(found.instances), found.confidences, strict=True)
        ]
        frame = {"image": str(images[name].absolute()), "digest": file_digest(images[name]), "size": image.shape[1::-1]}
        FRAME.write(folder.frame(name), {**frame, "oysters": oysters})

    def is_current(name: str) -> bool:
        stored = FRAME.read(folder.frame(name)).get("digest")
        return name in images and stored == file_digest(images[name])

    with folder.claimed(segmenter.identity):
        done = set(folder.complete_frames())
        if others := sorted(name for name in done if not is_current(name)):
            raise UserError(
                f"{out} holds predictions for pictures that have since changed or gone: {first_few(others)}. "
                "Use the same ones to resume, or choose a new folder."
            )
        _for_each_frame(write_frame, [name for name in images if name not in done])
    return folder


def evaluate(segmenter: Segmenter, samples: Sequence[Sample], out: Path | None = None) -> dict[str, Figures]:
    """Figures for each scene and for `all`. With `out`, the predictions are kept there."""
    if seen := sum(file_digest(sample.image) in segmenter.learnt for sample in samples if segmenter.learnt):
        log.warning(f"the model was trained on {seen} of these {len(samples)} frames, so its scores flatter it.")

    def tally(sample: Sample) -> MatchStatistics:
        found = segmenter(sample.load_image())
        return MatchStatistics.of_frame(found.instances, sample.load_labels(), found.confidences)

    tallies = _kept_tallies(segmenter, samples, out) if out else _for_each_frame(tally, samples)
    scenes: dict[str, list[MatchStatistics]] = defaultdict(list)
    for sample, frame in zip(samples, tallies, strict=True):
        scenes[scene_of(sample)].append(frame)
    named = scenes if 1 < len(scenes) <= min(MOST_SCENES, len(samples) / 2) else {}
    return {name: MatchStatistics.total(frames).figures() for name, frames in (named | {"all": tallies}).items()}


def _kept_tallies(segmenter: Segmenter, samples: Sequence[Sample], out: Path) -> list[MatchStatistics]:
    named = dict(zip(prediction_names(samples), samples, strict=True))
    folder = predict(segmenter, {name: sample.image for name, sample in named.items()}, out)
    confidences = (np.array([oyster["confidence"] for oyster in folder.read_oysters(name)]) for name in named)
    labels = (sample.load_labels() for sample in samples)
    return list(map(MatchStatistics.of_frame, map(folder.read_instances, named), labels, confidences))


def prediction_names(samples: Sequence[Sample]) -> list[str]:
    """Plain stems, as `predict` gives for one folder of images, unless two would clash."""
    stems = [PurePosixPath(sample.name).name for sample in samples]
    return stems if len({stem.casefold() for stem in stems}) == len(stems) else [sample.name for sample in samples]
