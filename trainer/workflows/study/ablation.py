"""The paper's Table II: what each parameter of the shell model, and the scale, does to the score on real frames."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from ....shared.errors import check_names
from ....shared.render_options import SceneOptions
from ....shared.settings import Settings
from ...labels.labelled import Source as Labelled
from ...labels.labelled import read_labelled
from ...labels.splits import Splits
from ...rendering import Scene, as_scene
from ...segmentation.recipes import PRESETS
from ...segmentation.sources import TrainingData
from ..budget import render_frames, time_rendering
from .folder import PROBE_FRAMES, Schedule, Study, scene_identity
from .options import ABLATION_SIDE, PARAMETERS, StudyOptions
from .results import BLUE, GREY, MEASURES, Results, StudyResult, by_seed, markdown, publish, with_spread
from .trials import at_size, sized

PROBE = "fast"
VIEWS = 96  # Or one of each frame, if that is more. Encoding them costs more than training does.
RENDER_SHARE = 0.35
MOST_FRAMES = 400
BASE = "base"

Value = int | tuple[int, int]


def label_of(value: Value) -> str:
    return "-".join(map(str, np.ravel(value)))


def study_ablation(
    out: str | Path,
    real: Labelled,
    *,
    parameters: Sequence[str] = tuple(PARAMETERS),
    with_real: bool = False,
    side: int = ABLATION_SIDE,
    scene: Scene = None,
    **more: Any,
) -> StudyResult:
    """`more` are `StudyOptions`."""
    check_names("--parameters", parameters, PARAMETERS)
    return Ablation(StudyOptions(Path(out), real, side, as_scene(scene), **more), parameters, with_real).run()


class Ablation(Study):
    def __init__(self, options: StudyOptions, parameters: Sequence[str], with_real: bool) -> None:
        super().__init__(options)
        scene = options.scene
        scene = scene if scene.base or scene.blend else replace(scene, base=Settings.load("paper"))
        self.settings = scene_identity(scene)
        recipe = replace(sized(PRESETS[PROBE], options.side, options.batch_size), views=VIEWS)
        self.recipe = recipe.as_started(self.folder.earlier_record().get("recipe"))
        self.with_real = with_real
        self.parameters = [name for name in PARAMETERS if name in parameters]

        # A value that the scene has anyway is the same trial for every parameter.
        base = self.at_side(scene)
        self.names: dict[str, dict[Value, str]] = defaultdict(dict)
        self.scenes: dict[str, SceneOptions] = {}
        for parameter in self.parameters:
            _, key, values = PARAMETERS[parameter]
            for value in values:
                is_base = np.array_equal(value, self.settings[key]) and not scene.blend
                name = self.names[parameter][value] = BASE if is_base else f"{parameter}-{label_of(value)}"
                self.scenes[name] = base if is_base else base.changed({key: value})

    def run(self) -> StudyResult:
        identity = {"study": "ablation", "scene": self.settings, "recipe": asdict(self.recipe)}
        with self.claimed(with_real=self.with_real, **identity):
            schedule, results = self.schedule(self._new_schedule), defaultdict(dict)
            published = []  # After each seed, so that a study that is stopped has its table too.
            for done, seed in enumerate(self.seeds, 1):
                for name in self.scenes:
                    data = self._data(name, seed, schedule.frames)
                    results[name][seed] = self.trial(name, seed, data, self.recipe, schedule.steps[PROBE])
                size = self.size(schedule, {PROBE: self.recipe.batch_size}, done)
                size += " Each seed has its own renders."
                size += f" {len(self.real.train)} real frames train too." * self.with_real
                published.append(publish(self.options.out, results, self._table(results), size, self._plot(results)))
        return published[-1]

    def _folder(self, name: str, seed: int) -> Path:
        return self.options.out / "synthetic" / name / f"seed-{seed}"

    def _data(self, name: str, seed: int, frames: int) -> TrainingData:
        """A seed draws the same layouts for every value, as far as the value allows."""
        folder = self._folder(name, seed)
        render_frames(folder, self.scenes[name].changed({"batch.seed": seed}), frames)
        renders = at_size(read_labelled(folder).samples[:frames], self.options.side)
        return TrainingData.of(Splits(self.real.train if self.with_real else ()), [renders], self.recipe)

    def _new_schedule(self) -> Schedule:
        options, (name, scene), seed = self.options, next(iter(self.scenes.items())), self.seeds[0]
        if options.count and options.steps:
            return Schedule(options.count, {PROBE: options.steps})
        start, each, _ = time_rendering(self._folder(name, seed), scene.changed({"batch.seed": seed}), PROBE_FRAMES)
        seconds = self.seconds_left / (len(self.scenes) * len(self.seeds)) - start
        frames = options.count or min(max(int(RENDER_SHARE * seconds / each), PROBE_FRAMES), MOST_FRAMES)
        steps = self.steps_within(seconds - frames * each, self._data(name, seed, frames), self.recipe)
        return Schedule(frames, {PROBE: steps})

    def _table(self, results: Results) -> str:
        rows = []
        for parameter in self.parameters:
            (title, _, paper), names = PARAMETERS[parameter], self.names[parameter]
            rows.append([f"**{title}**", *(f"**{label_of(value)}**" for value in names), ""])
            for figure, heading in MEASURES.items():
                groups = [by_seed(results, name, figure) for name in names.values()]
                rows.append([heading, *map(with_spread, groups), anova_p_value(groups)])
            rows.append(["Paper's IoU", *(f"{iou:.3f}" for iou in paper.values()), ""])
        return markdown([""] * (len(rows[0]) - 1) + ["p"], rows)

    def _plot(self, results: Results) -> Figure:
        figure = Figure(figsize=(1.2 + 2.1 * len(self.parameters), 5), layout="constrained")
        grid = figure.subplots(2, len(self.parameters), sharex="col", sharey="row", squeeze=False)
        measures = enumerate(MEASURES.items())
        for (row, (measure, title)), (column, parameter) in product(measures, enumerate(self.parameters)):
            axes, names = grid[row, column], self.names[parameter]
            values = np.array([by_seed(results, name, measure) for name in names.values()])
            seeds, mean = axes.plot(values, ".", color=GREY)[0], axes.plot(values.mean(1), "o-", color=BLUE)[0]
            axes.set_xticks(range(len(names)), [label_of(value) for value in names], fontsize=8)
            axes.set(xlabel=PARAMETERS[parameter][0] if row else "", ylabel="" if column else title)
            if not row and not column:
                figure.legend([mean, seeds], ["mean", "one seed"], frameon=False, loc="outside lower center", ncols=2)
        return figure


def anova_p_value(groups: Sequence[Sequence[float]]) -> str:
    """Of a two-way analysis of variance, with each seed as a block. `groups` holds each value's scores by seed."""
    scores = np.array(groups)
    values, seeds = scores.shape
    residual = ((scores - scores.mean(0) - scores.mean(1, keepdims=True) + scores.mean()) ** 2).sum()
    if seeds < 2 or residual < 1e-12:
        return ""
    freedom = (values - 1) * (seeds - 1)
    p = stats.f.sf(seeds * scores.mean(1).var(ddof=1) / (residual / freedom), values - 1, freedom)
    return "< 0.001" if p < 0.001 else f"{p:.3f}"
