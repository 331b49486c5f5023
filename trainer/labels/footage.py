"""Unlabelled footage, which may be videos, photos or a folder of both."""

from pathlib import Path

from ..data.folders import holds_photos
from ..data.video import find_videos
from .labelled import images_to_learn_from


def find_footage(source: Path) -> tuple[list[Path], dict[str, Path]]:
    """The videos, and the photos by name, less any test split. A source with neither is refused."""
    videos = find_videos(source)
    if videos and not holds_photos(source):
        return videos, {}
    return videos, images_to_learn_from(source)
