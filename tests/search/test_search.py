import time

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from support import QUICK, customers, misbehave, model_of, problem_of, searched

from honeflow.catalogue import techniques
from honeflow.errors import InputError
from honeflow.processes import Processes
from honeflow.search.ledger import ledger
from honeflow.technique import PREPARATION
from honeflow.workers import OutOfTimeError

SIZE = 1000


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape or SIZE)


def plain():
    return pd.DataFrame(normal(SIZE, 4), columns=[*"abcd"])


NOISE = 0.3 * normal(seed=9)
WORDS = np.array(["walk", "jump", "talk", "climb", "paint", "cook"])


def texts(suffix):
    random = np.random.default_rng(0)
    stems = random.choice(WORDS, (SIZE, 4))
    notes = [" ".join(f"{stem}{suffix(random)}" for stem in row) for row in stems]
    return pd.DataFrame({"note": notes, "y": (stems == "walk").sum(axis=1) + NOISE})


def blanks(informative):
    blank = normal(seed=3) > 0.5
    return plain().assign(y=lambda f: f["a"] + 2 * blank * informative + NOISE, b=lambda f: f["b"].mask(blank))


def outliers(in_target):
    far = np.where(normal(seed=4) > 2, 40.0, 0)
    return plain().assign(y=lambda f: f["a"] + far * in_target + NOISE, a=lambda f: f["a"] + far)


def codes(as_names):
    code = np.random.default_rng(5).integers(0, 25, SIZE)
    return plain().assign(shop=code * 37 + 100, y=(normal(25)[code] if as_names else code / 8) + NOISE)


def wide(useful):
    return (
        pd.DataFrame(normal(160, 60))
        .add_prefix("x")
        .assign(y=lambda f: f.iloc[:, :useful].sum(axis=1) + 3 * NOISE[:160])
    )


def skewed(linear):
    return plain().assign(y=lambda f: (np.exp(f["a"]) if linear else f["a"]) + NOISE, a=lambda f: np.exp(f["a"]))


def latent(hidden):
    shared = normal(160, 1, seed=7)
    frame = pd.DataFrame(shared * hidden + normal(160, 80) * (0.15 if hidden else 1)).add_prefix("x")
    return frame.assign(y=(shared[:, 0] if hidden else frame.sum(axis=1)) + 3 * NOISE[:160])


NEEDED_AND_NOT = {
    ("text", "char_ngrams"): (
        texts(lambda random: random.integers(10_000)),
        texts(lambda _: "").assign(y=normal(seed=2)),
    ),
    ("impute", "indicator"): (blanks(True), blanks(False)),
    ("outliers", "clip"): (outliers(False), outliers(True)),
    ("construct", "polynomial"): (
        plain().eval("y = a * b + a + b") + NOISE[:, None] * [0, 0, 0, 0, 1],
        plain().assign(y=lambda f: f["a"] + NOISE),
    ),
    ("encode", "as_category"): (codes(True), codes(False)),
    ("scale", "quantile"): (skewed(False), skewed(True)),
    ("select", "p_value"): (wide(2), wide(60)),
    ("reduce", "pca"): (latent(1), latent(0)),
}


def verdict(frame, stage, code, learner, **settings):
    """With every other optional technique ruled out."""
    defaults = ("tfidf", "median", "standard", "one_hot", "missing_category", code)
    forbid = {s: [t.code for t in techniques(s) if t.code not in defaults] for s in (*PREPARATION, "tune")}
    search, selection = searched(problem_of(frame, force={"train": learner}, forbid=forbid, folds=5, **settings), 30)
    return next(entry for entry in ledger(search, selection) if (entry.stage, entry.technique) == (stage, code))


@pytest.mark.parametrize(("stage", "code"), NEEDED_AND_NOT)
def test_a_step_is_kept_only_where_the_data_needs_it(stage, code):
    needed, unneeded = (
        verdict(frame, stage, code, "linear" if stage == "reduce" else "ridge") for frame in NEEDED_AND_NOT[stage, code]
    )
    assert needed.verdict == "kept" and needed.low < needed.gain < needed.high and needed.gain > 0
    assert unneeded.verdict in ("no_gain", "inconclusive")


