"""Text files and tables as editors and spreadsheets save them."""

import csv
import io
from collections.abc import Callable
from pathlib import Path

from ...shared.errors import UserError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it again as UTF-8 (in Excel, 'CSV UTF-8').") from error


def read_lines(path: Path) -> list[str]:
    """The lines of a list, without blank ones and comments."""
    lines = map(str.strip, read_text(path).split("\n"))
    return [line for line in lines if line and not line.startswith("#")]


def read_table(path: Path, *columns: str) -> list[dict[str, str]] | None:
    """The rows under the header that has these snake_case columns, or None if there is no such header."""
    return find_table(path, set(columns).issubset)


def find_table(path: Path, is_header: Callable[[list[str]], bool]) -> list[dict[str, str]] | None:
    """The rows under the first line whose cells, in snake_case, pass for the header."""
    text = read_text(path)
    for delimiter in ",;\t|":
        rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for _, row in zip(range(10), rows, strict=False):  # A title may stand above the header.
            header = ["_".join(cell.strip("# ").lower().split()) for cell in row]
            if is_header(header):
                filled = ([cell.strip() for cell in row] + [""] * len(header) for row in rows if "".join(row).strip())
                return [dict(zip(header, cells, strict=False)) for cells in filled]
    return None
