"""Each picture of a labelling session, with every version of its labels."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..survey.store.database import Database
from ..survey.store.reviews import Status
from .objects import LabelledObject

_SCRIPTS = (
    """
    create table pictures (
        id integer primary key, name text unique, file text unique, status text default 'open',
        version integer default 0, uncertainty real, proposer text, proposals text, is_shown integer default 0,
        written text);
    create table versions (picture integer, number integer, status text, objects text, primary key (picture, number));
    """,
)


class Version(NamedTuple):
    status: Status
    objects: Sequence[LabelledObject]


class PictureRow(NamedTuple):
    id: int
    name: str
    file: str  # Its path in the output folder, without a suffix.
    status: Status
    version: int  # The one that stands. Version 0 is what the first edit started from.
    uncertainty: float | None
    proposer: str | None  # The model that the uncertainty is from.
    is_shown: bool
    written: str | None  # The digest of its label file, as it was written here.


class LabelStore(Database):
    scripts, remedy = _SCRIPTS, "Restore it from a backup. The label files beside it are whole."

    def add_pictures(self, names_and_files: Iterable[tuple[str, str]]) -> None:
        with self.transaction():
            for name, file in names_and_files:
                self._sql("insert or ignore into pictures (name, file) values (?, ?)", [name, file])

    def pictures(self) -> list[PictureRow]:
        return list(map(PictureRow._make, self._sql(f"select {', '.join(PictureRow._fields)} from pictures")))

    def picture(self, id: int) -> PictureRow | None:
        rows = self._sql(f"select {', '.join(PictureRow._fields)} from pictures where id = ?", [id])
        return PictureRow._make(rows[0]) if rows else None

    def open_pictures(self) -> list[tuple[int, str]]:
        """Ids and names: those that were handed out, then the others from the least certain down."""
        order = "is_shown desc, iif(is_shown, 0, uncertainty) desc nulls last, id"
        return self._sql(f"select id, name from pictures where status = 'open' order by {order}")

    def statuses(self) -> Counter[Status]:
        return Counter(dict(self._sql("select status, count(*) from pictures group by status")))

    def propose(self, id: int, objects: Sequence[LabelledObject], uncertainty: float, proposer: str) -> None:
        """Proposals that were handed out stay, so that nobody confirms outlines that they did not see."""
        query = "update pictures set proposals = ?, uncertainty = ?, proposer = ? where id = ? and not is_shown"
        with self.transaction():
            self._sql(query, [_text(objects), uncertainty, proposer, id])

    def hand_out(self, id: int) -> list[LabelledObject]:
        with self.transaction():
            self._sql("update pictures set is_shown = 1 where id = ? and not is_shown", [id])
            return _objects(self._sql("select proposals from pictures where id = ?", [id])[0][0] or "[]")

    def version(self, id: int, number: int) -> Version | None:
        rows = self._sql("select status, objects from versions where picture = ? and number = ?", [id, number])
        return Version(rows[0][0], _objects(rows[0][1])) if rows else None

    def put_version(self, id: int, number: int, version: Version) -> None:
        """Those that were undone go."""
        self._sql("delete from versions where picture = ? and number >= ?", [id, number])
        self._put("versions", id, number, version.status, _text(version.objects))

    def stand_at(self, id: int, number: int, status: Status, written: str | None) -> None:
        query = "update pictures set version = ?, status = ?, written = ? where id = ?"
        self._sql(query, [number, status, written, id])


def _text(objects: Iterable[LabelledObject]) -> str:
    return json.dumps([vars(one) for one in objects], separators=(",", ":"))


def _objects(text: str) -> list[LabelledObject]:
    return [LabelledObject(**fields) for fields in json.loads(text)]
