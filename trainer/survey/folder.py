"""A survey's folder, and the record in it."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

from ...shared.errors import UserError
from ...shared.formats import SURVEY, FolderFormat
from ...shared.outputs import OutputFolder
from .options import DiveOptions, merged

TABLES = ("reefs", "dives", "quadrats", "plots", "oysters", "frames")


@dataclass
class DiveRecord:
    name: str
    sources: list[str]
    fingerprint: str
    is_video: bool
    given: dict[str, Any] = field(default_factory=dict)  # Its options from the flags,
    row: dict[str, Any] = field(default_factory=dict)  # and from its row of a sheet, which come first.
    sheet: str | None = None
    inputs: dict[str, Any] = field(default_factory=dict)  # What its keyframes depend on.
    model: dict[str, Any] = field(default_factory=dict)  # Its `identity`, `measured` error and label `rule`.
    is_counted: bool = False
    is_listed: bool = True  # Otherwise its sheet no longer has it, and it is kept out of the results.
    format_1: dict[str, Any] | None = None  # The frames that were `drawn` to be corrected, and their `corrections`.

    @property
    def options(self) -> DiveOptions:
        return DiveOptions.of(merged(self.given, self.row))


def _inside(name: str) -> Any:
    return property(lambda folder: folder.root / name)


@dataclass(frozen=True)
class SurveyFolder(OutputFolder):
    format: FolderFormat = SURVEY
    summary, report, geojson = _inside("summary.json"), _inside("report.html"), _inside("survey.geojson")
    check, retrain, reviewed, corners = _inside("check"), _inside("retrain"), _inside("reviewed"), _inside("corners")
    reviews, mosaics, work = _inside("review.sqlite"), _inside("mosaics"), _inside("work")

    def table(self, name: str) -> Path:
        return self.root / f"{name}.csv"

    def store(self, dive: str) -> Path:
        return self.work / f"{dive}.sqlite"

    def overlay(self, dive: str) -> Path:
        return self.root / "overlays" / f"{dive}.mp4"

    @property
    def downloads(self) -> list[Path]:
        return [path for path in (self.report, *map(self.table, TABLES), self.geojson, self.summary) if path.exists()]

    def read_dives(self) -> tuple[dict[str, Any], list[DiveRecord]]:
        """The options that were given, and the dives. Both are empty for a new folder."""
        record = self.read_record() if self.record.exists() else {"options": {}, "dives": []}
        try:
            options, dives = record["options"], [DiveRecord(**dive) for dive in record["dives"]]
            # Files are named after the dives, and the folder may have come from someone else.
            if any(PureWindowsPath(dive.name).name != dive.name for dive in dives):
                raise ValueError("a name leads out of the folder")
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(f"{self.record} is not as oysterforge wrote it ({error}). Restore it.") from error
        return options, dives

    def write_dives(self, dives: Iterable[DiveRecord], **changes: Any) -> None:
        self.update_record(dives=[asdict(dive) for dive in dives], **changes)
