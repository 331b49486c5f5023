import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
import trimesh
from scipy.spatial import ConvexHull, KDTree

from oysterforge.shared.clutter.scatter import KINDS
from oysterforge.shared.errors import UserError
from oysterforge.shared.ground import Region
from oysterforge.shared.layout import OwnParts, check_limits, draw_layout, frame_view
from oysterforge.shared.mesh import surface_points, transformed
from oysterforge.shared.reef import Model
from oysterforge.shared.settings import Settings
from oysterforge.shared.settings_files import load_preset
from oysterforge.shared.view import pixel_centres

FULL = Settings().changed({"reef.bare_share": 0})


def layout(settings, number=0, **own):
    return draw_layout(settings, number, OwnParts(**own))


def bodies(reef):
    return [transformed(oyster.shape.vertices, oyster.pose) for oyster in reef.oysters]


class Disc:
    """A sloping disc of radius 1 around (5, 0)."""

    region = Region.box(np.array([4, -1]), np.array([6, 1]))

    def height(self, points):
        return np.where(np.hypot(points[:, 0] - 5, points[:, 1]) < 1, 0.3 * points[:, 0], np.nan)


def test_the_papers_scene_has_fifty_valves_of_which_some_are_in_view():
    reef = layout(load_preset("paper"))
    centres = reef.view.project(np.array([oyster.pose[:3, 3] for oyster in reef.oysters]))
    assert len(reef.oysters) == 50 and 3 < ((centres > 0) & (centres < 256)).all(1).sum() < 30
    assert not reef.clutter and not reef.seabed.vertices[:, 2].any()
    assert min(body[:, 2].min() for body in bodies(reef)) == pytest.approx(0, abs=1e-6)


def test_scale_is_shell_length_over_frame_width():
    view = layout(load_preset("paper").changed({"camera.scale": 25, "reef.bare_share": 1})).view
    ends = view.project(np.array([np.zeros(3), view.pose[:3, 0] * 0.088]))
    assert np.linalg.norm(ends[1] - ends[0]) == pytest.approx(64, rel=1e-3)


@pytest.mark.parametrize("number", range(6))
def test_nothing_floats(number):
    changes = {
        "reef.count": 60,
        "reef.density": 400,
        "seabed.relief_mm": 0,
        "seabed.rubble_mm": 0,
        "clutter.presence": 0,
    }
    shells = bodies(layout(FULL.changed(changes), number))
    trees = [KDTree(shell, balanced_tree=False) for shell in shells]
    for shell, tree in zip(shells, trees, strict=True):
        touches = (other is not tree and tree.count_neighbors(other, 0.01) for other in trees)
        assert shell[:, 2].min() < 1e-6 or any(touches)  # Vertices are about a centimetre apart
    assert sum(shell[:, 2].min() > 0.005 for shell in shells) > 3, "some lie on others"


def test_upright_oysters_point_their_lips_up():
    for share, low, high in ((1, 0.7, 1), (0, -0.2, 0.2)):
        reef = layout(FULL.changed({"reef.upright_share": share, "shell.empty_share": 0, "reef.count": 80}))
        assert low < np.mean([oyster.pose[2, 0] for oyster in reef.oysters]) < high


def test_density_is_per_square_metre():
    reef = layout(FULL.changed({"reef.density": 150}))
    assert len(reef.oysters) == pytest.approx(150 * reef.region.area, abs=0.51)


def test_patchiness_gathers_oysters():
    def unevenness(patchiness):
        reef = layout(FULL.changed({"reef.count": 400, "reef.upright_share": 0, "reef.patchiness": patchiness}))
        return np.histogram2d(*np.array([oyster.pose[:2, 3] for oyster in reef.oysters]).T, bins=6)[0].var()

    assert unevenness(1) > 2 * unevenness(0)


def test_a_share_of_frames_is_bare():
    settings = Settings().changed({"reef.bare_share": 0.3, "reef.count": 1, "clutter.presence": 0})
    assert np.mean([not layout(settings, number).oysters for number in range(150)]) == pytest.approx(0.3, abs=0.1)


