"""Prefect flows, to call or to nest in one's own."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from honeflow.home import switch_off_telemetry

switch_off_telemetry()

if TYPE_CHECKING:
    from .diagnosing import diagnose
    from .prediction import predict
    from .retraining import retrain
    from .training import train

_MODULES = {"train": "training", "predict": "prediction", "retrain": "retraining", "diagnose": "diagnosing"}
__all__ = ["diagnose", "predict", "retrain", "train"]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
