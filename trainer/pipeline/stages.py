"""The stages of a run, in order. Each resumes by itself, so a second run simply calls them all again."""

import os
import shutil
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from ...shared.dataset import DatasetFolder
from ...shared.errors import UserError
from ...shared.files import write_json
from ...shared.outputs import claimed
from ...shared.render_options import resolve_settings
from ...shared.version import VERSION
from ..data.labelled import read_labelled
from ..data.splits import images_of
from ..rendering import find_blender, finishing_times, render, seconds_a_frame
from ..segmentation.prediction import evaluate, predict
from ..segmentation.scores import table
from ..segmentation.segmenter import Segmenter
from ..segmentation.sources import TrainingData
from ..segmentation.training import Trainer, check_recipe, fetch_encoder, train_segmenter
from ..training.hardware import choose_device
from ..training.loop import seconds_per_step
from ..training.runs import RunFolder
from ..translation.apply import translate_dataset
from ..translation.examples import Domain, Oysters, frame_domains
from ..translation.recipes import Recipe
from ..translation.task import Translation, train_translator
from .inputs import Inputs, read_inputs, stand_in, with_video_frames
from .plan import Pace, Plan, share_out, stored_plan
from .report import write_report
from .request import FORMAT, Request
from .scene import scene_arguments

PROBE_FRAMES = (10, 40)  # Fewest and most frames rendered to learn the pace; one for each minute of the budget.
CLOSING_SECONDS = 12  # Starting Blender again, saving the models and writing the report.
FRAME_HANDLING_SECONDS = 0.015  # Reading and writing one frame's files.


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

        plan = stored_plan(request) if out.plan.exists() else _new_plan(request, inputs, scene, started)
        plan.write(out.plan)

        print(f"\nRendering {plan.frames} frames")
        render(out.synthetic, [*scene, f"--count={plan.frames}"])

        synthetic = [out.synthetic]
        if request.translator:
            print(f"\nLearning the look of {len(inputs.targets)} frames, in {plan.translation_steps} steps")
            effort = replace(request.effort, steps=plan.translation_steps)
            train_translator(out.translator, *_domains(request, request.translator, inputs), request.translator, effort)
            summary = translate_dataset(out.translator, out.synthetic, out.translated, effort.device)
            print(summary)
            synthetic += [out.translated] if summary.kept else []

        print(f"\nTraining the segmenter, in {plan.segmentation_steps} steps")
        if RunFolder(out.model).finished_steps() != plan.segmentation_steps:
            for stale in filter(Path.exists, (out.predictions, out.footage_predictions)):
                shutil.rmtree(stale)
        effort = replace(request.effort, steps=plan.segmentation_steps)
        data = _training_data(request, inputs, synthetic)
        train_segmenter(out.model, data, request.segmenter, effort, request.start_model)

        print("\nPredicting and reporting")
        _finish(request, inputs, plan)
    print(f"Done in {(time.monotonic() - started) / 60:.1f} minutes. Open {out.report}")


def _check(request: Request) -> None:
    """Whatever can fail at once does so before the folder is claimed."""
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise UserError("`run` is one process. Start `train` or `translate train` with torchrun instead.")
    choose_device(request.effort.device)
    resolve_settings(request.scene)
    find_blender(request.scene.blender)
    check_recipe(request.segmenter, request.start_model)
    if not request.out.record.exists():
        fetch_encoder(request.segmenter)


def _domains(request: Request, translator: Recipe, inputs: Inputs) -> tuple[Domain, Domain]:
    renders = read_labelled(request.out.synthetic).samples
    if translator.cut == "oysters" and not inputs.footage:  # Footage has no labels to cut oysters by.
        return Oysters(renders), Oysters(inputs.examples)
    return frame_domains(images_of(renders), inputs.targets)


def _training_data(request: Request, inputs: Inputs, synthetic: Sequence[Path]) -> TrainingData:
    samples = [read_labelled(folder).samples for folder in synthetic]
    return TrainingData.survey(inputs.labelled.train, samples, inputs.labelled.valid, request.segmenter)


def _new_plan(request: Request, inputs: Inputs, scene: Sequence[str], started: float) -> Plan:
    if request.frames and request.effort.steps and (request.translation_steps or not request.translator):
        return Plan(request.frames, request.translation_steps or 0, request.effort.steps)
    print(f"Measuring this machine, to plan {request.minutes:g} minutes.")
    budget, folder = request.minutes * 60, DatasetFolder(request.out.synthetic)
    before = len(folder.complete_frames())
    probe = before + min(max(int(request.minutes), PROBE_FRAMES[0]), PROBE_FRAMES[1])
    render(folder.root, [*scene, f"--count={min(probe, request.frames or probe)}"])
    finished = finishing_times(folder)
    rendering = seconds_a_frame(finished[before:] or finished)

    translation = translating = 0
    if translator := request.translator:
        domains = _domains(request, translator, inputs)
        translation = seconds_per_step(lambda: Translation(*domains, translator), request.effort, budget / 3)
        translating = translation / translator.batch_size / 2  # Applying it to a frame costs about half a tile.
    data, recipe = _training_data(request, inputs, [folder.root]), request.segmenter
    segmentation = Trainer(data, recipe, request.effort, request.start_model).pace(budget)

    def segmentation_steps(frames: int, seconds: float) -> int:
        probed = data.synthetic[0]
        rendered = replace(probed, samples=[probed.samples[0]] * frames)  # Only their number counts.
        return segmentation.steps_within(replace(data, synthetic=[rendered]), recipe, seconds)

    predicted = len(inputs.labelled.test) + len(inputs.footage)
    closing = CLOSING_SECONDS + (segmentation.prediction + FRAME_HANDLING_SECONDS) * predicted
    pace = Pace(rendering + translating + FRAME_HANDLING_SECONDS, translation, segmentation_steps)
    return share_out(budget - (time.monotonic() - started) - closing, pace, request, len(finished))


def _finish(request: Request, inputs: Inputs, plan: Plan) -> None:
    out, scores = request.out, {}
    segmenter = Segmenter.load(out.model, request.effort.device)
    if inputs.footage:
        predict(segmenter, inputs.footage, out.footage_predictions)
    if inputs.labelled.test:
        scores = evaluate(segmenter, inputs.labelled.test, out.predictions)
        frames = "synthetic" if request.is_demo else "real"
        write_json(out.scores, {"format": FORMAT, "frames": frames, "scores": scores})
        caveat = ", which say nothing about real footage" if request.is_demo else ""
        print(f"\nScores on {frames} test frames{caveat}:\n{table(scores)}\n")
    write_report(request, inputs, plan, scores)
