"""The embedded Prefect server, as a child process that ends with its parent. It leans on Prefect's internals.

The stock ephemeral server takes three times as long to start, drops task runs at exit and outlives a SIGTERM.
"""

import gc
import os
import socket
import subprocess
import sys
import threading
from importlib.metadata import version
from pathlib import Path
from typing import Any

from honeflow.home import atomically, home
from honeflow.ports import LOOPBACK, listen

_BRIEF = {
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "500",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_READ_BATCH_SIZE": "1",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
}
_FLUSH_SECONDS = 0.25


class Server:
    """Without a port it only records runs. With one (0 is any), it also has schedules, automations and the UI."""

    def __init__(self, port: int | None = None) -> None:
        with listen(port or 0) as listener:
            self.url = f"http://{LOOPBACK}:{listener.getsockname()[1]}/api"
            full = {
                "PREFECT_SERVER_UI_API_URL": self.url,
                "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home() / "prefect-home" / "ui"),
                "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
            }
            own = {
                "HONEFLOW_HOME": str(home()),
                "PREFECT_HOME": str(home() / "prefect-home"),
                "PREFECT_SERVER_DATABASE_CONNECTION_URL": _database_url(home() / "prefect"),
                "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
                "PREFECT_SERVER_DATABASE_TIMEOUT": "30",
            }
            self.log = home() / "prefect-server.log"
            with self.log.open("wb") as log:
                self.process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__, str(listener.fileno()), "brief" if port is None else "full"],
                    env=os.environ | own | (_BRIEF if port is None else full),
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    pass_fds=[listener.fileno()],
                    start_new_session=True,
                )

    def stop(self) -> None:
        self.process.kill()
        self.process.communicate()


_spare: list[Server] = []


def start_early() -> None:
    """Start the server now, so that it loads its libraries while this process loads its own."""
    if not os.environ.get("PREFECT_API_URL"):
        _spare.append(Server())


def started(port: int | None) -> Server:
    return _spare.pop() if _spare and port is None else Server(port)


def _database_url(folder: Path) -> str:
    return f"sqlite+aiosqlite:///{(folder / 'prefect.db').as_posix()}"


def _prepare_database() -> None:
    """Made beside its final name and under a lock, since two processes that migrate one file break it."""
    from filelock import FileLock

    folder = home() / "prefect"
    ready = folder / f"schema-{version('prefect')}"
    if ready.exists():
        return
    with FileLock(home("locks") / "prefect.lock"):
        if not folder.exists():
            with atomically(folder) as draft:
                draft.mkdir()
                _migrate(draft)
        elif not ready.exists():
            _migrate(folder)
        ready.touch()


def _migrate(folder: Path) -> None:
    import asyncio

    from prefect.server.database.configurations import AioSqliteConfiguration
    from prefect.server.database.dependencies import provide_database_interface, temporary_database_config

    async def create() -> None:
        interface = provide_database_interface()
        await interface.create_db()
        await (await interface.engine()).dispose()

    with temporary_database_config(AioSqliteConfiguration(connection_url=_database_url(folder))):
        asyncio.run(create())


def _die_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


def _serve(descriptor: int, brief: bool) -> None:
    threading.Thread(target=_die_with_parent, daemon=True).start()
    gc.disable()
    import uvicorn
    from prefect.server.api.server import create_app
    from prefect.server.services import task_run_recorder

    # A command ends only when its task runs are stored, and the setting for this takes only whole seconds.
    consumer: Any = task_run_recorder.consumer
    task_run_recorder.consumer = lambda **options: consumer(**options | {"flush_every": _FLUSH_SECONDS})
    _prepare_database()
    app = create_app(ephemeral=brief)
    gc.freeze()
    gc.enable()
    uvicorn.Server(uvicorn.Config(app, log_config=None, log_level="critical")).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    _serve(int(sys.argv[1]), sys.argv[2] == "brief")
