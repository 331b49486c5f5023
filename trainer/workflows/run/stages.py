"""The stages of a run, in order. Each resumes by itself, so a second run simply calls them all again."""

import time
from dataclasses import asdict, replace

from ....shared.files import write_json
from ....shared.outputs import claimed, refuse_foreign
from ....shared.render_options import resolve_settings
from ....shared.version import VERSION
from ...rendering import find_blender, render
from ...segmentation.prediction import PredictionFolder, evaluate, predict
from ...segmentation.scores import table
from ...segmentation.segmenter import Segmenter
from ...segmentation.training import check_recipe, fetch_encoder, train_segmenter
from ...translation.apply import translate_dataset
from ...translation.task import train_translator
from ..planning import check_process
from .inputs import Inputs, read_inputs, stand_in, training_data, translation_domains, with_video_frames
from .plan import Plan, settled_plan
from .report import write_report
from .request import FORMAT, Request
from .scene import scene_arguments


def run(request: Request, started: float) -> None:
    """`started` is when the budget began, by `time.monotonic`."""
    _check(request)
    out, inputs = request.out, read_inputs(request)
    recipes = {"segmenter": asdict(request.segmenter), "translator": request.translator and asdict(request.translator)}
    identity = {"seed": request.effort.seed, **inputs.identity(), **recipes}
    with claimed(out.record, FORMAT, identity, oysterforge=VERSION):
        if inputs.videos:
            inputs = with_video_frames(inputs, request)
        if request.is_demo:
            print("No --real or --footage, so this is a demo. Rendering frames to stand in for footage.")
            inputs = stand_in(request)
        scene = [*scene_arguments(request, inputs), f"--seed={request.effort.seed}"]
        plan = settled_plan(request, inputs, scene, started)

        print(f"\nRendering {plan.frames} frames")
        render(out.synthetic, [*scene, f"--count={plan.frames}"])

        synthetic = [out.synthetic]
        if request.translator:
            print(f"\nLearning the look of {len(inputs.targets)} frames, in {plan.translation_steps} steps")
            effort = replace(request.effort, steps=plan.translation_steps)
            domains = translation_domains(request, request.translator, inputs)
            train_translator(out.translator, *domains, request.translator, effort)
            summary = translate_dataset(out.translator, out.synthetic, out.translated, effort.device)
            print(summary)
            synthetic += [out.translated] if summary.kept else []

        print(f"\nTraining the segmenter, in {plan.segmentation_steps} steps")
        effort = replace(request.effort, steps=plan.segmentation_steps)
        data = training_data(request, inputs, synthetic)
        train_segmenter(out.model, data, request.segmenter, effort, request.start_model)

        print("\nPredicting and reporting")
        _finish(request, inputs, plan)
    print(f"Done in {(time.monotonic() - started) / 60:.1f} minutes. Open {out.report}")


def _check(request: Request) -> None:
    """Whatever can fail at once does so before the folder is claimed."""
    check_process("run", request.effort.device)
    refuse_foreign(request.out.record, FORMAT)
    resolve_settings(request.scene)
    find_blender(request.scene.blender)
    check_recipe(request.segmenter, request.start_model)
    if not request.out.record.exists():
        fetch_encoder(request.segmenter, request.effort.device)


def _finish(request: Request, inputs: Inputs, plan: Plan) -> None:
    out, scores = request.out, {}
    segmenter = Segmenter.load(out.model, request.effort.device)
    for folder in (out.predictions, out.footage_predictions):
        PredictionFolder(folder).discard_if_outdated(segmenter)
    if inputs.footage:
        predict(segmenter, inputs.footage, out.footage_predictions)
    if inputs.labelled.test:
        scores = evaluate(segmenter, inputs.labelled.test, out.predictions)
        frames = "synthetic" if request.is_demo else "real"
        write_json(out.scores, {"format": FORMAT, "frames": frames, "scores": scores})
        caveat = ", which say nothing about real footage" if request.is_demo else ""
        print(f"\nScores on {frames} test frames{caveat}:\n{table(scores)}\n")
    write_report(request, inputs, plan, scores)
