"""Would more rows help? Is the model too simple, or overfitted?"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

from ..findings import Finding
from ..lab import Lab, Order, Outcome
from ..recipe import Recipe
from ..rows import Rows
from ..scoring import Judge, Score
from ..splits import Layout, Split, holdout
from ..wording import number
from ..workers import OutOfTimeError
from .evidence import Chart, Diagnosis, Exhibit

SHARES = (0.125, 0.25, 0.5)
_LEAST_ROWS = 25


class Point(NamedTuple):
    rows: int
    training: float
    validation: Score


def thinned(layout: Layout, split: Split, share: float, seed: int) -> Split:
    """With that share of its training rows: whole groups, every class, or the latest rows where there is a time."""
    own = layout.take(split.train)
    if own.times is not None:
        kept = np.argsort(own.times, kind="stable")[-math.ceil(share * own.size) :]
    else:
        kept = holdout(own, 1 - share, seed).train
    if own.classes is not None:
        kept = np.union1d(kept, np.unique(own.classes, return_index=True)[1])
    return Split(split.train[np.sort(kept)], split.held)


def measure(lab: Lab, judge: Judge, order: Order) -> Point:
    return point_of(lab, judge, lab.run(order))


def point_of(lab: Lab, judge: Judge, outcome: Outcome) -> Point:
    train = lab.rows.take(lab.splits[-1].train).sample(3000)
    own = Judge(judge.metric, train.y, train.weight, np.zeros(len(train), dtype=int))
    training = own.loss(outcome.pipelines[-1].predict(train.unlabelled()))
    return Point(
        round(float(np.mean([len(split.train) for split in lab.splits]))), training, judge.score(outcome.predicted)
    )


def learning_curve(
    rows: Rows, splits: Sequence[Split], lab_for: Callable[[Sequence[Split]], Lab], judge: Judge, order: Order
) -> list[Point]:
    """As many points as there is time for, on parts of the training rows."""
    points = []
    for share in SHARES:
        if share * min(len(split.train) for split in splits) >= _LEAST_ROWS:
            try:
                points.append(
                    measure(lab_for([thinned(rows.layout, s, share, i) for i, s in enumerate(splits)]), judge, order)
                )
            except OutOfTimeError:
                break
    return points


def gain_from_doubling(rows: Sequence[float], losses: Sequence[float], now: float) -> float:
    """What going from `now` rows to twice as many removes, by the power law a + b n^-c through the points."""
    sizes, y = np.array(rows) / rows[-1], np.array(losses)

    def fit(power: float) -> tuple[float, float]:
        x = sizes**-power
        slope = max(np.cov(x, y, aweights=sizes)[0, 1] / np.cov(x, aweights=sizes), 0)
        slope = min(slope, abs(y[-1]))
        return slope, float(np.cov(y - slope * x, aweights=sizes))

    power = float(minimize_scalar(lambda power: fit(power)[1], bounds=(0.25, 1), method="bounded").x)  # pyright: ignore
    return fit(power)[0] * (now / rows[-1]) ** -power * (1 - 2**-power)


def read_curve(points: Sequence[Point], judge: Judge, learner: str, all_rows: int) -> Diagnosis:
    if len(points) < 3:
        return Diagnosis()
    metric, losses = judge.metric, [point.validation.loss for point in points]
    gain = gain_from_doubling([point.rows for point in points], losses, all_rows)
    share = gain / (abs(losses[-1]) + 1e-12)
    verdict = (
        f"Twice the rows should improve {metric.name} by about {number(gain)}, "
        f"which is {share:.0%} of the remaining loss."
        if share >= 0.01
        else "The curve is flat: more rows of the same kind would gain little."
    )
    table = pd.DataFrame(
        {
            "training rows": [point.rows for point in points],
            "validation": [metric.value_of(loss) for loss in losses],
            "training": [metric.value_of(point.training) for point in points],
        }
    )
    chart = Chart("lines", "training rows", ("validation", "training"), metric.name)
    remedy = "Gather more labelled rows." if share >= 0.01 else "New columns are the better investment."
    return Diagnosis(
        [Exhibit("learning_curve", "rows", "Would more rows help?", f"For {learner}. {verdict}", table, chart)],
        [Finding(code="more_rows", message=verdict, remedy=remedy, weight=min(share, 0.09))],
    )


def read_fit(own: Point, reference: Point, judge: Judge, recipe: Recipe) -> list[Finding]:
    """Boosting always has a gap to its training score, so a gap is a fault only if a sounder model does better."""
    gain, loss = judge.gain(own.validation, reference.validation), abs(own.validation.loss) + 1e-12
    if gain.low <= 0 or gain.value < 0.08 * loss:
        return []
    value, learner = judge.metric.value_of, recipe.learner.code
    scores = (
        f"{judge.metric.name} {number(value(own.training))} on its own rows and "
        f"{number(value(own.validation.loss))} on others"
    )
    better = f"a default model reaches {number(value(reference.validation.loss))}"
    weight = min(0.85, 0.46 + gain.value / loss / 2)
    if own.training < reference.validation.loss:
        remedy = "Regularise it, or take it out of `force` and let the search choose."
        return [
            Finding(
                code="high_variance",
                message=f"{learner} is overfitted: {scores}, where {better}.",
                remedy=remedy,
                weight=weight,
            )
        ]
    remedy = "Allow a more flexible learner, such as lightgbm, or more columns: loosen `force` and `forbid`."
    return [
        Finding(
            code="high_bias",
            message=f"{learner} is too simple: {scores}, where {better}.",
            remedy=remedy,
            weight=weight,
        )
    ]
