from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.interpolate import BSpline
from scipy.spatial import KDTree

from oysterforge.shared.oyster import grow_oysters
from oysterforge.shared.settings import Shell
from oysterforge.shared.settings_files import load_preset
from oysterforge.shared.shell import grow_layers
from oysterforge.shared.spline import basis, clamped_knots

PAPER = load_preset("paper").shell
CLEAN = Shell().without_fouling()
TABLE_II = {
    "mu1": [50, 100, 150, 200, 250],
    "mu2": [50, 100, 150, 200, 250],
    "sigma1": [50, 100, 150, 200, 250],
    "sigma2": [15, 30, 60, 120, 240],
    "layers": [(5, 10), (10, 15), (15, 20), (20, 25), (25, 30)],
}


def grow(shell, count=1, seed=0):
    return grow_oysters(shell, count, np.random.default_rng(seed))


def assert_closed_solid(mesh):
    solid = trimesh.Trimesh(mesh.vertices, mesh.triangles, process=False)
    assert np.isfinite(mesh.vertices).all()
    assert solid.is_watertight and solid.is_winding_consistent and solid.volume > 0
    assert mesh.uv.shape == (len(mesh.vertices), 2) and mesh.uv.min() >= 0 and mesh.uv.max() <= 1


def crosses_itself(ring):
    start, step = ring[:, None], (np.roll(ring, -1, axis=0) - ring)[:, None]

    def side(points):
        return step[..., 0] * (points - start)[..., 1] - step[..., 1] * (points - start)[..., 0]

    straddles = side(ring) * side(np.roll(ring, -1, axis=0)) < -1e-18
    return (straddles & straddles.T).any()


@pytest.mark.parametrize("seed", range(10))
def test_basis_equals_scipys(seed):
    rng = np.random.default_rng(seed)
    interior = np.sort(rng.random(rng.integers(1, 7)).round(1).clip(0.1, 0.9))  # Rounding repeats some knots
    knots, t = clamped_knots(interior), np.append(rng.random(50), [0, *interior])
    np.testing.assert_allclose(basis(knots, t).T, BSpline.design_matrix(t, knots, 3).toarray(), atol=1e-12)


@pytest.mark.parametrize("seed", range(40))
def test_shells_are_closed_over_the_papers_ranges(seed):
    rng = np.random.default_rng(seed)
    extremes_or_any = (lambda: rng.choice([0, 4])) if seed % 2 else (lambda: rng.integers(5))
    shell = replace(PAPER, **{name: values[extremes_or_any()] for name, values in TABLE_II.items()})
    for oyster in grow(shell, 5, seed):
        assert_closed_solid(oyster.mesh)
        assert shell.layers[0] <= len(oyster.layers) <= shell.layers[1]
        assert 0.08 <= oyster.length <= 0.096
        assert not crosses_itself(oyster.layers[0, :, :2].astype(float))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"layers": (3, 3), "points": 13},
        {"sculpted": False},
        {"sponge_share": 1, "turf": (1, 1)},
        {"empty_share": 1, "broken_share": 1},
    ],
)
def test_reef_oysters_are_closed(changes):
    for oyster in grow(replace(Shell(), **changes), 40):
        assert_closed_solid(oyster.mesh)


def test_layers_shrink_by_r_and_rise_by_d():
    rings = grow_layers(replace(PAPER, sigma1=0, sigma2=0), 1, 16, np.random.default_rng(0)).rings[0]
    lengths = np.ptp(rings[..., 0], axis=1)
    np.testing.assert_allclose(lengths / lengths[0], PAPER.ingrowth ** np.arange(16), rtol=1e-4)
    np.testing.assert_allclose(rings[:, 0, 2], PAPER.layer_depth * np.arange(16), atol=1e-6)


@pytest.mark.parametrize("name", ["mu1", "sigma1", "mu2", "sigma2"])
def test_each_parameter_moves_the_outline(name):
    low, high = (grow(replace(PAPER, **{name: TABLE_II[name][i]}), 20) for i in (0, 4))
    gaps = [np.linalg.norm(a.layers[0] - b.layers[0], axis=1).max() / a.length for a, b in zip(low, high, strict=True)]
    assert np.mean(gaps) > 0.05


