import unicodedata

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from oysterforge.shared.errors import UserError
from oysterforge.trainer.data import limits, pixels
from oysterforge.trainer.data.images import find_images, read_image, write_image


@pytest.mark.parametrize("suffix", [".JPG", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_applied(put, texture, orientation, suffix):
    exif = Image.Exif()
    exif[274] = orientation
    path = put(f"a{suffix}", texture(), exif=exif)
    with Image.open(path) as picture:
        upright = np.asarray(ImageOps.exif_transpose(picture))
    assert upright.shape[:2] == ((80, 60) if orientation > 4 else (60, 80))
    assert np.array_equal(read_image(path), upright)
    assert pixels.read_header(path)[0] == upright.shape[:2]


@pytest.mark.parametrize(
    ("name", "dress"),
    [
        ("grey.png", lambda grey: grey),
        ("grey-alpha.png", lambda grey: np.dstack([grey, np.full_like(grey, 255)])),
        ("alpha.png", lambda grey: np.dstack([grey, grey, grey, np.full_like(grey, 200)])),
        ("deep.png", lambda grey: grey.astype(np.uint16) * 257),
        ("deep.tif", lambda grey: grey.astype(np.uint16) * 257),
        ("float.tif", lambda grey: grey.astype(np.float32) / 255),
        ("palette.png", lambda grey: Image.fromarray(grey).convert("P")),
        ("cmyk.tif", lambda grey: Image.fromarray(grey).convert("CMYK")),
        ("deep-colour.png", lambda g: cv2.imencode(".png", np.dstack([g] * 3).astype(np.uint16) * 257)[1].tobytes()),
    ],
)
def test_every_kind_of_photo_gives_the_same_pixels(put, texture, name, dress):
    grey = texture(275, 409)[..., 1]
    image = read_image(put(name, dress(grey)))
    assert image.dtype == np.uint8
    assert np.array_equal(image, np.dstack([grey] * 3))


def test_a_damaged_or_huge_photo_is_named(put, monkeypatch):
    whole = put("whole.jpg")
    with pytest.raises(UserError, match=r"half\.jpg cannot be read"):
        read_image(put("half.jpg", whole.read_bytes()[:900]))
    monkeypatch.setattr(limits, "MOST_PIXELS", 1000)
    with pytest.raises(UserError, match=r"whole\.jpg has over"):
        read_image(whole)


def test_wide_ids_are_written_as_16_bits_and_never_wrapped(tmp_path):
    ids = np.array([[0, 255, 256, 65535]], np.int32)
    write_image(tmp_path / "牡蠣" / "ids.png", ids)
    assert np.array_equal(Image.open(tmp_path / "牡蠣" / "ids.png"), ids)
    with pytest.raises(ValueError, match="65535"):
        write_image(tmp_path / "more.png", ids + 1)


def test_names_are_unique_and_system_files_and_masks_are_no_photos(put, tmp_path, two_oysters):
    for name in ["dive 1/a.JPG", "dive 2/a.jpg", "huître.v1.2.jpeg", "牡蠣.png", "twin.jpg", "twin.png", "b/c.jpg"]:
        put(name)
    for name in [".DS_Store", "._twin.jpg", "Thumbs.db", "__MACOSX/twin.jpg"]:
        put(name, b"junk")
    for name in ["masks/a.png", "b/c.png", "dive 2/a_mask.png", "train_labels/a.png"]:
        put(name, two_oysters)
    assert set(find_images(tmp_path)) == {"dive 1/a", "dive 2/a", "huître.v1.2", "牡蠣", "twin_jpg", "twin_png", "b/c"}


@pytest.mark.parametrize("folder", ["instance_segmentation", "Mask_RCNN", "annotations", "depth 5m"])
def test_photos_are_found_whatever_their_folder_is_called(put, tmp_path, folder):
    put(f"{folder}/a.jpg")
    assert list(find_images(tmp_path)) == [f"{folder}/a"]


def test_a_photo_of_a_quadrats_label_is_no_mask(put, tmp_path):
    put("q1.jpg")
    put("q1_label.jpg")
    assert list(find_images(tmp_path)) == ["q1", "q1_label"]


def test_a_list_as_windows_writes_it(put):
    photos = [put("images/a b.jpg"), put(unicodedata.normalize("NFC", "images/é.jpg")), put("images/#1.jpg")]
    listing = put("list.txt", f'\ufeffimages\\a b.jpg \r\n\r\n"{photos[1]}"\r\n# a note\r\n.\\images\\#1.jpg')
    assert find_images(listing) == dict(zip(["a b", "é", "#1"], photos, strict=True))


def test_sources_without_photos_are_refused(put, tmp_path):
    with pytest.raises(UserError, match="does not exist"):
        find_images(tmp_path / "nowhere")
    with pytest.raises(UserError, match="holds no photos"):
        find_images(tmp_path)
    with pytest.raises(UserError, match=r"lists 'gone\.jpg'"):
        find_images(put("list.txt", "gone.jpg"))
