"""Nothing is fitted on validation rows, and nothing sees a test row before it is scored."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from support import QUICK, customers, lab_of, model_of, problem_of, searched

from honeflow.catalogue import techniques
from honeflow.fitting import Fold, fit_learner, fit_step
from honeflow.lab import Order
from honeflow.metrics import find_metric
from honeflow.problem import Problem
from honeflow.recipe import Choice, Recipe
from honeflow.search.rules import Rules
from honeflow.technique import PREPARATION

RANDOM = np.random.default_rng(0)


def completed(problem, **stages):
    return Rules(problem.config, problem.rows).complete(Recipe.read(stages))


def scrambled(rows):
    columns = {name: values if name in rows.levels else values * 100 + 7 for name, values in rows.columns.items()}
    return replace(rows, columns=columns, labels=1 - rows.y)


@pytest.fixture(scope="module")
def fold():
    frame = customers(300).assign(
        code=RANDOM.choice([10, 200, 3000, 40_000, 555], 300), far=RANDOM.lognormal(0, 2, 300)
    )
    problem = problem_of(frame.assign(y=np.where(frame["a"] + RANDOM.normal(size=300) > 1.3, "yes", "no")))
    return Fold(*map(problem.rows.take, problem.splits[0]))


def test_no_step_is_fitted_on_validation_rows(fold):
    steps = [Choice(t.stage, t.code) for t in techniques(*PREPARATION) if t.promise and not t.obstacle(fold.train)]
    assert len(steps) > 35
    for choice in steps:
        ready = (
            fold
            if choice.stage in ("impute", "encode", "construct", "outliers")
            else fit_step(Choice("impute", "median"), fold).fold
        )
        honest, tampered = (
            fit_step(choice, Fold(ready.train, held)).fold.train for held in (ready.held, scrambled(ready.held))
        )
        np.testing.assert_array_equal(honest.matrix(), tampered.matrix(), err_msg=choice.code)


@pytest.mark.parametrize(
    "learner", ["lightgbm", "catboost", "logistic", "mlp", "random_forest", "kernel", "knn", "svm"]
)
def test_validation_rows_only_choose_what_is_recorded(fold, learner):
    """With what they chose as parameters, a fit that has no validation rows at all gives the same model."""
    for stage, code in (("impute", "median"), ("encode", "one_hot"), ("scale", "standard")):
        fold = fit_step(Choice(stage, code), fold).fold
    watched = fit_learner(recipe := Recipe((Choice("train", learner),)), fold, 0, "roc_auc")
    blind = fit_learner(recipe.tuned(**watched.settled), Fold(fold.train, None), 0, "roc_auc")
    np.testing.assert_allclose(blind.predictor.predict(fold.held), watched.predicted, atol=1e-3)


def test_the_search_is_the_same_whatever_the_test_rows_hold():
    problem = problem_of(customers(), **QUICK)
    data = problem.dataset
    frame = data.frame.assign(a=data.frame["a"].mask(data.sealed, 1e6))
    other = Problem(replace(data, frame=frame, y=np.where(data.sealed, 1 - data.y, data.y)), problem.config, 1)
    first, second = searched(problem)[1], searched(other)[1]
    np.testing.assert_array_equal(first.predicted, second.predicted)
    assert first.blueprint == second.blueprint


def sealed_score(problem, selection):
    test = problem.unseal()
    return metrics.roc_auc_score(test.y, selection.fold_ensemble.predict(test)[:, 1])


def test_a_shuffled_target_scores_at_chance():
    frame = customers(2500).assign(
        y=lambda frame: RANDOM.permutation(frame["y"]), many=RANDOM.integers(0, 900, 2500).astype(str) + "x"
    )
    problem = problem_of(frame, folds=3)
    _, selection = searched(problem, 4)
    assert sealed_score(problem, selection) == pytest.approx(0.5, abs=0.07)
    assert selection.score.loss == pytest.approx(0.5, abs=0.05)


def test_forced_selection_and_smote_score_noise_at_chance():
    frame = pd.DataFrame(RANDOM.normal(size=(1000, 600))).add_prefix("x").assign(y=RANDOM.random(1000) < 0.2)
    problem = problem_of(frame, folds=5)
    _, selection = searched(
        problem, recipes=[completed(problem, select={"pearson": {"count": 20}}, resample="smote", train="logistic")]
    )
    assert selection.score.loss == pytest.approx(0.5, abs=0.07)
    assert sealed_score(problem, selection) == pytest.approx(0.5, abs=0.13)


@pytest.mark.parametrize("technique", ["over", "under", "smote", "adasyn", "class_weight"])
def test_probabilities_stay_near_the_true_rate_after_resampling(technique):
    frame = customers(3000).assign(y=lambda frame: frame["a"] + RANDOM.normal(size=3000) > 2)
    problem = problem_of(frame, folds=3)
    predicted = lab_of(problem).run(Order(completed(problem, resample=technique, train="logistic"))).predicted
    assert predicted[:, 1].mean() == pytest.approx(frame["y"].mean(), rel=0.25)


@pytest.mark.parametrize("technique", ["smote", "adasyn"])
def test_five_minority_rows_can_be_resampled(technique):
    problem = problem_of(customers(200).assign(y=np.arange(200) < 5), folds=3)
    outcome = lab_of(problem).run(Order(completed(problem, resample=technique, train="logistic")))
    assert outcome.census[-1].rows > outcome.census[0].rows


def test_intervals_cover_what_they_say():
    frame = customers(6000).assign(y=lambda frame: frame["a"] + RANDOM.normal(size=6000) * np.exp(frame["a"] / 2))
    problem = problem_of(frame.head(3000), folds=3)
    bounds = model_of(problem, searched(problem, recipes=[completed(problem, train="lightgbm")])[1]).predict(
        frame.tail(3000)
    )
    assert 0.87 < frame["y"].tail(3000).between(bounds["lower"], bounds["upper"]).mean() < 0.93


@pytest.mark.parametrize(
    ("name", "reference", "on_labels"),
    [
        ("roc_auc", metrics.roc_auc_score, False),
        ("average_precision", metrics.average_precision_score, False),
        ("log_loss", metrics.log_loss, False),
        ("brier", metrics.brier_score_loss, False),
        ("f1", metrics.f1_score, True),
        ("precision", metrics.precision_score, True),
        ("recall", metrics.recall_score, True),
        ("balanced_accuracy", metrics.balanced_accuracy_score, True),
        ("matthews_corrcoef", metrics.matthews_corrcoef, True),
    ],
)
def test_metrics_agree_with_scikit_learn(name, reference, on_labels):
    y, p, weight = RANDOM.integers(0, 2, 200), RANDOM.uniform(0.1, 0.9, 200).round(1), RANDOM.random(200)
    labels = (p > 0.5).astype(int)
    ours = find_metric(name, 2).value(y, np.column_stack([1 - p, p]), labels, weight)
    assert ours == pytest.approx(reference(y, labels if on_labels else p, sample_weight=weight))
