"""Prefect tasks, checkpoints and MLflow logging."""

from honeflow.home import switch_off_telemetry

switch_off_telemetry()
