"""Which dives a survey has: those in its folder, and those that the sources or a sheet add."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...shared.errors import FolderConflict, UserError, check_names, first_few
from ...shared.migrations import UNKNOWN
from ..data.names import plain, safe_name
from .folder import DiveRecord
from .footage import Footage, Video, expand, open_footage
from .options import OWN_TO_A_DIVE, PLACE, DiveOptions, flag, merged
from .sheet import errors_at, read_sheet

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """A dive that a call names. It has no footage where that is gone, and the survey has counted it already."""

    record: DiveRecord
    footage: Footage | None


def reopen(record: DiveRecord, quickly: bool = False) -> Footage:
    """With the dive's own name, start and end. `quickly` does not read every photo to see that it is the same."""
    for footage in (found := _open(record.sources, record.options)):
        is_trusted = (quickly and len(found) == 1) or (record.fingerprint == UNKNOWN and footage.name == record.name)
        if is_trusted or footage.identity == record.fingerprint:
            return _as_recorded(footage, record)
    raise FolderConflict(
        f"{record.sources[0]} is not the footage that the dive {record.name} was started with. "
        "Put that back, or give its new place."
    )


def take_in(
    sources: Sequence[Path],
    sheet: Path | None,
    given: Mapping[str, Any],
    remembered: Mapping[str, Any],
    before: Sequence[DiveRecord],
    redo: Sequence[str],
    drop: Sequence[str],
) -> tuple[list[DiveRecord], dict[str, Footage]]:
    """All dives as they are to be, and the footage of those that were named."""
    if sheet:
        earlier = next((dive.given for dive in before if Path(dive.sheet or "").name == sheet.name), {})
        requests = _from_sheet(sheet, merged(earlier, given), before)
    elif sources:
        requests = _from_sources(sources, given, remembered, before)
    else:
        requests = _from_record(given, [dive for dive in before if dive.name in redo or not redo])
    named = {request.record.name: request.record for request in requests}
    dives = [named.pop(dive.name, None) or _unnamed(dive, sheet) for dive in before] + list(named.values())
    check_names("--drop", drop, [dive.name for dive in dives])
    dives = [replace(dive, is_listed=False) if dive.name in drop else dive for dive in dives]
    if not (listed := [dive for dive in dives if dive.is_listed]):
        raise UserError("The survey would have no dive. Give videos, photos or --sheet.")
    unscaled = [dive.name for dive in listed if not dive.options.is_scaled]
    if 0 < len(unscaled) < len(listed):
        raise UserError(f"{first_few(unscaled)} would have no scale, while other dives have one. Give each a scale.")
    return dives, {one.record.name: _as_recorded(one.footage, one.record) for one in requests if one.footage}


def _unnamed(dive: DiveRecord, sheet: Path | None) -> DiveRecord:
    if dive.is_listed and sheet and dive.sheet == str(sheet):
        log.warning(f"{dive.name} is no longer in {sheet}, and is left out. Its review is kept for if it comes back.")
        return replace(dive, is_listed=False)
    return replace(dive)


def _from_record(given: Mapping[str, Any], dives: Sequence[DiveRecord]) -> list[Request]:
    listed = [dive for dive in dives if dive.is_listed]
    own = _with_starts(given, [dive.name for dive in listed], [dive.name for dive in listed if dive.is_video])
    for dive in (dive for dive in listed if dive.row):
        if overruled := given.keys() - (merged(given, dive.row).keys() - dive.row.keys()):
            log.warning(f"{dive.name} keeps what {dive.sheet} says in place of {flag(min(overruled))}.")
    return [Request(replace(dive, given=merged(dive.given, one)), None) for dive, one in zip(listed, own, strict=True)]


def _with_starts(given: Mapping[str, Any], names: Sequence[str], videos: Sequence[str]) -> list[dict[str, Any]]:
    """The options for each dive. `video_start` is one time for each video."""
    given = dict(given)
    starts = given.pop("video_start", ())
    starts = [starts] if isinstance(starts, int | float) else starts
    if videos and starts and len(starts) != len(videos):
        raise UserError(f"--video-start needs one time for each video, in this order: {', '.join(videos)}.")
    own = {name: {"video_start": start} for name, start in zip(videos, starts, strict=False)}
    return [given | own.get(name, {}) for name in names]


def _from_sources(
    sources: Sequence[Path], given: Mapping[str, Any], remembered: Mapping[str, Any], dives: Sequence[DiveRecord]
) -> list[Request]:
    """A new dive for which no camera or scale is given has those that were given last."""
    mask = given.get("ignore", remembered.get("ignore"))
    opened = _open(list(map(str, expand(sources))), DiveOptions.of({**given, "ignore": mask, "video_start": None}))
    videos = [footage.name for footage in opened if isinstance(footage, Video)]
    own = zip(opened, _with_starts(given, [footage.name for footage in opened], videos), strict=True)
    wanted = [Request(_new_record(footage, _own_name(footage), options), footage) for footage, options in own]
    requests = _matched(wanted, dives)
    if given.keys() <= {*PLACE, *OWN_TO_A_DIVE}:
        inherited = {name: value for name, value in remembered.items() if name not in (*OWN_TO_A_DIVE, *given)}
        for record in (one.record for one in requests if all(one.record.name != dive.name for dive in dives)):
            record.given = inherited | record.given
            if inherited:
                options = " ".join(f"{flag(name)} {value}" for name, value in inherited.items())
                log.info(f"{record.name} gets the options that were given before: {options}")
    return requests


