"""Each picture counts once: not again as a link, a copy, a second format or a thumbnail."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np

from ...shared.digests import digest, file_digest
from ...shared.errors import UserError
from ...shared.file_kinds import VIDEO_SUFFIXES, is_photo, is_video, tell_left_out
from .names import plain
from .pixels import decode, opened, read_header
from .quality import band, shrink, unit

_LARGEST_HASHED = 200 * 10**6  # Bytes. Larger files are videos, and samples of them tell them apart.
_SAMPLES, _SAMPLE_BYTES = 8, 4096
_SAME_PICTURE = 0.95  # Correlation of detail.
_LONGEST_LIVE_PHOTO = 6  # Seconds.
_LARGEST_THUMBNAIL = 1280 * 720  # Pixels, or as many as the video's frames have.
_THUMBNAIL_MARK = re.compile(r"^(thumb(nail)?|poster|preview)[-_. ]|[-_. ](thumb(nail)?|poster|preview)$")
_THUMBNAIL_FOLDERS = frozenset({"thumbs", "thumbnails", "thumbnail", "thmbnl", "thm"})
_IPHONE_NAME = re.compile(r"img_e?\d+\.mov")


def original_first(path: Path) -> tuple[bool, int, int]:
    """A copy tends to lie deeper and to have a longer name, as backup/a.jpg and `a (1).jpg` do."""
    return path.resolve() != path.absolute(), len(path.parts), len(path.name)


def identical_files(paths: Iterable[Path]) -> list[list[Path]]:
    """The groups of two or more with the same bytes. Cheap tests come first, so that few files are read."""
    groups = [[path for path in dict.fromkeys(paths) if path.is_file()]]
    for key in (_size, _sampled_bytes, lambda path: _size(path) > _LARGEST_HASHED or file_digest(path)):
        groups = [same for group in groups for same in _sharing(key, group)]
    return groups


def without_copies(paths: Iterable[Path], preference: Callable[[Path], int] = lambda _: 0) -> list[Path]:
    """One of each file that is there twice, by a link or as a copy. The one with the highest `preference` stays."""
    paths, originals = list(dict.fromkeys(paths)), {}
    for group in identical_files(paths):
        first, *copies = sorted(group, key=lambda path: (-preference(path), original_first(path)))
        originals |= dict.fromkeys(copies, first)
    tell_left_out("copies and links count once", (f"{copy} (is {first})" for copy, first in originals.items()))
    return [path for path in paths if path not in originals]


def distinct_photos(photos: Sequence[Path], preference: Callable[[Path], int] = lambda _: 0) -> list[Path]:
    """Without copies, and with the largest of a photo that is saved in two formats or has a thumbnail."""
    photos, repeats = without_copies(photos, preference), []
    for namesakes in _sharing(_subject, photos):
        kept: list[np.ndarray] = []
        for path in sorted(namesakes, key=lambda path: -_pixels(path)):
            detail = _detail(path)
            if any(detail @ other > _SAME_PICTURE for other in kept):
                repeats.append(path)
            else:
                kept.append(detail)
    tell_left_out("a photo in two formats or sizes counts once", repeats)
    return _without(photos, repeats)


def without_sidecars(files: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The videos and the pictures among files, less videos' thumbnails and the clips of Live Photos."""
    videos, pictures = [*filter(is_video, files)], [*filter(is_photo, files)]
    namesakes = {_subject(video): video for video in videos}
    thumbnails, clips = [], []
    for picture in pictures if videos else ():
        if not (video := namesakes.get(_subject(picture))):
            # Sony's cameras keep the thumbnails of CLIP/ in THMBNL/, under other names.
            card = picture.parent.parent
            if plain(picture.parent.name) in _THUMBNAIL_FOLDERS and any(v.is_relative_to(card) for v in videos):
                thumbnails.append(picture)
            continue
        duration, frame_pixels = _length_and_pixels(video)
        is_photograph = _pixels(picture) > max(frame_pixels, _LARGEST_THUMBNAIL)
        if 0 < duration <= _LONGEST_LIVE_PHOTO and (is_photograph or _IPHONE_NAME.fullmatch(plain(video.name))):
            clips.append(video)
        elif not is_photograph:
            thumbnails.append(picture)
    tell_left_out("a video's thumbnail is no photo", thumbnails)
    tell_left_out("a Live Photo counts as its photo", clips)
    return _without(videos, clips), _without(pictures, thumbnails)


def _subject(path: Path) -> tuple[Path, str]:
    """The same for dive.mp4, dive.jpg, dive.mp4.jpg, thumbnail_dive.jpg and thumbs/dive.jpg."""
    stem = _THUMBNAIL_MARK.sub("", plain(path.stem))
    name, dot, suffix = stem.rpartition(".")
    folder = path.parent.parent if plain(path.parent.name) in _THUMBNAIL_FOLDERS else path.parent
    return folder, name if dot + suffix in VIDEO_SUFFIXES else stem


def _sharing(key: Callable[[Path], Hashable], paths: Iterable[Path]) -> list[list[Path]]:
    groups: dict[Hashable, list[Path]] = {}
    for path in paths:
        groups.setdefault(key(path), []).append(path)
    return [group for group in groups.values() if len(group) > 1]


def _without(paths: Sequence[Path], unwanted: Iterable[Path]) -> list[Path]:
    unwanted = set(unwanted)
    return [path for path in paths if path not in unwanted]


def _size(path: Path) -> int:
    return path.stat().st_size


def _sampled_bytes(path: Path) -> str:
    pieces = []
    with path.open("rb") as file:
        for place in np.linspace(0, max(_size(path) - _SAMPLE_BYTES, 0), _SAMPLES):
            file.seek(int(place))
            pieces.append(file.read(_SAMPLE_BYTES))
    return digest(pieces)


def _pixels(picture: Path) -> int:
    """0 for a damaged file, which is reported if its pixels are ever wanted."""
    try:
        height, width = read_header(picture)[0]
    except UserError:
        return 0
    return height * width


def _detail(path: Path) -> np.ndarray:
    with opened(path) as picture:
        picture.draft("RGB", (256, 256))
        grey = cv2.cvtColor(decode(picture, path), cv2.COLOR_RGB2GRAY)
    return unit(band(shrink(grey, 32).astype(np.float32), 0.7, 4))


def _length_and_pixels(video: Path) -> tuple[float, float]:
    from .decoding import claimed_length_and_size  # Most folders of photos have no need of PyAV.

    try:
        duration, (height, width) = claimed_length_and_size(video)
    except UserError:
        return 0, np.inf
    return duration, height * width
