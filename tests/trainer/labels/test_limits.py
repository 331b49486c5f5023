"""Files beyond a limit, or made to blow up, are refused by name."""

import json
import struct
import zlib

import numpy as np
import pytest

from oysterforge.shared.errors import UserError
from oysterforge.trainer.data import limits
from oysterforge.trainer.data.images import read_image
from oysterforge.trainer.data.pixels import read_header
from oysterforge.trainer.labels.labelled import read_labelled

TRIANGLE = "0 .1 .1 .6 .1 .1 .6\n"
ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(12))


def files_with(objects, corners):
    """The same outlines in each format."""
    xs, ys = ([5 + 40 * (n % 3 == axis) for n in range(corners)] for axis in (1, 2))
    pairs = list(zip(xs, ys, strict=True))
    cvat = f'<polygon label="o" points="{";".join(f"{x},{y}" for x, y in pairs)}"/>'
    voc = f"<object><name>o</name><polygon>{''.join(f'<x>{x}</x><y>{y}</y>' for x, y in pairs)}</polygon></object>"
    via = {"shape_attributes": {"name": "polygon", "all_points_x": xs, "all_points_y": ys}}
    return {
        "a.txt": f"0 {' '.join(f'{x / 80} {y / 60}' for x, y in pairs)}\n" * objects,
        "coco.json": coco([{"segmentation": [np.ravel(pairs).tolist()]}] * objects),
        "a.json": json.dumps({"shapes": [{"label": "o", "points": pairs}] * objects}),
        "via.json": json.dumps({"a": {"filename": "a.jpg", "regions": [via] * objects}}),
        "cvat.xml": f'<annotations><image name="a.jpg">{cvat * objects}</image></annotations>',
        "a.xml": f"<annotation>{voc * objects}</annotation>",
    }


def coco(entries):
    lists = {"images": [{"id": 0, "file_name": "a.jpg"}], "categories": [{"id": 3, "name": "oyster"}]}
    return json.dumps(lists | {"annotations": [{"image_id": 0, "category_id": 3} | entry for entry in entries]})


def runs(counts, size=(60, 80)):
    return {"segmentation": {"size": size, "counts": counts}}


@pytest.mark.parametrize("name", files_with(1, 3))
def test_objects_and_corners_of_an_image(put, tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "MOST_OBJECTS", 4)
    monkeypatch.setattr(limits, "MOST_CORNERS", 20)
    put("a.jpg")
    put(name, files_with(4, 5)[name])
    assert len(read_labelled(tmp_path).samples[0].load_shapes()[0]) == 4
    for counts, cause in {(5, 3): "over 4 objects", (3, 7): "over 20 corners"}.items():
        put(name, files_with(*counts)[name])
        with pytest.raises(UserError, match=f"{name}.* is beyond the limit, with {cause}.*tiles"):
            read_labelled(tmp_path)


@pytest.mark.parametrize("folder", ["masks", "instances"])
def test_a_mask_of_noise(put, tmp_path, folder):
    mask = np.zeros((500, 500), np.uint16)
    mask[::2, ::2] = 255 if folder == "masks" else np.arange(250**2).reshape(250, 250)
    put("images/a.jpg", np.zeros((500, 500), np.uint8))
    put(f"{folder}/a.png", mask)
    with pytest.raises(UserError, match=r"a\.png is beyond the limit, with over 50,000 objects"):
        read_labelled(tmp_path)


def test_many_masks_as_large_as_their_image(put, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_MASK_PIXELS", 10_000)
    put("a.jpg")
    put("x.json", coco([runs([0, 4800])] * 3))
    with pytest.raises(UserError, match=r"x\.json is beyond the limit, with over 10,000 pixels"):
        read_labelled(tmp_path)


@pytest.mark.parametrize("name", ["a.txt", "x.json", "x.xml", "classes.txt", "data.yaml", "via.csv"])
def test_a_huge_file_is_not_read(put, tmp_path, monkeypatch, name):
    for limit in ("LARGEST_FILE", "LARGEST_LIST"):
        monkeypatch.setattr(limits, limit, limits.MEGABYTE)
    put("a.jpg")
    put("a.txt", TRIANGLE)
    put(name, "names: shape_attributes".ljust(2 * limits.MEGABYTE))
    with pytest.raises(UserError, match=f"{name} holds 2 MB, and the limit for its kind is 1 MB. Split it"):
        read_labelled(tmp_path)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.xml", f'<!DOCTYPE a [<!ENTITY e0 "xx">{ENTITIES}]><annotation>&e12;</annotation>', "amplification"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY e SYSTEM "a.txt">]><annotation>&e;</annotation>', "undefined entity"),
        ("data.yaml", f"{ALIASES}names: [*a12]", "a class is a list"),
        ("data.yaml", "names: " + "[" * 2000, "nested too deeply"),
        ("data.yaml", "names: {0: a, 9999999999: b}", "numbered from 0 to 100,000"),
        ("x.json", "[" * 10**5, "nested too deeply"),
        ("classes.txt", "x" * 1001, "over 1,000 characters"),
        ("x.json", coco([runs("0", [10**5, 10**5])]), "beyond the limit"),
        ("x.json", coco([runs("55")]), "do not add up"),
        ("x.json", coco([runs("o" * 99 + "0")]), "do not add up"),
        ("x.json", coco([runs([-5, 4805])]), "do not add up"),
        ("x.json", coco([runs([2**62] * 4 + [4800])]), "do not add up"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_would_blow_up(put, tmp_path, name, text, message):
    put("a.jpg")
    if "annotations" not in text:
        put("a.txt", TRIANGLE)
    put(name, text)
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read_labelled(tmp_path)


def test_other_yaml_is_passed_over(put, tmp_path):
    put("a.jpg")
    put("a.txt", TRIANGLE)
    put("camera.yaml", "%YAML:1.0\nmatrix: !!opencv-matrix\n  rows: 3")
    put("data.yaml", f"{ALIASES}train: [*a12]\nval: {'x' * 999}\nnames: [spat]")
    assert read_labelled(tmp_path).classes == ["spat"]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [12_000, 13_000, 60_000])
def test_a_huge_picture_is_refused_by_its_header(put, side):
    png = put("a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    path = put("a.png", png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    if side == 12_000:
        assert read_header(path)[0] == (side, side)
    else:
        with pytest.raises(UserError, match=r"a\.png has over 150 megapixels\. Cut it"):
            read_image(path)
