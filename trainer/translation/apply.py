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
from ...shared.outputs import OutputFolder
from ..data.folders import spread
from ..data.images import find_images, read_image, write_image
from ..data.scaling import at_side
from ..labels.labelled import open_labelled
from ..training.runs import RunFolder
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
class Summary:
    kept: list[str]
    set_aside: list[str]
    reasons: dict[str, int]  # How many frames failed for each, set aside or not.

    def __str__(self) -> str:
        faults = "".join(f"\n  {count}: {reason}" for reason, count in self.reasons.items())
        return f"{len(self.kept)} frames kept, {len(self.set_aside)} set aside.{faults}"


def translate_dataset(
    model: Path, source: Path, out: Path, device: str = "auto", reverse: bool = False, keep_drifted: bool = False
) -> Summary:
    """Write a copy of a dataset folder with translated images and the same labels."""
    original, copy = DatasetFolder(source), TranslatedFolder(out)
    record, names = original.read_record(), original.complete_frames()
    if not names or not original.image(names[0]).is_file():
        raise UserError(f"{source} holds no finished frame. Choose a folder that `oysterforge render` wrote.")
    translator, samples = Translator.load(model, device, reverse), open_labelled(source).samples
    identity = {key: value for key, value in record.items() if key != "format"}
    identity["translators"] = [*record.get("translators", []), RunFolder(model).weights_digest() + "-back" * reverse]
    if original.transect.exists():
        translator = translator.steadied([sample.load_image() for sample in spread(samples, 12)])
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
    return Summary(copy.complete_frames(), [name for name in names if copy.drifted(name).exists()], dict(reasons))


def translate_photos(model: Path, source: Path, out: Path, device: str = "auto", reverse: bool = False) -> int:
    """Translate pictures without labels into `out/images`. Returns their number."""
    photos, copy, translator = find_images(source), DatasetFolder(out), Translator.load(model, device, reverse)
    identity = {"model": RunFolder(model).weights_digest(), "reverse": reverse}
    identity |= {"names": digest([ascii([*photos]).encode()]), "images": fingerprint(photos.values())}
    with OutputFolder(out, TRANSLATED).claimed(identity):
        for name in tqdm([name for name in photos if not copy.image(name).exists()], "Translating", unit="frame"):
            write_image(copy.image(name), translator(read_image(photos[name]), name))
        _write_contact_sheet(copy, [(photos[name], copy.image(name)) for name in spread(list(photos), 12)])
    return len(photos)


def _carry_over(source: Path, target: Path) -> None:
    if source.exists():
        with replacing(target) as partial:
            shutil.copyfile(source, partial)


def _write_contact_sheet(folder: DatasetFolder, pairs: list[tuple[Path, Path]]) -> None:
    pictures = [at_side(read_image(path), 256) for pair in pairs for path in pair]
    write_image(folder.contact_sheet, sheet(pictures, columns=6))