def test_every_kind_of_clutter_is_a_closed_solid():
    clutter = layout(
        FULL.changed(
            {"clutter.presence": 1} | {f"clutter.{kind}": 20 for kind in KINDS} | {"camera.scale": 12, "camera.tilt": 0}
        )
    ).clutter
    assert set(clutter) == set(KINDS)
    for mesh in clutter.values():
        solid = trimesh.Trimesh(mesh.vertices, mesh.triangles, process=False)
        assert solid.is_watertight and solid.volume > 0


def test_water_does_not_move_the_reef():
    first, second = layout(FULL), layout(FULL.changed({"water.type": "ocean", "camera.noise": 0.1}))
    np.testing.assert_array_equal([o.pose for o in first.oysters], [o.pose for o in second.oysters])


def test_oysters_stay_on_the_users_surface():
    reef = layout(FULL.changed({"reef.count": 100, "reef.upright_share": 0}), surface=Disc())
    centres = np.array([oyster.pose[:3, 3] for oyster in reef.oysters])
    assert reef.seabed is None and len(centres) == 100
    assert np.abs(centres[:, 2] - Disc().height(centres[:, :2])).max() < 0.1
    assert all(np.isfinite(mesh.vertices).all() for mesh in reef.clutter.values())


def test_scans_in_any_units_get_the_set_length():
    scan = Model("scan", np.array(trimesh.creation.icosphere(2).vertices) * (3, 40, 20) + 500)
    reef = layout(FULL.changed({"shell.length_mm": 80, "shell.spat_share": 0, "reef.count": 5}), oysters=[scan])
    for body in bodies(reef):
        assert np.linalg.norm(body[:, None] - body, axis=-1).max() == pytest.approx(0.08, rel=0.01)


def test_a_transect_sees_only_its_reef_and_can_drift_back():
    settings = FULL.changed({"transect.enabled": True, "transect.length_m": 1, "transect.surge": 2, "camera.tilt": 20})
    reef = layout(settings)
    views = [frame_view(settings, reef, index) for index in range(120)]
    along = np.array([view.position[1] for view in views])
    assert np.ptp(along) == pytest.approx(1, abs=0.05) and np.diff(along[:30]).min() < 0
    low, high = reef.region.bounds
    for view in views:
        corners = view.footprint(0, 0).corners
        assert (corners > low).all() and (corners < high).all()


def test_rays_lead_back_to_their_pixels():
    view, pixels = layout(FULL).view, pixel_centres(7, 5).reshape(-1, 2).astype(float)
    np.testing.assert_allclose(view.project(view.position + 0.4 * view.rays(pixels)), pixels, atol=1e-6)


def test_too_many_oysters_are_refused():
    with pytest.raises(UserError, match=r"limit is 20,000.*reef\.density"):
        layout(FULL.changed({"reef.density": 5000, "camera.scale": 1}))


def test_planning_keeps_nothing_of_past_frames():
    layout(FULL)
    tracemalloc.start()
    for number in range(1, 15):
        layout(FULL, number)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 500_000


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"reef.count": 2000, "shell.shapes": 2000, "shell.layers": 60, "shell.points": 256}, "limit is 15,000,000"),
        ({"reef.count": 2, "camera.scale": 1, "clutter.collection_density": 2000}, "over 20,000 copies"),
    ],
)
def test_a_reef_beyond_the_limits_is_refused(changes, message):
    settings = Settings().changed({"reef.bare_share": 0, "reef.density": 0.1, "clutter.presence": 0} | changes)
    with pytest.raises(UserError, match=message):
        draw_layout(settings, 0, OwnParts(clutter=[Model("Can", np.eye(3))]))


