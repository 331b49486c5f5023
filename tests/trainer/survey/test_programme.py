"""A sheet of dives: reefs, tables that add up, dives that come later, and the change between two surveys."""

import shutil
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pytest
from mishaps import finishes_as_if_unbroken
from pytest import approx
from red_shells import PoorModel, RedShells, correct
from scipy.stats import t as student

from oysterforge.shared.errors import UserError
from oysterforge.shared.files import read_json
from oysterforge.trainer.data.frames import extract_frames
from oysterforge.trainer.data.images import write_image
from oysterforge.trainer.survey.comparison import compare
from oysterforge.trainer.survey.review.session import Review
from oysterforge.trainer.survey.run import survey

STATES = "live", "live", "box", "live", "shell", "live", "live", "unsure", "live", "live", "live", "live", "live"
SHEET = """file,site,reef,transect,date,latitude,longitude,frame width (m)
clear,Creek,North,1,{year}-06-01,38.71234,-76.30456,0.5
murky,Creek,North,2,{year}-06-02,38.71334,-76.30556,0.5
south/quadrats,Creek,=South,1,{year}-06-02,,,0.6
"""


@dataclass
class ByClarity(RedShells):
    """Does well in clear water, and badly where the picture is dark."""

    def __call__(self, image, oyster_px=None):
        return (PoorModel() if image.mean() < 95 else RedShells())(image, oyster_px)


def reviewed(sheet, out, states):
    survey(out=out, sheet=sheet, model=ByClarity(), separate=True, overlay=False, check_frames=1, retrain_frames=1)
    with Review(out) as review:
        for id in review.next_plots(15):
            correct(review, id, lambda number, id=id: states[(number + id) % len(states)])
        return review.write_outputs()


@pytest.fixture(scope="module")
def programme(seabed, tmp_path_factory):
    """The clear and the murky dive show the same seabed."""
    root = tmp_path_factory.mktemp("programme")
    places = [(x, y) for x in (0.5, 1.1, 1.7, 2.3) for y in (0.5, 1.2)]
    for dive, light, shift in (("clear", 1, 0), ("murky", 0.75, 0), ("south/quadrats", 1, 1.4)):
        for number, (x, y) in enumerate(places):
            write_image(root / f"{dive}/{number}.png", (seabed.photo(x, y + shift) * light).astype(np.uint8))
    for year, states in ((2024, STATES), (2025, ("box", "live", "box"))):
        (root / f"{year}.csv").write_text(SHEET.format(year=year), encoding="utf-8")
        reviewed(root / f"{year}.csv", root / str(year), states)
    return root


def test_each_dive_is_corrected_by_its_own_plots(programme):
    clear, murky, _ = read_json(programme / "2024/summary.json")["dives"]
    assert murky["oysters"] < 0.7 * clear["oysters"]
    for dive in (clear, murky):
        found = dive["corrected_oysters"]
        assert found["low"] < clear["oysters"] < found["high"] and found["value"] == approx(clear["oysters"], rel=0.1)


def column(rows, name):
    return np.array([float(row[name] or 0) for row in rows])


def documented(plots, y):
    """The weights, the two parts of the total, the variance and the unit, as docs/survey-estimates.md gives them."""
    a, x = column(plots, "area_m2"), column(plots, "found")
    s, u = column(plots, "sampled") == 1, np.array([row["status"] == "open" for row in plots])
    unit = a[u].sum() / a[s].sum()
    d = x - a * x[s].sum() / a[s].sum()
    ridge = 2 * np.mean((x - a * x.sum() / a.sum()) ** 2)
    c = (d[s] - (a[s] @ d[s]) / a[s].sum()) / (d[s] @ d[s] + ridge + 1e-9)
    c /= max(1, *(-d[u].sum() * c / unit))
    g = unit + d[u].sum() * c
    e = (y[s] - a[s] * y[s].sum() / a[s].sum() - d[s] * (c @ y[s])) / (1 - a[s] / a[s].sum() - c * d[s]).clip(0.05)
    return 1 + g, y[~u].sum(), g @ y[s], (g**2 + unit) @ e**2, unit


def limits(counted, rest, variance, unit, freedom):
    lean = student.ppf(0.975, freedom) ** 2 * (variance + unit**2 / 2) / (2 * rest + unit)
    return counted + rest + np.array([0, lean, lean]) + np.array([0, -1, 1]) * np.sqrt(2 * lean * rest + lean**2)


def wilson(share, variance, most, freedom):
    size = min(share * (1 - share) / variance, most) if 0 < share < 1 and variance else most
    lean = student.ppf(0.975, freedom) ** 2 / size
    return [
        share,
        *(
            (share + lean / 2 + side * np.sqrt(lean * share * (1 - share) + lean**2 / 4)) / (1 + lean)
            for side in (-1, 1)
        ),
    ]


def stated(row, name):
    return approx([float(row[name + ending]) for ending in ("", "_low", "_high")], rel=1e-3, abs=2e-4)


