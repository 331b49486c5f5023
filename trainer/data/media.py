"""Finding the videos and photos that the user means, each once."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...shared.dataset import DatasetFolder
from ...shared.errors import UserError, first_few
from ...shared.file_kinds import is_photo, is_video, tell_left_out, unreadable
from ...shared.formats import FRAMES
from .duplicates import distinct_photos, without_copies, without_sidecars
from .folders import located, output_folders, separate_masks, source_files, split_of
from .names import plain, safe_name
from .text import read_lines

# GOPR0294, GP010294, GP020294 are one recording, as are GX010294, GX020294 on newer cameras.
_GOPRO_CHAPTER = re.compile(r"G(?:OPR|(?P<codec>[PHX])(?P<chapter>\d\d))(?P<recording>\d{4})", re.IGNORECASE)
_FRAME_STEM = re.compile(r"(?P<dive>.+)-\d\d+h\d\dm\d\ds\d{3}")  # As `video.frame_stem` writes it.


@dataclass(frozen=True)
class Media:
    videos: list[Path]  # With the chapters of a recording in order.
    photos: list[Path]


def find_media(sources: Iterable[Path]) -> Media:
    """All the footage in files, folders and lists of photos. A source that has none is refused.

    Frames that were picked from the videos show the same seabed again, so they are left out.
    """
    files: list[Path] = []
    outputs: dict[Path, list[Path]] = {}
    picked: set[Path] = set()
    for source in sources:
        found = [located(path) for path in media_files(source)]
        if not found:
            raise nothing_in(source, "photos or videos", "Give videos, photos, a folder of them or a .txt list")
        files += found
        for folder, format in output_folders(source.resolve(), found).items():
            outputs[folder] = [path for path in found if path.is_relative_to(folder)]
            picked |= {folder} if format is FRAMES else set()
    videos, photos = without_sidecars(list(dict.fromkeys(files)))

    # Inside a folder of real footage, our renders and exports are results. On their own, they are what is meant.
    has_own = videos or not set(photos) <= {path for paths in outputs.values() for path in paths}
    results = [folder for folder in outputs if (videos if folder in picked else has_own)]
    tell_left_out("oysterforge's own output is no new footage", results)
    photos = [path for path in photos if not any(map(path.is_relative_to, results))]

    dives = {plain(safe_name(video.stem)) for video in videos}
    frames = {path for path in photos if (match := _FRAME_STEM.match(path.stem)) and plain(match["dive"]) in dives}
    tell_left_out("frames that were picked from a video count as that video", sorted(frames))
    photos = [path for path in photos if path not in frames]
    return Media(distinct_videos(videos), distinct_photos(photos, is_test_frame))


def is_test_frame(photo: Path) -> bool:
    """Of two copies the test frame stays, so that nothing learns from the other."""
    return split_of(photo.parts[-3:-1]) == "test"


def media_files(source: Path) -> list[Path]:
    """The videos and photos of a file, folder, dataset folder or .txt list, repeats included. Masks are no photos."""
    if not source.exists():
        raise UserError(f"{source} does not exist. Check the path.")
    if is_dataset_folder(source):
        dataset = DatasetFolder(source)
        return [dataset.image(name) for name in dataset.complete_frames()]
    if source.is_dir():
        files = source_files(source)
        return [*filter(is_video, files), *separate_masks(source, files)[0]]
    if source.suffix.lower() == ".txt":
        return _listed_images(source)
    return [source] if is_video(source) or is_photo(source) else []


def nothing_in(source: Path, wanted: str, remedy: str) -> UserError:
    files = source_files(source) if source.is_dir() else [source]
    causes = [
        f" Its {cause}: {first_few([path.name for path in paths])}." for cause, paths in unreadable(files).items()
    ]
    return UserError(f"{source} holds no {wanted} that can be read.{''.join(causes)} {remedy}.")


def distinct_videos(videos: Sequence[Path]) -> list[Path]:
    """Of copies of a chapter, the one that lies with most of its recording stays."""
    chapters = {path: len(recording) for recording in recordings(videos) for path in recording}
    return [path for recording in recordings(without_copies(videos, chapters.__getitem__)) for path in recording]


def recordings(videos: Iterable[Path]) -> list[list[Path]]:
    """The files of each recording, in order."""
    chapters: dict[object, list[tuple[int, Path]]] = {}
    for path in dict.fromkeys(videos):
        match = _GOPRO_CHAPTER.fullmatch(path.stem.upper())
        key = (path.parent, path.suffix.lower(), match["codec"] or "P", match["recording"]) if match else path
        chapters.setdefault(key, []).append((int(match["chapter"] or 0) if match else 0, path))
    return [[path for _, path in sorted(group)] for group in chapters.values()]


def is_dataset_folder(source: Path) -> bool:
    """Whether oysterforge wrote the folder. Other tools also write a dataset.json, but no frames/ beside it."""
    dataset = DatasetFolder(source)
    return dataset.record.is_file() and all(path("any").parent.is_dir() for path in (dataset.image, dataset.frame))


def _listed_images(listing: Path) -> list[Path]:
    """The files that a list names, one a line, relative to the list or else to the working folder."""
    found: dict[Path, None] = {}
    for line in read_lines(listing):
        written = Path(line.strip('"').replace("\\", "/"))
        # Unlike a path's own method, this takes a name that is too long for one that is not there.
        if path := next(filter(os.path.isfile, (listing.parent / written, written)), None):
            found[located(path)] = None
        elif not line.startswith("#"):
            raise UserError(f"{listing} lists '{line:.200}', which is not there. Give paths from the list's folder.")
    return list(found)
