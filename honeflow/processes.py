"""Worker processes. A fit that hangs, crashes or eats the memory costs one of them, which is replaced."""

import multiprocessing
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

import psutil
from joblib.externals.loky.backend import get_context
from threadpoolctl import ThreadpoolController

from . import channel
from .memory import LARGE, release_memory, usable_memory
from .workers import GRACE, OutOfTimeError, Queued, allowed, usable_cores

MOST_CELLS = 20_000_000
"""Of a table. Beyond them, a copy for each worker costs more than it gains."""
_MOST_PROCESSES = 16


def _work(pipe: Connection, parent: int) -> None:
    def die_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.25)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=die_with_parent, daemon=True).start()
    # Whatever a learner prints must not end up in the parent's JSON.
    os.dup2(2, 1)
    os.environ["OMP_NUM_THREADS"] = "1"
    import_module(".fitting", __package__)
    pools = ThreadpoolController()
    with suppress(EOFError, ConnectionError):
        pipe.send(None)
        while True:
            if _answer(pipe, pools) > LARGE:
                release_memory()


def _answer(pipe: Connection, pools: ThreadpoolController) -> int:
    """Run one job; returns the bytes that it came with."""
    (job, call, seconds, threads), shared = channel.receive(pipe)
    pools.limit(limits=threads)
    try:
        channel.send(pipe, (job(*call, seconds=seconds, threads=threads), None), shared)
    except Exception as error:
        channel.send(pipe, (None, error), shared)
    return sum(array.nbytes for array in shared)


class _Process:
    def __init__(self, forked: bool = False) -> None:
        # Loky's start, unlike the standard one, does not run the user's script again.
        context: Any = multiprocessing.get_context("fork") if forked else get_context("loky")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_work, args=(theirs, os.getpid()), daemon=True)
        self.process.start()
        theirs.close()
        self._ready = False

    def await_start(self) -> None:
        if not self._ready:
            self.pipe.recv()
            self._ready = True

    def memory(self) -> int:
        try:
            return psutil.Process(self.process.pid).memory_info().rss
        except psutil.NoSuchProcess:
            return 0

    def kill(self) -> None:
        if self.process.is_alive():
            os.kill(self.process.pid, signal.SIGKILL)
        self.process.join()
        self.pipe.close()


class Processes(Queued):
    def __init__(self, cores: int, memory: float | None = None, forked: bool = False) -> None:
        slots = min(cores, _MOST_PROCESSES)
        super().__init__(slots, cores // slots)
        self._cores = cores
        self._memory = memory or 0.8 * min(psutil.virtual_memory().available, usable_memory()) / min(slots, 4)
        self._idle: queue.Queue[_Process] = queue.Queue()
        self._all = [_Process(forked) for _ in range(slots)]
        for process in self._all:
            self._idle.put(process)

    def narrow(self, slots: int) -> None:
        while self.slots > slots and self._cores // slots > self.threads:
            self._all.remove(process := self._idle.get())
            process.kill()
            self.slots -= 1
        self.threads, self._waiters = self._cores // self.slots, ThreadPoolExecutor(self.slots)

    def _replace(self) -> None:
        """A new process takes seconds to load its libraries, and until then the others get the jobs."""

        def offer(process: _Process) -> None:
            with suppress(EOFError, OSError):
                process.await_start()
            self._idle.put(process)

        self._all.append(process := _Process())
        threading.Thread(target=offer, args=(process,), daemon=True).start()

    def _run(self, job: Callable[..., Any], call: tuple, seconds: float, deadline: float) -> Any:
        process, healthy = self._idle.get(), True
        try:
            process.await_start()
            limit, seconds = min(deadline + GRACE, time.monotonic() + 3 * seconds + 5), allowed(seconds, deadline)
            healthy = False
            shared = channel.send(process.pipe, (job, call, seconds, self.threads))
            while not process.pipe.poll(0.1):
                if self._closed.is_set() or time.monotonic() > limit:
                    raise OutOfTimeError
                if process.memory() > self._memory:
                    raise MemoryError(f"it took more than its {self._memory / 2**30:.1f} GB of memory")
            (result, error), _ = channel.receive(process.pipe, shared)
            healthy = True
        except (EOFError, ConnectionError):
            healthy = False
            raise ChildProcessError("its worker process died") from None
        finally:
            if not healthy:
                process.kill()
            if healthy or self._closed.is_set():
                self._idle.put(process)
            else:
                self._replace()
        if error:
            raise error
        return result

    def close(self) -> None:
        super().close()
        while self._all:
            self._all.pop().kill()


_spare: list[Processes] = []


def start_early() -> None:
    """For a process that has no threads yet. On Linux the workers then inherit its libraries, and load none."""
    if forked := sys.platform == "linux":
        import_module(".fitting", __package__)
    _spare.append(Processes(usable_cores(), forked=forked))


def processes() -> Processes:
    return _spare.pop() if _spare else Processes(usable_cores())
