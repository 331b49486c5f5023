"""The slow part of a survey: from a dive's footage to its store."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from ....shared.digests import digest
from ....shared.errors import UserError
from ..camera.calibration import Calibration, calibrate
from ..camera.masks import read_ignore_mask
from ..camera.scale import Scale
from ..camera.telemetry import Altitudes, Track, read_altitudes, read_track
from ..footage import Footage, Photos
from ..options import NAMED_LENSES, DiveOptions
from ..store.dives import Corners, DiveStore
from .association import associate
from .detection import Model, find_oysters
from .pose_graph import optimise_poses
from .quadrat_keyframes import add_quadrats
from .tracking import track

# Changing one of these changes which frames are used. The scale and the report's options may change freely.
_FIXED = ("start", "end", "separate", "video_start", "fov", "fov_in", "tilt", "distortion", "far_field")


@dataclass(frozen=True)
class Counting:
    footage: Footage
    options: DiveOptions
    calibration: Calibration
    altitudes: Altitudes | None
    track: Track

    @classmethod
    def prepare(cls, footage: Footage, options: DiveOptions, videos: int = 1) -> Self:
        """Writes nothing, so that bad input is refused first. `videos` is how many share the dive's options."""
        options.check_camera()
        _check_footage(footage, options, videos)
        ignore = read_ignore_mask(Path(options.ignore), footage) if options.ignore else None
        clock = footage, options.video_start, videos
        altitudes = (
            read_altitudes(Path(options.telemetry), *clock, options.altitude_column) if options.telemetry else None
        )
        positions = options.log or options.telemetry
        track = read_track(Path(positions) if positions else None, *clock)
        if options.log and not track:
            raise UserError(
                f"{options.log} has no position for {footage.name}. It needs columns of latitude and longitude, "
                "and --video-start unless its times count from the first frame."
            )
        calibration = calibrate(footage, options, ignore)
        if not options.quadrat:
            scale = Scale.of(options)
            shot = footage.shot_at(scale.two_points.time if scale.two_points else footage.start)
            rectifier = calibration.camera.rectifier(shot.size)
            rectifier.check()
            scale.metres_per_pixel(rectifier)
        return cls(footage, options, calibration, altitudes, track)

    @property
    def inputs(self) -> dict[str, Any]:
        """What the keyframes depend on, besides the footage. A dive resumes only with the same."""
        options, ignore, log = self.options, self.calibration.camera.ignore, self.altitudes
        profile = options.lens not in (None, *NAMED_LENSES) and digest([Path(options.lens or "").read_bytes()])
        lens = {"lens": profile or options.lens, "fisheye": options.fisheye, "crop": options.crop < 1 and options.crop}
        return {
            "ignore": None if ignore is None else digest([ignore.tobytes()]),
            "telemetry": log and digest([log.times.tobytes(), log.metres.tobytes()]),
            **{name: getattr(options, name) for name in _FIXED},
            **{name: value for name, value in (lens | {"quadrat": bool(options.quadrat)}).items() if value},
        }

    def run(self, store: DiveStore, model: Model, corners: Mapping[str, Corners] | None = None) -> None:
        """Start or resume. `corners` are clicked ones of quadrats, by photo."""
        name, (camera, facts, notes, warnings) = self.footage.name, self._described()
        if not store.note("camera"):
            store.keep_calibration(facts, notes, warnings)
            store.keep_camera(camera)
        store.keep_track(self.track)
        if self.options.quadrat and isinstance(self.footage, Photos):
            add_quadrats(self.footage, store, corners or {})
        else:
            track(self.footage, store, self.altitudes, self.options.separate)
        graph = optimise_poses(store, Scale.of(self.options))
        find_oysters(store, graph, model, name)
        if graph.is_scaled and not store.note("scale"):
            store.keep_note("scale", abs(graph.poses[0].factor))  # At which the model looked.
        associate(store, graph, name)

    def _described(self) -> Calibration:
        if not (log := self.altitudes):
            return self.calibration
        camera, facts, notes, warnings = self.calibration
        source = f"'{log.column}' in {Path(self.options.telemetry or '').name}"
        dropped = f" {log.dropped} readings without confidence were dropped." if log.dropped else ""
        said = (
            f"The altitude of {self.footage.name} is from {source}, typically {np.median(log.metres):.2f} m.{dropped}"
        )
        return Calibration(camera, facts | {"altitude_column": log.column}, [said, *notes], warnings)


def _check_footage(footage: Footage, options: DiveOptions, videos: int) -> None:
    if options.quadrat and not isinstance(footage, Photos):
        raise UserError(
            f"--quadrat is for photos, and {footage.files[0]} is a video. Save a frame of each quadrat, or scale the "
            "video by the quadrat's side with --two-points."
        )
    if points := Scale.of(options).two_points:
        if videos > 1:
            raise UserError("--two-points belong to one video. Give each video its own, in a sheet (--sheet).")
        if not footage.start <= points.time < footage.end:
            raise UserError(
                f"--two-points are on the frame at {points.time:g}, but {footage.name} is surveyed from "
                f"{footage.start:g} to {footage.end:g}. Give the frame's time after the distance, or widen the trim."
            )
    if isinstance(footage, Photos) and (options.ignore or options.tilt) and None in footage.turns:
        raise UserError(
            f"{footage.files[footage.turns.index(None)]} lies on its side and does not say which way it was turned, "
            "so --ignore and --tilt might be applied upside down. Turn it like the others."
        )
