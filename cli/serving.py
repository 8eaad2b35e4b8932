"""`honeflow serve` and `honeflow ui`: MLflow's own servers, on loopback."""

import os
import sys
import tempfile
from typing import Annotated

from typer import Option

from honeflow.home import home
from honeflow.ports import LOOPBACK, listen

from .options import Name, Version
from .startup import keep_to_quota

Host = Annotated[str, Option(metavar="ADDRESS", help="Where to listen. Neither server asks for a password.")]
Port = Annotated[int, Option(metavar="N", min=0, max=65535)]


def serve(name: Name, port: Port = 5001, host: Host = LOOPBACK, version: Version = None) -> None:
    """Answer predictions over HTTP."""
    keep_to_quota()
    from ..tasks import registry, store

    entry = registry.resolve(name, version)

    import uvicorn
    from mlflow import pyfunc
    from mlflow.pyfunc import scoring_server

    with tempfile.TemporaryDirectory() as scratch:
        model = pyfunc.load_model(store.client().download_artifacts(str(entry.run_id), "model", scratch))
        app = scoring_server.init(model)
        with listen(port, host) as listener:
            address = f"http://{host}:{listener.getsockname()[1]}/invocations"
            print(
                f'{name} version {entry.version} answers at {address}. POST {{"dataframe_records": [{{...}}]}}.',
                flush=True,
            )
            uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def ui(port: Port = 5000, host: Host = LOOPBACK) -> None:
    """Open the runs and models in MLflow's UI."""
    from honeflow.tables.settings import masked

    from ..tasks import store

    uri = store.tracking_uri()
    if uri.startswith("http"):
        return print(f"The runs are on your MLflow server: {masked(uri)}")
    listen(port, host).close()
    log, address = home() / "ui.log", f"http://{host}:{port}/#/experiments?workflowType=machine_learning"
    print(f"MLflow's UI is starting at {address}\nIts log is {log}. Ctrl-C stops it.", flush=True)
    with log.open("wb") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    settings = {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    options = [
        "--host",
        host,
        "--port",
        str(port),
        "--workers",
        "1",
        "--no-serve-artifacts",
        "--uvicorn-opts",
        "--log-level warning",
    ]
    options += ["--default-artifact-root", str(store.artifact_root())]
    os.execve(sys.executable, [sys.executable, "-m", "mlflow", "server", *options], os.environ | settings)
