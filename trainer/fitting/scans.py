"""Shell settings from 3D scans of single valves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import trimesh
from scipy.interpolate import LinearNDInterpolator
from scipy.optimize import least_squares
from scipy.spatial import KDTree

from ...shared.errors import UserError
from ...shared.mesh import capped, capped_triangles, transformed
from ...shared.oyster import grow_oysters
from ...shared.reef import unit_frame
from ...shared.settings import SPECS, Shell
from ...shared.shell import EVEN_KNOTS, HALVES, SIGMA1_UNITS, grow_layers, outline_points
from ...shared.valve import with_inside

_PIXELS = 400  # To a shell length, in top views
_SAMPLES = 20_000
_LAYERS = 10
_SPLINE_SMOOTHING = 0.7  # A cubic spline strays this share as far as its control points
_KNOTS = np.stack([EVEN_KNOTS] * 2)
_MIRRORED = [0, *range(11, 0, -1)]


@dataclass(frozen=True)
class ScanFit:
    """One scan and the valve fitted to it. Lengths are in shell lengths."""

    shell: Shell
    width: float
    depth: float
    iou: float  # Of the fitted outline and the scan's top view
    surface_error: float  # Mean distance between the two surfaces, both ways


def fit_scan(path: Path) -> ScanFit:
    scan = _aligned(path)
    top_view = _top_view(scan.triangles[..., :2])
    outline = _fit_outline(top_view)
    fitted_view = _top_view(_curve(outline)[None])
    points = _surface_points(scan)
    shell, placement = _fit_dome(outline, points)
    rings = with_inside(_rings(shell, placement)[None], shell.hollow)[0]
    fitted = _surface_points(trimesh.Trimesh(capped(rings[None])[0], capped_triangles(*rings.shape[:2])))
    distances = [KDTree(a).query(b)[0].mean() for a, b in ((points, fitted), (fitted, points))]
    iou = (top_view & fitted_view).sum() / (top_view | fitted_view).sum()
    _, width, depth = scan.extents.tolist()
    return ScanFit(shell, width, depth, float(iou), float(np.mean(distances)))


def pooled_settings(fits: Sequence[ScanFit]) -> dict[str, Any]:
    """The mean shape, with noise and proportions that give the scans' variety. Scans have no reliable units."""
    outlines = np.array([fit.shell.outline for fit in fits])
    widths = np.array([fit.width for fit in fits])
    outlines[..., 1] *= (widths.mean() / widths)[:, None]  # Width is a setting of its own
    mean = outlines.mean(0)
    mean = (mean + mean[_MIRRORED] * (1, -1)) / 2  # Shells bend either way
    values: dict[str, Any] = {"outline": mean.round(3).tolist(), "mu1": 0, "mu2": 0}
    if len(fits) > 1:
        # Measured across the outline: control points also slide along it, which changes no shape.
        strays = [KDTree(_curve(mean)).query(_curve(outline))[0] for outline in outlines]
        values["sigma1"] = min(round(np.sqrt(np.mean(np.square(strays))) / _SPLINE_SMOOTHING * SIGMA1_UNITS), 400)
    values |= {name: round(np.mean([getattr(fit.shell, name) for fit in fits]), 2) for name in ("apex", "roundness")}

    # Ridges, flutes and noise add to a valve's size, so grow some and compare.
    trial = replace(Shell().without_fouling(), **values, width=(1, 1), empty_share=1, broken_share=0, slender_share=0)
    depth = np.mean([fit.depth for fit in fits])
    grown = np.ones(3)
    for _ in range(4):
        sizes = np.array([np.ptp(o.mesh.vertices, axis=0) for o in grow_oysters(trial, 300, np.random.default_rng(0))])
        grown = np.median(sizes / sizes[:, :1], axis=0)  # A few are flat lids
        trial = replace(trial, layer_depth=float(np.clip(trial.layer_depth * depth / grown[2], 0.002, 0.1)))
    spread = 3**0.5 * widths.std()  # Of a uniform range with that deviation
    values["width"] = np.clip((widths.mean() + np.array([-spread, spread])) / grown[1], 0.2, 2).round(2).tolist()
    values |= {"layer_depth": round(trial.layer_depth, 4), "layers": trial.layers, "ingrowth": trial.ingrowth}
    return {f"shell.{name}": value for name, value in values.items()}


