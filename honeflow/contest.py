"""A champion and a new delivery of data: whether the delivery is sound, which rows can judge, and who wins."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .blueprint import Blueprint
from .config import Config, load_config
from .drift import Shift
from .errors import InputError
from .evaluating import Encounter
from .findings import Finding
from .metrics import Metric
from .model import Model
from .rows import Rows
from .scoring import Estimate, Judge, Score, signal
from .search.search import Search
from .search.selection import Selection, follow, select
from .splits import blocks, holdout
from .summary import Summary
from .tables.cells import aligned, key_hashes
from .tables.dataset import Dataset
from .tables.merging import Merged, rejoin
from .tables.target import UNKNOWN
from .wording import number

LEAST_HELD = 30
_TOLERANCE = 0.05
"""The share of the loss by which fresher rows may seem worse by chance, and still be promoted."""


class BrokenDeliveryError(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"The new data looks broken, so the champion stays. {cause}")


def pinned(config: Config, champion: Model, columns: list[str]) -> Config:
    """The champion's reading of the data, so that its successor takes the same rows and gives the same labels."""
    schema, target = champion.schema, champion.target
    kinds = {name: schema.kinds.get(name, "ignored") for name in columns if name not in (target.name, *schema.entities)}
    orders = [column.order for column in schema.columns if column.order]
    positive = target.labels[1] if target.task == "binary" else None
    update = {"task": target.task, "positive": positive, "date_order": config.date_order or next(iter(orders), None)}
    return config.model_copy(update={**update, "types": kinds | config.types})


def renewed(champion: Model, data: list[str] | str | None, budget: float | None, as_of: str | None) -> Config:
    """The configuration of a retrain."""
    if as_of and not champion.joins.fixed:
        raise InputError(
            "--as-of is for a model whose joins were cut off at one date. "
            "Here it would let earlier rows see what came after them."
        )
    config = champion.config.model_copy(update={"corrections": None, "test": None} if data else {})
    return load_config(config, data=data, budget=budget, as_of=as_of)


def carried_over(champion: Model, config: Config) -> list[Finding]:
    """The champion's settings that held for its own data only."""
    findings = []
    if champion.joins.fixed and config.as_of == champion.config.as_of:
        message = f"The joins still see only what was known on {config.as_of}."
        findings.append(Finding(code="as_of", message=message, remedy="For a later export: --as-of DATE", weight=0.3))
    for key in ("corrections", "test"):
        if getattr(champion.config, key) and not getattr(config, key):
            message = f"`{key}` belongs to the earlier data, and is not used with the new."
            findings.append(Finding(code="setting_dropped", message=message, weight=0.05))
    return findings


def encounter(champion: Model, merged: Merged, config: Config) -> Encounter:
    """The champion joins the new tables by its own decisions, which today's may differ from."""
    main, as_of = merged.tables.main, config.cutoff if champion.joins.fixed else None
    return Encounter(champion, rejoin(main, merged.tables.sides, config, champion.joins, as_of)[0], main.name)


