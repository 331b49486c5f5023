"""Where each oyster lies or stands."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .clumps import grow_clumps
from .errors import UserError
from .ground import Ground, Region, normals
from .mesh import Mesh, pose_matrix, rotation, surface_points, transformed
from .noise import Waves
from .oyster import State, draw_lengths, grow_oysters
from .pile import Pile
from .settings import Settings, Shell

# Square metres that oysters can settle on, over each square metre of seabed, at (N, 2) points
Habitat = Callable[[np.ndarray], np.ndarray]
_CLUMP_SPACING = 0.8  # Shell lengths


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
    region: Region,
    ground: Ground,
    count: int,
    rng: np.random.Generator,
    patchiness: float = 0,
    patch_m: float = 1,
    habitat: Habitat | None = None,
) -> np.ndarray:
    """(count, 2) points that have ground under them, drawn together into patches."""
    patches = Waves.draw(rng, patch_m / 2, patch_m * 2)
    found = np.empty((0, 2))
    wanted = 8 * count + 16 if patchiness or habitat else count
    for _ in range(200):
        if len(found) >= wanted:
            break
        points = region.sample(wanted + 16, rng)
        found = np.concatenate([found, points[np.isfinite(ground.height(points))]])
    if len(found) < count:
        raise UserError("The seabed surface has almost no area seen from above. Choose a mesh that lies flat.")
    # The largest of weights plus Gumbel noise are a weighted draw without replacement.
    keys = 3 * patchiness * np.tanh(patches(found)) + rng.gumbel(size=len(found))
    if habitat:
        keys += np.log(habitat(found))
    return found[np.sort(np.argsort(-keys)[:count])]


def lay_oysters(
    settings: Settings,
    count: int,
    region: Region,
    pile: Pile,
    models: Sequence[Model],
    rng: np.random.Generator,
    habitat: Habitat | None = None,
    rock: Mesh | None = None,
) -> list[Placed]:
    """Lying shells first, each on those before it, then the clumps that grew on top."""
    reef = settings.reef
    shell_rng, place_rng = rng.spawn(2)
    upright_share, patchiness, burial = (
        rng.uniform(*span) for span in (reef.upright_share, reef.patchiness, reef.burial)
    )
    points = scatter_points(region, pile.ground, count, place_rng, patchiness, reef.patch_m, habitat)
    items = _copies(settings.shell, count, models, shell_rng) if models else _grown(settings.shell, count, shell_rng)

    stands = (rng.random(count) < upright_share) & np.array([item.state != "empty" for item in items], bool)
    flips = rotation(0, np.pi * (rng.random(count) >= reef.cup_up_share))
    turns = rotation(2, rng.uniform(0, 2 * np.pi, count)) @ flips
    axes = rotation(2, rng.uniform(0, 2 * np.pi, count))
    nudges = axes @ rotation(0, np.radians(rng.uniform(0, reef.tilt, count))) @ axes.swapaxes(1, 2)
    burials = (burial * rng.uniform(0.3, 1, count)).tolist()

    def vertices(i: int) -> np.ndarray:
        return transformed(items[i].shape.vertices, items[i].pose)

    poses = {i: pile.drop(vertices(i), turns[i], nudges[i], points[i], burials[i]) for i in np.flatnonzero(~stands)}
    if len(standing := np.flatnonzero(stands)):
        ends = rng.integers(*reef.clump, len(standing), endpoint=True).cumsum()
        sizes = np.diff([0, *ends[ends < len(standing)], len(standing)])
        sites = _spaced(points[standing], pile.ground, _CLUMP_SPACING * settings.shell.mean_length)[: len(sizes)]
        feet, facing = np.column_stack([sites, pile.height(sites)]), normals(pile.ground, sites)
        on_rock = np.zeros(len(sizes), bool)
        if rock:
            on_rock = _settle_on_rock(feet, facing, rock, rng.uniform(*reef.on_rock_share), pile, rng)
        # A few hundred of a shell's points tell its shape well enough.
        shapes = [
            transformed(item.shape.vertices[:: len(item.shape.vertices) // 200 | 1], item.pose)
            for item in (items[i] for i in standing)
        ]
        lean = np.radians(rng.uniform(*reef.lean))
        for i, shape, pose in zip(
            standing, shapes, grow_clumps(shapes, sizes, feet, facing, on_rock, lean, rng), strict=True
        ):
            poses[i] = pose
            pile.add(transformed(shape, pose))
    return [Placed(item.shape, poses[i] @ item.pose, item.state) for i, item in enumerate(items)]


def _spaced(points: np.ndarray, ground: Ground, distance: float) -> np.ndarray:
    """The points in an order that takes one from each cube of this size before a second. Oysters compete for room."""
    cubes = np.floor(np.column_stack([points, ground.height(points)]) / distance)
    taken: Counter[tuple[float, ...]] = Counter()
    ranks = []
    for cube in map(tuple, cubes.tolist()):
        ranks.append(taken[cube])
        taken[cube] += 1
    return points[np.argsort(ranks, kind="stable")]


def _settle_on_rock(
    feet: np.ndarray, facing: np.ndarray, rock: Mesh, share: float, pile: Pile, rng: np.random.Generator
) -> np.ndarray:
    """Move a share of the clumps' feet to where rock is exposed, and say which."""
    spots, outward = surface_points(rock, 6 * len(feet), rng)
    outside = spots + 0.04 * outward
    exposed = np.flatnonzero(outside[:, 2] > pile.ground.height(outside[:, :2]) + 0.02)
    moved = np.flatnonzero(rng.random(len(feet)) < share)[: len(exposed)]
    feet[moved], facing[moved] = spots[exposed[: len(moved)]], outward[exposed[: len(moved)]]
    return np.isin(np.arange(len(feet)), moved)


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
    """Growing and rendering a shell costs far more than a copy, so a large reef repeats its shapes at other sizes."""
    oysters = grow_oysters(shell, min(count, shell.shapes), rng)
    placed = [Placed(oyster.mesh, np.eye(4), oyster.state) for oyster in oysters]
    copies = count - len(oysters)
    sizes = draw_lengths(shell, copies, rng)[:, None] * rng.uniform((1, 0.85, 0.85), (1, 1.15, 1.15), (copies, 3))
    for number, size in enumerate(sizes):
        oyster = oysters[number % len(oysters)]
        placed.append(Placed(oyster.mesh, np.diag([*size / oyster.whole_length, 1]), oyster.state))
    return placed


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
