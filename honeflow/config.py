"""One validated configuration, shared by the file, the flags and the flows."""

import re
from pathlib import Path
from typing import Any

from pydantic import field_validator

from .documents import read_yaml, validated
from .imports import is_import_path
from .search.settings import SearchSettings
from .tables.settings import DataSettings


class Config(SearchSettings, DataSettings):
    name: str | None = None
    """The model's name in the registry; by default the target's."""
    trusted: tuple[str, ...] = ()
    """Import paths of more classes that a saved model may hold, such as the parts of your own estimator."""

    @field_validator("name")
    @classmethod
    def _registrable(cls, name: str | None) -> str | None:
        if name is not None and name != _as_name(name):
            raise ValueError(f'"{name}" cannot name a model. Use letters, digits, - and _, as in "{_as_name(name)}".')
        return name

    @property
    def model_name(self) -> str:
        return self.name or _as_name(self.target)

    @property
    def import_paths(self) -> list[str]:
        return import_paths(self.model_dump())


def import_paths(written: dict[str, Any]) -> list[str]:
    """The user's own classes and scorers that a configuration names."""
    stages = [value for key in ("force", "candidates") if isinstance(value := written.get(key), dict)]
    named = _codes([*(choices for by_stage in stages for choices in by_stage.values()), written.get("metric")])
    return [path for path in (*named, *_codes(written.get("trusted"))) if is_import_path(path)]


def _codes(choices: Any) -> list[str]:
    if isinstance(choices, list | tuple):
        return [code for item in choices for code in _codes(item)]
    return [str(code) for code in (choices if isinstance(choices, dict) else [choices])]


def _as_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "_", text.strip()).strip(".")[:100] or "model"


def load_config(file: "Config | str | Path | None" = None, **overrides: Any) -> Config:
    """The file's settings with the overrides on top. Its paths are relative to it, and theirs to the working folder."""
    overrides = {key: value for key, value in overrides.items() if value is not None and value != []}
    if file is None:
        return validated(Config, overrides, "the options").anchored(Path.cwd())
    if isinstance(file, Config):
        base = file
    else:
        path = Path(file).absolute()
        needed = {key: overrides[key] for key in ("data", "target") if key in overrides}
        base = validated(Config, needed | read_yaml(path), path.name).anchored(path.parent)
    values = {key: getattr(base, key) for key in base.model_fields_set}
    # The file's paths are absolute by now, so anchoring again moves only those of the overrides.
    config = validated(Config, values | overrides, "the options").anchored(Path.cwd())
    # Dropping one more column must not bring back a leak that the file drops.
    drop = [*config.drop, *(name for name in base.drop if name not in (*config.drop, *config.keep))]
    return config.model_copy(update={"drop": tuple(drop)}) if "drop" in overrides else config
