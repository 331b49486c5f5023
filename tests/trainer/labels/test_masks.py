import cv2
import numpy as np
import pytest
from PIL import Image

from oysterforge.shared.dataset import DatasetFolder
from oysterforge.shared.errors import UserError
from oysterforge.shared.files import write_json
from oysterforge.trainer.data.images import find_images, write_image
from oysterforge.trainer.labels.labelled import read_labelled


def coloured(indices, *colours):
    return np.array(colours, np.uint8)[indices.astype(int)]


def indexed(indices, *colours):
    picture = Image.fromarray(indices.astype(np.uint8))
    picture.putpalette(np.resize(np.array(colours, np.uint8), (256, 3)).tobytes())
    return picture


def labels_in(folder, *classes):
    return read_labelled(folder, classes).samples[0].load_labels()


BINARY = {
    "0/1": lambda on: on.astype(np.uint8),
    "0/255": lambda on: on.astype(np.uint8) * 255,
    "1-bit": lambda on: on,
    "white": lambda on: coloured(on, (0, 0, 0), (255, 255, 255)),
    "red": lambda on: coloured(on, (0, 0, 0), (128, 0, 0)),
    "RGB 0/1": lambda on: coloured(on, (0, 0, 0), (1, 1, 1)),
    "white on clear": lambda on: coloured(on, (255, 255, 255, 0), (255, 255, 255, 255)),
    "black on clear": lambda on: coloured(on, (0, 0, 0, 0), (0, 0, 0, 255)),
    "palette": lambda on: indexed(on, (0, 0, 0), (128, 0, 0)),
    "palette with white first": lambda on: indexed(~on, (255, 255, 255), (0, 0, 0)),
    "palette with a coloured background": lambda on: indexed(on, (68, 1, 84), (253, 231, 37)),
    "16-bit 0/1": lambda on: on.astype(np.uint16),
    "16-bit 0/255": lambda on: on.astype(np.uint16) * 255,
    "16-bit 0/65535": lambda on: on.astype(np.uint16) * 65535,
}


@pytest.mark.parametrize("kind", BINARY)
def test_every_kind_of_mask_gives_the_same_oysters(put, tmp_path, two_oysters, kind):
    put("images/a.jpg")
    put("masks/a.png", BINARY[kind](two_oysters > 0))
    instances, ignore, _ = labels_in(tmp_path)
    assert instances.dtype == np.int32
    assert np.array_equal(instances, two_oysters)
    assert not ignore.any()


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_lossy_and_soft_edged_masks_are_black_and_white(put, tmp_path, two_oysters, name):
    put("images/a.jpg")
    put(f"masks/{name}", cv2.GaussianBlur((two_oysters > 0).astype(np.uint8) * 255, (0, 0), 0.7))
    instances, ignore, _ = labels_in(tmp_path)
    assert np.count_nonzero(instances != two_oysters) <= 8  # The corners.
    assert not ignore.any()


@pytest.mark.parametrize(
    "dress",
    [
        lambda levels: levels,
        lambda levels: levels.astype(np.uint16),
        lambda levels: levels.astype(np.uint16) * 257,
        lambda levels: indexed(levels, (0, 0, 0), (128, 0, 0)),
        lambda levels: coloured(levels.clip(0, 2), (0, 0, 0), (128, 0, 0), (224, 224, 192)),
        lambda levels: np.dstack([levels] * 3),
    ],
)
def test_a_255_border_is_ignored_even_where_a_mask_has_nothing_else(put, tmp_path, two_oysters, dress):
    oysters = (two_oysters > 0).astype(np.uint8)
    border = cv2.dilate(oysters, np.ones((5, 5))) > oysters
    for name, levels in {"a": oysters + border * np.uint8(255), "b": border * np.uint8(255)}.items():
        put(f"images/{name}.jpg")
        put(f"masks/{name}.png", dress(levels))
    first, second = (sample.load_labels() for sample in read_labelled(tmp_path).samples)
    assert np.array_equal(first.instances, two_oysters)
    assert np.array_equal(first.ignore, border)
    assert not second.instances.any()
    assert np.array_equal(second.ignore, border)


@pytest.mark.parametrize(
    ("photo", "mask"),
    [
        ("a.b.jpg", "a.b.png"),
        ("a.b.png", "a.b_mask.png"),
        ("JPEGImages/a.jpg", "SegmentationClass/a.png"),
        ("train_images/a.jpg", "train_masks/a.jpg.png"),
        ("images/train/a.jpg", "annotations/train/A.PNG"),
        ("a.jpg", "masks/a.png"),
        ("raw/e\u0301.jpg", "Ground Truth/\u00e9.png"),
    ],
)
def test_layouts(put, tmp_path, two_oysters, photo, mask):
    put(photo)
    put(mask, (two_oysters > 0).astype(np.uint8) * 255)
    assert np.array_equal(labels_in(tmp_path).instances, two_oysters)


