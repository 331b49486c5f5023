"""The kinds of clutter, and where their pieces go."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..errors import UserError
from ..ground import Region
from ..mesh import Mesh, Solids, join, rotation
from ..pile import Pile
from ..reef import scatter_points
from ..settings import Clutter
from . import animals, gear, growths, rocks
from .pieces import Maker, Pieces

MAX_VERTICES = 10_000_000


@dataclass(frozen=True)
class Kind:
    makers: tuple[Maker, ...]
    texture: str  # The procedural texture that its paint tints
    silt: float = 0.3  # How much of the frame's silt it gathers
    # A piece stands on what is under its middle, drapes over all that is under it, or spans its highest points.
    rests: Literal["stands", "drapes", "spans"] = "stands"
    vertices: int = 800  # About as many as a piece has


KINDS = {
    "reef_balls": Kind((rocks.reef_balls,), "rock", silt=0.6, vertices=2700),
    "boulders": Kind((rocks.boulders,), "rock", silt=0.8),
    "cobbles": Kind((rocks.cobbles,), "rock", silt=0.8, vertices=160),
    "stones": Kind((rocks.stones,), "rock", silt=0.8, vertices=80),
    "shell_hash": Kind((rocks.shell_hash,), "mud", vertices=12),
    "corals": Kind((growths.coral_heads, growths.coral_plates, growths.coral_branches), "coral", silt=0),
    "sponges": Kind((growths.finger_sponges, growths.cushion_sponges), "mud", vertices=300),
    "mussels": Kind((animals.mussels,), "mud", vertices=60),
    "urchins": Kind((animals.urchins,), "mud", silt=0, vertices=400),
    "starfish": Kind((animals.starfish,), "coral", silt=0, vertices=60),
    "crabs": Kind((animals.crabs,), "mud"),
    "weed": Kind((growths.weed,), "mud", vertices=200),
    "kelp": Kind((growths.kelp,), "mud", silt=0.1),
    "fish": Kind((animals.fish,), "mud", silt=0, vertices=240),
    "debris": Kind((gear.debris,), "mud", vertices=300),
    "ropes": Kind((gear.ropes,), "mud", rests="drapes", vertices=3600),
    "tapes": Kind((gear.tapes,), "mud", silt=0, rests="drapes", vertices=1900),
    "quadrats": Kind((gear.quadrats,), "mud", silt=0, rests="spans", vertices=1000),
}
ROCK = ("reef_balls", "boulders", "cobbles")  # The kinds that bear weight, and that oysters cement themselves to
UNDER_OYSTERS = (*ROCK, "stones", "shell_hash")


def scatter_clutter(name: str, clutter: Clutter, region: Region, pile: Pile, rng: np.random.Generator) -> Mesh | None:
    """All pieces of one kind as one mesh on top of the pile, or None when this frame has none."""
    kind = KINDS[name]
    present = rng.random() < clutter.presence
    count = rng.poisson(rng.uniform(*getattr(clutter, name)) * region.area) if present else 0
    if not count:
        return None
    if count * kind.vertices > MAX_VERTICES:
        most = MAX_VERTICES // kind.vertices
        raise UserError(f"clutter.{name} gives over {most:,} pieces on {region.area:.0f} m². Lower it.")
    points = scatter_points(region, pile.ground, count, rng, rng.random() * (name not in ROCK), 0.4)
    if name == "reef_balls":
        points = _apart(points, 0.65)
    makers = rng.choice(len(kind.makers), len(points), p=rng.dirichlet(np.ones(len(kind.makers))))
    meshes = [
        _placed(kind.makers[maker](int((makers == maker).sum()), rng), kind, points[makers == maker], pile, rng)
        for maker in np.unique(makers).tolist()
    ]
    mesh = replace(join(meshes), creased=name in ROCK)
    if name in ROCK:
        pile.add_surface(mesh, rng)
    elif name == "stones":
        pile.add(mesh.vertices)
    return mesh


def _apart(points: np.ndarray, distance: float) -> np.ndarray:
    """Those that are no nearer than this to an earlier one that stays."""
    kept = points[:1]
    for point in points[1:]:
        if np.linalg.norm(kept - point, axis=1).min() >= distance:
            kept = np.vstack([kept, point])
    return kept


def _placed(pieces: Pieces, kind: Kind, points: np.ndarray, pile: Pile, rng: np.random.Generator) -> Mesh:
    count, parts, ring_count = pieces.rings.shape[:3]
    rings = pieces.rings @ rotation(2, rng.uniform(0, 2 * np.pi, (count, 1, 1)))
    rings[..., :2] += points[:, None, None, None]
    support = pile.height(points)[:, None, None]
    if kind.rests != "stands":
        under = pile.height(rings[..., :2].mean(3).reshape(-1, 2)).reshape(count, parts, ring_count)
        under = np.where(np.isfinite(under), under, support).max(1, keepdims=True)
        support = _sagging(under) if kind.rests == "drapes" else under.max(2, keepdims=True)
    rings[..., 2] += support[..., None]

    def by_part(values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values, (*rings.shape[:-1], values.shape[-1])).reshape(
            count * parts, ring_count, -1, values.shape[-1]
        )

    solids = Solids.of_rings(by_part(rings), by_part(pieces.paint))
    return replace(solids, uv=solids.uv * rng.uniform(1.5, 4) + rng.random((count * parts, 1, 2))).merged()


def _sagging(heights: np.ndarray) -> np.ndarray:
    """The heights of a line that lies over these, and hangs between the high ones."""
    along = np.linspace(0, gear.LENGTH, heights.shape[-1])
    gaps = np.abs(along - along[:, None])
    return (heights[..., None, :] - 0.5 * gaps**2 / (gaps + 0.03)).max(-1)
