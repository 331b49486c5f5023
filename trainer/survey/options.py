"""What the user asks of a survey, and the folder that it is written to. No heavy imports: `--help` reads this."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from ...shared.errors import UserError
from ...shared.formats import SURVEY, FolderFormat
from ...shared.outputs import OutputFolder

_RANGES = {
    "frame_width": (0.02, 20),
    "mm_per_pixel": (0.001, 50),
    "altitude": (0.05, 10),
    "fov": (5, 170),
    "tilt": (0, 75),
    "distortion": (0, 3),
    "far_field": (10, 80),
    "check_frames": (1, 10**6),
    "retrain_frames": (1, 10**6),
}
SCALES = ("mm_per_pixel", "frame_width", "altitude", "telemetry")
PATHS = ("ignore", "telemetry", "model")


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def merged(base: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """What is not given stays as it was. One way to give the scale replaces another."""
    replaced = () if given.keys().isdisjoint(SCALES) else SCALES
    return {name: value for name, value in base.items() if name not in replaced} | dict(given)


@dataclass(frozen=True)
class DiveOptions:
    """What may differ from dive to dive. Each is a flag, a keyword of `survey` and a column of a sheet."""

    frame_width: float | None = None
    mm_per_pixel: float | None = None
    altitude: float | None = None
    telemetry: str | None = None  # A log that gives the altitude.
    video_start: float | None = None

    fov: float | None = None
    fov_in: str | None = None
    tilt: float = 0
    distortion: float = 0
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
        if sum(getattr(self, name) is not None for name in SCALES) > 1:
            raise UserError("One scale is not allowed with another. Give --frame-width, --mm-per-pixel or --altitude.")

    def check_camera(self) -> None:
        """That the options of one dive, from the flags and the sheet together, describe a camera beyond doubt."""
        if self.fov and not self.fov_in:
            raise UserError(
                f"Is --fov {self.fov:g} the angle in air or in water? Add `--fov-in air` for the maker's figure behind "
                "a flat port, which narrows it, or `--fov-in water` if you measured it under water or use a dome. "
                "The wrong one changes the area by about 1.8 times."
            )
        needs = {"--altitude": self.altitude or self.telemetry, "--tilt": self.tilt, "--fov-in": self.fov_in}
        for option, value in needs.items():
            if value and not self.fov:
                raise UserError(f"{option} needs the field of view. Add --fov DEGREES, with --fov-in water or air.")


@dataclass(frozen=True)
class SurveyOptions(DiveOptions):
    """Those of all dives. Paths are absolute text, so that they can be stored and need not be typed again."""

    sources: Sequence[str] = ()
    video_starts: Sequence[float] = ()  # One for each video among the sources.
    model: str | None = None
    fast: bool = False
    size_classes: Sequence[str] = ("spat=0", "small=40", "market=76")
    check_frames: int = 20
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


def _inside(name: str) -> Any:
    return property(lambda folder: folder.root / name)


@dataclass(frozen=True)
class SurveyFolder(OutputFolder):
    format: FolderFormat = SURVEY
    summary, report = _inside("summary.json"), _inside("report.html")
    oysters, frames = _inside("oysters.csv"), _inside("frames.csv")
    check, retrain, mosaics = _inside("check"), _inside("retrain"), _inside("mosaics")
    work, ignore = _inside("work"), _inside("work/ignore.png")

    def store(self, dive: str) -> Path:
        return self.work / f"{dive}.sqlite"

    def overlay(self, dive: str) -> Path:
        return self.root / "overlays" / f"{dive}.mp4"
