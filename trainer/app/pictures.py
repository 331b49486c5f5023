"""Pictures as the page shows them."""

import io
import math

import cv2
import numpy as np
from PIL import Image

_SAMPLE = 256  # Pixels on the longer side of the copy that the haze is measured in.
_MOST_GAIN = 6  # Beyond this, a channel that the water has absorbed shows only noise.


def decoded(encoded: bytes) -> np.ndarray:
    return np.array(Image.open(io.BytesIO(encoded)).convert("RGB"))


def clarified(picture: np.ndarray) -> np.ndarray:
    """Without the water's colour and haze: each channel is stretched, then lightness gets local contrast (CLAHE)."""
    step = math.ceil(max(picture.shape[:2]) / _SAMPLE)
    low, middle, high = np.percentile(picture[::step, ::step].reshape(-1, 3), [0.2, 50, 99.8], axis=0)
    gain = np.minimum(200 / np.maximum(high - low, 1), _MOST_GAIN)
    levels = (np.arange(256)[:, None] - middle) * gain + 120
    luma, *chroma = cv2.split(
        cv2.cvtColor(cv2.LUT(picture, levels.clip(0, 255).astype(np.uint8)[None]), cv2.COLOR_RGB2YCrCb)
    )
    luma = cv2.createCLAHE(clipLimit=1.5, tileGridSize=(6, 6)).apply(luma)
    # Stretching also multiplies the blotches of compressed colour.
    chroma = [cv2.addWeighted(cv2.blur(channel, (7, 7)), 0.45, channel, 0, 0.55 * 128) for channel in chroma]
    return cv2.cvtColor(cv2.merge([luma, *chroma]), cv2.COLOR_YCrCb2RGB)
