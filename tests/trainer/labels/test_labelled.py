import base64
import json
import pickle

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as rle

from oysterforge.shared.errors import UserError
from oysterforge.trainer.labels.labelled import open_labelled, read_labelled

# Corners at pixel centres, which fill rows 10 to 29 and columns 10 to 39. Four alone would be a box.
CORNERS = [[10.5, 10.5], [20.5, 10.5], [39.5, 10.5], [39.5, 29.5], [10.5, 29.5]]
FLAT = np.ravel(CORNERS).tolist()
PIXELS = np.zeros((60, 80), bool)
PIXELS[10:30, 10:40] = True
YOLO = "0 " + " ".join(map(str, (np.array(CORNERS) / (80, 60)).flat))
VIA_SHAPE = {"name": "polygon", "all_points_x": FLAT[::2], "all_points_y": FLAT[1::2]}
RUNS = [10 * 60 + 10, *[20, 40] * 29, 20, 30 + 40 * 60]


def coco(*entries, name="a.jpg", height=60, width=80):
    return json.dumps(
        {
            "images": [{"id": 0, "file_name": name, "height": height, "width": width}],
            "categories": [{"id": 3, "name": "oyster"}],
            "annotations": [{"image_id": 0, "category_id": 3} | entry for entry in entries],
        }
    )


def labelme(*shapes, **fields):
    shapes = [{"label": "oyster", "points": CORNERS} | shape for shape in shapes]
    return json.dumps({"shapes": shapes, "imagePath": "..\\old\\other.jpg"} | fields)


def via(*attributes, shape=VIA_SHAPE):
    regions = [{"shape_attributes": shape, "region_attributes": given} for given in attributes]
    return json.dumps({"a.jpg1": {"filename": "a.jpg", "size": 1, "regions": regions}})


def cvat(shapes):
    return f'<annotations><image name="a.jpg" width="80" height="60">{shapes}</image></annotations>'


def only_labels(source, *classes):
    (sample,) = read_labelled(source, classes).samples
    return pickle.loads(pickle.dumps(sample)).load_labels()


CVAT_POINTS = ";".join(f"{x},{y}" for x, y in CORNERS)
VOC_POINTS = "".join(f"<x{n}>{x + 1}</x{n}><y{n}>{y + 1}</y{n}>" for n, (x, y) in enumerate(CORNERS, 1))
SHEET_SHAPE = json.dumps(VIA_SHAPE).replace('"', '""')
COMPRESSED = rle.encode(np.asfortranarray(PIXELS, np.uint8))["counts"].decode()
FILES = {
    "YOLO": ("labels/a.txt", YOLO + "\n"),
    "YOLO with a confidence": ("images/a.txt", YOLO + " 0.87\n\n"),
    "COCO polygon": ("annotations/instances.json", coco({"segmentation": [FLAT]}, name="C:\\Users\\Zoë\\a.JPG")),
    "COCO runs": ("x.json", coco({"segmentation": {"size": [60, 80], "counts": RUNS}, "area": 600})),
    "COCO compressed": ("x.json", coco({"segmentation": {"size": [60, 80], "counts": COMPRESSED}})),
    "COCO numbers as text": ("x.json", coco({"segmentation": {"size": ["60", "80"], "counts": [*map(str, RUNS)]}})),
    "LabelMe": ("images/a.json", labelme({})),
    "LabelMe from a script": ("images/a.json", labelme({"shape_type": "Polygon "})),
    "VIA": ("via.json", via({})),
    "VIA polyline": ("via.json", via({"class": "huître"}, shape=VIA_SHAPE | {"name": "polyline"})),
    "VIA sheet": ("via.csv", f'filename,region_shape_attributes,region_attributes\na.jpg,"{SHEET_SHAPE}",{{}}\n'),
    "VIA sheet from Excel": (
        "v.csv",
        f'filename;region_shape_attributes;region_attributes\na.jpg;"{SHEET_SHAPE}";\n;;',
    ),
    "CVAT polygon": ("annotations.xml", cvat(f'<polygon label="oyster" points="{CVAT_POINTS}"/>')),
    "CVAT mask": ("x.xml", cvat('<mask label="o" rle="0, 600" left="10" top="10" width="30" height="20"/>')),
    "VOC polygon": (
        "a.xml",
        f"<annotation><object><name>o</name><polygon>{VOC_POINTS}</polygon></object></annotation>",
    ),
}


