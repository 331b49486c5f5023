"""Text files and tables, as editors and spreadsheets save and open them."""

import csv
import io
import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ...shared.errors import UserError
from ...shared.files import replacing
from ..labels.annotation import parsing
from . import limits

_LEADING_COMMENTS = re.compile(rb"\A(\xef\xbb\xbf)?(\s*//[^\n]*\n)+")  # Shared VIA files are known to carry them.
_FORMULA = re.compile(r"'*[-=+@\t\r]")  # A spreadsheet would run text that starts so.


def read_bytes(path: Path, most: int) -> bytes:
    with path.open("rb", buffering=0) as file:
        limits.check_file_size(path, os.fstat(file.fileno()).st_size, most)
        return file.readall()


def read_text(path: Path, is_table: bool = False) -> str:
    try:
        return read_bytes(path, limits.LARGEST_FILE if is_table else limits.LARGEST_LIST).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it again as UTF-8 (in Excel, 'CSV UTF-8').") from error


def read_lines(path: Path) -> list[str]:
    """The lines of a list, without blank ones and comments. '#1 grade' is a name, and '# Grades' a comment."""
    lines = map(str.strip, read_text(path).splitlines())
    return [line for line in lines if line.partition(" ")[0].strip("#")]


def read_document(path: Path, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> dict[str, Any]:
    """A JSON file's object. Empty if it holds something else."""
    with parsing(path, "JSON"):
        text = _LEADING_COMMENTS.sub(b"", read_bytes(path, limits.LARGEST_FILE), count=1)
        text = text.decode(json.detect_encoding(text), "surrogatepass")  # Frees the bytes, which `loads` would keep.
        document = json.loads(text, object_hook=object_hook)
    return document if isinstance(document, dict) else {}


def read_xml(path: Path) -> ElementTree.Element:
    """The parser itself refuses entities that multiply, and opens no file that one names."""
    with parsing(path, "XML"):
        return ElementTree.fromstring(read_bytes(path, limits.LARGEST_FILE))


def read_table(path: Path, *columns: str) -> list[dict[str, str]] | None:
    """The rows under the header that has these snake_case columns, or None if there is no such header."""
    return find_table(path, set(columns).issubset)


def find_table(path: Path, is_header: Callable[[list[str]], bool]) -> list[dict[str, str]] | None:
    """The rows under the first line whose cells, in snake_case, pass for the header."""
    text = read_text(path, is_table=True)
    with parsing(path, "CSV"):
        for delimiter in ",;\t|":
            rows = csv.reader(io.StringIO(text, None), delimiter=delimiter, skipinitialspace=True)
            for _, row in zip(range(10), rows, strict=False):  # A title may stand above the header.
                header = ["_".join(cell.strip("# ").lower().split()) for cell in row]
                if is_header(header):
                    return [_by_column(path, header, row, rows.line_num) for row in rows if "".join(row).strip()]
    return None


def _by_column(path: Path, header: Sequence[str], row: Sequence[str], line: int) -> dict[str, str]:
    if "".join(row[len(header) :]).strip():
        raise UserError(
            f"{path}: line {line} has more cells than the header. If its numbers have decimal commas, save it with "
            "semicolons between the columns, or with decimal points."
        )
    return dict(zip(header, [*map(_unguarded, row), *[""] * len(header)], strict=False))


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text stays text in a spreadsheet, and `read_table` gives it back as it was."""
    # Without the byte-order mark, Excel misreads names that are not ASCII.
    with replacing(path) as partial, partial.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, str) and _FORMULA.match(value):
        return f"'{value}"
    return f"{round(value, 4) + 0:.4f}".rstrip("0").rstrip(".") if isinstance(value, float) else value


def _unguarded(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
