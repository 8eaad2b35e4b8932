"""The connection to MLflow: the user's server, or else an embedded store that is safe to create and to move."""

import json
import logging
import os
import sqlite3
import ssl
import urllib.error
import urllib.parse
import urllib.request
from contextlib import closing
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from honeflow.errors import HoneflowError, InputError
from honeflow.home import atomically, home

if TYPE_CHECKING:
    from mlflow import MlflowClient

FORMAT = 1
_LOCATIONS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "model_versions": ["source", "storage_location"],
}


def shared_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def tracking_uri() -> str:
    return shared_uri() or _sqlite(_embedded_store(home()))


def artifact_root() -> str | None:
    """Where a new experiment keeps its artifacts; a server decides for itself."""
    return None if (shared_uri() or "").startswith(("http", "databricks")) else home("artifacts").as_uri()


def client() -> "MlflowClient":
    return _client(tracking_uri())


@cache
def _client(uri: str) -> "MlflowClient":
    require_server()
    from mlflow import MlflowClient

    return MlflowClient(uri, uri)


def require_server() -> None:
    if (uri := shared_uri() or "").startswith("http"):
        require_answer("MLflow", "MLFLOW_TRACKING_URI", f"{uri.rstrip('/')}/health")


def require_answer(product: str, variable: str, url: str) -> None:
    """Fail within seconds, where the libraries' own retries would take minutes."""
    parts = urllib.parse.urlsplit(url)
    url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    try:
        urllib.request.urlopen(url, timeout=5).close()
    except urllib.error.HTTPError:
        return
    except OSError as error:
        reason = getattr(error, "reason", error)
        if not isinstance(reason, ssl.SSLError):
            raise HoneflowError(
                f"The {product} server does not answer at {url} ({reason}). Start it, or unset {variable}. "
                "Finished fits are kept, and the same command resumes from them."
            ) from None


def _sqlite(path: Path) -> str:
    return f"sqlite:///{path.as_posix()}"


def _embedded_store(folder: Path) -> Path:
    database, note = folder / "mlflow.db", folder / "store.json"
    wanted = {"format": FORMAT, "artifacts": (folder / "artifacts").as_uri(), "mlflow": version("mlflow")}
    if database.exists() and _read(note) == wanted:
        return database
    with FileLock(home("locks") / "mlflow.lock"):
        found = _read(note) if database.exists() else None
        if found and found["format"] > FORMAT:
            raise InputError(
                f"{folder} was written by a newer honeflow. Upgrade, or set HONEFLOW_HOME to another folder."
            )
        if not database.exists():
            # Two processes migrating one new file would break it for good.
            with atomically(database) as draft:
                _migrate(draft, new=True)
        elif found and found["mlflow"] != wanted["mlflow"]:
            _migrate(database, new=False)
        if found and found["artifacts"] != wanted["artifacts"]:
            _relocate(database, found["artifacts"], wanted["artifacts"])
        with atomically(note) as draft:
            draft.write_text(json.dumps(wanted), encoding="utf-8")
    return database


def _read(note: Path) -> dict | None:
    return json.loads(note.read_bytes()) if note.exists() else None


def _migrate(database: Path, new: bool) -> None:
    import sqlalchemy
    from mlflow.store.db import utils

    logging.getLogger("alembic").setLevel(logging.ERROR)
    engine = sqlalchemy.create_engine(_sqlite(database))
    (utils._initialize_tables if new else utils._upgrade_db)(engine)
    engine.dispose()


def _relocate(database: Path, old: str, new: str) -> None:
    """MLflow stores absolute paths, which a moved or copied project must not keep."""
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        for table, columns in _LOCATIONS.items():
            for column in columns:
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old)) = :old",
                    {"old": old, "new": new},
                )
