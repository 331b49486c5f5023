"""The plots of a survey, and every edit that a person made to them."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, NamedTuple, get_args

import shapely
from shapely.geometry.base import BaseGeometry

from ..review.oysters import STATES, Oyster, State
from .database import Database

Status = Literal["open", "reviewed", "unreadable"]
STATUSES: tuple[Status, ...] = get_args(Status)
Action = Literal["edit", "undo", "redo"]
# `history` is only ever added to. The counts in `plots`, and `oysters`, repeat its last word for quick queries.
_SCRIPTS = (
    """
    create table plots (
        id integer primary key, dive text, number integer, lot real, segment text, keyframe integer, frame text,
        pixels real, share real, found integer, pixel_size real, is_scaled integer,
        is_current integer default 1, is_shown integer default 0, status text default 'open',
        live integer, box integer, shell integer, unsure integer);
    create index plots_in_order on plots (dive, lot) where is_current;
    create index plots_by_status on plots (dive, status, lot) where is_current;
    create table shapes (plot integer primary key, region blob, found_ids text, found text, proposals text);
    create table history (
        id integer primary key, plot integer, time text, action text, origin text, status text, oysters text);
    create index history_by_plot on history (plot);
    create table oysters (
        plot integer, id integer, dive text, state text, length real, mm real, x real, y real,
        x1 real, y1 real, x2 real, y2 real, primary key (plot, id)) without rowid;
    create index oysters_by_size on oysters (mm, dive);
    create table files (plot integer, digest text, primary key (plot, digest));
    """,
)
_ENTRY = "o.plot, o.id, o.dive, o.state, p.status, o.mm, o.x1, o.y1, o.x2, o.y2"


class PlotRow(NamedTuple):
    """A plot without its shapes. The four counts are those of its review."""

    id: int
    dive: str
    number: int
    segment: str
    keyframe: int
    frame: str
    pixels: float  # Its area in the keyframe's rectified view.
    pixel_size: float  # In metres, or without a scale in frame widths.
    is_scaled: bool
    share: float  # Of what it shows, that it stands for. It is below 1 for the overlapping frames of format 1.
    found: int  # The model's count when the plot was drawn. It never changes.
    status: Status
    live: int | None
    box: int | None
    shell: int | None
    unsure: int | None

    @property
    def name(self) -> str:
        return f"{self.dive}-plot-{self.number:03d}"

    @property
    def area(self) -> float:
        """To the digits that plots.csv has, so that the figures follow from that exactly."""
        return float(f"{self.pixels * self.pixel_size**2:.5g}")


@dataclass(frozen=True)
class NewPlot:
    keyframe: int
    frame: str
    region: BaseGeometry  # In pixels of the frame as it was recorded.
    pixels: float
    found: int
    oysters: Sequence[Oyster]
    segment: str = ""
    lot: float = 0  # Random, and kept for good. Plots are reviewed from the lowest up.
    share: float = 1


class Version(NamedTuple):
    """A plot as it stood after an edit."""

    status: Status
    oysters: Sequence[Oyster]
    origin: str = ""  # The tool that the edit was made in. Empty for the model's proposals.


class Entry(NamedTuple):
    """An oyster that counts in its plot, without its outline."""

    plot: int
    id: int
    dive: str
    state: State
    status: Status
    length_mm: float | None
    box: Sequence[float]  # Left, top, right and bottom.


class ReviewStore(Database):
    scripts, remedy = _SCRIPTS, "It holds the review, so restore it from a backup."

    def add_plots(self, dive: str, plots: Iterable[NewPlot]) -> None:
        """They have no area or lengths until `rescale`."""
        columns = "dive, number, lot, segment, keyframe, frame, pixels, share, found"
        with self.transaction():
            [(last,)] = self._sql("select coalesce(max(number), 0) from plots where dive = ?", [dive])
            for number, plot in enumerate(plots, last + 1):
                values = dive, number, plot.lot, plot.segment, plot.keyframe, plot.frame, plot.pixels, plot.share
                query = f"insert into plots ({columns}) values (?, ?, ?, ?, ?, ?, ?, ?, ?) returning id"
                [(id,)] = self._sql(query, [*values, plot.found])
                inside = json.dumps([oyster.id for oyster in plot.oysters if oyster.is_inside])
                self._put("shapes", id, shapely.to_wkb(plot.region), inside, _text(plot.oysters), None)
                self._index(id, plot.oysters)

    def retire(self, ids: Iterable[int]) -> None:
        """The plots leave the survey, and keep their history."""
        with self.transaction():
            for id in ids:
                self._sql("update plots set is_current = 0 where id = ?", [id])
                self._sql("delete from oysters where plot = ?", [id])

    def rescale(self, dive: str, pixel_sizes: Sequence[float], is_scaled: bool) -> None:
        with self.transaction():
            for plot in self.plots(dive):
                if (plot.pixel_size, plot.is_scaled) != (scale := (pixel_sizes[plot.keyframe], is_scaled)):
                    self._sql("update plots set pixel_size = ?, is_scaled = ? where id = ?", [*scale, plot.id])
                    self._measure(plot.id)

    def plots(self, dive: str, status: Status | None = None, most: int = -1) -> list[PlotRow]:
        """In their random order."""
        chosen = "dive = ? and status = ?" if status else "dive = ?"
        query = f"select {', '.join(PlotRow._fields)} from plots where is_current and {chosen} order by lot limit ?"
        return list(map(PlotRow._make, self._sql(query, [dive, status, most] if status else [dive, most])))

    def plot(self, id: int) -> PlotRow | None:
        rows = self._sql(f"select {', '.join(PlotRow._fields)} from plots where is_current and id = ?", [id])
        return PlotRow._make(rows[0]) if rows else None

    def reviewed_count(self, dive: str) -> int:
        return self._sql("select count(*) from plots where is_current and dive = ? and status = 'reviewed'", [dive])[0][
            0
        ]

    def region(self, id: int) -> BaseGeometry:
        return shapely.from_wkb(self._sql("select region from shapes where plot = ?", [id])[0][0])

    def found(self, id: int) -> list[Oyster]:
        """The model's oysters that the plot was drawn against."""
        return _oysters(self._sql("select found from shapes where plot = ?", [id])[0][0])

    def found_ids(self, id: int) -> list[int]:
        """Of those among them that count in it."""
        return json.loads(self._sql("select found_ids from shapes where plot = ?", [id])[0][0])

    def proposals(self, id: int) -> list[Oyster]:
        """What a reviewer starts from."""
        return _oysters(self._sql("select coalesce(proposals, found) from shapes where plot = ?", [id])[0][0])

    def is_shown(self, id: int) -> bool:
        return bool(self._sql("select is_shown from plots where id = ?", [id])[0][0])

    def note_shown(self, id: int) -> None:
        with self.transaction():
            self._sql("update plots set is_shown = 1 where id = ?", [id])

    def propose(self, id: int, oysters: Sequence[Oyster]) -> bool:
        """Unless someone may have seen the plot's present proposals."""
        with self.transaction():
            if self.is_shown(id):
                return False
            self._sql("update shapes set proposals = ? where plot = ?", [_text(oysters), id])
            self._index(id, oysters)
            return True

    def version(self, id: int, edit: int | None = None) -> Version:
        """A plot as it stands, or as it stood after one of its edits. Edit 0 is before the first."""
        query = "select status, oysters, origin from history where plot = ? and id <= ? order by id desc limit 1"
        for status, oysters, origin in self._sql(query, [id, 2**62 if edit is None else edit]):
            return Version(status, _oysters(oysters), origin)
        return Version("open", self.proposals(id))

    def edits(self, id: int) -> list[tuple[int, Action]]:
        return self._sql("select id, action from history where plot = ? order by id", [id])

    def edited_plots(self) -> set[int]:
        return {id for (id,) in self._sql("select distinct plot from history")}

    def append(self, id: int, version: Version, action: Action = "edit") -> None:
        inside = [oyster.state for oyster in version.oysters if oyster.is_inside]
        counts = [inside.count(state) if version.status == "reviewed" else None for state in STATES]
        now = datetime.now(UTC).isoformat(timespec="seconds")
        with self.transaction():
            self._put("history", None, id, now, action, version.origin, version.status, _text(version.oysters))
            query = "update plots set is_shown = 1, status = ?, live = ?, box = ?, shell = ?, unsure = ? where id = ?"
            self._sql(query, [version.status, *counts, id])
            self._index(id, version.oysters)

    def by_size(
        self, dives: Sequence[str], offset: int, limit: int, measured: bool, reviewed: bool | None, descending: bool
    ) -> tuple[int, list[Entry]]:
        """How many oysters there are of this kind, and a page of them."""
        kind = f"o.dive in ({', '.join('?' * len(dives))})" + " and o.mm is not null" * measured
        if reviewed is not None:
            kind += f" and o.plot {'' if reviewed else 'not'} in (select id from plots where status = 'reviewed')"
        order = ", ".join(f"o.{column} {'desc' if descending else 'asc'}" for column in ("mm", "dive", "plot", "id"))
        page = f"select plot, id from oysters o where {kind} order by {order} limit ? offset ?"
        query = f"select {_ENTRY} from ({page}) join oysters o using (plot, id) join plots p on p.id = o.plot"
        rows = self._sql(f"{query} order by {order}", [*dives, limit, offset])
        [(total,)] = self._sql(f"select count(*) from oysters o where {kind}", dives)
        return total, [Entry._make([*row[:6], tuple(row[6:])]) for row in rows]

    def placed(self, id: int) -> list[tuple[Entry, complex | None]]:
        """A plot's oysters, each with its place in the rectified view."""
        query = f"select {_ENTRY}, o.x, o.y from oysters o join plots p on p.id = o.plot where o.plot = ?"
        rows = self._sql(query, [id])
        return [(Entry._make([*row[:6], tuple(row[6:])]), None if x is None else complex(x, y)) for *row, x, y in rows]

    def note_file(self, id: int, digest: str) -> None:
        """That labels with this digest were taken in for a plot."""
        with self.transaction():
            self._put("files", id, digest)

    def has_file(self, id: int, digest: str) -> bool:
        return bool(self._sql("select 1 from files where plot = ? and digest = ?", [id, digest]))

    def _index(self, id: int, oysters: Iterable[Oyster]) -> None:
        [(dive,)] = self._sql("select dive from plots where id = ?", [id])
        self._sql("delete from oysters where plot = ?", [id])
        for one in (oyster for oyster in oysters if oyster.is_inside):
            self._put("oysters", id, one.id, dive, one.state, one.length, None, *one.place or (None, None), *one.bounds)
        self._measure(id)

    def _measure(self, id: int) -> None:
        millimetres = "select 1000 * pixel_size from plots where id = ? and is_scaled"
        self._sql(f"update oysters set mm = round(length * ({millimetres}), 1) where plot = ?", [id, id])


def _text(oysters: Iterable[Oyster]) -> str:
    fields = [{name: value for name, value in vars(oyster).items() if value is not None} for oyster in oysters]
    return json.dumps(fields, separators=(",", ":"))


def _oysters(text: str) -> list[Oyster]:
    return [Oyster(**fields) for fields in json.loads(text)]
