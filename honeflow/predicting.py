"""Predictions for a source of any size, a part at a time, with the model's joins run on current side tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from .documents import validated
from .explaining import explain
from .findings import Finding
from .model import Model
from .tables import numerals, sources
from .tables.cells import aligned, require_columns
from .tables.loading import Table, load_sides, with_source
from .tables.merging import Rejoiner
from .tables.schema import Unread, refuse_unread
from .tables.settings import Source


def source_for(model: Model, data: Sequence[str], **reading: object) -> Source:
    """How to read new rows. No file shows whether it has a header, so that is as in training."""
    kept = model.config.model_dump(include={"header", "query"})
    given = {key: value for key, value in reading.items() if value is not None}
    return validated(Source, {"data": data} | kept | given, "the options")


def named(frame: pd.DataFrame, model: Model) -> pd.DataFrame:
    """Columns without a header are numbered, and new rows that lack the target skip its number."""
    added = {*model.joins.columns, model.config.source_column}
    inputs = [column.name for column in model.schema.columns if column.name not in added]
    return frame.set_axis(inputs, axis=1) if model.config.header is False and frame.shape[1] == len(inputs) else frame


def _summed(earlier: dict[str, Unread], problems: list[Unread]) -> dict[str, Unread]:
    summed = dict(earlier)
    for problem in problems:
        first = earlier.get(problem.column.name, problem._replace(rows=0))
        summed[problem.column.name] = first._replace(rows=first.rows + problem.rows)
    return summed


@dataclass
class Batch:
    model: Model
    source: Source
    tables: Mapping[str, str] | None = None
    as_of: str | None = None
    columns: Sequence[str] | None = None
    explained: bool = False
    typed: bool = False
    """Whether the output has types, so that numbers that were read as text go back as numbers."""
    rows: int = 0
    _notes: dict[object, Finding] = field(default_factory=dict)
    _unread: dict[str, Unread] = field(default_factory=dict)
    _first: pd.DataFrame | None = None

    @property
    def findings(self) -> list[Finding]:
        return [*(problem.finding for problem in self._unread.values()), *self._notes.values()]

    def __iter__(self) -> Iterator[pd.DataFrame]:
        config = self.model.config
        sides = load_sides(config.joins, self.tables, may_be_empty=True)
        rejoin = Rejoiner(sides, config, self.model.joins, self.as_of)
        for location in sources.locations(self.source):
            yield from self._of_file(location, rejoin)

    def _of_file(self, location: str, rejoin: Rejoiner) -> Iterator[pd.DataFrame]:
        model, rows, unread = self.model, 0, {}
        for part in sources.parts(location, self.source, model.habits):
            main = Table(named(part.frame, model), sources.title(location))
            joined, matches = rejoin(with_source(main, model.config.source_column))
            parsed, problems = model.schema.read(joined, main.name)
            self._notes |= {finding.columns: finding for finding in matches if finding.weight}
            self._unread, unread = _summed(self._unread, problems), _summed(unread, problems)
            self.rows, rows = self.rows + len(parsed), rows + len(parsed)
            refuse_unread(unread.values(), rows, main.name)
            scores = model.scores(parsed)
            answers = model.answers(scores) | (explain(model, parsed, scores) if self.explained else {})
            yield self._beside(self._as_first(self._echo(named(part.written, model), main), main), answers)

    def _as_first(self, echo: pd.DataFrame, main: Table) -> pd.DataFrame:
        """The output has one header, so every part takes the columns of the first, and their types."""
        if self._first is None:
            self._first = echo.iloc[:0].copy()
            return echo
        echo = aligned(echo, self._first.columns)
        for name in echo.columns.difference(self._first.columns):
            message = f'"{name}" of {main.name} is not copied to the output, since the first rows have no such column.'
            self._notes[name] = Finding(code="not_copied", columns=(name,), message=message, weight=0.05)
        echo = echo.reindex(columns=self._first.columns)
        for name, dtype in self._first.dtypes.items() if self.typed else ():
            if echo[name].dtype != dtype and dtype.kind in "iu":
                echo[name] = pd.to_numeric(echo[name], errors="coerce", dtype_backend="numpy_nullable")
            elif echo[name].dtype != dtype and dtype.kind == "f":
                echo[name] = numerals.numbers(aligned(main.frame, [str(name)]).get(name, echo[name]))[0]
        return echo

    def _echo(self, written: pd.DataFrame, main: Table) -> pd.DataFrame:
        written = aligned(written, self.columns or ())
        require_columns(self.columns or (), written.columns, main.name)
        echo = written if self.columns is None else written[list(self.columns)]
        numeric = [
            c for c in self.model.schema.columns if self.typed and c.kind == "number" and c.name in echo and not c.unit
        ]
        texts = [
            c.name
            for c in numeric
            if echo[c.name].dtype.kind not in "fiub" and not (c.unread or c.name in self._unread)
        ]
        return echo.assign(**{name: numerals.numbers(main.frame[name])[0] for name in texts})

    def _beside(self, echo: pd.DataFrame, answers: Mapping[str, object]) -> pd.DataFrame:
        renamed = {}
        for name, values in answers.items():
            free = name
            while free in echo:
                free += "_new"
            if free != name:
                self._notes[name] = Finding(
                    code="renamed", columns=(name,), message=f'The input has its own "{name}", so ours is "{free}".'
                )
            renamed[free] = values
        return pd.concat([echo.reset_index(drop=True), pd.DataFrame(renamed)], axis=1)
