"""The slow part of a survey: from a dive's footage to its store."""

from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from ....shared.digests import digest
from ....shared.labels import resized_labels
from ...data.scaling import at_side, side_of
from ...segmentation.detections import Detections
from ..camera.rectifier import Camera
from ..camera.scale import Scale, pixels_across
from ..camera.telemetry import Altitudes, read_altitudes
from ..footage import Footage, read_ignore_mask
from ..options import DiveOptions
from ..progress import steps
from ..store.dives import DiveStore
from .association import associate
from .pose_graph import optimise_poses
from .tracking import track

# Changing one of these changes which frames are used. The scale and the report's options may change freely.
_FIXED = ("start", "end", "separate", "video_start", "fov", "fov_in", "tilt", "distortion", "far_field")
_SHELL_M = 0.08  # A usual oyster. It tells the model how closely to look.
_LEAST_SIDE = 480  # The model hardly enlarges a picture itself, and misses oysters that are few pixels long.


class Model(Protocol):
    identity: dict[str, Any]
    measured: dict[str, Any] | None
    label_rule: str

    def __call__(self, image: np.ndarray, oyster_px: float | None = None) -> Detections: ...


def scale_of(options: DiveOptions) -> Scale:
    return Scale(options.mm_per_pixel, options.frame_width, options.altitude)


@dataclass(frozen=True)
class Counting:
    footage: Footage
    options: DiveOptions
    camera: Camera
    altitudes: Altitudes | None

    @classmethod
    def prepare(cls, footage: Footage, options: DiveOptions, videos: int = 1) -> Self:
        """Writes nothing, so that bad input is refused first. `videos` is how many share the dive's log."""
        options.check_camera()
        ignore = read_ignore_mask(Path(options.ignore), [footage]) if options.ignore else None
        log = options.telemetry
        altitudes = read_altitudes(Path(log), footage, options.video_start, videos) if log else None
        camera = Camera(
            options.fov, options.fov_in == "air", options.tilt, options.distortion, options.far_field, ignore
        )
        for shot in islice(footage.samples(), 1):
            camera.rectifier(shot.size).check()
        return cls(footage, options, camera, altitudes)

    @property
    def inputs(self) -> dict[str, Any]:
        """What the keyframes depend on, besides the footage. A dive resumes only with the same."""
        ignore, log = self.camera.ignore, self.altitudes
        return {
            "ignore": None if ignore is None else digest([ignore.tobytes()]),
            "telemetry": log and digest([log.times.tobytes(), log.metres.tobytes()]),
            **{name: getattr(self.options, name) for name in _FIXED},
        }

    def run(self, store: DiveStore, model: Model) -> None:
        """Start or resume."""
        name, scale = self.footage.name, scale_of(self.options)
        if not store.note("camera"):
            store.keep_camera(self.camera)
        track(self.footage, store, self.altitudes, self.options.separate)
        _find_oysters(store, model, scale, name)
        graph = optimise_poses(store, scale)
        if graph.is_scaled and not store.note("scale"):
            store.keep_note("scale", abs(graph.poses[0].factor))  # At which the model looked.
        associate(store, graph, name)


def _find_oysters(store: DiveStore, model: Model, scale: Scale, title: str) -> None:
    waiting = store.keyframes()[len(store.uncertainties()) :]
    for frame in steps(waiting, title, "finding oysters"):
        picture = store.picture(frame)
        enlarged = at_side(picture, max(side_of(picture), _LEAST_SIDE))
        found = model(enlarged, pixels_across(_SHELL_M, frame, store.rectifier(frame), scale, enlarged.shape[1]))
        store.add_detections(frame, replace(found, instances=resized_labels(found.instances, *picture.shape[:2])))
        store.commit()
