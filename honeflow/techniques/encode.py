"""The `encode` stage. Levels that the training rows lack are treated as blanks."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..errors import InputError
from ..rows import BLANK, BLANK_LABEL, Rows
from ..steps import Drop, Lookup, Recode, Spread, Step, replay, seen_counts
from ..technique import Fitted, Need, Trained, technique
from .columns import CATEGORIES, integer_codes, named
from .construct import categorise
from .crossfit import cross_fitted

_FEW = 20


def _ranks(counts: np.ndarray, least: int = 1) -> np.ndarray:
    """Numbers the levels that have enough rows from 0, and gives the others and the blank BLANK."""
    seen = np.append(counts[:-1] >= least, False)
    return np.where(seen, np.cumsum(seen) - 1, BLANK).astype(np.int32)


@technique("encode", needs=[Need(integer_codes, "no integer codes")], promise=0.02)
def as_category(rows: Rows, columns: list[str] | None = None) -> Fitted:
    """Read integer codes, such as postcodes, as categories: the named `columns` instead, or any likely ones as well."""
    names = named(rows, columns, integer_codes(rows)[:20])
    return [categorise(rows, name if columns else f"{name}:code", [name]) for name in names]


@technique("encode", needs=[CATEGORIES], promise=0)
def ordered(rows: Rows, **orders: list[str] | dict[str, float]) -> Fitted:
    """Turn a category into numbers by the user's order or mapping, given under the column's name."""
    tables = {}
    for name in named(rows, list(orders), []):
        order = orders[name]
        numbers = order if isinstance(order, dict) else {label: i for i, label in enumerate(order)}
        numbers = {str(label).casefold(): float(number) for label, number in numbers.items()}
        if name not in rows.levels:
            raise InputError(f'"{name}" is not a category, so it cannot be given an order.')
        labels = [str(label).casefold() for label in rows.levels[name]]
        if absent := [label for label in labels if label not in numbers and label != BLANK_LABEL]:
            raise InputError(f'The order for "{name}" has no place for "{absent[0]}". List every value.')
        middle = float(np.median(list(numbers.values())))
        tables[name] = ([name], np.array([numbers.get(label, middle) for label in [*labels, None]])[:, None])
    return [Lookup(tables)]


@technique("encode", needs=[CATEGORIES], promise=0.003, partner="as_category")
def frequency(rows: Rows) -> Fitted:
    """Add how common each level is."""
    names = [f"{name}:frequency" for name in rows.categories]
    others = {name: np.append(seen_counts(rows, name)[:-1], 0) for name in rows.categories}
    step = Lookup({n: ([out], np.log1p(others[n])[:, None]) for n, out in zip(others, names, strict=True)})
    # A training row does not count itself, as a new row would not.
    own = {out: np.log((others[n][rows.columns[n]]).clip(1)) for n, out in zip(others, names, strict=True)}
    return Trained([step], rows.with_numbers(own))


@technique("encode", needs=[CATEGORIES], slot="categories", promise=0.004)
def native(rows: Rows) -> Fitted:
    """Leave categories to a learner that reads them."""
    ranks = {name: _ranks(seen_counts(rows, name), least=2) for name in rows.categories}
    labels = {
        name: np.array([str(rows.levels[name][i]) for i in np.flatnonzero(rank != BLANK).tolist()], dtype=str)
        for name, rank in ranks.items()
    }
    return [Recode(ranks, labels)]


@technique("encode", needs=[CATEGORIES], slot="categories")
def ordinal(rows: Rows) -> Fitted:
    """Number the levels in alphabetical order. Only trees are given this."""
    return [Lookup({n: ([n], _ranks(seen_counts(rows, n))[:, None].astype(float)) for n in rows.categories})]


def _target_means(rows: Rows, sources: list[str], smoothing: float) -> Trained:
    targets = rows.targets()
    # With very many classes, the commonest stand for all.
    outputs = np.sort(np.argsort(-targets.sum(axis=0), kind="stable")[:8])
    names = {source: [f"{source}:target{i}" for i in outputs] for source in sources}

    def fit(part: Rows, sources: list[str]) -> list[Step]:
        weight = np.ones(len(part)) if part.weight is None else part.weight / part.weight.mean()
        values = part.targets()[:, outputs]
        # Centring on the part's own mean keeps that mean, which knows the held-out labels' sum, out of the column.
        centred = (values - np.average(values, axis=0, weights=weight)) * weight[:, None]
        tables = {}
        for source in sources:
            size = len(part.levels[source]) + 1
            codes = part.columns[source] % size
            sums = np.column_stack([np.bincount(codes, column, size) for column in centred.T])
            tables[source] = (names[source], sums / (np.bincount(codes, weight, size) + smoothing)[:, None])
        return [Lookup(tables)]

    # Means of a few large levels only put them in order. Cross-fitting those adds noise that trees mistake for signal.
    few = [name for name in sources if np.count_nonzero(seen_counts(rows, name)) <= min(_FEW, len(rows) / 50)]
    many = [name for name in sources if name not in few]
    flat = [name for source in many for name in names[source]]
    bare = replace(rows.without(set(rows.columns) - set(many)), texts={}, terms=None)
    steps, crossed = cross_fitted(partial(fit, sources=many), bare, flat, np.zeros(len(flat)))
    plain = [*fit(rows, few), Drop(sources)]
    return Trained([*steps, *plain], replay(plain, rows.with_numbers({n: crossed.columns[n] for n in flat})))


@technique("encode", needs=[CATEGORIES], slot="categories", space={"smoothing": [1, 3, 10, 30]})
def target(rows: Rows, smoothing: float = 3.0) -> Fitted:
    """Replace each level by the cross-fitted mean of the target."""
    return _target_means(rows, rows.categories, smoothing)


@technique("encode", needs=[CATEGORIES], slot="categories")
def one_hot(rows: Rows, max_levels: int = _FEW, sparse: bool = False) -> Fitted:
    """A column for each level. Past `max_levels`, the target's mean instead, or sparse columns for a linear model."""
    ranks = {name: _ranks(seen_counts(rows, name), least=2) for name in rows.categories}
    wide = [name for name, rank in ranks.items() if rank.max() >= max_levels]
    tables = {}
    for name in (name for name in ranks if name not in wide):
        seen = np.flatnonzero(ranks[name] != BLANK)
        seen = seen[1:] if len(seen) == 2 else seen
        table = (np.arange(len(ranks[name]))[:, None] == seen).astype(np.float32)
        tables[name] = ([f"{name}:{rows.levels[name][code]}" for code in seen.tolist()], table)
    steps: list[Step] = [Lookup(tables), Drop(list(tables))]
    if not wide:
        return steps
    if sparse:
        starts = np.cumsum([0, *(ranks[name].max() + 1 for name in wide)])
        slots = {
            n: np.where(ranks[n] == BLANK, BLANK, ranks[n] + start) for n, start in zip(wide, starts, strict=False)
        }
        return [*steps, Spread(slots, int(starts[-1]), 0.5 if rows.texts else 1.0), Drop(wide)]
    means = _target_means(replay(steps, rows), wide, 3.0)
    return Trained([*steps, *means.steps], means.rows)
