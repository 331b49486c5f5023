import time
from functools import partial
from pathlib import Path

import pytest
from app_page import shown_plot
from painted_reef import AllShells, learn_in_a_moment
from playwright.sync_api import expect

from oysterforge.shared.errors import UserError
from oysterforge.trainer.app import projects, work
from oysterforge.trainer.labelling.learning import learn, learnt_models
from oysterforge.trainer.survey.review.learning import write_labelled
from oysterforge.trainer.survey.review.session import Review


def test_learning_shows_its_scores_and_improves_later_plots_but_not_the_counts(serve, visit, site, monkeypatch):
    monkeypatch.setattr(work, "learn_from_survey", learn_in_a_moment)
    monkeypatch.setattr(projects, "loaded", lambda model: AllShells() if isinstance(model, Path) else model)
    with Review(site) as review:
        counts, ids = {plot.id: plot.found for plot in review.plots()}, review.next_plots(100)
        for id in ids[:3]:
            review.edit(id, status="reviewed")
        page = visit(serve(site))
        plot, before = shown_plot(page), review.estimate()
        page.get_by_role("button", name="Learn from my review").click()
        expect(page.locator(".comparison")).to_contain_text("F1 score0.800.99Count error33 %2 %")
        assert review.estimate() == before
        page.keyboard.press("Enter")
        shown_plot(page, other_than=plot)
        later = ids[6]  # Three were prepared before the model had learnt.
        deadline = time.monotonic() + 60
        while not review.store.is_shown(later) and time.monotonic() < deadline:
            page.wait_for_timeout(50)
        assert sum(oyster.is_inside for oyster in review.plot(later).oysters) > counts[later]
        assert {plot.id: plot.found for plot in review.plots()} == counts


def test_the_shipped_model_is_tuned_on_a_review_and_kept_only_if_better(site):
    with Review(site) as review:
        labelled = partial(write_labelled, review)
        with pytest.raises(UserError, match="at least 3"):
            learn(site, labelled)
        for id in review.next_plots(3):
            review.edit(id, status="reviewed")
        comparison = learn(site, labelled, steps=1)
    assert comparison.frames >= 2
    assert [*(site / "models").iterdir()] == learnt_models(site) == [site / "models" / "1"] * comparison.is_better
