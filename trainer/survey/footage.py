"""What is surveyed: dives, each a video or a folder of photos, as short runs of shots."""

import glob
import math
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np

from ...shared.digests import fingerprint, video_fingerprint
from ...shared.errors import UserError
from ...shared.files import natural_key
from ..data import quality
from ..data.decoding import INSTANT, Frame
from ..data.folders import by_folder, located, name_images, spread
from ..data.images import read_image
from ..data.media import find_media
from ..data.names import safe_name, unique
from ..data.pixels import TURNS, Size, read_header, read_orientation, turn
from ..data.scaling import at_side, side_of
from ..data.video import Dive, frame_stem, open_dives

_RUN_SECONDS = 0.25  # One shot of each run is looked at, unless the camera moves fast or is lost.
_VIDEO_SIDE, _PHOTO_SIDE = 1280, 2048  # Of the pictures that oysters are found in.
_SAMPLES = 9
_SLOWEST_FRAME = 0.5  # Seconds.
_QUARTER_TURN = 8  # As an EXIF orientation.


@dataclass(frozen=True, eq=False)
class Shot:
    name: str
    time: float  # Seconds into a video, or a photo's place in its folder.
    size: Size
    grey: Callable[[], np.ndarray]
    rgb: Callable[..., np.ndarray]  # As oysters are found in it, or at a `longest_side`. None is its full size.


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

    @property
    def keyframe_gap(self) -> float:
        """The seconds that may have to be decoded to reach a frame."""
        return self.dive.chapters[0].keyframe_gap

    def shot_at(self, time: float, step: int = 0) -> Shot:
        """The first frame from a time on, or the one so many frames from it. Past an end of the video, that end."""
        frames, ahead = deque[Frame](maxlen=1 - min(step, 0)), max(step, 0)
        start = min(time, self.dive.duration - _SLOWEST_FRAME) + min(step, 0) * _SLOWEST_FRAME
        for frame in self.dive.frames(start):
            frames.append(frame)
            if frame.time > time - INSTANT and (ahead := ahead - 1) < 0:
                break
        if not frames:
            raise UserError(f"{self.files[0]} has no frame that can be read at {time:g} s. Choose another time.")
        return self._shot(frames[0])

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
    is_upright: bool = False  # As in surveys of format 1, which obeyed each photo's EXIF orientation.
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

    def shot_at(self, time: float, step: int = 0) -> Shot:
        return self._shots[min(max(round(time) + step, 0), self.end - 1)]

    @cached_property
    def orientations(self) -> list[int]:
        return [read_orientation(path) for path in self.files]

    @property
    def is_sideways(self) -> bool:
        """Whether all photos are turned by a quarter from how they are stored."""
        return not self.is_upright and len(set(self.orientations)) == 1 and TURNS[self.orientations[0]][0]

    @cached_property
    def turns(self) -> list[int | None]:
        """The EXIF orientation by which each photo is turned from how it is stored. None is a guess at a quarter turn.

        A camera that points down sets the orientation at random, so it is obeyed only where all photos share it.
        """
        is_obeyed = self.is_upright or len(set(self.orientations)) == 1
        turns = self.orientations if is_obeyed else [1] * self.end
        sizes = [read_header(path, upright=is_obeyed)[0] for path in self.files]
        shapes = [round(math.log(size.width / size.height, 1.4)) for size in sizes]
        usual = Counter(shapes).most_common(1)[0][0]
        return [
            own if shape * usual >= 0 else tag if TURNS[tag][0] and not is_obeyed else None
            for own, shape, tag in zip(turns, shapes, self.orientations, strict=True)
        ]

    @cached_property
    def _shots(self) -> list[Shot]:
        is_obeyed, shots = self.is_upright or len(set(self.orientations)) == 1, []
        for number, ((name, path), tag) in enumerate(zip(self.photos.items(), self.turns, strict=True)):
            # A photo that an editor has laid on its side is turned on from how it is shown.
            upright, tag = (is_obeyed, _QUARTER_TURN) if tag is None else (False, tag)
            read = partial(_photo, path, upright, tag)
            pictures = partial(_grey_photo, read), partial(read, longest_side=_PHOTO_SIDE)
            size = read_header(path, upright)[0].turned(tag)
            shots.append(Shot(safe_name(f"{self.name}-{name}"), number, size, *pictures))
        return shots


Footage = Video | Photos


def at_most(picture: np.ndarray, longest_side: int) -> np.ndarray:
    return at_side(picture, side_of(picture) * min(longest_side / max(picture.shape[:2]), 1))


def _photo(path: Path, upright: bool, orientation: int, longest_side: int | None) -> np.ndarray:
    picture = read_image(path, longest_side, upright)
    return turn(at_most(picture, longest_side) if longest_side else picture, orientation)


def _grey_photo(read: Callable[[int], np.ndarray]) -> np.ndarray:
    return cv2.cvtColor(read(quality.SIDE), cv2.COLOR_RGB2GRAY)


def expand(sources: Sequence[Path]) -> list[Path]:
    """Windows leaves patterns such as *.mp4 to the program."""
    matches = ([] if source.exists() else glob.glob(str(source)) for source in sources)  # noqa: PTH207
    groups = (sorted(map(Path, found), key=natural_key) for found in matches)
    return [
        located(path) for source, found in zip(sources, groups, strict=True) for path in found or [source.absolute()]
    ]


def open_footage(sources: Sequence[Path], start: float | None, end: float | None, mask: Path | None) -> list[Footage]:
    """Each recording is a dive, and so is each folder that photos come from."""
    media = find_media(sources)
    dives: list[Footage] = [Video(dive.name, dive, *dive.span(start, end)) for dive in open_dives(media.videos)]
    for folder, paths in by_folder(path for path in media.photos if path != mask).items():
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
