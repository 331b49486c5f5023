"""A calibrated lens, in OpenCV's conventions: pixel centres lie on integers, and rays have x right, y down, z ahead."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike

from .errors import UserError

Model = Literal["pinhole", "fisheye"]
_MOST_COEFFICIENTS = {"pinhole": 12, "fisheye": 4}
_WIDEST_ANGLE = {"pinhole": np.radians(88), "fisheye": np.pi}  # From the optical axis
_TOLERANCE = 1e-7  # In focal lengths


@dataclass(frozen=True)
class Lens:
    """`distortion` is in OpenCV's order, and coefficients that are left out are zero.

    pinhole: k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4, as `cv2.projectPoints` takes them.
    fisheye: k1, k2, k3, k4, as `cv2.fisheye.projectPoints` takes them.
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    model: Model = "pinhole"

    def __post_init__(self) -> None:
        if self.model not in _MOST_COEFFICIENTS:
            raise UserError(f"There is no lens model '{self.model}'. Choose pinhole or fisheye.")
        distortion, most = tuple(map(float, self.distortion)), _MOST_COEFFICIENTS[self.model]
        if any(distortion[most:]):
            raise UserError(f"A {self.model} lens takes up to {most} distortion coefficients. Calibrate it with fewer.")
        object.__setattr__(self, "distortion", distortion[:most])
        numbers = (self.width, self.height, self.fx, self.fy, self.cx, self.cy, *distortion)
        if not np.isfinite(numbers).all() or min(numbers[:4]) <= 0:
            raise UserError("A lens needs finite numbers, and a size and focal lengths above zero. Calibrate it again.")

    @classmethod
    def from_field_of_view(cls, width: int, height: int, degrees: float) -> Self:
        """A centred pinhole without distortion, from its horizontal field of view."""
        focal = float(width / 2 / np.tan(np.radians(degrees) / 2))
        return cls(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)

    @property
    def matrix(self) -> np.ndarray:
        """OpenCV's camera matrix, K."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    @property
    def is_pinhole(self) -> bool:
        """Whether it has no distortion."""
        return self.model == "pinhole" and not any(self.distortion)

    @property
    def field_of_view(self) -> float:
        """Degrees between the left and right edges, through the principal point."""
        edges = self.unproject([(-0.5, self.cy), (self.width - 0.5, self.cy)])
        return float(np.degrees(np.arccos(edges[:, 2]).sum()))

    def project(self, rays: ArrayLike) -> np.ndarray:
        """Pixels (..., 2) of rays or points (..., 3). NaN beyond the angle at which the model folds back."""
        rays = np.asarray(rays, float)
        off_axis = np.hypot(rays[..., :1], rays[..., 1:2])
        angles = np.arctan2(off_axis, rays[..., 2:])
        angles = np.where(angles <= self._radial_table[0][-1], angles, np.nan)
        directions = rays[..., :2] / np.where(off_axis > 0, off_axis, 1)
        distorted = directions * self._distorted_radius(angles) + self._decentring(directions, angles)
        return distorted * (self.fx, self.fy) + (self.cx, self.cy)

    def unproject(self, pixels: ArrayLike) -> np.ndarray:
        """Unit rays (..., 3) through pixels (..., 2). NaN where no ray reaches the pixel."""
        distorted = (np.asarray(pixels, float) - (self.cx, self.cy)) / (self.fx, self.fy)
        table_angles, table_radii = self._radial_table
        decentring, steps_left = np.zeros(2), 30
        while True:  # The radial part is inverted by table, and the much smaller rest by fixed-point iteration.
            radial = distorted - decentring
            radii = np.hypot(radial[..., :1], radial[..., 1:])
            angles, directions = np.interp(radii, table_radii, table_angles), radial / np.where(radii > 0, radii, 1)
            before, decentring = decentring, self._decentring(directions, angles)
            unsettled = (np.abs(decentring - before) > _TOLERANCE).any(axis=-1, keepdims=True)
            steps_left -= 1
            if not unsettled.any() or not steps_left:
                break
        angles = np.where(unsettled | (radii > table_radii[-1]), np.nan, angles)
        return np.concatenate([directions * np.sin(angles), np.cos(angles)], axis=-1)

    def resized(self, width: int, height: int) -> Self:
        """The lens for another picture size. As in a camera's own modes, another shape keeps the longer side."""
        return self._zoomed(max(width, height) / max(self.width, self.height), width, height)

    def cropped(self, share: float) -> Self:
        """The lens after stabilisation, which enlarges the middle `share` of the width to the whole picture."""
        if not 0 < share <= 1:
            raise UserError(f"A crop cannot keep {share} of the picture. Give a share above 0, and up to 1.")
        return self._zoomed(1 / share, self.width, self.height)

    def pinhole(self) -> Self:
        """The same camera matrix without distortion."""
        return replace(self, distortion=(), model="pinhole")

    def _zoomed(self, scale: float, width: int, height: int) -> Self:
        cx = (self.cx - (self.width - 1) / 2) * scale + (width - 1) / 2
        cy = (self.cy - (self.height - 1) / 2) * scale + (height - 1) / 2
        return replace(self, width=width, height=height, fx=self.fx * scale, fy=self.fy * scale, cx=cx, cy=cy)

    @property
    def _coefficients(self) -> tuple[float, ...]:
        return self.distortion + (0.0,) * (_MOST_COEFFICIENTS[self.model] - len(self.distortion))

    def _distorted_radius(self, angles: np.ndarray) -> np.ndarray:
        """In focal lengths, of rays at these angles from the optical axis."""
        if self.model == "fisheye":
            return angles * polyval(angles**2, (1, *self._coefficients))
        k1, k2, _, _, k3, k4, k5, k6 = self._coefficients[:8]
        radii = np.tan(angles)
        return radii * polyval(radii**2, (1, k1, k2, k3)) / polyval(radii**2, (1, k4, k5, k6))

    def _decentring(self, directions: np.ndarray, angles: np.ndarray) -> np.ndarray:
        """The tangential and thin-prism shifts, in focal lengths."""
        if self.model == "fisheye" or not any(self.distortion[2:4] + self.distortion[8:]):
            return np.zeros(2)
        p1, p2, s1, s2, s3, s4 = self._coefficients[2:4] + self._coefficients[8:]
        x, y = np.moveaxis(directions * np.tan(angles), -1, 0)
        r2 = x * x + y * y
        shift_x = 2 * p1 * x * y + p2 * (r2 + 2 * x * x) + s1 * r2 + s2 * r2 * r2
        shift_y = p1 * (r2 + 2 * y * y) + 2 * p2 * x * y + s3 * r2 + s4 * r2 * r2
        return np.stack([shift_x, shift_y], axis=-1)

    @cached_property
    def _radial_table(self) -> tuple[np.ndarray, np.ndarray]:
        """Angles and their distorted radii, for as long as the radius grows."""
        angles = np.linspace(0, _WIDEST_ANGLE[self.model], 2**14)
        radii = self._distorted_radius(angles)
        folds = np.flatnonzero(~(np.diff(radii) > 0))
        end = folds[0] + 1 if len(folds) else len(angles)
        return angles[:end], radii[:end]


# Wide mode at 16:9 in air, from Gyroflow's profile of the GoPro HERO10
GOPRO_WIDE = Lens(1920, 1080, 0.4678 * 1920, 0.4678 * 1920, 959.5, 539.5, (0.0342, 0.0677, -0.0741, 0.0299), "fisheye")
# The share of the width that GoPro's stabilisation keeps
HYPERSMOOTH, BOOST = 0.93, 0.75
