"""The `honeflow` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import gc
import io
import logging
import os
import shutil
import signal
import sys
from typing import Annotated

import typer

from honeflow.errors import HoneflowError, InputError
from honeflow.home import home_path, switch_off_telemetry

from . import data, models, predicting, serving, training, upkeep

_SERVICES = {
    "mlflow": "MLflow",
    "sqlalchemy": "MLflow's store",
    "sqlite3": "MLflow's store",
    "prefect": "Prefect",
    "httpx": "Prefect",
}
"""By the package of an error that is no fault of this program, such as a full disk or a server that went away."""

app = typer.Typer(
    help="Improve a model on tabular data by evidence.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"honeflow {version('honeflow')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


for command in (
    *(data.init, data.check, training.train, predicting.predict, predicting.evaluate, upkeep.diagnose),
    *(upkeep.retrain, upkeep.schedule, models.models, models.promote, models.rollback, models.clean),
    *(serving.serve, serving.ui),
):
    app.command()(command)


def _prepare_process() -> None:
    switch_off_telemetry()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL")
    os.environ.setdefault("PREFECT_LOGGING_INTERNAL_LEVEL", "CRITICAL")
    os.environ.setdefault("PREFECT_SERVER_LOGGING_LEVEL", "CRITICAL")
    if not os.environ.get("PREFECT_API_URL"):
        os.environ.setdefault("PREFECT_HOME", str(home_path() / "prefect-home"))
    logging.captureWarnings(True)
    logging.getLogger("py.warnings").disabled = True
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    # The libraries make millions of lasting objects at import, which the collector would walk again and again.
    gc.set_threshold(1_500_000, 10, 10)
    # Users' own classes are found beside their configuration, as `python -m` would find them.
    sys.path.append(os.getcwd())  # noqa: PTH109


def _run() -> int:
    try:
        app()
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else 0
    except HoneflowError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except OSError as error:
        print(f"Error: {error}", file=sys.stderr)
    except Exception as error:
        if (service := _SERVICES.get(type(error).__module__.partition(".")[0])) is None:
            raise
        from honeflow.tables.settings import masked

        cause = masked(str(error).strip().partition("\n")[0])
        if home_path().exists() and shutil.disk_usage(home_path()).free < 2**20:
            cause = f"the disk is full at {home_path()}. Free some space, as `honeflow clean` does."
        print(
            f"Error: {service} failed: {cause}\nFinished fits are kept, and the same command resumes from them.",
            file=sys.stderr,
        )
    return 1


def main() -> None:
    _prepare_process()
    status = _run()
    sys.stdout.flush()
    sys.stderr.flush()
    # All work is stored by now, and unloading the libraries would take two more seconds.
    os._exit(status)