@pytest.mark.parametrize(("folder", "depth"), [("instances", np.uint8), ("instances", np.uint16), ("masks", np.uint16)])
def test_instance_maps_keep_touching_and_split_oysters(put, tmp_path, two_oysters, folder, depth):
    two_oysters[10:30, 20:25] = 7
    put("images/a.jpg")
    put(f"{folder}/a.png", two_oysters.astype(depth))
    assert np.array_equal(labels_in(tmp_path).instances, two_oysters)


@pytest.mark.parametrize(("levels", "listed"), [((0, 1, 2), "1, 2"), ((0, 128, 255), "128, 255")])
def test_several_values_are_classes_to_pick_from(put, tmp_path, two_oysters, levels, listed):
    put("images/a.jpg")
    put("masks/a.png", coloured(two_oysters, *levels))
    with pytest.raises(UserError, match=f"2 classes: {listed}.*--classes"):
        read_labelled(tmp_path)
    assert np.array_equal(labels_in(tmp_path, str(levels[2])).instances > 0, two_oysters == 2)


def test_a_part_with_only_another_value_is_not_taken_for_the_picked_one(put, tmp_path, two_oysters):
    put("images/a.jpg")
    put("masks/a.png", (two_oysters > 0).astype(np.uint8))
    assert np.array_equal(labels_in(tmp_path, "1").instances, two_oysters)
    with pytest.raises(UserError, match="other values than the 1"):
        read_labelled(tmp_path, ["2"])


def test_a_rare_second_value_is_not_taken_for_oysters(put, tmp_path, two_oysters):
    for index in range(64):
        put(f"images/{index}.jpg")
        put(f"masks/{index}.png", (two_oysters > 0).astype(np.uint8) * (2 if index == 1 else 1))
    with pytest.raises(UserError, match=r"1\.png holds values that name no class: 2"):
        read_labelled(tmp_path).samples[1].load_labels()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("_classes.csv", "Pixel Value, Class\n0, background\n1, rock\n2, huître"),
        ("_classes.csv", "\ufeffsep=;\r\nPixel Value;Class;\r\n0;background;\r\n;;\r\n1;rock;\r\n2;huître;\r\n"),
        ("class_names.txt", "_background_\nrock\nhuître\n"),
        ("labelmap.txt", "# label:color_rgb:parts:actions\r\nbackground:0,0,0::\r\nrock:9,0,0::\r\nhuître:0,9,0::"),
    ],
)
def test_legends_name_the_classes(put, tmp_path, two_oysters, name, text):
    put("images/a.jpg")
    put("masks/a.png", two_oysters)
    put(name, text)
    assert np.array_equal(labels_in(tmp_path, "huître").instances > 0, two_oysters == 2)


@pytest.mark.parametrize("drawn_upright", [True, False])
def test_a_mask_follows_its_turned_photo(put, tmp_path, two_oysters, drawn_upright):
    exif = Image.Exif()
    exif[274] = 6
    put("images/a.jpg", exif=exif)
    upright = np.rot90(two_oysters, -1).copy()
    put("instances/a.png", upright if drawn_upright else two_oysters)
    assert np.array_equal(labels_in(tmp_path).instances, upright)


def test_a_mask_of_another_size_is_named(put, tmp_path, two_oysters):
    put("images/a.jpg")
    put("masks/a.png", two_oysters[:30] > 0)
    with pytest.raises(UserError, match=r"a\.png is for an image of 80 x 30, but .*a\.jpg is 80 x 60"):
        read_labelled(tmp_path)


def test_a_dataset_folder_gives_its_finished_frames_with_their_ids(tmp_path, texture, two_oysters):
    dataset = DatasetFolder(tmp_path)
    ids = np.array([0, 255, 40_000])[two_oysters]
    dataset.format.write(dataset.record, {})
    write_image(dataset.contact_sheet, texture())
    for name in ("000000", "000001"):
        write_image(dataset.image(name), texture())
        write_image(dataset.instances(name), ids)
    write_json(dataset.frame("000000"), {})
    assert list(find_images(tmp_path)) == ["000000"]
    (sample,) = read_labelled(tmp_path).samples
    assert np.array_equal(sample.load_labels().instances, ids)
    assert np.array_equal(labels_in(tmp_path / "images").instances, ids)
