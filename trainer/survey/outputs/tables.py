"""The CSV files. Every figure of the review can be worked out again from plots.csv and oysters.csv."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import chain
from typing import Any

from ...data.text import write_table
from ..counted import CountedDive
from ..estimation.reefs import ReviewedDive
from ..folder import SurveyFolder
from ..options import PLACE, SurveyOptions
from ..review.oysters import STATE_OF_CLASS, STATES
from ..store.dives import COUNTED
from ..store.reviews import Entry, PlotRow, ReviewStore
from .summary import THRESHOLDS, Figures

Row = dict[str, Any]
_PLOT_COLUMNS = (
    "dive,plot,order,frame,area_m2,area_frame_widths2,share,found,status,sampled,live,box,shell,unsure,weight"
)
_QUADRAT_COLUMNS = (
    "dive,site,reef,transect,date,photo,latitude,longitude,status,area_m2,found,live,box,shell,unsure,live_per_m2"
)
_OYSTER_COLUMNS = (
    "dive,oyster,counted,segment,frame,seconds,x_m,y_m,shell_height_mm,size_class,sightings,confidence,"
    "plot,found,review,state,weight"
)
_FRAME_COLUMNS = (
    "dive,frame,seconds,frames,status,segment,x_m,y_m,footprint_m2,new_area_m2,oysters,new_oysters,cover,doubt"
)


def write_tables(
    folder: SurveyFolder, store: ReviewStore, summary: Figures, dives: Sequence[ReviewedDive], options: SurveyOptions
) -> None:
    def write(name: str, columns: Sequence[str], rows: Iterable[Row]) -> None:
        write_table(folder.table(name), columns, ([row.get(column) for column in columns] for row in rows))

    for name, row_of in (("reefs", reef_row), ("dives", dive_row)):
        rows = [row_of(figures) | _size_cells(figures, options) for figures in summary[name]]
        write(name, list(dict.fromkeys(chain(*rows))), rows)
    write("plots", _PLOT_COLUMNS.split(","), chain.from_iterable(map(_plot_rows, dives)))
    write("oysters", _OYSTER_COLUMNS.split(","), (row for one in dives for row in _oyster_rows(one, store, options)))
    write("frames", _FRAME_COLUMNS.split(","), (row for one in dives for row in _frame_rows(one.dive)))
    if quadrats := [row for one in dives for row in quadrat_rows(one)]:
        write("quadrats", _QUADRAT_COLUMNS.split(","), map(_with_exact_position, quadrats))
    else:
        folder.table("quadrats").unlink(missing_ok=True)


def reef_row(reef: Figures) -> Row:
    names = "first_date", "last_date", "transects", "reviewed_transects", "replicates", "area_m2"
    return {"site": reef["site"], "reef": reef["name"], **{name: reef[name] for name in names}, **_review_cells(reef)}


def dive_row(dive: Figures) -> Row:
    row = {"dive": dive["name"], **{name: dive[name] for name in (*PLACE, "area_m2")}, **_review_cells(dive)}
    for name in ("corrected", *STATES):
        row |= _cells(f"{name}_oysters", dive[f"{name}_oysters"])
    model = {"model_oysters": dive["oysters"], "model_per_m2": (dive["density_per_m2"] or {}).get("value")}
    return _with_exact_position(row | model | {"model_cover": dive["cover"], **dive["camera"]})


def quadrat_rows(one: ReviewedDive) -> Iterator[Row]:
    """A quadrat has counts once all of its plots are reviewed."""
    dive, options = one.dive, one.dive.record.options
    plots: dict[str, list[PlotRow]] = {}
    for plot in one.sample.rows:
        plots.setdefault(plot.frame, []).append(plot)
    for frame in dive.store.frames() if dive.is_quadrats else ():
        latitude, longitude = dive.store.position_at(frame.time) or (None, None)
        row: Row = {"dive": dive.name, **{name: getattr(options, name) for name in PLACE}, "photo": frame.name}
        row |= {"latitude": latitude, "longitude": longitude, "status": frame.status}
        if own := plots.get(frame.name):
            statuses, area = {plot.status for plot in own}, sum(plot.area for plot in own)
            row["status"] = statuses.pop() if len(statuses) == 1 else "partly reviewed"
            row |= {"area_m2": area if options.is_scaled else None, "found": sum(plot.found for plot in own)}
            if row["status"] == "reviewed":
                row |= {state: sum(getattr(plot, state) for plot in own) for state in STATES}
                row["live_per_m2"] = row["live"] / area if options.is_scaled else None
        yield row


def _with_exact_position(row: Row) -> Row:
    """Four decimals of a degree would be ten metres."""
    return row | {name: Decimal(f"{row[name]:.7f}") for name in ("latitude", "longitude") if row[name] is not None}


def _cells(name: str, estimate: Mapping[str, float | None] | None) -> Row:
    return {
        name + ending: (estimate or {}).get(part)
        for ending, part in (("", "value"), ("_low", "low"), ("_high", "high"))
    }


def _review_cells(figures: Figures) -> Row:
    review = figures["review"]
    row = {"plots": review["plots"], "reviewed_plots": review["reviewed"], "unreadable_plots": review["unreadable"]}
    row["plot_area_m2"] = review["area_m2"]
    for name in (*(f"{state}_per_m2" for state in STATES), "corrected_density_per_m2", "mortality"):
        row |= _cells(name, figures[name])
    for limit in THRESHOLDS:
        row |= _cells(f"share_above_{limit}", (figures["share_of_area_above"] or {}).get(str(limit)))
    return row


def _size_cells(figures: Figures, options: SurveyOptions) -> Row:
    """Only of reviewed oysters."""
    sizes = figures["shell_height_mm"] or {}
    sizes = {} if sizes.get("of") == "model" else sizes
    row = {"measured": sizes.get("measured"), "median_mm": sizes.get("median"), "mean_mm": sizes.get("mean")}
    for index, (name, limit) in enumerate(options.classes):
        own = sizes["classes"][index] if sizes else {}
        row |= {f"share_{name or f'from_{limit:g}'}{end}": own.get(f"share{end}") for end in ("", "_low", "_high")}
    return row


def _weights(one: ReviewedDive) -> dict[int, Decimal]:
    """For the oysters of each reviewed plot, once the dive has an estimate."""
    sample = one.sample
    weighted = zip(sample.readable, sample.weights, strict=True) if not sample.lacking else ()
    return {row.id: Decimal(f"{weight * row.share:.6f}") for row, weight in weighted if row.status == "reviewed"}


def _plot_rows(one: ReviewedDive) -> Iterator[Row]:
    sample, weights = one.sample, _weights(one)
    sampled = {row.id for row, is_sampled in zip(sample.readable, sample.is_sampled, strict=True) if is_sampled}
    for order, plot in enumerate(sample.rows, 1):
        area = {"area_m2" if plot.is_scaled else "area_frame_widths2": Decimal(str(plot.area))}
        review = {"sampled": int(plot.id in sampled), "weight": weights.get(plot.id)}
        yield plot._asdict() | {"plot": plot.number, "order": order} | area | review


def _oyster_rows(one: ReviewedDive, store: ReviewStore, options: SurveyOptions) -> Iterator[Row]:
    """The model's oysters with what became of them, and after them those that a person added."""
    dive, weights, plots = one.dive, _weights(one), {row.id: row for row in one.sample.rows}
    entries: dict[int, list[tuple[Entry, complex | None]]] = {}
    homes: dict[int, PlotRow] = {}
    for plot in one.sample.rows:
        for entry, place in one.edited.get(plot.id, ()):
            entries.setdefault(entry.id, []).append((entry, place))
        for key in store.found_ids(plot.id):
            homes[key] = plot if plot.id in one.edited else homes.get(key, plot)

    def where(keyframe: int, place: complex | None) -> Row:
        frame = dive.keyframes[keyframe]
        seconds = frame.time if dive.is_video else None
        return {"segment": dive.graph.segments[keyframe], "frame": frame.name, "seconds": seconds} | _at(dive, place)

    def sized(millimetres: float | None) -> Row:
        names = [name or f"from {limit:g}" for name, limit in options.classes if limit <= (millimetres or -1)]
        return {"shell_height_mm": millimetres, "size_class": names[-1] if names else None}

    def reviewed(entry: Entry, review: str) -> Row:
        plot = {"plot": plots[entry.plot].number, "weight": weights.get(entry.plot), "state": entry.state}
        return plot | sized(entry.length_mm) | {"counted": 1, "review": review if entry.status == "reviewed" else None}

    for number, oyster in enumerate(dive.oysters, 1):
        row = {"dive": dive.name, "oyster": number, "sightings": oyster.observations, "confidence": oyster.confidence}
        row |= where(oyster.keyframe, oyster.place) | {"found": int(oyster.is_counted)}
        own, home = entries.pop(oyster.key, []), homes.get(oyster.key)
        # Only the frames of format 1 overlap, and give an oyster several rows.
        for index, (entry, _) in enumerate(own):
            yield row | reviewed(entry, "kept") | ({"found": 0} if index else {})
        if not own:
            length = round(oyster.length * 1000, 1) if oyster.length and dive.graph.is_scaled else None
            row |= sized(length) | {"state": STATE_OF_CLASS.get(oyster.class_name), "plot": home and home.number}
            is_removed = home is not None and home.id in one.edited
            yield row | {
                "counted": int(oyster.is_counted and not is_removed),
                "review": "removed" if is_removed else None,
            }
    added = (pair for own in entries.values() for pair in own)
    for number, (entry, place) in enumerate(sorted(added, key=lambda pair: pair[0][:2]), len(dive.oysters) + 1):
        keyframe = plots[entry.plot].keyframe
        row = where(keyframe, None if place is None else dive.graph.poses[keyframe].at(place))
        yield row | {"dive": dive.name, "oyster": number, "found": 0} | reviewed(entry, "added")


def _frame_rows(dive: CountedDive) -> Iterator[Row]:
    graph, doubts, new_areas = dive.graph, dive.store.uncertainties(), dive.new_areas
    for time, name, frames, status, number, factor, shift in dive.store.frames():
        row = {"dive": dive.name, "frame": name, "seconds": time if dive.is_video else None}
        row |= {"frames": frames, "status": status}
        if number is not None:
            centre = graph.poses[number].inverse.at(graph.centres[number]) * factor + shift
            row |= {"segment": graph.segments[number]} | _at(dive, graph.poses[number].at(centre))
        if number is not None and status == COUNTED:
            row |= (
                {"footprint_m2": graph.footprints[number], "new_area_m2": new_areas[number]} if graph.is_scaled else {}
            )
            row |= {"oysters": dive.held[number], "new_oysters": dive.new_oysters[number]}
            row |= {"cover": dive.covers[number], "doubt": doubts[number]}
        yield row


def _at(dive: CountedDive, place: complex | None) -> Row:
    """As on a map: y runs towards the top of the segment's first frame."""
    return {"x_m": place.real, "y_m": -place.imag} if place is not None and dive.graph.is_scaled else {}
