"""YAML files that people write, checked against a model with errors they can act on."""

from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from .errors import InputError, did_you_mean

M = TypeVar("M", bound=BaseModel)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path.name} is not valid YAML: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path.name} must hold settings as `key: value` lines.")
    return content


def validated(model: type[M], values: dict[str, Any], origin: str) -> M:
    try:
        return model.model_validate(values)
    except ValidationError as invalid:
        problems = sorted(invalid.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise InputError(_explain(problems[0], model, origin)) from None


def _explain(problem: Any, model: type[BaseModel], origin: str) -> str:
    where = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        known = _keys(model) if len(problem["loc"]) > 1 else model.model_fields
        return f'{origin} has an unknown key "{where}". {did_you_mean(str(problem["loc"][-1]), known)}'
    if problem["type"] == "missing":
        return f'"{where}" is not set. Add it to {origin}.'
    return f"{origin}: {where + ': ' if where else ''}{problem['msg'].removeprefix('Value error, ')}"


def _keys(annotation: Any, within: tuple[type, ...] = ()) -> list[str]:
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return [key for argument in get_args(annotation) for key in _keys(argument, within)]
    fields = {} if annotation in within else annotation.model_fields
    inner = [key for field in fields.values() for key in _keys(field.annotation, (*within, annotation))]
    return [*(field.alias or name for name, field in fields.items()), *inner]
