"""The kinds of scene, the view, the haze and the clutter whose renders are nearest to the user's frames.

This is the cross-entropy method: render trials, keep the nearest in the encoder's features, and draw again from those.
"""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...shared.dataset import DatasetFolder, frame_name
from ...shared.labels import sheet
from ...shared.layout import OwnParts, draw_layout, frame_conditions, frame_settings
from ...shared.mix import scene_name
from ...shared.render_options import SceneOptions
from ...shared.settings import Mix, Settings
from ...shared.settings_files import load_preset
from ..data.folders import spread
from ..data.images import read_image
from ..data.scaling import resized
from ..rendering import rendering
from ..segmentation.networks.proposals.encoder import Encoder
from .frames import usual_range

log = logging.getLogger(__name__)
_SIDE = 168
_MOST_FRAMES = 48
_BANDS = 3  # Features are pooled over the top, middle and bottom of a frame, which tells an oblique view
_ELITE_SHARE = 0.2
_BARE_SHARE = 0.035  # Of the fitted mix, whatever the frames show. As in `mixed`, it suits training
_FIRST_TRIALS = {"camera.tilt": (0, 84), "water.turbidity": (0, 2.5)}
_SHEET_PAIRS, _SHEET_SIDE = 12, 256


@dataclass(frozen=True)
class Trial:
    """One render, and what was drawn for it."""

    image: Path
    preset: str
    tilt: float
    scale: float
    turbidity: float
    clutter: dict[str, tuple[float, float]]  # The kinds that it has, with their densities in its preset
    features: Tensor


@dataclass(frozen=True)
class Search:
    values: dict[str, Any]
    # Mean cosine distance in features from the frames to renders: of all presets alike, and of the fitted settings
    distance_before: float
    distance_after: float
    sheet: np.ndarray  # Frames, each beside the nearest render of the fitted settings


def search_scenes(
    frames: Sequence[Path], known: dict[str, Any], trials: int, encoder: Encoder, scratch: Path, blender: Path | None
) -> Search:
    """`known` are the settings that were measured. They hold in every trial, and are not searched."""
    frames = spread(frames, _MOST_FRAMES)
    wanted = torch.stack([_features(path, encoder) for path in frames])

    def distances(tried: Sequence[Trial]) -> Tensor:
        return 1 - wanted @ torch.stack([trial.features for trial in tried]).T

    def render(number: int, values: dict[str, Any], count: int, side: int = _SIDE) -> list[Trial]:
        log.info(f"Rendering {count} trial frames, round {number} of 3.")
        quick = {"render.width": side, "render.height": side, "render.samples": 2, "batch.seed": number}
        return _trials(Settings().changed(values | known | quick), count, scratch / str(number), encoder, blender)

    def fitted(tried: Sequence[Trial]) -> dict[str, Any]:
        # Each frame votes for its nearest trials, so that footage of two kinds keeps both.
        nearest = distances(tried).topk(max(round(_ELITE_SHARE * len(tried) / 2), 1), largest=False).indices
        return _settings_like([tried[index] for index in nearest.flatten().tolist()], tried)

    first = render(1, {f"mix.{entry.name}": 1 for entry in fields(Mix)} | _FIRST_TRIALS, max(trials * 3 // 5, 1))
    second = render(2, fitted(first), max(trials - len(first), 1))
    values = {key: value for key, value in fitted(first + second).items() if key not in known}
    last = render(3, values, min(2 * _SHEET_PAIRS, trials), _SHEET_SIDE)

    tiles, unused = [], distances(last)
    for index in spread(range(len(frames)), min(_SHEET_PAIRS, len(last))):
        best = int(unused[index].argmin())
        unused[:, best] = torch.inf
        tiles += [_square(frames[index], _SHEET_SIDE), read_image(last[best].image)]
    return Search(values, float(distances(first).mean()), float(distances(last).mean()), sheet(tiles, columns=6))


def _trials(settings: Settings, count: int, out: Path, encoder: Encoder, blender: Path | None) -> list[Trial]:
    scene = SceneOptions(settings.changed({"batch.count": count}), blender=blender)
    with rendering(out, scene, as_worker=True) as batch:  # A worker says nothing of its folder, which is scratch
        batch.process.wait()
    folder, trials = DatasetFolder(out), []
    for index in range(count):
        layout, own = draw_layout(settings, index, OwnParts()), frame_settings(settings, index)
        view, image = layout.view, folder.image(frame_name(index))
        trials.append(
            Trial(
                image,
                preset=scene_name(settings, index) or "reef",
                tilt=float(np.degrees(np.arccos(view.pose[2, 2].clip(-1, 1)))),
                scale=100 * own.shell.mean_length * view.focal / view.width / layout.distance,
                turbidity=frame_conditions(settings, index).turbidity,
                clutter={kind: getattr(own.clutter, kind) for kind in layout.clutter},
                features=_features(image, encoder),
            )
        )
    return trials


def _settings_like(elite: Sequence[Trial], tried: Sequence[Trial]) -> dict[str, Any]:
    """Settings that draw frames like the elite. A trial is among them once for each of its votes."""
    votes, values = Counter(trial.preset for trial in elite), {}
    presets = [entry.name for entry in fields(Mix)]
    bare = [name for name in presets if load_preset(name).reef.bare_share == 1]
    for group, share in ((bare, _BARE_SHARE), ([name for name in presets if name not in bare], 1 - _BARE_SHARE)):
        # A fifth stays evenly spread, since a few frames do not show all of a site.
        counts = np.array([votes[name] for name in group])
        weights = counts / max(counts.sum(), 1) + 0.25 / len(group)
        values |= {
            f"mix.{name}": round(float(100 * share * weight / weights.sum()), 1)
            for name, weight in zip(group, weights, strict=True)
        }

    values |= usual_range("camera.tilt", np.array([trial.tilt for trial in elite]))
    values |= usual_range("water.turbidity", np.array([trial.turbidity for trial in elite]))
    if scales := [trial.scale for trial in elite if trial.preset not in bare]:  # Bare ground has no scale to go by
        values |= usual_range("camera.scale", np.clip(scales, 8, None))

    # Clutter that most of the elite have, and far more often than other trials, goes among the oysters too.
    for kind, count in Counter(kind for trial in elite for kind in trial.clutter).items():
        if count / len(elite) > max(0.5, 1.5 * np.mean([kind in trial.clutter for trial in tried])):
            most = np.median([trial.clutter[kind][1] for trial in elite if kind in trial.clutter])
            values[f"clutter.{kind}"] = [0, float(most)]
    return values


@torch.no_grad()
def _features(path: Path, encoder: Encoder) -> Tensor:
    patches = encoder(torch.from_numpy(_square(path, _SIDE))[None].to(encoder.device)).float().cpu()
    bands = functional.adaptive_avg_pool2d(patches.permute(0, 3, 1, 2), (_BANDS, 1))
    return functional.normalize(bands.flatten(), dim=0)


def _square(path: Path, side: int) -> np.ndarray:
    return np.ascontiguousarray(resized(read_image(path, at_least=side), side, side))
