"""What honeflow refuses, before it has spent time on it."""

from ..errors import InputError
from ..memory import usable_memory

MOST_COLUMNS = 20_000
MOST_CLASSES = 500
LEAST_ROWS = 20
MEMORY_SHARE = 1 / 3
"""Of the machine's memory, what a table may take as it is read."""


def check_width(name: str, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(f"{name} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. Leave some out.")


def check_size(name: str, size: float) -> None:
    if size > (most := MEMORY_SHARE * usable_memory()):
        raise InputError(
            f"{name} takes {size / 2**30:.1f} GB or more, and the limit is a third of this machine's memory "
            f"({most / 2**30:.1f} GB). Train on a sample of the rows, or on a larger machine."
        )
