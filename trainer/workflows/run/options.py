"""What a run is asked to do, and where its results go. No heavy imports: the command line reads this."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ....shared.formats import RUN, FolderFormat
from ....shared.outputs import OutputFolder
from ....shared.render_options import SceneOptions
from ...segmentation import recipes as segmentation
from ...training.options import TrainingOptions
from ...translation import recipes as translation

if TYPE_CHECKING:
    from ...labels.labelled import Source

DEMO_MINUTES = 2.5
DEFAULT_MINUTES = 15


@dataclass(frozen=True)
class RunOutput(OutputFolder):
    format: FolderFormat = RUN

    fitted = property(lambda self: self.root / "fitted.toml")
    footage = property(lambda self: self.root / "footage")
    stand_in = property(lambda self: self.root / "stand-in")
    transect = property(lambda self: self.root / "transect")
    survey = property(lambda self: self.root / "survey")
    synthetic = property(lambda self: self.root / "synthetic")
    translator = property(lambda self: self.root / "translator")
    translated = property(lambda self: self.root / "translated")
    model = property(lambda self: self.root / "model")
    predictions = property(lambda self: self.root / "predictions")
    footage_predictions = property(lambda self: self.root / "footage-predictions")
    scores = property(lambda self: self.root / "scores.json")
    report = property(lambda self: self.root / "report.html")

    @property
    def learnt_from_renders(self) -> list[Path]:
        """From the last stage back to the first."""
        results = [self.report, self.scores, self.predictions, self.footage_predictions]
        return [*results, self.model, self.translated, self.translator]


@dataclass(frozen=True)
class RunOptions:
    out: RunOutput
    segmenter: segmentation.Recipe
    translator: translation.Recipe | None
    training: TrainingOptions  # Its steps are the segmenter's, and its minutes the whole run's.
    scene: SceneOptions
    start_model: Path | None = None
    real: "Source | None" = None
    classes: Sequence[str] = ()
    footage: Path | None = None
    start: float | None = None
    end: float | None = None
    frames: int | None = None
    translation_steps: int | None = None

    @property
    def is_demo(self) -> bool:
        return self.real is None and not self.footage

    @property
    def minutes(self) -> float:
        return self.training.minutes or (DEMO_MINUTES if self.is_demo else DEFAULT_MINUTES)
