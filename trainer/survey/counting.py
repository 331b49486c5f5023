"""The slow part of a survey: from footage to a logbook for each dive."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from tqdm import tqdm

from ...shared.errors import UserError
from ...shared.labels import resized_labels
from ...shared.outputs import claim_folder, describe_files, digest
from ...shared.version import VERSION
from ..data.images import write_image
from ..segmentation.instances import Found
from ..training.pictures import at_side, side_of
from .camera import Camera
from .footage import Footage, Photos, read_ignore_mask
from .layout import Scale, lay_out, pixels_across
from .logbook import Logbook, open_logbook
from .request import FORMAT, Request, SurveyFolder
from .tally import tally
from .telemetry import read_altitudes
from .tracking import track

# Changing one of these changes which frames are used. The scale and the report's options may change freely.
_FIXED = ("start", "end", "separate", "video_start", "fov", "fov_in", "tilt", "distortion", "far_field")
_SHELL_M = 0.08  # A usual oyster. It tells the model how closely to look.
_LEAST_SIDE = 480  # The model hardly enlarges a picture itself, and misses oysters that are few pixels long.


class Model(Protocol):
    identity: dict[str, Any]
    measured: dict[str, Any] | None
    label_rule: str

    def __call__(self, image: np.ndarray, oyster_px: float | None = None) -> Found: ...


def camera_of(request: Request, ignore: np.ndarray | None) -> Camera:
    return Camera(request.fov, request.fov_in == "air", request.tilt, request.distortion, request.far_field, ignore)


def scale_of(request: Request) -> Scale:
    return Scale(request.mm_per_pixel, request.frame_width, request.altitude)


def count(folder: SurveyFolder, request: Request, dives: Sequence[Footage], model: Model) -> dict[str, Any]:
    """Start or resume, and return the folder's record. Bad input is refused before the folder is claimed."""
    ignore = read_ignore_mask(Path(request.ignore), dives) if request.ignore else None
    logs = read_altitudes(Path(request.telemetry), dives, request.video_start) if request.telemetry else []
    camera = camera_of(request, ignore)
    for dive in dives:
        for shot in dive.samples():
            camera.plan(shot.size).check()
            break
    identity = {
        "footage": [[dive.name, describe_files(dive.files)] for dive in dives],
        "ignore": None if ignore is None else digest([ignore.tobytes()]),
        "telemetry": [digest([log.times.tobytes(), log.metres.tobytes()]) for log in logs],
        "model": model.identity,
        **{name: getattr(request, name) for name in _FIXED},
    }
    notes = {"oysterforge": VERSION, "request": asdict(request), "exported": {"check": [], "retrain": []}}
    notes |= {"corrections": {}}
    notes |= {"photos": [dive.name for dive in dives if isinstance(dive, Photos)]}
    record = claim_folder(folder.record, FORMAT, identity, measured=model.measured, rule=model.label_rule, **notes)
    folder.summary.unlink(missing_ok=True)  # It marks the survey as finished.
    if ignore is not None:
        write_image(folder.ignore, ignore)

    keyframes = 0
    for number, dive in enumerate(dives):
        with open_logbook(folder.logbook(dive.name), camera) as book:
            track(dive, book, logs[number] if logs else None, request.separate)
            _find_oysters(book, model, scale_of(request), dive.name)
            layout = lay_out(book, scale_of(request))
            if layout.is_scaled and not book.note("scale"):
                book.keep_note("scale", abs(layout.poses[0].factor))  # At which the model looked.
            tally(book, layout, dive.name)
            keyframes += len(layout.keyframes)
    if not keyframes:
        shutil.rmtree(folder.work)
        folder.record.unlink()
        raise UserError(
            f"{dives[0].files[0]} shows no seabed that can be followed: its frames are dark, blurred, featureless or "
            "too far apart. Check --start and --end. Give pictures that do not overlap as a folder of photos."
        )
    return record


def _find_oysters(book: Logbook, model: Model, scale: Scale, title: str) -> None:
    waiting = book.keyframes()[len(book.column("found", "id")) :]
    for frame in tqdm(waiting, f"{title}: finding oysters", unit="frame", leave=False, disable=None):
        picture = book.picture(frame)
        enlarged = at_side(picture, max(side_of(picture), _LEAST_SIDE))
        found = model(enlarged, pixels_across(_SHELL_M, frame, book.plan(frame), scale, enlarged.shape[1]))
        book.add_found(frame, resized_labels(found.instances, *picture.shape[:2]), found.confidences, found.doubt)
        book.commit()
