"""`honeflow predict` and `honeflow evaluate`. They start no Prefect server, which would take longer than they do."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from honeflow.errors import InputError

from .options import DateOrder, Decimal, Header, Json, Name, Query, Sheet, Version
from .startup import keep_to_quota

Rows = Annotated[str, Argument(metavar="DATA", help="A file, a glob or a database URL.")]
Tables = Annotated[list[str] | None, Option("--table", metavar="NAME=FILE", help="Another file for a side table.")]
AsOf = Annotated[str | None, Option(metavar="DATE", help="The moment of prediction, for joins.")]


def _pairs(flags: list[str] | None) -> dict[str, str]:
    if wrong := next((flag for flag in flags or () if "=" not in flag), None):
        raise InputError(f'--table takes NAME=FILE, as in orders=new_orders.csv, and got "{wrong}".')
    return dict(flag.split("=", 1) for flag in flags or ())


def predict(
    name: Name,
    data: Rows,
    out: Annotated[Path, Option(metavar="FILE", help="Ends with .csv, .tsv, .parquet or .xlsx.")],
    version: Version = None,
    table: Tables = None,
    as_of: AsOf = None,
    columns: Annotated[str | None, Option(metavar="COL,...", help="The input columns to copy.  [default: all]")] = None,
    explain: Annotated[
        bool, Option("--explain", help="Add the three columns that moved each prediction most.")
    ] = False,
    sheet: Sheet = None,
    query: Query = None,
    header: Header = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
) -> None:
    """Write a prediction for each row."""
    keep_to_quota()
    from ..tasks.prediction import predict_to_file
    from . import terminal

    chosen = None if columns is None else [column.strip() for column in columns.split(",") if column.strip()]
    reading = {"sheet": sheet, "query": query, "header": header, "decimal": decimal}
    done = predict_to_file(name, data, out, version, _pairs(table), as_of, chosen, explain, reading, date_order)
    terminal.out.print(f"Wrote {done.rows:,} predictions to {out}, by {name} version {done.version}.", soft_wrap=True)
    terminal.show_findings("Worth knowing", done.findings)


def evaluate(
    name: Name,
    data: Rows,
    version: Version = None,
    table: Tables = None,
    as_of: AsOf = None,
    sheet: Sheet = None,
    query: Query = None,
    header: Header = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    json: Json = False,
) -> None:
    """Score labelled rows, leaving out those that the model was trained on."""
    keep_to_quota()
    from honeflow import evaluating
    from honeflow.predicting import source_for

    from ..tasks import registry
    from . import terminal

    model, number, _ = registry.load_to_run(name, version)
    source = source_for(model, [data], sheet=sheet, query=query, header=header, decimal=decimal)
    result = evaluating.evaluate(model.reading_dates(date_order), number, source, _pairs(table), as_of)
    if json:
        return terminal.print_json(result)
    terminal.show_score(result.metric, result.test, f"{result.rows:,} new rows")
    terminal.out.print(
        f"{name} version {number}. Left out: {result.seen:,} rows it was trained on, "
        f"{result.unlabelled:,} without a label."
    )
    terminal.show_findings("Worth knowing", result.findings)
