import numpy as np
import pandas as pd
import pytest
from support import customers, lab_of, problem_of, searched

from honeflow.diagnosis import errors, learning, suspects
from honeflow.diagnosis.evidence import Evidence
from honeflow.diagnosis.slices import slices
from honeflow.drift import NOTABLE, Profile
from honeflow.lab import Order
from honeflow.recipe import Recipe
from honeflow.scoring import Judge
from honeflow.search.rules import Rules
from honeflow.tables.loading import Table


def recipe(problem, learner):
    return Rules(problem.config, problem.rows).complete(Recipe.read({"train": learner}))


def evidence_of(frame):
    problem = problem_of(frame, folds=4)
    _, selection = searched(problem, recipes=[recipe(problem, {"lightgbm": {"num_leaves": 8, "learning_rate": 0.1}})])
    return Evidence.of(problem, problem.held, problem.folds, selection.predicted, selection.fold_ensemble.decision.rule)


def codes(frame):
    evidence = evidence_of(frame)
    findings = (slices(evidence) + suspects.suspects(evidence)).findings
    return [(finding.code, *finding.columns) for finding in sorted(findings, key=lambda finding: -finding.weight)]


def separable(size=4000, seed=0):
    return customers(size, seed).assign(y=lambda frame: frame["a"] + frame["b"] > 0)


@pytest.mark.parametrize("seed", range(3))
def test_clean_data_raises_no_alarm(seed):
    noisy = customers(4000, seed)
    regression = noisy.assign(y=np.exp(noisy["a"] / 2 + noisy["b"] / 3 + np.random.default_rng(9).normal(0, 0.2, 4000)))
    assert codes(noisy) == codes(separable(seed=seed)) == codes(regression) == []


@pytest.mark.parametrize("regression", [False, True])
def test_a_noisy_slice_comes_first(regression):
    frame, random = separable(), np.random.default_rng(1)
    noise = random.normal(size=len(frame)) * np.where(frame["plan"] == "pro", 3, 0.2)
    score = frame["a"] + frame["b"] + noise
    assert codes(frame.assign(y=score if regression else score > 0))[0] == ("weak_slice", "plan")


def test_flipped_labels_are_found():
    frame = separable()
    flipped = np.random.default_rng(2).random(len(frame)) < 0.04
    frame["y"] ^= flipped
    assert codes(frame)[0][0] == "label_noise"
    assert flipped[suspects.suspects(evidence_of(frame)).lists[suspects.FILE]["row"][:100]].sum() >= 70


def test_the_error_sample_holds_unsealed_errors_and_goes_round_trip():
    evidence = evidence_of(customers(1500))
    sample = errors.sample(evidence).lists[errors.FILE]
    assert len(sample) == 100 and (sample["truth"] != sample["prediction"]).all() and sample["fold"].nunique() == 4
    assert not evidence.problem.dataset.sealed[sample["row"]].any()
    sample["category"] = ["typo"] * 30 + ["Typo "] * 10 + ["unclear"] * 20 + [""] * 40
    assert errors.tally(Table(sample, "e.csv")).table("error_kinds")["errors"].tolist() == [40, 20]


def point(problem, learner):
    judge = Judge.of_folds(problem.metric, problem.rows, problem.splits)
    return learning.measure(lab_of(problem), judge, Order(recipe(problem, learner))), judge


@pytest.mark.parametrize(
    ("frame", "learner", "expected"),
    [
        (customers(1500), {"tree": {"min_samples_leaf": 1, "max_depth": None}}, ["high_variance"]),
        (customers(1500).assign(y=lambda frame: frame["a"] * frame["b"] > 0), "logistic", ["high_bias"]),
        (customers(1500), "logistic", []),
    ],
)
def test_overfitting_and_underfitting_are_told_apart(frame, learner, expected):
    problem = problem_of(frame, folds=3)
    (own, judge), (reference, _) = point(problem, learner), point(problem, "lightgbm")
    assert [finding.code for finding in learning.read_fit(own, reference, judge, recipe(problem, learner))] == expected


@pytest.mark.parametrize("settings", [{}, {"group": "ward"}, {"time": "ward"}])
def test_learning_curves_cope_with_sorted_labels_rare_classes_groups_and_time(settings):
    frame = customers(900).assign(ward=np.arange(900) // 9)
    frame.loc[::150, "y"] = "rare"
    problem = problem_of(frame.sort_values("y", ignore_index=True), folds=3, **settings)
    judge, order = Judge.of_folds(problem.metric, problem.rows, problem.splits), Order(recipe(problem, "logistic"))
    points = learning.learning_curve(problem.rows, problem.splits, lambda splits: lab_of(problem, splits), judge, order)
    assert len(points) == 3 and points[0].rows < points[2].rows
    assert points[0].validation.loss > points[2].validation.loss


def test_the_promised_gain_follows_a_known_curve():
    rows = np.array([100, 200, 400, 800])
    assert learning.gain_from_doubling(rows, 0.2 + 3 / rows**0.5, 800) == pytest.approx(
        3 / 800**0.5 - 3 / 1600**0.5, rel=0.02
    )


def test_drift_goes_by_effect_size():
    def shifts(frame):
        return {
            shift.column
            for shift in profile.shifts(frame[["a", "b"]], frame[["b"]].to_numpy())
            if shift.distance > NOTABLE
        }

    before = customers(50_000)
    profile, later = Profile.of(before[["a", "b"]], before[["b"]].to_numpy()), customers(50_000, seed=1)
    assert shifts(later.assign(a=later["a"] + 0.05)) == shifts(later.head(40)) == set()
    assert shifts(pd.DataFrame({"a": later["a"] + 1, "b": later["b"]})) == {"a"}
