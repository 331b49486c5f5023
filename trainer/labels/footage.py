"""Unlabelled footage, which may be videos, photos or a folder of both."""

from pathlib import Path

from ..data.folders import located
from ..data.media import find_media
from .labelled import images_to_learn_from


def find_footage(source: Path) -> tuple[list[Path], dict[str, Path]]:
    """The videos, and the photos by name, less any test split. A source with neither is refused."""
    media = find_media([source])
    photos = set(media.photos)
    allowed = images_to_learn_from(source) if photos else {}
    return media.videos, {name: path for name, path in allowed.items() if located(path) in photos}
