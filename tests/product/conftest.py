import os

import pytest
import yaml
from honeflow.flows.server import Server
from support import QUICK, customers


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """One Prefect server and one MLflow store, for the tests that are not about either."""
    folder = tmp_path_factory.mktemp("shared")
    os.environ["HONEFLOW_HOME"] = str(folder / ".honeflow")
    server = Server()
    del os.environ["HONEFLOW_HOME"]
    yield {"HONEFLOW_HOME": str(folder / ".honeflow"), "PREFECT_API_URL": server.url}
    server.stop()


@pytest.fixture
def alone(tmp_path, monkeypatch, request):
    """A project folder with customers.csv, and a honeflow.yaml that trains in a second. Its model is `alone.name`."""
    customers().to_csv(tmp_path / "customers.csv", index=False)
    config = {"name": tmp_path.name, "data": "customers.csv", "target": "y", **QUICK}
    (tmp_path / "honeflow.yaml").write_text(yaml.safe_dump(config))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def project(alone, shared, monkeypatch):
    """The same, on the shared servers. Fits of flows that the test calls run in its own process."""
    import httpx
    from honeflow.tasks import job

    from honeflow.workers import Workers

    httpx.get(f"{shared['PREFECT_API_URL']}/health", timeout=120, trust_env=False)
    for name, value in shared.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(job, "processes", Workers)
    return alone
