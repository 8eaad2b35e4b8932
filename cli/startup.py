"""Getting a flow under way quickly, since the budget covers the whole command."""

import gc
import os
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


def keep_to_quota() -> None:
    """The numeric libraries start a thread for each core of the host, though a container may use only a few."""
    from threadpoolctl import threadpool_limits

    from honeflow.workers import usable_cores

    if "OMP_NUM_THREADS" not in os.environ:
        os.environ["OMP_NUM_THREADS"] = str(cores := usable_cores())
        threadpool_limits(cores)


@contextmanager
def running_a_flow(local_workers: bool = True) -> Iterator[None]:
    from ..flows import server

    server.start_early()
    keep_to_quota()
    if local_workers:
        from honeflow import processes

        processes.start_early()
    gc.freeze()
    from . import terminal

    with terminal.progress():
        yield
