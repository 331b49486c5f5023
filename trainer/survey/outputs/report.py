"""report.html."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ....shared.files import write_text
from ...data.folders import spread
from ...data.images import read_image
from ...pages import chart_url, picture_url, render_page
from ..counted import CountedDive
from ..estimation.reefs import ReviewedDive
from ..footage import at_most
from ..options import DiveOptions
from ..review.oysters import STATES
from ..review.pictures import COLOURS, Crop
from ..store.reviews import PlotRow
from . import wording
from .charts import agreement_chart, interval_chart, size_chart
from .mosaic import Sheet
from .overlay import Painter
from .summary import THRESHOLDS, Figures

if TYPE_CHECKING:
    from ..review.session import Review

_SHEETS, _FRAMES = 8, 6  # In the report, so that it stays small enough to send by email.


def write_report(
    review: "Review", summary: Figures, dives: Sequence[ReviewedDive], sheets: Mapping[str, Sequence[Sheet]]
) -> None:
    every_sheet = [sheet for own in sheets.values() for sheet in own]
    # Scraps from where registration came and went would crowd out the transect.
    longest = max((len(sheet.keyframes) for sheet in every_sheet), default=0)
    shown = spread([sheet for sheet in every_sheet if len(sheet.keyframes) > longest / 5], _SHEETS)
    plots = [row for one in dives for row in one.sample.rows if row.status == "reviewed"]
    keyframes = [(one.dive, frame.id) for one in dives for frame in one.dive.keyframes]
    counts = [row.found for row in plots], [sum(getattr(row, state) for state in STATES) for row in plots]
    reefs = summary["reefs"]
    sized = [(wording.reef_name(reef), reef["shell_height_mm"]) for reef in reefs]
    sized = sized if len(reefs) > 1 else [("", summary["shell_height_mm"])]
    page = render_page(
        "survey.html",
        name=review.folder.root.resolve().name,
        survey=summary,
        say=wording,
        clock=_clock,
        scales={one.dive.name: _scale(one.dive.record.options) for one in dives},
        reef_chart=_densities(reefs, list(map(wording.reef_name, reefs))),
        dive_chart=_densities(summary["dives"], [dive["name"] for dive in summary["dives"]]),
        sizes=[(name, own, chart_url(size_chart(own))) for name, own in sized if own and own["of"] != "model"],
        agreement_chart=len(plots) > 2 and chart_url(agreement_chart(*counts)),
        colours=COLOURS,
        plots=[_plot(review, row) for row in spread(plots, _FRAMES)],
        frames=[] if plots else [_frame(*keyframe) for keyframe in spread(keyframes, _FRAMES)],
        sheet_count=len(every_sheet),
        sheets=list(map(_sheet, shown)),
    )
    write_text(review.folder.report, page)


def _densities(groups: Sequence[Figures], names: Sequence[str]) -> str | None:
    live = [(name, group["live_per_m2"]) for name, group in zip(names, groups, strict=True) if group["live_per_m2"]]
    if len(live) < 2:
        return None
    lines = {"threshold": THRESHOLDS[0], "target": THRESHOLDS[1]}
    label = "live oysters per m², with the 95% interval"
    return chart_url(interval_chart([name for name, _ in live], [estimate for _, estimate in live], label, lines))


def _scale(options: DiveOptions) -> str:
    scales = {
        "frame_width": "frame {:g} m wide",
        "mm_per_pixel": "{:g} mm per pixel",
        "altitude": "altitude of {:g} m",
        "telemetry": "altitude from a log",
        "two_points": "two points {0[4]:g} m apart",
        "quadrat": "quadrat of {:g} m",
    }
    return next((text.format(value) for name, text in scales.items() if (value := getattr(options, name))), "none")


def _clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02d}"


def _sheet(sheet: Sheet) -> dict[str, Any]:
    dive = sheet.dive
    first, last = (dive.keyframes[sheet.keyframes[end]] for end in (0, -1))
    span = (
        f"{_clock(first.time)} to {_clock(last.time)}"
        if dive.is_video
        else f"photos {first.time + 1:.0f} to {last.time + 1:.0f}"
    )
    return {
        "title": f"{dive.name}, segment {dive.graph.segments[first.id]}, {span}",
        "picture": picture_url(at_most(read_image(sheet.picture), 1800)),
        "map": dive.graph.is_scaled and picture_url(read_image(sheet.map)),
    }


def _plot(review: "Review", plot: PlotRow) -> dict[str, Any]:
    view, region = review.view(plot), review.store.region(plot.id)
    oysters = [one for one in review.store.version(plot.id).oysters if one.is_inside and one.outline]
    picture = Crop.of(view, view.window(region)).picture(view, region, oysters)
    return {"row": plot, "picture": picture_url(at_most(picture, 560))}


def _frame(dive: CountedDive, number: int) -> dict[str, Any]:
    frame = dive.keyframes[number]
    picture = at_most(dive.store.picture(frame), 560)
    Painter(dive).draw(picture, dive.store.rectifier(frame), dive.graph.poses[number], [number])
    return {"name": frame.name, "picture": picture_url(picture)}
