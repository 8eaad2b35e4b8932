"""Prefect tasks, checkpoints and MLflow logging."""
