"""The slow part of a survey: from footage to a logbook for each dive."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from tqdm import tqdm

from ...shared.digests import digest
from ...shared.errors import UserError
from ...shared.labels import resized_labels
from ..data.images import write_image
from ..data.scaling import at_side, side_of
from ..segmentation.detections import Detections
from .camera import Camera
from .footage import Footage, Photos, open_footage, read_ignore_mask
from .layout import Scale, lay_out, pixels_across
from .logbook import Logbook, open_logbook
from .request import Request, SurveyFolder
from .tally import tally
from .telemetry import Altitudes, read_altitudes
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


def camera_of(request: Request, ignore: np.ndarray | None) -> Camera:
    return Camera(request.fov, request.fov_in == "air", request.tilt, request.distortion, request.far_field, ignore)


def scale_of(request: Request) -> Scale:
    return Scale(request.mm_per_pixel, request.frame_width, request.altitude)


@dataclass(frozen=True)
class Counting:
    request: Request
    dives: Sequence[Footage]
    ignore: np.ndarray | None
    logs: Sequence[Altitudes]
    model: Model

    @classmethod
    def prepare(cls, request: Request, load_model: Callable[[Request], Model]) -> Self:
        """Writes nothing, so that bad input is refused before the folder is claimed."""
        mask = Path(request.ignore) if request.ignore else None
        dives = open_footage([Path(source) for source in request.sources], request.start, request.end, mask)
        ignore = read_ignore_mask(mask, dives) if mask else None
        logs = read_altitudes(Path(request.telemetry), dives, request.video_start) if request.telemetry else []
        camera = camera_of(request, ignore)
        for shot in (shot for dive in dives for shot in islice(dive.samples(), 1)):
            camera.plan(shot.size).check()
        return cls(request, dives, ignore, logs, load_model(request))

    @property
    def identity(self) -> dict[str, Any]:
        return {
            "footage": [[dive.name, dive.identity] for dive in self.dives],
            "ignore": None if self.ignore is None else digest([self.ignore.tobytes()]),
            "telemetry": [digest([log.times.tobytes(), log.metres.tobytes()]) for log in self.logs],
            "model": self.model.identity,
            **{name: getattr(self.request, name) for name in _FIXED},
        }

    @property
    def notes(self) -> dict[str, Any]:
        """The rest of a new folder's record."""
        return {
            "measured": self.model.measured,
            "rule": self.model.label_rule,
            "request": asdict(self.request),
            "exported": {"check": [], "retrain": []},
            "corrections": {},
            "photos": [dive.name for dive in self.dives if isinstance(dive, Photos)],
        }

    def run(self, folder: SurveyFolder) -> None:
        """Start or resume."""
        if self.ignore is not None:
            write_image(folder.ignore, self.ignore)
        camera, scale, keyframes = camera_of(self.request, self.ignore), scale_of(self.request), 0
        for number, dive in enumerate(self.dives):
            with open_logbook(folder.logbook(dive.name), camera) as book:
                track(dive, book, self.logs[number] if self.logs else None, self.request.separate)
                _find_oysters(book, self.model, scale, dive.name)
                layout = lay_out(book, scale)
                if layout.is_scaled and not book.note("scale"):
                    book.keep_note("scale", abs(layout.poses[0].factor))  # At which the model looked.
                tally(book, layout, dive.name)
                keyframes += len(layout.keyframes)
        if not keyframes:
            folder.discard([folder.work])
            raise UserError(
                f"{self.dives[0].files[0]} shows no seabed that can be followed: its frames are dark, blurred, "
                "featureless or too far apart. Check --start and --end. "
                "Give pictures that do not overlap as a folder of photos."
            )


def _find_oysters(book: Logbook, model: Model, scale: Scale, title: str) -> None:
    waiting = book.keyframes()[len(book.column("found", "id")) :]
    for frame in tqdm(waiting, f"{title}: finding oysters", unit="frame", leave=False, disable=None):
        picture = book.picture(frame)
        enlarged = at_side(picture, max(side_of(picture), _LEAST_SIDE))
        found = model(enlarged, pixels_across(_SHELL_M, frame, book.plan(frame), scale, enlarged.shape[1]))
        book.add_found(frame, resized_labels(found.instances, *picture.shape[:2]), found.confidences, found.uncertainty)
        book.commit()
