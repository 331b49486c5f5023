"""Resizing pictures."""

import math

import cv2
import numpy as np


def side_of(picture: np.ndarray) -> float:
    """The side of the square with the same area."""
    return math.sqrt(picture.shape[0] * picture.shape[1])


def resized(picture: np.ndarray, height: int, width: int) -> np.ndarray:
    shrinks = height * width < picture.shape[0] * picture.shape[1]
    return cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def at_side(picture: np.ndarray, side: float | None) -> np.ndarray:
    """The picture with the area of a square of this side, in its own proportions. None keeps its size."""
    scale = side / side_of(picture) if side else 1
    return resized(picture, *(max(1, round(length * scale)) for length in picture.shape[:2]))


def at_most(picture: np.ndarray, side: float) -> np.ndarray:
    """The same, but never enlarged."""
    return at_side(picture, min(side_of(picture), side))
