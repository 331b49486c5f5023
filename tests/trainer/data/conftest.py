from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image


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
