"""Every format that oysterforge stores, with its version. To change one, add a migration to its line."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import migrations
from .errors import UserError
from .files import read_json, write_json
from .migrations import Record


@dataclass(frozen=True, eq=False)
class Format:
    """A JSON object whose `format` key is its version."""

    migrations: tuple[Callable[[Record, Path], Record], ...] = ()  # The first leads from version 1 to 2.

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def stamped(self, record: Mapping[str, Any]) -> Record:
        return {"format": self.version, **record} | {"format": self.version}

    def write(self, path: Path, record: Mapping[str, Any], indent: int | None = 1) -> None:
        write_json(path, self.stamped(record), indent)

    def read(self, path: Path) -> Record:
        return self.migrated(read_json(path), path)

    def migrated(self, record: Any, source: Path | str) -> Record:
        """A stored record as this release would have written it."""
        stored = record.get("format") if isinstance(record, dict) else None
        if not isinstance(stored, int) or stored < 1:
            raise UserError(f"{source} has no format version, so oysterforge did not write it. Check the path.")
        if stored > self.version:
            raise UserError(
                f"{source} has format {stored}, and this release reads up to {self.version}. Upgrade oysterforge."
            )
        try:
            for migrate in self.migrations[stored - 1 :]:
                record = migrate(record, Path(source))
        except (AttributeError, LookupError, TypeError) as error:
            raise UserError(f"{source} is incomplete or edited ({error}). Restore it.") from error
        return self.stamped(record)


@dataclass(frozen=True, eq=False, kw_only=True)
class FolderFormat(Format):
    """The record of an output folder, which says that the folder is ours and what it was made from."""

    file: str
    is_dataset: bool = False  # Whether its pictures are data of their own, and not copies or results of others.


FOLDER_FORMATS = (
    DATASET := FolderFormat((migrations.dataset_2,), file="dataset.json", is_dataset=True),
    CONVERTED := FolderFormat(file="converted.json", is_dataset=True),
    BALANCED := FolderFormat((migrations.balanced_2,), file="balanced.json", is_dataset=True),
    FRAMES := FolderFormat((migrations.frames_2,), file="frames.json", is_dataset=True),
    TEXTURES := FolderFormat(file="textures.json"),
    TRAINING := FolderFormat((migrations.training_2,), file="training.json"),
    TRANSLATED := FolderFormat(file="translated.json"),
    STYLES := FolderFormat(file="styles.json"),
    SURVEY := FolderFormat((migrations.survey_2,), file="survey.json"),
    COMPARISON := FolderFormat(file="comparison.json"),
    RUN := FolderFormat((migrations.run_2,), file="run.json"),
    STUDY := FolderFormat((migrations.study_2,), file="study.json"),
    REVIEWED := FolderFormat(file="reviewed.json", is_dataset=True),
    MESHES := FolderFormat(file="meshes.json"),
    EARLIER := FolderFormat(file="earlier.json"),
)

SETTINGS = Format((migrations.settings_2,))  # A TOML file.
BLEND = Format((migrations.settings_2,))  # The settings in a .blend file.
FRAME = Format((migrations.unchanged,))  # One frame of a dataset or of predictions.
TRANSECT = Format()
MESH_MODEL = Format()  # The oysters of one exported model.
MODEL = Format((migrations.model_2,))
TENSORS = Format((migrations.tensors_2,))  # The notes in a safetensors file.
HISTORY = Format()
RECENT = Format()  # The folders that the app opened last.
ONNX = Format()  # The notes in an exported model.
SCORES = Format()  # Of a run, a study or a study's trial.
INSPECTION = Format()
DRIFT = Format()
KID = Format()
ARTEFACTS = Format()  # Of one repainted picture.
SURVEY_SUMMARY = Format((migrations.survey_summary_2,))