@pytest.mark.parametrize("from_windows", [False, True])
@pytest.mark.parametrize("kind", FILES)
def test_every_format_gives_the_same_oyster(put, tmp_path, capsys, kind, from_windows):
    name, text = FILES[kind]
    put("images/a.jpg")
    put("images/._a.jpg", b"junk")
    put("README.txt", "Dive 3, 2024")
    put("telemetry.csv", "Tiefe;°C\n1;2".encode("cp1252"))
    put(name, "\ufeff" + text.replace("\n", "\r\n") if from_windows else text)
    for source in (tmp_path, tmp_path / "images", tmp_path / "images/a.jpg", put("some.txt", "images\\a.jpg")):
        instances, ignore, classes = only_labels(source)
        assert list(classes) == [1]
        assert np.array_equal(instances, PIXELS)
        assert not ignore.any()
    assert not capsys.readouterr().err


@pytest.mark.parametrize("kind", ["COCO polygon", "LabelMe", "VIA sheet", "CVAT mask"])
def test_a_label_file_is_a_source(put, kind):
    put("images/a.jpg")
    assert np.array_equal(only_labels(put(*FILES[kind])).instances, PIXELS)


@pytest.mark.parametrize("seed", range(5))
def test_yolo_polygons_are_filled_to_a_sixteenth_of_a_pixel_with_the_smaller_on_top(put, tmp_path, texture, seed):
    rng = np.random.default_rng(seed)
    outlines = [rng.uniform(-0.02, 1.02, (rng.integers(3, 9), 2)) for _ in range(12)]
    put("a.jpg", texture(275, 409))
    put("a.txt", "\n".join("0 " + " ".join(map(str, outline.flat)) for outline in outlines))
    expected = np.zeros((275, 409), np.int32)
    scaled = sorted((np.float32(outline * (409, 275)) for outline in outlines), key=lambda o: -cv2.contourArea(o))
    for number, outline in enumerate(scaled, 1):
        cv2.fillPoly(expected, [np.int32(np.rint(outline * 16 - 8))], number, shift=4)
    assert np.array_equal(only_labels(tmp_path).instances, expected)


@pytest.mark.parametrize("layout", ["{split}/{kind}", "{kind}/{split}", "{split}_{kind}"])
def test_splits_and_repeated_names(put, tmp_path, layout):
    for split, text in {"Train": YOLO, "val": "", "test": f"{YOLO}\n{YOLO}"}.items():
        put(layout.format(split=split, kind="images") + "/a.jpg")
        put(layout.format(split=split, kind="labels") + "/a.txt", text)
    counts = {
        split: [len(s.load_shapes()[0]) for s in group] for split, group in read_labelled(tmp_path).splits.items()
    }
    assert counts == {"train": [1], "valid": [0], "test": [2]}
    part = read_labelled(tmp_path / layout.format(split="test", kind="images"))
    assert [(sample.name, len(sample.load_shapes()[0])) for sample in part.samples] == [("a", 2)]
    assert not part.splits


def test_splits_given_as_lists_and_as_folders_of_any_name(put, tmp_path):
    for name in ["a", "b", "held out/c"]:
        put(f"images/{name}.jpg")
        put(f"labels/{name}.txt", YOLO)
    put("one.txt", "./images/a.jpg")
    put("two.txt", "images\\b.jpg")
    data = read_labelled(
        put(
            "data.yaml",
            "\ufefftrain: one.txt\r\nval: two.txt\r\ntest: D:\\reef\\images\\held out\r\nnames:\r\n  0: no\r\n",
        )
    )
    assert {split: samples[0].name for split, samples in data.splits.items()} == {
        "train": "a",
        "valid": "b",
        "test": "held out/c",
    }
    assert data.classes == ["no"]