def test_a_small_change_of_a_setting_keeps_the_same_oyster():
    before, after = grow(Shell())[0], grow(replace(Shell(), sigma1=Shell().sigma1 + 1))[0]
    assert 0 < np.abs(before.mesh.vertices - after.mesh.vertices).max() < 0.001


def test_no_two_alike_and_the_same_again_from_a_seed():
    first, again = ([oyster.layers[0].tobytes() for oyster in grow(PAPER, 500)] for _ in range(2))
    assert len(set(first)) == 500 and first == again


def test_states_and_sizes_follow_their_shares():
    oysters = grow(replace(Shell(), empty_share=0.2, gaping_share=0.5, spat_share=0.3, broken_share=0), 1500)
    states = Counter(oyster.state for oyster in oysters)
    assert [states[state] / 1500 for state in ("empty", "gaping", "live")] == pytest.approx([0.2, 0.4, 0.4], abs=0.04)
    assert np.mean([oyster.length < 0.05 for oyster in oysters]) == pytest.approx(0.3, abs=0.04)


def test_a_gaping_lid_opens_away_from_the_cup():
    plain = replace(CLEAN, empty_share=0, spat_share=0, gape=(20, 20))
    closed, gaping = (grow(replace(plain, gaping_share=share))[0] for share in (0, 1))
    assert gaping.mesh.vertices[:, 2].min() < closed.mesh.vertices[:, 2].min() - 0.15 * closed.length


def test_default_valves_have_the_proportions_of_real_ones():
    shell = replace(CLEAN, empty_share=1, broken_share=0, slender_share=0)
    sizes = np.array([np.ptp(oyster.mesh.vertices, axis=0) for oyster in grow(shell, 300)])
    _, width, depth = np.median(sizes / sizes[:, :1], axis=0)
    assert 0.65 < width < 0.88 and 0.25 < depth < 0.31


@pytest.mark.parametrize("seed", range(4))
def test_more_points_only_refine_the_same_shell(seed):
    coarse, fine = (grow(replace(CLEAN, points=points, frill=1, broken_share=0), 1, seed)[0] for points in (40, 160))
    assert KDTree(fine.mesh.vertices).query(coarse.mesh.vertices)[0].max() < 0.01 * coarse.length
    lengths = [np.linalg.norm(np.diff(oyster.layers, axis=1), axis=-1).sum() for oyster in (coarse, fine)]
    assert lengths[1] < 1.1 * lengths[0], "splinters would lengthen the edges"


def test_plates_converge_at_the_hinge_and_each_lies_within_the_last():
    for oyster in grow(replace(CLEAN, broken_share=0), 20):
        tips = oyster.layers[..., 0].max(1) / oyster.length
        assert tips[-1] < 0 and (np.diff(tips[::2]) < 0).all()


def test_the_inside_of_an_empty_valve_is_pale_with_a_dark_scar_and_that_of_a_live_one_is_dark():
    empty, live = (grow(replace(CLEAN, empty_share=share, gaping_share=0))[0].mesh for share in (1, 0))
    scar, nacre = empty.paint[: 3 * CLEAN.points, :3].reshape(3, -1).mean(1)[[0, 2]]
    assert nacre > 0.5 and scar < 0.6 * nacre
    assert live.paint[: 3 * CLEAN.points, :3].max() < 0.05


@pytest.mark.parametrize("changes", [{"turf": (1, 1)}, {"tubeworms": (9, 9)}, {"sponge_share": 1}])
def test_fouling_has_volume_and_stays_on_its_shell(changes):
    clean, fouled = (grow(replace(CLEAN, broken_share=0, **values), 12) for values in ({}, changes))
    volumes = [
        sum(trimesh.Trimesh(o.mesh.vertices, o.mesh.triangles).volume for o in group) for group in (clean, fouled)
    ]
    assert volumes[1] > 1.001 * volumes[0]
    for before, after in zip(clean, fouled, strict=True):
        assert KDTree(before.mesh.vertices).query(after.mesh.vertices)[0].max() < 0.25 * before.length
