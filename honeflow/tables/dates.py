"""Dates in any common spelling. Times with a zone become UTC."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import InputError
from .cells import NO_VALUE, Distinct, plain, without_blanks
from .settings import DateOrder

_FIELDS = re.compile(r"(\d{1,4})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d{1,2})(?:[T ,]+(\d{1,2}(?:[:.]?\d\d).*))?")
_COMPACT = re.compile(r"(\d\d|(?:19|20)\d\d)()(0[1-9]|1[0-2])([0-3]\d)(?:[T ](\d\d:?\d\d.*))?")
_MONTH = re.compile(r"(?:19|20)\d\d-(?:0[1-9]|1[0-2])")
_MONTH_NAMES = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_WORDED = re.compile(
    rf"(?i)(?:[a-z]{{3,9}},? )?(?:\d\d?(?:st|nd|rd|th)?[-. ]*(?:{_MONTH_NAMES})[a-z]*|"
    rf"(?:{_MONTH_NAMES})[a-z]*(?:\.? \d\d?(?:st|nd|rd|th)?|(?=[- ]\d{{4}}$)))[-., ]*(\d{{4}}|\d\d)(?:\D.{{0,30}})?"
)
_NAMED = re.compile(r"(?i:date|time|stamp|datum)|(?:^|_)(?i:day|dt)$|_(?:at|on)$")
_COUNTED = re.compile(r"(?P<days>[2-6]\d{4}(?:\.\d+)?)|(?P<seconds>1\d{9}(?:\.\d+)?)|(?P<milliseconds>1\d{12})")
"""A spreadsheet's days since 1900, or Unix time."""
_SURELY_NAMED = re.compile(r"(?i)(?:^|[\W_])(?:date|datetime|timestamp)(?:$|[\W_])|_at$")
_ZONES = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2}
UNIT = "datetime64[us]"


def is_named_as_date(name: str) -> bool:
    return bool(_NAMED.search(name) or _SURELY_NAMED.search(name))


def is_counted_date(name: str, text: str) -> bool:
    return bool(_SURELY_NAMED.search(name) and _COUNTED.fullmatch(text))


