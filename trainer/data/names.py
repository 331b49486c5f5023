"""Names from users' files, made safe to compare and to write under on any system."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from ...shared.digests import digest

_LONGEST = 200  # Bytes. File systems hold 255, which leaves room for a time and a suffix.
_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff\u2028\u2029\x85]|^[.\s]|[.\s]$')
_DEVICE = re.compile(r"(con|prn|aux|nul|com[\d¹²³]|lpt[\d¹²³])(?= *(\.|$))", re.IGNORECASE)  # Windows' own names.


def plain(name: str) -> str:
    """A name as Windows and macOS compare it: without regard to case, or to how accents are composed."""
    return unicodedata.normalize("NFC", name).casefold()


def safe_name(name: str) -> str:
    """One visible file or folder, which leads nowhere else. An ordinary name stays as it is."""
    name = _UNSAFE.sub("_", name)
    name = f"_{name}" if not name or _DEVICE.match(name) else name
    if len(encoded := name.encode()) > _LONGEST:
        return f"{encoded[: _LONGEST - 9].decode(errors='ignore')}-{digest([encoded])[:8]}"
    return name


def unique(names: Sequence[str], longer_names: Sequence[str]) -> list[str]:
    """Names that differ on any file system: all of those that clash give way to their longer form."""
    uses = Counter(map(plain, names))
    taken = {name for name, count in uses.items() if count == 1}
    repeats: Counter[str] = Counter()
    result = []
    for name, longer in zip(names, longer_names, strict=True):
        if uses[plain(name)] > 1:
            name = longer
            while plain(name) in taken:
                repeats[plain(longer)] += 1
                name = f"{longer}_{repeats[plain(longer)] + 1}"
            taken.add(plain(name))
        result.append(name)
    return result