def test_resampling_is_kept_only_where_the_data_needs_it():
    rare = plain().assign(y=lambda f: f["a"] + 3 * NOISE > 2)
    stunted = {"tree": {"max_depth": 3, "min_impurity_decrease": 0.03}}
    assert verdict(rare, "resample", "class_weight", stunted).verdict == "kept"
    assert verdict(rare, "resample", "class_weight", "logistic", metric="log_loss").verdict in (
        "no_gain",
        "inconclusive",
    )


def test_tuning_is_kept_only_where_it_gains():
    def tuned(grid):
        force = QUICK["force"] | {"train": {"knn": {"k": 3}}, "tune": {"grid": {"k": grid}}}
        search, selection = searched(problem_of(customers(), force=force, folds=3), 30)
        return next(entry.gain for entry in ledger(search, selection) if entry.technique == "grid"), search.candidates[
            0
        ]

    assert tuned([30])[0] > 0 > tuned([1])[0]
    assert tuned([1])[1].recipe.learner.params["k"] == 3


def verdicts(frame, learners, **force):
    plain_steps = QUICK["force"] | {"train": learners} | force
    entries = ledger(*searched(problem_of(frame, force=plain_steps, folds=4)))
    return {entry.technique: entry for entry in entries if entry.stage in ("train", "ensemble", "decide")}


def test_learners_are_combined_only_where_they_err_differently():
    mixed = plain().assign(y=lambda f: f["a"] + f["b"] + 2 * (f["c"] * f["d"] > 0) + NOISE)
    straight = plain().assign(y=lambda f: f["a"] + f["b"] + NOISE / 10)
    needed, unneeded = (verdicts(frame, ["ridge", "tree"]) for frame in (mixed, straight))
    assert "kept" in {needed[code].verdict for code in ("blend", "soft_vote", "stacking")}
    assert {unneeded[code].verdict for code in ("blend", "soft_vote", "stacking")} <= {"no_gain", "inconclusive"}


def test_a_learner_is_kept_only_where_it_suits_the_data():
    def tree(y):
        forbid = {"train": [t.code for t in techniques("train") if t.code not in ("tree", "ridge", "dummy")]}
        force = {stage: codes for stage, codes in QUICK["force"].items() if stage != "train"}
        entries = ledger(*searched(problem_of(plain().assign(y=y), force=force, forbid=forbid, folds=4)))
        return next(entry.verdict for entry in entries if entry.technique == "tree")

    assert tree(lambda f: (f["a"].abs() > 1) + NOISE) == "kept"
    assert tree(lambda f: f["a"] + f["b"] + NOISE / 10) == "no_gain"


def test_calibration_is_kept_only_where_probabilities_are_off():
    assert verdicts(customers(2000), {"logistic": {"alpha": 3000}})["calibrate"].verdict == "kept"
    assert verdicts(customers(2000), "logistic")["calibrate"].verdict in ("no_gain", "inconclusive")


def test_the_ledger_has_every_technique_and_no_gain_that_was_not_measured():
    entries = ledger(*searched(problem_of(customers(), folds=3), 4))
    assert {(t.stage, t.code) for t in techniques() if t.stage != "merge"} <= {(e.stage, e.technique) for e in entries}
    assert all(e.gain is None for e in entries if e.verdict in ("out_of_time", "not_applicable", "failed"))
    assert all(e.gain is not None for e in entries if e.verdict in ("no_gain", "inconclusive"))


def test_a_search_with_nothing_left_to_try_stops():
    assert searched(problem_of(customers(), **QUICK), 600)[0].exhausted


def test_costs_move_the_threshold():
    def positives(**settings):
        problem = problem_of(customers(), **QUICK, **settings)
        return (model_of(problem, searched(problem)[1]).predict(customers(seed=1))["prediction"] == "yes").mean()

    assert positives(costs={"yes": {"no": 10}}) > positives() + 0.15


