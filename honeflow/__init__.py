"""Improve a model on tabular data by evidence."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .estimators import HoneClassifier, HoneRegressor

__all__ = ["HoneClassifier", "HoneRegressor"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".estimators", __name__), name)
