"""Checks on the data that run before any model does."""