def _from_sheet(sheet: Path, given: Mapping[str, Any], dives: Sequence[DiveRecord]) -> list[Request]:
    """A dive is named by its path from the sheet, so that no other row can change its name."""
    if "video_start" in given:
        raise UserError("With --sheet, give each video's --video-start in a column named video_start.")
    wanted: list[Request] = []
    for row in read_sheet(sheet):
        with errors_at(row.place):
            options = DiveOptions.of(merged(given, row.options))
            stored = [dive for dive in dives if dive.is_counted and _comes_from(dive, row.source)]
            stored = [dive for dive in stored if dive.options.start == options.start and not row.source.exists()]
            found = [Request(replace(dive), None) for dive in stored] or [
                Request(
                    _new_record(footage, _sheet_name(footage, row.source, sheet.parent, options.start), {}), footage
                )
                for footage in _open([str(row.source)], options)
            ]
            for request in found:
                request.record.given, request.record.row, request.record.sheet = dict(given), row.options, str(sheet)
                _refuse_repeat(request, wanted)
                wanted.append(request)
    return _matched(wanted, dives)


def _as_recorded(footage: Footage, record: DiveRecord) -> Footage:
    if isinstance(footage, Video):
        return replace(footage, name=record.name)
    return replace(footage, name=record.name, is_upright=record.format_1 is not None)


def _open(sources: Sequence[str], options: DiveOptions) -> list[Footage]:
    mask = Path(options.ignore) if options.ignore else None
    return open_footage(list(map(Path, sources)), options.start, options.end, mask)


def _new_record(footage: Footage, name: str, given: Mapping[str, Any]) -> DiveRecord:
    return DiveRecord(name, list(map(str, footage.files)), footage.identity, isinstance(footage, Video), dict(given))


def _place(footage: Footage) -> Path:
    """The video without its suffix, or the folder of photos."""
    first = footage.files[0]
    if isinstance(footage, Video):
        return first.with_suffix("")
    return first.parents[1] if first.parent.name == "images" else first.parent


def _own_name(footage: Footage) -> str:
    return safe_name(_place(footage).name or "photos")


def _sheet_name(footage: Footage, source: Path, root: Path, start: float | None) -> str:
    place = source.with_suffix("") if source.is_file() else _place(footage)
    parts = place.relative_to(root).parts if root in place.parents else place.parts[1:][-2:]
    return safe_name("_".join(parts) + (f"_from_{start:g}s" if start else ""))


def _comes_from(dive: DiveRecord, source: Path) -> bool:
    return Path(dive.sources[0]).is_relative_to(source)


def _refuse_repeat(request: Request, earlier: Sequence[Request]) -> None:
    for other in earlier:
        ours, theirs = request.footage, other.footage
        is_same = ours and theirs and request.record.fingerprint == other.record.fingerprint
        if ours and theirs and is_same and max(ours.start, theirs.start) < min(ours.end, theirs.end):
            raise UserError(
                f"{ours.files[0]} is in an earlier row too. Remove one, or give each its own part with start and end."
            )


def _matched(wanted: Sequence[Request], dives: Sequence[DiveRecord]) -> list[Request]:
    """A dive that the survey has keeps its name and its work. A new one gets a name that is free."""

    def is_same_footage(new: DiveRecord, old: DiveRecord) -> bool:
        return new.fingerprint == old.fingerprint or (old.fingerprint == UNKNOWN and new.name == old.name)

    tests = (
        lambda new, old: is_same_footage(new, old) and new.options.start == old.options.start,
        lambda new, old: is_same_footage(new, old) and new.options.transect in ("", old.options.transect),
        # Other footage in the same place, which is refused later on.
        lambda new, old: new.name == old.name and Path(new.sources[0]).parent == Path(old.sources[0]).parent,
    )
    known: dict[int, DiveRecord] = {}
    for test in tests:
        for index, request in enumerate(wanted):
            free = (dive for dive in dives if all(dive is not taken for taken in known.values()))
            if index not in known and (old := next((dive for dive in free if test(request.record, dive)), None)):
                known[index] = old
    taken, requests = {plain(dive.name) for dive in dives}, []
    for index, (new, footage) in enumerate((request.record, request.footage) for request in wanted):
        if old := known.get(index):
            options = {"given": new.given, "row": new.row, "sheet": new.sheet} if new.sheet else {}
            options = options or {"given": merged(old.given, new.given)}
            record = replace(old, sources=new.sources, fingerprint=new.fingerprint, is_listed=True, **options)
            if footage and (record.options.start, record.options.end) != (new.options.start, new.options.end):
                footage = reopen(record)  # With the trim that it remembers.
        else:
            longer = safe_name(f"{Path(new.sources[0]).parents[not new.is_video].name}_{new.name}")
            names = (new.name, longer, *(f"{longer}_{number}" for number in range(2, len(taken) + 3)))
            record = replace(new, name=next(name for name in names if plain(name) not in taken))
            taken.add(plain(record.name))
        requests.append(Request(record, footage))
    return requests
