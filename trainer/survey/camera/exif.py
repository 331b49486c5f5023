"""Where and when a photo was taken."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image

from ....shared.errors import UserError
from ...data.pixels import opened

_GPS = ExifTags.GPS
_ANGLES = (_GPS.GPSLatitude, _GPS.GPSLatitudeRef, 90), (_GPS.GPSLongitude, _GPS.GPSLongitudeRef, 180)


def position_of(path: Path) -> tuple[float, float] | None:
    """Latitude and longitude. A camera that had no fix writes none, or zeros."""
    tags, angles = _tags(path, ExifTags.IFD.GPSInfo), []
    for angle, hemisphere, most in _ANGLES:
        parts = tags.get(angle) if isinstance(tags.get(angle), tuple) else ()
        degrees = sum(float(part) / 60**place for place, part in enumerate(parts or ()))
        if not 0 < degrees <= most:
            return None
        angles.append(round(-degrees if tags.get(hemisphere) in ("S", "W") else degrees, 8))
    return angles[0], angles[1]


def seconds_from_first(paths: Sequence[Path]) -> list[float]:
    times = []
    for path in paths:
        taken = _tags(path, ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
        try:
            times.append(datetime.strptime(str(taken)[:19], "%Y:%m:%d %H:%M:%S"))
        except ValueError:
            raise UserError(f"{path} does not say when it was taken. Give the log a 'photo' column.") from None
    return [(time - times[0]).total_seconds() for time in times]


def _tags(path: Path, directory: int) -> dict[int, Any]:
    with opened(path) as picture:
        return Image.Image.getexif(picture).get_ifd(directory)  # A PNG's own would decode every pixel.
