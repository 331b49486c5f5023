"""The survey's figures, as they stand in summary.json and in the report."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..estimation.calibration import Calibration
from ..estimation.corrections import Correction
from ..estimation.intervals import Estimate, estimate
from ..estimation.totals import Totals
from ..mapping.association import Oyster
from ..mapping.pose_graph import PoseGraph
from ..options import SurveyOptions
from ..store.dives import COUNTED, SKIPPED, DiveStore

THRESHOLDS = (15, 50)  # Live oysters per m²: the threshold and the target of restoration in Chesapeake Bay.
BIN_MM = 5
_USUAL_MM = 15, 200  # A median shell height outside these suggests a wrong scale.
_LEANING = 15  # Degrees.


@dataclass(frozen=True)
class CountedDive:
    name: str
    is_video: bool
    store: DiveStore
    graph: PoseGraph
    oysters: list[Oyster]
    totals: Totals


def figures(totals: Totals, is_scaled: bool, options: SurveyOptions, calibration: Calibration | None) -> dict[str, Any]:
    """Of one dive, or of all together. What needs a scale or a calibration is None without one."""
    count, has_area = int(totals.counts.sum()), is_scaled and totals.area > 0
    density = estimate(count / totals.area, 1 / totals.area, totals.patchiness(totals.counts)) if has_area else None
    corrected = calibration.density(totals) if calibration and has_area else None
    best = corrected or density
    return {
        "oysters": count,
        "oysters_seen": totals.seen,
        "area_m2": round(totals.area, 3) if is_scaled else None,
        "density_per_m2": rounded(density),
        "corrected_oysters": rounded(calibration.count(totals)) if calibration and totals.area else None,
        "corrected_density_per_m2": rounded(corrected),
        "share_of_area_above": _shares_above(totals, calibration) if calibration and has_area else None,
        "cover": round(float(np.average(totals.covers, weights=totals.areas)), 4) if totals.area else None,
        "shell_height_mm": _sizes(totals.heights, options.classes, best.value) if best else None,
        "segments": totals.segments,
        "frames": {
            "all": totals.frames.total(),
            "counted": len(totals.areas),
            "skipped": {status: totals.frames[status] for status in SKIPPED},
        },
    }


def rounded(found: Estimate | None, digits: int = 2) -> dict[str, float | None] | None:
    return found and {name: None if value is None else round(value, digits) for name, value in found._asdict().items()}


def segment_starts(dive: CountedDive) -> list[dict[str, Any]]:
    firsts = (dive.graph.keyframes[first] for first in np.unique(dive.graph.segments, return_index=True)[1])
    return [{"frame": frame.name, "seconds": round(frame.time, 2) if dive.is_video else None} for frame in firsts]


def cautions(
    dives: Sequence[CountedDive], overall: dict[str, Any], corrections: Mapping[str, Correction], drawn: int
) -> list[str]:
    """What a reader must know before trusting the figures."""
    said = []
    for dive in dives:
        frames, segments = dive.totals.frames, dive.totals.segments
        if not frames[COUNTED]:
            said.append(f"{dive.name} shows no seabed that can be followed, and adds nothing.")
        elif (skipped := sum(frames[status] for status in SKIPPED) / frames.total()) > 0.1:
            said.append(f"{skipped:.0%} of {dive.name} was skipped. If that was bare seabed, the density is too high.")
        if segments > 1 and (dive.is_video or segments < len(dive.graph.keyframes) / 2):
            said.append(
                f"Registration was lost in {dive.name}, which falls into {segments} segments. "
                "Seabed that two segments share is counted in both, with its oysters."
            )
        if (dive.graph.excess_tilt or 0) > _LEANING:
            said.append(
                f"In {dive.name} the camera's tilt seems about {dive.graph.excess_tilt:.0f}° from what --tilt says. "
                "Unless the camera climbed or sank steadily, correct --tilt: area and sizes depend on it."
            )
        if (first := dive.store.note("scale")) and not 1 / 1.5 < abs(dive.graph.poses[0].factor) / first < 1.5:
            said.append(
                f"The model looked for oysters in {dive.name} at a very different scale, and may have missed some. "
                "Survey it again into a new folder."
            )
    median = (overall["shell_height_mm"] or {}).get("median")
    if median and not _USUAL_MM[0] < median < _USUAL_MM[1]:
        said.append(f"The median shell height is {median:.0f} mm, which is unlikely. Check the scale and its unit.")
    if 0 < len(corrections) < drawn:
        said.append(
            f"Only {len(corrections)} of the {drawn} random frames are corrected. "
            "Unless those are spread over the whole survey, the calibration holds for only a part of it."
        )
    if unchanged := sum(unchanged for _, unchanged in corrections.values()):
        said.append(
            f"{unchanged} of the checked frames have the model's outlines unchanged, and count as right. "
            "If nobody looked at them, the calibration is too good: correct them and run --check again."
        )
    return said


def _shares_above(totals: Totals, calibration: Calibration) -> dict[str, Any] | None:
    """With the shares at both ends of the factor's interval."""
    if calibration.by_area:
        return None
    areas, densities = totals.patches(totals.counts)

    def share(threshold: float, factor: float | None) -> float:
        return float(areas[densities * (factor or 0) >= threshold].sum() / areas.sum())

    return {str(limit): rounded(Estimate(*(share(limit, f) for f in calibration.factors)), 3) for limit in THRESHOLDS}


def _sizes(heights: Counter[float], classes: Sequence[tuple[str, float]], density: float) -> dict[str, Any] | None:
    if not heights:
        return None
    values, counts = np.array(sorted(heights.items())).T
    measured = int(counts.sum())
    middle = values[np.searchsorted(np.cumsum(counts), [(measured + 1) // 2, measured // 2 + 1])].mean()
    limits = [limit for _, limit in classes]
    in_class = np.bincount(np.searchsorted(limits, values, "right") - 1, counts, len(limits))
    return {
        "measured": measured,
        "median": round(float(middle), 1),
        "mean": round(float(np.average(values, weights=counts)), 1),
        "bin_mm": BIN_MM,
        "bins": np.bincount((values // BIN_MM).astype(int), counts).astype(int).tolist(),
        "classes": [
            {
                "name": name,
                "from_mm": limit,
                "below_mm": upper,
                "measured": int(count),
                "share": round(count / measured, 4),
                "density_per_m2": round(count / measured * density, 2),
            }
            for (name, limit), upper, count in zip(classes, [*limits[1:], None], in_class.tolist(), strict=True)
        ],
    }
