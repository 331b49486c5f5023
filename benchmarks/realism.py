"""How much a scene teaches about real oysters: a small head on frozen DINOv2 features, trained on renders alone.

    realism.py REAL --cache DIR [--preset NAME] [--set KEY=VALUE ...]

Scores are on REAL's train and valid splits, averaged by scene (a file name up to its first hyphen). Every preset gets
the default label rule and its own best thresholds. Renders and features are cached; a change of `labels.*` reuses them.
"""

import argparse
import hashlib
import itertools
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import timm
import torch
from torch import nn
from torch.nn import functional as F

from oysterforge.shared.dataset import DatasetFolder
from oysterforge.shared.files import read_json
from oysterforge.shared.labels import is_label, resized_labels
from oysterforge.shared.render_options import add_settings_options, resolve_settings
from oysterforge.shared.settings import Settings
from oysterforge.shared.settings_files import assignment, parse_assignment
from oysterforge.trainer.data.labelled import Labels, Sample, read_labelled
from oysterforge.trainer.rendering import render
from oysterforge.trainer.segmentation.examples import edge_distance
from oysterforge.trainer.segmentation.instances import Thresholds, find_instances
from oysterforge.trainer.segmentation.scores import Tally
from oysterforge.trainer.training.hardware import inference_precision, to_network
from oysterforge.trainer.training.pictures import resized

SIZE, MAP, STEPS, BATCH = 224, 64, 400, 8
SCORED_SIZE = 128
THRESHOLDS = [Thresholds(mask, core) for mask, core in itertools.product((0.5, 0.7, 0.85), (0.4, 0.55))]
EVERY_OYSTER = {"min_visible": 0, "min_area": 0, "live": True, "gaping": True, "empty": True}
CPU = torch.device("cpu")


def features(samples: list[Sample], cache: Path) -> torch.Tensor:
    """(N, 1152, 16, 16) from blocks 6, 9 and 12."""
    if not cache.exists():
        encoder = timm.create_model("vit_small_patch14_dinov2.lvd142m", pretrained=True, img_size=SIZE).eval()
        mean, std = (torch.tensor(encoder.pretrained_cfg[name])[:, None, None] for name in ("mean", "std"))
        images = torch.from_numpy(np.array([resized(sample.load_image(), SIZE, SIZE) for sample in samples]))
        with torch.inference_mode(), inference_precision(CPU):
            blocks = [
                torch.cat(
                    encoder.get_intermediate_layers((to_network(batch) - mean) / std, [5, 8, 11], True, norm=True), 1
                )
                for batch in images.split(BATCH)
            ]
        np.save(cache, torch.cat(blocks).half().numpy())
    return torch.from_numpy(np.load(cache)).contiguous(memory_format=torch.channels_last)


def targets(folder: DatasetFolder, samples: list[Sample], settings: Settings) -> torch.Tensor:
    """(N, 2, MAP, MAP): the mask, and each oyster's distance to its edge."""
    maps = []
    for sample in samples:
        labelled = [
            oyster["id"] for oyster in read_json(folder.frame(sample.name))["oysters"] if is_label(oyster, settings)
        ]
        instances = sample.load_labels().instances
        instances *= np.isin(instances, labelled)
        maps.append([instances > 0, edge_distance(instances)])
    return F.interpolate(torch.tensor(np.array(maps, np.float32)), MAP, mode="area")


def train_head(inputs: torch.Tensor, wanted: torch.Tensor, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    layers: list[nn.Module] = [nn.Dropout2d(0.2)]
    for before, after, kernel, zoom in ((1152, 96, 1, 1), (96, 64, 3, 2), (64, 32, 3, 2), (32, 16, 3, 1)):
        layers += [nn.Conv2d(before, after, kernel, padding="same"), nn.BatchNorm2d(after), nn.ReLU()]
        layers += [nn.Upsample(scale_factor=zoom, mode="bilinear")] * (zoom > 1)
    head = nn.Sequential(*layers, nn.Conv2d(16, 2, 1)).to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=STEPS)
    for batch in torch.randint(len(inputs), (STEPS, BATCH)):
        with inference_precision(CPU):
            logits = head(inputs[batch].float())
        optimiser.zero_grad()
        F.binary_cross_entropy_with_logits(logits.float(), wanted[batch]).backward()
        optimiser.step()
        schedule.step()
    return head.eval()


def scores(head: nn.Module, inputs: torch.Tensor, real: list[Sample], labels: list[Labels]) -> dict[str, float]:
    """F1 for each scene, and the means of F1 and IoU over scenes, at the thresholds with the best mean F1."""
    with torch.inference_mode():
        maps = F.interpolate(head(inputs.float()), SCORED_SIZE, mode="bilinear").sigmoid().contiguous().numpy()
    results = []
    for thresholds in THRESHOLDS:
        tallies = defaultdict(list)
        for sample, frame_maps, frame_labels in zip(real, maps, labels, strict=True):
            found = find_instances(frame_maps, thresholds, SCORED_SIZE, SCORED_SIZE)
            tallies[sample.image.stem.split("-")[0]].append(Tally.of_frame(found, frame_labels))
        scenes = {scene: Tally.total(frames).figures() for scene, frames in tallies.items()}
        means = {name: np.mean([figures[name] for figures in scenes.values()]) for name in ("f1", "iou", "count_bias")}
        results.append(means | {scene: figures["f1"] for scene, figures in scenes.items()})
    return max(results, key=lambda result: result["f1"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("real", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0, help="of the renders")
    parser.add_argument("--heads", type=int, default=3, help="how many heads to train, each with its own seed")
    add_settings_options(parser)
    options = parser.parse_args()
    options.size = str(SIZE)
    settings = replace(resolve_settings(options), labels=Settings().labels).changed(
        dict(map(parse_assignment, options.set))
    )

    unfiltered = settings.changed({f"labels.{name}": value for name, value in EVERY_OYSTER.items()})
    arguments = [f"--set={assignment(key, value)}" for key, value in unfiltered.flat().items()]
    folder = DatasetFolder(options.cache / hashlib.sha256(repr(arguments).encode()).hexdigest()[:12])
    if len(folder.complete_frames()) < options.count:
        render(folder.root, arguments)
    synthetic = read_labelled(folder.root).samples
    inputs, wanted = features(synthetic, folder.root.with_suffix(".npy")), targets(folder, synthetic, settings)

    real = [sample for sample in read_labelled(options.real).samples if sample.split != "test"]
    real_inputs = features(real, options.cache / f"real-{len(real)}.npy")
    nothing_ignored = np.zeros((SCORED_SIZE, SCORED_SIZE), bool)
    labels = [
        Labels(resized_labels(s.load_labels().instances, SCORED_SIZE, SCORED_SIZE), nothing_ignored) for s in real
    ]
    runs = [scores(train_head(inputs, wanted, seed), real_inputs, real, labels) for seed in range(options.heads)]
    figures = (f"{name} {np.mean([run[name] for run in runs]):.3f}" for name in runs[0])
    print(folder.root.name, *figures, f"(F1 by head: {', '.join(format(run['f1'], '.3f') for run in runs)})", sep="  ")


if __name__ == "__main__":
    main()
