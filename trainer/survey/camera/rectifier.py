"""The camera, and the rectifier that redraws its pictures as the seabed looks from straight above.

Points of a picture are shares of its width and height. Points of the rectified view are pixels.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

from ....shared.distortion import BarrelDistortion
from ....shared.errors import UserError
from ....shared.labels import resized_labels
from ....shared.lens import Lens
from ...data.pixels import Size
from ...data.scaling import resized
from .geometry import as_complex, grid, pairs, remapped, transformed, values_at

WATER = 1.34  # Refractive index of seawater.
SIDE = 448  # A rectified view has the area of a square of this side, however large the picture.
_SAMPLES = 96  # Points along each side of a picture, to find where it lands.
_FAR_OUT = 1e3  # Stands for a ray that the lens does not image, and for a pixel that no ray reaches.


@dataclass(frozen=True, eq=False)
class Camera:
    """Angles are in degrees. With no field of view or lens, the camera looks straight down and has no far field."""

    field_of_view: float | None = None  # From the picture's left edge to its right.
    behind_flat_port: bool = False  # Whether that angle, or the lens, is the one in air.
    tilt: float = 0  # Towards the top of the picture.
    distortion: float = 0  # Of a `BarrelDistortion`.
    far_field: float = 60  # Seabed further than this from straight down is left out.
    ignore: np.ndarray | None = None  # (H, W) bool
    lens: Lens | None = None  # In place of the field of view and the distortion.
    roll: float = 0  # Towards the right of the picture.
    is_sideways: bool = False  # Whether the field of view runs from the picture's top to its bottom instead.

    @lru_cache(maxsize=8)  # noqa: B019 (few cameras are in use at a time)
    def rectifier(self, size: Size) -> "Rectifier":
        return Rectifier(self, size)

    @property
    def has_lens(self) -> bool:
        return bool(self.field_of_view or self.lens)

    @property
    def slant(self) -> float:
        """The angle between straight down and the middle of the picture."""
        return math.degrees(math.acos(levelling(self.tilt, self.roll)[2, 2]))

    def to_rays(self, points: np.ndarray, size: Size) -> np.ndarray:
        """The rays in the water that points of a picture show, where they cross a plane at a distance of 1."""
        pixels = pairs(points) * size[::-1]
        if self.lens:
            rays = _resized(self.lens, size).unproject(pixels - 0.5)
            rays = np.nan_to_num(as_complex(rays) / np.maximum(rays[..., 2], 1 / _FAR_OUT), nan=_FAR_OUT)
        else:
            barrel, middle, focal = self._pinhole(size)
            rays = (as_complex(barrel.to_pinhole(pixels)) - middle) / focal
        if self.behind_flat_port:  # Snell's law, for the tangents of the two angles.
            rays = rays / np.sqrt(WATER**2 + (WATER**2 - 1) * np.abs(rays) ** 2)
        return rays

    def from_rays(self, rays: np.ndarray, size: Size) -> np.ndarray:
        if self.behind_flat_port:
            rays = rays * WATER / np.sqrt(np.maximum(1 - (WATER**2 - 1) * np.abs(rays) ** 2, 1e-6))
        if self.lens:
            pixels = _resized(self.lens, size).project(np.stack([rays.real, rays.imag, np.ones(rays.shape)], axis=-1))
            return np.nan_to_num(as_complex((pixels + 0.5) / size[::-1]), nan=_FAR_OUT)
        barrel, middle, focal = self._pinhole(size)
        return as_complex(barrel.from_pinhole(pairs(rays * focal + middle)) / size[::-1])

    def _pinhole(self, size: Size) -> tuple[BarrelDistortion, complex, float]:
        barrel = BarrelDistortion(self.distortion, size.width, size.height)
        middle = complex(size.width, size.height) / 2
        edge = middle + (1j * middle.imag if self.is_sideways else middle.real)
        edge = abs(complex(*barrel.to_pinhole(np.array([edge.real, edge.imag]))) - middle)
        return barrel, middle, edge / math.tan(math.radians(self.field_of_view or 1) / 2)


def levelling(tilt: float, roll: float) -> np.ndarray:
    """The rotation from a camera's axes to those of one that looks straight down."""
    return cv2.Rodrigues(np.radians([tilt, roll, 0.0]))[0]


@lru_cache(maxsize=8)
def _resized(lens: Lens, size: Size) -> Lens:
    return lens.resized(size.width, size.height)


