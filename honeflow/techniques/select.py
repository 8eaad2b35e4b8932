"""The `select` stage: fewer number columns. Those that the user keeps always stay."""

from typing import Any

import numpy as np
from sklearn import feature_selection
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import Lasso, Ridge

from ..learners.lightgbm import reliance
from ..rows import Rows
from ..splits import kfold
from ..steps import Drop
from ..technique import Fitted, Need, technique
from .columns import correlations, filled

selector: dict[str, Any] = {
    "needs": [Need(lambda rows: len(rows.numbers) > 1, "fewer than two numbers")],
    "slot": "select",
    "family": "linear",
}


def _keep(rows: Rows, wanted: np.ndarray) -> Fitted:
    if not wanted.any():
        wanted = np.arange(len(wanted)) == 0
    kept = tuple(f"{name}:" for name in rows.roles.keep)
    return [Drop([n for n, stays in zip(rows.numbers, wanted, strict=True) if not (stays or f"{n}:".startswith(kept))])]


def _count(rows: Rows, count: int | None) -> int:
    return min(len(rows.numbers), count or max(1, min(len(rows.numbers) // 2, len(rows) // 20)))


def _top(rows: Rows, scores: np.ndarray, count: int | None) -> Fitted:
    return _keep(rows, np.argsort(np.argsort(-np.nan_to_num(scores), kind="stable")) < _count(rows, count))


def _sampled(rows: Rows, size: int = 10_000) -> tuple[np.ndarray, Rows]:
    sample = rows.sample(size)
    return filled(sample, rows.numbers), sample


@technique(
    "select",
    needs=[Need(lambda rows: len(rows.numbers) > 50, "50 numbers or fewer")],
    promise=0.08,
    early=True,
    cost=lambda size: 0.1 + (6e-4 + 2e-7 * min(size.rows, 10_000)) * size.columns * (1 + size.outputs / 16),
)
def screen(rows: Rows) -> Fitted:
    """Before any other step, drop the columns that quick boosting finds no better than shuffled ones."""
    sample, names, random = rows.sample(10_000), rows.numbers, np.random.default_rng(0)
    copied = random.choice(len(names), max(20, len(names) // 8))
    shuffled = {f" shuffled {i}": random.permutation(sample.columns[names[at]]) for i, at in enumerate(copied)}
    gains = reliance(sample.with_numbers(shuffled))
    own = np.array([gains[name] for name in names])
    bar = min(np.quantile([gains[name] for name in shuffled], 0.95), np.sort(own)[-10])
    roles = {*rows.dates, rows.roles.time, rows.roles.group}
    return _keep(rows, ((own >= bar) & (own > 0)) | [name in roles for name in names])


@technique("select", **selector)
def variance(rows: Rows, share: float = 0.99) -> Fitted:
    """Drop the columns that have one value in more than `share` of the rows."""
    matrix = _sampled(rows)[0]
    return _keep(rows, (matrix == np.median(matrix, axis=0)).mean(axis=0) <= share)


@technique("select", **selector, cost=lambda size: 5e-8 * size.cells + 1e-10 * size.cells * size.columns)
def collinear(rows: Rows, limit: float = 0.95) -> Fitted:
    """Of each pair correlated above `limit`, drop the one that follows the target less."""
    matrix, sample = _sampled(rows)
    alike = np.abs(matrix.T @ matrix) / len(matrix) > limit
    wanted = np.zeros(len(alike), dtype=bool)
    for i in np.argsort(-correlations(matrix, sample.targets()), kind="stable"):
        wanted[i] = not (alike[i] & wanted).any()
    return _keep(rows, wanted)


@technique("select", **selector, promise=0.003)
def pearson(rows: Rows, count: int | None = None) -> Fitted:
    """Keep the `count` columns most correlated with the target."""
    matrix, sample = _sampled(rows)
    return _top(rows, correlations(matrix, sample.targets()), count)


@technique("select", **selector, promise=0.004)
def p_value(rows: Rows, alpha: float = 0.05) -> Fitted:
    """Keep the columns that pass an F test, at a false discovery rate of `alpha`."""
    matrix, sample = _sampled(rows)
    test = feature_selection.f_classif if rows.n_classes else feature_selection.f_regression
    tested = feature_selection.SelectFdr(test, alpha=alpha).fit(matrix, sample.y)
    return _keep(rows, np.asarray(tested.get_support()))


@technique("select", **selector, cost=lambda size: size.columns * (0.002 + 3e-6 * min(size.rows, 3000)))
def mutual_info(rows: Rows, count: int | None = None) -> Fitted:
    """Keep the `count` columns that share most information with the target."""
    matrix, sample = _sampled(rows, 3000)
    measure = feature_selection.mutual_info_classif if rows.n_classes else feature_selection.mutual_info_regression
    return _top(rows, np.asarray(measure(matrix, sample.y, random_state=0)), count)


@technique(
    "select",
    **selector | {"family": "boosted"},
    cost=lambda size: 0.05 + 1e-5 * min(size.rows, 5000) * size.columns**0.5,
)
def importance(rows: Rows, count: int | None = None) -> Fitted:
    """Keep the `count` columns that a random forest relies on most."""
    matrix, sample = _sampled(rows, 5000)
    kind = RandomForestClassifier if rows.n_classes else RandomForestRegressor
    forest = kind(40, max_features="sqrt", min_samples_leaf=5, random_state=0).fit(matrix, sample.y)
    return _top(rows, forest.feature_importances_, count)


@technique("select", **selector, cost=lambda size: 0.02 + 2e-7 * size.cells + 1e-9 * size.cells * size.columns)
def rfe(rows: Rows, count: int | None = None) -> Fitted:
    """Drop a linear model's weakest columns in rounds, down to `count`."""
    matrix, sample = _sampled(rows)
    search = feature_selection.RFE(Ridge(10), n_features_to_select=_count(rows, count), step=0.1)  # pyright: ignore[reportArgumentType]
    return _keep(rows, search.fit(matrix, sample.targets()).support_)


@technique("select", **selector, cost=lambda size: 0.1 + 8e-7 * size.cells + 4e-9 * size.cells * size.columns)
def rfecv(rows: Rows) -> Fitted:
    """The same, down to the number that an inner cross-validation prefers."""
    matrix, sample = _sampled(rows)
    folds = kfold(sample.layout, 3, seed=0)
    search = feature_selection.RFECV(Ridge(10), step=0.1, cv=folds, scoring="neg_mean_squared_error")  # pyright: ignore[reportArgumentType]
    return _keep(rows, search.fit(matrix, sample.targets()).support_)


@technique("select", **selector, promise=0.003, cost=lambda size: 2e-7 * size.cells * size.outputs)
def lasso(rows: Rows, alpha: float | None = None) -> Fitted:
    """Keep the columns that a lasso gives a weight."""
    matrix, sample = _sampled(rows)
    targets = sample.targets() / (sample.targets().std(axis=0) + 1e-12)
    fitted = Lasso(alpha or 0.5 * np.sqrt(np.log(matrix.shape[1] + 1) / len(matrix)), tol=1e-3).fit(matrix, targets)
    return _keep(rows, np.abs(np.atleast_2d(fitted.coef_)).sum(axis=0) > 0)
