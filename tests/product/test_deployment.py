"""Against real servers, workers and installers. These take minutes."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pandas as pd
import psutil
import pytest
import yaml
from support import HONEFLOW, ROOT, cli, customers, eventually

from honeflow.ports import listen

pytestmark = pytest.mark.slow
BIN = Path(sys.executable).parent


def free_port():
    with listen(0) as listener:
        return listener.getsockname()[1]


@pytest.fixture
def start(tmp_path_factory):
    """Starts a program in a folder of its own, and ends it with its children after the test."""

    def end(process):
        with suppress(psutil.NoSuchProcess):
            for member in [*process.children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()

    with ExitStack() as stack:

        def run(*command, env=None, cwd=None):
            environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"} | (env or {})
            process = psutil.Popen(
                [str(part) for part in command], env=environment, cwd=cwd or tmp_path_factory.mktemp("own")
            )
            stack.callback(end, process)
            return process

        yield run


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success
    return False


@pytest.fixture
def postgres(start):
    binaries = next(iter(sorted(Path("/usr/lib/postgresql").glob("*/bin"))), None)
    if not binaries or not (binaries / "initdb").exists():
        pytest.skip("needs PostgreSQL's server")

    with tempfile.TemporaryDirectory() as folder:
        port, user = free_port(), ["runuser", "-u", "postgres", "--"] if os.geteuid() == 0 else []
        Path(folder, "password").write_text("hunter2")
        Path(folder).chmod(0o777)
        options = ["-D", f"{folder}/db", "-U", "ann", "-A", "scram-sha-256", f"--pwfile={folder}/password"]
        subprocess.run([*user, binaries / "initdb", *options], check=True, cwd=folder)
        server = start(
            *user, binaries / "postgres", "-D", f"{folder}/db", "-h", "127.0.0.1", "-p", port, "-k", folder, cwd=folder
        )
        eventually(lambda: not subprocess.run([binaries / "pg_isready", "-h", "127.0.0.1", "-p", str(port)]).returncode)
        yield f"postgresql+psycopg://ann:hunter2@127.0.0.1:{port}/postgres"
        for process in server.children(recursive=True) or [server]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


@pytest.fixture
def prefect_api(start, tmp_path_factory):
    port, home = free_port(), {"PREFECT_HOME": str(tmp_path_factory.mktemp("server"))}
    start(BIN / "prefect", "server", "start", "--host", "127.0.0.1", "--port", port, "--no-ui", env=home)
    eventually(lambda: answers(f"http://127.0.0.1:{port}/api/health"), 120)
    return f"http://127.0.0.1:{port}/api"


def test_a_password_for_postgresql_is_stored_nowhere(alone, postgres):
    customers().to_sql("customers", postgres, index=False)
    url = postgres.replace("+psycopg", "")
    shown = cli("train", url, "--query", "SELECT * FROM customers WHERE plan LIKE '%'", "--config", "honeflow.yaml")
    assert "600 rows" in shown and "hunter2" not in shown
    assert not [path for path in alone.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
    assert "never stored" in cli("retrain", alone.name, status=2)
    assert cli("retrain", alone.name, "--json", env={"PGPASSWORD": "hunter2"})["decision"] == "unchanged"


def test_a_teams_servers_serve_a_folder_that_has_only_their_address(
    alone, start, postgres, prefect_api, tmp_path_factory
):
    port = free_port()
    options = ["--backend-store-uri", postgres, "--host", "127.0.0.1", "--port", port, "--workers", 1]
    start(BIN / "mlflow", "server", *options, env={"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"})
    eventually(lambda: answers(f"http://127.0.0.1:{port}/health"), 120)
    team = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}", "PREFECT_API_URL": prefect_api}
    assert [cli("train", "--json", env=team)["champion"] for _ in range(2)] == [1, 1]
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    cli("predict", alone.name, alone / "customers.csv", "--out", "p.csv", cwd=elsewhere, env=team)
    assert len(pd.read_csv(elsewhere / "p.csv")) == 600
    assert httpx.post(f"{prefect_api}/flow_runs/count", json={}, trust_env=False).json() == 2


def test_a_worker_runs_the_deployments_of_prefect_yaml(tmp_path, start, prefect_api):
    shutil.copytree(ROOT / "data", tmp_path / "data"), shutil.copy(ROOT / "prefect.yaml", tmp_path)
    env = {"PREFECT_API_URL": prefect_api, "HONEFLOW_PROJECT": str(tmp_path)}
    start(
        BIN / "prefect",
        "worker",
        "start",
        "--pool",
        "honeflow",
        "--type",
        "process",
        env=env | {"PREFECT_WORKER_QUERY_SECONDS": "1"},
    )
    eventually(lambda: answers(f"{prefect_api}/work_pools/honeflow"), 120)

    def prefect(*arguments):
        subprocess.run(
            [BIN / "prefect", "--no-prompt", *arguments], env=os.environ | env, cwd=tmp_path, check=True, timeout=240
        )

    prefect("deploy", "--all")
    prefect("deployment", "run", "honeflow-train/on-demand", "--param", 'settings={"budget": 15}', "--watch")
    prefect("deployment", "run", "honeflow-retrain/nightly", "--watch")
    prefect("deployment", "run", "honeflow-predict/batch", "--watch")
    assert len(pd.read_csv(tmp_path / "predictions.csv")) == 100
    assert cli("models", "churn", "--json", cwd=tmp_path)["retrains"][0]["decision"] == "unchanged"


def test_dask_gives_the_local_predictions_though_a_worker_is_killed(alone, start):
    address = f"tcp://127.0.0.1:{free_port()}"
    start(BIN / "dask", "scheduler", "--host", address, "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    options = [
        "--nthreads",
        4,
        "--no-nanny",
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    workers = [start(BIN / "dask", "worker", address, *options) for _ in range(2)]
    recipe = {"encode": "target", "impute": "median", "train": {"lightgbm": {"rounds": 3000, "learning_rate": 0.01}}}
    # The second member leaves its rounds to the folds, which must not depend on the cluster's size.
    members = [{"recipe": recipe}, {"recipe": recipe | {"train": "lightgbm"}}]
    Path("recipe.yaml").write_text(yaml.safe_dump({"members": members}))
    train = ["train", "customers.csv", "--target", "y", "--recipe", "recipe.yaml", "--budget", "10", "--fresh"]
    cli(*train, "--name", "local")
    with subprocess.Popen([HONEFLOW, *train, "--name", "spread", "--dask", address]) as run:
        eventually(lambda: list(alone.glob(".honeflow/checkpoints/spread/*/encode/*.parquet")))
        workers[0].kill()
    assert run.returncode == 0
    for name in ("local", "spread"):
        cli("predict", name, "customers.csv", "--out", f"{name}.csv")
    pd.testing.assert_series_equal(pd.read_csv("local.csv")["proba_yes"], pd.read_csv("spread.csv")["proba_yes"])


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_installs_trains_and_predicts_outside_the_checkout(alone, tmp_path_factory, origin):
    scratch = tmp_path_factory.mktemp("install")
    source = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", scratch, source], check=True)
        names = zipfile.ZipFile(source := next(scratch.glob("*.whl"))).namelist()
        assert {name.split("/")[0] for name in names if "dist-info" not in name} == {"honeflow"}
        assert {"honeflow/report/report.css", "honeflow/flows/server.py", "honeflow/audit/leaks.py"} <= set(names)
    subprocess.run([sys.executable, "-m", "venv", scratch / "env"], check=True)
    subprocess.run(
        [scratch / "env/bin/pip", "install", "-q", "--no-compile", "-c", ROOT / "constraints.txt", source], check=True
    )
    for arguments in (["train"], ["predict", alone.name, "customers.csv", "--out", "p.csv"]):
        subprocess.run([scratch / "env/bin/honeflow", *arguments], check=True)
    assert len(pd.read_csv("p.csv")) == 600


def test_a_restarted_scheduler_makes_one_run_for_all_that_it_missed(alone, start):
    cli("train")
    schedule = {"name": alone.name, "cron": "0 0 29 2 *", "timezone": "UTC", "since": "2001-01-01T00:00:00Z"}
    Path(".honeflow/schedules.json").write_text(
        json.dumps({alone.name: schedule | dict.fromkeys(("budget", "predict", "out"))})
    )

    def retrains():
        return cli("models", alone.name, "--json")["retrains"]

    for _ in range(2):
        scheduler = start(HONEFLOW, "schedule", "--port", free_port(), cwd=alone)
        eventually(retrains)
        time.sleep(25)
        scheduler.terminate()
        assert scheduler.wait(30) == 0
    assert len(retrains()) == 1
