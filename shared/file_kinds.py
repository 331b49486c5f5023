"""Which files are photos or videos, and naming those that are left out."""

import logging
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from .errors import first_few
from .files import IMAGE_SUFFIXES, files_in

log = logging.getLogger(__name__)


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


VIDEO_SUFFIXES = _suffixes("mp4 mov mkv m4v webm avi ts mts m2ts m2t wmv asf flv 3gp h264 264 h265 hevc")
PREVIEW_SUFFIXES = _suffixes("thm lrv lrf")  # The thumbnails and small videos that GoPro and DJI cameras add.
_RAW_SUFFIXES = _suffixes("dng gpr orf ori arw cr2 cr3 crw nef nrw raf rw2 pef srw x3f 3fr iiq raw")
_UNKNOWN_TO_BLENDER = _suffixes("heic heif hif avif mpo")
# Known to hold no footage. Any other file is named unless it is text.
_OTHER_SUFFIXES = _suffixes(
    "txt json xml csv tsv yaml yml xlsx xls ods docx doc pdf tlog bin ulg mcap wav mp3 cache npy npz pt pth onnx "
    "safetensors sqlite db blend blend1 ply stl obj off glb shp shx dbf gpkg kmz cpi mpl bdm tid tdt pyc"
)


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def is_video(path: Path) -> bool:
    suffix = path.suffix.lower()
    return suffix in VIDEO_SUFFIXES and not (suffix in (".ts", ".mts") and _is_text(path))  # Or TypeScript.


def unreadable(files: Sequence[Path]) -> dict[str, list[Path]]:
    """The files that may hold footage and are not read, by the cause and remedy. Each kind of file stands alone."""
    known = IMAGE_SUFFIXES | VIDEO_SUFFIXES | _OTHER_SUFFIXES
    others = [path for path in files if path.suffix.lower() not in known]
    developed = {path.with_suffix("") for path in files if is_photo(path)} if others else set()
    found: dict[str, list[Path]] = {}
    for path in others:
        suffix = path.suffix.lower()
        if suffix in PREVIEW_SUFFIXES:
            cause = f"{suffix} files are a camera's previews of its videos"
        elif suffix in _RAW_SUFFIXES and path.with_suffix("") in developed:
            cause = f"{suffix} files repeat the photo beside them"
        elif suffix in _RAW_SUFFIXES:
            cause = f"{suffix} files are raw photos, to be exported as JPEG or TIFF from a raw converter first"
        elif _is_text(path):
            continue
        else:
            kind = f"{suffix} files" if suffix else "files without a suffix"
            cause = f"{kind} are not read, so unpack or convert any footage in them to JPEG, PNG or MP4"
        found.setdefault(cause, []).append(path)
    return found


def texture_photos_in(folder: Path) -> list[Path]:
    """The photos below a folder that Blender can read."""
    files = files_in(folder)
    unknown = [path for path in files if path.suffix.lower() in _UNKNOWN_TO_BLENDER]
    for cause, paths in (unreadable(files) | {"Blender needs these saved as JPEG or PNG": unknown}).items():
        tell_left_out(cause, paths)
    return [path for path in files if is_photo(path) and path not in unknown]


def tell_left_out(cause: str, paths: Iterable[object]) -> None:
    if names := tuple(map(str, paths)):
        _warn_once(cause, names)


@lru_cache(maxsize=64)  # A command lists a folder several times.
def _warn_once(cause: str, names: tuple[str, ...]) -> None:
    log.warning(f"{cause}. Left out: {first_few(names, 10)}")


def _is_text(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b"\0" not in file.read(4096)
