"""The survey's figures, as they stand in summary.json, the tables and the report. What is not known is None."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from ....shared.formats import SURVEY_SUMMARY
from ....shared.version import VERSION
from ..counted import CountedDive
from ..estimation.domains import Domain, Quadrats, Seabed, oysters
from ..estimation.intervals import Estimate
from ..estimation.reefs import Reef, ReviewedDive
from ..estimation.sizes import Sizes, model_sizes, reviewed_sizes
from ..options import PLACE, SurveyOptions
from ..review.oysters import STATE_OF_CLASS, STATES
from ..store.dives import SKIPPED
from .cautions import cautions

Figures = dict[str, Any]
THRESHOLDS = (15, 50)  # Live oysters per m²: the threshold and the target of restoration in Chesapeake Bay.
NOT_ASSESSED = ("biomass", "year classes", "shell budget", "reef height", "reef footprint")


def summarise(
    dives: Sequence[ReviewedDive], reefs: Sequence[Reef], options: SurveyOptions, unfinished: Sequence[str]
) -> Figures:
    models = [one.dive.record.model for one in dives]
    figures = {
        **_surveyed(dives, options),
        "reefs": [_reef(reef, options) for reef in reefs],
        "dives": [_dive(one, options) for one in dives],
    }
    return {
        "format": SURVEY_SUMMARY.version,
        "oysterforge": VERSION,
        "counted": " ".join(
            [
                "Oysters visible at the surface, by the model's label rule.",
                *dict.fromkeys(one["rule"] for one in models),
            ]
        ),
        "model_error": models[0]["measured"] if models and all(one == models[0] for one in models) else None,
        "warnings": cautions(dives, figures, unfinished),
        "criteria_not_assessed": list(NOT_ASSESSED),
        **figures,
    }


def rounded(found: Estimate | None) -> dict[str, float | None] | None:
    return found and {name: None if value is None else round(value, 4) + 0 for name, value in asdict(found).items()}


def position_of(dive: CountedDive) -> tuple[float, float] | None:
    """As it was given, or else the middle of the track."""
    options, track = dive.record.options, dive.store.track()
    if options.latitude is not None and options.longitude is not None:
        return options.latitude, options.longitude
    return track[len(track) // 2][1:] if track else None


def _dive(one: ReviewedDive, options: SurveyOptions) -> Figures:
    dive, own = one.dive, one.dive.record.options
    firsts = (dive.keyframes[keyframes[0]] for keyframes in dive.keyframes_by_segment)
    latitude, longitude = position_of(dive) or (None, None)
    return {
        "name": dive.name,
        **{name: getattr(own, name) for name in PLACE},
        "latitude": latitude,
        "longitude": longitude,
        **_surveyed([one], options),
        "camera": dive.store.camera_facts(),
        "notes": dive.store.camera_notes(),
        "segment_starts": [{"frame": f.name, "seconds": round(f.time, 2) if dive.is_video else None} for f in firsts],
    }


def _surveyed(dives: Sequence[ReviewedDive], options: SurveyOptions) -> Figures:
    """Of the seabed in one dive, or in several."""
    counted, seabed = [one.dive for one in dives], Seabed([one.sample for one in dives])
    is_scaled = any(dive.record.options.is_scaled for dive in counted)
    finds = [oyster for dive in counted for oyster in dive.oysters if oyster.is_counted]
    states = Counter(STATE_OF_CLASS.get(oyster.class_name, "unsure") for oyster in finds)
    area = sum(float(dive.new_areas.sum()) for dive in counted)
    frames = sum((dive.store.frames_by_status() for dive in counted), Counter[str]())
    estimates = _estimates(seabed if seabed.has_estimate else None, is_scaled, options)
    if is_scaled and area and not estimates["shell_height_mm"]:
        lengths = [1000 * oyster.length for oyster in finds if oyster.length]
        estimates["shell_height_mm"] = _sizes(model_sizes(lengths, options.classes), len(finds) / area)
    return {
        "oysters": len(finds),
        "oysters_seen": sum(len(dive.oysters) for dive in counted),
        "oysters_by_state": {state: states[state] for state in STATES},
        "area_m2": round(area, 4) if is_scaled else None,
        "density_per_m2": rounded(Estimate(len(finds) / area)) if is_scaled and area else None,
        "cover": round(sum(float(dive.covers @ dive.new_areas) for dive in counted) / area, 4) if area else None,
        "review": _review(dives, is_scaled),
        **_counts(seabed),
        **estimates,
        "segments": sum(len(dive.keyframes_by_segment) for dive in counted),
        "frames": {
            "all": frames.total(),
            "counted": sum(len(dive.keyframes) for dive in counted),
            "skipped": {status: frames[status] for status in SKIPPED},
        },
    }


def _reef(reef: Reef, options: SurveyOptions) -> Figures:
    is_scaled = any(one.dive.record.options.is_scaled for one in reef.dives)
    return {
        "site": reef.site,
        "name": reef.name,
        "first_date": min(reef.dates, default=""),
        "last_date": max(reef.dates, default=""),
        "dives": [one.dive.name for one in reef.dives],
        "transects": len(reef.transects),
        "reviewed_transects": len(reef.reviewed),
        "replicates": "quadrats" if isinstance(reef.domain, Quadrats) else "transects",
        "area_m2": round(sum(float(one.dive.new_areas.sum()) for one in reef.dives), 4) if is_scaled else None,
        "review": _review(reef.dives, is_scaled),
        **_estimates(reef.domain if is_scaled else None, is_scaled, options),
    }


def _review(dives: Sequence[ReviewedDive], is_scaled: bool) -> Figures:
    seabed = Seabed([one.sample for one in dives])
    statuses = Counter(row.status for sample in seabed.samples for row in sample.rows)
    rows = [row for sample in seabed.samples for row in sample.rows if row.status == "reviewed"]
    return {
        "plots": statuses.total(),
        "reviewed": statuses["reviewed"],
        "unreadable": statuses["unreadable"],
        "lacking": sum(sample.lacking for sample in seabed.samples),
        "area_m2": round(seabed.area, 4) if is_scaled else None,
        "found": sum(row.found for row in rows),
        **{state: sum(getattr(row, state) for row in rows) for state in STATES},
    }


def _counts(seabed: Seabed) -> Figures:
    """Numbers of oysters in the readable plots."""
    if not seabed.has_estimate:
        return dict.fromkeys(("corrected_oysters", *(f"{state}_oysters" for state in STATES), "calibration"))
    total, found = seabed.total(oysters(*STATES)).interval(), sum(float(one.found.sum()) for one in seabed.samples)
    rows = [row for sample in seabed.samples for row in sample.rows if row.status == "reviewed"]
    bias = Estimate(*(found / n - 1 if n else None for n in (total.value, total.high, total.low)))  # pyright: ignore
    counts = {f"{state}_oysters": rounded(seabed.total(oysters(state)).interval()) for state in STATES}
    return {
        "corrected_oysters": rounded(total),
        **(counts if seabed.has_states else dict.fromkeys(counts)),
        "calibration": {
            "frames": len(rows),
            "labelled": sum(getattr(row, state) for row in rows for state in STATES),
            "surveyed": sum(row.found for row in rows),
            "bias": rounded(bias) if total.value else None,
        },
    }


def _estimates(domain: Domain | None, is_scaled: bool, options: SurveyOptions) -> Figures:
    names = "corrected_density_per_m2", *(f"{state}_per_m2" for state in STATES)
    figures: Figures = dict.fromkeys((*names, "mortality", "share_of_area_above", "shell_height_mm"))
    if domain and domain.has_states:
        figures["mortality"] = rounded(domain.mortality())
    if domain and is_scaled:
        figures["corrected_density_per_m2"] = rounded(domain.density(oysters(*STATES)))
        sized = "live" if domain.has_states else "unsure"
        density = domain.per_area(oysters(sized)).value
        figures["shell_height_mm"] = _sizes(reviewed_sizes(domain, sized, options.classes), density)
    if domain and is_scaled and domain.has_states:
        figures |= {f"{state}_per_m2": rounded(domain.density(oysters(state))) for state in STATES}
        figures["share_of_area_above"] = {str(limit): rounded(domain.share_above(limit)) for limit in THRESHOLDS}
    return figures


def _sizes(sizes: Sizes | None, density: float) -> Figures | None:
    if not sizes:
        return None
    classes = [
        {
            "name": one.name,
            "from_mm": one.from_mm,
            "below_mm": one.below_mm,
            "measured": one.measured,
            **dict(zip(("share", "share_low", "share_high"), (rounded(one.share) or {}).values(), strict=True)),
            "density_per_m2": round(one.share.value * density, 2),
        }
        for one in sizes.classes
    ]
    return {
        "of": sizes.of,
        "measured": len(sizes.lengths),
        "median": round(sizes.median, 1),
        "mean": round(float(np.average(sizes.lengths, weights=sizes.weights)), 1),
        "bin_mm": sizes.bin_mm,
        "bins": sizes.bins().tolist(),
        "bin_shares": (sizes.bins(sizes.weights) / sizes.weights.sum()).round(4).tolist(),
        "classes": classes,
    }
