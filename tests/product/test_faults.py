import os
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from support import HONEFLOW, cli, eventually

from honeflow.ports import listen

SEARCH = ["train", "customers.csv", "--target", "y", "--name", "m"]


def running(database, sql):
    with sqlite3.connect(f".honeflow/{database}") as connection:
        return connection.execute(sql).fetchall()


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_killed_run_leaves_nothing_behind_and_resumes(alone):
    cli("train", "--name", "m")
    finished = {}
    for number in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT):
        known = len(list(alone.glob(".honeflow/checkpoints/*/*/train/*.pickle")))
        with subprocess.Popen([HONEFLOW, *SEARCH], stderr=subprocess.PIPE, text=True, start_new_session=True) as run:
            eventually(
                lambda known=known: len(list(alone.glob(".honeflow/checkpoints/*/*/train/[!.]*.pickle"))) >= known + 3
            )
            family = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
            addresses = {
                end.ip
                for process in family
                for link in process.net_connections()
                for end in (link.laddr, link.raddr)
                if end
            }
            # Ctrl-C reaches the whole group.
            (os.killpg if number == signal.SIGINT else os.kill)(run.pid, number)
            assert "Traceback" not in run.communicate(timeout=30)[1]
        assert run.returncode != 0 and addresses == {"127.0.0.1"}
        eventually(lambda family=family: all(map(is_gone, family)), 10)
        finished = {
            path: path.stat().st_mtime_ns for path in alone.glob(".honeflow/checkpoints/*/*/train/logistic*.pickle")
        } | finished
    assert "version 1" in cli("predict", "m", "customers.csv", "--out", "p.csv")
    assert all(path.stat().st_mtime_ns == stamp for path, stamp in finished.items())
    assert running("mlflow.db", "SELECT name FROM runs WHERE status = 'RUNNING'") == []
    for table in ("flow_run", "task_run"):
        assert running("prefect/prefect.db", f"SELECT name FROM {table} WHERE state_type = 'RUNNING'") == []


def test_four_first_runs_at_once_all_succeed(alone):
    runs = [subprocess.Popen([HONEFLOW, "train"], stdout=subprocess.DEVNULL) for _ in range(4)]
    assert [run.wait(300) for run in runs] == [0] * 4
    assert [entry["version"] for entry in cli("models", alone.name, "--json")["versions"]] == [1, 2, 3, 4]


def test_predicting_during_a_promotion_gets_one_model_or_the_other(project):
    from honeflow.flows import train
    from honeflow.tasks import registry

    train("honeflow.yaml"), train("honeflow.yaml", drop="b")
    flipping = threading.Thread(target=lambda: [registry.promote(project.name, 1 + i % 2) for i in range(40)])
    flipping.start()
    loaded = [registry.load(project.name) for _ in range(10)]
    flipping.join()
    assert all(("b" in model.schema.inputs) == (version == 1) for model, version, _ in loaded)


@pytest.mark.parametrize(("variable", "product"), [("MLFLOW_TRACKING_URI", "MLflow"), ("PREFECT_API_URL", "Prefect")])
def test_an_unreachable_server_is_named(project, variable, product):
    with listen(0) as closed:
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
    assert f"The {product} server does not answer" in cli("train", env={variable: address}, status=1)


def test_a_folder_that_cannot_be_written_is_named(alone):
    assert "HONEFLOW_HOME" in cli("train", env={"HONEFLOW_HOME": str(alone / "customers.csv" / "state")}, status=2)


def test_a_full_disk_leaves_the_earlier_output_whole(project):
    from honeflow.flows import train

    train("honeflow.yaml")
    Path("p.csv").write_text("earlier")
    script = f"""
import resource, signal, sys
from honeflow.cli import main
from honeflow.tables import writing
write = writing.write
def with_little_room(*arguments):
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    write(*arguments)
writing.write = with_little_room
sys.argv = ["honeflow", "predict", "{project.name}", "customers.csv", "--out", "p.csv"]
main.main()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.startswith("Error:")
    assert Path("p.csv").read_text() == "earlier" and not list(project.glob(".*p.csv"))
