"""The preparation stages, one module each."""