@pytest.mark.parametrize(("name", "text"), [("a.txt", YOLO), ("x.json", coco({"segmentation": [FLAT]}))])
def test_what_has_no_partner_is_named_and_borrows_none_from_another_dive(put, tmp_path, caplog, name, text):
    put("dive1/b.jpg")
    put("dive1/b.txt", "")
    put(f"dive1/{name}", text)
    put("dive2/a.jpg")
    assert [sample.name for sample in read_labelled(tmp_path).samples] == ["dive1/b"]
    told = caplog.text
    assert str(tmp_path / "dive1" / name) in told
    assert str(tmp_path / "dive2" / "a.jpg") in told


def test_coco_paths_tell_subfolders_apart(put, tmp_path):
    put("images/dive1/a.jpg")
    put("images/dive2/a.jpg")
    put("x.json", coco({"segmentation": [FLAT]}, name="dive2\\a.jpg"))
    assert [sample.name for sample in read_labelled(tmp_path).samples] == ["dive2/a"]
    put("x.json", coco())
    assert any("several images" in heading for heading in open_labelled(tmp_path).problems.warnings)


def test_the_user_picks_among_classes_even_if_a_part_shows_only_one(put, tmp_path):
    put("test/images/a.jpg")
    put("test/labels/a.txt", YOLO)
    put("data.yaml", "names: [rock, live oyster]")
    with pytest.raises(UserError, match=r"2 classes: rock, live oyster.*--classes"):
        read_labelled(tmp_path / "test")
    with pytest.raises(UserError, match="Did you mean 'live oyster'"):
        read_labelled(tmp_path, ["live oister"])
    assert not only_labels(tmp_path, "live oyster").instances.any()
    assert np.array_equal(only_labels(tmp_path, "live oyster,rock").instances, PIXELS)


def test_boxes_are_never_masks(put, tmp_path, caplog):
    box = "0 0.75 0.75 0.25 0.5"
    put("a.jpg")
    put("a.txt", box)
    with pytest.raises(UserError, match="only boxes"):
        read_labelled(tmp_path)
    put("a.txt", f"{box}\n{YOLO}")
    instances, ignore, _ = only_labels(tmp_path)
    assert np.array_equal(instances, PIXELS)
    assert ignore[30:, 50:70].all()
    assert ignore.sum() == 600
    assert "are not masks" in caplog.text


def test_blank_masks_do_not_pass_boxes_off_as_outlines(put, tmp_path):
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    put("JPEGImages/a.jpg")
    put("Annotations/a.xml", f"<annotation><object><name>oyster</name>{box}</object></annotation>")
    put("SegmentationClass/a.png", np.zeros((60, 80), np.uint8))
    with pytest.raises(UserError, match="only boxes"):
        read_labelled(tmp_path)


def test_looking_for_labels_above_a_folder_reads_no_strangers(put, tmp_path):
    put("photos/dive/a.jpg")
    put("taxes/2020.json", "{not json")
    with pytest.raises(UserError, match="holds no labelled image"):
        read_labelled(tmp_path / "photos/dive")


