"""Getting a flow under way quickly, since the budget covers the whole command."""

import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager


def process_start() -> float:
    """When this process began, by `time.time`."""
    import psutil

    # On Linux the boot time is known only to the second, so the age is taken from the clock that counts from boot.
    if hasattr(time, "CLOCK_BOOTTIME"):
        return (
            time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + psutil.Process().create_time() - psutil.boot_time()
        )
    return psutil.Process().create_time()


@contextmanager
def running_a_flow(local_workers: bool = True) -> Iterator[None]:
    from ..flows import server

    server.start_early()
    if local_workers:
        from honeflow import processes

        processes.start_early()
    gc.freeze()
    from . import terminal

    with terminal.progress():
        yield
