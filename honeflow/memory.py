"""Gives freed memory back to the system. Allocators keep it, and after a few large trials that is most of a process."""

import ctypes
import sys

import pyarrow as pa

LARGE = 10_000_000
"""Bytes of rows from which that is worth its time."""


def release_memory() -> None:
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
