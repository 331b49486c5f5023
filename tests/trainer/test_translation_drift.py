import json

import cv2
import numpy as np
import pytest

from oysterforge.shared.dataset import DatasetFolder
from oysterforge.trainer.labels.labelled import read_labelled
from oysterforge.trainer.translation.drift import measure_drift
from oysterforge.trainer.translation.translator import Translator

PLACES = [(50, 50), (140, 60), (60, 150)]
MOVED, ERASED, INVENTED = "moved", "erased", "new shape"


def draw(seed, places=PLACES, first_size=1.0, zoom=1):
    """A frame and its labels: mottled shells on a mottled bed. Each shell's texture moves with it."""
    random = np.random.default_rng(seed)
    bed, shell = (cv2.GaussianBlur(random.normal(size=(200, 200)), (0, 0), 2) for _ in range(2))
    grey, instances = 90 + 40 * bed, np.zeros((200, 200), np.uint16)
    for number, place in enumerate(places, 1):
        if place:
            axes = np.round(np.array([26, 17]) * (first_size if number == 1 else 1)).astype(int).tolist()
            cv2.ellipse(instances, place, axes, 40 * seed + 50 * number, 0, 360, number, -1)
            grey = np.where(instances == number, 140 + 90 * np.roll(shell, place, (1, 0)), grey)
    image = (grey[..., None] * [0.9, 1, 0.8]).astype(np.uint8)
    return cv2.resize(image, None, fx=zoom, fy=zoom), instances.repeat(zoom, 0).repeat(zoom, 1)


def restyled(image, seed):
    """What a faithful translator may do: new colours, contrast, tone curve, focus and grain."""
    random = np.random.default_rng(seed)
    toned = 255 * (cv2.GaussianBlur(image, (0, 0), 1) / 255) ** random.uniform(0.7, 1.4)
    changed = (toned - 100) * random.uniform(0.4, 1.3, 3) + random.uniform(70, 140, 3)
    return (changed + random.normal(0, 3, image.shape)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("seed, zoom", [(0, 1), (1, 1), (2, 1), (3, 4)])
@pytest.mark.parametrize(
    "fault, reason",
    [
        ({}, None),
        ({"places": [(54, 50), *PLACES[1:]]}, MOVED),
        ({"places": [(x, y + 3) for x, y in PLACES]}, MOVED),
        ({"first_size": 1.25}, MOVED),
        ({"places": [None, *PLACES[1:]]}, ERASED),
        ({"places": [*PLACES, (150, 150)]}, INVENTED),
    ],
)
def test_planted_faults_are_found_and_a_new_look_is_none(fault, reason, seed, zoom):
    before, instances = draw(seed, zoom=zoom)
    reasons = measure_drift(before, restyled(draw(seed, zoom=zoom, **fault)[0], seed), instances).reasons()
    assert reason in " ".join(reasons) if reason else not reasons


def test_empty_seabed_must_stay_empty():
    bed, nothing = draw(0, [])
    assert not measure_drift(bed, restyled(bed, 0), nothing).reasons()
    assert INVENTED in measure_drift(bed, restyled(draw(0, PLACES[:1])[0], 0), nothing).reasons()[0]


def test_a_blank_or_unrelated_picture_fails_and_a_tiny_one_is_measured():
    before, instances = draw(0)
    for after in (np.full_like(before, 100), draw(1, [])[0]):
        assert ERASED in " ".join(measure_drift(before, after, instances).reasons())
    for part in (np.s_[:1, :1], np.s_[48:51], np.s_[45:55, 45:55]):
        assert not measure_drift(before[part], before[part], instances[part]).reasons()


def test_frames_that_fail_are_set_aside_with_the_reason(reef, command, refusal, capsys, monkeypatch, tmp_path):
    run, out = tmp_path / "run", tmp_path / "out"
    command("translate", "train", reef, reef, "--method", "colour", "--out", run)
    monkeypatch.setattr(Translator, "__call__", lambda _, image, name: np.roll(image, 4 * (name == "000002"), 1))
    for _ in range(2):  # The second time, there is nothing to do but tell.
        command("translate", "apply", run, reef, "--out", out)
        assert "13 frames kept, 1 set aside.\n  1: an oyster moved" in capsys.readouterr().out
    assert [path.name for path in (out / "set-aside").iterdir()] == ["000002.png"]
    assert "000002" not in [sample.name for sample in read_labelled(out).samples]
    records = {path.stem: json.loads(path.read_text()) for path in (out / "drift").iterdir()}
    assert len(records) == 14
    assert records["000002"]["shift"] == pytest.approx(4, abs=1)

    command("translate", "apply", run, reef, "--keep-drifted", "--out", tmp_path / "all")
    assert len(DatasetFolder(tmp_path / "all").complete_frames()) == 14
    monkeypatch.setattr(Translator, "__call__", lambda _, image, name: image * 0)
    assert "every frame" in refusal("translate", "apply", run, reef, "--out", tmp_path / "none")
