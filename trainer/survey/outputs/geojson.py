"""The survey for a GIS: a point for each dive and each quadrat, and a line for each track."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from ....shared.files import write_json
from ..estimation.reefs import ReviewedDive
from .summary import Figures
from .tables import Row, dive_row, quadrat_rows


def write_geojson(path: Path, summary: Figures, dives: Sequence[ReviewedDive]) -> None:
    """A dive without a position is a feature without a geometry, so that it still has its row."""
    features = [feature for pair in zip(dives, summary["dives"], strict=True) for feature in _features(*pair)]
    write_json(path, {"type": "FeatureCollection", "features": features}, None)


def _features(one: ReviewedDive, figures: Figures) -> Iterator[dict[str, Any]]:
    row = dive_row(figures)
    yield _feature("dive", row, _point(row))
    track = [[round(longitude, 7), round(latitude, 7)] for _, latitude, longitude in one.dive.store.track()]
    if len(track) > 1 and not one.dive.is_quadrats:
        yield _feature("track", row, {"type": "LineString", "coordinates": track})
    yield from (_feature("quadrat", quadrat, point) for quadrat in quadrat_rows(one) if (point := _point(quadrat)))


def _point(row: Row) -> dict[str, Any] | None:
    if row["latitude"] is None:
        return None
    return {"type": "Point", "coordinates": [float(row["longitude"]), float(row["latitude"])]}


def _feature(kind: str, row: Row, geometry: dict[str, Any] | None) -> dict[str, Any]:
    properties = {name: float(value) if isinstance(value, Decimal) else value for name, value in row.items()}
    return {"type": "Feature", "geometry": geometry, "properties": {"kind": kind, **properties}}
