import tarfile

import pandas as pd
import pytest
from support import ROOT, cli


@pytest.mark.parametrize("archive", sorted(ROOT.glob("tests/fixtures/format-*.tar.xz")), ids=lambda path: path.name)
def test_a_stored_project_opens_with_the_same_predictions(archive, tmp_path):
    with tarfile.open(archive) as content:
        content.extractall(tmp_path, filter="data")
    project = tmp_path / "project"
    cli("predict", "churn", "new_customers.csv", "--out", "now.csv", cwd=project)
    pd.testing.assert_frame_equal(pd.read_csv(project / "now.csv"), pd.read_csv(project / "expected.csv"), atol=1e-5)
    assert cli("retrain", "churn", "--json", cwd=project)["decision"] == "unchanged"
