"""Prefect's server in a thread of this process. All use of Prefect's internals is in this module.

The stock ephemeral server takes twice as long to start, drops task runs at exit and outlives a SIGTERM.
"""

import asyncio
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import copy_context
from importlib.metadata import version
from pathlib import Path
from typing import Any

import httpx
from filelock import FileLock
from prefect.context import SettingsContext, get_settings_context
from prefect.events.worker import EventsWorker
from prefect.settings import get_current_settings

from ..errors import HoneflowError
from ..home import atomically, home
from ..ports import listen
from ..tasks import stage
from ..tasks.store import require_answer

_SERVICES = {
    "task_run_recorder": {"batch_size": 500, "read_batch_size": 1, "flush_interval": 1},
    "event_persister": {"enabled": False},
    "triggers": {"enabled": False},
}
_FINAL = ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]


def _updated(settings: Any, changes: dict[str, Any]) -> Any:
    nested = {
        key: _updated(getattr(settings, key), new) if isinstance(new, dict) else new for key, new in changes.items()
    }
    return settings.model_copy(update=nested)


def _settings(**changes: Any) -> SettingsContext:
    return SettingsContext(profile=get_settings_context().profile, settings=_updated(get_current_settings(), changes))


def _url(database: Path) -> str:
    return f"sqlite+aiosqlite:///{database.as_posix()}"


def _database_settings(database: Path) -> dict[str, Any]:
    from pydantic import SecretStr

    return {"connection_url": SecretStr(_url(database)), "migrate_on_start": False, "timeout": 30.0}


def database_url() -> str:
    """The embedded database, made or migrated if need be, once however many processes ask."""
    folder = home() / "prefect"
    ready = folder / f"schema-{version('prefect')}"
    if not ready.exists():
        with FileLock(home("locks") / "prefect.lock"):
            if not folder.exists():
                with atomically(folder) as draft:
                    draft.mkdir()
                    _migrate(draft / "prefect.db")
            elif not ready.exists():
                _migrate(folder / "prefect.db")
            ready.touch()
    return _url(folder / "prefect.db")


def _own_database() -> AbstractContextManager:
    """Prefect remembers the first database that a process uses. Within this, it reads the settings again."""
    from prefect.server.database.dependencies import temporary_database_config

    return temporary_database_config(None)


def _migrate(database: Path) -> None:
    from concurrent.futures import ThreadPoolExecutor

    from prefect.server.database import provide_database_interface

    async def create() -> None:
        interface = provide_database_interface()
        await interface.create_db()
        await (await interface.engine()).dispose()

    # A thread of its own, since a notebook's already has an event loop.
    with _settings(server={"database": _database_settings(database)}), _own_database(), ThreadPoolExecutor(1) as thread:
        thread.submit(copy_context().run, asyncio.run, create()).result()


@contextmanager
def prefect_server(port: int | None = None) -> Iterator[str]:
    """Within this, flows run against the user's server if they have one, and else against the embedded one.

    With a port, that one is a full server, with schedules, automations and the UI. Yields the API's address.
    """
    if url := get_current_settings().api.url or os.environ.get("PREFECT_API_URL"):
        require_answer("Prefect", "PREFECT_API_URL", f"{url.rstrip('/')}/health")
        with _settings(api={"url": url}):
            yield url
        return
    database_url()
    with listen(port or 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
        own = {"database": _database_settings(home() / "prefect" / "prefect.db"), "analytics_enabled": False}
        client = {
            "api": {"url": url},
            "client": {"server_version_check_enabled": False},
            "cloud": {"enable_orchestration_telemetry": False},
        }
        if port is None:
            server = {"register_blocks_on_start": False, "ui": {"enabled": False}, "services": _SERVICES}
            client["logging"] = {"to_api": {"enabled": False}}
        else:
            server = {
                "ui": {
                    "api_url": url,
                    "static_directory": str(home("prefect-home", "ui")),
                    "show_promotional_content": False,
                }
            }
        with _settings(server=own | server, **client), _own_database(), _serving(listener, ephemeral=port is None):
            try:
                yield url
            finally:
                _await_task_runs(url)


@contextmanager
def _serving(listener: socket.socket, ephemeral: bool) -> Iterator[None]:
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=ephemeral, ignore_cache=True)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, log_level="critical", timeout_graceful_shutdown=1))
    thread = threading.Thread(target=copy_context().run, args=(server.run, [listener]), daemon=True)
    thread.start()
    while not server.started:
        if not thread.is_alive():
            raise HoneflowError(f"The embedded Prefect server did not start. Is {home()} writable, with space left?")
        time.sleep(0.01)
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(3)


def _await_task_runs(url: str) -> None:
    """Task runs travel as events, which are stored in batches."""
    EventsWorker.drain_all(timeout=5, at_exit=False)
    ids, give_up = [str(run) for run in stage.started], time.monotonic() + 5
    stage.started.clear()
    query = {"task_runs": {"id": {"any_": ids}, "state": {"type": {"any_": _FINAL}}}}
    with httpx.Client(trust_env=False, verify=False) as client:
        while (
            ids and client.post(f"{url}/task_runs/count", json=query).json() != len(ids) and time.monotonic() < give_up
        ):
            time.sleep(0.05)
