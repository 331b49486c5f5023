"""What nobody labelled is not seabed: unopened frames, oysters without an outline, and a model's own guesses."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from oysterforge.shared.errors import UserError
from oysterforge.shared.files import read_json
from oysterforge.trainer.data.images import write_image
from oysterforge.trainer.data.pixels import Size
from oysterforge.trainer.labels.convert import convert
from oysterforge.trainer.labels.export import ExportedFrame
from oysterforge.trainer.labels.guesses import png_mark
from oysterforge.trainer.labels.labelled import open_labelled, read_labelled
from oysterforge.trainer.labels.review import write_guesses, write_reviewed
from oysterforge.trainer.labels.shapes import IGNORE, Box, Mark, Region, polygon

FLAT = [10, 10, 30, 12, 28, 30, 12, 26]
SURVEY_1 = Path(__file__).parents[2] / "fixtures/format-1/survey"


def names(samples):
    return sorted(sample.image.stem for sample in samples)


def coco_export(put, **bare):
    images = [{"id": n, "file_name": f"{name}.jpg"} | (bare if name == "b" else {}) for n, name in enumerate("abc")]
    entries = [{"id": 1, "image_id": 0, "category_id": 1, "segmentation": [FLAT]}]
    document = {"images": images, "annotations": entries, "categories": [{"id": 1, "name": "oyster"}]}
    put("in/labels.json", json.dumps(document))


def cvat_export(put, tag=""):
    shape = '<polygon label="oyster" points="10,10;30,12;28,30"/>'
    images = f'<image name="a.jpg">{shape}</image><image name="b.jpg">{tag}</image><image name="c.jpg"/>'
    labels = "<label><name>oyster</name></label><label><name>bare</name></label>"
    put("in/annotations.xml", f"<annotations><meta><job><labels>{labels}</labels></job></meta>{images}</annotations>")


def via_export(put, **bare):
    shape = {"name": "polygon", "all_points_x": FLAT[::2], "all_points_y": FLAT[1::2]}
    files = {name: {"filename": f"{name}.jpg", "regions": []} for name in "abc"}
    files["a"]["regions"], files["b"]["file_attributes"] = [{"shape_attributes": shape}], bare
    put("in/via.json", json.dumps(files))


def cvat_yolo_export(put):
    for name in "abc":
        put(f"in/obj_train_data/{name}.txt", "0 .1 .1 .4 .2 .3 .5" * (name == "a"))


def cvat_voc_export(put):
    shape = "<object><name>oyster</name><polygon><x1>9</x1><y1>9</y1><x2>30</x2><y2>9</y2><x3>9</x3><y3>30</y3>"
    for name in "abc":
        objects = f"{shape}</polygon></object>" * (name == "a")
        source = "<source><annotation>Unknown</annotation></source>"
        put(f"in/Annotations/{name}.xml", f"<annotation>{source}{objects}</annotation>")


def cvat_mask_export(put):
    put("in/labelmap.txt", "background:0,0,0::\noyster:9,0,0::")
    put("in/ImageSets/Segmentation/default.txt", "a\nb\nc")
    for name in "abc":
        put(f"in/SegmentationClass/{name}.png", np.pad(np.full((20, 20), name == "a", np.uint8), ((20, 20), (30, 30))))


EXPORTS = [coco_export, cvat_export, via_export, cvat_yolo_export, cvat_voc_export, cvat_mask_export]


@pytest.fixture
def photos(put, tmp_path):
    for name in "abc":
        put(f"in/{name}.jpg")
    return tmp_path / "in"


@pytest.mark.parametrize("export", EXPORTS)
def test_frames_that_an_export_merely_lists_are_named_and_left_out(put, photos, caplog, export):
    export(put)
    assert names(read_labelled(photos)) == ["a"]
    assert "b.jpg" in caplog.text and "c.jpg" in caplog.text
    put("in/bare.txt", "b.jpg")
    put("in/bare/sand.jpg")
    data = read_labelled(photos)
    assert (names(data), names(data.left_out)) == (["a", "b", "sand"], ["c"])
    assert [bool(sample.load_labels().instances.any()) for sample in data] == [True, False, False]


@pytest.mark.parametrize(
    "write",
    [
        lambda put: coco_export(put, bare=True),
        lambda put: cvat_export(put, '<tag label="bare"/>'),
        lambda put: via_export(put, Bare="yes"),
        lambda put: (coco_export(put), put("in/b.txt", "")),
        lambda put: (cvat_export(put), put("in/b.json", '{"shapes": []}')),
    ],
)
def test_a_frame_is_bare_by_a_tag_or_an_empty_file_of_its_own(put, photos, write):
    write(put)
    data = open_labelled(photos)
    assert (names(data), data.classes, len(data.problems.warnings)) == (["a", "b"], ["oyster"], 1)


@pytest.mark.parametrize("to", ["coco", "yolo", "voc"])
@pytest.mark.parametrize("export", [coco_export, cvat_export, cvat_yolo_export])
def test_converting_keeps_bare_frames_bare_and_makes_no_others(put, photos, tmp_path, export, to):
    export(put)
    put("in/bare.txt", "b.jpg")
    out = convert(photos, tmp_path / "out", to).out
    assert names(read_labelled(out)) == ["a", "b"]
    assert bool(list(out.rglob("c.*"))) == (export is coco_export and to == "coco")


def test_points_lines_and_boxes_are_ignored_and_offered_as_prompts(put, tmp_path, texture):
    outline = polygon("oyster", FLAT)
    line = Mark("oyster", (np.array([[60.0, 150], [140, 150]]),))
    prompts = [Box.between("oyster", [200, 10, 230, 30]), Mark.at("oyster", [100, 50, 200, 100]), line]
    write_reviewed(put("a.jpg", texture(200, 260)), [outline, *prompts])
    (sample,) = read_labelled(tmp_path)
    instances, ignore, _ = sample.load_labels()
    assert ignore[40:60, 90:110].all() and ignore[90:110, 190:210].all() and ignore[10:30, 200:230].all()
    assert ignore[130:170, 60:140].all() and ignore.mean() < 0.4
    assert [one.centre.tolist() for one in sample.load_prompts()] == [[215, 20], [100, 50], [200, 100], [100, 150]]
    outlined = pickle.loads(pickle.dumps(sample.with_shapes([outline]))).load_labels()
    assert np.array_equal(outlined.instances, instances) and not outlined.ignore.any()


def test_a_set_of_points_alone_has_no_background_and_serves_only_as_prompts(put, tmp_path):
    write_reviewed(put("a.jpg"), [Mark.at("oyster", [5, 5])])
    with pytest.raises(UserError, match="only boxes, points"):
        read_labelled(tmp_path)
    assert read_labelled(tmp_path, prompts=True)[0].load_labels().ignore.all()


def test_reviewed_labels_keep_their_states_ignored_regions_and_bare_frames(put, tmp_path, two_oysters):
    shapes = [Region("oyster", two_oysters == n, attributes={"state": s}) for n, s in ((1, "live"), (2, "box"))]
    write_reviewed(put("in/a.jpg"), [*shapes, Region(IGNORE, np.ones((5, 80), bool))])
    write_reviewed(put("in/b.jpg"), [])
    for source in (tmp_path / "in", convert(tmp_path / "in", tmp_path / "out", "coco").out):
        labels, bare = (sample.load_labels() for sample in read_labelled(source))
        assert np.array_equal(labels.instances, two_oysters)
        assert (labels.classes, labels.ignore.sum(), bare.instances.any()) == ({1: "live", 2: "box"}, 400, False)
        assert np.array_equal(read_labelled(source, ["box"])[0].load_labels().instances, two_oysters == 2)


@pytest.fixture(params=["today's", "0.3.0's"])
def guesses(request, put, tmp_path, two_oysters):
    """Three frames as a survey hands them out."""
    folder = tmp_path / "site/check"
    if request.param == "0.3.0's":
        return shutil.copytree(SURVEY_1, folder.parent) / "check"
    shapes = [Region("oyster", two_oysters == number) for number in (1, 2)]
    write_guesses(
        [ExportedFrame(put(f"site/check/dive-00h00m0{n}s000.jpg"), None, Size(60, 80), shapes) for n in range(3)]
    )
    return folder


def edit(file, change):
    change(document := read_json(file))
    file.write_text(json.dumps(document, indent=2))


@pytest.mark.parametrize("is_moved", [False, True])
def test_only_corrected_or_confirmed_guesses_are_learnt(guesses, tmp_path, is_moved):
    folder = shutil.copytree(guesses, tmp_path / "mine") if is_moved else guesses
    with pytest.raises(UserError, match="the model's own outlines"):
        read_labelled(folder)
    first, second, third = sorted(folder.glob("*.json"))
    edit(first, lambda document: document["shapes"].pop(0))
    edit(second, lambda document: document["flags"].update(reviewed=True))
    data = read_labelled(folder)
    assert (names(data), names(data.left_out)) == ([first.stem, second.stem], [third.stem])
    assert len(data.including("guesses")) == 3


def test_saving_guesses_again_does_not_correct_them(guesses):
    for file in guesses.glob("*.json"):
        edit(file, lambda document: document["shapes"].reverse())
    for source in (guesses, guesses.parent / "check-for-cvat.json"):
        assert not open_labelled(source).samples and len(open_labelled(source).left_out) == 3


def test_guesses_are_known_after_a_trip_through_cvat(guesses, tmp_path):
    document = read_json(guesses.parent / "check-for-cvat.json")
    document["images"] = [{key: image[key] for key in ("id", "file_name")} for image in document["images"]]
    document["annotations"] = [entry | {"attributes": {"occluded": False}} for entry in document["annotations"]]
    document["annotations"][0]["segmentation"][0][0] += 2.3
    export = shutil.copytree(guesses, tmp_path / "export", ignore=shutil.ignore_patterns("*.json"))
    (export / "instances_default.json").write_text(json.dumps(document))
    assert names(read_labelled(export)) == [Path(document["images"][0]["file_name"]).stem]


def test_predicted_masks_are_no_labels_until_they_are_painted_over(put, tmp_path, two_oysters):
    for name, mask in {"a": two_oysters > 0, "b": two_oysters == 1}.items():
        put(f"images/{name}.jpg")
        write_image(tmp_path / f"masks/{name}.png", mask, pnginfo=png_mark(two_oysters))
    assert names(read_labelled(tmp_path)) == ["b"]
