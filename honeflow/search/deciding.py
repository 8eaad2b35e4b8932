"""The `decide` stage. Each choice is learned from out-of-fold predictions, and its gain is cross-fitted."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..decision import Calibration, Decision, Rule, best_rule, conformal, logs
from ..learners.logits import fit_logits
from ..metrics import CLASSIFICATION as METRICS
from ..metrics import Metric
from ..scoring import Estimate, Judge
from ..technique import technique
from ..techniques.columns import CLASSIFICATION, REGRESSION


class Standing(NamedTuple):
    """The decision so far, and the out-of-fold predictions and labels that it gives when cross-fitted."""

    judge: Judge
    decision: Decision
    predicted: np.ndarray
    labels: np.ndarray
    fitted: np.ndarray
    """The predictions under the decision as it will ship."""
    coverage: float


class Attempt(NamedTuple):
    standing: Standing
    gain: Estimate | None
    gains: bool
    reason: str


def _calibration(judge: Judge, proba: np.ndarray) -> Calibration:
    slope, offsets = fit_logits(logs(proba)[None], judge.y, judge.weight, shrink=5.0)
    # A slope of nothing would erase the order of the rows.
    return Calibration(slope=max(float(slope[0]), 0.05), offsets=offsets.tolist())


@technique("decide", needs=[CLASSIFICATION])
def calibrate(now: Standing) -> Attempt:
    """Sharpen or soften the probabilities, and shift each class's, so that they match observed rates."""
    judge, crossed = now.judge, np.empty_like(now.predicted)
    for train, held in judge.thirds():
        crossed[held] = _calibration(judge.take(train), now.predicted[train]).apply(now.predicted[held])
    indifferent = judge.metric.ranks_only or judge.metric.on_labels
    by = replace(judge, metric=METRICS["log_loss"]) if indifferent else judge
    before, after = by.score(now.predicted), by.score(crossed)
    calibration = _calibration(judge, now.predicted)
    standing = now._replace(
        decision=now.decision.model_copy(update={"calibration": calibration}),
        # Three slightly different maps would disturb a ranking that the one shipped map leaves alone.
        predicted=now.predicted if judge.metric.ranks_only else crossed,
        labels=crossed.argmax(axis=1),
        fitted=calibration.apply(now.fitted),
    )
    gains = by.gain(before, after).value > 0.001 * before.loss
    return Attempt(standing, by.gain(before, after), gains, f"cross-fitted, in {by.metric.name}")


@technique("decide", needs=[CLASSIFICATION])
def threshold(now: Standing, at: float | None = None) -> Attempt:
    """Choose the label by the threshold that serves the metric or the costs, or by the one given `at`."""
    judge, metric = now.judge, now.judge.metric
    if at is None:
        rule, labels = best_rule(metric, judge.y, now.fitted, judge.weight, True), judge.cross_labels(now.fitted, True)
    else:
        labels = (rule := Rule(threshold=at)).labels(now.fitted)
    name = metric.name if metric.on_labels else "f1_macro" if metric.costs is None else "cost"
    guide = Metric(name, True, of_confusion=metric.guide, on_labels=True)
    by = judge if metric.on_labels else replace(judge, metric=guide)
    gain = by.gain(by.score(now.predicted, now.labels), by.score(now.predicted, labels))
    standing = now._replace(decision=now.decision.model_copy(update={"rule": rule}), labels=labels)
    where = "" if rule.threshold is None else f"at {rule.threshold:.3g}, "
    return Attempt(standing, gain, gain.value > 0, f"{where}cross-fitted, in {name}, against the likeliest class")


@technique("decide", needs=[REGRESSION])
def interval(now: Standing) -> Attempt:
    """Conformal `lower` and `upper` bounds."""
    y, predicted, inside = now.judge.y, now.fitted[:, 0], 0
    for train, held in now.judge.thirds():
        lower, upper = conformal(y[train], predicted[train], now.coverage).around(predicted[held])
        inside += ((lower <= y[held]) & (y[held] <= upper)).sum()
    decision = now.decision.model_copy(update={"interval": conformal(y, predicted, now.coverage)})
    reason = f"{now.coverage:.0%} intervals held {inside / len(y):.1%} of outcomes, cross-fitted"
    return Attempt(now._replace(decision=decision), None, True, reason)
