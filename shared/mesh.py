"""Triangle meshes as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Mesh:
    vertices: np.ndarray  # (V, 3) in metres
    triangles: np.ndarray  # (T, 3), anticlockwise from outside
    uv: np.ndarray  # (V, 2)
    paint: np.ndarray  # (V, 4) linear colour, and how fully it covers the texture
    creased: bool = False  # Whether shading keeps sharp edges sharp


@dataclass(frozen=True)
class Solids:
    """N meshes of one topology, so that each step of modelling is one array operation."""

    vertices: np.ndarray  # (N, V, 3)
    triangles: np.ndarray  # (T, 3)
    uv: np.ndarray  # (N, V, 2)
    paint: np.ndarray  # (N, V, 4)

    @classmethod
    def of_rings(cls, rings: np.ndarray, paint: np.ndarray, uv: np.ndarray | None = None) -> Self:
        """Closed solids over (N, R, P, 3) rings, with `paint` and `uv` that broadcast to them.

        Without `uv`, the surface is unrolled about the centre of its last ring, in metres.
        """
        uv = _unrolled(rings) if uv is None else uv
        vertices, uv, paint = (
            capped(np.broadcast_to(values, (*rings.shape[:3], values.shape[-1])).astype(np.float32))
            for values in (rings, uv, paint)
        )
        return cls(vertices, capped_triangles(*rings.shape[1:3]), uv, paint)

    def merged(self, which: slice | np.ndarray = slice(None)) -> Mesh:
        vertices, uv, paint = self.vertices[which], self.uv[which], self.paint[which]
        offsets = np.arange(len(vertices), dtype=np.int32)[:, None, None] * vertices.shape[1]
        triangles = (self.triangles + offsets).reshape(-1, 3)
        return Mesh(vertices.reshape(-1, 3), triangles, uv.reshape(-1, 2), paint.reshape(-1, 4))

    def __getitem__(self, index: int) -> Mesh:
        return Mesh(self.vertices[index], self.triangles, self.uv[index], self.paint[index])


def _unrolled(rings: np.ndarray) -> np.ndarray:
    steps = np.diff(rings[:, ::-1], axis=1, prepend=rings[:, -1:].mean(2, keepdims=True).repeat(rings.shape[2], 2))
    distances = np.linalg.norm(steps, axis=-1).mean(2).cumsum(1)[:, ::-1]
    return distances[..., None, None] * circle(rings.shape[2])


def join(meshes: Sequence[Mesh]) -> Mesh:
    offsets = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])]).tolist()
    return Mesh(
        np.concatenate([mesh.vertices for mesh in meshes]),
        np.concatenate([mesh.triangles + offset for mesh, offset in zip(meshes, offsets, strict=True)]),
        np.concatenate([mesh.uv for mesh in meshes]),
        np.concatenate([mesh.paint for mesh in meshes]),
        any(mesh.creased for mesh in meshes),
    )


def surface_points(mesh: Mesh, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """(count, 3) points spread evenly over a mesh, and its normals there."""
    normals = _area_normals(mesh)
    areas = np.linalg.norm(normals, axis=1).cumsum(dtype=float)
    chosen = np.searchsorted(areas, rng.random(count) * areas[-1])
    weights = rng.dirichlet((1, 1, 1), count)[..., None]
    return (mesh.vertices[mesh.triangles[chosen]] * weights).sum(1), unit(normals[chosen])


def surface_area(mesh: Mesh) -> float:
    return float(np.linalg.norm(_area_normals(mesh), axis=1).sum())


def _area_normals(mesh: Mesh) -> np.ndarray:
    a, b, c = mesh.vertices[mesh.triangles.T]
    return np.cross(b - a, c - a) / 2


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)


def axes_along(forward: np.ndarray, upward: np.ndarray) -> np.ndarray:
    """Rotations (..., 3, 3) that turn x to `forward`, and z as near as it can be to `upward`."""
    x = unit(forward)
    y = unit(np.cross(upward, x))
    return np.stack([x, y, np.cross(x, y)], axis=-1)


def capped(rings: np.ndarray) -> np.ndarray:
    """(N, R, P, C) values on rings as (N, R * P + 2, C) on vertices: the rings, then the centres of both ends."""
    count, ring_count, points, channels = rings.shape
    return np.concatenate([rings.reshape(count, ring_count * points, channels), rings[:, [0, -1]].mean(2)], axis=1)


def grid_triangles(rows: int, columns: int, wrap: bool = False) -> np.ndarray:
    index = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)
    if wrap:
        index = np.hstack([index, index[:, :1]])
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    return np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)


@cache
def capped_triangles(rings: int, points: int) -> np.ndarray:
    """A closed surface over `capped` vertices, for anticlockwise rings listed from the bottom up."""
    first, end = np.arange(points, dtype=np.int32), np.full(points, rings * points, np.int32)
    last = first + (rings - 1) * points
    bottom = np.stack([end, np.roll(first, -1), first], axis=1)
    top = np.stack([end + 1, last, np.roll(last, -1)], axis=1)
    return np.concatenate([grid_triangles(rings, points, wrap=True), bottom, top])


def lathe(radii: np.ndarray, heights: np.ndarray, points: int) -> np.ndarray:
    """Rings (R, P, 3) of a profile turned about z."""
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    return np.stack(np.broadcast_arrays(*(np.outer(radii, f(angles)) for f in (np.cos, np.sin)), heights[:, None]), -1)


def circle(points: int) -> np.ndarray:
    """(P, 2) points on the unit circle, anticlockwise from +x."""
    return lathe(np.ones(1), np.zeros(1), points)[0, :, :2]


def ball(rings: int, points: int) -> np.ndarray:
    """Rings (R, P, 3) of the unit sphere."""
    latitudes = np.linspace(-1, 1, rings) * np.pi / 2 * rings / (rings + 0.5)
    return lathe(np.cos(latitudes), np.sin(latitudes), points)


def tubes(paths: np.ndarray, radii: np.ndarray | float, points: int) -> np.ndarray:
    """Rings (N, R, P, 3) around (N, R, 3) paths, with radii that broadcast to (N, R)."""
    tangents = np.gradient(paths, axis=1)
    # One side vector for a whole path keeps its rings from twisting.
    side = np.cross(tangents.mean(1, keepdims=True), (0.13, 0.07, 1))
    across = axes_along(tangents, side)[..., 1:]
    return paths[:, :, None] + np.asarray(radii)[..., None, None] * (circle(points) @ across.swapaxes(-1, -2))


def rotation(axis: int, angles: np.ndarray | float) -> np.ndarray:
    """Rotations (..., 3, 3) about x, y or z (0, 1 or 2)."""
    angles = np.asarray(angles, float)
    i, j = (axis + 1) % 3, (axis + 2) % 3
    matrices = np.zeros((*angles.shape, 3, 3))
    matrices[..., axis, axis] = 1
    matrices[..., i, i] = matrices[..., j, j] = np.cos(angles)
    matrices[..., j, i] = np.sin(angles)
    matrices[..., i, j] = -np.sin(angles)
    return matrices


def pose_matrix(turn: np.ndarray, position: np.ndarray) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = turn, position
    return pose


def transformed(points: np.ndarray, pose: np.ndarray) -> np.ndarray:
    return points @ pose[:3, :3].T + pose[:3, 3]
