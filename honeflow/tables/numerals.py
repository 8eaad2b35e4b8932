"""Numbers as people write them: $1,200.50, 1.200,50, 12%, (30) and 5 kg."""

import re
import unicodedata
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .cells import NO_VALUE, Distinct, sample, without_blanks
from .settings import Mark

_CURRENCY = r"(?:[$€£¥₹₩₽₺₪]|US\$|R\$|USD|EUR|GBP|CHF)"
_DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])? ?{_CURRENCY}? ?(?P<inner>[-(])?(?P<digits>[\d.,](?:[\d.,' ]*\d)?(?:[eE][-+]?\d+)?)"
    rf" ?{_CURRENCY}?(?P<percent>%)?(?P<close>[-)])?"
)
_FORMS = {
    ".": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+|(?:[ ']\d{3})+))(?:\.\d*)?(?:[eE][-+]?\d+)?"),
    ",": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[. ']\d{3})+)(?:,\d+)?(?:[eE][-+]?\d+)?"),
}
_UNIT = re.compile(r"(.*\d) ?([^\W\d_][^\d\s]{0,7}|°\w?)")
_CODE = re.compile(r"(?:0\d+|\d{16,})")


def number(text: str, mark: Mark = ".") -> float:
    """NaN unless the text is a number. `mark` decides only where the text itself does not."""
    if "_" not in text and (mark == "." or "." not in text):
        with suppress(ValueError):
            return float(text)
    dressed = _DRESSED.fullmatch(unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'"))
    if dressed is None or ("(" in text) != (")" in text):
        return np.nan
    for point in (mark, "," if mark == "." else "."):
        if _FORMS[point].fullmatch(digits := dressed["digits"]) and digits != point:
            bare = re.sub(rf"[^\deE+{point}-]", "", digits).replace(",", ".")
            negative = dressed["sign"] == "-" or dressed["inner"] or dressed["close"]
            return (-1 if negative else 1) * float(bare) / (100 if dressed["percent"] else 1)
    return np.nan


def unit_of(text: str) -> str | None:
    return found[2] if (found := _UNIT.fullmatch(text)) and not np.isnan(number(found[1])) else None


def is_code(text: str) -> bool:
    """Digits that a number would lose."""
    return bool(_CODE.fullmatch(text))


def are_plain(column: pd.Series) -> bool:
    """Whether it holds numbers as a program writes them, and no codes. This looks at no value on its own."""
    if isinstance(column.dtype, pd.StringDtype):
        values = _cast(column)
        return values is not None and not (np.isnan(values).all() or column.str.fullmatch(_CODE.pattern).any())
    return column.dtype.kind in "fiu" and np.fmax.reduce(np.abs(numbers(column)[0]), initial=np.nan) < 1e15


def _cast(texts: pd.Series) -> np.ndarray | None:
    try:
        return np.asarray(pc.cast(without_blanks(texts), pa.float64()))
    except pa.ArrowInvalid:
        return None


def numbers(column: pd.Series, mark: Mark = ".", unit: str = "") -> tuple[np.ndarray, np.ndarray]:
    """The column's numbers, and which rows hold something that is neither a number nor a blank."""
    nothing = np.zeros(len(column), dtype=bool)
    if column.dtype.kind in "fiub":
        return column.to_numpy(dtype=float, na_value=np.nan), nothing
    if len(column) > 100 and isinstance(column.dtype, pd.StringDtype) and (cast := _cast(column)) is not None:
        return cast, nothing
    distinct = Distinct.of(column)
    values = [number(text.removesuffix(unit).strip(), mark if "," in text else ".") for text in distinct.texts]
    unread = [
        value != value and text.lower() not in NO_VALUE for value, text in zip(values, distinct.texts, strict=True)
    ]
    return distinct.spread(values, float), distinct.spread(unread, bool)


def _digits(column: pd.Series) -> list[str]:
    """Some of the column's values without their signs, or none unless it is a column of numbers."""
    if not isinstance(column.dtype, pd.StringDtype):
        return []
    texts = [text for text in Distinct.of(sample(column, 300)).texts if text.lower() not in NO_VALUE]
    found = [_DRESSED.search(text) for text in texts if not np.isnan(number(text)) or unit_of(text)]
    return [match["digits"] for match in found if match] if len(found) >= 0.8 * len(texts) else []


def _with_commas(frame: pd.DataFrame) -> list[str]:
    texts = (name for name, dtype in frame.dtypes.items() if isinstance(dtype, pd.StringDtype))
    return [str(name) for name in texts if frame[name].str.contains(",", regex=False).any()]


def _shown_mark(digits: list[str]) -> Mark | None:
    dots, commas = (sum(bool(_FORMS[mark].fullmatch(text)) for text in digits) for mark in ".,")
    return None if dots == commas else "." if dots > commas else ","


def decimal_mark(frame: pd.DataFrame, expect_commas: bool) -> tuple[Mark | None, tuple[str, str] | None]:
    """The mark that the numbers show; or else a column and a value that could be read either way."""
    commas = _with_commas(frame)
    if not commas and not expect_commas:
        return None, None
    digits = {str(name): _digits(column) for name, column in frame.items()}
    shown = [_shown_mark(texts) for texts in digits.values()]
    if "." in shown or "," in shown:
        return "," if shown.count(",") > shown.count(".") else ".", None
    return None, next(((name, text) for name in commas for text in digits[name] if "," in text), None)


def restated(frame: pd.DataFrame, mark: Mark) -> pd.DataFrame:
    """With a point for the decimal mark and no thousands marks, so that tables of either habit can meet."""
    changed = {}
    for name in frame.columns if mark == "," else _with_commas(frame):
        if digits := _digits(frame[name]):
            own = _shown_mark(digits) or mark
            group, column = r"\." if own == "," else ",", frame[name]
            grouped = column.str.contains(
                rf"(?:^|[^\d.,])\d{{1,3}}(?:{group}\d{{2,3}})*{group}\d{{3}}(?:$|\D)", na=False
            )
            column = column.mask(grouped, column.str.replace(rf"{group}(\d)", r"\1", regex=True))
            changed[name] = column.str.replace(",", ".", regex=False) if own == "," else column
    return frame.assign(**changed)
