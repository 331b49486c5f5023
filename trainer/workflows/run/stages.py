"""The stages of a run, in order. Each resumes by itself, so a second run simply calls them all again."""

import logging
import time
from dataclasses import asdict, replace

from ....shared.formats import SCORES
from ...rendering import find_blender, render_scene
from ...segmentation.metrics import table
from ...segmentation.prediction import PredictionFolder, evaluate, predict
from ...segmentation.segmenter import Segmenter
from ...segmentation.training import check_recipe, fetch_encoder, train_segmenter
from ...translation.apply import translate_dataset
from ...translation.task import train_translator
from ..planning import check_process
from .inputs import Inputs, read_inputs, stand_in, training_data, translation_domains, with_video_frames
from .plan import Plan, settled_plan
from .report import write_report
from .request import Request
from .scene import fitted_scene

log = logging.getLogger(__name__)


def run(request: Request, started: float) -> None:
    """`started` is when the budget began, by `time.monotonic`."""
    _check(request)
    out, inputs = request.out, read_inputs(request)
    recipes = {"segmenter": asdict(request.segmenter), "translator": request.translator and asdict(request.translator)}
    identity = {"seed": request.training.seed, **inputs.identity(), **recipes}
    with out.claimed(identity):
        if inputs.videos:
            inputs = with_video_frames(inputs, request)
        if request.is_demo:
            log.info("No --real or --footage, so this is a demo. Rendering frames to stand in for footage.")
            inputs = stand_in(request)
        scene = fitted_scene(request, inputs).changed({"batch.seed": request.training.seed})
        plan = settled_plan(request, inputs, scene, started)

        log.info(f"\nRendering {plan.frames} frames")
        render_scene(out.synthetic, scene, plan.frames)

        synthetic = [out.synthetic]
        if request.translator:
            log.info(f"\nLearning the look of {len(inputs.targets)} frames, in {plan.translation_steps} steps")
            options = replace(request.training, steps=plan.translation_steps)
            domains = translation_domains(request, request.translator, inputs)
            train_translator(out.translator, *domains, request.translator, options)
            summary = translate_dataset(out.translator, out.synthetic, out.translated, options.device)
            log.info(summary)
            synthetic += [out.translated] if summary.kept else []

        log.info(f"\nTraining the segmenter, in {plan.segmentation_steps} steps")
        options = replace(request.training, steps=plan.segmentation_steps)
        data = training_data(request, inputs, synthetic)
        train_segmenter(out.model, data, request.segmenter, options, request.start_model)

        log.info("\nPredicting and reporting")
        _finish(request, inputs, plan)
    log.info(f"Done in {(time.monotonic() - started) / 60:.1f} minutes. Open {out.report}")


def _check(request: Request) -> None:
    """Whatever can fail at once does so before the folder is claimed."""
    check_process("run", request.training.device)
    request.out.refuse_foreign()
    find_blender(request.scene.blender)
    check_recipe(request.segmenter, request.start_model)
    if not request.out.record.exists():
        fetch_encoder(request.segmenter, request.training.device)


def _finish(request: Request, inputs: Inputs, plan: Plan) -> None:
    out, scores = request.out, {}
    segmenter = Segmenter.load(out.model, request.training.device)
    for folder in (out.predictions, out.footage_predictions):
        PredictionFolder(folder).discard_if_outdated(segmenter)
    if inputs.footage:
        predict(segmenter, inputs.footage, out.footage_predictions)
    if inputs.labelled.test:
        scores = evaluate(segmenter, inputs.labelled.test, out.predictions)
        frames = "synthetic" if request.is_demo else "real"
        SCORES.write(out.scores, {"frames": frames, "scores": scores})
        caveat = ", which say nothing about real footage" if request.is_demo else ""
        log.info(f"\nScores on {frames} test frames{caveat}:\n{table(scores)}\n")
    write_report(request, inputs, plan, scores)
