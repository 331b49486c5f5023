"""What a reader must know before trusting the figures."""

from collections.abc import Iterator, Sequence
from typing import Any

from ....shared.errors import first_few
from ..estimation.reefs import ReviewedDive
from ..store.dives import COUNTED, NO_QUADRAT, SKIPPED

_USUAL_MM = 15, 200  # A median shell height outside these suggests a wrong scale.
_LEANING = 15  # Degrees.
_NOTABLE = 0.1  # As a share of frames, plots or oysters.


def cautions(dives: Sequence[ReviewedDive], figures: dict[str, Any], unfinished: Sequence[str]) -> list[str]:
    said = [f"These dives are not counted yet, and are left out: {first_few(unfinished)}."] if unfinished else []
    for one, own in zip(dives, figures["dives"], strict=True):
        said += [*_on_the_footage(one, own), *one.dive.store.camera_warnings(), *_on_the_review(one, own)]
    return list(dict.fromkeys(said))


def _on_the_footage(one: ReviewedDive, figures: dict[str, Any]) -> Iterator[str]:
    dive, name, frames = one.dive, one.dive.name, one.dive.store.frames_by_status()
    if waiting := frames.pop(NO_QUADRAT, 0):
        yield (
            f"The quadrat was not found in {waiting} of the photos of {name}, which are left out. "
            "Click its corners in `oysterforge app`, or in the folder `corners` with LabelMe and run again."
        )
    if not frames[COUNTED]:
        yield from [] if waiting else [f"{name} shows no seabed that can be followed, and adds nothing."]
    elif (skipped := sum(frames[status] for status in SKIPPED) / frames.total()) > _NOTABLE:
        yield f"{skipped:.0%} of {name} was skipped. If that was bare seabed, the density is too high."
    if (segments := figures["segments"]) > 1 and (dive.is_video or segments < len(dive.keyframes) / 2):
        yield (
            f"Registration was lost in {name}, which falls into {segments} segments. "
            "Seabed that two segments share is counted in both, with its oysters."
        )
    if (dive.graph.excess_tilt or 0) > _LEANING:
        yield (
            f"In {name} the camera's tilt seems about {dive.graph.excess_tilt:.0f}° from what --tilt says. "
            "Unless the camera climbed or sank steadily, correct --tilt: area and sizes depend on it."
        )
    if (first := dive.store.note("scale")) and not 1 / 1.5 < dive.pixel_sizes[0] / first < 1.5 and one.sample.lacking:
        yield f"The model looked for oysters in {name} at a very different scale, and may have missed some."
    median = (figures["shell_height_mm"] or {}).get("median")
    if median and not _USUAL_MM[0] < median < _USUAL_MM[1]:
        yield f"The median shell height in {name} is {median:.0f} mm, which is unlikely. Check the scale and its unit."


def _on_the_review(one: ReviewedDive, figures: dict[str, Any]) -> Iterator[str]:
    sample, name, review = one.sample, one.dive.name, figures["review"]
    last = max((place for place, is_reviewed in enumerate(sample.is_reviewed) if is_reviewed), default=0)
    gaps = [str(row.number) for row in sample.readable[:last] if row.status == "open"]
    if picked := review["reviewed"] - sample.size:
        yield (
            f"{picked} reviewed plots of {name} are out of the random order, and stand only for themselves. "
            f"They join the sample once the plots before them are reviewed: {first_few(gaps, 5)}."
        )
    elif gaps:
        yield f"Plots of {name} were passed over: {first_few(gaps, 5)}. Leaving out hard ones skews the estimate."
    if review["unreadable"] > _NOTABLE * (review["reviewed"] + review["unreadable"]):
        yield (
            f"{review['unreadable']} plots of {name} could not be read, against {review['reviewed']} that could. "
            "The figures are for seabed like the readable ones."
        )
    if figures["live_oysters"] and review["unsure"] > _NOTABLE * (review["live"] + review["unsure"]):
        yield (
            f"In {name}, {review['unsure']} reviewed oysters could not be told live or dead, beside {review['live']} "
            "live ones. They do not count as live."
        )
    corrections = (one.dive.record.format_1 or {}).get("corrections", {})
    if unchanged := sum(is_unchanged for _, is_unchanged in corrections.values()):
        yield (
            f"{unchanged} frames of {name} were unchanged, and oysterforge 0.3 took them as right. "
            "If nobody looked at them, review them."
        )
