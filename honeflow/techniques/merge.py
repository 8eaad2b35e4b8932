"""The `merge` stage as the search sees it. Joins run before the split; leaving one out shows what it is worth."""

from dataclasses import dataclass, replace

from ..rows import Rows
from ..steps import Step
from ..technique import Fitted, technique


@dataclass(frozen=True)
class Withhold(Step):
    names: list[str]

    def transform(self, rows: Rows) -> Rows:
        texts = {name: texts for name, texts in rows.texts.items() if name not in self.names}
        return replace(rows.without(self.names), texts=texts, dates=[d for d in rows.dates if d not in self.names])


@technique("merge", promise=0)
def without(rows: Rows, columns: list[str]) -> Fitted:
    """Leave out the columns that a join brought."""
    return [Withhold(columns)]
