"""Where each oyster lies or stands."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .errors import UserError
from .ground import Ground, Region
from .mesh import Mesh, pose_matrix, rotation, transformed
from .noise import Waves
from .oyster import State, draw_lengths, grow_oysters
from .pile import Pile
from .settings import Settings, Shell


@dataclass(frozen=True)
class Model:
    """One of the user's meshes to scatter, known by its object's name."""

    name: str
    vertices: np.ndarray  # (V, 3)


@dataclass(frozen=True)
class Placed:
    shape: Mesh | Model
    pose: np.ndarray  # (4, 4) from the shape's own frame to the world
    state: State | None  # None for clutter


def scatter_points(
    region: Region, ground: Ground, count: int, rng: np.random.Generator, patchiness: float = 0, patch_m: float = 1
) -> np.ndarray:
    """(count, 2) points that have ground under them, drawn together into patches."""
    patches = Waves.draw(rng, patch_m / 2, patch_m * 2)
    found = np.empty((0, 2))
    wanted = 4 * count + 16 if patchiness else count
    for _ in range(200):
        if len(found) >= wanted:
            break
        points = region.sample(wanted + 16, rng)
        found = np.concatenate([found, points[np.isfinite(ground.height(points))]])
    if len(found) < count:
        raise UserError("The seabed surface has almost no area seen from above. Choose a mesh that lies flat.")
    # The largest of weights plus Gumbel noise are a weighted draw without replacement.
    keys = 3 * patchiness * np.tanh(patches(found)) + rng.gumbel(size=len(found))
    return found[np.sort(np.argsort(-keys)[:count])]


def lay_oysters(
    settings: Settings, count: int, region: Region, pile: Pile, models: Sequence[Model], rng: np.random.Generator
) -> list[Placed]:
    """Lying shells first, each on those before it, then the clumps that grew on top."""
    reef = settings.reef
    shell_rng, place_rng = rng.spawn(2)
    upright_share, patchiness, burial = (
        rng.uniform(*span) for span in (reef.upright_share, reef.patchiness, reef.burial)
    )
    points = scatter_points(region, pile.ground, count, place_rng, patchiness, reef.patch_m)
    items = _copies(settings.shell, count, models, shell_rng) if models else _grown(settings.shell, count, shell_rng)

    stands = (rng.random(count) < upright_share) & np.array([item.state != "empty" for item in items], bool)
    flips = rotation(0, np.pi * (rng.random(count) >= reef.cup_up_share))
    turns = rotation(2, rng.uniform(0, 2 * np.pi, count)) @ flips
    axes = rotation(2, rng.uniform(0, 2 * np.pi, count))
    nudges = axes @ rotation(0, np.radians(rng.uniform(0, reef.tilt, count))) @ axes.swapaxes(1, 2)
    burials = (burial * rng.uniform(0.3, 1, count)).tolist()
    shapes = [transformed(item.shape.vertices, item.pose) for item in items]

    poses = {i: pile.drop(shapes[i], turns[i], nudges[i], points[i], burials[i]) for i in np.flatnonzero(~stands)}
    waiting = np.flatnonzero(stands)
    feet = pile.height(points[waiting])  # Taken now, so that clumps stand side by side and do not build towers
    while len(waiting):
        size = rng.integers(*reef.clump, endpoint=True)
        members, foot = waiting[:size], np.array([*points[waiting[0]], feet[0]])
        poses.update(zip(members, _clump([shapes[i] for i in members], foot, pile, rng), strict=True))
        waiting, feet = waiting[size:], feet[size:]
    return [Placed(item.shape, poses[i] @ item.pose, item.state) for i, item in enumerate(items)]


def lay_models(models: Sequence[Model], points: np.ndarray, pile: Pile, rng: np.random.Generator) -> list[Placed]:
    """The user's clutter, at its own size and the right way up."""
    placed = []
    for point in points:
        model = models[rng.integers(len(models))]
        centring = pose_matrix(np.eye(3), -model.vertices.mean(0))
        turn = rotation(2, rng.uniform(0, 2 * np.pi))
        pose = pile.drop(transformed(model.vertices, centring), turn, np.eye(3), point, 0)
        placed.append(Placed(model, pose @ centring, None))
    return placed


def _grown(shell: Shell, count: int, rng: np.random.Generator) -> list[Placed]:
    return [Placed(oyster.mesh, np.eye(4), oyster.state) for oyster in grow_oysters(shell, count, rng)]


def _copies(shell: Shell, count: int, models: Sequence[Model], rng: np.random.Generator) -> list[Placed]:
    """Scans come in any units and pose. Each is laid flat along x and scaled to a drawn length."""
    frames = [unit_frame(model.vertices) for model in models]
    choices = rng.integers(len(models), size=count)
    return [
        Placed(models[choice], np.diag([length, length, length, 1]) @ frames[choice], "live")
        for choice, length in zip(choices, draw_lengths(shell, count, rng), strict=True)
    ]


def unit_frame(vertices: np.ndarray) -> np.ndarray:
    """The (4, 4) transform that centres a shell with its longest axis on x, of length 1, and its shortest on z."""
    axes = np.linalg.eigh(np.cov(vertices.T))[1].T[::-1]
    axes = axes * np.sign(axes[range(3), np.abs(axes).argmax(1)])[:, None]  # Libraries differ in the signs
    axes[1] = np.cross(axes[2], axes[0])
    aligned = vertices @ axes.T
    length = np.ptp(aligned[:, 0])
    return pose_matrix(axes / length, -(aligned.min(0) + aligned.max(0)) / 2 / length)


def _clump(shapes: Sequence[np.ndarray], foot: np.ndarray, pile: Pile, rng: np.random.Generator) -> list[np.ndarray]:
    """Oysters cemented at their hinges, fanning up and out."""
    poses = []
    first_heading = rng.uniform(0, 2 * np.pi)
    for number, vertices in enumerate(shapes):
        heading = rotation(2, first_heading + 2.4 * number)  # The golden angle spreads any number evenly
        lean = np.radians(rng.uniform(2, 14) + 10 * number**0.5)
        turn = heading @ rotation(1, min(lean, 1.2) - np.pi / 2) @ rotation(0, rng.normal(np.pi, 0.7))
        length = np.ptp(vertices[:, 0])
        root = foot + heading[:, 0] * length * 0.13 * number**0.5
        support = pile.height(root[None, :2])[0]
        root[2] = (min(foot[2], support) if np.isfinite(support) else foot[2]) - length * rng.uniform(0.05, 0.25)
        poses.append(pose_matrix(turn, root - turn @ vertices[vertices[:, 0].argmin()]))
    for vertices, pose in zip(shapes, poses, strict=True):
        pile.add(transformed(vertices, pose))
    return poses
