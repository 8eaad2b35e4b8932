"""A flow that brings its own server, so that there is nothing to start."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np
import pandas as pd
from prefect import Flow, get_client, tags
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.context import FlowRunContext
from prefect.states import Crashed

from honeflow.home import atomically, home
from honeflow.tables.settings import masked

from ..tasks import store
from ..tasks.checkpoints import digest
from ..tasks.tracking import has_died, this_process
from .connection import prefect_server

P = ParamSpec("P")
T = TypeVar("T")
_OWNER = "honeflow:"


class HostedFlow(Flow[P, T]):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        args, kwargs = tuple(map(_as_source, args)), {key: _as_source(value) for key, value in kwargs.items()}
        if FlowRunContext.get():
            return super().__call__(*args, **kwargs)
        # The server takes longer to start than this process, which can open MLflow's store meanwhile.
        with prefect_server(meanwhile=store.client):
            crash_abandoned_runs()
            with tags(_OWNER + this_process()):
                return super().__call__(*args, **kwargs)

    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        return _without_passwords(super().serialize_parameters(parameters))


def _as_source(value: Any) -> Any:
    """A data frame is saved in the project: it is too large for a parameter, and `diagnose` reads it again."""
    if not isinstance(value, pd.DataFrame):
        return value
    table = value.astype(dict.fromkeys(value.columns[value.dtypes == "object"], "str")).rename(columns=str)
    content = table.to_parquet(index=False)
    with atomically(path := home("frames") / f"{digest(np.frombuffer(content, np.uint8))}.parquet") as draft:
        draft.write_bytes(content)
    return str(path)


def _without_passwords(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_passwords(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_passwords(item) for item in value]
    return masked(value) if isinstance(value, str) else value


def hosted(work: Callable[P, T]) -> HostedFlow[P, T]:
    # The configuration is validated by its own model, with better messages.
    return HostedFlow(work, name=f"honeflow-{work.__name__}", validate_parameters=False, persist_result=False)


def crash_abandoned_runs() -> None:
    """Mark as crashed the runs whose process on this machine was killed."""
    unfinished = {"state": {"type": {"any_": ["PENDING", "RUNNING"]}}}
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(unfinished)):
            if any(has_died(tag.removeprefix(_OWNER)) for tag in run.tags if tag.startswith(_OWNER)):
                own = FlowRunFilter.model_validate({"id": {"any_": [run.id]}})
                crashed = Crashed(message="Its process was killed.")
                for task in client.read_task_runs(
                    flow_run_filter=own, task_run_filter=TaskRunFilter.model_validate(unfinished)
                ):
                    client.set_task_run_state(task.id, crashed, force=True)
                client.set_flow_run_state(run.id, crashed, force=True)
