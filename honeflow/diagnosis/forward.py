"""What a random split hides when the target drifts along a date."""

from dataclasses import replace

from ..findings import Finding
from ..lab import Lab, Order
from ..metrics import Metric
from ..recipe import Recipe
from ..rows import Rows
from ..scoring import Judge
from ..splits import holdout
from ..wording import number
from ..workers import Workers


def forward_score(
    finding: Finding, rows: Rows, recipe: Recipe, metric: Metric, workers: Workers, seconds: float
) -> Finding:
    """The finding, with one quick model's score on the latest rows beside its score on random ones."""
    rows = rows.sample(20_000)
    dated = replace(rows.layout, times=rows.columns[finding.columns[0]])
    splits = [holdout(dated, 0.2, 0), holdout(rows.layout, 0.2, 0)]
    predicted = Lab(rows, splits, workers, 0, metric.name).run(Order(recipe, seconds)).predicted
    parts = predicted[: len(splits[0].held)], predicted[len(splits[0].held) :]
    later, random = (
        number(metric.value_of(Judge.of_folds(metric, rows, [s]).loss(p))) for s, p in zip(splits, parts, strict=True)
    )
    measured = (
        f" A quick model's {metric.name} is {random} on random rows, "
        f"and its forward score on the latest fifth is {later}."
    )
    return finding.model_copy(update={"message": finding.message + measured})
