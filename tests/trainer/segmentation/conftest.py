import pytest

from oysterforge.trainer.labels.labelled import read_labelled
from oysterforge.trainer.segmentation.segmenter import Segmenter


@pytest.fixture(scope="session")
def model(reef, command, tiny, tmp_path_factory):
    out = tmp_path_factory.mktemp("model")
    command("train", "--real", reef, *tiny, "--steps", 100, "--out", out)
    return out


@pytest.fixture(scope="session")
def paper_model(reef, command, tiny_paper, tmp_path_factory):
    out = tmp_path_factory.mktemp("paper")
    command("train", "--real", reef, *tiny_paper, "--steps", 60, "--learning-rate", 0.005, "--out", out)
    return out


@pytest.fixture(scope="session")
def shipped():
    return Segmenter.load()


@pytest.fixture(scope="session")
def rendered(command, tmp_path_factory):
    """Four frames of plain reef, from a seed that the shipped model never saw."""
    out = tmp_path_factory.mktemp("rendered")
    scene = ["reef.bare_share=0", "reef.patchiness=0", "camera.scale=26", "camera.tilt=0,20", "water.turbidity=0.2"]
    command("render", out, "--count", 4, "--seed", 99, "--workers", 1, *(f"--set={one}" for one in scene))
    return read_labelled(out).samples
