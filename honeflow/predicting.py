"""Predictions for a source of any size, a part at a time, with the model's joins run on current side tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from .documents import validated
from .explaining import explain
from .findings import Finding
from .model import Model
from .tables import numerals, sources
from .tables.cells import require_columns
from .tables.loading import Table, load_sides
from .tables.merging import rejoin
from .tables.schema import Unread
from .tables.settings import Source


def source_for(model: Model, data: Sequence[str], **reading: object) -> Source:
    """How to read new rows. They may come with any separator or encoding, but a header is a habit of the source."""
    given = {key: value for key, value in reading.items() if value is not None}
    return validated(
        Source, {"data": data, "header": model.config.header, "query": model.config.query} | given, "the options"
    )


def named(frame: pd.DataFrame, model: Model) -> pd.DataFrame:
    """Columns without a header are numbered, and new rows that lack the target skip its number."""
    inputs = [column.name for column in model.schema.columns if column.name not in model.joins.columns]
    return frame.set_axis(inputs, axis=1) if model.config.header is False and frame.shape[1] == len(inputs) else frame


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

    @property
    def findings(self) -> list[Finding]:
        return [*(problem.finding for problem in self._unread.values()), *self._notes.values()]

    def __iter__(self) -> Iterator[pd.DataFrame]:
        model = self.model
        sides = load_sides(model.config.joins, self.tables, may_be_empty=True)
        for location in sources.locations(self.source):
            for part in sources.parts(location, self.source, model.schema.decimal):
                main = Table(named(part.frame, model), sources.title(location))
                joined, matches = rejoin(main, sides, model.config, model.joins, self.as_of)
                parsed, problems = model.schema.parse(joined, main.name)
                self._note(matches, problems)
                scores = model.scores(parsed)
                answers = model.answers(scores) | (explain(model, parsed, scores) if self.explained else {})
                self.rows += len(parsed)
                yield self._beside(self._echo(named(part.written, model), main), answers)

    def _note(self, matches: list[Finding], problems: list[Unread]) -> None:
        self._notes |= {finding.columns: finding for finding in matches if finding.weight}
        for problem in problems:
            earlier = self._unread.get(problem.column.name, problem._replace(rows=0))
            self._unread[problem.column.name] = earlier._replace(rows=earlier.rows + problem.rows)

    def _echo(self, written: pd.DataFrame, main: Table) -> pd.DataFrame:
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
