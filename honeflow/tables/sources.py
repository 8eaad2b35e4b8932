"""Any supported source as a stream of tables, with their values as they were written."""

import bz2
import glob
import gzip
import json
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

import pandas as pd
import pyarrow as pa

from ..errors import InputError, did_you_mean
from . import databases, delimited, grid, numerals
from .cells import as_text
from .settings import NO_HABITS, Habits, Mark, Source, is_url, masked

_PACKED: dict[str, Callable] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


class Part(NamedTuple):
    """Some rows of a source."""

    written: pd.DataFrame
    decimal: Mark | None = None

    @property
    def frame(self) -> pd.DataFrame:
        return numerals.restated(self.written, self.decimal) if self.decimal else self.written


def title(location: str) -> str:
    return masked(location) if is_url(location) else Path(location).name


def locations(source: Source) -> list[str]:
    """With every glob expanded, and each file once."""
    found: list[str] = []
    for location in source.data:
        path = Path(location)
        if is_url(location) or path.is_file():
            found.append(location)
        elif path.is_dir():
            raise InputError(f'{location} is a folder. Name its files, as in "{path / "*.csv"}".')
        elif matches := sorted(glob.glob(location, recursive=True)):  # noqa: PTH207
            found += matches
        else:
            beside = [file.name for file in islice(path.parent.iterdir(), 1000)] if path.parent.is_dir() else []
            hint = did_you_mean(path.name, beside)
            raise InputError(f"There is no file {location}. {hint if hint.endswith('?') else ''}".strip())
    if not found:
        raise InputError("No data is named. Set `data` to a file, a glob or a database URL.")
    return list(dict.fromkeys(found))


def parts(location: str, source: Source, habits: Habits = NO_HABITS) -> Iterator[Part]:
    name = title(location)
    try:
        for part in _parts(location, source, habits):
            mixed = [column for column, dtype in part.written.dtypes.items() if dtype == "object"]
            for column in mixed:
                part.written[column] = part.written[column].map(as_text).astype("str")
            part.written.columns = [" ".join(str(column).split()) for column in part.written.columns]
            grid.require_distinct(name, list(part.written.columns))
            yield part
    except (UnicodeError, LookupError) as error:
        raise InputError(f"Cannot read {name} as text: {error}. If it is text, set `encoding`.") from None
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, pa.ArrowException) as error:
        raise InputError(f"Cannot read {name}: {error}. Is the file whole, and what its name says?") from None


def _parts(location: str, source: Source, habits: Habits) -> Iterator[Part]:
    if is_url(location):
        yield from map(Part, databases.frames(location, source.query))
        return
    path = Path(location)
    suffix, open_bytes = _unpacked(path)
    if suffix in (".parquet", ".pq"):
        yield from map(Part, _parquet(open_bytes))
    elif suffix in _WORKBOOKS:
        frames = grid.frames(path.name, _sheet(path, source.sheet, habits.sheet), source.header)
        yield from _marked(path.name, frames, source, habits.decimal or ".", commas=False)
    else:
        with delimited.text_of(open_bytes, source.encoding, habits.encoding) as text:
            if suffix in (".jsonl", ".ndjson", ".json"):
                yield from map(Part, _json(path.name, text))
            else:
                separator, rows = delimited.rows(path.name, text, source.separator, habits.separator)
                habit = "." if separator == "," else habits.decimal
                yield from _marked(path.name, grid.frames(path.name, rows, source.header), source, habit, habit == ",")


def _marked(
    name: str, frames: Iterator[pd.DataFrame], source: Source, habit: Mark | None, commas: bool
) -> Iterator[Part]:
    """With `commas`, 1.200 is a whole number even in a file that has no comma."""
    mark = source.decimal
    for frame in frames:
        if mark is None:
            mark, unclear = numerals.decimal_mark(frame, commas)
            if unclear and not habit:
                raise InputError(
                    f'{name}: in "{unclear[0]}", {unclear[1]} could have a decimal comma or a thousands comma. '
                    "Say which is the decimal mark with --decimal , or --decimal . (`decimal` in the configuration)."
                )
            mark = mark or (habit if unclear or commas else None)
        yield Part(frame, mark)


