"""A model for surveys, in a module that child processes can import."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from oysterforge.trainer.segmentation.detections import Detections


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
