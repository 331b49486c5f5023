"""A frame's scene as plain data. It depends on the settings, the seed and the frame's number alone."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .clutter.scatter import KINDS, ROCK, UNDER_OYSTERS, scatter_clutter
from .errors import UserError
from .ground import Ground, Landform, Region, Surface, Terrain
from .mesh import Mesh, join
from .mix import scene_name, settings_of_scene
from .optics import Optics
from .pile import Pile
from .reef import Habitat, Model, Placed, lay_models, lay_oysters, scatter_points
from .settings import MAX_OYSTERS, Settings
from .trajectory import Trajectory, swept_region, transect_extremes, transect_view
from .view import View, draw_view
from .water import Conditions

MAX_POINTS = 15_000_000  # On the layers of a frame's oysters. Each takes about 2 kB to render.
_PILE_CELLS_ACROSS_A_FRAME = 120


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
    distance: float  # From the camera to the seabed in the middle of its view
    trajectory: Trajectory | None = None


def reef_number(settings: Settings, index: int) -> int:
    """All frames of a transect show one reef."""
    return 0 if settings.transect.enabled else index


def frame_settings(settings: Settings, index: int) -> Settings:
    """The settings that hold in a frame. They differ from frame to frame only in a mix."""
    return settings_of_scene(settings, scene_name(settings, reef_number(settings, index)))


def frame_optics(settings: Settings, index: int) -> Optics:
    return Optics.draw(frame_settings(settings, index), stream(settings, reef_number(settings, index), "optics"))


def stream(settings: Settings, number: int, purpose: str) -> np.random.Generator:
    """Each purpose has its own random numbers, so that a change of water leaves the reef where it was."""
    return np.random.default_rng([settings.batch.seed, number, zlib.crc32(purpose.encode())])


def frame_conditions(settings: Settings, index: int) -> Conditions:
    water = frame_settings(settings, index).water
    return Conditions.draw(water, stream(settings, reef_number(settings, index), "water"))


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
    settings, rng = frame_settings(settings, number), stream(settings, number, "reef")
    terrain, view, target, level, region, covered, count = _site(settings, number, own, rng)
    ground: Ground = own.surface or terrain
    shell_length, altitude = settings.shell.mean_length, float(view.position[2] - level)
    if own.trajectory:
        altitude = float(np.median([view.position[2] for view in own.trajectory.views]) - level)

    distance = altitude / max(view.pose[2, 2], 0.08)
    frame_width = abs(distance) * view.width / view.focal

    pile = Pile(ground, region, shell_length, frame_width / _PILE_CELLS_ACROSS_A_FRAME)
    littered = region if covered else None
    if own.surface and settings.reef.count and not own.trajectory:  # The user's surface may be vast
        littered = view.footprint(level, shell_length)

    def scattered(kinds: Sequence[str]) -> dict[str, Mesh]:
        meshes = (
            (kind, littered and scatter_clutter(kind, settings.clutter, littered, pile, stream(settings, number, kind)))
            for kind in kinds
        )
        return {kind: mesh for kind, mesh in meshes if mesh}

    clutter = scattered(UNDER_OYSTERS)
    oysters = []
    if count:
        rocks = [clutter[kind] for kind in ROCK if kind in clutter]
        habitat, rock = _habitat(terrain), join(rocks) if rocks else None
        oysters = lay_oysters(
            settings, count, region, pile, own.oysters, stream(settings, number, "oysters"), habitat, rock
        )
    own_clutter = []
    if own.clutter and littered:
        pieces = round(rng.uniform(*settings.clutter.collection_density) * littered.area)
        if pieces > MAX_OYSTERS:
            raise UserError(f"clutter.collection_density gives over {MAX_OYSTERS:,} copies in a frame. Lower it.")
        own_clutter = lay_models(own.clutter, scatter_points(littered, ground, pieces, rng), pile, rng)
    clutter |= scattered([kind for kind in KINDS if kind not in UNDER_OYSTERS])

    if not own.view:
        view = _clear_of_pile(view, pile, target, level, shell_length, rng, any(settings.camera.altitude_m))
    seabed = None if own.surface else terrain.mesh(settings.seabed, region, frame_width, pile.cover, rng)
    return Layout(region, seabed, oysters, clutter, own_clutter, view, altitude, distance, own.trajectory)


def check_limits(settings: Settings, indices: Iterable[int], own: OwnParts) -> None:
    """Refuse now a frame with too many oysters, which would otherwise stop a batch part of the way."""
    scenes: dict[str | None, list[int]] = {}
    for number in dict.fromkeys(reef_number(settings, index) for index in indices):
        scenes.setdefault(scene_name(settings, number), []).append(number)
    for name, numbers in scenes.items():
        _check_scene(settings_of_scene(settings, name), numbers, own)


def _check_scene(settings: Settings, numbers: Sequence[int], own: OwnParts) -> None:
    def check(settings: Settings, numbers: Iterable[int]) -> None:
        for number in numbers:
            _site(settings, number, own, stream(settings, number, "reef"))

    # Most settings are far from the limits, which a few frames at their extremes show.
    reef = replace(settings.reef, density=(2 * settings.reef.density[1],) * 2, bare_share=0)
    camera = replace(settings.camera, scale=(settings.camera.scale[0],) * 2, tilt=(settings.camera.tilt[1],) * 2)
    camera = replace(camera, altitude_m=(camera.altitude_m[1],) * 2)
    try:
        check(replace(settings, reef=reef, camera=camera), range(min(len(numbers) + 5, 20)))
    except UserError:
        check(settings, numbers)


def _habitat(terrain: Terrain) -> Habitat | None:
    return terrain.landform.habitat if terrain.landform else None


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
    density = rng.uniform(*settings.reef.density)
    bare = rng.random() < settings.reef.bare_share and not settings.transect.enabled

    view = own.view or draw_view(settings, stream(settings, number, "view"))
    if settings.seabed.landform != "level" and not own.surface:
        forward = view.pose[:2, 1] - view.pose[:2, 2]
        terrain = replace(
            terrain, landform=Landform.draw(settings.seabed, forward, stream(settings, number, "landform"))
        )
    ground: Ground = own.surface or terrain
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
    if terrain.landform and not settings.reef.count and not settings.transect.enabled:
        # Ground that is higher than the target comes into view nearer to the camera.
        nearer = view.footprint(terrain.landform.rise, settings.shell.mean_length)
        region = Region.around(np.concatenate([region.corners, nearer.corners]))
    probes, habitat = region.sample(200, rng), _habitat(terrain)
    covered = region.area * float(np.mean(habitat(probes) if habitat else np.isfinite(ground.height(probes))))
    count = 0 if bare else settings.reef.count or round(density * covered)
    if count > MAX_OYSTERS:
        raise UserError(
            f"{density:.0f} oysters per m² on {covered:.0f} m² make {count:,}, and the limit is {MAX_OYSTERS:,}. "
            "Lower reef.density or transect.length_m, raise camera.scale, fly lower, or set reef.count."
        )
    if (
        not own.oysters
        and (points := min(count, settings.shell.shapes) * settings.shell.layers[1] * settings.shell.points)
        > MAX_POINTS
    ):
        raise UserError(
            f"{count:,} oysters with these layers have {points:,} points, and the limit is {MAX_POINTS:,}. "
            "Lower shell.points, shell.layers or shell.shapes."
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
