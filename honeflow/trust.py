"""The users' own classes that a saved model may hold: those that the loading user's configuration has named."""

import json
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from .config import import_paths
from .documents import read_yaml
from .errors import InputError
from .home import atomically, home, home_path


def _vouched_for() -> list[str]:
    file = home_path() / "trusted.json"
    return json.loads(file.read_bytes()) if file.exists() else []


def vouch_for(paths: list[str]) -> None:
    """Remember what a configuration named when it was trained here."""
    if paths:
        with FileLock(home("locks") / "trusted.lock"), atomically(home() / "trusted.json") as draft:
            draft.write_text(json.dumps(sorted({*paths, *_vouched_for()})), encoding="utf-8")


def trusted_here() -> list[str]:
    """A configuration that is missing or half edited vouches for nothing, and stops no prediction."""
    with suppress(InputError):
        return [*import_paths(read_yaml(Path("honeflow.yaml"))), *_vouched_for()]
    return _vouched_for()