class Rectifier:
    """For pictures that were recorded at `original` size. They may be handed over at any other."""

    def __init__(self, camera: Camera, original: Size) -> None:
        self.camera, self.original = camera, original
        self._homography = levelling(camera.tilt, camera.roll)  # From rays to the seabed.
        ground = self._to_ground(grid(Size(_SAMPLES, _SAMPLES)).astype(complex) / (_SAMPLES - 1))
        near = ground[self._is_surveyed(ground)]
        if near.size < ground.size / 20:
            raise UserError(
                f"At a tilt of {camera.slant:.0f}°, almost all of the picture is more than {camera.far_field:g}° from "
                "straight down, where oysters hide each other. Check --tilt (0 looks down), or raise --far-field."
            )
        self._corner = complex(near.real.min(), near.imag.min())
        width, height = float(np.ptp(near.real)), float(np.ptp(near.imag))
        self.pixel = math.sqrt(width * height) / SIDE  # In altitudes.
        self.size = Size(math.ceil(height / self.pixel), math.ceil(width / self.pixel))

    def within(self, visible: np.ndarray | None) -> "Rectifier":
        """The same for one frame, which shows seabed only where a coarse map of it is true."""
        return self if visible is None or visible.all() else _PartlySeen(self, visible)

    def check(self) -> None:
        if self.area < SIDE**2 / 20:
            raise UserError("--ignore leaves almost nothing but the far field. Check the mask and --tilt.")

    def from_picture(self, points: np.ndarray) -> np.ndarray:
        return (self._to_ground(points) - self._corner) / self.pixel - (0.5 + 0.5j)

    def to_picture(self, points: np.ndarray) -> np.ndarray:
        rays = transformed(self._ground(points), np.linalg.inv(self._homography))
        return self.camera.from_rays(rays, self.original)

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
        return values_at(self.shown(size), as_complex(places)) & self._is_surveyed(self._ground(grid(self.size)))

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
        return self.shown(size) & self._is_surveyed(self._to_ground(points))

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
        return transformed(self.camera.to_rays(points, self.original), self._homography)

    def _is_surveyed(self, ground: np.ndarray) -> np.ndarray:
        return np.abs(ground) < math.tan(math.radians(self.camera.far_field))

    @lru_cache(maxsize=4)  # noqa: B019
    def _cells(self, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """The cell of a coarse map in which each rectified pixel lies, and the counted pixels of each cell."""
        size, places = self._sampling
        x, y = np.moveaxis(((places + 0.5) / size[::-1]).clip(0, 0.999) * shape[::-1], -1, 0).astype(np.int32)
        cells = y * shape[1] + x
        return cells, np.bincount(cells[self.counted], minlength=math.prod(shape))


class _PartlySeen(Rectifier):
    """Shares all that is costly with the rectifier of the whole frame."""

    def __init__(self, whole: Rectifier, visible: np.ndarray) -> None:
        self.camera, self.original, self.pixel, self.size = whole.camera, whole.original, whole.pixel, whole.size
        self._homography, self._corner, self._sampling = whole._homography, whole._corner, whole._sampling
        self.centre, self.flare, self._whole, self._visible = whole.centre, whole.flare, whole, visible
        self.area = int(whole._cells(visible.shape)[1] @ visible.ravel())

    @cached_property
    def counted(self) -> np.ndarray:
        return self._whole.counted & self._visible.take(self._whole._cells(self._visible.shape)[0])

    def shown(self, size: Size) -> np.ndarray:
        return self._whole.shown(size)

    def room(self, size: Size) -> np.ndarray:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self._whole.room(size)

    def counted_in_picture(self, size: Size) -> np.ndarray:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self._whole.counted_in_picture(size) & resized_labels(self._visible, *size)


class QuadratRectifier(Rectifier):
    """Its view is the inside of a quadrat, whose sides are 1 long. The frame cuts oysters as a picture's edge does."""

    def __init__(self, camera: Camera, original: Size, corners: np.ndarray) -> None:
        """The corners are (4, 2) pixels, clockwise from the top left."""
        self.camera, self.original = camera, original
        rays = pairs(camera.to_rays(as_complex(corners / original[::-1]), original))
        square = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32)
        self._homography = cv2.getPerspectiveTransform(rays.astype(np.float32), square)
        self._homography *= np.sign(self._homography[2] @ (*rays.mean(axis=0), 1))
        self._corner, self.pixel, self.size = 0j, 1 / SIDE, Size(SIDE, SIDE)
        self.centre = (SIDE - 1) / 2 * (1 + 1j)
        if camera.ignore is None:
            self.area = SIDE**2

    def slant(self, point: complex) -> float:
        return 0

    def shown(self, size: Size) -> np.ndarray:
        steps = np.linspace(0, SIDE, 16, endpoint=False)
        rim = np.concatenate([steps, SIDE + 1j * steps, SIDE * (1 + 1j) - steps, 1j * (SIDE - steps)]) - (0.5 + 0.5j)
        outline = (pairs(self.to_picture(rim)) * size[::-1] - 0.5) * 16
        inside = cv2.fillPoly(np.zeros(size, np.uint8), [outline.round().astype(np.int32)], (1,), shift=4)
        return super().shown(size) & (inside > 0)

    @cached_property
    def counted(self) -> np.ndarray:
        size, places = self._sampling
        return values_at(super().shown(size), as_complex(places))

    def counted_in_picture(self, size: Size) -> np.ndarray:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.shown(size)


def _distances(region: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform(np.pad(region, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
