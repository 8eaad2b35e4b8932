import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest
from support import HONEFLOW, cli, eventually

from honeflow.ports import listen

SEARCH = ["train", "customers.csv", "--target", "y", "--name", "m"]


def assert_nothing_runs():
    queries = [
        ("mlflow.db", "SELECT name FROM runs WHERE status = 'RUNNING'"),
        *(
            ("prefect/prefect.db", f"SELECT name FROM {kind}_run WHERE state_type = 'RUNNING'")
            for kind in ("flow", "task")
        ),
    ]
    for database, sql in queries:
        with closing(sqlite3.connect(f".honeflow/{database}")) as connection:
            assert connection.execute(sql).fetchall() == []


def is_gone(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def test_a_search_stays_on_loopback_and_resumes_when_killed_amid_its_fits(alone):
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
        eventually(lambda family=family: all(is_gone(process.pid) for process in family), 10)
        finished = {
            path: path.stat().st_mtime_ns for path in alone.glob(".honeflow/checkpoints/*/*/train/logistic*.pickle")
        } | finished
    assert "version 1" in cli("predict", "m", "customers.csv", "--out", "p.csv")
    assert all(path.stat().st_mtime_ns == stamp for path, stamp in finished.items())
    assert_nothing_runs()


STAGES = ("load", "split", "train", "blend", "evaluate", "refit", "register", "report")
SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT)
STOP_AT = """
import logging, os, sys, time, psutil
from honeflow.cli.main import main
stage, number = sys.argv[1], int(sys.argv[2])
class Stop(logging.Handler):
    def emit(self, record):
        if record.stage == stage and not record.done:
            print(*(child.pid for child in psutil.Process().children(recursive=True)), flush=True)
            os.kill(os.getpid(), number)
            time.sleep(30)
logging.getLogger("honeflow").addHandler(Stop())
sys.argv = ["honeflow", "train", "--drop", "c"]
main()
"""


@pytest.mark.parametrize("shift", [0, *(pytest.param(shift, marks=pytest.mark.slow) for shift in (1, 2))])
def test_a_run_stopped_at_any_stage_leaves_the_champion_and_its_finished_fits(alone, shift):
    cli("train")
    finished = {}
    for place, stage in enumerate(STAGES):
        number = SIGNALS[(place + shift) % len(SIGNALS)]
        run = subprocess.run([sys.executable, "-c", STOP_AT, stage, str(number)], capture_output=True, text=True)
        assert run.returncode != 0 and "Traceback" not in run.stderr, (stage, run.stderr)
        children = [int(pid) for pid in run.stdout.split()]
        assert children
        eventually(lambda children=children: all(map(is_gone, children)), 10)
        finished = {
            path: path.stat().st_mtime_ns for path in alone.glob(".honeflow/checkpoints/**/[!.]*.pickle")
        } | finished
    assert "version 1" in cli("predict", alone.name, "customers.csv", "--out", "p.csv")
    resumed = cli("train", "--drop", "c", "--json")
    assert (resumed["replaced"], resumed["champion"]) == (1, resumed["version"])
    assert {path: path.stat().st_mtime_ns for path in alone.glob(".honeflow/checkpoints/**/[!.]*.pickle")} == finished
    assert_nothing_runs()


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


ON_A_SMALL_DISK = """
mkdir disk && mount -t tmpfs -o size=40m none disk && cp customers.csv honeflow.yaml disk && cd disk || exit 99
attempt() { label=$1; shift; "$HONEFLOW" "$@" > ../$label.txt 2>&1; echo $? >> ../$label.txt; }
attempt first train
fallocate -l $(( $(df --output=avail -B1 . | tail -1) - 150000 )) filler
attempt full train --drop c
rm filler
mount -o remount,ro .
attempt read_only train
attempt predict predict "$NAME" customers.csv --out ../p.csv
mount -o remount,rw .
attempt again train --drop c
"""


def test_a_full_or_read_only_disk_is_named_and_costs_nothing(alone):
    private = ["unshare", "--user", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace of its own")
    done = subprocess.run(
        [*private, "sh", "-c", ON_A_SMALL_DISK], env=os.environ | {"HONEFLOW": HONEFLOW, "NAME": alone.name}
    )
    if done.returncode == 99:
        pytest.skip("cannot mount a tmpfs")
    said = {path.stem: path.read_text() for path in alone.glob("*.txt")}
    assert not any("Traceback" in text for text in said.values()), said
    assert re.search("No space left|disk is full|space left", said["full"]) and not said["full"].endswith("\n0\n")
    assert "Read-only file system" in said["read_only"]
    assert "version 1" in said["predict"]
    assert "replacing version 1" in said["again"]
