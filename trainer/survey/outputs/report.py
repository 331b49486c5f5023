"""report.html, and the few lines that the command prints."""

from collections.abc import Sequence
from typing import Any

from ....shared.files import write_text
from ...data.folders import spread
from ...data.images import read_image
from ...pages import chart_url, picture_url, render_page
from ..estimation.totals import PATCH_M2, Totals
from ..footage import at_most
from ..options import SurveyFolder, SurveyOptions
from .charts import patch_chart, size_chart
from .mosaic import Sheet
from .overlay import Painter
from .summary import THRESHOLDS, CountedDive

_SHEETS, _FRAMES = 8, 6  # In the report, so that it stays small enough to send by email.


def write_report(
    folder: SurveyFolder,
    options: SurveyOptions,
    summary: dict[str, Any],
    dives: Sequence[CountedDive],
    sheets: Sequence[Sequence[Sheet]],
    factor: float | None,
) -> None:
    is_scaled, sizes = summary["area_m2"] is not None, summary["shell_height_mm"]
    site = Totals.joined([dive.totals for dive in dives])
    areas, densities = site.patches(site.counts * (1 if factor is None else factor))
    every_sheet = [(dive, sheet) for dive, own in zip(dives, sheets, strict=True) for sheet in own]
    # Scraps from where registration came and went would crowd out the transect.
    longest = max((len(sheet.keyframes) for _, sheet in every_sheet), default=0)
    shown = spread([(dive, sheet) for dive, sheet in every_sheet if len(sheet.keyframes) > longest / 5], _SHEETS)
    keyframes = spread([(dive, frame.id) for dive in dives for frame in dive.graph.keyframes], _FRAMES)
    page = render_page(
        "survey.html",
        name=folder.root.resolve().name,
        options=options,
        survey=summary,
        headline=headline(summary),
        model_error=model_error(summary),
        number=number,
        interval=interval,
        clock=_clock,
        patch_m2=PATCH_M2,
        size_chart=sizes and chart_url(size_chart(sizes)),
        patch_chart=is_scaled
        and len(areas) > 2
        and chart_url(patch_chart(areas, densities, () if factor is None else THRESHOLDS)),
        sheet_count=len(every_sheet),
        sheets=[_sheet(dive, sheet) for dive, sheet in shown],
        frames=[_frame(dive, number) for dive, number in keyframes],
    )
    write_text(folder.report, page)


def headline(summary: dict[str, Any]) -> str:
    is_calibrated = bool(summary["calibration"])
    if density := summary["corrected_density_per_m2"] or summary["density_per_m2"]:
        figure = f"{number(density['value'])} oysters per m²"
    else:
        figure = f"{summary['corrected_oysters']['value'] if is_calibrated else summary['oysters']:,.0f} oysters"
    return f"{figure}, {'corrected' if is_calibrated else 'uncalibrated'}"


def model_error(summary: dict[str, Any]) -> str:
    if not (error := summary["model_error"]) or error["count_bias"] is None:
        return "This model's error on real frames has not been measured."
    direction = "many" if error["count_bias"] > 0 else "few"
    return (
        f"On {error['on']}, this model's count in a frame was off by {error['count_error']:.0%}, "
        f"and in all it counted {abs(error['count_bias']):.0%} too {direction}."
    )


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 20 or not value else f"{value:.1f}" if value >= 1 else f"{value:.2g}"


def interval(estimate: dict[str, Any]) -> str:
    return (
        "too little seabed to say"
        if estimate["low"] is None
        else f"{number(estimate['low'])} to {number(estimate['high'])}"
    )


def describe(summary: dict[str, Any]) -> str:
    """For the terminal."""
    best = summary["corrected_density_per_m2"] or summary["density_per_m2"] or summary["corrected_oysters"]
    lines = [headline(summary) + (f" (95% interval: {interval(best)})." if best else ".")]
    if not summary["calibration"]:
        lines.append(f"{model_error(summary)} At a new site, counts can be off by half.")
    elif bias := summary["calibration"]["bias"]:
        lines.append(
            f"The model's bias at this site is {bias['value']:+.0%} ({bias['low']:+.0%} to {bias['high']:+.0%})."
        )
    for limit, share in (summary["share_of_area_above"] or {}).items():
        lines.append(
            f"At {limit} per m² or more: {share['value']:.0%} of the area ({share['low']:.0%} to {share['high']:.0%})."
        )
    area = "" if summary["area_m2"] is None else f" on {number(summary['area_m2'])} m²"
    lines.append(f"The model counted {summary['oysters']:,} oysters{area}. Cover: {summary['cover']:.0%}.")
    if sizes := summary["shell_height_mm"]:
        lines[-1] += f" Median shell height: {sizes['median']:.0f} mm."
    if not area:
        lines.append("No scale, so no density or sizes. For those, add --frame-width, --mm-per-pixel or --altitude.")
    frames = summary["frames"]
    skipped = ", ".join(f"{count:,} {status}" for status, count in frames["skipped"].items() if count)
    lines.append(f"Skipped, of {frames['all']:,} frames: {skipped or 'none'}.")
    return "\n".join(lines)


def _clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02d}"


def _sheet(dive: CountedDive, sheet: Sheet) -> dict[str, Any]:
    first, last = (dive.graph.keyframes[sheet.keyframes[end]] for end in (0, -1))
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


def _frame(dive: CountedDive, number: int) -> dict[str, Any]:
    frame = dive.graph.keyframes[number]
    picture = at_most(dive.store.picture(frame), 560)
    Painter(dive).draw(picture, dive.store.rectifier(frame), dive.graph.poses[number], [number])
    return {"name": frame.name, "picture": picture_url(picture)}