def _aligned(path: Path) -> trimesh.Trimesh:
    """The scan in the frame of a generated valve: hinge at the origin, lip at x = 1, and bulging upwards."""
    try:
        scan: Any = trimesh.load(path, force="mesh")
        points = _surface_points(scan)
    except Exception as error:  # Each of trimesh's readers fails in its own way
        raise UserError(f"Cannot read a surface from {path} ({error}). Export it again as a mesh with faces.") from None
    scan.vertices = transformed(scan.vertices, unit_frame(points))
    x, y, z = _surface_points(scan).T
    middle = np.hypot(x, y) < 0.2
    if not middle.any():
        raise UserError(f"{path} is not one valve: it has no middle. Give one valve in each file.")
    flip_x = -1 if np.ptp(y[x < -0.25]) > np.ptp(y[x > 0.25]) else 1  # The hinge is the narrow end
    flip_z = -1 if z[middle].mean() < z[~middle].mean() else 1
    vertices = scan.vertices * (flip_x, flip_x * flip_z, flip_z)
    scan.vertices = (vertices - (vertices[:, 0].min(), 0, vertices[:, 2].min())) / np.ptp(vertices[:, 0])
    return scan


def _surface_points(mesh: trimesh.Trimesh) -> np.ndarray:
    return np.asarray(trimesh.sample.sample_surface(mesh, _SAMPLES, seed=0)[0])


def _top_view(polygons: np.ndarray) -> np.ndarray:
    canvas = np.zeros((2 * _PIXELS, 2 * _PIXELS), np.uint8)
    for polygon in ((polygons + np.array([0.5, 1])) * _PIXELS * 16).round().astype(np.int32):
        cv2.fillPoly(canvas, [polygon], (1,), shift=4)  # One at a time, or overlapping faces would cancel
    return canvas.view(bool)


def _curve(outline: np.ndarray, points: int = 400) -> np.ndarray:
    return outline_points(outline[HALVES], _KNOTS, points)


def _fit_outline(top_view: np.ndarray) -> np.ndarray:
    """Control points (12, 2) whose splines pass nearest the edge of the top view, and it nearest them."""
    contours = cv2.findContours(top_view.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    edge = max(contours, key=cv2.contourArea)[::3, 0] / _PIXELS - (0.5, 1)
    weights = _curve(np.eye(12))  # Each curve point as a sum of control points
    start = np.array(Shell().outline)
    start[:, 1] *= np.ptp(edge[:, 1]) / np.ptp(_curve(start)[:, 1])
    outline = start
    regulariser = 0.5 * np.eye(12)  # Holds control points in like places on all scans, so that they can be averaged
    for _ in range(30):
        curve = weights @ outline
        rows = np.concatenate([weights[KDTree(curve).query(edge)[1]], weights, regulariser])
        targets = np.concatenate([edge, edge[KDTree(edge).query(curve)[1]], regulariser @ start])
        outline = np.linalg.lstsq(rows, targets, rcond=None)[0]
    return outline


def _rings(shell: Shell, placement: np.ndarray) -> np.ndarray:
    """A valve without noise, on a plane that is given by its height and two slopes."""
    rings = grow_layers(shell, 1, _LAYERS, np.random.default_rng(0)).rings[0].astype(float)
    rings[..., 2] += placement[0] + rings[..., :2] @ placement[1:]
    return rings


def _fit_dome(outline: np.ndarray, points: np.ndarray) -> tuple[Shell, np.ndarray]:
    """The layers over an outline that best follow the scan's upper surface."""
    ordered = points[np.argsort(-points[:, 2])]
    upper = ordered[np.unique((ordered[:, :2] * 30).round(), axis=0, return_index=True)[1]]
    plain = replace(Shell(), outline=outline.tolist(), mu1=0, sigma1=0, mu2=0, sigma2=0, points=64)
    names = ("apex", "roundness", "layer_depth")

    def shell_of(parameters: np.ndarray) -> Shell:
        return replace(plain, **dict(zip(names, parameters[:3].tolist(), strict=True)))

    def residuals(parameters: np.ndarray) -> np.ndarray:
        vertices = _rings(shell_of(parameters), parameters[3:]).reshape(-1, 3)
        return np.nan_to_num(LinearNDInterpolator(vertices[:, :2], vertices[:, 2])(upper[:, :2]) - upper[:, 2])

    limits = np.array([SPECS[f"shell.{name}"].limits for name in names] + [(-1, 1)] * 3)
    best = least_squares(
        residuals, [0.45, 1.5, 0.025, 0.02, 0.02, 0.02], bounds=limits.T, diff_step=1e-2, max_nfev=20
    ).x
    return shell_of(best), best[3:]
