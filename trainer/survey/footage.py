"""What is surveyed: dives, each a video or a folder of photos, as short runs of shots."""

import glob
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby, islice
from pathlib import Path

import cv2
import numpy as np

from ...shared.digests import fingerprint, video_fingerprint
from ...shared.errors import UserError
from ...shared.files import natural_key
from ..data import quality
from ..data.decoding import Frame
from ..data.folders import by_folder, holds_photos, located, name_images, spread
from ..data.images import find_images, read_image
from ..data.names import safe_name, unique
from ..data.pixels import Size, opened, read_header
from ..data.scaling import at_side, side_of
from ..data.video import Dive, find_videos, frame_stem, open_dives

_RUN_SECONDS = 0.25  # One shot of each run is looked at, unless the camera moves fast or is lost.
_VIDEO_SIDE, _PHOTO_SIDE = 1280, 2048  # Of the pictures that oysters are found in.
_SAMPLES = 9


@dataclass(frozen=True, eq=False)
class Shot:
    name: str
    time: float  # Seconds into a video, or a photo's place in its folder.
    size: Size
    grey: Callable[[], np.ndarray]
    rgb: Callable[..., np.ndarray]  # Given a `longest_side`, smaller than for finding oysters.


@dataclass(frozen=True)
class Video:
    name: str
    dive: Dive
    start: float
    end: float

    @property
    def files(self) -> list[Path]:
        return [chapter.path for chapter in self.dive.chapters]

    @property
    def identity(self) -> str:
        return video_fingerprint(self.files)

    def runs(self, after: float) -> Iterator[list[Shot]]:
        shots = (self._shot(frame) for frame in self.dive.frames(max(after, self.start), self.end))
        for _, run in groupby((shot for shot in shots if shot.time > after), lambda shot: shot.time // _RUN_SECONDS):
            yield list(run)

    def samples(self) -> Iterator[Shot]:
        times = self.start + (np.arange(_SAMPLES) + 0.5) / _SAMPLES * (self.end - self.start)
        return map(self._shot, self.dive.frames_at(times.tolist(), keyframes=True))

    def _shot(self, frame: Frame) -> Shot:
        pictures = partial(frame.grey, quality.SIDE), partial(frame.rgb, longest_side=_VIDEO_SIDE)
        return Shot(frame_stem(self.name, frame.time), frame.time, frame.size, *pictures)


@dataclass(frozen=True)
class Photos:
    name: str
    photos: dict[str, Path]
    start = 0

    @property
    def end(self) -> int:
        return len(self.photos)

    @property
    def files(self) -> list[Path]:
        return list(self.photos.values())

    @property
    def identity(self) -> str:
        return fingerprint(self.files)

    def runs(self, after: float) -> Iterator[list[Shot]]:
        return ([shot] for shot in self._shots if shot.time > after)

    def samples(self) -> Iterator[Shot]:
        return iter(spread(self._shots, _SAMPLES))

    @cached_property
    def _shots(self) -> list[Shot]:
        """A camera that points down calls its photos upright or sideways at random, so all are laid as most are."""
        sizes = [read_header(path)[0] for path in self.files]
        shapes = [round(math.log(size.width / size.height, 1.4)) for size in sizes]
        usual = Counter(shapes).most_common(1)[0][0]
        shots = []
        for number, ((name, path), size, shape) in enumerate(zip(self.photos.items(), sizes, shapes, strict=True)):
            turned = shape * usual < 0
            pictures = partial(_grey_photo, path, turned), partial(_photo, path, turned, longest_side=_PHOTO_SIDE)
            laid = Size(*size[::-1]) if turned else size
            shots.append(Shot(safe_name(f"{self.name}-{name}"), number, laid, *pictures))
        return shots


Footage = Video | Photos


def at_most(picture: np.ndarray, longest_side: int) -> np.ndarray:
    return at_side(picture, side_of(picture) * min(longest_side / max(picture.shape[:2]), 1))


def _photo(path: Path, turned: bool, longest_side: int) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(at_most(read_image(path, at_least=longest_side), longest_side), int(turned)))


def _grey_photo(path: Path, turned: bool) -> np.ndarray:
    return cv2.cvtColor(_photo(path, turned, quality.SIDE), cv2.COLOR_RGB2GRAY)


def expand(sources: Sequence[Path]) -> list[Path]:
    """Windows leaves patterns such as *.mp4 to the program."""
    matches = ([] if source.exists() else glob.glob(str(source)) for source in sources)  # noqa: PTH207
    groups = (sorted(map(Path, found), key=natural_key) for found in matches)
    return [
        located(path) for source, found in zip(sources, groups, strict=True) for path in found or [source.absolute()]
    ]


def open_footage(sources: Sequence[Path], start: float | None, end: float | None, mask: Path | None) -> list[Footage]:
    """Each recording is a dive, and so is each folder that photos come from."""
    videos: list[Path] = []
    photos: dict[Path, None] = {}
    for source in sources:
        found = find_videos(source)
        videos += found
        if not found or holds_photos(source):
            photos |= dict.fromkeys(located(path) for path in find_images(source).values())
    dives: list[Footage] = [Video(dive.name, dive, *dive.span(start, end)) for dive in open_dives(videos)]
    for folder, paths in by_folder(path for path in photos if path != mask).items():
        named = folder.parent if folder.name == "images" else folder
        dives.append(Photos(named.name or "photos", name_images(sorted(paths, key=natural_key))))
    if not dives:
        raise UserError(f"{sources[0]} holds only the ignore mask. Give videos or photos.")
    for dive in dives:
        if dive.end <= dive.start:
            raise UserError(f"--start and --end leave nothing of {dive.files[0]}. Widen them, or leave that dive out.")
    names = [safe_name(dive.name) for dive in dives]
    longer = [safe_name(f"{dive.files[0].parent.parent.name}_{name}") for dive, name in zip(dives, names, strict=True)]
    return [replace(dive, name=name) for dive, name in zip(dives, unique(names, longer), strict=True)]


def read_ignore_mask(path: Path, dives: Sequence[Footage]) -> np.ndarray:
    """What to leave out is painted on black, or on a transparent layer."""
    advice = "Paint what to leave out in white on a black picture of the frame's size."
    with opened(path) as picture:
        alpha = np.asarray(picture.convert("RGBA").getchannel("A")) if picture.has_transparency_data else None
    levels = alpha if alpha is not None and alpha.min() < 128 else read_image(path).max(axis=2)
    shares = levels / max(int(levels.max()), 1)
    ignored = shares > 0.5
    if np.mean(np.abs(shares - 0.5) < 0.3) > 0.1 and len(np.unique(levels)) > 8:
        raise UserError(f"--ignore: {path} looks like a photo, not a mask. {advice}")
    height, width = ignored.shape
    middle = ignored[height // 3 : -height // 3, width // 3 : -width // 3]
    if not ignored.any() or ignored.mean() > 0.9 or (ignored.mean() > 0.4 and middle.mean() > 0.8):
        raise UserError(f"--ignore: {path} leaves out {ignored.mean():.0%} of the frame. {advice}")
    for dive in dives:
        for shot in islice(dive.samples(), 1):
            if abs(shot.size.width / shot.size.height * height / width - 1) > 0.02:
                raise UserError(f"--ignore: {path} is {Size(height, width)}, but {shot.name} is {shot.size}. {advice}")
    return ignored
