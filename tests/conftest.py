import os

import pytest
from hypothesis import HealthCheck, settings

from honeflow.home import switch_off_telemetry

switch_off_telemetry()
for variable in ("PREFECT_API_URL", "MLFLOW_TRACKING_URI", "HONEFLOW_HOME"):
    os.environ.pop(variable, None)
os.environ["PREFECT_LOGGING_LEVEL"] = "CRITICAL"

settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _prefect_home(tmp_path_factory):
    os.environ["PREFECT_HOME"] = str(tmp_path_factory.mktemp("prefect"))


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file, and returns its path."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return save