def test_a_batch_is_refused_at_once_only_if_one_of_its_frames_is_beyond_the_limit():
    settings = FULL.changed({"camera.scale": (0.9, 60)})

    def is_refused(indices):
        with suppress(UserError):
            return bool(check_limits(settings, indices, OwnParts()))
        return True

    first = next(index for index in range(1000) if is_refused([index]))
    assert first > 3 and not is_refused(range(first)) and is_refused(range(1000))
    with pytest.raises(UserError, match="limit is 20,000"):
        draw_layout(settings, first, OwnParts())


CLUMPS = FULL.changed({"reef.upright_share": 1, "shell.empty_share": 0, "clutter.presence": 0, "reef.count": 60})


def hinges(reef):
    return np.array(
        [body[oyster.shape.vertices[:, 0].argmin()] for oyster, body in zip(reef.oysters, bodies(reef), strict=True)]
    )


def test_oysters_in_a_clump_are_cemented_to_each_other_above_the_ground():
    reef = layout(CLUMPS.changed({"reef.clump": 10, "reef.density": 20, "seabed.relief_mm": 0, "seabed.rubble_mm": 0}))
    shells, feet = bodies(reef), hinges(reef)
    raised = np.flatnonzero(feet[:, 2] > 0.015)
    assert len(raised) > 15
    for i in raised:
        assert np.linalg.norm(np.concatenate(shells[:i] + shells[i + 1 :]) - feet[i], axis=1).min() < 0.02


@pytest.mark.parametrize("kind", ["boulders", "reef_balls"])
def test_oysters_settle_on_rock(kind):
    changes = {f"clutter.{name}": 0 for name in KINDS} | {f"clutter.{kind}": 4, "clutter.presence": 1}
    reef = layout(CLUMPS.changed(changes | {"reef.clump": 1, "reef.on_rock_share": 1, "reef.density": 40}))
    rock = surface_points(reef.clutter[kind], 100_000, np.random.default_rng(0))[0]
    assert KDTree(rock).query(hinges(reef))[0].max() < 0.03


@pytest.mark.parametrize("landform", ["ridge", "wall"])
def test_oysters_cover_a_landform_from_foot_to_top(landform):
    changes = {"seabed.landform": landform, "seabed.landform_m": 0.4, "camera.tilt": 75, "camera.scale": 15}
    reef = layout(CLUMPS.changed(changes | {"reef.count": 0, "reef.density": 200}))
    assert (np.histogram(hinges(reef)[:, 2], bins=4, range=(0.04, 0.4))[0] > 10).all()


def test_sediment_banks_up_at_shells_and_nowhere_else():
    flat = {"seabed.relief_mm": 0, "seabed.rubble_mm": 0, "seabed.sediment_mm": 12, "reef.density": 15}
    reef = layout(CLUMPS.changed(flat | {"reef.count": 5, "camera.scale": 30}))
    ground = reef.seabed.vertices
    distances = KDTree(np.concatenate(bodies(reef))[:, :2]).query(ground[:, :2])[0]
    assert 0.006 < ground[:, 2].max() <= 0.01201 and ground[distances > 0.15, 2].max() < 1e-4


def test_copies_of_a_shape_differ_and_keep_to_the_set_lengths():
    changes = {"shell.shapes": 3, "shell.spat_share": 0, "shell.barnacles": 0, "shell.turf": 0, "shell.sponge_share": 0}
    oysters = layout(CLUMPS.changed(changes)).oysters
    lengths = np.array([np.ptp(o.shape.vertices[:, 0]) * np.linalg.norm(o.pose[:3, 0]) for o in oysters])
    assert len({id(oyster.shape) for oyster in oysters}) == 3 and len(set(lengths)) == 60
    assert lengths.min() > 0.057 and lengths.max() < 0.126


@pytest.mark.parametrize("seed", range(20))
def test_a_region_around_points_is_their_convex_hull(seed):
    points = np.random.default_rng(seed).random((8, 2)).round(1 + seed % 2 * 8)  # Rounding lines some up
    assert Region.around(points).area == pytest.approx(ConvexHull(points).volume)
