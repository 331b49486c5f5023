"""Translating a folder of frames, and setting aside those whose labels are no longer true."""

import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from ...shared.dataset import DatasetFolder
from ...shared.digests import digest, fingerprint
from ...shared.errors import UserError
from ...shared.files import replacing
from ...shared.formats import DRIFT, TRANSLATED
from ...shared.labels import sheet
from ..data.folders import spread
from ..data.images import find_images, is_dataset_folder, read_image, write_image
from ..data.scaling import at_side
from ..labels.labelled import open_labelled
from .drift import measure_drift
from .translator import Translator

LABELS = (DatasetFolder.mask, DatasetFolder.instances, DatasetFolder.ignore, DatasetFolder.depth, DatasetFolder.frame)


class TranslatedFolder(DatasetFolder):
    def drift(self, name: str) -> Path:
        return self.root / "drift" / f"{name}.json"

    def drifted(self, name: str) -> Path:
        return self.root / "set-aside" / f"{name}.png"

    def picture(self, name: str) -> Path:
        return self.drifted(name) if self.drifted(name).exists() else self.image(name)


@dataclass(frozen=True)
class Translated:
    out: Path
    kept: list[str]  # The frames' names.
    set_aside: list[str]
    reasons: dict[str, int] | None  # How many frames failed the drift check for each. None without labels to check.

    def __str__(self) -> str:
        if self.reasons is None:
            return f"{len(self.kept)} pictures. It is no dataset folder, so no labels were checked or copied."
        faults = "".join(f"\n  {count}: {reason}" for reason, count in self.reasons.items())
        return f"{len(self.kept)} frames kept, {len(self.set_aside)} set aside.{faults}"


def translate(
    model: str | Path | Translator,
    source: str | Path,
    out: str | Path,
    *,
    reverse: bool = False,
    keep_drifted: bool = False,
    device: str = "auto",
) -> Translated:
    """Translate a rendered dataset and carry over its labels, or translate plain pictures. A second run resumes."""
    translator, source, out = Translator.load(model, device, reverse), Path(source), Path(out)
    if not is_dataset_folder(source):
        return _translate_photos(translator, source, out)
    result = translate_dataset(translator, source, out, keep_drifted)
    if not result.kept:
        raise UserError(
            f"The translator broke the labels of every frame ({', '.join(result.reasons or ())}): "
            f"see {out / 'set-aside'}. Train it for longer, or use the default preset."
        )
    return result


def translate_dataset(translator: Translator, source: Path, out: Path, keep_drifted: bool = False) -> Translated:
    original, copy = DatasetFolder(source), TranslatedFolder(out)
    record, names = original.read_record(), original.complete_frames()
    if not names or not original.image(names[0]).is_file():
        raise UserError(f"{original.root} holds no finished frame. Choose a folder that `oysterforge render` wrote.")
    samples = open_labelled(original.root).samples
    identity = {key: value for key, value in record.items() if key not in ("format", "oysterforge")}
    identity["translators"] = [*record.get("translators", []), translator.digest + "-back" * translator.is_reverse]
    if original.transect.exists():
        translator = translator.with_fixed_colours([sample.load_image() for sample in spread(samples, 12)])
    with copy.claimed(identity | {"keeps_drifted": keep_drifted}):
        waiting = [s for s in samples if not (copy.frame(s.name).exists() or copy.drifted(s.name).exists())]
        for sample in tqdm(waiting, "Translating", unit="frame"):
            name, before = sample.name, sample.load_image()
            after = translator(before, name)
            drift = measure_drift(before, after, sample.load_labels().instances)
            DRIFT.write(copy.drift(name), drift.record())
            if drift.reasons() and not keep_drifted:
                write_image(copy.drifted(name), after)
                continue
            write_image(copy.image(name), after)
            for layer in LABELS:
                _carry_over(layer(original, name), layer(copy, name))
        _carry_over(original.transect, copy.transect)
        _write_contact_sheet(copy, [(original.image(name), copy.picture(name)) for name in spread(names, 12)])
    reasons = Counter(reason for name in names for reason in DRIFT.read(copy.drift(name))["reasons"])
    set_aside = [name for name in names if copy.drifted(name).exists()]
    return Translated(copy.root, copy.complete_frames(), set_aside, dict(reasons))


def _translate_photos(translator: Translator, source: Path, out: Path) -> Translated:
    photos, copy = find_images(source), DatasetFolder(out, TRANSLATED)
    identity = {"model": translator.digest, "reverse": translator.is_reverse}
    with copy.claimed(
        identity | {"names": digest([ascii([*photos]).encode()]), "images": fingerprint(photos.values())}
    ):
        for name in tqdm([name for name in photos if not copy.image(name).exists()], "Translating", unit="frame"):
            write_image(copy.image(name), translator(photos[name], name))
        _write_contact_sheet(copy, [(photos[name], copy.image(name)) for name in spread(list(photos), 12)])
    return Translated(out, list(photos), [], None)


def _carry_over(source: Path, target: Path) -> None:
    if source.exists():
        with replacing(target) as partial:
            shutil.copyfile(source, partial)


def _write_contact_sheet(folder: DatasetFolder, pairs: list[tuple[Path, Path]]) -> None:
    pictures = [at_side(read_image(path), 256) for pair in pairs for path in pair]
    write_image(folder.contact_sheet, sheet(pictures, columns=6))
