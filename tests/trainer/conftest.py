import cv2
import numpy as np
import pytest

from oysterforge.shared import dataset
from oysterforge.shared.files import write_json
from oysterforge.trainer.cli import main
from oysterforge.trainer.data.images import write_image


def draw_reef(root, count, seed, tint=(1, 1, 1), size=(64, 64)):
    """A dataset folder of bright discs on a dark, noisy bed."""
    random, folder = np.random.default_rng(seed), dataset.DatasetFolder(root)
    write_json(folder.record, {"format": dataset.FORMAT, "seed": seed})
    for name in map(dataset.frame_name, range(count)):
        instances = np.zeros(size, np.uint16)
        for number in range(1, 4):
            cv2.circle(instances, random.integers(8, np.array(size[::-1]) - 8).tolist(), 9, number, -1)
        image = (random.integers(40, 90, (*size, 1)) + 110 * (instances > 0)[..., None]) * np.array(tint)
        write_image(folder.image(name), image.astype(np.uint8))
        write_image(folder.instances(name), instances)
        write_image(folder.mask(name), instances > 0)
        write_json(folder.frame(name), {"oysters": []})
    return root


@pytest.fixture(scope="session")
def make_reef():
    return draw_reef


@pytest.fixture(scope="session")
def reef(tmp_path_factory):
    return draw_reef(tmp_path_factory.mktemp("reef"), 14, seed=0)


@pytest.fixture(scope="session")
def green_reef(tmp_path_factory):
    return draw_reef(tmp_path_factory.mktemp("green"), 8, seed=1, tint=(0.4, 1, 0.6))


@pytest.fixture(scope="session")
def command():
    return lambda *words: main([str(word) for word in words])


@pytest.fixture
def refusal(command, capsys):
    """Runs a command that must fail, and returns its message."""

    def run(*words):
        with pytest.raises(SystemExit) as stop:
            command(*words)
        assert stop.value.code
        return capsys.readouterr().err

    return run


@pytest.fixture(scope="session")
def tiny():
    """The options of a segmenter that trains in moments."""
    return ["--preset", "fast", "--tile", 112, "--batch-size", 4]


@pytest.fixture(scope="session")
def tiny_paper():
    """The same for the paper's networks. It needs no download."""
    return ["--preset", "paper", "--encoder", "test_resnet", "--no-pretrained", "--tile", 64, "--batch-size", 4]
