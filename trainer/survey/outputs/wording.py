"""Figures in words, for the report and the terminal."""

from collections.abc import Mapping
from typing import Any

from .summary import Figures

_Estimate = Mapping[str, Any]
NOUNS = {
    "live_per_m2": "live oysters per m²",
    "corrected_density_per_m2": "oysters per m², live or dead",
    "live_oysters": "live oysters",
    "corrected_oysters": "oysters, live or dead",
}


def number(value: float) -> str:
    size = abs(value)
    text = f"{value:,.0f}" if size >= 20 or not value else f"{value:.1f}" if size >= 1 else f"{value:.2g}"
    return text.replace("-", "−")


def percent(share: float) -> str:
    return f"{share:.0%}".replace("-", "−")


def interval(estimate: _Estimate, as_share: bool = False) -> str:
    if estimate["low"] is None or estimate["high"] is None:
        return "no interval"
    if estimate["low"] == estimate["high"]:
        return "exact"
    return " to ".join((percent if as_share else number)(estimate[end]) for end in ("low", "high"))


def ranged(estimate: _Estimate, as_share: bool = False) -> str:
    return f"{(percent if as_share else number)(estimate['value'])} ({interval(estimate, as_share)})"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def reef_name(reef: Figures) -> str:
    return ", ".join(filter(None, (reef["site"], reef["name"]))) or "Unnamed reef"


def best(figures: Figures) -> tuple[_Estimate, str] | None:
    """The reviewed figure that says most, with what it counts."""
    return next(((figures[name], noun) for name, noun in NOUNS.items() if figures.get(name)), None)


def headline(summary: Figures) -> str:
    if len(summary["reefs"]) > 1:
        return f"{counted(len(summary['reefs']), 'reef')}, {counted(len(summary['dives']), 'dive')}"
    if found := best(summary):
        return f"{number(found[0]['value'])} {found[1]}"
    if density := summary["density_per_m2"]:
        return f"{number(density['value'])} oysters per m², not yet reviewed"
    return f"{counted(summary['oysters'], 'oyster')}, not yet reviewed"


def model_error(summary: Figures) -> str:
    if not (error := summary["model_error"]) or error["count_bias"] is None:
        return "The model's error on real frames is not known."
    direction = "many" if error["count_bias"] > 0 else "few"
    return (
        f"On {error['on']}, this model's count in a frame was off by {error['count_error']:.0%}, "
        f"and in all it counted {abs(error['count_bias']):.0%} too {direction}."
    )


def describe(summary: Figures) -> str:
    """For the terminal."""
    review, found = summary["review"], best(summary)
    lines = [headline(summary) + "."]
    if len(summary["reefs"]) > 1:
        for reef in summary["reefs"]:
            own = best(reef)
            lines.append(f"  {reef_name(reef)}: " + (f"{ranged(own[0])} {own[1]}" if own else "no estimate"))
    elif found:
        told = interval(found[0])
        lines[0] = f"{headline(summary)} ({told if told == 'exact' else f'95% interval: {told}'})."
        if mortality := summary["mortality"]:
            lines.append(f"Mortality: {ranged(mortality, True)}.")
        for limit, share in (summary["share_of_area_above"] or {}).items():
            lines.append(f"At {limit} live per m² or more: {ranged(share, True)} of the area.")
    else:
        lines.append(f"{model_error(summary)} At a new site, counts can be off by half.")
    area = "" if summary["area_m2"] is None else f" on {number(summary['area_m2'])} m²"
    lines.append(f"The model counted {counted(summary['oysters'], 'oyster')}{area}.")
    lines[-1] += f" Reviewed: {review['reviewed']:,} of {counted(review['plots'], 'plot')}."
    if (sizes := summary["shell_height_mm"]) and len(summary["reefs"]) == 1:
        lines[-1] += f" Median shell height: {sizes['median']:.0f} mm{', before review' * (sizes['of'] == 'model')}."
    if not area:
        lines.append("No scale, so no density or sizes. For those, add one, such as --frame-width.")
    lines += dict.fromkeys(note for dive in summary["dives"] for note in dive["notes"])
    frames = summary["frames"]
    skipped = ", ".join(f"{count:,} {status}" for status, count in frames["skipped"].items() if count)
    lines.append(f"Skipped, of {counted(frames['all'], 'frame')}: {skipped or 'none'}.")
    return "\n".join(lines)
