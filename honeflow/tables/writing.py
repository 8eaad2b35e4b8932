"""Writes tables part by part. The file appears only once it is whole, and users' text stays text in it."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa

from ..errors import InputError
from ..home import atomically

_SHEET_ROWS = 1_048_575


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot tell which format to write {path.name} in. End its name with {', '.join(_WRITERS)}.")
    if not path.absolute().parent.is_dir() or path.is_dir():
        raise InputError(f"Cannot write {path}: {'it is a folder' if path.is_dir() else 'its folder does not exist'}.")


def write(path: Path, parts: Iterable[pd.DataFrame]) -> None:
    check_destination(path)
    with atomically(path) as draft:
        _WRITERS[path.suffix.lower()](draft, iter(parts))


def _inert(texts: pd.Series) -> pd.Series:
    """With an apostrophe before whatever a spreadsheet would run as a formula. Signed numbers are no formulas."""
    formula = texts.str.contains(r"^[=@\t\r]|^[-+].*[^\d.,eE%$€£ +-]|^[-+][\d.]+[-+]", na=False)
    return texts.mask(formula, "'" + texts) if formula.any() else texts


def _delimited(path: Path, parts: Iterator[pd.DataFrame]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        for i, part in enumerate(parts):
            safe = part.copy(deep=False)
            for name in part.select_dtypes(["object", "str", "category"]).columns:
                safe[name] = _inert(part[name].astype("str"))
            header = _inert(pd.Series(part.columns, dtype="str")).tolist() if i == 0 else False
            safe.to_csv(
                file,
                index=False,
                header=header,
                sep="\t" if path.suffix.lower() == ".tsv" else ",",
                lineterminator="\n",
            )


def _parquet(path: Path, parts: Iterator[pd.DataFrame]) -> None:
    from pyarrow.parquet import ParquetWriter

    tables = (pa.Table.from_pandas(part, preserve_index=False).replace_schema_metadata() for part in parts)
    first = next(tables)
    with ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            try:
                writer.write_table(table.cast(first.schema))
            except pa.ArrowException as error:
                raise InputError(f"A column changes its type along the input ({error}). Write .csv instead.") from None


def _workbook(path: Path, parts: Iterator[pd.DataFrame]) -> None:
    from xlsxwriter import Workbook

    options = {
        "constant_memory": True,
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "nan_inf_to_errors": True,
    }
    with Workbook(path, options | {"remove_timezone": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}) as book:
        sheet, done = book.add_worksheet(), 0
        sheet.add_write_handler(
            str, lambda sheet, row, column, text, *_: sheet.write_string(row, column, text) if text else 0
        )
        for part in parts:
            if done + len(part) > _SHEET_ROWS:
                raise InputError(f"A sheet holds {_SHEET_ROWS:,} rows, and there are more. Write .csv or .parquet.")
            if not done:
                sheet.write_row(0, 0, list(part.columns))
            for row in part.astype(object).where(part.notna(), None).itertuples(index=False):
                sheet.write_row(done := done + 1, 0, row)


_WRITERS = {".csv": _delimited, ".tsv": _delimited, ".parquet": _parquet, ".xlsx": _workbook}
