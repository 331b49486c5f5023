import subprocess
import sys
import unicodedata

import cv2
import numpy as np
import pillow_heif
import pytest
import torch
from PIL import Image, ImageOps

from oysterforge.shared.errors import UserError
from oysterforge.trainer.data import limits, pixels
from oysterforge.trainer.data.images import as_rgb, find_images, read_image, write_image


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
    with Image.open(path) as picture:
        assert np.array_equal(as_rgb(picture), upright)
    assert np.abs(read_image(path, upright=False).astype(int) - texture()).mean() < 4
    assert pixels.read_header(path, upright=False)[0] == (60, 80)


@pytest.mark.parametrize("name", ["a.HEIC", "really-heic.jpg", "a.avif"])
@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_the_photos_of_phones(tmp_path, texture, name, orientation):
    exif, path = Image.Exif(), tmp_path / name
    exif[274] = orientation
    picture = Image.fromarray(texture(64, 96))
    if name.endswith("avif"):
        picture.save(path, exif=exif, quality=95)
    else:
        pillow_heif.from_pillow(picture).save(path, exif=exif.tobytes(), quality=95)
    for upright, expected in ((True, pixels.turn(texture(64, 96), orientation)), (False, texture(64, 96))):
        assert np.abs(read_image(str(path), upright=upright).astype(int) - expected).mean() < 3
        assert pixels.read_header(path, upright)[0] == expected.shape[:2]


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_fewer_bits_in_a_sixteen_bit_file(put, texture, suffix, channels, bits):
    expected = texture() if channels > 1 else texture()[..., [1, 1, 1]]
    levels = (expected / 255 * (2**bits - 1)).round().astype(np.uint16)[..., ::-1]
    levels = np.dstack([levels, np.full((60, 80), 65535, np.uint16)])[..., :channels]
    path = put(f"a{suffix}", cv2.imencode(suffix, levels)[1].tobytes())
    assert np.array_equal(read_image(path), expected)
    with Image.open(path) as picture:
        assert np.array_equal(as_rgb(picture), expected)


@pytest.mark.parametrize(
    "dress",
    [
        lambda rgb: rgb,
        lambda rgb: rgb / 255,
        lambda rgb: rgb.astype(np.float32),
        lambda rgb: rgb.astype(np.int64),
        lambda rgb: rgb.astype(np.uint16) * 257,
        lambda rgb: rgb.transpose(2, 0, 1),
        lambda rgb: np.dstack([rgb / 255, np.ones(rgb.shape[:2])]),
        lambda rgb: Image.fromarray(rgb).convert("RGBA"),
        lambda rgb: torch.from_numpy(rgb),
        lambda rgb: (torch.from_numpy(rgb).permute(2, 0, 1) / 255).requires_grad_(),
        lambda rgb: torch.from_numpy(rgb).permute(2, 0, 1).bfloat16(),
    ],
)
@pytest.mark.parametrize("dimming", [1, 8])
def test_a_picture_in_memory_gives_the_same_pixels_in_any_form(texture, dress, dimming):
    rgb = texture() // dimming
    assert np.array_equal(as_rgb(dress(rgb)), rgb) and as_rgb(dress(rgb)).dtype == np.uint8
    assert np.array_equal(as_rgb(rgb[None, ..., 0]), rgb[..., [0, 0, 0]])


@pytest.mark.parametrize(
    ("dress", "cause"),
    [
        (lambda rgb: (rgb / 255 - 0.45) / 0.22, "normalisation"),
        (lambda rgb: rgb / 127.5 - 1, "normalisation"),
        (lambda rgb: rgb / 60, "normalisation"),
        (lambda rgb: np.where(rgb > 150, np.nan, rgb), "NaN"),
        (lambda rgb: torch.from_numpy(rgb)[None], "one at a time"),
        (lambda rgb: rgb[:0], "shape"),
        (lambda rgb: np.dstack([rgb, rgb]), "shape"),
        (lambda rgb: [rgb, rgb], "A list is no picture"),
    ],
)
def test_what_is_no_picture_is_refused(texture, dress, cause):
    with pytest.raises(UserError, match=cause):
        as_rgb(dress(texture()))


def test_importing_leaves_pillow_as_it_was():
    state = "(Image.MAX_IMAGE_PIXELS, Image.registered_extensions().copy(), warnings.filters.copy())"
    program = (
        f"import warnings, cv2; from PIL import Image; before = {state}; "
        f"import oysterforge.trainer.data.images; assert before == {state}"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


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
