"""Showing the keyframes to the model, at the scale that their oysters have."""

from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from ....shared.labels import resized_labels
from ...data.scaling import at_side, side_of
from ...segmentation.detections import Detections
from ..camera.geometry import pairs
from ..camera.rectifier import Rectifier
from ..progress import steps
from ..store.dives import DiveStore, Keyframe
from .pose_graph import PoseGraph

SHELL_M = 0.08  # A usual oyster. It tells the model how closely to look.
_LEAST_SIDE = 480  # The model hardly enlarges a picture itself, and misses oysters that are few pixels long.


class Model(Protocol):
    identity: dict[str, Any]
    measured: dict[str, Any] | None
    label_rule: str

    def __call__(self, image: np.ndarray, oyster_px: float | None = None) -> Detections: ...


def find_oysters(store: DiveStore, graph: PoseGraph, model: Model, title: str) -> None:
    done = store.uncertainties()
    for frame in steps([frame for frame in graph.keyframes if frame.id not in done], title, "finding oysters"):
        store.add_detections(frame, detect(store, graph, frame, model))
        store.commit()


def detect(store: DiveStore, graph: PoseGraph, frame: Keyframe, model: Model) -> Detections:
    """The oysters in a keyframe's stored picture."""
    picture = store.picture(frame)
    enlarged = at_side(picture, max(side_of(picture), _LEAST_SIDE))
    found = model(enlarged, oyster_px(store, graph, frame, enlarged.shape[1]))
    return replace(found, instances=resized_labels(found.instances, *picture.shape[:2]))


def oyster_px(store: DiveStore, graph: PoseGraph, frame: Keyframe, width: int) -> float | None:
    """How long a usual oyster is in a keyframe that is `width` pixels wide."""
    if not graph.is_scaled:
        return None
    shell = SHELL_M / abs(graph.poses[frame.id].factor) * _magnification(store.rectifier(frame))
    return shell * width / frame.size.width


def _magnification(rectifier: Rectifier) -> float:
    """Pixels of the picture for one of the rectified view, across the line of sight, on typical seabed."""
    ends = [pairs(rectifier.to_picture(rectifier.probes + step)) * rectifier.original[::-1] for step in (0, 1)]
    return float(np.median(np.linalg.norm(ends[1] - ends[0], axis=1)))
