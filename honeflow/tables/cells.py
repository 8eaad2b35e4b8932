"""Single values as text, whatever file or frame they came from."""

import datetime
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import InputError, did_you_mean

_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
BLANKS = frozenset(("", "?", "null", "nan", "nat", "<na>", "\\n", *_ERRORS))
"""In lower case. These are blank in any column."""
NO_VALUE = BLANKS | {"na", "n/a", "n.a.", "none", "nil", "-", "--", "–", "—", ".", "missing", "unknown"}
"""These are blank among numbers or dates, and real among categories."""
_SPELLED_BLANK = sorted({spell(text) for text in NO_VALUE for spell in (str.lower, str.upper, str.title)})
_WHOLE = re.compile(r"(-?\d+)\.0*")
_TRUTHS = {"yes": "true", "y": "true", "t": "true", "on": "true", "1": "true"}
_TRUTHS |= {"no": "false", "n": "false", "f": "false", "off": "false", "0": "false"}


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, float | np.floating | Decimal):
        return "" if value != value else plain(str(value))
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)


def plain(text: str) -> str:
    """1.0 as 1, since a column of whole numbers gains the point as soon as it has a blank."""
    return whole[1] if "." in text and (whole := _WHOLE.fullmatch(text)) else text


def truth(text: str) -> str:
    """One spelling for the many of yes and no, and lower case for anything else."""
    return _TRUTHS.get(text.casefold(), text.casefold())


class Distinct(NamedTuple):
    """A column as its distinct values, so that each is parsed once."""

    codes: np.ndarray
    texts: list[str]

    @classmethod
    def of(cls, column: pd.Series) -> "Distinct":
        if len(column) < 20:
            return cls(np.arange(len(column)), [as_text(value) for value in column.tolist()])
        if column.dtype == object:
            column = column.map(as_text)
        codes, values = pd.factorize(column, use_na_sentinel=False)
        return cls(codes, [as_text(value) for value in values.tolist()])

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.texts))

    def spread(self, values: Any, dtype: Any = None) -> np.ndarray:
        """From one value for each distinct text to one for each row."""
        return np.asarray(values, dtype=dtype)[self.codes]


def without_blanks(texts: pd.Series) -> pa.Array:
    """With null for whatever is blank among numbers and dates, so that Arrow can cast the rest in one call."""
    return pa.array(texts.mask(texts.isin(_SPELLED_BLANK)))


def key_hashes(column: pd.Series) -> np.ndarray:
    """Equal for values that name the same thing, and 0 for a blank."""
    distinct = Distinct.of(column)
    texts = np.array([plain(text) for text in distinct.texts], dtype=object)
    blank = np.array([text.lower() in BLANKS for text in distinct.texts], dtype=bool)
    return distinct.spread(np.where(blank, np.uint64(0), pd.util.hash_array(texts, categorize=False)))


def combined(hashes: Iterable[np.ndarray], size: int) -> np.ndarray:
    result = np.zeros(size, dtype=np.uint64)
    for part in hashes:
        result = pd.util.hash_array(result * np.uint64(31) + part.astype(np.uint64, copy=False))
    return result


def sample(column: pd.Series, size: int = 5000) -> pd.Series:
    """Rows from all over the column, at a stride that no cycle in the data is likely to share."""
    if len(column) <= size:
        return column
    return column.iloc[np.unique(np.arange(size, dtype=np.int64) * 2_654_435_761 % len(column))]


def require_columns(wanted: Iterable[str | None], columns: Iterable[Any], table: str) -> None:
    known = dict.fromkeys(map(str, columns))
    for name in wanted:
        if name is not None and name not in known:
            raise InputError(f'{table} has no column "{name}". {did_you_mean(name, known)}')


def loosely(name: str) -> str:
    return re.sub(r"[\s_]+", "_", name.strip().casefold())


def aligned(frame: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """With those columns renamed that differ from one of the names only in case or spacing."""
    names = list(names)
    missing = {loosely(name): name for name in set(names).difference(frame.columns)}
    if not missing:
        return frame
    spare = [column for column in frame.columns.difference(names, sort=False) if loosely(str(column)) in missing]
    return frame.rename(columns={c: missing.pop(key) for c in spare if (key := loosely(str(c))) in missing})
