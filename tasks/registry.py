"""Registered models: their versions, and the alias `champion`."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from filelock import FileLock

from honeflow import saving
from honeflow.errors import InputError, did_you_mean
from honeflow.home import home, project
from honeflow.model import Model
from honeflow.trust import trusted_here

from . import store
from .bundle import package
from .tracking import Tracker, close_abandoned_runs

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion, RegisteredModel

CHAMPION = "champion"
_IN_USE = "honeflow.in_use"
_REJECTED = "honeflow.rejected"
_HISTORY = "honeflow.champions"


class Loaded(NamedTuple):
    model: Model
    version: int
    run_id: str


def names() -> list[str]:
    client = store.client()
    close_abandoned_runs(client)
    return sorted(registered.name for registered in client.search_registered_models(max_results=1000))


def find(name: str) -> "RegisteredModel | None":
    from mlflow.exceptions import MlflowException

    try:
        return store.client().get_registered_model(name)
    except MlflowException as error:
        if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            return None
        raise


def require(name: str) -> "RegisteredModel":
    if registered := find(name):
        return registered
    hint = did_you_mean(name, known) if (known := names()) else "Nothing has been trained here yet."
    raise InputError(f'There is no model "{name}". {hint}')


def versions(name: str) -> list["ModelVersion"]:
    found = store.client().search_model_versions(f"name = '{require(name).name}'")
    return sorted(found, key=lambda entry: int(entry.version))


def champion(name: str) -> int | None:
    registered = find(name)
    return int(registered.aliases[CHAMPION]) if registered and CHAMPION in registered.aliases else None


def resolve(name: str, number: int | None = None) -> "ModelVersion":
    """That version, or the champion."""
    entries = {int(entry.version): entry for entry in versions(name)}
    number = champion(name) if number is None else number
    if number is None:
        raise InputError(f'"{name}" has no champion. Choose one with `honeflow promote {name} VERSION`.')
    if number not in entries:
        raise InputError(f'"{name}" has no version {number}. It has: {", ".join(map(str, entries))}.')
    return entries[number]


def load(name: str, number: int | None = None) -> Loaded:
    entry, client = resolve(name, number), store.client()
    close_abandoned_runs(client)
    with tempfile.TemporaryDirectory() as scratch:
        folder = client.download_artifacts(str(entry.run_id), "model/data/honeflow", scratch)
        model = saving.load(Path(folder), project(), trusted_here())
    return Loaded(model, int(entry.version), str(entry.run_id))


def load_to_run(name: str, number: int | None = None) -> Loaded:
    """For a command that would run the scorers and classes which the model's configuration names."""
    loaded = load(name, number)
    named = {*loaded.model.config.import_paths, *loaded.model.ensemble.blueprint.import_paths}
    if unknown := sorted(named - {*trusted_here()}):
        raise InputError(
            f'"{name}" names code that this project has not vouched for: {", ".join(unknown)}. '
            "If you trust it, list it under `trusted` in your honeflow.yaml."
        )
    return loaded


def register(model: Model, tracker: Tracker, tags: Mapping[str, str]) -> int:
    """Log the model to the run and make it a new version, which is not yet the champion."""
    from mlflow.exceptions import MlflowException

    name, client = model.config.model_name, store.client()
    with tempfile.TemporaryDirectory() as scratch:
        client.log_artifacts(tracker.run_id, str(package(model, Path(scratch))), "model")
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    with _turn(name):
        return int(
            client.create_model_version(name, f"{tracker.artifact_uri}/model", tracker.run_id, dict(tags)).version
        )


def _turn(name: str) -> FileLock:
    return FileLock(home("locks") / f"{name}.registry.lock", is_singleton=True)


def is_in_use(name: str) -> bool:
    """Whether an experiment must not replace the champion."""
    registered = find(name)
    return bool(registered and CHAMPION in registered.aliases and (_IN_USE in registered.tags or store.shared_uri()))


def tag(name: str, key: str, value: str) -> None:
    store.client().set_registered_model_tag(require(name).name, key, value)


def mark_in_use(name: str, why: str) -> None:
    tag(name, _IN_USE, why)


def _history(name: str) -> list[int]:
    return json.loads(require(name).tags.get(_HISTORY, "[]"))


def rejected_data(name: str) -> list[str]:
    """The deliveries that made the versions which were rolled back."""
    return json.loads(require(name).tags.get(_REJECTED, "[]"))


def _crown(name: str, number: int, history: list[int]) -> None:
    client = store.client()
    client.set_registered_model_alias(name, CHAMPION, str(number))
    client.set_registered_model_tag(name, _HISTORY, json.dumps(history[-200:]))


def promote(name: str, number: int) -> int | None:
    """Make that version the champion, and return the one it replaced."""
    resolve(name, number)
    with _turn(name):
        before = champion(name)
        _crown(name, number, [*_history(name), *([before] if before not in (None, number) else [])])
    return before


def succeed(name: str, number: int, expected: int | None) -> bool:
    """Promote that version, unless the champion is no longer the expected one."""
    with _turn(name):
        if unchanged := champion(name) == expected:
            promote(name, number)
    return unchanged


def rollback(name: str) -> tuple[int | None, int]:
    """Go back to the previous champion; returns the version left and the version restored."""
    with _turn(require(name).name):
        before, existing = champion(name), {int(entry.version) for entry in versions(name)}
        history = [number for number in _history(name) if number in existing]
        if not history:
            raise InputError(
                f'"{name}" has had no earlier champion. Choose one with `honeflow promote {name} VERSION`.'
            )
        if before is not None:
            tags = resolve(name, before).tags
            rejected = [*rejected_data(name), tags.get("delivery") or tags.get("data_digest", "")]
            tag(name, _REJECTED, json.dumps(rejected[-20:]))
        _crown(name, history[-1], history[:-1])
    return before, history[-1]