def test_every_figure_follows_from_the_tables_by_the_documented_formulas(programme, table):
    tables = {name: table(programme / f"2024/{name}.csv") for name in ("reefs", "dives", "plots", "oysters")}
    transects = defaultdict(list)
    for dive in tables["dives"]:
        plots, oysters = ([row for row in tables[name] if row["dive"] == dive["dive"]] for name in ("plots", "oysters"))
        areas, live, box = (column(plots, name) for name in ("area_m2", "live", "box"))
        area, sampled = areas.sum(), column(plots, "sampled") == 1
        freedom = sampled.sum() - 1
        for state in ("live", "box", "shell", "unsure"):
            weights, *parts = documented(plots, column(plots, state))
            assert [*limits(*parts, freedom)] == stated(dive, f"{state}_oysters")
            assert [*limits(*parts, freedom) / area] == stated(dive, f"{state}_per_m2")
            own = [row for row in oysters if row["state"] == state]
            assert column(own, "weight").sum() == approx(float(dive[f"{state}_oysters"]), rel=1e-4)
        assert column(plots, "weight")[sampled] == approx(weights, rel=1e-4)

        hinged = (live + box)[sampled] @ weights
        mortality = box[sampled] @ weights / hinged
        *_, variance, unit = documented(plots, box - mortality * (live + box))
        assert wilson(mortality, variance / hinged**2, hinged / unit, freedom) == stated(dive, "mortality")
        for limit in (15, 50):
            _, counted, rest, variance, _ = documented(plots, areas * (live >= limit * areas))
            most = (weights @ areas[sampled]) ** 2 / ((weights * areas[sampled]) ** 2).sum()
            assert wilson(min((counted + rest) / area, 1), variance / area**2, most, freedom) == stated(
                dive, f"share_above_{limit}"
            )

        measured = [row for row in oysters if row["state"] == "live" and row["weight"] and row["shell_height_mm"]]
        heights, weights = column(measured, "shell_height_mm"), column(measured, "weight")
        assert np.average(heights, weights=weights) == approx(float(dive["mean_mm"]), abs=0.06)
        assert weights[heights < float(dive["median_mm"])].sum() <= weights.sum() / 2 * 1.001
        assert weights[heights > float(dive["median_mm"])].sum() <= weights.sum() / 2 * 1.001
        assert weights[heights >= 76].sum() / weights.sum() == approx(float(dive["share_market"]), abs=1e-3)
        assert column(oysters, "found").sum() == int(dive["model_oysters"])
        transects[dive["reef"]].append((float(dive["live_per_m2"]), (documented(plots, live)[4] + 1) / area))

    densities, units = np.array(transects["North"]).T
    reef = limits(0, densities.mean(), densities.var(ddof=1) / 2, units.mean() / 2, 1)
    assert [*reef] == stated(tables["reefs"][0], "live_per_m2")


def test_reefs_quadrats_and_positions_are_written(programme, table):
    out = programme / "2024"
    north, south = table(out / "reefs.csv")
    assert [north[name] for name in ("site", "reef", "transects", "last_date")] == ["Creek", "North", "2", "2024-06-02"]
    assert (south["reef"], south["replicates"]) == ("'=South", "quadrats")
    dive = table(out / "dives.csv")[2]
    assert dive["dive"] == "south_quadrats" and float(south["live_per_m2_low"]) <= float(dive["live_per_m2_low"])
    quadrats = [row for row in table(out / "quadrats.csv") if row["dive"] == "south_quadrats"]
    assert sorted(row["status"] for row in quadrats) == ["open"] * 3 + ["reviewed"] * 5
    assert column(quadrats, "area_m2") == approx(0.6 * 0.45, rel=0.005)

    features = read_json(out / "survey.geojson")["features"]
    assert [one["geometry"] and one["geometry"]["coordinates"] for one in features][::2] == [
        [-76.30456, 38.71234],
        None,
    ]
    assert features[0]["properties"]["live_per_m2"] == float(table(out / "dives.csv")[0]["live_per_m2"])
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "<h1>2 reefs, 3 dives</h1>" in page and "Creek, North" in page


def test_rows_can_be_added_renamed_and_taken_out_and_nothing_else_changes(programme, seabed, tmp_path):
    root = shutil.copytree(programme, tmp_path / "moved")
    out, sheet, model = root / "2024", root / "2024.csv", RedShells()
    before = survey(out=out, sheet=sheet, model=model).summary
    assert before == read_json(programme / "2024/summary.json") and not model.calls

    write_image(root / "other/clear/0.png", seabed.photo(2.7, 2.7))
    shutil.rmtree(root / "murky")  # Footage that was counted may be archived.
    header, *rows = sheet.read_text(encoding="utf-8").replace("North", "Bar").splitlines()
    sheet.write_text("\n".join([header, "other/clear,Creek,Bar,3,2025-06-01,,,0.5", *rows[:2]]), encoding="utf-8")
    after = survey(out=out, sheet=sheet, model=model).summary
    assert [dive["name"] for dive in after["dives"]] == ["clear", "murky", "other_clear"] and model.calls == 1
    assert after["reefs"][0] == before["reefs"][0] | {"name": "Bar"} and after["reefs"][1]["live_per_m2"] is None

    sheet.write_text("\n".join([header, *rows]), encoding="utf-8")
    assert survey(out=out, sheet=sheet).summary["dives"][2] == before["dives"][2]


