"""Fits on a Dask cluster. Rows travel with each fit, so the workers need no shared folder."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from honeflow.errors import HoneflowError, InputError
from honeflow.workers import GRACE, OutOfTimeError, Queued, allowed


def _on_one_thread(job: Callable[..., Any], call: Sequence[Any], seconds: float) -> Any:
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        return job(*call, seconds=seconds, threads=1)


class Cluster(Queued):
    remote = True

    def __init__(self, address: str) -> None:
        try:
            from prefect_dask.task_runners import DaskTaskRunner
        except ImportError:
            raise InputError("--dask needs the extra: install honeflow[dask].") from None
        self._open = ExitStack()
        try:
            runner = DaskTaskRunner(address=address, client_kwargs={"timeout": 10, "set_as_default": False})
            self._client: Any = self._open.enter_context(runner).client
            self._client.wait_for_workers(1, timeout=10)
        except (OSError, ValueError) as error:
            self._open.close()
            raise HoneflowError(f"No Dask worker answers at {address}: {error}") from None
        super().__init__(slots=sum(self._client.nthreads().values()), threads=1)

    def _run(self, job: Callable[..., Any], call: tuple, seconds: float, deadline: float) -> Any:
        limit = min(deadline + GRACE, time.monotonic() + 6 * seconds + 30)
        # Wrapped, so that Dask does not search the rows for futures. It reruns a fit whose worker died.
        future = self._client.submit(_on_one_thread, job, _Arguments(call), allowed(seconds, deadline), pure=False)
        while not (self._closed.is_set() or time.monotonic() > limit):
            if future.done():
                return future.result()
            time.sleep(0.005)
        future.cancel()
        raise OutOfTimeError

    def close(self) -> None:
        super().close()
        self._open.close()


class _Arguments(tuple):
    __slots__ = ()