def test_weights_steer_the_fit():
    frame = pd.concat(
        [customers().assign(w=20.0), customers(seed=1).assign(w=0.1, a=lambda f: -f["a"])], ignore_index=True
    )
    assert (
        searched(problem_of(frame, **QUICK, weight="w"))[1].score.loss
        < 0.2
        < searched(problem_of(frame, **QUICK, drop="w"))[1].score.loss
    )


class Broken(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        raise RuntimeError("no luck")


def test_a_learner_that_fails_is_recorded_and_the_run_goes_on():
    force = QUICK["force"] | {"train": ["logistic", f"{__name__}:Broken"]}
    entries = {entry.technique: entry for entry in ledger(*searched(problem_of(customers(), force=force, folds=3)))}
    assert (entries[f"{__name__}:Broken"].verdict, entries[f"{__name__}:Broken"].reason) == (
        "failed",
        "RuntimeError: no luck",
    )
    assert entries["logistic"].verdict == "forced"


def test_users_own_transformer_learner_and_scorer_work_by_import_path():
    force = QUICK["force"] | {"train": "sklearn.naive_bayes.GaussianNB", "scale": "sklearn.preprocessing.MaxAbsScaler"}
    _, selection = searched(problem_of(customers(), force=force, folds=3, metric="neg_log_loss"))
    assert "MaxAbsScaler" in str(selection.blueprint.recipes[0]) and selection.score.loss < 0.6


def test_a_misspelt_technique_suggests_the_right_one():
    with pytest.raises(InputError, match='Did you mean "smote"'):
        searched(problem_of(customers(), force={"resample": "smot"}))


HARD = {
    "a class of one row": lambda: customers().assign(
        y=lambda f: f["y"].mask(f.index == 0, "odd").mask(f.index > 595, "few")
    ),
    "thirty rows": lambda: customers(30),
    "any header": lambda: customers().rename(columns={"a": 'a:"[{<,=>}]"', "b": "größe €", "plan": "计划"}),
    "numbers mixed with words": lambda: customers().assign(
        b=lambda f: f["b"].astype(str).mask(f.index % 20 == 0, "refused")
    ),
    "2,000 columns": lambda: pd.concat([customers(150), pd.DataFrame(normal(150, 2000)).add_prefix("x")], axis=1),
    "50,000 categories": lambda: customers(60_000).assign(shop=[f"s{i % 50_000}" for i in range(60_000)]),
}


@pytest.mark.parametrize("case", HARD)
def test_an_awkward_table_trains_and_predicts(case):
    problem = problem_of(frame := HARD[case](), budget=2)
    search, selection = searched(problem, 1.5)
    assert not [failure.reason for failure in search.failures if not failure.out_of_time]
    assert (model_of(problem, selection).predict(frame)["prediction"] == frame["y"]).mean() > 0.6


def test_a_fit_that_hangs_crashes_or_hoards_costs_only_its_worker():
    workers = Processes(1, memory=2**30)
    try:
        for how, error, seconds in (
            ("hang", OutOfTimeError, 1),
            ("crash", ChildProcessError, 50),
            ("hoard", MemoryError, 50),
        ):
            with pytest.raises(error):
                workers.map(misbehave, [(how,)], seconds, time.monotonic() + seconds)
        assert workers.map(misbehave, [("fine",)], 50, time.monotonic() + 50) == ["done"]
    finally:
        workers.close()


@pytest.mark.parametrize("hurts", [True, False])
def test_a_join_is_left_out_only_where_it_plainly_hurts(hurts):
    frame = wide(2 if hurts else 60)
    problem = problem_of(frame, force=QUICK["force"] | {"train": "linear"}, folds=3)
    problem.dataset.joins.brought["lookup"] = list(frame.columns[2:60])
    search, selection = searched(problem)
    assert next(e.verdict for e in ledger(search, selection) if e.technique == "lookup") == (
        "no_gain" if hurts else "forced"
    )
    assert all(trial.recipe.has("merge", "without") == hurts for trial in selection.members)
