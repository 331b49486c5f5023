"""A flat seabed with red shells at known places, filmed through the renderer's own camera and lens."""

import csv

import av
import cv2
import numpy as np
import pytest
from red_shells import RedShells

from oysterforge.shared.distortion import BarrelDistortion
from oysterforge.shared.files import read_json
from oysterforge.shared.mesh import pose_matrix, rotation
from oysterforge.shared.view import View, pixel_centres
from oysterforge.trainer.segmentation.segmenter import Segmenter

WIDTH, HEIGHT, FOCAL = 320, 240, 320  # From 0.5 m up, a frame is 0.5 m wide.
PIXEL, SIDE = 0.002, 1600  # Of the seabed's picture, whose rows run along +y.
SHELL = 0.06


class Seabed:
    def __init__(self):
        random = np.random.default_rng(0)
        layers = (random.normal(0, 14, (SIDE // cell, SIDE // cell)) for cell in (3, 8, 24))
        grey = sum(cv2.resize(layer, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC) for layer in layers)
        places = np.stack(np.meshgrid(*[np.arange(0.1, 3.1, 0.11)] * 2), -1).reshape(-1, 2)
        self.centres = (places + random.uniform(-0.02, 0.02, places.shape))[random.random(len(places)) < 0.7]
        shells = np.zeros((SIDE, SIDE), np.uint8)
        for centre in self.centres:
            axes = SHELL / PIXEL - 1, 0.7 * SHELL / PIXEL - 1
            cv2.ellipse(shells, ((centre / PIXEL).tolist(), axes, random.uniform(0, 180)), 1, -1)
        colours = np.where(shells[..., None], (190, 90, 90), (90, 120, 110))
        self.picture = (grey[..., None] + colours).clip(0, 255).astype(np.uint8)

    def rays(self, x, y, altitude=0.5, heading=0, tilt=0, distortion=0):
        turn = rotation(2, np.radians(heading)) @ rotation(0, np.radians(tilt))
        view = View(pose_matrix(turn, np.array([x, y, altitude])), FOCAL, (WIDTH / 2, HEIGHT / 2), WIDTH, HEIGHT)
        rays = view.rays(BarrelDistortion(distortion, WIDTH, HEIGHT).to_pinhole(pixel_centres(WIDTH, HEIGHT)))
        return (view.position[:2] - rays[..., :2] / rays[..., 2:] * altitude).astype(np.float32)

    def photo(self, *place, **camera):
        return cv2.remap(self.picture, self.rays(*place, **camera) / PIXEL, None, cv2.INTER_LINEAR)

    def truth(self, path, rows=slice(None), **camera):
        """The shells whose centres some frame shows, and the area that the frames cover."""
        union = np.zeros((SIDE, SIDE), np.uint8)
        for place in path:
            ground = self.rays(*place, **camera)[rows] / PIXEL
            rim = np.concatenate([ground[0], ground[:, -1], ground[-1, ::-1], ground[::-1, 0]])
            cv2.fillPoly(union, [rim.round().astype(np.int32)], 1)
        x, y = (self.centres / PIXEL).round().astype(int).T
        return int(union[y, x].sum()), union.sum() * PIXEL**2

    @staticmethod
    def field_of_view(distortion=0):
        edge = BarrelDistortion(distortion, WIDTH, HEIGHT).to_pinhole(np.array([WIDTH, HEIGHT / 2]))[0]
        return float(2 * np.degrees(np.arctan((edge - WIDTH / 2) / FOCAL)))


@pytest.fixture(scope="session")
def seabed():
    return Seabed()


@pytest.fixture
def model(monkeypatch):
    model = RedShells()
    monkeypatch.setattr(Segmenter, "load", lambda *_: model)
    return model


@pytest.fixture
def run(command, model, tmp_path):
    """Runs `survey`, and returns its summary."""

    def run(*words, out=tmp_path / "out", overlay=False):
        command("survey", *words, "--out", out, *([] if overlay else ["--no-overlay"]))
        return read_json(out / "summary.json")

    return run


@pytest.fixture(scope="session")
def film():
    def film(pictures, path, rate=4):
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(path, "w") as container:
            stream = container.add_stream("libx264", rate, options={"crf": "14", "preset": "ultrafast"})
            stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
            for picture in pictures:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
            container.mux(stream.encode())
        return path

    return film


@pytest.fixture
def record(film, tmp_path):
    return lambda pictures, name="dive.mp4", rate=4: film(pictures, tmp_path / name, rate)


@pytest.fixture(scope="session")
def table():
    return lambda path: list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))
