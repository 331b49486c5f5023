"""The paper's Table I: each network on synthetic frames, real ones and both, with and without translation."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ....shared.errors import UserError, check_names
from ....shared.render_options import SceneOptions
from ...labels.labelled import Sample, read_labelled
from ...labels.labelled import Source as Labelled
from ...labels.splits import Splits, images_of
from ...rendering import Scene, as_scene
from ...segmentation.networks import network_class
from ...segmentation.recipes import PRESETS, Recipe
from ...segmentation.sources import Source, TrainingData, refuse_test_copies
from ...training.runs import RunFolder
from ...translation import recipes as translation
from ...translation.apply import translate_dataset
from ...translation.examples import frame_domains
from ...translation.frames import refuse_learnt
from ...translation.training import train_on_domains
from ...translation.translator import KIND, Translator
from ..budget import MOST_FRAMES, render_frames, time_rendering
from .folder import PROBE_FRAMES, Schedule, Study, scene_identity
from .options import MODELS, RECIPES_SIDE, StudyOptions
from .results import BLUE, GREY, MEASURES, ORANGE, Results, StudyResult, by_seed, markdown, publish, with_spread
from .trials import at_size, sized

RENDER_SHARE = 0.15
TRANSLATION_SHARE = 0.1
DATA = ("synthetic", "real", "both")
ROWS = [("synthetic", False), ("synthetic", True), ("real", False), ("both", False), ("both", True)]
TITLES = {"unet": "UNet", "fpn": "FPN", "default": "Our default"}
PAPER_IOU = {
    "unet": {"synthetic": 0.0745, "real": 0.1816, "both": 0.2454},
    "fpn": {"synthetic": 0.0647, "real": 0.1888, "both": 0.2176},
}


def recipe_of(model: str, options: StudyOptions) -> Recipe:
    recipe = PRESETS["default" if model == "default" else "paper"]
    if model != "default":
        recipe = replace(recipe, design=replace(recipe.design, architecture=model))
    return sized(recipe, options.side, options.batch_size)


def trial_name(model: str, data: str, translated: bool) -> str:
    return f"{model}-{data}" + "-translated" * translated


def study_recipes(
    out: str | Path,
    real: Labelled,
    *,
    models: Sequence[str] = MODELS,
    synthetic: str | Path | None = None,
    translator: str | Path | None = None,
    side: int = RECIPES_SIDE,
    scene: Scene = None,
    **more: Any,
) -> StudyResult:
    """`synthetic` and `translator` are finished folders to use in place of new ones. `more` are `StudyOptions`."""
    check_names("--models", models, MODELS)
    options = StudyOptions(Path(out), real, side, as_scene(scene), **more)
    return Recipes(options, models, *(Path(folder) if folder else None for folder in (synthetic, translator))).run()


class Recipes(Study):
    def __init__(
        self, options: StudyOptions, models: Sequence[str], synthetic: Path | None, translator: Path | None
    ) -> None:
        super().__init__(options)
        self.models = [model for model in MODELS if model in models]
        started = self.folder.earlier_record().get("recipes", {})
        self.recipes = {model: recipe_of(model, options).as_started(started.get(model)) for model in MODELS}
        self.renders, self.translator = synthetic or options.out / "synthetic", translator or options.out / "translator"
        self.scene = None if synthetic else self.at_side(options.scene)
        self.trains_translator = not translator
        if synthetic:
            if options.count or options.scene != SceneOptions():
                raise UserError("--synthetic is used as it is. Leave it out, or else --count and the scene's options.")
            renders = read_labelled(synthetic).samples
            refuse_test_copies([renders], self.real.test)
            self.identity: dict[str, object] = {"synthetic": Source.of(renders).identity}
        else:
            self.identity = {"synthetic": scene_identity(options.scene)}
        if translator:
            refuse_learnt(translator, RunFolder(translator).read_model(KIND)["learnt"], images_of(self.real.test))
        self.identity["translator"] = translator and RunFolder(translator).weights_digest()

    def run(self) -> StudyResult:
        recipes = {model: asdict(recipe) for model, recipe in self.recipes.items()}
        with self.claimed(study="recipes", recipes=recipes, **self.identity):
            schedule = self.schedule(self._new_schedule)
            if missing := [model for model in self.models if model not in schedule.steps]:
                raise UserError(f"{self.options.out} was planned without {missing[0]}. Choose a new folder for it.")
            plain, translations = self._synthetic_frames(schedule.frames)
            results: dict[str, dict] = defaultdict(dict)
            published = []  # After each seed, so that a study that is stopped has its table too.
            for done, seed in enumerate(self.seeds, 1):
                for model, (data, translated) in product(self.models, ROWS):
                    name = trial_name(model, data, translated)
                    training = self._data(model, data, translations if translated else plain)
                    results[name][seed] = self.trial(name, seed, training, self.recipes[model], schedule.steps[model])
                size = self.size(schedule, {model: self.recipes[model].batch_size for model in self.models}, done)
                size += f" {len(self.real.train)} real frames train. {len(translations)} translations are kept."
                published.append(
                    publish(self.options.out, results, table(results, self.models), size, plot(results, self.models))
                )
        return published[-1]

    def _data(self, model: str, data: str, synthetic: Sequence[Sample]) -> TrainingData:
        """Validation frames set the default's thresholds, but only where real labels are allowed."""
        recipe, real = self.recipes[model], data != "synthetic"
        valid = self.real.valid if real and network_class(recipe.design.architecture).calibrates else ()
        return TrainingData.of(Splits(self.real.train if real else (), valid), [synthetic] * (data != "real"), recipe)

    def _synthetic_frames(self, count: int) -> tuple[list[Sample], list[Sample]]:
        """The renders, and their translations. Whatever is missing is made."""
        options, translated = self.options, self.options.out / "translated"
        if self.scene:
            render_frames(self.renders, self.scene, count)
        renders = read_labelled(self.renders).samples
        if self.trains_translator:
            steps = None if RunFolder(self.translator).record.exists() else options.steps
            minutes = TRANSLATION_SHARE * options.budget
            training = replace(options.training, steps=steps, minutes=minutes, seed=0)
            domains = frame_domains(images_of(renders), images_of(self.real.train))
            train_on_domains(self.translator, *domains, translation.PRESETS["default"], training)
        summary = translate_dataset(Translator.load(self.translator, options.device), self.renders, translated)
        if not summary.kept:
            raise UserError(f"{self.translator} broke the labels of every frame. Give another --translator.")
        return at_size(renders, options.side), at_size(read_labelled(translated).samples, options.side)

    def _new_schedule(self) -> Schedule:
        options, budget = self.options, self.seconds_left
        begun = self.trains_translator and RunFolder(self.translator).record.exists()  # It is tied to its renders.
        if self.scene and not begun:
            frames = options.count
            if not frames:
                affordable = int(RENDER_SHARE * budget / time_rendering(self.renders, self.scene, PROBE_FRAMES).frame)
                frames = min(max(affordable, PROBE_FRAMES), MOST_FRAMES)
            render_frames(self.renders, self.scene, frames)
        renders = self._synthetic_frames(0)[0]
        seconds = self.seconds_left / (len(self.seeds) * len(self.models) * len(ROWS))
        models = MODELS if options.steps else self.models
        steps = {m: self.steps_within(seconds, self._data(m, "both", renders), self.recipes[m]) for m in models}
        return Schedule(len(renders), steps)


