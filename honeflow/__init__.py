"""Improve a model on tabular data by evidence."""
