"""Two surveys of the same reefs, side by side."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ...shared.errors import UserError, first_few
from ...shared.files import replacing, write_text
from ...shared.formats import COMPARISON, FolderFormat
from ...shared.outputs import OutputFolder
from ...shared.version import VERSION
from ..data.names import plain
from ..data.text import write_table
from ..pages import chart_url, render_page
from .estimation.change import Change, density_change, mortality_change
from .estimation.domains import Domain, Quadrats, Seabed, Transects, oysters
from .estimation.reefs import Reef, ReviewedDive, reefs_of
from .outputs import wording
from .outputs.charts import interval_chart
from .outputs.summary import rounded
from .review.oysters import STATES
from .review.session import Review

ONE_TRANSECT = "surveyed seabed only"


@dataclass(frozen=True)
class ComparisonFolder(OutputFolder):
    format: FolderFormat = COMPARISON
    report = property(lambda folder: folder.root / "report.html")
    table = property(lambda folder: folder.root / "changes.csv")
    plot = property(lambda folder: folder.root / "changes.png")


@dataclass(frozen=True)
class ReefChange:
    site: str
    name: str
    dates: tuple[str, str]
    transects: tuple[int, int]  # That were reviewed.
    basis: str  # What the interval of a change comes from.
    changes: dict[str, Change]  # By measure. The first is the one that says most.

    @property
    def title(self) -> str:
        return wording.reef_name(vars(self))

    @property
    def measure(self) -> str:
        return next(iter(self.changes))

    @property
    def verdict(self) -> str:
        change = self.changes[self.measure].difference
        verdict = "higher" if (change.low or 0) > 0 else "lower" if (change.high or 0) < 0 else "no clear change"
        return verdict + ", on the surveyed seabed only" * (self.basis == ONE_TRANSECT)


class Comparison(NamedTuple):
    folder: ComparisonFolder
    reefs: list[ReefChange]
    left_out: list[str]  # A sentence for each reef that could not be compared.


def compare(before: str | Path, after: str | Path, out: str | Path) -> Comparison:
    """The change in each reef that both surveys have reviewed. Reefs are matched by their site and name."""
    before, after, folder = Path(before), Path(after), ComparisonFolder(Path(out))
    if before.resolve() == after.resolve():
        raise UserError(f"Both surveys are {before}. Give the earlier survey's folder, and then the later one's.")
    folder.refuse_foreign()
    reefs, left_out = [], []
    with Review(before) as first, Review(after) as second:
        earlier, later = _reefs(first), _reefs(second)
        for key, reef in (earlier | later).items():
            title = wording.reef_name(vars(reef))
            if key not in earlier or key not in later:
                left_out.append(f"{title} is only in {before if key in earlier else after}.")
            elif not earlier[key].reviewed or not later[key].reviewed:
                left_out.append(f"{title} has no reviewed transect in {after if earlier[key].reviewed else before}.")
            else:
                reefs.append(_change(earlier[key], later[key]))
    if not reefs:
        raise UserError(
            f"No reef can be compared. {' '.join(left_out[:4])} "
            "Give each reef the same site and name in both surveys, and review some plots of each."
        )
    if backwards := [reef.title for reef in reefs if all(reef.dates) and reef.dates[0] > reef.dates[1]]:
        raise UserError(f"{after} is the earlier survey of {first_few(backwards)}. Give the earlier survey first.")
    with folder.claimed({}):
        _write(folder, [before.resolve().name, after.resolve().name], reefs, left_out)
    return Comparison(folder, reefs, left_out)


def _reefs(review: Review) -> dict[tuple[str, str], Reef]:
    """Of a reef that was visited in several seasons, the last visit."""
    dives = [ReviewedDive.of(dive, review.store) for dive in review.counted.values()]
    if not all(one.dive.record.options.is_scaled for one in dives):
        raise UserError(f"{review.folder.root} has no scale, and so no density. Survey it again with one.")
    return {(plain(reef.site), plain(reef.name)): reef for reef in reefs_of(dives)}


def _change(before: Reef, after: Reef) -> ReefChange:
    first, second, basis = _domains(before, after)
    paired, changes = basis == "paired transects", {}
    if first.has_states and second.has_states:
        changes = {f"{state}_per_m2": density_change(first, second, oysters(state), paired) for state in STATES[:3]}
        changes |= {"mortality": change} if (change := mortality_change(first, second, paired)) else {}
    changes["corrected_density_per_m2"] = density_change(first, second, oysters(*STATES), paired)
    dates = min(before.dates, default=""), min(after.dates, default="")
    return ReefChange(after.site, after.name, dates, (len(before.reviewed), len(after.reviewed)), basis, changes)


def _domains(before: Reef, after: Reef) -> tuple[Domain, Domain, str]:
    """Transects of the same names are taken as permanent ones, which cancels what sets them apart from each other."""
    first, second = before.domain, after.domain
    if not (first and second and first.has_interval and second.has_interval):
        return _seabed(before), _seabed(after), ONE_TRANSECT
    if isinstance(first, Quadrats) or isinstance(second, Quadrats):
        return first, second, "quadrats" if type(first) is type(second) else "quadrats and transects"
    earlier, later = ({plain(name): seabed for name, seabed in reef.reviewed.items()} for reef in (before, after))
    are_named = all(one.dive.record.options.transect for one in (*before.dives, *after.dives))
    if are_named and earlier.keys() == later.keys():
        return Transects([*earlier.values()]), Transects([later[name] for name in earlier]), "paired transects"
    return first, second, "transects"


def _seabed(reef: Reef) -> Seabed:
    return Seabed([sample for seabed in reef.reviewed.values() for sample in seabed.samples])


def _write(folder: ComparisonFolder, names: list[str], reefs: list[ReefChange], left_out: list[str]) -> None:
    rows = [_row(reef, measure) for reef in reefs for measure in reef.changes]
    write_table(folder.table, list(rows[0]), (list(row.values()) for row in rows))
    are_live = [reef.measure == "live_per_m2" for reef in reefs]
    chart = interval_chart(
        [reef.title + " (live and dead)" * (not is_live) for reef, is_live in zip(reefs, are_live, strict=True)],
        [asdict(reef.changes[reef.measure].difference) for reef in reefs],
        f"change in {'live ' * any(are_live)}oysters per m², with the 95% interval",
        {"no change": 0},
    )
    with replacing(folder.plot) as partial:
        chart.savefig(partial, format="png", metadata={"Software": None})
    values = {"names": names, "reefs": reefs, "left_out": left_out, "chart": chart_url(chart), "version": VERSION}
    write_text(folder.report, render_page("comparison.html", say=wording, asdict=asdict, **values))
    folder.update_record(surveys=names, changes=rows, left_out=left_out)


def _row(reef: ReefChange, measure: str) -> dict[str, Any]:
    row: dict[str, Any] = {"site": reef.site, "reef": reef.name, "measure": measure}
    for name, estimate in zip(("before", "after", "change"), reef.changes[measure], strict=True):
        row |= dict(zip((name, f"{name}_low", f"{name}_high"), (rounded(estimate) or {}).values(), strict=True))
    for index, when in enumerate(("before", "after")):
        row |= {f"date_{when}": reef.dates[index], f"transects_{when}": reef.transects[index]}
    return row | {"basis": reef.basis}
