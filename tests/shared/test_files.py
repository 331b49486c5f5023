from pathlib import Path

import pytest

from oysterforge.shared.errors import UserError, exit_status
from oysterforge.shared.files import images_in, replacing, write_text


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_images_come_in_natural_order_without_system_files(tmp_path):
    for name in ("f10.JPG", "f2.png", "._f2.png", "Thumbs.db", "notes.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in images_in(tmp_path)] == ["f2.png", "f10.JPG"]


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos" / "a.png").touch()
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "images").symlink_to(tmp_path / "photos")
    (tmp_path / "photos" / "up").symlink_to(tmp_path)
    assert images_in(tmp_path / "data") == [tmp_path / "data" / "images" / "a.png"]


def test_a_file_that_excel_holds_open_gets_a_plain_message(tmp_path, monkeypatch):
    def as_on_windows(partial, target):
        raise PermissionError(13, "Access is denied", str(partial))

    monkeypatch.setattr(Path, "replace", as_on_windows)
    with pytest.raises(UserError, match=r"counts\.csv is open in another program.*Close it"):
        write_text(tmp_path / "counts.csv", "new")
    assert not list(tmp_path.iterdir())


def test_a_table_that_is_open_in_excel_is_named_and_kept(tmp_path, monkeypatch, capsys):
    def fail_as_on_windows(code):
        error = PermissionError(13, "Windows' own words", str(table))
        error.winerror = code
        raise error

    write_text(table := tmp_path / "oysters.csv", "old")
    monkeypatch.setattr(Path, "replace", lambda *_: fail_as_on_windows(5))
    monkeypatch.setattr(Path, "rename", lambda *_: fail_as_on_windows(32))
    for change in (lambda: write_text(table, "new"), lambda: table.rename(tmp_path / "earlier.csv")):
        assert exit_status(change) == 1
        assert f"{table} is open in another program, such as Excel" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
