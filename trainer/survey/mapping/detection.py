"""Showing the keyframes to the model, at the scale that their oysters have."""

from dataclasses import replace
from typing import Any, Protocol

import cv2
import numpy as np

from ....shared.labels import resized_labels
from ...data.pixels import Size
from ...data.scaling import at_side, side_of
from ...segmentation.detections import Detections
from ..camera.geometry import pairs
from ..camera.rectifier import Rectifier
from ..progress import steps
from ..store.dives import DiveStore, Keyframe
from .pose_graph import PoseGraph

SHELL_M = 0.08  # A usual oyster. It tells the model how closely to look.
_CONTEXT = 0.03  # Of the surveyed part: what the model sees around it, so that oysters on its edge are whole.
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
    window = _surveyed_part(store.rectifier(frame), Size(*picture.shape[:2]))
    part = picture[window]
    zoom = max(_LEAST_SIDE / side_of(picture), 1)
    shell = oyster_px(store, graph, frame, round(picture.shape[1] * zoom))
    found = model(at_side(part, side_of(part) * zoom), shell)
    instances = np.zeros(picture.shape[:2], found.instances.dtype)
    instances[window] = resized_labels(found.instances, *part.shape[:2])
    return replace(found, instances=instances)


def _surveyed_part(rectifier: Rectifier, size: Size) -> tuple[slice, slice]:
    """The model's time goes with the pixels that it sees, and the far field may be half of a large picture."""
    if size.height * size.width <= _LEAST_SIDE**2:
        return np.s_[:, :]
    left, top, width, height = cv2.boundingRect(rectifier.counted_in_picture(size).view(np.uint8))
    margin = round(_CONTEXT * max(width, height))
    return np.s_[max(top - margin, 0) : top + height + margin, max(left - margin, 0) : left + width + margin]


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
