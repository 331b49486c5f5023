"""The run's report: one HTML file that holds its own pictures."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ....shared.files import write_text
from ....shared.labels import overlay, resized_labels
from ....shared.version import VERSION
from ...data.folders import spread
from ...data.images import read_image
from ...data.scaling import at_side
from ...labels.labelled import Sample, read_labelled
from ...pages import chart_url, picture_url, render_page
from ...segmentation.card import Comparison
from ...segmentation.metrics import MEANINGS, Figures, show
from ...segmentation.prediction import PredictionFolder, prediction_names
from ...survey.folder import SurveyFolder
from ...training.runs import History, RunFolder
from ...translation.apply import TranslatedFolder
from .demo import DemoSurvey
from .inputs import Inputs
from .options import RunOptions
from .schedule import Schedule

SAMPLES = 6
RESULTS = 12
THUMBNAIL_SIDE = 320


def write_report(
    options: RunOptions,
    inputs: Inputs,
    schedule: Schedule,
    scores: Mapping[str, Figures],
    tuning: Comparison | None,
    demo: DemoSurvey | None,
) -> None:
    out = options.out
    renders = spread(read_labelled(out.synthetic).samples, SAMPLES)
    footage = PredictionFolder(out.footage_predictions)
    history = RunFolder(out.model).read_history()
    page = render_page(
        "report.html",
        version=VERSION,
        options=options,
        inputs=inputs,
        schedule=schedule,
        scores=scores,
        tuning=tuning,
        demo=demo,
        mosaics=[picture_url(read_image(path)) for path in sorted(SurveyFolder(out.survey).mosaics.glob("*[0-9].jpg"))],
        meanings=MEANINGS,
        show=show,
        model=RunFolder(out.model).read_model("segmenter"),
        renders=[_thumbnail(sample.load_image()) for sample in renders],
        render_labels=[_thumbnail(sample.load_image(), sample.load_labels().instances) for sample in renders],
        translation=options.translator and _translation(options, inputs, renders),
        loss_curves=_curves([row for row in history if "valid_iou" not in row], "Segmenter's losses"),
        valid_curves=_curves([row for row in history if "valid_iou" in row], "Scores on validation frames"),
        results=_results(inputs.labelled.test, PredictionFolder(out.predictions)),
        footage=[
            {"name": name, "found": _thumbnail(read_image(inputs.footage[name]), footage.read_instances(name))}
            for name in spread(list(inputs.footage), RESULTS)
        ],
    )
    write_text(out.report, page)


def _translation(options: RunOptions, inputs: Inputs, renders: Sequence[Sample]) -> dict[str, Any]:
    folder = TranslatedFolder(options.out.translated)
    return {
        "kept": len(folder.complete_frames()),
        "pictures": _thumbnails(folder.picture(sample.image.stem) for sample in renders),
        "targets": _thumbnails(spread(inputs.targets, SAMPLES)),
        "curves": _curves(RunFolder(options.out.translator).read_history(), "Translator's losses"),
    }


def _results(test: Sequence[Sample], folder: PredictionFolder) -> list[dict[str, Any]]:
    """Evenly spaced frames, so that neither the best nor the worst are picked."""
    results = []
    for name, sample in spread(list(zip(prediction_names(test), test, strict=True)), RESULTS):
        image, result = sample.load_image(), {"name": name}
        for key, instances in (("labelled", sample.load_labels().instances), ("found", folder.read_instances(name))):
            result |= {key: _thumbnail(image, instances), f"{key}_count": np.count_nonzero(np.unique(instances))}
        results.append(result)
    return results


def _thumbnails(paths: Iterable[Path]) -> list[str]:
    return [_thumbnail(read_image(path)) for path in paths]


def _thumbnail(image: np.ndarray, instances: np.ndarray | None = None) -> str:
    image = at_side(image, THUMBNAIL_SIDE)
    if instances is not None:
        image = overlay(image, resized_labels(instances, *image.shape[:2]))
    return picture_url(image)


def _curves(rows: History, title: str) -> str | None:
    if not rows:
        return None
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for name in [name for name in rows[0] if name != "step"]:
        label = name.removeprefix("valid_").replace("_", " ")
        axes.plot([row["step"] for row in rows], [row[name] for row in rows], "o-"[len(rows) > 10 :], label=label)
    axes.set(title=title, xlabel="step", ylim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, loc="outside lower center", ncols=4, columnspacing=1)
    return chart_url(figure)
