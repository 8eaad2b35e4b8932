"""What the tasks of one flow run share: the clock, the workers and the MLflow run."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property

from prefect.runtime import flow_run

from honeflow.config import Config
from honeflow.problem import Problem
from honeflow.processes import MOST_CELLS, processes
from honeflow.rows import Rows
from honeflow.splits import Split
from honeflow.tables.dataset import Dataset
from honeflow.workers import Workers, usable_cores

from .checkpoints import Checkpoints
from .fitting import RecordedLab
from .housekeeping import tidy
from .tracking import Tracker, tracked


@dataclass
class Job:
    config: Config
    command: str
    began: float
    """On the clock of `time.monotonic`."""
    tracker: Tracker
    workers: Workers
    fresh: bool
    data_digest: str = ""

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.began

    @property
    def delivery(self) -> str:
        """The data, with the moment at which its joins are cut off."""
        return f"{self.data_digest} {self.config.as_of or ''}".strip()

    @cached_property
    def checkpoints(self) -> Checkpoints:
        assert self.data_digest, "the data must be loaded first"
        return Checkpoints(self.config.model_name, self.data_digest, self.fresh)

    def problem(self, dataset: Dataset, cores: int | None = None) -> Problem:
        """Suits the workers to it. A very large table is fitted in this process, one fit at a time on all cores."""
        if dataset.frame.size > MOST_CELLS and not self.workers.remote:
            self.workers.close()
            self.workers = Workers(threads=usable_cores())
        problem = Problem(dataset, self.config, cores or self.workers.cores)
        self.workers.narrow(problem.useful_slots)
        return problem

    def close(self) -> None:
        if "checkpoints" in vars(self):
            tidy(self.config.model_name)
            self.checkpoints.close()

    def lab(self, rows: Rows, splits: Sequence[Split], metric: str) -> RecordedLab:
        return RecordedLab(rows, splits, self.workers, self.config.seed, metric, self.checkpoints)


@contextmanager
def open_job(
    config: Config, title: str, *, fresh: bool = False, dask: str | None = None, started: float | None = None
) -> Iterator[Job]:
    """`started` is when the command began, by `time.time`, if that was before this flow."""
    began = time.monotonic() - (time.time() - started if started else 0)
    if dask:
        from .cluster import Cluster

        workers: Workers = Cluster(dask)
    else:
        workers = processes()
    tags = {"honeflow.command": title, "prefect.flow_run": str(flow_run.id)}
    with (
        closing(workers),
        tracked(config.model_name, f"{title} {time.strftime('%Y-%m-%d %H:%M')}", tags) as tracker,
        closing(Job(config, title, began, tracker, workers, fresh)) as job,
    ):
        yield job
