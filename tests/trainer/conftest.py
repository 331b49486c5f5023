from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from oysterforge.shared import dataset
from oysterforge.shared.files import write_json
from oysterforge.trainer.cli import main
from oysterforge.trainer.data.images import write_image


def draw_reef(root, count, seed, tint=(1, 1, 1), size=(64, 64)):
    """A dataset folder of bright discs on a dark, noisy bed."""
    random, folder = np.random.default_rng(seed), dataset.DatasetFolder(root)
    folder.format.write(folder.record, {"seed": seed})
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


def textured(height=60, width=80, seed=0):
    """An RGB picture with detail at several scales, different for each seed."""
    rng = np.random.default_rng(seed)
    layers = (rng.normal(0, 18, (height // cell + 2, width // cell + 2)) for cell in (2, 6, 18))
    grey = sum(cv2.resize(layer, (width, height), interpolation=cv2.INTER_CUBIC) for layer in layers)
    return (grey[..., None] + (90, 140, 110)).clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="session")
def texture():
    return textured


@pytest.fixture
def put(tmp_path):
    """Writes text, bytes, an array or a Pillow picture under tmp_path; by default an 80 x 60 photo."""

    def write(name, content=None, **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = textured(seed=sum(name.encode())) if content is None else content
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            (Image.fromarray(content) if isinstance(content, np.ndarray) else content).save(path, **options)
        return path

    return write


@pytest.fixture
def two_oysters():
    instances = np.zeros((60, 80), np.uint8)
    instances[10:30, 10:40] = 1
    instances[40:50, 50:70] = 2
    return instances


@pytest.fixture(scope="session")
def film():
    """Writes H.264 with a keyframe every 10 frames; 10 frames a second unless given times in milliseconds."""

    def write(path, pictures, times=None, rotation=0, extra_streams=False, options=None, x264=None):
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(path, "w", options=options) as container:
            sound = container.add_stream("aac", 8000) if extra_streams else None
            settings = {"g": "10", "sc_threshold": "0", "crf": "16", "preset": "veryfast", "x264-params": x264 or ""}
            stream = container.add_stream("libx264", 10, options=settings)
            stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
            stream.codec_context.time_base = Fraction(1, 1000)
            if rotation:
                stream.set_display_rotation(rotation)
            if extra_streams:
                stream.metadata["timecode"] = "01:00:00:00"  # Adds a data track, as on a GoPro.
            for index, picture in enumerate(pictures):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
                frame.pts, frame.time_base = times[index] if times else index * 100, Fraction(1, 1000)
                container.mux(stream.encode(frame))
                if sound:
                    silence = av.AudioFrame.from_ndarray(np.zeros((2, 800), np.float32), "fltp", "stereo")
                    silence.sample_rate, silence.pts = 8000, index * 800
                    container.mux(sound.encode(silence))
            container.mux(stream.encode())
        return path

    return write
