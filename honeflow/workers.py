"""Where fits run: in this process, in worker processes that can be stopped, or on a Dask cluster."""

import math
import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from importlib import import_module
from typing import Any, TypeVar

import psutil
from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.process_executor import TerminatedWorkerError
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

    def close(self) -> None:
        pass


def allowed(seconds: float, deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise OutOfTimeError
    return min(seconds, left)


def usable_cores() -> int:
    """Within this process's affinity and its container's quota."""
    return cpu_count()


def _warm_up(parent: int) -> None:
    def die_with_parent() -> None:
        while psutil.pid_exists(parent) and (os.name == "nt" or os.getppid() == parent):
            time.sleep(0.25)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=die_with_parent, daemon=True).start()
    import_module(".fitting", __package__)


class _Process:
    """One worker, alone in its executor so that it can be killed without harming the others."""

    def __init__(self, threads: int) -> None:
        limits = {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "OPENBLAS", "MKL")}
        self.executor = ProcessPoolExecutor(1, initializer=_warm_up, initargs=(os.getpid(),), env=limits)
        self.pid = self.executor.submit(os.getpid)

    def memory(self) -> int:
        try:
            return psutil.Process(self.pid.result()).memory_info().rss if self.pid.done() else 0
        except psutil.NoSuchProcess:
            return 0

    def kill(self) -> None:
        self.executor.shutdown(wait=True, kill_workers=True)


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


class Processes(Queued):
    """A fit that hangs, crashes or eats the memory costs one worker process, which is replaced."""

    def __init__(self, cores: int, memory: float | None = None) -> None:
        threads = math.ceil(cores / 16)
        super().__init__(cores // threads, threads)
        self._memory = memory or 0.8 * psutil.virtual_memory().available / min(self.slots, 4)
        self._idle: queue.Queue[_Process] = queue.Queue()
        for _ in range(self.slots):
            self._idle.put(_Process(self.threads))

    def _run(self, job: Callable[..., Any], call: tuple, seconds: float, deadline: float) -> Any:
        process, healthy = self._idle.get(), True
        try:
            process.pid.result()
            limit = min(deadline + GRACE, time.monotonic() + 3 * seconds + 5)
            future = process.executor.submit(job, *call, seconds=allowed(seconds, deadline), threads=self.threads)
            healthy = False
            while not wait([future], timeout=0.1).done:
                if self._closed.is_set() or time.monotonic() > limit:
                    raise OutOfTimeError
                if process.memory() > self._memory:
                    raise MemoryError(f"it took more than its {self._memory / 2**30:.1f} GB of memory")
            if isinstance(future.exception(), TerminatedWorkerError):
                raise ChildProcessError("its worker process died")
            healthy = True
            return future.result()
        finally:
            if not healthy:
                process.kill()
            self._idle.put(process if healthy or self._closed.is_set() else _Process(self.threads))

    def close(self) -> None:
        super().close()
        while not self._idle.empty():
            self._idle.get().kill()


_spare: list[Processes] = []


def start_early() -> None:
    """Start the processes now, so that they load their libraries while this one loads its own."""
    _spare.append(Processes(usable_cores()))


def processes() -> Processes:
    return _spare.pop() if _spare else Processes(usable_cores())
