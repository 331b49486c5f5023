"""Oysters that grow on each other: each is cemented by its hinge, and points its lip to where there is room."""

from collections.abc import Sequence

import numpy as np

from .mesh import axes_along, pose_matrix, unit

_UP = np.array([0, 0, 1.0])
_CANDIDATES = 6  # Places that each oyster tries
_SPOTS = 24  # On a shell, where another may settle
_EMBEDDED = 0.1  # Share of a shell's length that has grown into what it is fixed to
_FLAT_ON_ROCK_SHARE = 0.7


def grow_clumps(
    shapes: Sequence[np.ndarray],
    sizes: np.ndarray,
    feet: np.ndarray,
    facing: np.ndarray,
    on_rock: np.ndarray,
    lean: float,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """The poses of shells, given by their (V, 3) vertices, in consecutive clumps of these sizes.

    Each clump starts at its foot, on a surface with the normal `facing`. All grow at once, one oyster at a time.
    """
    hinges = np.array([shape[shape[:, 0].argmin()] for shape in shapes])
    lengths = np.array([np.ptp(shape[:, 0]) for shape in shapes])
    spots = np.array([shape[rng.integers(len(shape), size=_SPOTS)] for shape in shapes])
    firsts, growth = sizes.cumsum() - sizes, unit(facing + 0.8 * _UP)
    turns, centres = np.empty((len(shapes), 3, 3)), np.empty((len(shapes), 3))

    def cement(members: np.ndarray, roots: np.ndarray, directions: np.ndarray, cup_towards: np.ndarray) -> None:
        turns[members] = axes_along(directions, cup_towards)
        sunk = roots - _EMBEDDED * lengths[members, None] * directions
        centres[members] = sunk - np.einsum("nij,nj->ni", turns[members], hinges[members])

    # The first oyster on a rock often lies flat against it, on its cupped valve.
    flat = (on_rock & (rng.random(len(sizes)) < _FLAT_ON_ROCK_SHARE))[:, None]
    anywhere = rng.standard_normal(feet.shape)
    along_rock = unit(np.cross(facing, anywhere)) + rng.uniform(0.1, 0.5, flat.shape) * facing
    directions = unit(np.where(flat, along_rock, growth + 0.7 * lean * rng.standard_normal(feet.shape)))
    cement(firsts, feet + 0.06 * flat * lengths[firsts, None] * facing, directions, np.where(flat, -facing, anywhere))

    for rank in range(1, sizes.max()):
        clumps = np.flatnonzero(sizes > rank)
        first, tries = firsts[clumps, None], (len(clumps), _CANDIDATES)
        hosts = first + (rank * rng.random(tries) ** 2).astype(int)  # Older shells have had longer to gather spat
        roots = centres[hosts] + np.einsum(
            "cnij,cnj->cni", turns[hosts], spots[hosts, rng.integers(_SPOTS, size=tries)]
        )
        axis, from_foot = growth[clumps, None], roots - feet[clumps, None]
        outward = unit(from_foot - axis * (from_foot * axis).sum(-1, keepdims=True))
        directions = unit(axis + lean * (0.7 * outward + 0.5 * rng.standard_normal(roots.shape)))
        middles = roots + directions * lengths[first + rank, None] / 2
        room = np.linalg.norm(middles[:, :, None] - centres[first + np.arange(rank)][:, None], axis=-1).min(-1)
        # A low foothold is the sturdier, which keeps clumps from becoming chains.
        best = np.arange(len(clumps)), (np.minimum(room, 0.05) - 0.25 * (from_foot * axis).sum(-1)).argmax(1)
        cup_towards = unit(centres[hosts[best]] - roots[best]) + 0.5 * rng.standard_normal((len(clumps), 3))
        cement(first[:, 0] + rank, roots[best], directions[best], cup_towards)
    return [pose_matrix(turn, centre) for turn, centre in zip(turns, centres, strict=True)]
