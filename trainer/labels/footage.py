"""Unlabelled footage, which may be videos, photos or a folder of both."""

from pathlib import Path

from ..data.folders import located, name_images
from ..data.media import find_media, media_files
from .labelled import images_to_learn_from


def find_footage(source: Path) -> tuple[list[Path], dict[str, Path]]:
    """The videos, and the photos by name, less any test split. A source with neither is refused."""
    media = find_media([source])
    wanted = set(media.photos)
    photos = name_images([p for p in media_files(source) if located(p) in wanted], source if source.is_dir() else None)
    return media.videos, photos and images_to_learn_from(source, photos)
