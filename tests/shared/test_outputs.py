import pytest

from oysterforge.shared.errors import UserError
from oysterforge.shared.files import PARTIAL
from oysterforge.shared.outputs import claimed, sole_use


def claim(*arguments, **notes):
    with claimed(*arguments, **notes) as record:
        return record


def test_a_folder_resumes_only_with_the_same_identity(tmp_path):
    record = tmp_path / "record.json"
    (tmp_path / ".DS_Store").touch()
    claim(record, 1, {"shell": {"mu1": (1, 2)}}, note="first")
    assert claim(record, 1, {"shell": {"mu1": (1, 2)}}, note="second")["note"] == "first"
    with pytest.raises(UserError, match=r"shell\.mu1 was \[1, 2\], now \[1, 3\]"):
        claim(record, 1, {"shell": {"mu1": (1, 3)}})


@pytest.mark.parametrize("name", ["thesis.docx", "record.json"])
def test_someone_elses_folder_is_refused(name, tmp_path):
    (tmp_path / name).write_text("[]")
    with pytest.raises(UserError):
        claim(tmp_path / "record.json", 1, {})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["[]"]


@pytest.mark.parametrize(("first", "second"), [("", ""), ("", "1-of-2"), ("1-of-2", ""), ("1-of-2", "1-of-2")])
def test_a_folder_in_use_is_refused_until_it_is_free(first, second, tmp_path):
    with sole_use(tmp_path, first), pytest.raises(UserError, match="in use"):
        claim(tmp_path / "record.json", 1, {}, second)
    assert claim(tmp_path / "record.json", 1, {}, second) == {"format": 1}


def test_other_shares_go_on_together(tmp_path):
    with claimed(tmp_path / "record.json", 1, {"seed": 3}, "1-of-2"):
        assert claim(tmp_path / "record.json", 1, {"seed": 3}, "2-of-2")["seed"] == 3


def test_what_a_killed_command_half_wrote_is_cleared_but_not_what_another_is_writing(tmp_path):
    left, busy = tmp_path / "images" / f"{PARTIAL}1.png", tmp_path / "model" / f"{PARTIAL}2.json"
    with sole_use(busy.parent):
        left.parent.mkdir()
        left.touch()
        busy.touch()
        with sole_use(tmp_path):
            assert not left.exists() and busy.exists()
