"""A frame's scene as plain data. It depends on the settings, the seed and the frame's number alone."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .clutter import KINDS, UNDER_OYSTERS, strew
from .errors import UserError
from .ground import Ground, Region, Surface, Terrain
from .mesh import Mesh
from .pile import Pile
from .reef import Model, Placed, lay_models, lay_oysters, scatter_points
from .settings import MAX_OYSTERS, Settings
from .trajectory import Trajectory, swept_region, transect_extremes, transect_view
from .view import View, draw_view

MAX_POINTS = 15_000_000  # On the layers of a frame's oysters. Each takes about 2 kB to render.


@dataclass(frozen=True)
class OwnParts:
    """What the settings name in the user's .blend file."""

    surface: Surface | None = None
    view: View | None = None
    oysters: Sequence[Model] = ()
    clutter: Sequence[Model] = ()
    trajectory: Trajectory | None = None  # `view` is then its first


@dataclass(frozen=True)
class Layout:
    region: Region
    seabed: Mesh | None  # None on the user's own surface
    oysters: list[Placed]
    clutter: dict[str, Mesh]
    own_clutter: list[Placed]
    view: View  # Where a transect starts
    altitude: float
    trajectory: Trajectory | None = None


def reef_number(settings: Settings, index: int) -> int:
    """All frames of a transect show one reef."""
    return 0 if settings.transect.enabled else index


def stream(settings: Settings, number: int, purpose: str) -> np.random.Generator:
    """Each purpose has its own random numbers, so that a change of water leaves the reef where it was."""
    return np.random.default_rng([settings.batch.seed, number, zlib.crc32(purpose.encode())])


def frame_view(settings: Settings, layout: Layout, index: int) -> View:
    if layout.trajectory:
        return layout.trajectory.views[index]
    if not settings.transect.enabled:
        return layout.view
    return transect_view(settings.transect, layout.view, layout.altitude, index, stream(settings, 0, "path"))


def frame_time(settings: Settings, layout: Layout, index: int) -> float | None:
    """Seconds, in a transect."""
    if layout.trajectory:
        return layout.trajectory.times[index]
    return index / settings.transect.fps if settings.transect.enabled else None


def draw_layout(settings: Settings, number: int, own: OwnParts) -> Layout:
    rng = stream(settings, number, "reef")
    terrain, view, target, level, region, covered, count = _site(settings, number, own, rng)
    ground: Ground = own.surface or terrain
    shell_length, altitude = settings.shell.mean_length, float(view.position[2] - level)
    if own.trajectory:
        altitude = float(np.median([view.position[2] for view in own.trajectory.views]) - level)

    pile = Pile(ground, region, shell_length)
    littered = region if covered else None
    if own.surface and settings.reef.count and not own.trajectory:  # The user's surface may be vast
        littered = view.footprint(level, shell_length)

    def strewn(kinds: Sequence[str]) -> dict[str, Mesh]:
        meshes = (
            (kind, littered and strew(kind, settings.clutter, littered, pile, stream(settings, number, kind)))
            for kind in kinds
        )
        return {kind: mesh for kind, mesh in meshes if mesh}

    clutter = strewn(UNDER_OYSTERS)
    oysters = (
        lay_oysters(settings, count, region, pile, own.oysters, stream(settings, number, "oysters")) if count else []
    )
    own_clutter = []
    if own.clutter and littered:
        pieces = round(rng.uniform(*settings.clutter.collection_density) * littered.area)
        if pieces > MAX_OYSTERS:
            raise UserError(f"clutter.collection_density gives over {MAX_OYSTERS:,} copies in a frame. Lower it.")
        own_clutter = lay_models(own.clutter, scatter_points(littered, ground, pieces, rng), pile, rng)
    clutter |= strewn([kind for kind in KINDS if kind not in UNDER_OYSTERS])

    if not own.view:
        view = _clear_of_pile(view, pile, target, level, shell_length, rng, any(settings.camera.altitude_m))
    seabed = None if own.surface else terrain.mesh(region, rng.uniform(*settings.seabed.texture_m), rng.random(2))
    return Layout(region, seabed, oysters, clutter, own_clutter, view, altitude, own.trajectory)


