"""What a run on a frozen encoder costs: encoding its views is a large part, and does not grow as its steps do."""

from bisect import bisect
from dataclasses import dataclass

from ....training.task import StepTiming
from ...recipes import Recipe
from ...sources import TrainingData
from .views import view_counts

LONGEST_SCHEDULES = 3


@dataclass(frozen=True, kw_only=True)
class CachedTiming(StepTiming):
    """Its `step` is one whose views are encoded already."""

    view: float  # To cut and encode one.
    room: int  # How many the cache can hold.
    data: TrainingData
    recipe: Recipe

    def seconds(self, steps: int) -> float:
        views = sum(view_counts(self.data, self.recipe, steps))
        cached = min(views, self.room)
        encodings = cached + (1 - cached / views) * steps * self.recipe.batch_size
        return self.overhead + steps * self.step + encodings * self.view

    def steps_within(self, seconds: float) -> int:
        """The stock of views is fixed, and ever more steps would only learn it by heart."""
        most = max(LONGEST_SCHEDULES * self.recipe.steps, 2 * self.data.frames)
        return max(bisect(range(1, most + 1), seconds, key=self.seconds), 1)
