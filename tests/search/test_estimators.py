import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import QUICK, customers

from honeflow import HoneClassifier, HoneRegressor

EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": "repeated rows fall into other folds than weighted ones",
}


def small(learner):
    return {"force": QUICK["force"] | {"train": learner}, "folds": 2}


@parametrize_with_checks(
    [HoneClassifier(5, settings=small("logistic")), HoneRegressor(5, settings=small("ridge"))],
    expected_failed_checks=lambda _: EXCEPTIONS,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_default_search_runs_on_a_raw_frame():
    train, new = customers(), customers(seed=1)
    model = HoneClassifier(budget=3).fit(train.drop(columns="y"), train["y"])
    assert model.score(new.drop(columns="y"), new["y"]) > 0.75
    assert np.allclose(model.predict_proba(new.drop(columns="y")).sum(axis=1), 1)
    assert "kept" in set(model.ledger_["verdict"])
    assert model.validation_score_ == pytest.approx(0.87, abs=0.06)