def check_limits(settings: Settings, indices: Iterable[int], own: OwnParts) -> None:
    """Refuse now a frame with too many oysters, which would otherwise stop a batch part of the way."""

    def check(settings: Settings, numbers: Iterable[int]) -> None:
        for number in numbers:
            _site(settings, number, own, stream(settings, number, "reef"))

    # Most settings are far from the limits, which a few frames at their extremes show.
    reef = replace(settings.reef, density=(2 * settings.reef.density[1],) * 2, bare_share=0)
    camera = replace(settings.camera, scale=(settings.camera.scale[0],) * 2, tilt=(settings.camera.tilt[1],) * 2)
    camera = replace(camera, altitude_m=(camera.altitude_m[1],) * 2)
    try:
        check(replace(settings, reef=reef, camera=camera), range(20))
    except UserError:
        check(settings, dict.fromkeys(reef_number(settings, index) for index in indices))


class _Site(NamedTuple):
    terrain: Terrain
    view: View
    target: np.ndarray  # Where the camera is aimed
    level: float  # The ground's height there
    region: Region
    covered: float  # Square metres of the region that have ground
    oysters: int


def _site(settings: Settings, number: int, own: OwnParts, rng: np.random.Generator) -> _Site:
    """All that is known before any shell is grown."""
    terrain = Terrain.draw(settings.seabed, rng)
    ground: Ground = own.surface or terrain
    density = rng.uniform(*settings.reef.density)
    bare = rng.random() < settings.reef.bare_share and not settings.transect.enabled

    view = own.view or draw_view(settings, stream(settings, number, "view"))
    target = np.zeros(2)
    if own.surface:
        target = scatter_points(own.surface.region, ground, 1, stream(settings, number, "target"))[0]
    level = float(ground.height(target[None])[0])
    if not own.view:
        view = view.moved(np.array([*target, level]))

    if own.trajectory:
        region = swept_region(own.trajectory.views, level, settings.shell.mean_length * 0.6)
    else:
        region = _region(settings, view, level, density, own.surface)
    covered = region.area * np.isfinite(ground.height(region.sample(200, rng))).mean()
    count = 0 if bare else settings.reef.count or round(density * covered)
    if count > MAX_OYSTERS:
        raise UserError(
            f"{density:.0f} oysters per m² on {covered:.0f} m² make {count:,}, and the limit is {MAX_OYSTERS:,}. "
            "Lower reef.density or transect.length_m, raise camera.scale, fly lower, or set reef.count."
        )
    if not own.oysters and (points := count * settings.shell.layers[1] * settings.shell.points) > MAX_POINTS:
        raise UserError(
            f"{count:,} oysters with these layers have {points:,} points, and the limit is {MAX_POINTS:,}. "
            "Lower shell.points, shell.layers, reef.density or reef.count."
        )
    return _Site(terrain, view, target, level, region, covered, count)


def _region(settings: Settings, view: View, level: float, density: float, surface: Surface | None) -> Region:
    transect, count, shell_length = settings.transect, settings.reef.count, settings.shell.mean_length
    if transect.enabled:
        drift = transect.heave * (view.position[2] - level)
        if transect.turn or transect.rock:
            return swept_region(transect_extremes(transect, view), level - drift, shell_length / 2 + drift)
        low, high = view.footprint(level - drift, shell_length / 2 + drift).bounds
        return Region.box(low, high + np.array([0, transect.length_m]))
    if not count:
        return view.footprint(level, shell_length * 0.6)
    if surface:
        return surface.region
    half_side = np.sqrt(count / density) / 2
    axis = -view.pose[:3, 2]
    centre = (view.position + axis * (view.position[2] - level) / max(-axis[2], 0.2))[:2]
    return Region.box(centre - half_side, centre + half_side)


def _clear_of_pile(
    view: View,
    pile: Pile,
    target: np.ndarray,
    level: float,
    shell_length: float,
    rng: np.random.Generator,
    fixed_altitude: bool,
) -> View:
    """Raise the camera to aim at the top of the reef (unless its altitude is fixed), and out of the reef."""
    around = rng.uniform(-shell_length, shell_length, (200, 2))
    tops = pile.height(target + around)
    lift = np.percentile(tops[np.isfinite(tops)] - level, 75) if np.isfinite(tops).any() and not fixed_altitude else 0
    nearest = pile.height(view.position[:2] + around).max() + shell_length
    return view.moved(np.array([0, 0, max(lift, nearest - view.position[2])]))
