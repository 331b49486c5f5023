"""What the user asks of a survey. No heavy imports: `--help` reads this."""

import datetime
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple, Self

from ...shared.errors import UserError

_RANGES = {
    "frame_width": (0.02, 20),
    "mm_per_pixel": (0.001, 50),
    "altitude": (0.05, 10),
    "quadrat": (0.05, 5),
    "fov": (5, 170),
    "crop": (0.3, 1),
    "tilt": (-75, 75),
    "distortion": (0, 3),
    "far_field": (10, 80),
    "latitude": (-90, 90),
    "longitude": (-180, 180),
    "check_frames": (1, 10**6),
    "retrain_frames": (1, 10**6),
}
SCALES = ("mm_per_pixel", "frame_width", "altitude", "telemetry", "two_points", "quadrat")
PATHS = ("ignore", "telemetry", "log", "lens")
PLACE = ("site", "reef", "transect", "date", "latitude", "longitude")
FREE = (*PLACE, "mm_per_pixel", "frame_width", "altitude")  # These may change without the footage.
OWN_TO_A_DIVE = ("transect", "date", "latitude", "longitude", "start", "end", "video_start", "two_points", "log")
NAMED_LENSES = ("gopro-wide", "gopro-wide-hypersmooth", "gopro-wide-boost")
WIDE_LENS_ADVICE = (
    f"For a GoPro in Wide mode, replace --fov by --lens {NAMED_LENSES[0]}, or with stabilisation by "
    f"{' or '.join(NAMED_LENSES[1:])}. For another camera, give its profile as --lens, or add --fisheye, or add "
    "--distortion 0 if straight lines stay straight."
)
_WIDE = 95  # Degrees. Most lenses that see more are fisheyes.


