"""Rows of cells from delimited text."""

import csv
import io
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import IO

from ..errors import InputError
from .grid import Row

_SEPARATORS = ",;\t|"


def text_of(open_bytes: Callable[[], IO[bytes]], encoding: str | None, habit: str | None) -> IO[str]:
    with open_bytes() as file:
        encoding = encoding or _encoding(file, habit if habit and not habit.lower().startswith("utf") else "cp1252")
    return io.TextIOWrapper(open_bytes(), encoding="utf-8-sig" if encoding == "utf_8" else encoding, newline="")


def _encoding(file: IO[bytes], otherwise: str) -> str:
    """A kind of Unicode, or else `otherwise`, by the first block that is not plain ASCII."""
    while block := file.read(2**20):
        if not block.isascii() or b"\0" in block:
            from charset_normalizer import from_bytes

            whole = block if b"\0" in block else block + file.readline()
            found = from_bytes(whole, cp_isolation=["utf_8", "utf_16", "utf_16_le", otherwise], threshold=1.0)
            return next(
                (match.encoding for match in found if match.encoding == "utf_8" and b"\0" not in block), None
            ) or (best.encoding if (best := found.best()) else "utf_8")
    return "utf_8"


def rows(name: str, text: IO[str], separator: str | None, habit: str | None) -> tuple[str, Iterator[Row]]:
    """The separator and the rows."""
    top = list(islice(text, 60))
    stated = top.pop(0).strip("\r\n")[4:5] if top and top[0].lower().startswith("sep=") else None
    separator = separator or stated or _sniff(top, habit)
    csv.field_size_limit(2**26)
    reader = csv.reader(chain(top, text), delimiter=separator, skipinitialspace=True, strict=True)

    def checked() -> Iterator[Row]:
        try:
            yield from reader
        except csv.Error as error:
            raise InputError(
                f"{name}, line {reader.line_num}: {error}. Is a quote left open, or the file cut short?"
            ) from None

    return separator, checked()


def _sniff(top: list[str], habit: str | None) -> str:
    lines = [line[:2000] for line in top if line.strip()]
    if habit and all(habit in line for line in lines):
        return habit
    offered = [
        mark
        for mark in _SEPARATORS
        if sum(mark in line for line in lines) > 0.3 * len(lines) and any(mark in line for line in lines[:10])
    ]
    if len(offered) < 2:
        return offered[0] if offered else ","
    from clevercsv import Sniffer

    dialect = Sniffer().sniff("".join(line for line in top if line.strip())[:100_000], offered)
    return (dialect and dialect.delimiter) or offered[0]
