"""Names from users' files stay text, and lead no write out of its folder."""

import json
import sys
from pathlib import PureWindowsPath

import pytest

from oysterforge.trainer.data.names import safe_name, unique
from oysterforge.trainer.data.text import read_table, write_table
from oysterforge.trainer.labels.labelled import open_labelled

CLASSES = [
    "=1+1",
    "@a",
    "-",
    "# of shells",
    "#1",
    "<b>&amp;]]>",
    "'\"",
    "../..\\x",
    "a: [b], *c",
    "no",
    "007",
    "é" * 999,
]
FILES = ["=cmd", "# a", "<b>&'\"", "a\\..\\..\\b", "CON", "aux.1", "dot.", " a ", "a\nb", "é" * 120, "classes", "train"]


@pytest.mark.parametrize("name", [*FILES, "..", "", "../../a", "C:\\a", "\udcff", "NUL .txt"])
def test_a_safe_name_is_one_visible_file_on_any_system(name):
    safe = safe_name(name)
    assert PureWindowsPath(safe).name == safe == safe.strip(". ") and safe.isprintable()
    assert safe.split(".")[0].strip().upper() not in ("CON", "AUX", "NUL")
    assert 0 < len(safe.encode()) <= 200
    assert safe_name(safe) == safe


def test_ordinary_names_stay_and_others_stay_apart():
    assert [safe_name(name) for name in ("Dive 1.b", "console", "海胆")] == ["Dive 1.b", "console", "海胆"]
    assert safe_name("a" * 300 + "1") != safe_name("a" * 300 + "2")
    assert unique(["a", "A", "a", "a_2"], ["a"] * 4) == ["a", "a_3", "a_4", "a_2"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot hold such files")
@pytest.mark.parametrize("to", ["coco", "yolo", "voc"])
def test_every_writer_gives_odd_names_back(put, command, tmp_path, to):
    for number, (file, label) in enumerate(zip(FILES, CLASSES, strict=True)):
        stem = f"in/{'val' if number % 2 else 'test'}/{'d' * 200 * (number == 9)}/{file}"
        put(f"{stem}.jpg")
        put(f"{stem}.json", json.dumps({"shapes": [{"label": label, "points": [[1, 1], [50, 1], [1, 50]]}]}))
    before = set(tmp_path.rglob("*"))
    command("convert", tmp_path / "in", "--to", to, "--out", tmp_path / "out")
    assert all(path.is_relative_to(tmp_path / "out") for path in set(tmp_path.rglob("*")) - before)

    def labels(folder):
        data = open_labelled(tmp_path / folder)
        assert not data.problems.errors and not data.problems.warnings
        return data.classes, {s.image.read_bytes(): (s.split, s.load_shapes()[0][0].label) for s in data.samples}

    assert labels("out") == labels("in")
    assert labels("in")[0] == sorted(CLASSES)


def test_a_name_that_starts_with_a_hash_is_no_comment(put, tmp_path):
    put("#2.jpg")
    put("#2.txt", "1 .5 .5 .2 .2")
    put("classes.txt", "# Grades\n#1\n#2")
    (sample,) = open_labelled(put("some.txt", "#2.jpg\n#left out.jpg")).samples
    assert sample.annotation.classes == {"#2"}


def test_a_class_holds_only_what_every_format_can(put, tmp_path):
    put("a.jpg")
    put("a.json", json.dumps({"shapes": [{"label": "a\x1b\ud83d\uffffb", "points": [[1, 1]]}]}))
    assert open_labelled(tmp_path).classes == ["a b"]


def test_tables_hold_no_formulas_and_read_back(tmp_path):
    names = [*CLASSES, "+1", "'=a", "a,b\nc"]
    write_table(tmp_path / "t.csv", ["name", "x"], ([name, -0.5] for name in names))
    assert not any(line.startswith(tuple("=+-@")) for line in (tmp_path / "t.csv").read_text("utf-8").splitlines())
    assert read_table(tmp_path / "t.csv", "name") == [{"name": name, "x": "-0.5"} for name in names]
