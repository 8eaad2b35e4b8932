"""The settings that say where the data is and what its columns mean."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_serializer, field_validator

from ..errors import InputError

Task = Literal["binary", "multiclass", "regression"]
Kind = Literal["number", "category", "text", "date", "ignored"]
DateOrder = Literal["dmy", "mdy", "ymd"]
Mark = Literal[".", ","]
MASK = "***"


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


# YAML reads 6, yes and 2024-01-31 as a number, a boolean and a date.
Word = Annotated[str, BeforeValidator(lambda value: value if isinstance(value, list | dict) else str(value).strip())]
Words = Annotated[tuple[Word, ...], BeforeValidator(_listed)]


def is_url(location: str) -> bool:
    return "://" in location


def portable(path: str, base: Path) -> str:
    """Relative to `base` if it lies within it, so that the two can move together."""
    # A link such as latest.csv must stay a link, or the model would read one old file for ever.
    written = Path(os.path.normpath(Path(path).absolute()))
    places = (written, written.parent.resolve() / written.name)
    return next((place.relative_to(base).as_posix() for place in places if place.is_relative_to(base)), path)


def masked(text: str) -> str:
    """Without the password of any URL in it. A reference to the environment, `${NAME}`, is no secret."""
    text = re.sub(r"(://[^:/@\s]*:)(?!\$\{\w+\}@).*@", rf"\1{MASK}@", text)
    return re.sub(r"(?i)([?&;](?:password|pwd)=)(?!\$\{)[^&;]*", rf"\1{MASK}", text)


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, serialize_by_alias=True)


class Source(Settings):
    data: Words = Field(default=(), repr=False)
    """A file, a glob or a SQLAlchemy URL; or a list of them, to be stacked."""
    sheet: Word | None = None
    """The sheet of a workbook; by default the only one that holds a table."""
    query: str | None = None
    """The SQL to run when `data` is a URL."""
    header: bool | None = None
    """`false` for a file without one: its columns are then named 0, 1, 2 and so on."""
    encoding: str | None = None
    """For text that is not UTF-8, UTF-16 or Windows-1252."""
    separator: str | None = Field(default=None, min_length=1, max_length=1)
    """For text that is not separated by commas, semicolons, tabs or bars."""
    decimal: Mark | None = None
    """The decimal mark, where the numbers leave it open, as 1,234 does."""

    @field_serializer("data")
    def _without_passwords(self, data: tuple[str, ...]) -> list[str]:
        return [masked(location) for location in data]

    @property
    def habits(self) -> "Habits":
        return Habits(self.decimal, self.encoding, self.separator, self.sheet)

    def anchored(self, base: Path) -> Self:
        """With relative paths taken from `base`."""
        return self._moved(lambda path: str(base / Path(path).expanduser()))

    def relative_to(self, base: Path) -> Self:
        return self._moved(lambda path: portable(path, base))

    def _moved(self, move: Callable[[str], str]) -> Self:
        def moved(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(moved, value))
            if isinstance(value, Source):
                return value._moved(move)
            if value.startswith(prefix := "sqlite:///"):
                return prefix + move(value.removeprefix(prefix))
            return value if is_url(value) else move(value)

        places = ("data", "test", "corrections", "joins")
        return self.model_copy(update={key: moved(value) for key in places if (value := getattr(self, key, None))})


class Habits(NamedTuple):
    """How an earlier file of a source was written. They decide only what a new file does not show for itself."""

    decimal: Mark | None = None
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None


NO_HABITS = Habits()


class Join(Source):
    # A field named `keys` would make Python take the model for a mapping.
    pairs: dict[Word, Word] = Field(alias="keys", min_length=1)
    """A column, a list of columns, or a mapping of our columns to theirs."""
    kind: Literal["lookup", "aggregate", "as_of", "auto"] = "lookup"
    """`lookup` takes the one matching row, `as_of` the latest, `aggregate` a summary; `auto` goes by the keys."""
    time: Word | None = None
    """Their column that says when a row became known, or `none` to state that all were known in time."""
    name: Word | None = None
    """The prefix of its columns, and its name for `predict --table`; by default the file's."""
    joins: tuple["Join", ...] = ()
    """Tables to join to this one first."""

    @field_validator("pairs", mode="before")
    @classmethod
    def _paired(cls, keys: Any) -> Any:
        return keys if isinstance(keys, dict) else {key: key for key in _listed(keys)}

    @property
    def states_no_time(self) -> bool:
        return (self.time or "").lower() in ("none", "false")

    @property
    def title(self) -> str:
        first = self.data[0] if self.data else "table"
        return self.name or self.sheet or ("table" if is_url(first) else Path(first).name.split(".")[0].strip("*_-"))


def parse_join(flag: str) -> Join:
    """From `FILE:KEY[,KEY]`, where a key may be `OURS=THEIRS`."""
    file, _, keys = flag.rpartition(":")
    if not file or not keys:
        raise InputError(f'--join takes FILE:KEY, as in orders.csv:customer_id, and got "{masked(flag)}".')
    pairs = [key.partition("=") for key in keys.split(",")]
    return Join(data=(file,), keys={ours: theirs or ours for ours, _, theirs in pairs}, kind="auto")


class DataSettings(Source):
    target: Word
    """The column to predict."""
    task: Task | None = None
    """`binary`, `multiclass` or `regression`; by default read from the target."""
    positive: Word | None = None
    """The positive class; by default yes, true or 1, or else the rarer one."""
    time: Word | None = None
    """A date or number column. Every split then runs forward along it."""
    gap: float = Field(default=0, ge=0)
    """Days (or units of a number column) left out between training rows and the rows they are judged on."""
    group: Word | None = None
    """Rows that share this column's value stay on one side of every split."""
    id: Word | None = None
    """What identifies a row or, with `time`, the thing that a row is a snapshot of. It is never an input."""
    as_of: Word | None = None
    """The moment of prediction, a column or a date: joins see only earlier rows. By default `time`."""
    weight: Word | None = None
    """A column of sample weights, for fitting and for every score."""
    drop: Words = ()
    """Columns to leave out."""
    keep: Words = ()
    """Columns to keep, whatever the audit or a selection says."""
    types: dict[Word, Kind] = {}
    """For a column, `number`, `category`, `text` or `date`, where the guess is wrong."""
    date_order: DateOrder | None = None
    """`dmy`, `mdy` or `ymd`, where dates such as 03/04/2024 leave it open."""
    placeholders: dict[Word, Words] = {}
    """For a column, the values that stand for a blank, such as 0 or -999."""
    joins: tuple[Join, ...] = ()
    """Side tables, joined in this order."""
    source_column: Word | None = None
    """A column to add that names the file each row came from."""
    corrections: Word | None = None
    """A file with the columns `row` and `correction`, such as the label suspects once you have filled them in."""
    test: Word | None = Field(default=None, repr=False)
    """Your own test rows, in place of a sealed share."""
    test_share: float = Field(default=0.2, gt=0, lt=1)
    """The share of the rows to seal for the test."""
    seed: int = Field(default=0, ge=0, lt=2**31 - 1000)
    """Seeds the splits and the learners."""

    @property
    def cutoff(self) -> str | None:
        return self.as_of or self.time