def _unpacked(path: Path) -> tuple[str, Callable[[], IO[bytes]]]:
    """The ending that says what the content is, and a way to open that content."""
    suffix = path.suffix.lower()
    if suffix in _PACKED:
        return Path(path.stem).suffix.lower(), lambda: _PACKED[suffix](path)
    if suffix != ".zip":
        return suffix, lambda: path.open("rb")
    archive = zipfile.ZipFile(path)
    members = [m for m in archive.namelist() if not m.endswith("/") and not Path(m).name.startswith(".")]
    if len(members) != 1:
        raise InputError(f"{path.name} holds {len(members)} files ({', '.join(members[:5])}). Unpack the one to read.")
    return Path(members[0]).suffix.lower(), lambda: archive.open(members[0])


def _parquet(open_bytes: Callable[[], IO[bytes]]) -> Iterator[pd.DataFrame]:
    from pyarrow.parquet import ParquetFile

    with open_bytes() as content:
        file = ParquetFile(content)
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        batches = file.iter_batches(grid.rows_at_a_time(4 * grid.CELLS_AT_A_TIME, len(names)), columns=names)
        for batch in batches if file.metadata.num_rows else [file.schema_arrow.empty_table().select(names)]:
            table = pa.table(batch)
            while any(pa.types.is_struct(field.type) for field in table.schema):
                table = table.flatten()
            frame = table.to_pandas(ignore_metadata=True, integer_object_nulls=True)
            yield frame.astype(dict.fromkeys(frame.select_dtypes("category").columns, object))


def _sheet(path: Path, name: str | None, habit: str | None) -> Iterator[grid.Row]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(path)
        if name and name not in book.sheet_names:
            raise InputError(f'{path.name} has no sheet "{name}". {did_you_mean(name, book.sheet_names)}')
        chosen = [own for own in book.sheet_names if own == (name or habit)] or book.sheet_names
        sheets = [book.get_sheet_by_name(own, load_merged_cells=False) for own in chosen]
    except CalamineError as error:
        raise InputError(f"Cannot read {path.name} as a workbook: {error}.") from None
    # A sheet of notes beside the table is a fraction of its size.
    largest = max(sheet.height * sheet.width for sheet in sheets)
    tables = [sheet for sheet in sheets if sheet.height * sheet.width >= largest / 4]
    if len(tables) > 1 and largest:
        raise InputError(
            f"{path.name} has tables on the sheets {', '.join(s.name for s in tables)}. Choose with --sheet."
        )
    return ([as_text(cell) for cell in row] for row in tables[0].to_python())


def _json(name: str, text: IO[str]) -> Iterator[pd.DataFrame]:
    def records() -> Iterator[dict]:
        for number, line in enumerate(text, 1):
            try:
                # Numbers stay text, so that long identifiers keep their digits.
                value = json.loads(
                    line + text.read() if line.lstrip()[:1] == "[" else line.strip() or "[]", parse_int=str
                )
            except json.JSONDecodeError as error:
                raise InputError(f"{name}, line {number + error.lineno - 1}, is not JSON: {error.msg}.") from None
            for record in value if isinstance(value, list) else [value]:
                if not isinstance(record, dict):
                    raise InputError(f'{name}, line {number}, must hold one object for each row, as {{"age": 42}}.')
                yield record

    stream, columns = records(), {}
    while batch := list(islice(stream, 100_000)):
        frame = pd.json_normalize(batch)
        columns |= dict.fromkeys(frame.columns)
        yield frame.reindex(columns=list(columns))
    if not columns:
        raise InputError(f"{name} is empty.")
