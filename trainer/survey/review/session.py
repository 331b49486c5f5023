"""An open survey, to review. Threads may share one, and several processes may each have their own."""

import heapq
import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count as count_from
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ....shared.errors import UserError
from ...data.pixels import Size
from ..counted import CountedDive
from ..estimation.sampling import DiveSample
from ..estimation.standing import Standing, standing
from ..folder import DiveRecord, SurveyFolder
from ..mapping.detection import SHELL_M
from ..outputs.mosaic import Sheet, sheets_of
from ..outputs.publish import publish
from ..store.reviews import STATUSES, Action, Entry, PlotRow, ReviewStore, Status, Version
from . import pictures
from .format_1 import is_outdated, upgrade
from .oysters import Oyster, Ring, rings_of
from .rules import settled
from .views import View, Window

APP = "app"


@dataclass(frozen=True)
class Plot:
    id: int
    dive: str
    number: int
    name: str
    status: Status
    frame: str
    time: float
    is_video: bool
    size: Size
    boundary: list[Ring]
    window: Window
    area_m2: float | None
    oyster_px: float | None
    oysters: list[Oyster]
    can_undo: bool
    can_redo: bool


class SheetView(NamedTuple):
    dive: str
    number: int
    picture: Path
    size: Size


class Review:
    def __init__(self, folder: str | Path) -> None:
        self.folder = SurveyFolder(Path(folder))
        self.folder.read_record()
        self.store = ReviewStore(self.folder.reviews)
        self._dives: dict[str, CountedDive] = {}
        self._sheets: dict[CountedDive, list[Sheet]] = {}
        self._stamp: object = None
        if is_outdated(self.folder):
            with self.folder.locked():
                upgrade(self.folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for store in (self.store, *(dive.store for dive in self._dives.values())):
            store.close()

    @property
    def counted(self) -> dict[str, CountedDive]:
        """The finished dives, by name. A running survey may add more."""
        file = self.folder.record.stat()
        if (stamp := (file.st_ino, file.st_mtime_ns, file.st_size)) != self._stamp:
            records = (dive for dive in self.folder.read_dives()[1] if dive.is_counted and dive.is_listed)
            earlier, self._dives = self._dives, {dive.name: CountedDive(self.folder, dive) for dive in records}
            self._stamp, self._sheets = stamp, {}
            for dive in earlier.values():
                dive.store.close()
        return self._dives

    def dives(self) -> list[DiveRecord]:
        return [dive.record for dive in self.counted.values()]

    def plots(self, dive: str | None = None, status: Status | None = None) -> list[PlotRow]:
        return [plot for name in self._names(dive) for plot in self.store.plots(name, status)]

    def next_plots(self, count: int = 1, dive: str | None = None) -> list[int]:
        """Each dive's open plots in their random order, from the dive with the fewest reviewed."""
        queues = (
            zip(count_from(self.store.reviewed_count(name)), self.store.plots(name, "open", count))
            for name in self._names(dive)
        )
        return [plot.id for _, plot in islice(heapq.merge(*queues, key=lambda turn: turn[0]), count)]

    def plot(self, id: int) -> Plot:
        """From now on, no other model's proposals replace its own."""
        row = self.row(id)
        if not self.store.is_shown(id):
            with suppress(OSError):  # A full disk should not keep anyone from looking.
                self.store.note_shown(id)
        dive, view, region = self.counted[row.dive], self.view(row), self.store.region(id)
        version, frame, (done, undone) = self.store.version(id), view.frame, self._stacks(id)
        return Plot(
            *(row.id, row.dive, row.number, row.name, version.status),
            *(frame.name, frame.time, dive.is_video, frame.size, rings_of(region), view.window(region)),
            area_m2=row.area if row.is_scaled else None,
            oyster_px=SHELL_M * math.sqrt(region.area / row.area) if row.is_scaled else None,
            oysters=[_with_length(oyster, row) for oyster in version.oysters],
            can_undo=len(done) > 1,
            can_redo=bool(undone),
        )

    def picture(self, id: int) -> bytes:
        """The JPEG that the model saw, which may be smaller than the frame."""
        view = self.view(self.row(id))
        return view.store.jpeg(view.frame)

    def frame(self, id: int, step: int = 0) -> bytes:
        """A JPEG at full resolution, of the plot's frame or of the one so many frames away."""
        row = self.row(id)
        return pictures.full_frame(self.counted[row.dive], self.view(row), step)

    def thumbnail(self, id: int, oyster: int, side: int = 160) -> bytes:
        row = self.row(id)
        for one in self.store.version(id).oysters:
            if one.id == oyster:
                return pictures.thumbnail(self.view(row), _with_length(one, row), side)
        raise UserError(f"{row.name} no longer has that oyster. Reload the page.")

    def edit(
        self, id: int, put: Iterable[Oyster] = (), remove: Iterable[int] = (), status: Status | None = None
    ) -> Plot:
        """Add or change some oysters, remove others, and set the status. What is not named stays as it is."""
        row, put, remove = self.row(id), [Oyster.of(vars(oyster)) for oyster in put], set(remove)
        if status not in (None, *STATUSES):
            raise UserError(f"A plot is {', '.join(STATUSES)}, and not '{status}'.")
        with self.store.transaction():
            before = self.store.version(id)
            is_count = any(not oyster.outline for oyster in before.oysters)
            if is_count and put:
                raise UserError(f"{row.name} holds a count without outlines. Reopen it to review it anew.")
            start = self.store.proposals(id) if is_count and status == "open" else before.oysters
            oysters = {oyster.id: oyster for oyster in start if oyster.id not in remove}
            oysters |= {oyster.id: oyster for oyster in settled(self.store, self.view(row), id, put, before.oysters)}
            # In one order, so that putting an oyster back restores the plot.
            after = Version(status or before.status, [oysters[key] for key in sorted(oysters)], APP)
            if (after.status, oysters) != (before.status, {oyster.id: oyster for oyster in before.oysters}):
                self.store.append(id, after)
        return self.plot(id)

    def undo(self, id: int) -> Plot:
        return self._step(id, "undo")

    def redo(self, id: int) -> Plot:
        return self._step(id, "redo")

    def estimate(self, dive: str | None = None, precision: float = 0.2) -> Standing:
        """For one dive, or for all together. `precision` is the wanted half of the interval, over the value."""
        return standing([DiveSample.of(self.store.plots(name)) for name in self._names(dive)], precision)

    def oysters(
        self,
        offset: int = 0,
        limit: int = 100,
        *,
        dive: str | None = None,
        measured: bool = True,
        reviewed: bool | None = None,
        descending: bool = False,
    ) -> tuple[int, list[Entry]]:
        """How many there are, and a page of them by length."""
        return self.store.by_size(self._names(dive), offset, limit, measured, reviewed, descending)

    def sheets(self, dive: str | None = None) -> list[SheetView]:
        numbered = ((name, *pair) for name in self._names(dive) for pair in enumerate(self._sheets_of(name), 1))
        return [SheetView(name, number, sheet.picture, sheet.size) for name, number, sheet in numbered]

    def on_sheet(self, dive: str, number: int) -> list[tuple[Entry, float, float]]:
        if not 0 < number <= len(sheets := self._sheets_of(dive)):
            raise UserError(f"{dive} has no sheet {number}. Reload the page.")
        sheet, graph = sheets[number - 1], self.counted[dive].graph
        around = set(sheet.keyframes).union(*map(graph.near, sheet.keyframes))
        placed = [
            (entry, sheet.view.at(graph.poses[plot.keyframe].at(place)))
            for plot in self.store.plots(dive)
            if plot.keyframe in around
            for entry, place in self.store.placed(plot.id)
            if place is not None
        ]
        return [(entry, at.real + 0.5, at.imag + 0.5) for entry, at in placed if sheet.holds(at)]

    def locate(self, id: int, oyster: int) -> tuple[SheetView, float, float] | None:
        """Where an oyster lies on the mosaic. A photo that overlaps no other is on none."""
        row = self.row(id)
        for view, sheet in zip(self.sheets(row.dive), self._sheets_of(row.dive), strict=True):
            for entry, place in self.store.placed(id) if row.keyframe in sheet.keyframes else ():
                if entry.id == oyster and place is not None:
                    at = sheet.view.at(self.counted[row.dive].graph.poses[row.keyframe].at(place))
                    return view, at.real + 0.5, at.imag + 0.5
        return None

    def write_outputs(self) -> dict[str, Any]:
        """Bring the report and the tables up to date, and return the summary."""
        with self.folder.locked():
            return publish(self)

    def row(self, id: int) -> PlotRow:
        if not (abs(id) < 2**63 and (row := self.store.plot(id)) and row.dive in self.counted):
            raise UserError(f"{self.folder.root} has no plot {id}. Reload the page.")
        return row

    def view(self, plot: PlotRow) -> View:
        dive = self.counted[plot.dive]
        return View(dive.store, dive.keyframes[plot.keyframe])

    def _names(self, dive: str | None) -> list[str]:
        if dive is not None and dive not in self.counted:
            raise UserError(f"{self.folder.root} has no dive '{dive}'. It has: {', '.join(self.counted):.300}.")
        return list(self.counted) if dive is None else [dive]

    def _sheets_of(self, name: str) -> list[Sheet]:
        dive = self.counted[self._names(name)[0]]
        if dive not in self._sheets:
            self._sheets[dive] = sheets_of(dive, self.folder.mosaics)
        return self._sheets[dive]

    def _stacks(self, id: int) -> tuple[list[int], list[int]]:
        """The edits that stand, after the proposals, and those that were undone."""
        done, undone = [0], []
        for edit, action in self.store.edits(id):
            if action == "undo":
                undone.append(done.pop())
            elif action == "redo":
                done.append(undone.pop())
            else:
                done, undone = [*done, edit], []
        return done, undone

    def _step(self, id: int, action: Action) -> Plot:
        with self.store.transaction():
            done, undone = self._stacks(self.row(id).id)
            for edit in done[-2:-1] if action == "undo" else undone[-1:]:
                self.store.append(id, self.store.version(id, edit), action)
        return self.plot(id)


def _with_length(oyster: Oyster, plot: PlotRow) -> Oyster:
    if not oyster.length:
        return oyster
    points = np.concatenate(oyster.outline)
    ends = np.unravel_index(np.linalg.norm(points[:, None] - points, axis=2).argmax(), (len(points),) * 2)
    millimetres = math.floor(oyster.length * plot.pixel_size * 10000 + 0.5) / 10 if plot.is_scaled else None
    return replace(oyster, length_mm=millimetres, axis=oyster.line or points[list(ends)].tolist())
