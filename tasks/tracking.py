"""One MLflow run, with a child run for each candidate. Logging runs in a thread, beside the search."""

import os
import re
import socket
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from . import store

if TYPE_CHECKING:
    from mlflow import MlflowClient

OWNER = "honeflow.process"


def this_process() -> str:
    return f"{socket.gethostname()} {os.getpid()} {psutil.Process().create_time():.0f}"


def has_died(owner: str) -> bool:
    """Whether a process of this machine, named by `this_process`, is gone."""
    host, pid, created = owner.rsplit(" ", 2)
    try:
        process = psutil.Process(int(pid))
        alive = abs(process.create_time() - float(created)) < 2 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        alive = False
    return host == socket.gethostname() and not alive


def close_abandoned_runs(client: "MlflowClient") -> None:
    experiments = [
        experiment.experiment_id for experiment in client.search_experiments(filter_string="tags.honeflow = '1'")
    ]
    for run in client.search_runs(experiments, "attributes.status = 'RUNNING'") if experiments else ():
        if OWNER in run.data.tags and has_died(run.data.tags[OWNER]):
            client.set_terminated(run.info.run_id, "KILLED")


def _experiment(client: "MlflowClient", name: str) -> str:
    from mlflow.exceptions import MlflowException

    if (experiment := client.get_experiment_by_name(name)) is None:
        root = store.artifact_root()
        with suppress(MlflowException):  # Another process may have just made it.
            return client.create_experiment(
                name, root and f"{root}/{name}", {"honeflow": "1", "mlflow.experimentKind": "custom_model_development"}
            )
        experiment = client.get_experiment_by_name(name)
    assert experiment
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return experiment.experiment_id


def _record(client: "MlflowClient", run_id: str, params: Mapping[str, Any], metrics: Mapping[str, Any]) -> None:
    from mlflow.entities import Metric, Param

    def key(name: str) -> str:
        return re.sub(r"[^\w. -]", "_", name)[:250]

    now = int(time.time() * 1000)
    client.log_batch(
        run_id,
        [Metric(key(name), float(value), now, 0) for name, value in metrics.items() if value is not None],
        [Param(key(name), str(value)[:6000]) for name, value in params.items() if value is not None],
    )


class Tracker:
    def __init__(self, experiment: str, title: str, tags: Mapping[str, str]) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._pending: list[Future] = []
        self._run = self._thread.submit(self._begin, experiment, title, tags)

    def _begin(self, experiment: str, title: str, tags: Mapping[str, str]) -> Any:
        client = store.client()
        close_abandoned_runs(client)
        return client.create_run(
            _experiment(client, experiment), tags={OWNER: this_process(), **tags}, run_name=title
        ).info

    @property
    def run_id(self) -> str:
        return self._run.result().run_id

    @property
    def artifact_uri(self) -> str:
        return self._run.result().artifact_uri

    def later(self, action: Callable[["MlflowClient"], object]) -> None:
        self._pending.append(self._thread.submit(lambda: action(store.client())))

    def log(self, params: Mapping[str, Any] | None = None, metrics: Mapping[str, Any] | None = None) -> None:
        self.later(lambda client: _record(client, self.run_id, params or {}, metrics or {}))

    def tag(self, name: str, value: str) -> None:
        self.later(lambda client: client.set_tag(self.run_id, name, value))

    def attach(self, folder: Path, leave_out: Collection[str] = ()) -> None:
        def log(client: "MlflowClient") -> None:
            for path in folder.iterdir():
                if path.is_dir():
                    client.log_artifacts(self.run_id, str(path), path.name)
                elif path.name not in leave_out and not path.name.startswith("."):
                    client.log_artifact(self.run_id, str(path))

        self.later(log)

    def child(
        self, title: str, params: Mapping[str, Any], metrics: Mapping[str, Any], failure: str | None = None
    ) -> None:
        ended = int(time.time() * 1000)

        def log(client: "MlflowClient") -> None:
            tags = {"mlflow.parentRunId": self.run_id, OWNER: this_process()}
            tags |= {"mlflow.note.content": failure} if failure else {}
            began = ended - int(1000 * metrics.get("seconds", 0))
            run_id = client.create_run(self._run.result().experiment_id, began, tags, title).info.run_id
            _record(client, run_id, params, metrics)
            client.set_terminated(run_id, "FAILED" if failure else "FINISHED", ended)

        self.later(log)

    def flush(self) -> None:
        self._run.result()
        while self._pending:
            self._pending.pop(0).result()

    def end(self, status: str) -> None:
        self._thread.shutdown(cancel_futures=True)
        store.client().set_terminated(self.run_id, status)


@contextmanager
def tracked(experiment: str, title: str, tags: Mapping[str, str]) -> Iterator[Tracker]:
    store.require_server()
    tracker = Tracker(experiment, title, tags)
    try:
        yield tracker
        tracker.flush()
    except BaseException as error:
        with suppress(Exception):  # The first error is the one to show.
            tracker.end("FAILED" if isinstance(error, Exception) else "KILLED")
        raise
    tracker.end("FINISHED")
