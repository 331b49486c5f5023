"""A survey loses nothing, and touches nothing of anyone else's."""

import re
import sys
import zipfile
from pathlib import Path

import pytest
from mishaps import finishes_as_if_unbroken
from mishaps import run as run_struck
from red_shells import RedShells

from oysterforge.shared.dataset import DatasetFolder
from oysterforge.shared.files import read_json, write_json
from oysterforge.trainer.data import limits
from oysterforge.trainer.data.images import write_image
from oysterforge.trainer.survey.outputs import mosaic

PATCHES = {"oysterforge.trainer.segmentation.segmenter:Segmenter": RedShells}


@pytest.fixture
def video(seabed, record):
    return record(seabed.photo(1, y) for y in (0.4, 0.53, 0.66))


def test_a_survey_survives_mishaps(video, tmp_path):
    def words(out):
        return ["survey", video, "--out", out, "--frame-width", 0.5]

    finishes_as_if_unbroken(words, tmp_path, ignoring=["*.sqlite"], patches=PATCHES)


def test_a_full_disk_at_the_logbook_or_the_overlay_is_one_line(video, tmp_path):
    words = ["survey", video, "--out", tmp_path / "out"]
    status, errors, _ = run_struck(words, "full disk", 2, PATCHES)  # After the record.
    assert status == 1 and errors.startswith(f"error: Cannot write to {tmp_path / 'out/work'}: ")
    assert run_struck([*words, "--no-overlay"], patches=PATCHES)[0] == 0
    writes = run_struck(words, patches=PATCHES)[2]
    status, errors, _ = run_struck([*words, "--overlay"], "full disk", writes, PATCHES)  # After the summary.
    assert status == 1 and errors.splitlines()[-1].startswith(f"error: Cannot write {tmp_path / 'out/overlays'}")
    assert "Traceback" not in errors and not list((tmp_path / "out/overlays").iterdir())


def test_a_damaged_logbook_is_named_and_can_be_made_anew(video, run, refusal, tmp_path):
    whole, store = run(video), tmp_path / "out/work/dive.sqlite"
    store.write_bytes(store.read_bytes()[:9000])
    assert f"{store} is damaged" in refusal("survey", "--out", tmp_path / "out")
    store.unlink()
    assert run() == whole


def test_sheets_of_a_stopped_change_of_scale_are_drawn_again(video, run, tmp_path, monkeypatch):
    def stopping(*arguments):
        write_image(*arguments)
        raise KeyboardInterrupt

    run(video, "--frame-width", 0.5)
    first = (sheet := tmp_path / "out/mosaics/dive-001-density.jpg").read_bytes()
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(mosaic, "write_image", stopping)
        run("--frame-width", 0.6)
    assert sheet.read_bytes() != first
    run("--frame-width", 0.5)
    assert sheet.read_bytes() == first


@pytest.mark.parametrize("name", ["notes.json", "survey.json"])
def test_a_foreign_folder_is_refused_at_once_and_left_as_it_was(video, refusal, tmp_path, name):
    write_json(own := tmp_path / "mine" / name, {"format": 1})
    assert re.search("new or empty|edited", refusal("survey", video, "--out", own.parent, "--model", "not loaded"))
    assert list(own.parent.iterdir()) == [own]


def test_a_busy_folder_other_options_and_a_record_that_leads_outside_are_refused(video, run, refusal, tmp_path):
    run(video)
    out = tmp_path / "out"
    with DatasetFolder(out).locked():
        assert "in use" in refusal("survey", "--out", out)
    assert "other inputs" in refusal("survey", video, "--out", out, "--start", 0.2)
    (dive,) = read_json(out / "survey.json")["dives"]
    write_json(out / "survey.json", read_json(out / "survey.json") | {"dives": [dive | {"name": "../../x"}]})
    assert "not as oysterforge wrote it" in refusal("survey", "--out", out)


def test_a_photo_that_was_replaced_by_one_as_large_is_refused(seabed, run, refusal, tmp_path):
    write_image(photo := tmp_path / "quadrats/a.bmp", seabed.photo(1, 1))
    run(photo)
    write_image(photo, seabed.photo(2, 2))
    assert "other inputs" in refusal("survey", photo, "--out", tmp_path / "out")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot hold such files")
def test_long_reserved_and_marked_up_names(seabed, run, table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for x, (dive, photo) in enumerate({"é" * 127: "p" * 250, "CON": "a..b", "@<i>'\"": "$(x)"}.items()):
        write_image(tmp_path / "site" / dive / f"{photo}.jpg", seabed.photo(1 + x / 2, 1))
    out = Path("a:b")
    summary = run("site", "--frame-width", 0.5, "--size-classes", "=<u>=0", out=out, overlay=True)
    names = [dive["name"] for dive in summary["dives"]]
    assert names[:2] == ["@_i_'_", "_CON"] and len(names[2].encode()) <= 200
    assert sorted(path.stem for path in (out / "overlays").iterdir()) == names
    assert {row["size_class"] for row in table(out / "oysters.csv")} == {"'=<u>", ""}
    assert "<u>" not in (out / "report.html").read_text(encoding="utf-8")
    assert len(list((out / "check").glob("*.jpg"))) == 3


def test_a_zip_of_corrections_stays_in_bounds(video, run, refusal, tmp_path, monkeypatch):
    run(video)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    words = "survey", "--out", tmp_path / "out", "--check", tmp_path / "export.zip"
    with zipfile.ZipFile(words[-1], "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("../../escaped.bin", bytes(2 * limits.MEGABYTE))
    assert "no labelled image" in refusal(*words)
    assert not list(tmp_path.rglob("escaped.bin"))
    words[-1].write_bytes(b"xx" + words[-1].read_bytes()[2:])
    assert "cannot be unpacked" in refusal(*words)
    monkeypatch.setattr(limits, "LARGEST_FILE", limits.MEGABYTE)
    assert "export.zip holds 2 MB" in refusal(*words)
