"""How much rendered frames teach about real oysters, by one fixed, quick probe.

    realism.py FOLDER [FOLDER ...] --real LABELLED [LABELLED ...] --empty PICTURES [--cache DIR]
    realism.py --tiny

Each FOLDER is a dataset folder, or several joined by commas. The probe is the segmenter's decoder on a frozen ViT-S,
trained on those frames alone, and run at one size. F1 is the mean over the real scenes, outside any test split,
at the confidence that suits it best. False finds are counted at that confidence on the pictures without oysters.
"""

import argparse
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import default_collate

import oysterforge as of
from oysterforge.shared.files import images_in
from oysterforge.trainer.data.folders import spread
from oysterforge.trainer.data.images import read_image
from oysterforge.trainer.data.scaling import at_side
from oysterforge.trainer.labels.labelled import Sample, open_labelled, read_labelled
from oysterforge.trainer.labels.splits import by_scene
from oysterforge.trainer.segmentation.card import Inference, Thresholds
from oysterforge.trainer.segmentation.metrics import MatchStatistics
from oysterforge.trainer.segmentation.networks.base import Runtime
from oysterforge.trainer.segmentation.networks.proposals.network import OUTLINE, ProposalNetwork
from oysterforge.trainer.segmentation.recipes import PRESETS
from oysterforge.trainer.segmentation.sources import Source, TrainingData
from oysterforge.trainer.training.hardware import inference_precision
from oysterforge.trainer.workflows.study.results import markdown, with_spread
from oysterforge.trainer.workflows.study.trials import at_size

SIDE, FRAMES_A_SCENE = 294, 20
RECIPE = replace(PRESETS["fast"], side=SIDE, tile=224, views=720)
CONFIDENCES = np.arange(0.15, 0.7, 0.025)


def trained(folders: Sequence[Path], steps: int, seed: int, cache: Path) -> ProposalNetwork:
    torch.manual_seed(seed)
    data = TrainingData([], [Source.of(read_labelled(folder).samples, RECIPE) for folder in folders], [])
    inference = Inference(SIDE, Thresholds(CONFIDENCES[0], OUTLINE), detail=0)
    network = ProposalNetwork(RECIPE.design, inference, Runtime(torch.device("cpu"), cache))
    decoder = network.module.to(memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]
    optimiser = torch.optim.AdamW(decoder.parameters(), weight_decay=RECIPE.weight_decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RECIPE.learning_rate, steps + 20, pct_start=0.1)
    examples, rng = network.examples(data, RECIPE, steps), np.random.default_rng(seed)
    for _ in range(steps):
        with inference_precision(network.runtime.device):
            losses = network.losses(decoder, default_collate([examples(rng) for _ in range(RECIPE.batch_size)]))
        torch.stack(list(losses.values())).sum().backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    decoder.eval()
    return network


def f1_by_confidence(network: ProposalNetwork, samples: Sequence[Sample]) -> list[float]:
    frames = [(network.detect(sample.load_image()), sample.load_labels()) for sample in samples]
    totals = (
        MatchStatistics.total(
            MatchStatistics.of_frame(found.only(found.confidences > least), labels) for found, labels in frames
        )
        for least in CONFIDENCES
    )
    return [2 * total.matched / max(total.found + total.labelled, 1) for total in totals]


def scores(network: ProposalNetwork, scenes: dict[str, list[Sample]], empty: Sequence[np.ndarray]) -> dict[str, float]:
    f1 = np.array([f1_by_confidence(network, samples) for samples in scenes.values()])
    best = f1.mean(0).argmax()
    false_finds = np.mean([np.sum(network.detect(image).confidences > CONFIDENCES[best]) for image in empty])
    figures = {"F1": f1[:, best].mean(), "false finds": false_finds, "confidence": CONFIDENCES[best]}
    return {name: float(value) for name, value in (figures | dict(zip(scenes, f1[:, best], strict=True))).items()}


def compare(sets: Sequence[str], real: Sequence[Path], empty: Path, seeds: int, steps: int, cache: Path) -> None:
    labelled = [read_labelled(data, data.classes) for data in map(open_labelled, real)]
    samples = [sample for data in labelled for sample in data.samples if sample.split != "test"]
    scenes = {scene: at_size(spread(members, FRAMES_A_SCENE), SIDE) for scene, members in by_scene(samples).items()}
    pictures = [at_side(read_image(path), SIDE) for path in images_in(empty)]
    for folders in sets:
        paths = [Path(folder) for folder in folders.split(",")]
        runs = [scores(trained(paths, steps, seed, cache), scenes, pictures) for seed in range(seeds)]
        row = [with_spread([run[figure] for run in runs]) for figure in runs[0]]
        print(markdown(["frames", *runs[0]], [[folders, *row]]), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="*")
    parser.add_argument("--real", type=Path, nargs="+")
    parser.add_argument("--empty", type=Path, help="a folder of pictures without oysters")
    parser.add_argument("--cache", type=Path, help="keeps the encoder's features for the next run")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=360)
    parser.add_argument("--tiny", action="store_true", help="only check that this runs, on two renders")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        cache, frames = options.cache or Path(scratch, "features"), Path(scratch, "frames")
        if options.tiny:
            of.render(frames, of.Settings.load("deck", {"render.width": 64, "render.height": 64}), count=2)
            compare([str(frames)], [frames], frames / "images", 1, 1, cache)
        elif options.folders and options.real and options.empty:
            compare(options.folders, options.real, options.empty, options.seeds, options.steps, cache)
        else:
            parser.error("give the folders, --real and --empty")


if __name__ == "__main__":
    main()
