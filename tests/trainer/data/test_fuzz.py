"""A damaged photo or video is read as far as it goes, or refused by name. Nothing else may come of it."""

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from oysterforge.shared.errors import UserError
from oysterforge.trainer.data.images import read_image
from oysterforge.trainer.data.video import open_dives


def check_damaged_versions(path, read, count):
    whole, random = np.fromfile(path, np.uint8), np.random.default_rng(0)
    for number in range(count):
        damaged = whole[: random.integers(1, len(whole))].copy() if number % 3 == 0 else whole.copy()
        reach = len(damaged) if number % 3 == 1 else min(len(damaged), 200)  # Most structure is in the header.
        damaged[random.integers(reach, size=3)] = random.integers(256, size=3)
        damaged.tofile(path)
        try:
            pictures = read(path)
        except UserError as error:
            assert path.name in str(error)
        else:
            assert all(pixels.dtype == np.uint8 and pixels.shape[2] == 3 for pixels in pictures)


@pytest.mark.filterwarnings("ignore:::PIL")
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp", "a.heic", "16.png", "16.tif"])
def test_photos(name, put, texture, tmp_path):
    picture, exif = Image.fromarray(texture()), Image.Exif()
    exif[0x0112] = 6
    if name.endswith("heic"):
        pillow_heif.from_pillow(picture).save(tmp_path / name)
    elif name.startswith("16"):
        cv2.imencode(name[2:], texture().astype(np.uint16) * 16)[1].tofile(tmp_path / name)
    else:
        put(name, picture, exif=exif)
    check_damaged_versions(tmp_path / name, lambda path: [read_image(path)], 30)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.h264"])
def test_videos(name, film, texture, tmp_path):
    def read(path):
        (dive,) = open_dives([path])
        return [frame.rgb() for frame in (*dive.frames(), *dive.frames_at([0.2, 1.1], keyframes=True))]

    check_damaged_versions(film(tmp_path / name, [texture(48, 64, seed) for seed in range(14)]), read, 30)
