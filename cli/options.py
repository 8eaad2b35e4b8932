"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from honeflow.errors import InputError

if TYPE_CHECKING:
    from honeflow.config import Config

Name = Annotated[str, Argument(metavar="NAME", help="The model's name.")]
Files = Annotated[list[str] | None, Argument(metavar="[DATA]...", help="Files or globs; several are stacked.")]
ConfigFile = Annotated[
    Path | None, Option("--config", help="A configuration; by default honeflow.yaml if no DATA is given.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object on standard output.")]
Budget = Annotated[float | None, Option(metavar="SECONDS", help="Wall time of the whole command.  [default: 60]")]
Version = Annotated[int | None, Option(metavar="N", help="A version other than the champion.")]
Dask = Annotated[str | None, Option(metavar="ADDRESS", help="Run the fits on this Dask cluster.")]
DateOrder = Annotated[str | None, Option(metavar="dmy|mdy|ymd", help="Where the dates leave it open.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")]
Query = Annotated[str | None, Option(metavar="SQL", help="What to read when DATA is a database URL.")]
Header = Annotated[bool | None, Option(help="Without one, columns are named 0, 1, 2, ...")]
Decimal = Annotated[str | None, Option(metavar=".|,", help="The decimal mark, where the numbers leave it open.")]


def _data_options(
    target: Annotated[str | None, Option(metavar="COL", help="The column to predict.")] = None,
    task: Annotated[
        str | None, Option(metavar="binary|multiclass|regression", help="By default read from the target.")
    ] = None,
    positive: Annotated[str | None, Option(metavar="LABEL", help="The positive class.")] = None,
    time: Annotated[str | None, Option(metavar="COL", help="Makes every split run forward in time.")] = None,
    group: Annotated[str | None, Option(metavar="COL", help="Rows that share it stay on one side of a split.")] = None,
    id: Annotated[str | None, Option(metavar="COL", help="What identifies a row.")] = None,
    as_of: Annotated[str | None, Option(metavar="COL|DATE", help="The moment of prediction, for joins.")] = None,
    drop: Annotated[list[str] | None, Option(metavar="COL", help="Leave a column out.")] = None,
    keep: Annotated[list[str] | None, Option(metavar="COL", help="Keep a column, whatever the audit says.")] = None,
    join: Annotated[list[str] | None, Option(metavar="FILE:KEY[,KEY]", help="Join a side table.")] = None,
    sheet: Sheet = None,
    query: Query = None,
    header: Header = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
) -> None:
    pass


def with_data_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the data options, which it receives as the mapping `options`, without those left unset."""
    shared = inspect.signature(_data_options).parameters
    own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "options"]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        options = {name: value for name in shared if (value := given.pop(name)) is not None and value != []}
        if flags := options.pop("join", None):
            from honeflow.tables.settings import parse_join

            options["joins"] = [parse_join(flag) for flag in flags]
        command(options=options, **given)

    run.__signature__ = inspect.Signature([*own[:2], *shared.values(), *own[2:]])  # pyright: ignore[reportAttributeAccessIssue]
    run.__annotations__ = {**command.__annotations__, **_data_options.__annotations__}
    return run


def configured(files: list[str] | None, file: Path | None, options: dict[str, Any]) -> "Config":
    from honeflow.config import load_config

    if not files and file is None:
        if not (file := Path("honeflow.yaml")).exists():
            raise InputError(
                "Name the data, as in `customers.csv --target churned`, or write a honeflow.yaml with `honeflow init`."
            )
    elif file is None and "target" not in options:
        raise InputError("Name the column to predict with --target.")
    return load_config(file, data=files or None, **options)
