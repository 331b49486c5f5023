"""A painted seabed and a model for it, in a module that the app's child processes can import."""

import threading
from dataclasses import dataclass

import av
import cv2
import numpy as np
from red_shells import RedShells

from oysterforge.trainer.data.images import write_image
from oysterforge.trainer.segmentation.detections import Detections

WIDTH, HEIGHT, SHELL = 480, 360, 44  # Pixels. A frame is 0.6 m wide, so a shell is 55 mm long.
FOUND, MISSED, GROUND = (190, 90, 90), (90, 110, 200), (90, 120, 110)


def seabed(width, seed=0):
    """Shells that lie flat on a grid. Every third is blue, which the model misses."""
    random = np.random.default_rng(seed)
    layers = (random.normal(0, 12, (HEIGHT // cell, width // cell)) for cell in (3, 8, 24))
    grey = sum(cv2.resize(layer, (width, HEIGHT), interpolation=cv2.INTER_CUBIC) for layer in layers)
    colours = np.full((HEIGHT, width, 3), GROUND, np.uint8)
    places = [(x, y) for x in range(60, width - 30, 90) for y in range(50, HEIGHT - 30, 85)]
    for number, place in enumerate(places):
        centre = (place + random.integers(-8, 9, 2)).tolist()
        cv2.ellipse(colours, (centre, (SHELL - 1, 0.65 * SHELL), 0), FOUND if number % 3 else MISSED, -1)
    return (grey[..., None] + colours).clip(0, 255).astype(np.uint8)


def write_photos(folder, count, seed=0):
    for number in range(count):
        write_image(folder / f"{number}.jpg", seabed(WIDTH, seed + number))
    return folder


def write_video(path, seconds=4, rate=5, step=40):
    ground = seabed(WIDTH + seconds * rate * step)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate, options={"crf": "14", "preset": "ultrafast"})
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        for left in range(0, seconds * rate * step, step):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(ground[:, left : left + WIDTH].copy(), "rgb24")))
        container.mux(stream.encode())
    return path


class ClickableShells(RedShells):
    """Finds the red shells, and outlines any shell that is clicked: as it is, and then grown."""

    def encode(self, image, oyster_px=None):
        return Seen(image, self(image))


@dataclass
class Seen:
    image: np.ndarray
    found: Detections

    @property
    def shape(self):
        return self.image.shape[:2]

    def detections(self):
        return self.found

    def outlines_at(self, point):
        coloured = (self.image[..., [0, 2]].max(axis=2).astype(int) - self.image[..., 1] > 35).view(np.uint8)
        _, shells = cv2.connectedComponents(cv2.morphologyEx(coloured, cv2.MORPH_OPEN, np.ones((3, 3))))
        if not (clicked := shells[int(point[1]), int(point[0])]):
            return []
        shell = (shells == clicked).view(np.uint8)
        masks = shell, cv2.dilate(shell, np.ones((9, 9)))
        return [Detections(mask.astype(np.int32), np.ones(1), classes=["live"]) for mask in masks]


class AllShells(ClickableShells):
    """As if it had learnt that blue shells count too."""

    def __call__(self, image, oyster_px=None):
        return super().__call__(np.dstack([image[..., [0, 2]].max(axis=2), image[..., 1:]]))


def learn_in_a_moment(folder, start, progress):
    (folder / "models" / "1").mkdir(parents=True)
    before, after = {"f1": 0.8, "count_error": 0.33}, {"f1": 0.99, "count_error": 0.02}
    return {"frames": 3, "before": before, "after": after, "is_better": True}


def work_for_ever(progress):
    progress("Working", 0, 1)
    threading.Event().wait()
