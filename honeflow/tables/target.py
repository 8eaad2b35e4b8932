"""The column to predict: its task, its labels in their own spelling, and which rows have a usable value."""

from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ..errors import InputError, did_you_mean
from . import numerals
from .cells import BLANKS, NO_VALUE, Distinct, plain, truth
from .columns import Levels, blanked, infer, spellings
from .limits import MOST_CLASSES
from .settings import DataSettings, Task

UNKNOWN = -2
"""The code of a label that training never saw. A blank has -1."""
_NO_LABEL = BLANKS | {"inf", "-inf"}


class Target(BaseModel, frozen=True):
    name: str
    task: Task
    labels: list[str] = []
    """With the positive class second; empty for a regression."""
    spelling: Literal["text", "int", "bool"] = "text"
    unit: str = ""
    placeholders: tuple[str, ...] = ()

    @cached_property
    def _values(self) -> np.ndarray:
        if self.spelling == "bool":
            return np.array([label == "True" for label in self.labels])
        return np.array(self.labels, dtype=np.int64 if self.spelling == "int" else object)

    def decode(self, y: np.ndarray) -> np.ndarray:
        return self._values[y] if self.labels else y

    def encode(self, raw: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """The numbers or class codes, and which rows have one."""
        raw = blanked(raw, self.placeholders)
        if not self.labels:
            y = numerals.numbers(raw, unit=self.unit)[0]
            return y, np.isfinite(y)
        distinct, levels = Distinct.of(raw), Levels(self.labels)
        blanks = _NO_LABEL | (NO_VALUE if self.spelling != "text" else set())
        codes = [
            -1 if text.lower() in blanks else code if (code := levels.find(text)) >= 0 else UNKNOWN
            for text in distinct.texts
        ]
        y = distinct.spread(codes, np.int64)
        return y, y >= 0


def read_target(raw: pd.Series, settings: DataSettings) -> Target:
    placeholders = settings.placeholders.get(settings.target, ())
    return _task(blanked(raw, placeholders), settings).model_copy(update={"placeholders": placeholders})


def _task(raw: pd.Series, settings: DataSettings) -> Target:
    name = settings.target
    column = infer(name, raw, settings)
    if column.kind == "date" and settings.task in (None, "regression"):
        raise InputError(f'The target "{name}" holds dates. Predict a number, such as the days until then.')
    if column.kind == "number" or settings.task == "regression":
        values, unread = numerals.numbers(raw, unit=column.unit)
        if unread.mean() > 0.1 and settings.task == "regression":
            raise InputError(
                f'The target "{name}" holds words, such as "{raw[unread].iloc[0]}", so it is no regression.'
            )
        values = values[np.isfinite(values)]
        if settings.task == "regression" or (settings.task is None and _is_quantity(values)):
            _require_variety(name, [f"{level:g}" for level in np.unique(values)[:2]])
            return Target(name=name, task="regression", unit=column.unit)
    distinct = Distinct.of(raw)
    labels = spellings(distinct, _NO_LABEL)
    numeric = [label for label in labels if not np.isnan(numerals.number(label))]
    if len(numeric) > 1 and all(label.lower() in NO_VALUE for label in set(labels) - set(numeric)):
        labels = sorted(numeric, key=numerals.number)
    return _classes(name, labels, distinct, settings)


def _is_quantity(values: np.ndarray) -> bool:
    """Classes are few and whole. A count starts at 0 and tails off, where ten digits or five grades do not."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) <= 2:
        return False
    tails_off = levels[0] == 0 and len(levels) > 4 and counts[-1] < 0.1 * counts.max()
    return bool(len(levels) > min(10, len(values) / 4) or (levels % 1).any() or tails_off)


def _require_variety(name: str, values: list[str]) -> None:
    if len(values) < 2:
        holds = f'only one value, "{values[0]}"' if values else "no values"
        raise InputError(f'The target "{name}" has {holds}, so there is nothing to learn.')


def _classes(name: str, labels: list[str], distinct: Distinct, settings: DataSettings) -> Target:
    _require_variety(name, labels)
    if len(labels) > min(MOST_CLASSES, max(len(distinct.codes) / 2, 2)):
        raise InputError(
            f'The target "{name}" has {len(labels):,} classes in {len(distinct.codes):,} rows. The limit is '
            f"{MOST_CLASSES}, with two rows a class on average. Merge rare classes, "
            "or use --task regression for numbers."
        )
    if len(labels) > 2 and (settings.task == "binary" or settings.positive):
        raise InputError(f'A binary task has two labels, and "{name}" has {len(labels)}: {", ".join(labels[:8])}.')
    if len(labels) == 2 and _positive(labels, distinct, settings) == 0:
        labels = labels[::-1]
    whole = all(
        label.removeprefix("-").isdecimal() and len(label) < 16 and str(int(label)) == label for label in labels
    )
    spelling = "bool" if set(labels) == {"True", "False"} else "int" if whole else "text"
    return Target(name=name, task="binary" if len(labels) == 2 else "multiclass", labels=labels, spelling=spelling)


def _positive(labels: list[str], distinct: Distinct, settings: DataSettings) -> int:
    levels = Levels(labels)
    if settings.positive is not None:
        if (place := levels.find(settings.positive)) < 0:
            raise InputError(
                f'"{settings.target}" has no label "{settings.positive}". {did_you_mean(settings.positive, labels)}'
            )
        return place
    meanings = [truth(plain(label)) for label in labels]
    if "true" in meanings and {*meanings} <= {"true", "false", "-1"}:
        return meanings.index("true")
    codes = np.array([levels.find(text) for text in distinct.texts])
    return int(distinct.counts[codes == 1].sum() <= distinct.counts[codes == 0].sum())