def test_dives_are_added_from_the_command_line_with_their_own_options(seabed, record, run, refusal, tmp_path):
    videos = [record([seabed.photo(x, 1)] * 2, f"{x}/dive.mp4") for x in (1, 2)] + [record([seabed.photo(1, 2)] * 2)]
    (tmp_path / "log.csv").write_text("time,lat,lon\n0,38.7,-76.3\n1,38.70001,-76.3\n")
    run(videos[0], "--frame-width", 0.5, "--reef", "A", "--transect", 1, "--log", tmp_path / "log.csv")
    run(videos[1], "--frame-width", 1, "--reef", "B")
    assert "no scale" in refusal("survey", videos[2], "--out", tmp_path / "out", "--end", 9, "--distortion", 0)
    dives = run(videos[2])["dives"]
    assert [(dive["name"], dive["reef"], dive["transect"]) for dive in dives[:2]] == [
        ("dive", "A", "1"),
        ("2_dive", "B", ""),
    ]
    assert [dive["area_m2"] for dive in dives] == approx([0.1875, 0.75, 0.75], rel=0.01)
    assert (dives[0]["latitude"], dives[1]["latitude"]) == (approx(38.7), None)

    assert "--redo dive" in refusal("survey", videos[0], "--out", tmp_path / "out", "--distortion", 0.1)
    assert run("--distortion", 0.1, "--redo", "dive")["dives"][1:] == dives[1:]
    assert run("--drop", "dive")["dives"] == dives[1:] and len(run(videos[0])["dives"]) == 3


def test_a_resumed_dive_keeps_its_trim(seabed, record, run, model, tmp_path):
    video = record(seabed.photo(1, y) for y in (0.4, 0.53, 0.66, 0.79))
    whole = run(video, "--start", 0.5, out=tmp_path / "whole")
    (tmp_path / "whole/work/dive.sqlite").unlink()
    assert run(video, out=tmp_path / "whole") == whole and whole["frames"]["all"] == 2


def test_frames_and_thumbnails_of_a_video_are_no_second_dive(seabed, record, run, tmp_path):
    pictures = [seabed.photo(1, y) for y in (0.4, 0.53, 0.66)]
    video = record(pictures, "footage/Cockpit (Jun 01, 2025 - 10꞉15꞉32 GMT+0) #1a2b3c4d.mp4")
    write_image(video.with_suffix(".jpg"), pictures[0][::2, ::2])
    extract_frames(video.parent, video.parent / "frames", count=2)
    summary = run(video.parent)
    assert len(summary["dives"]) == 1 and summary["oysters"] == approx(seabed.truth([(1, 0.4), (1, 0.66)])[0], abs=2)


def test_compare_gives_each_reefs_change(programme, command, table, tmp_path, capsys):
    command("compare", programme / "2024", programme / "2025", "--out", tmp_path)
    assert "Creek, =South: lower" in capsys.readouterr().out
    rows = {(row["reef"], row["measure"]): row for row in table(tmp_path / "changes.csv")}
    live = [column(table(programme / f"{year}/dives.csv")[:2], "live_per_m2") for year in (2024, 2025)]
    north, differences = rows["North", "live_per_m2"], live[1] - live[0]
    assert north["basis"] == "paired transects" and float(north["change"]) == approx(differences.mean(), abs=1e-3)
    assert float(north["change_high"]) - differences.mean() >= student.ppf(0.975, 1) * differences.std(ddof=1) / 2**0.5
    mortality = rows["'=South", "mortality"]
    assert 0.3 < float(mortality["change_low"]) < 2 / 3 - 1 / 11 < float(mortality["change_high"])
    assert (tmp_path / "changes.png").stat().st_size and "=South: lower" in (tmp_path / "report.html").read_text(
        "utf-8"
    )


def test_compare_refuses_what_would_mislead(programme, tmp_path):
    unreviewed = survey(
        programme / "clear/0.png", tmp_path / "new", frame_width=0.5, site="creek", reef="north", model=RedShells()
    )
    for first, second, message in (
        (programme / "2025", programme / "2024", "earlier survey first"),
        (programme / "2024", programme / "2024", "Both surveys"),
        (programme / "2024", unreviewed.folder.root, "no reviewed transect"),
        (programme / "2024", programme / "clear", "has no survey.json"),
    ):
        with pytest.raises(UserError, match=message):
            compare(first, second, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_compare_survives_mishaps(programme, tmp_path):
    finishes_as_if_unbroken(lambda out: ["compare", programme / "2024", programme / "2025", "--out", out], tmp_path)
