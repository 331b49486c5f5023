import pytest

from oysterforge.shared.errors import UserError
from oysterforge.shared.files import claim_folder, images_in, replacing


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_a_folder_resumes_only_with_the_same_identity(tmp_path):
    record = tmp_path / "record.json"
    (tmp_path / ".DS_Store").touch()
    claim_folder(record, 1, {"shell": {"mu1": (1, 2)}}, note="first")
    assert claim_folder(record, 1, {"shell": {"mu1": (1, 2)}}, note="second")["note"] == "first"
    with pytest.raises(UserError, match=r"shell\.mu1 was \[1, 2\], now \[1, 3\]"):
        claim_folder(record, 1, {"shell": {"mu1": (1, 3)}})


@pytest.mark.parametrize("name", ["thesis.docx", "record.json"])
def test_someone_elses_folder_is_refused(name, tmp_path):
    (tmp_path / name).write_text("[]")
    with pytest.raises(UserError):
        claim_folder(tmp_path / "record.json", 1, {})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["[]"]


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