def test_labelme_groups_ignore_regions_and_embedded_image(put, tmp_path, texture):
    def shifted(right, down):
        return {"points": (np.array(CORNERS) + np.array([right, down])).tolist()}

    photo = put("elsewhere/a.png", texture())
    shapes = [{"group_id": 0}, shifted(35, 0) | {"group_id": 0}, shifted(0, 25) | {"label": "__ignore__"}]
    put("data/a.json", labelme(*shapes, shifted(35, 25), imageData=base64.b64encode(photo.read_bytes()).decode()))
    (sample,) = read_labelled(tmp_path / "data").samples
    instances, ignore, _ = sample.load_labels()
    assert np.bincount(instances.ravel())[1:].tolist() == [1200, 600]
    assert np.array_equal(ignore, np.roll(PIXELS, 25, axis=0))
    assert np.array_equal(sample.load_image(), texture())


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_outlines_drawn_on_a_sideways_photo_turn_with_it(put, tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    put("a.png", np.dstack([PIXELS * np.uint8(255)] * 3), exif=exif)
    put("x.json", coco({"segmentation": [FLAT]}, name="a.png"))
    (sample,) = read_labelled(tmp_path).samples
    assert np.array_equal(sample.load_labels().instances, sample.load_image()[..., 0] > 0)


def test_via_attributes_that_tell_kinds_apart_make_classes(put, tmp_path):
    put("a.jpg")
    put("via.json", via(*({"id": str(n), "Species": "oyster", "state": ["live", "dead"][n % 2]} for n in range(4))))
    assert open_labelled(tmp_path).classes == ["oyster/dead", "oyster/live"]


def test_a_class_is_one_class_however_it_was_typed(put, tmp_path):
    put("a.jpg")
    put("a.json", labelme(*({"label": name} for name in ["hu\u00eetre creuse", "hui\u0302tre\u00a0creuse\n"])))
    assert read_labelled(tmp_path, ["hui\u0302tre creuse"]).classes == ["huître creuse"]


def test_cvat_tracks(put, tmp_path):
    put("images/frame_000007.PNG")
    shapes = (f'<polygon frame="{frame}" outside="{frame - 7}" points="{CVAT_POINTS}"/>' for frame in (7, 8))
    put("annotations.xml", f'<annotations><track id="0" label="oyster">{"".join(shapes)}</track></annotations>')
    assert np.array_equal(only_labels(tmp_path).instances, PIXELS)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", YOLO.replace(".", ","), r"a\.txt, line 1"),
        ("a.txt", f"{YOLO}\noyster 0 0 1 1 0 1", r"a\.txt, line 2"),
        ("a.txt", "0 10 10 40 10 40 30", "fractions"),
        ("a.txt", "0 nan 0 1 1 0 1", "impossible"),
        ("a.txt", YOLO.encode("utf-16"), "as UTF-8"),
        ("x.json", coco()[:-9], r"x\.json is not valid JSON"),
        ("x.json", coco({"category_id": 9}), "category 9"),
        ("x.json", coco({"segmentation": {"size": [60, 80], "counts": [5, 5]}}), "do not add up"),
        ("x.json", coco({"segmentation": {"size": [10**6, 10**6], "counts": "0"}}), "beyond the limit"),
        ("x.json", coco({"segmentation": [FLAT]}, height=120, width=160), "for an image of 160 x 120"),
        ("a.json", labelme({"points": [[1, 2, 3]]}), r"a\.json is not valid LabelMe"),
        ("a.json", labelme({"shape_type": "blob"}), "'blob' is no shape_type"),
        ("via.json", via({}, shape={"name": "blob"}), r"at a\.jpg, is not valid VIA: 'blob' is no shape"),
        ("a.json", labelme({"label": None}), "a class has no name"),
        ("a.xml", "<annotation><object>", r"a\.xml is not valid XML"),
        ("a.xml", "<annotation><object><name>o</name></object></annotation>", "no <bndbox/xmin>"),
    ],
)
def test_a_malformed_file_is_named_with_its_cause(put, tmp_path, name, text, message):
    put("a.jpg")
    put(name, text)
    with pytest.raises(UserError, match=message):
        read_labelled(tmp_path)


@pytest.mark.parametrize(("file", "written"), [("{}/x.json", "images/a.jpg"), ("{}.json", "a.jpg")])
def test_a_name_that_every_dive_has_goes_to_its_own(put, tmp_path, file, written):
    for oysters, dive in enumerate(["dive1", "dive2", "dive2/deep"], 1):
        put(f"{dive}/images/a.jpg")
        put(file.format(dive), coco(*[{"segmentation": [FLAT]}] * oysters, name=written.format(dive)))
    counts = {sample.name: len(sample.load_shapes()[0]) for sample in read_labelled(tmp_path).samples}
    assert counts == {"dive1/a": 1, "dive2/a": 2, "dive2/deep/a": 3}
