"""Keeps checkpoints and working copies from filling the disk. Nothing here touches MLflow's store."""

import shutil
import time
from pathlib import Path

from filelock import FileLock, Timeout

from honeflow.diagnosis import errors, suspects
from honeflow.errors import InputError
from honeflow.home import home
from honeflow.tables.loading import read
from honeflow.tables.settings import Habits, Source

_KEPT = {"checkpoints": 2, "runs": 10}
"""For each model, how many folders stay without being asked."""


def claim(folder: Path) -> FileLock:
    """A lock that says a running command uses the folder. Several commands may each hold their own."""
    lock = FileLock(folder / f".{time.time_ns()}.claim", thread_local=False)
    lock.acquire()
    return lock


def _is_claimed(folder: Path) -> bool:
    try:
        for path in folder.glob(".*.claim"):
            with FileLock(path, timeout=0):
                pass
    except Timeout:
        return True
    return False


def _remove(folder: Path) -> int:
    if _is_claimed(folder):
        return 0
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    shutil.rmtree(folder, ignore_errors=True)
    return size


def _is_edited(folder: Path) -> bool:
    """Whether the user has filled in one of a run's lists, or saved a file of their own beside them."""
    lists = {errors.FILE: "category", suspects.FILE: "correction"}
    files = [path for pattern in ("*.csv", "*.xls*", "*.ods") for path in folder.glob(pattern)]
    return any(
        path.name not in lists or _is_filled(path, lists[path.name]) for path in files if path.name != "ledger.csv"
    )


def _is_filled(path: Path, column: str) -> bool:
    try:
        return bool((read(Source(data=(str(path),)), habits=Habits("."), may_be_empty=True).frame[column] != "").any())
    except (InputError, KeyError):
        return True


def tidy(name: str) -> None:
    for kind, kept in _KEPT.items():
        for folder in sorted(home(kind, name).iterdir(), key=lambda path: -path.stat().st_mtime)[kept:]:
            if not _is_edited(folder):
                _remove(folder)


def clean(days: float) -> int:
    """Remove the checkpoints that were last used more than so many days ago; returns the bytes freed."""
    before = time.time() - days * 86_400
    return sum(_remove(folder) for folder in list(home("checkpoints").glob("*/*")) if folder.stat().st_mtime <= before)
