"""From rows of text cells, as a CSV file or a sheet has them, to tables: finds the header and leaves out the trim."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from .cells import NO_VALUE
from .limits import check_width
from .numerals import number

Row = list[str]
CELLS_AT_A_TIME = 1_000_000
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum):?")


def _filled(row: Row) -> list[str]:
    return [text for cell in row if (text := cell.strip())]


def _is_number(text: str) -> bool:
    return not np.isnan(number(text.strip("' ")))


def _header_row(top: Sequence[Row]) -> int:
    """The first row that is about as full as the table, and not set apart from it as a title is."""
    counts = [len(_filled(row)) for row in top]
    widest = max(counts)
    for i, count in enumerate(counts):
        apart = count < widest and (0 in counts[i + 1 : i + 6] or count <= 2) and widest in counts[i + 1 :]
        if count == widest or (count > widest / 2 and not (apart and _is_all_words(top[counts.index(widest)]))):
            return i
    return 0


def _is_all_words(row: Row) -> bool:
    return not any(map(_is_number, _filled(row)))


def _is_units(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row holds short words where the rows below it hold numbers, and nothing that they hold."""
    if len(below) < 3 or not _is_all_words(row):
        return False
    cells = [(cell.strip(), [other[i].strip() for other in below if i < len(other)]) for i, cell in enumerate(row)]
    cells = [(cell, column) for cell, column in cells if cell.lower() not in NO_VALUE]
    units = [cell for cell, column in cells if column and all(map(_is_number, column))]
    plausible = len(set(units)) > 1 or (len(units) == len(cells) > 1) or any(unit[0] in "([" for unit in units)
    return plausible and not any(cell in column or cell[0].isdigit() for cell, column in cells)


def _names(name: str, row: Row, stated: bool | None) -> list[str]:
    cells = _filled(row)
    if stated is None and len(cells) > 1 and all(map(_is_number, cells)) and not _counts_up(cells):
        raise InputError(
            f"{name} starts with numbers ({', '.join(cells[:3])}, ...) where the names of the columns should be. "
            "If it has no header, pass --no-header (`header: false`); if those are the names, --header."
        )
    return [" ".join(cell.split()) for cell in row]


def _counts_up(cells: list[str]) -> bool:
    return len(cells) > 2 and all(cell.isdecimal() for cell in cells) and set(np.diff([*map(int, cells)])) == {1}


def require_distinct(name: str, columns: Sequence[str]) -> None:
    check_width(name, len(columns))
    if repeated := [column for column, count in Counter(columns).items() if column and count > 1]:
        raise InputError(f'{name} has more than one column named "{repeated[0]}". Rename or remove one.')


def frames(name: str, rows: Iterator[Row], header: bool | None) -> Iterator[pd.DataFrame]:
    """At least one table of text, and more for a long file."""
    top = list(islice(rows, 60))
    if not any(map(_filled, top)):
        raise InputError(f"{name} is empty.")
    check_width(name, max(map(len, top)))
    if header is False:
        width = 1 + max(i for row in top for i, cell in enumerate(row) if cell.strip())
        start, heading, names = 0, [], [str(i) for i in range(width)]
    else:
        start = _header_row(top) + 1
        heading, names = top[start - 1], _names(name, top[start - 1], header)
        start += start < len(top) and _is_units(top[start], [row for row in top[start + 1 :] if _filled(row)][:10])
    require_distinct(name, names)
    # A nameless column counts if it holds something, as the index of a saved data frame does.
    used = [i for i, text in enumerate(names) if text or any(i < len(row) and row[i].strip() for row in top[start:])]
    columns = {names[i] or f"Unnamed: {i}": i for i in used}
    body = _records(name, chain(top[start:], rows), heading, used[-1] + 1, start)
    size = rows_at_a_time(CELLS_AT_A_TIME, len(names))
    while True:
        batch = list(islice(body, size))
        lists = pa.array(batch, pa.list_(pa.large_string()))
        texts = {column: pc.utf8_trim_whitespace(pc.list_element(lists, i)) for column, i in columns.items()}  # pyright: ignore
        yield pa.table(texts).to_pandas(use_threads=False)
        if len(batch) < size:
            return


def rows_at_a_time(cells: int, columns: int) -> int:
    """A row of few columns may still be long, or have many classes to predict."""
    return min(max(cells // max(columns, 1), 100), 100_000)


def _records(name: str, rows: Iterator[Row], heading: Row, width: int, skipped: int) -> Iterator[Row]:
    """The rows of data, without empty ones, rules of dashes, repeated headers and a total at the foot."""
    last, labels = None, set()
    for line, row in enumerate(rows, skipped + 1):
        if (not (row and row[0].strip("- ")) and not "".join(row).replace("-", "").strip()) or row == heading:
            continue
        if len(row) != width and (len(row) < width or _filled(row[width:])):
            cause = "is the file cut short?" if len(row) < width else "is there a separator in a value without quotes?"
            raise InputError(
                f'{name}, row {line}, has {len(row)} values for {width} columns; {cause} It begins "{row[0][:40]}".'
            )
        if last is not None:
            yield last
            if len(labels) < 100:
                labels.add(last[0])
        last = row
    if last is not None and not (_is_total(last) and (not last[0] or last[0] not in labels)):
        yield last


def _is_total(row: Row) -> bool:
    first, *rest = _filled(row)
    return bool(_TOTAL.fullmatch(first)) and all(map(_is_number, rest))
