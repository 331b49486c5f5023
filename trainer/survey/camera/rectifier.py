"""The camera, and the rectifier that redraws its pictures as the seabed looks from straight above.

Points of a picture are shares of its width and height. Points of the rectified view are pixels.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

from ....shared.errors import UserError
from ....shared.labels import resized_labels
from ....shared.optics import Lens
from ...data.pixels import Size
from ...data.scaling import resized
from .geometry import as_complex, grid, pairs, remapped, values_at

WATER = 1.34  # Refractive index of seawater.
SIDE = 448  # A rectified view has the area of a square of this side, however large the picture.
_SAMPLES = 96  # Points along each side of a picture, to find where it lands.


@dataclass(frozen=True, eq=False)
class Camera:
    """Angles are in degrees. With no field of view, the camera looks straight down and has no far field."""

    field_of_view: float | None = None  # From the picture's left edge to its right.
    behind_flat_port: bool = False  # Whether that angle is the one in air.
    tilt: float = 0
    distortion: float = 0
    far_field: float = 60  # Seabed further than this from straight down is left out.
    ignore: np.ndarray | None = None  # (H, W) bool

    @lru_cache(maxsize=8)  # noqa: B019 (a survey has one camera)
    def rectifier(self, size: Size) -> "Rectifier":
        return Rectifier(self, size)


class Rectifier:
    """For pictures that were recorded at `original` size. They may be handed over at any other."""

    def __init__(self, camera: Camera, original: Size) -> None:
        self.camera, self.original = camera, original
        self._lens = Lens(camera.distortion, original.width, original.height)
        self._middle = complex(original.width, original.height) / 2
        edge = self._lens.to_pinhole(np.array([original.width, original.height / 2]))[0] - original.width / 2
        self._focal = edge / math.tan(math.radians(camera.field_of_view or 1) / 2)
        self._cos, self._sin = math.cos(math.radians(camera.tilt)), math.sin(math.radians(camera.tilt))
        self._reach = math.tan(math.radians(camera.far_field))

        ground = self._to_ground(grid(Size(_SAMPLES, _SAMPLES)).astype(complex) / (_SAMPLES - 1))
        near = ground[np.abs(ground) < self._reach]
        if near.size < ground.size / 20:
            raise UserError(
                f"At --tilt {camera.tilt:g}, almost all of the picture is more than {camera.far_field:g}° from "
                "straight down, where oysters hide each other. Check --tilt (0 looks down), or raise --far-field."
            )
        self._corner = complex(near.real.min(), near.imag.min())
        width, height = float(np.ptp(near.real)), float(np.ptp(near.imag))
        self.pixel = math.sqrt(width * height) / SIDE  # In altitudes.
        self.size = Size(math.ceil(height / self.pixel), math.ceil(width / self.pixel))

    def check(self) -> None:
        if self.area < SIDE**2 / 20:
            raise UserError("--ignore leaves almost nothing but the far field. Check the mask and --tilt.")

    def from_picture(self, points: np.ndarray) -> np.ndarray:
        return (self._to_ground(points) - self._corner) / self.pixel - (0.5 + 0.5j)

    def to_picture(self, points: np.ndarray) -> np.ndarray:
        ground = self._ground(points)
        depth = np.maximum(self._cos - ground.imag * self._sin, 1e-6)
        rays = (ground.real + 1j * (ground.imag * self._cos + self._sin)) / depth
        if self.camera.behind_flat_port:
            rays = rays * WATER / np.sqrt(np.maximum(1 - (WATER**2 - 1) * np.abs(rays) ** 2, 1e-6))
        return as_complex(self._lens.from_pinhole(pairs(rays * self._focal + self._middle)) / self.original[::-1])

    def slant(self, point: complex) -> float:
        """The angle, in radians from straight down, at which a point of the rectified view is seen."""
        return math.atan(abs(self._ground(np.array(point))))

    def draw(self, picture: np.ndarray) -> np.ndarray:
        """The rectified view of a grey or colour picture."""
        size, places = self._sampling
        return remapped(resized(picture, *size), places, cv2.INTER_LINEAR)

    def draw_labels(self, labels: np.ndarray) -> np.ndarray:
        size, places = self._sampling
        labels = resized_labels(labels, *size).astype(np.uint16)
        return remapped(labels, places, cv2.INTER_NEAREST) * self.counted

    @cached_property
    def counted(self) -> np.ndarray:
        """The part of the rectified view that is surveyed: in the picture, not ignored and not in the far field."""
        size, places = self._sampling
        return values_at(self.shown(size), as_complex(places)) & (np.abs(self._ground(grid(self.size))) < self._reach)

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.counted))

    @cached_property
    def probes(self) -> np.ndarray:
        """Points spread evenly over the counted part."""
        points = grid(self.size)[self.counted]
        return points[np.random.default_rng(0).choice(len(points), 600)].astype(complex)

    @cached_property
    def centre(self) -> complex:
        return complex(grid(self.size)[self.counted].astype(complex).mean())

    @cached_property
    def flare(self) -> float:
        """How much the footprint widens with distance: 0 for a rectangle, and 0.5 for a triangle."""
        near, far = np.abs(self.from_picture(np.array([1 + 1j, 1])) - self.from_picture(np.array([1j, 0])))
        return max(float(1 - near / min(far, self.size.width)) / 2, 0)

    @cached_property
    def margin(self) -> np.ndarray:
        """Each pixel's distance from the nearest one that is not counted."""
        return _distances(self.counted)

    def shown(self, size: Size) -> np.ndarray:
        """The pixels of a picture that are not ignored."""
        return np.ones(size, bool) if self.camera.ignore is None else ~resized_labels(self.camera.ignore, *size)

    @lru_cache(maxsize=4)  # noqa: B019
    def room(self, size: Size) -> np.ndarray:
        """For each pixel of a picture, how far it is from the edge and from what is ignored."""
        return _distances(self.shown(size))

    @lru_cache(maxsize=4)  # noqa: B019
    def counted_in_picture(self, size: Size) -> np.ndarray:
        points = as_complex((pairs(grid(size)) + 0.5) / size[::-1])
        return self.shown(size) & (np.abs(self._to_ground(points)) < self._reach)

    @cached_property
    def _sampling(self) -> tuple[Size, np.ndarray]:
        """The size to shrink a picture to, so that sampling it does not alias, and where to sample it."""
        factor = 1.25 * SIDE / math.sqrt(self.original.height * self.original.width)
        size = Size(round(self.original.height * factor), round(self.original.width * factor))
        places = pairs(self.to_picture(grid(self.size))) * size[::-1] - 0.5
        return size, places.clip(-9, 9999).astype(np.float32)

    def _ground(self, points: np.ndarray) -> np.ndarray:
        return (points + (0.5 + 0.5j)) * self.pixel + self._corner

    def _to_ground(self, points: np.ndarray) -> np.ndarray:
        """Where points of the picture lie on the seabed, in altitudes from below the camera."""
        rays = (as_complex(self._lens.to_pinhole(pairs(points) * self.original[::-1])) - self._middle) / self._focal
        if self.camera.behind_flat_port:  # Snell's law, for the tangents of the two angles.
            rays = rays / np.sqrt(WATER**2 + (WATER**2 - 1) * np.abs(rays) ** 2)
        drop = np.maximum(self._cos + rays.imag * self._sin, 1e-3)
        return (rays.real + 1j * (rays.imag * self._cos - self._sin)) / drop


def _distances(region: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform(np.pad(region, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
