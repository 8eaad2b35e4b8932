"""The connection to Prefect: the user's server if they have one, and else the embedded one."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import httpx
from prefect.context import SettingsContext, get_settings_context
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import get_current_settings

from honeflow.errors import HoneflowError

from ..tasks import stage
from ..tasks.store import require_answer
from . import server

_FINAL = ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]


def _updated(settings: Any, changes: Mapping[str, Any]) -> Any:
    nested = {
        key: _updated(getattr(settings, key), new) if isinstance(new, dict) else new for key, new in changes.items()
    }
    return settings.model_copy(update=nested)


def _settings(**changes: Any) -> SettingsContext:
    return SettingsContext(profile=get_settings_context().profile, settings=_updated(get_current_settings(), changes))


@contextmanager
def prefect_server(port: int | None = None, meanwhile: Callable[[], object] = lambda: None) -> Iterator[str]:
    """Flows that run within this are recorded. Yields the API's address; `port` is as for `server.Server`."""
    if url := get_current_settings().api.url or os.environ.get("PREFECT_API_URL"):
        require_answer("Prefect", "PREFECT_API_URL", f"{url.rstrip('/')}/health")
        meanwhile()
        with _settings(api={"url": url}):
            try:
                yield url
            finally:
                EventsWorker.drain_all(timeout=5, at_exit=False)
                APILogWorker.drain_all(timeout=5, at_exit=False)
        return
    own = server.started(port)
    quiet = {"client": {"server_version_check_enabled": False}, "logging": {"to_api": {"enabled": port is not None}}}
    try:
        with httpx.Client(base_url=own.url, trust_env=False, verify=False, timeout=300) as client:
            meanwhile()
            _await_start(client, own)
            with _settings(api={"url": own.url}, **quiet):
                try:
                    yield own.url
                finally:
                    _await_task_runs(client)
    finally:
        own.stop()


def _await_start(client: httpx.Client, own: server.Server) -> None:
    try:
        client.get("/health")
    except httpx.TransportError:
        errors = [line for line in own.log.read_text(errors="replace").splitlines() if "Error" in line[:50]]
        cause = errors[-1] if errors else f"See {own.log}."
        raise HoneflowError(
            f"The embedded Prefect server did not start. Is {own.log.parent} writable, with space left? {cause}"
        ) from None


def _await_task_runs(client: httpx.Client) -> None:
    """Task runs travel as events, which are stored in batches."""
    EventsWorker.drain_all(timeout=5, at_exit=False)
    ids, give_up = [str(run) for run in stage.started], time.monotonic() + 10
    stage.started.clear()
    query = {"task_runs": {"id": {"any_": ids}, "state": {"type": {"any_": _FINAL}}}}
    while ids and client.post("/task_runs/count", json=query).json() != len(ids) and time.monotonic() < give_up:
        time.sleep(0.05)
