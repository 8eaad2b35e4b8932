"""From a registered model and a source of rows to a file of predictions."""

import glob
from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel

from honeflow.config import Config
from honeflow.errors import InputError
from honeflow.findings import Finding
from honeflow.predicting import Batch, source_for
from honeflow.tables import writing
from honeflow.tables.loading import every_join

from . import registry


class Predicted(BaseModel):
    name: str
    version: int
    rows: int
    out: str
    findings: list[Finding]


def _is_input(out: Path, named: Sequence[str], config: Config) -> bool:
    sides = (location for join in every_join(config.joins) for location in join.data)
    patterns = filter(None, [*named, *config.data, *sides, config.test, config.corrections])
    files = (file for pattern in patterns for file in (pattern, *glob.glob(pattern, recursive=True)))  # noqa: PTH207
    return out.resolve() in {Path(file).resolve() for file in files}


def predict_to_file(
    name: str,
    data: str,
    out: Path,
    version: int | None = None,
    tables: Mapping[str, str] | None = None,
    as_of: str | None = None,
    columns: Sequence[str] | None = None,
    explain: bool = False,
    reading: Mapping[str, object] | None = None,
    date_order: str | None = None,
) -> Predicted:
    writing.check_destination(out)
    model, number, _ = registry.load(name, version)
    source = source_for(model, [data], **reading or {})
    if _is_input(out, [*source.data, *(tables or {}).values()], model.config):
        raise InputError(f"{out} is one of the inputs, and writing there would replace it. Choose another --out.")
    batch = Batch(
        model.reading_dates(date_order),
        source,
        tables,
        as_of,
        columns,
        explain,
        typed=out.suffix.lower() in (".parquet", ".xlsx"),
    )
    writing.write(out, batch)
    return Predicted(name=name, version=number, rows=batch.rows, out=str(out), findings=batch.findings)
