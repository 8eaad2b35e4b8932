"""How much memory there is, and giving back what is free."""

import ctypes
import sys
from pathlib import Path

import psutil
import pyarrow as pa

LARGE = 10_000_000
"""Bytes of rows from which releasing memory is worth its time."""
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def usable_memory() -> int:
    """The machine's bytes, or its container's."""
    limits = (path.read_text().strip() for path in _CONTAINER_LIMITS if path.exists())
    return min([psutil.virtual_memory().total, *map(int, filter(str.isdigit, limits))])


def release_memory() -> None:
    """Allocators keep freed memory, and after a few large trials that is most of a process."""
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
