"""The stages of a run, in order. Each resumes by itself, so a second run simply calls them all again."""

import logging
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from ....shared.errors import check_range
from ....shared.formats import SCORES
from ...labels.labelled import Source
from ...rendering import Scene, as_scene, find_blender
from ...segmentation.prediction import Evaluation, PredictionFolder, score, write_predictions
from ...segmentation.recipes import SHIPPED, choose_recipe
from ...segmentation.segmenter import Segmenter
from ...segmentation.training import checked_recipe, train_segmenter
from ...training.options import TrainingOptions
from ...translation import recipes as translation
from ...translation.apply import translate_dataset
from ...translation.training import train_on_domains
from ...translation.translator import Translator
from ..budget import check_process, render_frames
from .demo import DemoSurvey, render_transect, survey_transect
from .inputs import Inputs, read_inputs, stand_in, training_data, translation_domains, with_video_frames
from .options import RunOptions, RunOutput
from .report import write_report
from .scene import fitted_scene
from .schedule import Schedule, settled_schedule

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunResult:
    model: Path
    report: Path
    scores: Evaluation | None  # None without labelled test frames.
    demo: DemoSurvey | None  # Only the demo has one, and its scores are on renders.
    minutes: float


def run(
    out: str | Path,
    real: Source | None = None,
    footage: str | Path | None = None,
    *,
    scene: Scene = None,
    classes: Sequence[str] = (),
    start: float | None = None,
    end: float | None = None,
    count: int | None = None,
    translate: bool | None = None,
    translation_steps: int | None = None,
    recipe: str = "default",
    encoder: str | None = None,
    pretrained: bool | None = None,
    steps: int | None = None,
    budget: float | None = None,
    seed: int = 0,
    device: str = "auto",
    compile: bool = False,
) -> RunResult:
    """Render, perhaps translate, train, score and report. The options are those of `oysterforge run`."""
    started, training = time.monotonic(), TrainingOptions(steps, budget, seed, device, compile)
    check_range("--count", count)
    check_range("--translation-steps", translation_steps)
    check_process("run", device)
    find_blender(as_scene(scene).blender)
    RunOutput(Path(out)).refuse_foreign()
    segmenter = choose_recipe(recipe, encoder=encoder, pretrained=pretrained)
    if segmenter.design == choose_recipe("default").design:
        segmenter = segmenter.for_tuning()
    earlier = RunOutput(Path(out)).earlier_record()
    segmenter = segmenter.as_started(earlier.get("segmenter"))
    start_model = SHIPPED if segmenter.tunes else None
    if translate is None:
        translate = bool(earlier.get("translator")) or recipe == "paper" or bool(translation_steps)
    translator = translation.PRESETS["paper" if recipe == "paper" else "default"]
    options = RunOptions(
        out=RunOutput(Path(out)),
        segmenter=checked_recipe(segmenter, start_model),
        translator=replace(translator, pretrained=translator.pretrained and pretrained is not False)
        if translate
        else None,
        training=training,
        scene=as_scene(scene),
        start_model=start_model,
        real=real,
        classes=classes,
        footage=Path(footage) if footage else None,
        start=start,
        end=end,
        frames=count,
        translation_steps=translation_steps if translate else None,
    )
    scores, demo = _run_stages(options, started)
    return RunResult(options.out.model, options.out.report, scores, demo, (time.monotonic() - started) / 60)


def _run_stages(options: RunOptions, started: float) -> tuple[Evaluation | None, DemoSurvey | None]:
    out, inputs = options.out, read_inputs(options)
    recipes = {"segmenter": asdict(options.segmenter), "translator": options.translator and asdict(options.translator)}
    identity = {"seed": options.training.seed, **inputs.identity(), **recipes}
    with out.claimed(identity):
        if inputs.videos:
            inputs = with_video_frames(inputs, options)
        if options.is_demo:
            log.info("No --real or --footage, so this is a demo. Rendering frames to stand in for footage.")
            inputs = stand_in(options)
            render_transect(options)
        scene = fitted_scene(options, inputs).changed({"batch.seed": options.training.seed})
        schedule = settled_schedule(options, inputs, scene, started)

        log.info(f"\nRendering {schedule.frames} frames")
        render_frames(out.synthetic, scene, schedule.frames)

        synthetic = [out.synthetic]
        if options.translator:
            log.info(f"\nLearning the look of {len(inputs.targets)} frames, in {schedule.translation_steps} steps")
            training = replace(options.training, steps=schedule.translation_steps)
            domains = translation_domains(options, options.translator, inputs)
            train_on_domains(out.translator, *domains, options.translator, training)
            summary = translate_dataset(Translator.load(out.translator, training.device), out.synthetic, out.translated)
            log.info(summary)
            synthetic += [out.translated] if summary.kept else []

        log.info(f"\nTraining the segmenter, in {schedule.segmentation_steps} steps")
        training = replace(options.training, steps=schedule.segmentation_steps)
        data = training_data(options, inputs, synthetic)
        train_segmenter(out.model, data, options.segmenter, training, options.start_model)

        log.info("\nPredicting and reporting")
        return _finish(options, inputs, schedule)


def _finish(options: RunOptions, inputs: Inputs, schedule: Schedule) -> tuple[Evaluation | None, DemoSurvey | None]:
    out, scores = options.out, None
    segmenter = Segmenter.load(out.model, options.training.device)
    for folder in (out.predictions, out.footage_predictions):
        PredictionFolder(folder).discard_if_outdated(segmenter)
    if inputs.footage:
        write_predictions(segmenter, inputs.footage, out.footage_predictions)
    if inputs.labelled.test:
        scores = score(segmenter, inputs.labelled.test, out.predictions)
        frames = "synthetic" if options.is_demo else "real"
        SCORES.write(out.scores, {"frames": frames, "scores": scores.scenes})
    demo = survey_transect(options) if options.is_demo else None
    write_report(options, inputs, schedule, scores.scenes if scores else {}, segmenter.tuning, demo)
    return scores, demo
