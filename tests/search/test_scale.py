import math
import time

import numpy as np
import pandas as pd
import pytest
from support import QUICK, customers, lab_of, problem_of, searched, thread_limits

from honeflow import memory
from honeflow.fitting import Fold, fit_step
from honeflow.lab import Lab
from honeflow.learners import mlp
from honeflow.learners.contract import Fit
from honeflow.learners.lightgbm import lightgbm
from honeflow.learners.logits import fit_logits
from honeflow.processes import Processes
from honeflow.recipe import Choice, Recipe
from honeflow.search import search
from honeflow.search.refit import refit
from honeflow.search.rules import Rules
from honeflow.search.timetable import Timetable
from honeflow.search.trials import Proposal
from honeflow.techniques.merge import sample
from honeflow.techniques.resample import over, smote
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


def wide(size=900):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(size, 200))).add_prefix("noise")
    return noise.join(numbers(size).assign(y=lambda f: f["y"] + f["a"] + f["b"]))


def test_a_wide_table_is_screened_first_and_for_every_learner():
    force = dict.fromkeys(("construct", "outliers", "reduce", "tune"), "none") | {"train": ["lightgbm", "kernel"]}
    others = ["variance", "collinear", "pearson", "p_value", "mutual_info", "importance", "rfe", "rfecv", "lasso"]
    problem = problem_of(wide(), force=force, forbid={"select": others}, keep=["noise7"], folds=2)
    found, _ = searched(problem, 60)
    assert [leader.recipe.chain[0].code for leader in found.leaders] == ["screen", "screen"]
    left = lab_of(problem).prepare(found.leaders[0].recipe.chain[:1]).folds[0].train.columns
    assert {"a", "b", "c", "noise7"} <= left.keys() and len(left) < 40


def test_no_column_is_screened_out_from_under_the_users_formula():
    problem = problem_of(wide(100), candidates={"construct": {"derived": {"both": "noise1 + noise2"}}})
    assert Rules(problem.config, problem.rows).option("select", "screen") is None


@pytest.mark.parametrize("settings", [{}, {"time": "day", "gap": 5}])
def test_a_lone_fold_is_no_copy_and_its_rows_can_be_traced(settings):
    frame = numbers(500).assign(day=np.random.default_rng(0).permutation(500) // 2)
    problem = problem_of(frame, validation="holdout", **settings)
    train, held = lab_of(problem).prepare(()).folds[0]
    assert all(np.shares_memory(side.columns["a"], problem.rows.columns["a"]) for side in (train, held))
    np.testing.assert_array_equal(held.y, frame["y"][problem.held])
    assert not set(train.y) & {*held.y, *problem.unseal().y}
    assert not settings or train.time.max() + 5 < held.time.min()


@pytest.mark.parametrize("slots", [1, 2, 8, 64])
@pytest.mark.parametrize("folds", [2, 5])
def test_on_any_number_of_cores_a_trial_is_allowed_only_what_its_folds_can_use(slots, folds):
    problem = problem_of(numbers(500), folds=folds)
    timetable = Timetable(problem.rows, problem.splits, 500, slots, 1000, time.monotonic() + 1000)
    recipe, allowance = Recipe((Choice("train", "lightgbm"),)), timetable.allowance(0.36)
    assert timetable.admit(Proposal(recipe, "train", "lightgbm", None, 0.05, allowance, 0.9 * allowance), [])
    endless = Proposal(recipe, "train", "lightgbm", None, 0.05, 1001 * folds)
    assert not timetable.admit(endless, []) and not timetable.renew(endless, 1)
    assert not timetable.open(endless, first=False)


def test_cores_that_the_folds_cannot_use_become_threads():
    workers = Processes(2)
    try:
        assert workers.map(thread_limits, [()], math.inf, math.inf) == [(1, {1})]
        workers.narrow(1)
        assert (workers.slots, workers.map(thread_limits, [()], math.inf, math.inf)) == (1, [(2, {2})])
    finally:
        workers.close()


@pytest.mark.parametrize(("limit", "capped"), [("1000000\n", True), ("max\n", False)])
def test_a_containers_memory_limit_counts(limit, capped, tmp_path, monkeypatch):
    (path := tmp_path / "memory.max").write_text(limit)
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", [path, tmp_path / "absent"])
    assert (memory.usable_memory() == 1_000_000) == capped


@pytest.mark.parametrize("technique", [over, smote])
def test_resampling_many_classes_at_most_triples_the_rows(technique):
    labels = np.concatenate([np.zeros(1000, dtype=int), np.arange(1000) % 50 + 1])
    rows = problem_of(numbers(2000).assign(y=labels), task="multiclass").rows
    assert 1.5 * len(rows) < len(technique(rows).rows) <= 3 * len(rows)


def test_logits_from_some_of_many_rows_keep_a_rare_classs_rate():
    y = (np.arange(600_000) % 1000 == 0).astype(int)
    offsets = fit_logits(np.zeros((1, len(y), 2)), y, None, shrink=0)[1]
    assert np.exp(offsets[1] - offsets[0]) == pytest.approx(0.001, rel=0.1)
