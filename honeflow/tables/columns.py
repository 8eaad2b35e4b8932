"""What a column holds: decided once from the training table, and replayed on every later one."""

import unicodedata
from collections import Counter
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

from . import dates, numerals
from .cells import BLANKS, NO_VALUE, Distinct, plain, sample, truth
from .settings import DataSettings, DateOrder, Kind, Mark

_NEARLY_ALL = 0.9
_LOST_TO_PANDAS = ("NA", "None", "N/A", "n/a")


class Parsed(NamedTuple):
    values: Any
    unread: np.ndarray | None = None
    """The rows that hold neither a blank nor a value of the column's kind."""


def _folded(text: str) -> str:
    return " ".join(plain(unicodedata.normalize("NFKC", text)).casefold().split())


def _loose(text: str) -> str:
    folded = _folded(text)
    return truth(folded.lstrip("0") or "0" if folded.isdigit() else folded)


def spellings(distinct: Distinct, blanks: frozenset[str] = BLANKS) -> list[str]:
    """Each category in its commonest spelling. In codes of one or two letters, case tells them apart."""
    counts: Counter[str] = Counter()
    for text, count in zip(distinct.texts, distinct.counts.tolist(), strict=True):
        if text.lower() not in blanks:
            counts[text] += count
    codes = all(len(text) <= 2 for text in counts) and len({text.lower() for text in counts}) > 2
    chosen: dict[str, str] = {}
    for text, _ in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        chosen.setdefault(text if codes else _folded(text), text)
    return sorted(chosen.values())


def blanked(raw: pd.Series, placeholders: tuple[str, ...]) -> pd.Series:
    if not placeholders:
        return raw
    distinct = Distinct.of(raw)
    return raw.mask(distinct.spread([plain(text) in placeholders for text in distinct.texts], bool))


class Levels:
    """Finds a text among known categories: as it is, or else whatever its case, spacing and leading zeros."""

    def __init__(self, levels: list[str]) -> None:
        self._levels = levels
        self._exact = {level: i for i, level in enumerate(levels)}

    @cached_property
    def _near(self) -> list[dict[str, int]]:
        return [{key(level): i for i, level in enumerate(self._levels)} for key in (_folded, _loose)]

    def find(self, text: str) -> int:
        if text in self._exact:
            return self._exact[text]
        return self._near[0].get(_folded(text), self._near[1].get(_loose(text), -1))


class Column(BaseModel, frozen=True):
    name: str
    kind: Kind
    levels: list[str] = []
    blank_as: str | None = None
    """The category, such as NA, that a blank must once have been, since training had no blanks."""
    order: DateOrder | None = None
    unit: str = ""
    placeholders: tuple[str, ...] = ()
    unread: float = 0.0
    """The share of the training values that did not parse."""

    @cached_property
    def _known(self) -> tuple[Levels, pd.CategoricalDtype]:
        return Levels(self.levels), pd.CategoricalDtype(pd.Index(self.levels, dtype=object))

    def parse(self, raw: pd.Series, mark: Mark = ".") -> Parsed:
        if self.kind == "number":
            values, unread = numerals.numbers(raw, mark, self.unit)
            void = np.isinf(values)
            for text in self.placeholders:
                void |= values == numerals.number(text)
            return Parsed(np.where(void, np.nan, values) if void.any() else values, unread)
        raw = blanked(raw, self.placeholders)
        if self.kind == "date":
            return Parsed(*dates.dates(self.name, raw, self.order))
        distinct = Distinct.of(raw)
        if self.kind == "text":
            return Parsed(distinct.spread(["" if text.lower() in BLANKS else text for text in distinct.texts], object))
        levels, dtype = self._known
        codes = distinct.spread([levels.find(text or self.blank_as or "") for text in distinct.texts], np.int32)
        return Parsed(pd.Categorical.from_codes(codes, dtype=dtype, validate=False))  # pyright: ignore


def infer(name: str, raw: pd.Series, settings: DataSettings, *, is_time: bool = False) -> Column:
    column = glance(name, raw, settings, is_time=is_time)
    if column.kind == "date" and raw.dtype.kind != "M":
        texts = Distinct.of(raw).texts if dates.plain_iso(raw) is None else []
        return column.model_copy(update={"order": dates.order_of(name, texts, settings.date_order)})
    if column.kind == "category":
        distinct = Distinct.of(raw)
        levels = [level for level in spellings(distinct) if plain(level) not in column.placeholders]
        blank_as = None if "" in distinct.texts else next((text for text in _LOST_TO_PANDAS if text in levels), None)
        return column.model_copy(update={"levels": levels, "blank_as": blank_as})
    return column


def glance(name: str, raw: pd.Series, settings: DataSettings, *, is_time: bool = False) -> Column:
    """What a sample tells: the kind and the unit."""
    placeholders, stated, rows = settings.placeholders.get(name, ()), settings.types.get(name), sample(raw, 1000)
    if not (placeholders or stated or is_time or dates.is_named_as_date(name)) and numerals.are_plain(rows):
        return Column(name=name, kind="number")
    some = Distinct.of(rows)
    if not any(some.texts):
        some = Distinct.of(sample(raw[raw.notna() & (raw != "")], 1000))
    present = Counter[str]()
    for text, count in zip(some.texts, some.counts.tolist(), strict=True):
        if text.lower() not in NO_VALUE and plain(text) not in placeholders:
            present[text] += count
    unit = _shared_unit(present)
    # A time column that is no input must still be read.
    kind = stated if stated and not (is_time and stated == "ignored") else _kind(name, raw, present, unit, is_time)
    return Column(name=name, kind=kind, placeholders=placeholders, unit=unit if kind == "number" else "")


def _shared_unit(present: Counter[str]) -> str:
    first = numerals.unit_of(next(iter(present), "")) or ""
    return first if first and all(numerals.unit_of(text) == first for text in present) else ""


def _kind(name: str, raw: pd.Series, present: Counter[str], unit: str, is_time: bool) -> Kind:
    if raw.dtype.kind == "M":
        return "date"
    if raw.dtype.kind == "b" or isinstance(raw.dtype, pd.CategoricalDtype) or not present:
        return "category"
    total, some, dated = present.total(), dict(present.most_common(200)), is_time or dates.is_named_as_date(name)
    as_dates = [text for text in some if dates.looks_like_date(text, dated) or dates.is_counted_date(name, text)]
    if sum(some[text] for text in as_dates) >= _NEARLY_ALL * sum(some.values()):
        return "date"
    numeric = [text for text in present if unit or not np.isnan(numerals.number(text))]
    share, words = sum(present[text] for text in numeric) / total, len(present) - len(numeric)
    if not any(map(numerals.is_code, numeric)) and (
        share == 1 or (share >= _NEARLY_ALL and len(numeric) > 10) or (share >= 0.5 and len(numeric) > 20 >= 4 * words)
    ):
        return "number"
    length = sum(len(text.split()) * count for text, count in present.items()) / total
    spaceless = sum(len(text) for text in present if not text.isascii()) / len(present) > 20
    varied = len(present) > min(0.3 * total, 100) and len(present) > 15
    return (
        "text"
        if varied and (length >= 3.5 or spaceless or (length >= 2.5 and len(present) > 0.5 * total))
        else "category"
    )
