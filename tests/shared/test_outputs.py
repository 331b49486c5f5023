import pytest

from oysterforge.shared.errors import UserError
from oysterforge.shared.files import PARTIAL
from oysterforge.shared.formats import FRAMES, FolderFormat
from oysterforge.shared.migrations import UNKNOWN
from oysterforge.shared.outputs import OutputFolder, output_format

RECORD = FolderFormat(file="record.json")


def claimed(record, *arguments, **notes):
    return OutputFolder(record.parent, RECORD).claimed(*arguments, **notes)


def sole_use(folder, share=""):
    return OutputFolder(folder, RECORD).locked(share)


def claim(*arguments, **notes):
    with claimed(*arguments, **notes) as record:
        return record


def test_a_folder_resumes_only_with_the_same_identity(tmp_path):
    record = tmp_path / "record.json"
    (tmp_path / ".DS_Store").touch()
    claim(record, {"shell": {"mu1": (1, 2)}}, note="first")
    assert claim(record, {"shell": {"mu1": (1, 2)}}, note="second")["note"] == "first"
    with pytest.raises(UserError, match=r"shell\.mu1 was \[1, 2\], now \[1, 3\]"):
        claim(record, {"shell": {"mu1": (1, 3)}})


@pytest.mark.parametrize("name", ["thesis.docx", "record.json"])
def test_someone_elses_folder_is_refused(name, tmp_path):
    (tmp_path / name).write_text("[]")
    with pytest.raises(UserError):
        claim(tmp_path / "record.json", {})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["[]"]


@pytest.mark.parametrize(("first", "second"), [("", ""), ("", "1-of-2"), ("1-of-2", ""), ("1-of-2", "1-of-2")])
def test_a_folder_in_use_is_refused_until_it_is_free(first, second, tmp_path):
    with sole_use(tmp_path, first), pytest.raises(UserError, match="in use"):
        claim(tmp_path / "record.json", {}, second)
    assert claim(tmp_path / "record.json", {}, second)["format"] == 1


def test_other_shares_go_on_together(tmp_path):
    with claimed(tmp_path / "record.json", {"seed": 3}, "1-of-2"):
        assert claim(tmp_path / "record.json", {"seed": 3}, "2-of-2")["seed"] == 3


def test_what_a_killed_command_half_wrote_is_cleared_but_not_what_another_is_writing(tmp_path):
    left, busy = tmp_path / "images" / f"{PARTIAL}1.png", tmp_path / "model" / f"{PARTIAL}2.json"
    with sole_use(busy.parent):
        left.parent.mkdir()
        left.touch()
        busy.touch()
        with sole_use(tmp_path):
            assert not left.exists() and busy.exists()


def test_a_mistake_frees_the_folder_only_while_it_holds_no_result(tmp_path):
    for result, left in ((None, []), ("model.bin", ["model.bin", "record.json"])):
        with pytest.raises(UserError), claimed(tmp_path / "record.json", {}):
            if result:
                (tmp_path / result).touch()
            raise UserError("a misspelt option")
        assert sorted(path.name for path in tmp_path.glob("[!.]*")) == left


def test_what_an_older_record_cannot_tell_is_filled_in_once(tmp_path):
    record = tmp_path / "record.json"
    RECORD.write(record, {"footage": [["dive", UNKNOWN]]})
    with pytest.raises(UserError, match="footage"):
        claim(record, {"footage": [["another", "abc"]]})
    claim(record, {"footage": [["dive", "abc"]]})
    with pytest.raises(UserError, match="footage"):
        claim(record, {"footage": [["dive", "xyz"]]})


def test_counts_rise_and_never_fall(tmp_path):
    folder = OutputFolder(tmp_path, RECORD)
    claim(folder.record, {}, counts={"count": 5, "steps:unet": 10, "steps:fpn": 20})
    assert folder.extended_counts({"count": None, "steps": 30}) == {"count": 5, "steps:unet": 30, "steps:fpn": 30}
    with pytest.raises(UserError, match="--steps 20"):
        folder.extended_counts({"steps": 15})


def test_a_folder_says_whether_it_is_ours(tmp_path):
    (tmp_path / "frames.json").write_text('{"frames": [], "format": "mp4"}')
    assert output_format(tmp_path) is None
    FRAMES.write(tmp_path / "frames.json", {})
    assert output_format(tmp_path) is FRAMES