def inspect_delivery(met: Encounter, past: Summary) -> list[Shift]:
    """How far the new rows have drifted; or an error, if this is no data to learn from."""
    model, name = met.model, met.name
    y, labelled = model.target.encode(met.raw[model.target.name])
    if (rows := int((labelled | (y == UNKNOWN)).sum())) < past.rows / 2:
        raise BrokenDeliveryError(
            f"{name} has {rows:,} labelled rows, where the champion had {past.rows:,}. If that is meant, "
            "run `honeflow train`."
        )
    new = np.flatnonzero(~met.seen)
    new = new if len(new) >= LEAST_HELD else np.arange(len(y))
    shifts = met.shifts(new)
    for shift in shifts:
        if shift.blank_now > 0.95 and shift.blank_before < 0.5 and not _has_new_levels(met, shift.column, new):
            raise BrokenDeliveryError(
                f'"{shift.column}" is blank in {shift.blank_now:.0%} of the new rows, '
                f"against {shift.blank_before:.0%} in training."
            )
    old = np.flatnonzero(met.seen & labelled)
    old = old[:: 1 + len(old) // 5000]
    if len(old) and _is_scrambled(y[old], met.scores(old), past):
        raise BrokenDeliveryError(
            f'"{model.target.name}" no longer fits the very rows that the champion was trained on. '
            "Are the labels shuffled?"
        )
    return shifts


def _has_new_levels(met: Encounter, name: str, rows: np.ndarray) -> bool:
    """The champion reads a level that it never saw, such as this month's campaign, as a blank."""
    if met.model.schema.kinds[name] != "category":
        return False
    return bool(key_hashes(aligned(met.raw, [name])[name].iloc[rows]).astype(bool).mean() > 0.05)


def _is_scrambled(y: np.ndarray, predicted: np.ndarray, past: Summary) -> bool:
    """Whether labels look like chance on so many rows that a model as good as the champion would plainly fit them."""
    expected, found = past.signal * len(y) ** 0.5, signal(y, predicted) * len(y) ** 0.5
    return expected - found > 3.5 and found < 3


def judging_rows(dataset: Dataset, seen: np.ndarray, seed: int) -> np.ndarray:
    """Rows that the champion has not seen and the challenger will not: half of the new ones, the latest if dated."""
    layout, new = dataset.layout, ~seen[dataset.source_rows]
    if layout.times is not None:
        new &= layout.times >= _seen_until(layout.times[~new], layout.times[new].max(initial=-np.inf))
    elif layout.groups is not None:
        new &= ~np.isin(layout.groups, layout.groups[~new])
    rows = np.flatnonzero(new)
    wanted = min(max(len(rows) / 2, 200), 0.25 * len(new))
    if wanted >= len(rows):
        return rows
    if layout.times is not None:
        return rows[layout.times[rows] >= np.quantile(layout.times[rows], 1 - wanted / len(rows), method="higher")]
    return rows[holdout(layout.take(rows), wanted / len(rows), seed).held]


def _seen_until(seen: np.ndarray, newest: float) -> float:
    """A few rows that are dated after even the newest are slips, and would else stall every retrain."""
    later = seen > newest
    return float((seen[~later] if later.sum() < 0.01 * len(seen) else seen).max(initial=-np.inf))


def before(rows: Rows, test: Rows) -> Rows:
    """The rows that a challenger may learn from: those that end a whole gap before the ones that judge it."""
    times, held = rows.layout.times, test.layout.times
    if times is None or held is None or not rows.layout.gap:
        return rows
    return rows.take(np.flatnonzero(times < held.min() - rows.layout.gap))


def contenders(search: Search, own: Blueprint) -> list[tuple[Selection, bool]]:
    """In turn, each with whether its recipe is new. That gets a turn only if it beats the champion's on the folds."""
    searched = select(search)
    if not set(own.recipes) <= {trial.recipe for trial in search.trials}:
        return [(searched, True)]
    again = follow(search, own)
    if search.judge.gain(again.score, searched.score).low > 0:
        return [(searched, True), (again, False)]
    return [(again, False)]


def too_few(dataset: Dataset, held: np.ndarray) -> str | None:
    if len(held) < LEAST_HELD:
        return (
            f"Only {len(held)} rows are new to the champion and can be held out, and a comparison needs {LEAST_HELD}."
        )
    if dataset.target.labels and (np.bincount(dataset.y[held]) >= 3).sum() < 2:
        return f"The {len(held)} new rows have too few of a second class for a comparison."
    if len(held) > len(dataset.y) - LEAST_HELD:
        return "All rows are of one moment, so none is left to train on."
    return None


class Ruling(NamedTuple):
    promoted: bool
    reason: str
    gain: Estimate


@dataclass(frozen=True)
class Bout:
    """The champion's predictions for the judging rows, ready to be compared."""

    judge: Judge
    champion: Score

    @classmethod
    def of(cls, met: Encounter, dataset: Dataset, test: Rows, metric: Metric) -> "Bout":
        predicted = met.scores(dataset.source_rows[dataset.sealed])
        old, new = met.model.target.labels, dataset.target.labels
        labels = met.model.ensemble.decision.rule.labels(predicted)
        if old != new:
            # Classes may have come or gone since.
            places = np.array([new.index(label) if label in new else -1 for label in old])
            wider = np.full((len(predicted), len(new)), 1e-6)
            wider[:, places[places >= 0]] += predicted[:, places >= 0]
            predicted = wider / wider.sum(axis=1, keepdims=True)
            labels = np.where(places[labels] >= 0, places[labels], predicted.argmax(axis=1))
        judge = Judge(metric, test.y, test.weight, blocks(test.layout, 20, seed=0))
        return cls(judge, judge.score(predicted, labels))

    def rule(self, predicted: np.ndarray, labels: np.ndarray, is_new_recipe: bool, past: Summary) -> Ruling:
        judge, y = self.judge, self.judge.y
        if _is_scrambled(y, predicted, past):
            raise BrokenDeliveryError(
                f"Even a model fitted afresh does no better than chance on {len(y):,} new rows. "
                "Are their labels shuffled?"
            )
        gain = judge.gain(self.champion, judge.score(predicted, labels))
        figures = [number(value, signed=True) for value in gain]
        measured = (
            f"a gain of {figures[0]} in {judge.metric.name} ({figures[1]} to {figures[2]}) on {len(y):,} "
            "rows that neither had seen"
        )
        if past.beats_baseline and signal(y, predicted) * len(y) ** 0.5 < 2:
            return Ruling(False, f"The {len(y):,} new rows are too few to show that the challenger beats chance.", gain)
        if is_new_recipe:
            return Ruling(
                gain.low > 0, f"A new recipe {'won' if gain.low > 0 else 'did not win'}, with {measured}.", gain
            )
        level = gain.high >= 0 and gain.value >= -_TOLERANCE * abs(self.champion.loss)
        return Ruling(
            level,
            f"The champion's recipe on fresher data was {'no worse' if level else 'worse'}, with {measured}.",
            gain,
        )
