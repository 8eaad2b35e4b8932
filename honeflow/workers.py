"""Where fits run: in this process, or queued for worker processes or a Dask cluster."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from joblib import cpu_count
from threadpoolctl import threadpool_limits

T = TypeVar("T")
GRACE = 0.4
"""Seconds past the deadline in which a learner can still hand in what it has."""


class OutOfTimeError(Exception):
    pass


class Workers:
    """Runs jobs one after another in this process. A job takes `seconds` and `threads` as keywords."""

    slots = 1
    remote = False

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads

    def map(self, job: Callable[..., T], calls: Sequence[tuple], seconds: float, deadline: float) -> list[T]:
        """Each call may take `seconds`, and all must end by the deadline, on the clock of `time.monotonic`."""
        with threadpool_limits(self.threads):
            return [job(*call, seconds=allowed(seconds, deadline), threads=self.threads) for call in calls]

    @property
    def cores(self) -> int:
        """What a plan may count on. Threads beyond the second speed a fit up too unevenly."""
        return max(self.slots, min(self.threads, 2))

    def narrow(self, slots: int) -> None:
        """Run at most that many jobs at a time, where the other cores can then serve them as threads."""

    def close(self) -> None:
        pass


def allowed(seconds: float, deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise OutOfTimeError
    return min(seconds, left)


def usable_cores() -> int:
    """Within this process's affinity and its container's quota."""
    return cpu_count()


class Queued(Workers):
    """Hands jobs to something that runs `slots` of them at a time."""

    def __init__(self, slots: int, threads: int) -> None:
        super().__init__(threads)
        self.slots = slots
        self._closed = threading.Event()
        self._waiters = ThreadPoolExecutor(slots)

    def map(self, job: Callable[..., T], calls: Sequence[tuple], seconds: float, deadline: float) -> list[T]:
        futures = [self._waiters.submit(self._run, job, call, seconds, deadline) for call in calls]
        try:
            return [future.result() for future in futures]
        finally:
            for future in futures:
                future.cancel()

    def _run(self, job: Callable[..., Any], call: tuple, seconds: float, deadline: float) -> Any:
        raise NotImplementedError

    def close(self) -> None:
        self._closed.set()
        self._waiters.shutdown(cancel_futures=True)
