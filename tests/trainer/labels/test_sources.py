"""What must never be taken for the user's training data."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from oysterforge.shared.files import write_json, write_text
from oysterforge.trainer.data.images import find_images, write_image
from oysterforge.trainer.labels import formats
from oysterforge.trainer.labels.annotation import Annotation, Drawing, parsing
from oysterforge.trainer.labels.convert import convert
from oysterforge.trainer.labels.labelled import read_labelled
from oysterforge.trainer.labels.shapes import Outline, polygon


def photo(path, label=None):
    write_image(path, np.random.default_rng([*path.name.encode()]).integers(255, size=(20, 20, 3), dtype=np.uint8))
    if label:
        write_text(label, "0 0.1 0.1 0.9 0.1 0.5 0.9\n")


@pytest.mark.parametrize("record", ["dataset.json", "run.json", "study.json", "translated.json", "textures.json"])
def test_our_own_output_inside_a_source_is_neither_photo_nor_label(record, tmp_path):
    photo(tmp_path / "a.jpg", tmp_path / "a.txt")
    photo(tmp_path / "b.jpg")
    write_json(tmp_path / "found" / record, {"format": 1, "oysterforge": "0.1.0"})
    write_image(tmp_path / "found" / "instances" / "b.png", np.ones((20, 20), np.uint16))
    photo(tmp_path / "found" / "samples" / "c.jpg")
    assert list(find_images(tmp_path)) == ["a", "b"]
    assert [sample.name for sample in read_labelled(tmp_path).samples] == ["a"]


def test_the_images_folder_of_a_split_dataset_keeps_its_splits(tmp_path):
    for split in ("train", "test"):
        photo(tmp_path / "images" / split / f"{split}.jpg", tmp_path / "labels" / split / f"{split}.txt")
    assert list(read_labelled(tmp_path / "images").splits) == ["train", "test"]
    assert not read_labelled(tmp_path / "images" / "test").splits


def test_photos_that_cannot_be_read_are_named(tmp_path, caplog):
    photo(tmp_path / "a.jpg")
    (tmp_path / "IMG_2.dng").touch()
    assert list(find_images(tmp_path)) == ["a"] and "IMG_2.dng" in caplog.text


def test_a_new_format_is_one_module_and_one_line(put, tmp_path, monkeypatch):
    def read(catalogue):
        def parse(file):
            with parsing(file, "dots"):
                for name, *numbers in map(str.split, file.read_text().splitlines()[1:]):
                    drawing = Drawing([polygon("oyster", numbers)])
                    if photo := catalogue.named(name, file):
                        yield photo, Annotation.of(file, "dots", lambda _, d=drawing: d, [("oyster", Outline)])

        return catalogue.parse_each(".dots", b"DOTS", parse)

    monkeypatch.setitem(sys.modules, f"{formats.__name__}.dots", SimpleNamespace(read=read))
    monkeypatch.setattr(formats, "READABLE", [*formats.READABLE, "dots"])
    put("in/a.jpg")
    put("in/all.dots", "DOTS\na.jpg 5 5 30 5 5 30")
    assert read_labelled(convert(tmp_path / "in", tmp_path / "out", "coco").out)[0].load_labels().instances.any()
