import json
import pickle
import shutil
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import pytest
from mishaps import finishes_as_if_unbroken
from PIL import Image

import oysterforge as of
from oysterforge.shared.errors import UserError
from oysterforge.shared.files import write_text
from oysterforge.shared.formats import BALANCED
from oysterforge.shared.outputs import OutputFolder
from oysterforge.trainer.balance import copies
from oysterforge.trainer.balance.advice import summary
from oysterforge.trainer.balance.artefacts import Gamut, find_artefacts
from oysterforge.trainer.balance.problem import read_problem
from oysterforge.trainer.balance.styles import Styles
from oysterforge.trainer.balance.water import colour_of, tint_of
from oysterforge.trainer.data.images import read_image, write_image
from oysterforge.trainer.labels.labelled import open_labelled
from oysterforge.trainer.labels.shapes import Box
from oysterforge.trainer.translation.examples import FrameDomain


@pytest.fixture(scope="module")
def balanced(command, survey, tmp_path_factory):
    out = tmp_path_factory.mktemp("balanced")
    command("balance", survey, "--out", out, "--steps", 1)
    return out


def labels(sample):
    shapes, size = sample.load_shapes()
    return size, [(type(shape), shape.label, shape.bounds.round(2).tolist()) for shape in shapes]


def check_copies(original, out):
    """The copies' names, once they and the originals are seen to have the labels that they had."""
    before, after = ({s.image.stem: s for s in open_labelled(root).samples} for root in (original, out))
    made = json.loads((out / "balanced.json").read_bytes())["copies"]
    assert after.keys() == before.keys() | made.keys() and not open_labelled(out).problems.warnings
    for name, sample in after.items():
        source = before[made[name]["of"] if name in made else name]
        assert labels(sample) == labels(source) and sample.annotation.format == source.annotation.format
        assert sample.split == source.split
        if name in made:
            assert sample.split == "train" and colour_of(tint_of(sample.load_image())) == made[name]["colour"]
        else:
            assert np.array_equal(sample.load_image(), source.load_image())
    return sorted(made)


