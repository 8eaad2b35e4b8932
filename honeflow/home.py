"""Where state lives, and the environment that keeps Prefect and MLflow there and silent."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError

_QUIET = {
    "DO_NOT_TRACK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}


def switch_off_telemetry() -> None:
    """Both libraries read these when they are imported."""
    for name, value in _QUIET.items():
        os.environ.setdefault(name, value)


def home_path() -> Path:
    return Path(os.environ.get("HONEFLOW_HOME") or ".honeflow").expanduser().resolve()


def project() -> Path:
    """The folder that stored paths are relative to."""
    return home_path().parent


def home(*parts: str) -> Path:
    """A folder of the state, made if need be."""
    folder = home_path().joinpath(*parts)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot keep state in {folder}: {error.strerror}. Set HONEFLOW_HOME to a writable folder."
        ) from None
    return folder


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """A path to write a file or folder to, which takes the real name only once it is whole."""
    draft = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        shutil.rmtree(draft) if draft.is_dir() else draft.unlink(missing_ok=True)
