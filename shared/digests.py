"""Short names for contents, by which a folder knows its inputs again after they have moved."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

_DIGITS = 16


def digest(pieces: Iterable[bytes]) -> str:
    total = hashlib.sha256()
    for piece in pieces:
        total.update(piece)
    return total.hexdigest()[:_DIGITS]


def file_digest(path: Path) -> str:
    return _sha256(path).hex()[:_DIGITS]


def fingerprint(paths: Iterable[Path]) -> str:
    """Of pictures or label files, by all their bytes: a corrected label is often exactly as long as it was."""
    files = dict.fromkeys(paths)
    return f"{len(files)} files, {digest(map(_sha256, files))}"


def video_fingerprint(paths: Iterable[Path]) -> str:
    """By names and sizes, since videos take minutes to read."""
    entries = [f"{path.name}:{path.stat().st_size}/".encode() for path in paths]
    return f"{len(entries)} files, {digest(entries)}"


def _sha256(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
