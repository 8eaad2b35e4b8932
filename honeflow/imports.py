"""Objects that users name by import path."""

from pkgutil import resolve_name
from typing import Any

from .errors import InputError


def is_import_path(name: str) -> bool:
    return "." in name or ":" in name


def imported(path: str) -> Any:
    try:
        return resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f'Cannot import "{path}": {error}. Install its package or put it on PYTHONPATH.') from None
