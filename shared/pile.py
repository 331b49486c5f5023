"""Things dropped one by one onto the seabed and onto each other."""

import numpy as np

from .ground import Ground, Region
from .mesh import Mesh, pose_matrix, surface_area, surface_points

_MOST_CELLS = 3000
_MOST_SURFACE_POINTS = 100_000
_PROBES = 72
_STEPS = np.array([-0.75, -0.5, -0.3, -0.15, -0.06, 0, 0.06, 0.15, 0.3, 0.5, 0.75])
_SLOPES = np.stack(np.meshgrid(_STEPS, _STEPS), axis=-1).reshape(-1, 2)


def _tilt_onto(slope: np.ndarray) -> np.ndarray:
    """The rotation that lays the xy plane on the plane of this slope."""
    x = np.array([1, 0, slope[0]]) / np.hypot(1, slope[0])
    z = np.array([*-slope, 1]) / np.sqrt(1 + slope @ slope)
    return np.column_stack([x, np.cross(z, x), z])


_TILTS = np.array([_tilt_onto(slope) for slope in _SLOPES])


class Pile:
    """A height map of what has been dropped so far."""

    def __init__(self, ground: Ground, region: Region, item_size: float, least_cell: float = 0) -> None:
        low, high = region.bounds
        self.ground = ground
        self.origin = low - 2 * item_size
        extent = high + 2 * item_size - self.origin
        self.cell = max(item_size / 12, least_cell, float(np.sqrt(extent.prod())) / _MOST_CELLS)
        self.shape = (extent / self.cell).astype(int) + 1
        self.tops = np.full(self.shape.prod(), -np.inf)

    def height(self, points: np.ndarray, sink: float = 0) -> np.ndarray:
        """The top of the pile at (N, 2) points, or of the ground less `sink` where that is higher."""
        return np.fmax(self.cover(points), self.ground.height(points) - sink)

    def add(self, vertices: np.ndarray) -> None:
        np.maximum.at(self.tops, self._cells(vertices[:, :2]), vertices[:, 2])

    def add_surface(self, mesh: Mesh, rng: np.random.Generator) -> None:
        """For a mesh whose faces are larger than the cells."""
        count = min(int(2 * surface_area(mesh) / self.cell**2), _MOST_SURFACE_POINTS)
        self.add(np.concatenate([mesh.vertices, surface_points(mesh, count, rng)[0]]))

    def cover(self, points: np.ndarray) -> np.ndarray:
        """The height of the pile at (N, 2) points, or minus infinity where nothing lies."""
        return self.tops[self._cells(points)]

    def drop(
        self, vertices: np.ndarray, turn: np.ndarray, nudge: np.ndarray, at: np.ndarray, burial: float
    ) -> np.ndarray:
        """The pose in which a turned mesh comes to rest at a point: tilted to lie lowest, nudged, then in contact."""
        probes = vertices[:: len(vertices) // _PROBES | 1] @ turn.T
        sink = burial * float(np.ptp(probes[:, 2]))
        clearance = self.height(probes[:, :2] + at, sink) - probes[:, 2]
        lifts = (clearance - _SLOPES @ (probes[:, :2] - probes[:, :2].mean(0)).T).max(1)
        turn = nudge @ _TILTS[lifts.argmin()] @ turn

        placed = vertices @ turn.T
        placed[:, :2] += at
        lowest = placed[np.argsort(placed[:, 2], kind="stable")[: _PROBES // 2]]
        on_ground = np.fmax.reduce(self.ground.height(lowest[:, :2]) - sink - lowest[:, 2])
        # A cell holds the highest point within it, so a shell must settle a little to touch what is below.
        on_pile = (self.cover(placed[:, :2]) - placed[:, 2]).max() - self.cell / 2
        lift = np.fmax(on_ground, on_pile)
        if not np.isfinite(lift):  # Only its middle is over the ground
            lift = self.ground.height(at[None])[0] - lowest[0, 2]
        placed[:, 2] += lift
        self.add(placed)
        return pose_matrix(turn, np.array([*at, lift]))

    def _cells(self, points: np.ndarray) -> np.ndarray:
        cells = ((points - self.origin) / self.cell).astype(int)
        return np.asarray(np.ravel_multi_index(tuple(cells.T), self.shape, mode="clip"))
