"""How much nearer to real frames a translator brings renders, beside plain colour matching."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ...shared.digests import file_digest
from ...shared.errors import UserError, check_names, check_range
from ...shared.formats import KID
from ..data.folders import SPLITS, spread
from ..data.images import find_images, read_image
from ..data.scaling import at_side, side_of
from .colours import MOST_TARGETS, colour_statistics
from .frames import frames_by_split
from .kid import CROP, NETWORK, CropFeatures, Estimate, resampled_kid, with_interval
from .translator import Translator

FEWEST_FRAMES = 5
MOST_CROPS = 8  # Of one frame.
RENDERS = "renders"


@dataclass(frozen=True)
class Distance:
    kid: Estimate
    closed: Estimate  # The share of the renders' KID that is gone.


@dataclass(frozen=True)
class SplitScores:
    frames: int
    rows: dict[str, Distance]  # Of the renders, colour matching, the translator and its real targets.


@dataclass(frozen=True)
class TranslatorScores:
    splits: dict[str, SplitScores]

    def record(self) -> dict[str, Any]:
        return KID.stamped({"network": NETWORK, "crop": CROP, **asdict(self)})

    def __str__(self) -> str:
        lines = [f"KID x 1000 on crops of {CROP} pixels, by {NETWORK}, with 95 % intervals."]
        for split, scores in self.splits.items():
            lines += ["", f"{scores.frames} unseen {split} frames".ljust(28) + "KID".ljust(24) + "closed"]
            for title, row in scores.rows.items():
                kid = "{:.1f} ({:.1f} to {:.1f})".format(*(1000 * value for value in row.kid))
                closed = "" if title == RENDERS else "{:.0%} ({:.0%} to {:.0%})".format(*row.closed)
                lines.append(f"  {title:26}{kid:24}{closed}".rstrip())
        return "\n".join(lines)


def score_translator(
    model: str | Path | Translator,
    source: str | Path,
    real: str | Path,
    *,
    split: str | Sequence[str] = ("train", "valid"),
    crops: int = 300,
    device: str = "auto",
) -> TranslatorScores:
    """The KID to the real frames of each split that the translator never saw, on about `crops` crops of each set."""
    splits = [split] if isinstance(split, str) else split
    check_names("--split", splits, SPLITS)
    check_range("--crops", crops)
    translator = Translator.load(model, device)
    frames = frames_by_split(Path(real))
    seen = [path for paths in frames.values() for path in paths if file_digest(path) in translator.learnt]
    known = set(seen)
    unseen = {split: [path for path in frames.get(split, ()) if path not in known] for split in splits}
    unseen = {split: paths for split, paths in unseen.items() if len(paths) >= FEWEST_FRAMES}
    if not unseen:
        raise UserError(
            f"{real} has fewer than {FEWEST_FRAMES} {' or '.join(splits)} frames that the translator did not learn "
            "from. Give other frames of the same site, or train with a larger --hold-out."
        )
    renders = dict(spread(list(find_images(Path(source)).items()), crops))
    if len(renders) < FEWEST_FRAMES:
        raise UserError(f"{source} has {len(renders)} frames, and KID needs {FEWEST_FRAMES}. Render more.")
    side, network = side_of(read_image(next(iter(renders.values())))), CropFeatures(device)

    def features(title: str, pictures: Iterable[np.ndarray], count: int) -> np.ndarray:
        return network(tqdm(pictures, title, count, leave=False), min(math.ceil(crops / count), MOST_CROPS))

    def of_real(title: str, paths: Sequence[Path]) -> np.ndarray:
        paths = spread(paths, crops)
        return features(title, (at_side(read_image(path), side) for path in paths), len(paths))

    colours = translator.target_colours
    if colours is None and seen:
        colours = np.array([colour_statistics(read_image(path)) for path in spread(seen, MOST_TARGETS)])
    versions = {RENDERS: Translator(None), "colour matching": Translator(None, colours), "translator": translator}
    if colours is None:
        del versions["colour matching"]
    rows = {
        title: features(title, (version(path, name) for name, path in renders.items()), len(renders))
        for title, version in versions.items()
    }
    if len(seen) >= FEWEST_FRAMES:
        rows["its real targets"] = of_real("targets", seen)
    return TranslatorScores(
        {split: SplitScores(len(paths), _compare(rows, of_real(split, paths))) for split, paths in unseen.items()}
    )


def _compare(rows: dict[str, np.ndarray], real: np.ndarray) -> dict[str, Distance]:
    kids = {title: resampled_kid(features, real) for title, features in rows.items()}
    return {title: Distance(with_interval(kid), with_interval(1 - kid / kids[RENDERS])) for title, kid in kids.items()}
