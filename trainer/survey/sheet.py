"""A monitoring programme's sheet: a CSV or Excel file with a row for each video or folder of photos."""

import datetime
import difflib
import logging
import re
import unicodedata
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path, PureWindowsPath
from typing import Any

from dateutil import parser as dates

from ...shared.errors import UserError
from ..data import limits
from ..data.folders import words
from ..data.names import plain
from ..data.text import find_table
from ..labels.annotation import parsing
from .options import DiveOptions, with_absolute_paths

log = logging.getLogger(__name__)
_SOURCES = "file", "video", "path", "source", "footage", "folder", "photos", "filename"
_COLUMNS = {field.name: field.name for field in fields(DiveOptions)} | dict.fromkeys(_SOURCES, "file")
_COLUMNS |= {"lat": "latitude", "lon": "longitude", "long": "longitude", "lng": "longitude", "position": "position"}
_COLUMNS |= {"telemetry": "altitude", "field_of_view": "fov"}
_METRES = {"m": 1, "metres": 1, "meters": 1, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "feet": 0.3048}
_FILLERS = {*_METRES, "in", "s", "seconds", "deg", "degrees", "dd", "name", "id", "no", "number", "n", "e", "w"}
_LENGTHS, _TIMES = ("frame_width", "altitude", "quadrat"), ("start", "end", "video_start")
_NUMBERS, _SWITCHES = ("mm_per_pixel", "fov", "crop", "tilt", "distortion", "far_field"), ("separate", "fisheye")
_YES, _NO = {"yes", "y", "true", "1", "x"}, {"no", "n", "false", "0"}
_MISSING = {"", "-", "n/a", "#n/a", "na", "nan", "null", "none"}
_NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?"
Cells = dict[str, str]  # By header.


@dataclass(frozen=True)
class SheetRow:
    place: str  # For messages.
    source: Path
    options: dict[str, Any]


