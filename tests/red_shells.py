"""A model for surveys, in a module that child processes can import."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from oysterforge.trainer.segmentation.detections import Detections
from oysterforge.trainer.survey.review.oysters import Oyster
from oysterforge.trainer.survey.review.rules import recognised


@dataclass
class RedShells:
    """Stands in for a model, so that the right answer is known."""

    calls: int = 0
    oyster_share: float | None = None
    stop_at: int | None = None
    identity: dict = field(default_factory=dict)
    measured: dict = field(default_factory=lambda: {"on": "9 real frames", "count_error": 0.4, "count_bias": -0.2})
    label_rule: str = "It counts what is red."

    @classmethod
    def load(cls, *_):
        return cls()

    def __call__(self, image, oyster_px=None):
        self.calls += 1
        self.oyster_share = oyster_px and oyster_px / image.shape[1]
        if self.calls == self.stop_at:
            raise KeyboardInterrupt
        red = (image[..., 0].astype(int) - image[..., 1] > 35).view(np.uint8)
        count, instances = cv2.connectedComponents(cv2.morphologyEx(red, cv2.MORPH_OPEN, np.ones((3, 3))))
        return Detections(instances, np.full(count - 1, 0.8), float(red.mean()))


@dataclass
class PoorModel(RedShells):
    """Misses every other shell, and in each picture takes a speck of mud for a small oyster."""

    def __call__(self, image, oyster_px=None):
        found = super().__call__(image, oyster_px)
        kept = found.only(np.arange(found.count) % 2 == 0)
        clearance = cv2.distanceTransform(np.pad(found.instances == 0, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
        y, x = np.unravel_index(clearance.argmax(), clearance.shape)
        instances = cv2.circle(kept.instances, (int(x), int(y)), image.shape[1] // 40, kept.count + 1, -1)
        return Detections(instances, np.full(kept.count + 1, 0.8), found.uncertainty)


def correct(review, id, state=lambda number: "live"):
    """Review a plot as a person would who sees every red shell. `state` is given each one's number in the plot."""
    plot = review.plot(id)
    picture = cv2.imdecode(np.frombuffer(review.picture(id), np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
    view, (left, top, right, bottom) = review.view(review.row(id)), plot.window
    true = [Oyster(0, rings) for rings in view.traced(RedShells()(picture).instances).values()]
    true = [one for one in true if left <= one.bounds[2] and one.bounds[0] <= right and one.bounds[1] <= bottom]
    true = recognised([one for one in true if top <= one.bounds[3]], plot.oysters, unchanged=0.6)
    wrong = {one.id for one in plot.oysters} - {one.id for one in true}
    return review.edit(id, [replace(one, state=state(n)) for n, one in enumerate(true)], wrong, "reviewed")
