"""Folders of predictions, and their scores."""

import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image
from tqdm import tqdm

from ...shared import dataset
from ...shared.dataset import DatasetFolder
from ...shared.files import claim_folder, write_json
from ...shared.labels import describe_instances, overlay
from ...shared.version import VERSION
from ..data.images import read_image, write_image
from ..data.labelled import Sample
from ..training.runs import RunFolder, describe_files, digest, sole_use
from .scores import Figures, Tally
from .segmenter import KIND, Segmenter

MOST_SCENES = 30


class PredictionFolder(DatasetFolder):
    def overlay(self, name: str) -> Path:
        return self.root / "overlays" / f"{name}.jpg"

    def read_instances(self, name: str) -> np.ndarray:
        with Image.open(self.instances(name)) as image:
            return np.asarray(image, np.int32)


def predict(model: Path, images: Mapping[str, Path], out: Path, device: str = "auto") -> PredictionFolder:
    segmenter, folder = Segmenter.load(model, device), PredictionFolder(out)
    identity = {"model": RunFolder(model).weights_digest(), "images": describe_files(images.values())}
    with sole_use(out):
        claim_folder(folder.record, dataset.FORMAT, identity | segmenter.settings(), oysterforge=VERSION)
        for name in tqdm([name for name in images if not folder.frame(name).exists()], "Predicting", unit="frame"):
            image = read_image(images[name])
            instances = segmenter(image).instances
            write_image(folder.instances(name), instances)
            write_image(folder.mask(name), instances > 0)
            write_image(folder.overlay(name), overlay(image, instances))
            frame = {
                "image": str(images[name].absolute()),
                "size": image.shape[1::-1],
                "oysters": describe_instances(instances),
            }
            write_json(folder.frame(name), {"format": dataset.FORMAT, **frame})
    return folder


def evaluate(model: Path, samples: Sequence[Sample], out: Path | None, device: str = "auto") -> dict[str, Figures]:
    """Figures for each scene and for `all`. With `out`, the predictions are kept there."""
    learnt = set(RunFolder(model).read_model(KIND).get("learnt", ()))
    if seen := sum(digest([sample.image.read_bytes()]) in learnt for sample in samples):
        warning = f"the model was trained on {seen} of these {len(samples)} frames, so its scores flatter it."
        print(f"warning: {warning}", file=sys.stderr)
    if out:
        names = prediction_names(samples)
        folder = predict(model, {name: sample.image for name, sample in zip(names, samples, strict=True)}, out, device)
        predictions = map(folder.read_instances, names)
    else:
        segmenter = Segmenter.load(model, device)
        predictions = (segmenter(sample.load_image()).instances for sample in tqdm(samples, "Predicting", unit="frame"))
    scenes: dict[str, list[Tally]] = defaultdict(list)
    for predicted, sample in zip(predictions, samples, strict=True):
        scenes[sample.image.stem.split("-")[0]].append(Tally.of_frame(predicted, sample.load_labels()))
    named = scenes if 1 < len(scenes) <= min(MOST_SCENES, len(samples) / 2) else {}
    groups = named | {"all": [tally for tallies in scenes.values() for tally in tallies]}
    return {name: Tally.total(tallies).figures() for name, tallies in groups.items()}


def prediction_names(samples: Sequence[Sample]) -> list[str]:
    """Plain stems, as `predict` gives for one folder of images, unless two would clash."""
    stems = [PurePosixPath(sample.name).name for sample in samples]
    return stems if len({stem.casefold() for stem in stems}) == len(stems) else [sample.name for sample in samples]
