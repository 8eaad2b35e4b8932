"""Prefect tasks, checkpoints and MLflow logging."""

from ..home import switch_off_telemetry

switch_off_telemetry()