def is_moment_in_digits(text: str) -> bool:
    """20240131 or Unix time, which few other numbers resemble."""
    return bool(re.fullmatch(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d|1\d{9}(?:\.\d+)?|1\d{12}", text))


def looks_like_date(text: str, compact: bool) -> bool:
    """With `compact`, bare digits such as 930705 count too."""
    if fields := _FIELDS.fullmatch(text):
        return (
            len(fields[1]) == 4 or len(fields[4]) == 4 or (len(fields[4]) == 2 and (fields[2] != "." or len(text) > 7))
        )
    if _COMPACT.fullmatch(text):
        return compact or not text.isdigit()
    return bool(_MONTH.fullmatch(text) or _WORDED.fullmatch(text))


def _may_be_date(fields: re.Match[str]) -> bool:
    """Whether its order is open, and some order makes a date of it, as none does of 99/99/9999."""
    first, second, third = (int(fields[i]) for i in (1, 3, 4))
    year_last = min(first, second) <= 12 and 1 <= first <= 31 and 1 <= second <= 31
    return len(fields[1]) < 4 and (year_last or (1 <= second <= 12 and 1 <= third <= 31))


def shown_order(texts: Sequence[str]) -> DateOrder | None:
    """The order that the dates themselves show, if they do."""
    found = [match for text in texts if (match := _FIELDS.fullmatch(text)) and _may_be_date(match)]
    if not found:
        return None
    first, second, third = np.array([[int(match[i]) for i in (1, 3, 4)] for match in found]).T
    if (first > 31).any():
        return "ymd"
    if (second > 12).sum() != (first > 12).sum():
        if (second > 12).sum() > (first > 12).sum():
            return "mdy"
        # In 15/09/20 either end may be the day. Days fill 1 to 31 where years keep to a range.
        return "ymd" if third.max() <= 31 and len(set(third)) > max(len(set(first)), 24) else "dmy"
    return "dmy" if all(match[2] == "." for match in found) else None


def order_of(name: str, texts: Sequence[str], stated: DateOrder | None) -> DateOrder | None:
    order = shown_order(texts)
    if stated and not (order and stated != "ymd" and order != "ymd"):
        return stated
    unclear = (m[0] for text in texts if (m := _FIELDS.fullmatch(text)) and _may_be_date(m) and int(m[1]) != int(m[3]))
    if order is None and (example := next(unclear, None)):
        raise InputError(
            f'The dates in "{name}", such as {example}, could be day first or month first. '
            "Say which with --date-order dmy or --date-order mdy (`date_order` in the configuration)."
        )
    return order


def _iso(text: str, order: DateOrder | None) -> str | None:
    text = re.sub(
        r" ?\b([A-Z]{3,4})$", lambda zone: f"{_ZONES[zone[1]]:+03}:00" if zone[1] in _ZONES else zone[0], text
    )
    if counted := _COUNTED.fullmatch(text):
        start = datetime(1899, 12, 30) if counted["days"] else datetime(1970, 1, 1)
        seconds = timedelta(**{str(counted.lastgroup): float(text)}).total_seconds()
        return str(start + timedelta(seconds=round(seconds)))
    compact = _COMPACT.fullmatch(plain(text))
    if (fields := compact or _FIELDS.fullmatch(text)) is None:
        if (
            (worded := _WORDED.fullmatch(text))
            and not text[worded.start(1) - 1].isdigit()
            and text[worded.end(1) :][:1] != ":"
        ):
            return text[: worded.start(1)] + _in_full(worded[1]) + text[worded.end(1) :]
        return text if worded or _MONTH.fullmatch(text) else None
    first, second, third, clock = fields[1], fields[3], fields[4], fields[5]
    if compact or len(first) == 4 or (order == "ymd" and len(third) < 4):
        year, month, day = first, second, third
    else:
        day_first = int(first) > 12 or (int(second) <= 12 and (order == "dmy" or fields[2] == "."))
        year, month, day = (third, second, first) if day_first else (third, first, second)
    return f"{_in_full(year)}-{month:0>2}-{day:0>2} {clock or ''}".rstrip()


def _in_full(year: str) -> str:
    return year if len(year) == 4 else f"{19 if int(year) >= 50 else 20}{year:0>2}"


def _utc(values: pd.Series) -> np.ndarray:
    return (values.dt.tz_convert(None) if values.dt.tz else values).to_numpy(dtype=UNIT)


def plain_iso(column: pd.Series) -> np.ndarray | None:
    """The moments of a long column that holds nothing but ISO dates, all with a zone or all without."""
    for zone in (None, "UTC") if len(column) > 100 and isinstance(column.dtype, pd.StringDtype) else ():
        with suppress(pa.ArrowInvalid):
            return np.asarray(without_blanks(column).cast(pa.timestamp("us", zone)))
    return None


def dates(name: str, column: pd.Series, order: DateOrder | None) -> tuple[np.ndarray, np.ndarray]:
    """The column's moments, and which rows hold something that is neither a date nor a blank."""
    if column.dtype.kind == "M":
        return _utc(column), np.zeros(len(column), dtype=bool)
    if (values := plain_iso(column)) is not None:
        return values, np.zeros(len(column), dtype=bool)
    distinct = Distinct.of(column)
    # A file that plainly has the other order is read as it is written.
    order = order_of(name, distinct.texts, order)
    texts = pd.Series([_iso(text, order) for text in distinct.texts], dtype=object)
    values = _utc(pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")).copy()
    if (rest := np.isnat(values) & texts.notna().to_numpy()).any():
        values[rest] = _utc(pd.to_datetime(texts[rest], format="mixed", utc=True, errors="coerce"))
    unread = np.isnat(values) & np.array([text.lower() not in NO_VALUE for text in distinct.texts], dtype=bool)
    return distinct.spread(values), distinct.spread(unread)


def as_days(values: np.ndarray) -> np.ndarray:
    """Dates as days since 1970, and numbers as they are."""
    return (values - np.datetime64("1970-01-01")) / np.timedelta64(1, "D") if values.dtype.kind == "M" else values
