import cv2
import numpy as np
import pytest

from oysterforge.shared.files import write_text
from oysterforge.trainer.data.images import write_image

TINTS = {"green": (0.4, 1, 0.6), "blue": (0.3, 0.95, 1), "deep-blue": (0.15, 0.5, 1), "white": (0.95, 1, 0.9)}


def draw_seabed(seed, colour, boxes=(), size=(72, 104)):
    random = np.random.default_rng(seed)
    grey = 140 + 60 * cv2.GaussianBlur(random.normal(size=size), (0, 0), 2)
    for left, top, right, bottom in boxes:
        cv2.circle(grey, ((left + right) // 2, (top + bottom) // 2), 7, 60, -1)
    return (grey[..., None] * TINTS[colour]).clip(0, 255).astype(np.uint8)


def draw_survey(root, colours=("green", "blue"), rare="star"):
    """YOLO boxes. Of 12 training images in each colour, 2 hold a rare animal and the rest two urchins."""
    for split, count in (("train", 12), ("valid", 1), ("test", 1)):
        for colour in colours:
            for number in range(count):
                kinds = [1] if number < 2 else [0, 0]
                boxes = [(8 + 40 * place, 10 + number, 28 + 40 * place, 30 + number) for place in range(len(kinds))]
                seed = [*f"{split}{colour}{number}".encode()]
                write_image(root / split / "images" / f"{split}-{colour}{number}.jpg", draw_seabed(seed, colour, boxes))
                lines = (
                    f"{kind} {(left + 10) / 104} {(top + 10) / 72} {20 / 104} {20 / 72}\n"
                    for kind, (left, top, _, _) in zip(kinds, boxes, strict=True)
                )
                write_text(root / split / "labels" / f"{split}-{colour}{number}.txt", "".join(lines))
    write_text(root / "classes.txt", f"urchin\n{rare}\n")
    return root


@pytest.fixture(scope="session")
def seabed():
    return draw_seabed


@pytest.fixture(scope="session")
def make_survey():
    return draw_survey


@pytest.fixture(scope="session")
def survey(tmp_path_factory):
    return draw_survey(tmp_path_factory.mktemp("survey"))
