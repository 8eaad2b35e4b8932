import math

import numpy as np
import pandas as pd
import pytest
from support import QUICK, customers, lab_of, problem_of, searched

from honeflow.fitting import Fold, fit_step
from honeflow.lab import Lab
from honeflow.learners import mlp
from honeflow.learners.contract import Fit
from honeflow.learners.lightgbm import lightgbm
from honeflow.processes import Processes
from honeflow.recipe import Choice
from honeflow.search import search
from honeflow.search.refit import refit
from honeflow.techniques.merge import sample
from honeflow.workers import OutOfTimeError


def numbers(size):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(size, 3)), columns=[*"abc"])
    return frame.assign(y=frame["a"] * frame["b"] + np.sin(frame["c"]))


def test_experiments_take_a_sample_and_the_model_all_rows(monkeypatch):
    monkeypatch.setattr(search, "experiment_rows", lambda size, supply: 300)
    forbid = {"train": ["mlp", "catboost", "kernel", "svm"], "tune": ["random", "grid", "bayes"]}
    found, selection = searched(problem_of(numbers(3000), folds=2, forbid=forbid), 5)
    assert all(trial.recipe.has("merge", "sample") for trial in found.trials if trial.proposal.stage != "train")
    heaviest = selection.members[np.argmax([member.weight for member in selection.blueprint.members])]
    assert heaviest.outcome.census[-1].rows == 1200


def test_a_sample_keeps_a_rare_class_and_its_rate():
    rows = problem_of(numbers(20_000).assign(y=np.arange(20_000) % 400 == 0)).rows
    some = sample(rows, 1000).rows
    assert some.y.sum() == rows.y.sum() and len(some) < 1200
    assert np.average(some.y, weights=some.weight) == pytest.approx(rows.y.mean(), rel=0.1)


def test_a_network_learns_as_well_in_parts_and_better_in_copies(monkeypatch):
    rows, new = problem_of(numbers(2000)).rows, problem_of(numbers(2000)).unseal()

    def error(**params):
        return np.std(mlp.mlp(rows, Fit(), epochs=15, **params).predictor.predict(new)[:, 0] - new.y)

    whole = error()
    assert error(copies=3) < whole < 0.3
    monkeypatch.setattr(mlp, "_PART", 400)
    assert error() < 1.3 * whole


def test_boosted_trees_give_a_row_the_same_in_a_batch():
    rows = problem_of(customers().assign(y=lambda f: pd.qcut(f["a"], 3, labels=False)).drop(columns="plan")).rows
    predictor = lightgbm(rows, Fit(), rounds=50).predictor
    np.testing.assert_allclose(predictor.predict(rows)[:5], predictor.predict(rows.take(slice(5))))


def test_a_worker_sends_back_only_the_columns_that_it_changed():
    rows, workers = problem_of(numbers(5000)).rows, Processes(1)
    try:
        step = Choice("construct", "derived", {"twice": "2 * a"})
        back = workers.map(fit_step, [(step, Fold(rows, None))], math.inf, math.inf)[0].fold.train
    finally:
        workers.close()
    assert back.columns["a"] is rows.columns["a"]
    np.testing.assert_array_equal(back.columns["twice"], 2 * rows.columns["a"])


def test_forward_in_time_a_member_that_missed_its_refit_leaves_the_blend(monkeypatch):
    force = QUICK["force"] | {"train": ["ridge", "tree"], "ensemble": "blend"}
    frame = numbers(600).assign(day=range(600), y=lambda f: f["a"] + (f["b"] > 0))
    problem = problem_of(frame, time="day", force=force, folds=3)
    selection, lab, run = searched(problem)[1], lab_of(problem, []), Lab.run

    def late(lab, order):
        if order.recipe.learner.code == "tree":
            raise OutOfTimeError
        return run(lab, order)

    monkeypatch.setattr(Lab, "run", late)
    assert len(selection.members) == 2
    assert [recipe.learner.code for recipe in refit(selection, lab).blueprint.recipes] == ["ridge"]
