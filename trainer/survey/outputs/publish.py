"""Everything that is written from a survey's counts and its review."""

from typing import TYPE_CHECKING, Any

from ....shared.files import write_json
from ..estimation.reefs import ReviewedDive, reefs_of
from ..options import SurveyOptions
from ..review.learning import write_labelled
from .geojson import write_geojson
from .mosaic import sheets_of, write_mosaics
from .report import write_report
from .summary import summarise
from .tables import write_tables

if TYPE_CHECKING:
    from ..review.session import Review


def publish(review: "Review") -> dict[str, Any]:
    """Under the folder's lock. Returns the summary, whose file comes last."""
    folder = review.folder
    given, records = folder.read_dives()
    options = SurveyOptions.of(given)
    sheets = {name: sheets_of(dive, folder.mosaics) for name, dive in review.counted.items()}
    for name, dive in review.counted.items():
        write_mosaics(dive, sheets[name])
    dives = [ReviewedDive.of(dive, review.store) for dive in review.counted.values()]
    unfinished = [record.name for record in records if record.is_listed and not record.is_counted]
    summary = summarise(dives, reefs_of(dives), options, unfinished)
    write_tables(folder, review.store, summary, dives, options)
    write_geojson(folder.geojson, summary, dives)
    write_labelled(review, folder.reviewed)
    write_report(review, summary, dives, sheets)
    write_json(folder.summary, summary)
    return summary
