"""Light meshes for a physics engine."""

from collections.abc import Iterator

import bmesh
import bpy
import numpy as np
from bpy.types import Mesh

from .baking import Workspace
from .narrowing import as_type
from .objects import data_arrays, mesh_arrays

Arrays = tuple[np.ndarray, np.ndarray]  # Vertices and triangles
_SHELL_CORNERS, _CLUTTER_CORNERS = 64, 20
_SMALLEST, _LARGEST_CONVEX = 0.02, 0.3  # Metres across a piece
_TRIANGLES_PER_M2, _FEWEST_TRIANGLES = 1500, 200


def collision_mesh(workspace: Workspace, mesh: Mesh, is_oyster: bool) -> Mesh | None:
    """An oyster's convex hull. Of other objects, small pieces are left out and large ones keep their hollows."""
    vertices, triangles = data_arrays(mesh)
    if is_oyster:
        return _mesh(workspace, [convex_hull(vertices, _SHELL_CORNERS)])
    parts = []
    for piece in _loose_pieces(vertices, triangles):
        if (size := np.ptp(piece[0], axis=0).max()) > _LARGEST_CONVEX:
            parts.append(_decimated(workspace, piece))
        elif size > _SMALLEST:
            parts.append(convex_hull(piece[0], _CLUTTER_CORNERS))
    return _mesh(workspace, parts) if parts else None


def convex_hull(points: np.ndarray, corners: int) -> Arrays:
    """Of the outermost points in evenly spread directions."""
    heights = 1 - (2 * np.arange(corners) + 1) / corners
    angles, radii = np.pi * (3 - 5**0.5) * np.arange(corners), np.sqrt(1 - heights**2)
    directions = np.stack([radii * np.cos(angles), radii * np.sin(angles), heights])
    rounded = points / np.maximum(np.ptp(points, axis=0), 1e-9)  # Or a flat shell's rim would get few corners
    hull = bmesh.new()
    try:
        for point in points[np.unique((rounded @ directions).argmax(axis=0))].tolist():
            hull.verts.new(point)
        bmesh.ops.convex_hull(hull, input=list(hull.verts))
        hull.verts.index_update()
        triangles = [[loop.vert.index for loop in triangle] for triangle in hull.calc_loop_triangles()]
        return _compacted(np.array([vertex.co[:] for vertex in hull.verts]), np.array(triangles, int).reshape(-1, 3))
    finally:
        hull.free()


def _loose_pieces(vertices: np.ndarray, triangles: np.ndarray) -> Iterator[Arrays]:
    """Connected components, by spreading the lowest vertex number of each."""
    labels, before = np.arange(len(vertices)), None
    while before is None or (labels != before).any():
        before = labels.copy()
        np.minimum.at(labels, triangles, labels[triangles].min(axis=1, keepdims=True))
        labels = labels[labels]
    triangles = triangles[np.argsort(labels[triangles[:, 0]], kind="stable")]
    for piece in np.split(triangles, np.flatnonzero(np.diff(labels[triangles[:, 0]])) + 1):
        yield _compacted(vertices, piece)


def _compacted(vertices: np.ndarray, triangles: np.ndarray) -> Arrays:
    used, renumbered = np.unique(triangles, return_inverse=True)
    return vertices[used], renumbered.reshape(-1, 3)


def _decimated(workspace: Workspace, piece: Arrays) -> Arrays:
    a, b, c = piece[0][piece[1].T]
    wanted = max(_TRIANGLES_PER_M2 * np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2, _FEWEST_TRIANGLES)
    obj = workspace.temporary(bpy.data.objects.new("Piece", _mesh(workspace, [piece])))
    as_type(obj.modifiers.new("Decimate", "DECIMATE"), bpy.types.DecimateModifier).ratio = min(wanted / len(a), 1)
    with workspace.showing([obj]):
        return mesh_arrays(obj, bpy.context.evaluated_depsgraph_get())


def _mesh(workspace: Workspace, parts: list[Arrays]) -> Mesh:
    vertices, triangles = [], []
    for part_vertices, part_triangles in parts:
        triangles += (part_triangles + len(vertices)).tolist()
        vertices += part_vertices.tolist()
    mesh = workspace.temporary(bpy.data.meshes.new("collision"))
    mesh.from_pydata(vertices, [], triangles)
    return mesh