class TwoPoints(NamedTuple):
    """Two points on the seabed that are `metres` apart, in pixels of the frame at `time` as it was recorded."""

    x1: float
    y1: float
    x2: float
    y2: float
    metres: float
    time: float = 0  # Seconds into a video, or a photo's place in its folder, from 0.


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def merged(base: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """What is not given stays as it was. One way to give the scale, or the lens, replaces another."""
    replaced = () if given.keys().isdisjoint(SCALES) else SCALES
    replaced += ("fov", "fisheye", "distortion") if "lens" in given else ("lens",) if "fov" in given else ()
    return {name: value for name, value in base.items() if name not in replaced} | dict(given)


def with_absolute_paths(given: Mapping[str, Any], root: Path) -> dict[str, Any]:
    """As text, so that they can be stored and need not be typed again. An altitude that is no number is a log."""
    given = dict(given)
    if isinstance(given.get("altitude"), str | Path):
        given["telemetry"] = given.pop("altitude")
    names = [name for name in PATHS if name in given and given[name] not in NAMED_LENSES]
    names += ["model"] if "model" in given and given["model"] not in ("default", "fast") else []
    return given | {name: str((root / given[name]).parent.resolve() / Path(given[name]).name) for name in names}


@dataclass(frozen=True)
class DiveOptions:
    """What may differ from dive to dive. Each is a flag, a keyword of `survey` and a column of a sheet."""

    site: str = ""
    reef: str = ""
    transect: str = ""
    date: str = ""
    latitude: float | None = None
    longitude: float | None = None

    frame_width: float | None = None
    mm_per_pixel: float | None = None
    altitude: float | None = None
    telemetry: str | None = None  # A log that gives the altitude.
    two_points: Sequence[float] | None = None  # The fields of `TwoPoints`.
    quadrat: float | None = None  # Metres along its inner side.

    log: str | None = None  # A log that gives only positions.
    altitude_column: str | None = None
    video_start: float | None = None

    lens: str | None = None  # A profile, or one of `NAMED_LENSES`.
    fov: float | None = None
    fov_in: str | None = None
    fisheye: bool = False
    crop: float = 1  # The share of the lens's width that stabilisation keeps.
    tilt: float | None = None  # Left out, these two are estimated from the motion.
    distortion: float | None = None
    far_field: float = 60

    start: float | None = None
    end: float | None = None
    ignore: str | None = None
    separate: bool = False

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        return cls(**{field.name: values[field.name] for field in fields(cls) if field.name in values})

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            if (value := getattr(self, name, None)) is not None and not low <= value <= high:
                raise UserError(f"{flag(name)} must be from {low} to {high}, not {value:g}.")
        if len(scales := [name for name in SCALES if getattr(self, name) is not None]) > 1:
            first, second = (flag(name.replace("telemetry", "altitude")) for name in scales[:2])
            raise UserError(f"{first} is not allowed with {second}. Give one scale.")
        if (self.latitude is None) != (self.longitude is None):
            raise UserError("A position needs both a latitude and a longitude.")
        try:
            if self.date and str(datetime.date.fromisoformat(self.date)) != self.date:
                raise ValueError(self.date)
        except ValueError as error:
            raise UserError(f"The date '{self.date}' is unclear. Write it as year-month-day: 2025-06-01.") from error
        if self.fov_in not in (None, "air", "water"):
            raise UserError(f"--fov-in must be air or water, not '{self.fov_in}'.")
        if self.two_points is not None:
            if len(self.two_points) not in (5, 6):
                raise UserError("--two-points takes X1 Y1 X2 Y2 METRES, and then the frame's TIME unless it is 0.")
            points = TwoPoints(*self.two_points)
            if not (0.005 <= points.metres <= 20 and abs(complex(points.x1 - points.x2, points.y1 - points.y2)) >= 5):
                raise UserError("--two-points needs points at least 5 pixels and from 0.005 to 20 metres apart.")

    @property
    def is_scaled(self) -> bool:
        return any(getattr(self, name) is not None for name in SCALES)

    def check_camera(self) -> None:
        """That the options of one dive, from the flags and the sheet together, describe a camera beyond doubt."""
        if self.fov and not self.fov_in:
            raise UserError(
                f"Is --fov {self.fov:g} the angle in air or in water? Add `--fov-in air` for the maker's figure behind "
                "a flat port, which narrows it, or `--fov-in water` if you measured it under water or use a dome. "
                "The wrong one changes the area by about 1.8 times."
            )
        if self.lens not in (None, *NAMED_LENSES) and not self.fov_in and self.is_scaled and not self.quadrat:
            raise UserError(
                f"Was {self.lens} measured in air or in water? Add `--fov-in air` if in air, as Gyroflow's profiles "
                "are, and the camera dives behind a flat port. Add `--fov-in water` if it was measured as it is used, "
                "or the port is a dome. The wrong one changes the area by up to 1.8 times."
            )
        lens = {"altitude": self.altitude or self.telemetry, "tilt": self.tilt, "fov_in": self.fov_in}
        for name, value in (lens | {"fisheye": self.fisheye, "crop": self.crop < 1}).items():
            if value and not (self.fov or self.lens):
                raise UserError(f"{flag(name)} needs the field of view. Add --lens, or --fov DEGREES with --fov-in.")
        for first, second in (("lens", "fov"), ("lens", "fisheye"), ("lens", "distortion"), ("fisheye", "distortion")):
            if getattr(self, first) and getattr(self, second):
                raise UserError(f"{flag(second)} is not allowed with {flag(first)}. Describe the lens in one way.")
        if self.crop < 1 and self.distortion:
            raise UserError("--crop is not allowed with --distortion. Measure the lens with stabilisation on.")
        if self.altitude_column and not self.telemetry:
            raise UserError("--altitude-column names a column of a log. Give the log as --altitude.")
        if self.fov and self.fov > _WIDE and not self.fisheye and self.distortion is None:
            raise UserError(f"A lens that sees {self.fov:g}° is usually a fisheye. {WIDE_LENS_ADVICE}")


@dataclass(frozen=True)
class SurveyOptions(DiveOptions):
    """Those of the whole survey, with what a new dive starts from."""

    model: str = "default"
    fast: bool = False
    size_classes: Sequence[str] = ("spat=0", "small=40", "market=76")
    check_frames: int = 20  # Plots of each dive, to hand out as files.
    retrain_frames: int = 20
    overlay: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for text in self.size_classes:
            if not re.fullmatch(r"(.+=)?\d+(\.\d+)?", text):
                raise UserError(f"'{text}' is no size class. Write its lower limit in mm, as 76 or market=76.")
        limits = [limit for _, limit in self.classes]
        if limits != sorted(set(limits)):
            raise UserError(f"--size-classes {' '.join(self.size_classes)} must rise, as spat=0 small=40 market=76.")

    @property
    def classes(self) -> list[tuple[str, float]]:
        """The name of each size class, which may be empty, and its lower limit. The first starts at 0."""
        parts = [entry.rpartition("=") for entry in self.size_classes]
        classes = [(name, float(limit)) for name, _, limit in parts]
        return classes if not classes[0][1] else [("", 0), *classes]
