"""How large users' files may be: far above real use, and below what would hang a computer."""

from pathlib import Path

from ...shared.errors import UserError

MEGABYTE = 10**6
MOST_PIXELS = 150_000_000  # Of one picture.
LARGEST_FILE = 2000 * MEGABYTE  # JSON, XML, CSV or zip, which may label a whole dataset.
LARGEST_LIST = 50 * MEGABYTE  # A YOLO label file, or a list of images or classes.
LARGEST_YAML = 1 * MEGABYTE
LONGEST_CLASS = 1000  # Characters.
HIGHEST_CLASS_NUMBER = 100_000
# In the labels of one image:
MOST_OBJECTS = 50_000
MOST_CORNERS = 1_000_000
MOST_MASK_PIXELS = 1_000_000_000  # In the boxes around its objects' masks, which is what memory holds.


class BeyondLimit(ValueError):
    """`parsing` adds the file's name and the remedy."""


def check_limit(amount: int, most: int, what: str) -> None:
    if amount > most:
        raise BeyondLimit(f"over {most:,} {what}")


def check_file_size(path: Path, size: int, most: int) -> None:
    if size > most:
        raise UserError(
            f"{path} holds {size / MEGABYTE:,.0f} MB, and the limit for its kind is {most // MEGABYTE:,} MB. "
            "Split it, or move it away if it is no part of the data."
        )