@contextmanager
def errors_at(place: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise type(error)(f"{place}: {error}") from error


def read_sheet(path: Path) -> list[SheetRow]:
    """Paths lead from the sheet's folder. An empty cell leaves its option to the flags."""
    if not path.is_file():
        raise UserError(f"{path} does not exist, or is no file. Check the path of --sheet.")
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise UserError(f"{path} is in a format that cannot be read. Save it as .xlsx or as CSV UTF-8.")
    table = _read_workbook(path) if path.suffix.lower() in (".xlsx", ".xlsm") else find_table(path, _is_header)
    if not table:
        raise UserError(f"{path} has no rows under a header with the column 'file'. Add one, for each dive's footage.")
    with errors_at(str(path)):
        headers = _headers(list(table[0]))
    table = [{name: _tidied(cells[header]) for name, header in headers.items()} for cells in table]
    table = [{name: cell for name, cell in cells.items() if plain(cell) not in _MISSING} for cells in table]
    table = [cells for cells in table if cells]
    day_first, spellings, rows = _day_first([cells.get("date", "") for cells in table]), {}, []
    for number, cells in enumerate(table, 1):
        place = f"{path}, in the row of {cells['file']:.80}" if "file" in cells else f"{path}, in row {number}"
        with errors_at(place):
            for name in ("file", "site", "reef"):
                if name not in cells and (name == "file" or any(name in other for other in table)):
                    raise UserError(f"'{headers[name]}' is empty. Fill it in, in every row.")
            source = _path(cells.pop("file"), path.parent)
            options = _options(cells, headers, day_first, path.parent)
            for name in options.keys() & {"site", "reef", "transect"}:  # 'North bar' and 'north Bar' are one reef.
                options[name] = spellings.setdefault((name, plain(options[name])), options[name])
            DiveOptions.of(options)
        rows.append(SheetRow(place, source, options))
    if not rows:
        raise UserError(f"{path} has no row with a file. Add one for each dive.")
    return rows


def _column(header: str) -> str | None:
    """The option that a header names, with or without a unit."""
    parts = words(header)
    while len(parts) > 1 and "_".join(parts) not in _COLUMNS and parts[-1] in _FILLERS:
        parts.pop()
    return "file" if parts and set(parts) <= {*_SOURCES, "or", "photo"} else _COLUMNS.get("_".join(parts))


def _is_header(cells: Sequence[str]) -> bool:
    return "file" in map(_column, cells) and not any(re.search("[,;\t|].*[,;\t|]", cell) for cell in cells)


def _headers(all_headers: Sequence[str]) -> dict[str, str]:
    """By option. Other columns, such as notes, are passed over, unless they look like a slip of the hand."""
    headers: dict[str, str] = {}
    for header in all_headers:
        name = _column(header)
        if name in headers:
            raise UserError(f"both '{headers[name]}' and '{header}' give the {name}. Remove or rename one.")
        headers |= {name: header} if name else {}
    if others := [header for header in all_headers if header and header not in headers.values()]:
        log.info(f"These columns of the sheet are not used: {', '.join(others):.300}.")
    for header in others:
        unused = [name for name, option in _COLUMNS.items() if option not in headers]
        if near := difflib.get_close_matches("_".join(w for w in words(header) if w not in _METRES), unused, 1, 0.84):
            raise UserError(f"is the column '{header}' meant to be '{near[0]}'? Rename it as that, or as unlike it.")
    return headers


def _tidied(cell: str) -> str:
    return re.sub("[\0\u200b\ufeff]", "", unicodedata.normalize("NFC", cell)).replace("\xa0", " ").strip()


def _options(cells: Cells, headers: dict[str, str], day_first: bool | None, root: Path) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name, cell in cells.items():
        text, header = cell.lower().replace("−", "-"), words(headers[name])
        try:
            if name == "position":
                options["latitude"], options["longitude"] = _position(text)
            elif name in ("latitude", "longitude"):
                options[name] = _degrees(text + "w" * ("w" in header and text[0].isdigit()))
            elif name == "date":
                options[name] = _date(cell, day_first)
            elif name in _LENGTHS and (name != "altitude" or re.fullmatch(rf"{_NUMBER} *[a-z]*", text)):
                options[name] = _metres(text, header)
            elif name in _TIMES:
                options[name] = _seconds(text)
            elif name in _NUMBERS:
                options[name] = _number(text.rstrip("° "))
            elif name in _SWITCHES:
                options[name] = {**dict.fromkeys(_YES, True), **dict.fromkeys(_NO, False)}[text]
            elif name == "two_points":
                options[name] = [_seconds(part) for part in re.split(r"[,;]?\s+|;" if " " in text else "[,;]", text)]
            elif name in ("altitude", "log", "lens", "ignore"):
                options[name] = cell.replace("\\", "/")
            else:  # A column of numbers with a gap in it is often saved as 1.0, 2.0.
                options[name] = text if name == "fov_in" else re.sub(r"^(\d+)\.0$", r"\1", " ".join(cell.split()))
        except (ArithmeticError, LookupError, ValueError) as error:
            raise UserError(f"'{cell:.60}' under '{headers[name]}' cannot be read. {_example(name)}") from error
    return with_absolute_paths(options, root)


def _example(name: str) -> str:
    examples = {"position": "38.7123, -76.3045", "latitude": "38.7123 or 38°42.74'N", "longitude": "-76.3045"}
    examples |= {"date": "2025-06-01", "two_points": "410 620 980 640 0.5 1:30"}
    examples |= dict.fromkeys(_TIMES, "90 or 1:30") | dict.fromkeys(_SWITCHES, "yes or no")
    return f"Write it like this: {examples.get(name, '0.5')}"


def _path(cell: str, root: Path) -> Path:
    written = cell.strip('"')  # As Windows copies a path.
    if any(len(part.encode(errors="replace")) > 255 for part in PureWindowsPath(written).parts):
        raise UserError("that is no file's name. Give the path of a video or of a folder of photos.")
    return root / written if (root / written).exists() else root / written.replace("\\", "/")


def _number(text: str) -> float:
    if not re.fullmatch(_NUMBER, text):
        raise ValueError(text)
    return float(text.replace(",", "."))


def _metres(text: str, header: Sequence[str]) -> float:
    """A unit in the cell wins over the header's."""
    unit = re.split(r"[^a-z]", text)[-1]
    usual = next((word for word in reversed(header) if word in _METRES), "m")
    return round(_number(text.removesuffix(unit).strip()) * _METRES[unit or usual], 9)


def _seconds(text: str) -> float:
    if len(parts := text.lstrip("-").split(":")) > 3:
        raise ValueError(text)
    total = sum(_number(part) * 60**place for place, part in enumerate(reversed(parts)))
    return -total if text.startswith("-") else total


def _degrees(text: str) -> float:
    """Decimal, or with minutes and seconds, and with a sign or a hemisphere."""
    if re.fullmatch(_NUMBER, text):
        return _number(text)
    parts = [_number(part) for part in re.findall(r"[^-+\s°º'’′\"”″:nsew]+", text)]
    if not 0 < len(parts) <= 3 or any(part >= 60 for part in parts[1:]):
        raise ValueError(text)
    value = sum(part / 60**place for place, part in enumerate(parts))
    return round(-value if re.search("[-sw]", text) else value, 8)


def _position(text: str) -> tuple[float, float]:
    """Latitude and then longitude."""
    for separator in (r"\s*[;/]\s*", r",\s+", ",", r"(?<=[ns])\s+(?=\d)", r"\s+(?=[ew]\s*\d)", r"\s+"):
        if len(parts := re.split(separator, text.strip("() "))) == 2 and re.search("[.,°]", parts[1] + text[-1]):
            if re.search("[ew]", parts[0]):
                parts.reverse()
            return _degrees(parts[0]), _degrees(parts[1])
    raise ValueError(text)


def _readings(cell: str) -> list[datetime.date]:
    """With the month first and with the day first. A date that starts with its year has one reading."""
    orders = (False, False) if re.match(r"\d{4}", cell) else (False, True)
    fillings = datetime.datetime(1, 1, 1), datetime.datetime(2, 2, 2)
    found = [
        dates.parse(cell, default=filling, ignoretz=True, dayfirst=order) for order in orders for filling in fillings
    ]
    if found[0] != found[1] or found[0].year < 1900:
        raise ValueError("a part of the date is missing")
    return [found[0].date(), found[2].date()]


def _day_first(cells: Sequence[str]) -> bool | None:
    """If a day above 12 gives it away."""
    pairs = (re.match(r"(\d\d?)[-/.](\d\d?)[-/.]\d", cell) for cell in cells)
    orders = {int(pair[1]) > 12 for pair in pairs if pair and max(int(pair[1]), int(pair[2])) > 12}
    return orders.pop() if len(orders) == 1 else None


def _date(cell: str, day_first: bool | None) -> str:
    readings = _readings(cell)
    if day_first is None and readings[0] != readings[1]:
        raise UserError(f"is the date '{cell}' {readings[0]} or {readings[1]}? Write it as one of those.")
    return str(readings[bool(day_first)])


def _read_workbook(path: Path) -> list[Cells] | None:
    """The first worksheet that has the header."""
    import openpyxl

    with parsing(path, "Excel"), warnings.catch_warnings(action="ignore"):  # Of styles and drawings that it drops.
        try:
            with zipfile.ZipFile(path) as archive:
                limits.check_file_size(path, sum(entry.file_size for entry in archive.infolist()), limits.LARGEST_LIST)
            workbook = openpyxl.load_workbook(path, data_only=True)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise ValueError(error) from error
    for sheet in workbook.worksheets:
        rows = [list(map(_shown, row)) for row in sheet.iter_rows()]
        for merged in sheet.merged_cells.ranges:  # A reef's name may span the rows of its transects.
            for row in rows[merged.min_row : merged.max_row]:
                row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
        for index, header in enumerate(rows[:10]):
            if _is_header(header):
                return [dict(zip(header, cells, strict=True)) for cells in rows[index + 1 :]]
    return None


def _shown(cell: Any) -> str:
    """As text. Excel takes a typed 1:30 for hours and minutes, and shows it as it was typed."""
    if isinstance(cell.value, datetime.time) and "s" not in cell.number_format.lower():
        return f"{cell.value.hour}:{cell.value.minute:02d}"
    return "" if cell.value is None else f"{cell.value:.12g}" if isinstance(cell.value, float) else str(cell.value)
