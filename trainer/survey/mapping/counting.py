"""The slow part of a survey: from footage to a store for each dive."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from tqdm import tqdm

from ....shared.digests import digest
from ....shared.errors import UserError
from ....shared.labels import resized_labels
from ...data.images import write_image
from ...data.scaling import at_side, side_of
from ...segmentation.detections import Detections
from ..camera.rectifier import Camera
from ..camera.scale import Scale, pixels_across
from ..camera.telemetry import Altitudes, read_altitudes
from ..footage import Footage, Photos, open_footage, read_ignore_mask
from ..options import SurveyFolder, SurveyOptions
from ..store import DiveStore, open_store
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


def camera_of(options: SurveyOptions, ignore: np.ndarray | None) -> Camera:
    return Camera(options.fov, options.fov_in == "air", options.tilt, options.distortion, options.far_field, ignore)


def scale_of(options: SurveyOptions) -> Scale:
    return Scale(options.mm_per_pixel, options.frame_width, options.altitude)


@dataclass(frozen=True)
class Counting:
    options: SurveyOptions
    dives: Sequence[Footage]
    ignore: np.ndarray | None
    logs: Sequence[Altitudes]
    model: Model

    @classmethod
    def prepare(cls, options: SurveyOptions, load_model: Callable[[], Model]) -> Self:
        """Writes nothing, so that bad input is refused before the folder is claimed."""
        mask = Path(options.ignore) if options.ignore else None
        dives = open_footage([Path(source) for source in options.sources], options.start, options.end, mask)
        ignore = read_ignore_mask(mask, dives) if mask else None
        logs = read_altitudes(Path(options.telemetry), dives, options.video_start) if options.telemetry else []
        camera = camera_of(options, ignore)
        for shot in (shot for dive in dives for shot in islice(dive.samples(), 1)):
            camera.rectifier(shot.size).check()
        return cls(options, dives, ignore, logs, load_model())

    @property
    def identity(self) -> dict[str, Any]:
        return {
            "footage": [[dive.name, dive.identity] for dive in self.dives],
            "ignore": None if self.ignore is None else digest([self.ignore.tobytes()]),
            "telemetry": [digest([log.times.tobytes(), log.metres.tobytes()]) for log in self.logs],
            "model": self.model.identity,
            **{name: getattr(self.options, name) for name in _FIXED},
        }

    @property
    def notes(self) -> dict[str, Any]:
        """The rest of a new folder's record."""
        return {
            "measured": self.model.measured,
            "rule": self.model.label_rule,
            "request": asdict(self.options),
            "exported": {"check": [], "retrain": []},
            "corrections": {},
            "photos": [dive.name for dive in self.dives if isinstance(dive, Photos)],
        }

    def run(self, folder: SurveyFolder) -> None:
        """Start or resume."""
        if self.ignore is not None:
            write_image(folder.ignore, self.ignore)
        camera, scale, keyframes = camera_of(self.options, self.ignore), scale_of(self.options), 0
        for number, dive in enumerate(self.dives):
            with open_store(folder.store(dive.name), camera) as store:
                track(dive, store, self.logs[number] if self.logs else None, self.options.separate)
                _find_oysters(store, self.model, scale, dive.name)
                graph = optimise_poses(store, scale)
                if graph.is_scaled and not store.note("scale"):
                    store.keep_note("scale", abs(graph.poses[0].factor))  # At which the model looked.
                associate(store, graph, dive.name)
                keyframes += len(graph.keyframes)
        if not keyframes:
            folder.discard([folder.work])
            raise UserError(
                f"{self.dives[0].files[0]} shows no seabed that can be followed: its frames are dark, blurred, "
                "featureless or too far apart. Check --start and --end. "
                "Give pictures that do not overlap as a folder of photos."
            )


def _find_oysters(store: DiveStore, model: Model, scale: Scale, title: str) -> None:
    waiting = store.keyframes()[len(store.uncertainties()) :]
    for frame in tqdm(waiting, f"{title}: finding oysters", unit="frame", leave=False, disable=None):
        picture = store.picture(frame)
        enlarged = at_side(picture, max(side_of(picture), _LEAST_SIDE))
        found = model(enlarged, pixels_across(_SHELL_M, frame, store.rectifier(frame), scale, enlarged.shape[1]))
        store.add_detections(frame, replace(found, instances=resized_labels(found.instances, *picture.shape[:2])))
        store.commit()
