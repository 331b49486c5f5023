import json

import pytest

from oysterforge.trainer.cli import main
from oysterforge.trainer.data.images import find_images, read_image

TRIANGLE = "0 .1 .1 .6 .1 .1 .6\n"


@pytest.fixture(autouse=True)
def in_the_data_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_counts_sizes_and_a_sheet_that_is_no_photo(put, tmp_path, capsys):
    for name, text in {"train/a": TRIANGLE * 2 + "1 .5 .5 .25 .25", "valid/b": ""}.items():
        put(f"{name}.jpg")
        put(f"{name}.txt", text)
    put("classes.txt", "oyster\nrock")
    main(["inspect", ".", "--json"])
    figures = json.loads(capsys.readouterr().out)
    assert figures["splits"] == {"train": 1, "valid": 1}
    assert figures["sizes"] == {"80 x 60": 2}
    assert figures["object_pixels"] == {"least": 20, "median": 40, "most": 40}
    assert figures["classes"]["oyster"] == {"images": 1, "outlines": 2, "boxes": 0, "marks": 0}
    assert figures["classes"]["rock"]["boxes"] == 1
    assert read_image(tmp_path / "inspect-sheet.jpg").shape[1] > 2 * 384
    assert len(find_images(tmp_path)) == 2
    main(["inspect", "."])
    assert "--classes" in capsys.readouterr().out


def test_every_problem_is_listed_in_one_run(put, capsys, two_oysters):
    photo = put("train/fine.jpg").read_bytes()
    put("test/copy.jpg", photo)
    put("train/cut.jpg", photo[:900])
    for name in ["unlabelled", "garbled", "small"]:
        put(f"train/{name}.jpg")
    for name in ["train/fine", "train/cut", "train/orphan", "test/copy"]:
        put(f"{name}.txt", TRIANGLE)
    put("train/garbled.txt", "0 1 2")
    put("train/small_mask.png", two_oysters[:9] > 0)
    with pytest.raises(SystemExit):
        main(["inspect", "."])
    report = capsys.readouterr().out
    for name in ["copy.jpg", "cut.jpg", "unlabelled.jpg", "garbled.txt", "small_mask.png", "orphan.txt"]:
        assert name in report


def test_errors_are_listed_even_if_nothing_loads(put, capsys):
    for name in "ab":
        put(f"{name}.jpg")
        put(f"{name}.txt", "0 1 2")
    with pytest.raises(SystemExit):
        main(["inspect", "."])
    assert capsys.readouterr().out.count("is not a class number") == 2


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_the_sheet_replaces_only_an_earlier_sheet(put, command, refusal, suffix):
    put("data/a.txt", TRIANGLE)
    for own in (put(f"data/a{suffix}"), put(f"holiday{suffix}"), put(f"notes{suffix}", "text")):
        before = own.read_bytes()
        assert "not a sheet" in refusal("inspect", "data", "--sheet", own)
        assert own.read_bytes() == before
    for _ in range(2):
        command("inspect", "data", "--sheet", f"sheet{suffix}")
