from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from oysterforge.shared.errors import UserError
from oysterforge.shared.files import images_in
from oysterforge.trainer.balance.problem import read_problem
from oysterforge.trainer.balance.sorting import read_sorting, sort_pictures
from oysterforge.trainer.balance.water import colour_of, tint_of
from oysterforge.trainer.data.images import write_image


@pytest.mark.parametrize(
    ("rgb", "colour"),
    [
        ((60, 150, 90), "green"),
        ((135, 140, 65), "green"),
        ((50, 160, 160), "blue"),
        ((20, 90, 170), "deep-blue"),
        ((10, 60, 70), "deep-blue"),
        ((150, 170, 150), "white"),
        ((130, 95, 65), "white"),
        ((30, 40, 32), "green"),
        ((0, 0, 0), "white"),
    ],
)
def test_the_water_counts_and_not_what_is_in_it(rgb, colour):
    picture = np.full((90, 160, 3), rgb, np.uint8)
    picture[:, :15], picture[30:60, 60:120] = 0, (255, 90, 0)
    assert colour_of(tint_of(picture)) == colour


def test_the_rule_agrees_with_peoples_sorting(real_data):
    found = {
        folder: Counter(
            picture.colour for picture in sort_pictures(images_in(real_data / "water-colours" / folder), {})
        )
        for folder in ("green", "blue-green", "blue")
    }
    assert found["green"] == {"green": 50} and found["blue"] == {"blue": 50}
    assert set(found["blue-green"]) <= {"green", "blue"}


PHOTOS = {"a/1": Path("a/1.jpg"), "b/1": Path("b/1.jpg"), "b/=é.2": Path("b/=é.2.png")}


@pytest.mark.parametrize(
    "text",
    [
        "image,colour\na/1,deep-blue\n'=é.2,green\nb/1,\n",
        "\ufeffMy sorting\r\nColor;Image\r\nDeep Blue;a\\1.JPG\r\n\r\nGREEN ;C:\\photos\\=é.2.png\r\n",
        "image\tcolour\nC:/dives/a/1.jpg\tdeepblue\nb/=é.2\t../green\n",
    ],
)
def test_a_table_as_people_save_it(text, tmp_path):
    (tmp_path / "own.csv").write_text(text, encoding="utf-8", newline="")
    assert read_sorting(tmp_path / "own.csv", PHOTOS) == {Path("a/1.jpg"): "deep-blue", Path("b/=é.2.png"): "green"}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("", "sorts no image"),
        ("1,blue", "fits"),
        ("9,blue", "not in the data"),
        ("a/1,blue\na/1,green", "both"),
        ("a/1,?", "no name"),
    ],
)
def test_a_table_that_cannot_be_followed_is_refused(rows, cause, tmp_path):
    (tmp_path / "own.csv").write_text(f"image,colour\n{rows}")
    with pytest.raises(UserError, match=f"own.csv.*{cause}"):
        read_sorting(tmp_path / "own.csv", PHOTOS)


def test_own_sorting_wins_and_a_colour_with_too_few_is_left_out(make_survey, seabed, tmp_path):
    data = make_survey(tmp_path / "data", ("green", "blue", "white"))
    write_image(tmp_path / "own" / "Blue" / "train-white0.jpg", seabed(0, "white"))
    write_image(tmp_path / "own" / "deep blue" / "train-white1.jpg", seabed(0, "white"))
    problem = read_problem(data, sorting=tmp_path / "own")
    assert problem.colour_sizes() == "green 12, blue 13, deep-blue 1, white 10"
    assert list(problem.colours) == ["green", "blue"] and "white is left out: it has 10 pictures" in problem.notes[-1]
    assert Counter(problem.most_copies) == {1: 25, 2: 11}


def test_styles_add_colours_but_never_a_held_out_image(survey, seabed, tmp_path):
    for number in range(12):
        write_image(tmp_path / "dive 7" / f"{number}.png", seabed(number, "deep-blue"))
        write_image(tmp_path / "Pale green" / f"{number}.png", seabed(number + 20, "white"))
    (tmp_path / "renamed.jpg").write_bytes((survey / "test" / "images" / "test-green0.jpg").read_bytes())
    problem = read_problem(survey, styles=tmp_path)
    assert problem.colour_sizes() == "green 12, blue 12, deep-blue 12, white 0, pale-green 12"
    assert set(problem.most_copies) == {3} and "also valid or test" in problem.notes[0]


def test_a_training_image_that_repeats_a_held_out_one_is_left_alone(make_survey, tmp_path):
    data = make_survey(tmp_path, ("green", "blue", "white"))
    # With the very same bytes, the set itself would leave it out.
    (data / "valid/images/valid-white0.jpg").write_bytes((data / "train/images/train-white0.jpg").read_bytes() + b" ")
    problem = read_problem(data)
    assert [s.image.stem for s, most in zip(problem.training, problem.most_copies, strict=True) if not most] == [
        "train-white0"
    ]
    assert "white 11" in problem.colour_sizes()


def test_the_valid_split_of_styles_is_not_learnt_from(survey):
    assert read_problem(survey / "train", styles=survey).colour_sizes().startswith("green 12, blue 12")