def test_only_training_images_of_the_rare_class_are_copied(survey, balanced):
    expected = ["train-blue0_green", "train-blue1_green", "train-green0_blue", "train-green1_blue"]
    assert check_copies(survey, balanced) == expected
    assert "from 10.00 to 5.00" in (balanced / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("to", ["voc", "coco"])
def test_each_format_comes_back_as_itself_and_names_stay_text(to, command, make_survey, tmp_path):
    source = make_survey(tmp_path / "yolo", rare="<b>star")
    (source / "train" / "labels" / "train-green0.txt").write_text("1 0.125 0.25 0.5 0.25 0.25 0.75\n")
    command("convert", source, "--to", to, "--polygons", "--out", tmp_path / "data")
    command("balance", tmp_path / "data", "--out", tmp_path / "out", "--steps", 1)
    assert len(check_copies(tmp_path / "data", tmp_path / "out")) == 4
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;star" in page and "<b>" not in page


def test_a_photo_stored_sideways_keeps_its_labels(command, make_survey, tmp_path):
    path = make_survey(tmp_path / "data") / "train" / "images" / "train-green0.jpg"
    exif = Image.Exif()
    exif[274] = 6
    Image.open(path).rotate(90, expand=True).save(path, exif=exif)
    command("balance", tmp_path / "data", "--out", tmp_path / "out", "--steps", 1)
    assert "train-green0_blue" in check_copies(tmp_path / "data", tmp_path / "out")


def test_a_dry_run_tells_the_plan_and_the_remedy_and_writes_nothing(command, survey, tmp_path, capsys):
    command("balance", survey, "--out", tmp_path / "out", "--dry-run")
    told = capsys.readouterr().out
    assert "4 copies of 4 images" in told and "deep-blue is left out" in told and not (tmp_path / "out").exists()
    assert "label about 16 star in images without urchin" in told and "would allow 3.33" in told
    assert "would do it with 10 of them" in told


def test_dropped_copies_are_refilled_from_the_next_best(make_survey, balanced, tmp_path, monkeypatch):
    data = make_survey(tmp_path / "data")
    for file in (data / "train" / "labels").iterdir():  # Four urchins too many: the image with four stars evens it.
        stars = {"train-green0": 4, "train-green1": 2, "train-blue0": 2}.get(file.stem, 0)
        file.write_text("1 .5 .5 .2 .2\n" * stars + "0 .5 .5 .2 .2\n" * 12 * (file.stem == "train-blue5"))
    problem, styles = read_problem(data), Styles.load(balanced)

    def kept(folder):
        made = copies.make_copies(problem, copies.Repainter(problem, styles, tmp_path / folder, 0))
        return [problem.training[attempt.image].image.stem for attempt in made.kept], len(made.dropped)

    assert kept("clean") == (["train-green0"], 0)
    best, repaint = next(s for s in problem.training if s.image.stem == "train-green0").load_image(), Styles.repaint
    monkeypatch.setattr(Styles, "repaint", lambda s, p, *rest: repaint(s, p, *rest) * (not np.array_equal(p, best)))
    assert kept("spoilt") == (["train-blue0", "train-green1"], copies.ATTEMPTS)
    assert "dropped for artefacts" in summary(problem, np.zeros(24, int))[1]


BOX = (8, 10, 28, 30)


@pytest.mark.parametrize(
    ("boxes", "patch", "reason"),
    [
        ([BOX], None, None),
        ([], None, "erased"),
        ([(13, 10, 33, 30)], None, "moved"),
        ([BOX], (255, 255, 255), "burnt out"),
        ([BOX], (190, 90, 170), "never shows"),
        ([BOX], "specks", "speckled"),
        ([BOX], "night", "too dark"),
    ],
)
def test_artefacts(boxes, patch, reason, survey, seabed):
    after = seabed(0, "blue", boxes)
    if patch == "specks":
        for centre in ((50, 20), (80, 50), (30, 55)):
            cv2.circle(after, centre, 2, (110, 120, 120), -1)
    elif patch == "night":
        after //= 3
    elif patch:
        cv2.circle(after, (75, 45), 16, patch, -1)
    gamut = Gamut.of(read_problem(survey).colours["blue"])
    found = find_artefacts(seabed(0, "green", [BOX]), after, [Box.between("star", BOX)], gamut)
    assert reason in " ".join(found) if reason else found == []


def test_more_steps_replace_the_copies_and_other_inputs_are_refused(command, refusal, survey, tmp_path):
    words, copy = ["balance", survey, "--out", tmp_path], tmp_path / "train" / "images" / "train-green0_blue.jpg"
    command(*words, "--steps", 1)
    first = copy.read_bytes()
    command(*words, "--steps", 2)
    assert copy.read_bytes() != first and len(check_copies(survey, tmp_path)) == 4
    assert [path.read_bytes() for path in (tmp_path / "earlier").rglob(copy.name)] == [first]
    assert "other inputs: to was yolo" in refusal(*words, "--to", "voc")


def test_what_cannot_be_balanced_is_refused(refusal, survey, balanced, make_survey, tmp_path):
    assert "original data" in refusal("balance", balanced / "train", "--dry-run")
    assert "Put it outside" in refusal("balance", survey / "data.yaml", "--out", survey / "out")
    green = make_survey(tmp_path / "green", ["green"])
    assert "--styles DIR" in refusal("balance", green, "--out", tmp_path / "out") and not (tmp_path / "out").exists()
    assert "other files" in refusal("balance", survey, "--out", green)
    assert "Put it outside" in refusal("balance", survey, "--out", survey / "out")
    assert "Did you mean 'star'" in refusal("balance", survey, "--dry-run", "--classes", "stars")


def test_balancing_survives_mishaps(survey, tmp_path):
    for steps in (2, 3):  # Started, and then extended.
        finishes_as_if_unbroken(lambda out, n=steps: ["balance", survey, "--out", out, "--steps", n], tmp_path)


def test_training_refuses_styles_that_learnt_from_its_test_frames(refusal, balanced, survey, reef, tiny, tmp_path):
    for split, image in (("train", reef / "images" / "000000.png"), ("test", survey / "train/images/train-green3.jpg")):
        write_text(tmp_path / "real" / split / "a.txt", "0 .1 .1 .9 .1 .5 .9")
        shutil.copyfile(image, tmp_path / "real" / split / f"a{image.suffix}")
    told = refusal("train", "--real", tmp_path / "real", "--styles", balanced, *tiny, "--out", tmp_path / "out")
    assert "learnt from test frames" in told


def test_styles_augment_any_picture_repeatably(balanced, seabed):
    styles, picture = Styles.load(balanced), seabed(0, "white", size=(37, 61))
    made = [styles.augment(picture, np.random.default_rng(seed)) for seed in range(8)]
    assert Counter(colour_of(tint_of(one)) for one in made).keys() == {"green", "blue"}
    assert np.array_equal(made[0], pickle.loads(pickle.dumps(styles)).augment(picture, np.random.default_rng(0)))
    assert made[0].shape == picture.shape


def test_styles_and_translators_of_format_1_paint_as_they_did():
    stored = Path(__file__).parents[2] / "fixtures" / "format-1" / "styles"
    painted = Styles.load(stored).translators["green", "blue"](read_image(stored / "green.png"))
    # Without its generator, the picture would be 0.42 levels away.
    assert np.abs(painted.astype(int) - read_image(stored / "in-blue.png")).mean() < 0.2


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_record_opens_and_knows_its_inputs(version, tmp_path):
    shutil.copy(Path(__file__).parents[2] / "fixtures" / f"format-{version}" / "balanced" / BALANCED.file, tmp_path)
    folder = OutputFolder(tmp_path, BALANCED)
    colours = {"green": "12 files, 725f7b8d1a666adb", "blue": "12 files, efd23cb500503ed7"}
    record = folder.check_identity({"colours": colours, "seed": 0})
    assert record["copies"]["train-blue0_green"] == {"of": "train-blue0", "colour": "green"}
    with pytest.raises(UserError, match=r"colours\.blue"):
        folder.check_identity({"colours": colours | {"blue": "13 files, 0"}})


def test_from_python_a_dry_run_gives_the_counts(survey, capsys):
    plan = of.balance(str(survey), dry_run=True)
    assert (plan.before, plan.after, plan.copies) == ({"urchin": 40, "star": 4}, {"urchin": 40, "star": 8}, 4)
    assert not capsys.readouterr().out


def test_names_are_printed_to_a_file_that_cannot_hold_them(command, make_survey, tmp_path, monkeypatch):
    with (tmp_path / "log").open("w", encoding="cp1252") as log, monkeypatch.context() as patch:
        patch.setattr("sys.stdout", log)
        command("balance", make_survey(tmp_path / "data", rare="海星"), "--dry-run")
    assert r"\u6d77\u661f" in (tmp_path / "log").read_text()


def test_yolo_images_without_a_label_file_stay_in_their_split(command, make_survey, tmp_path):
    (make_survey(tmp_path / "data") / "test/labels/test-blue0.txt").unlink()
    command("balance", tmp_path / "data", "--out", tmp_path / "out", "--steps", 1)
    assert sorted(path.name for path in (tmp_path / "out").glob("test/*/*blue0*")) == ["test-blue0.jpg"]


def test_styles_learn_from_pictures_that_are_never_enlarged(tmp_path):
    for name, size in (("small.png", (30, 40)), ("large.png", (1280, 1280))):
        write_image(tmp_path / name, np.zeros((*size, 3), np.uint8))
    pictures = FrameDomain([tmp_path / "small.png", tmp_path / "large.png"], 640, enlarge=False)
    assert [pictures.picture(number, 128).shape[:2] for number in range(2)] == [(30, 40), (640, 640)]


def test_a_generator_that_drifted_to_a_tint_does_not_change_the_water(balanced, seabed):
    styles, picture = Styles.load(balanced), seabed(0, "green")
    sound = styles.repaint(picture, "blue")
    styles.translators["green", "blue"].generator.controls.bias.data[3] = 5
    assert np.abs(styles.repaint(picture, "blue").mean((0, 1)) - sound.mean((0, 1))).max() < 1