def table(results: Results, models: Sequence[str]) -> str:
    rows = []
    for model, (data, translated) in product(models, ROWS):
        name, plain = trial_name(model, data, translated), trial_name(model, data, False)
        gains = np.subtract(by_seed(results, name, "iou"), by_seed(results, plain, "iou")).tolist()
        paper = PAPER_IOU.get(model, {}).get(data) if translated or data == "real" else None
        figures = [with_spread(by_seed(results, name, figure)) for figure in ("iou", "f1", "count_error")]
        gain = with_spread(gains, "+") if translated else ""
        frames = data + ", translated" * translated
        rows.append([TITLES[model], frames, *figures, gain, f"{paper:.3f}" if paper else ""])
    return markdown(["Network", "Frames", "IoU", "F1", "Count error", "IoU from translation", "Paper's IoU"], rows)


def plot(results: Results, models: Sequence[str]) -> Figure:
    figure = Figure(figsize=(1.5 + 2.9 * len(models), 5.2), layout="constrained")
    grid = figure.subplots(2, len(models), sharex=True, sharey="row", squeeze=False)
    handles = {}
    for (row, (measure, title)), (column, model) in product(enumerate(MEASURES.items()), enumerate(models)):
        axes = grid[row, column]
        for data, translated in ROWS:
            values = by_seed(results, trial_name(model, data, translated), measure)
            label, colour, offset = ("translated renders", ORANGE, 0.2) if translated else ("plain renders", BLUE, -0.2)
            if data == "real":
                label, colour, offset = "no renders", GREY, 0
            place = DATA.index(data) + offset
            handles[label] = axes.bar(place, np.mean(values), 0.36, color=colour)
            handles["one seed"] = axes.plot([place] * len(values), values, "k.", markersize=5)[0]
        axes.set_xticks(range(len(DATA)), DATA)
        axes.set(title="" if row else TITLES[model], ylabel="" if column else title)
    labels = sorted(handles, key=lambda label: label == "one seed")
    figure.legend(
        [handles[label] for label in labels],
        labels,
        frameon=False,
        loc="outside lower center",
        ncols=2 * min(len(models), 2),
    )
    return figure
