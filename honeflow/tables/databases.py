"""The rows of a SQL query."""

import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from ..errors import InputError
from .grid import require_distinct
from .settings import MASK, masked


def frames(location: str, query: str | None) -> Iterator[pd.DataFrame]:
    import sqlalchemy
    from sqlalchemy.exc import SQLAlchemyError

    name, secret = masked(location), None
    if not query:
        raise InputError(f"{name} is a database, so say what to read with --query (`query` in the configuration).")
    try:
        url = sqlalchemy.make_url(os.path.expandvars(location))
        secret = url.password
        if url.drivername == "sqlite" and not Path(url.database or "").is_file():
            raise InputError(f"There is no database {url.database}.")
        if url.drivername == "postgresql":
            url = url.set(drivername="postgresql+psycopg")
        engine = sqlalchemy.create_engine(
            url._replace(password=None) if secret == MASK else url, poolclass=sqlalchemy.NullPool
        )
        with engine.connect() as connection:
            result = connection.execution_options(stream_results=True, no_parameters=True).exec_driver_sql(query)
            require_distinct("The query", columns := list(result.keys()))
            while True:
                yield pd.DataFrame(
                    batch := [tuple(row) for row in result.fetchmany(50_000)], columns=columns, dtype=object
                )
                if len(batch) < 50_000:
                    return
    except ImportError as error:
        raise InputError(
            f"Reading {name} needs the driver {error.name}. For PostgreSQL, install honeflow[postgres]."
        ) from None
    except InputError:
        raise
    except (SQLAlchemyError, ValueError) as error:
        cause = str(getattr(error, "orig", None) or error).strip().splitlines()[0]
        for spelling in (secret, quote(secret)) if secret else ():
            cause = cause.replace(spelling, MASK)
        hint = " Passwords are never stored: write ${NAME} in the URL and set that variable." if secret == MASK else ""
        raise InputError(f"Cannot read {name}: {masked(cause)}.{hint}") from None
