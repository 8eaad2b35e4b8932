import json
from fractions import Fraction

import pytest
import skops.io
from support import QUICK, customers, model_of, problem_of, searched

from honeflow import saving
from honeflow.errors import InputError


@pytest.fixture
def folder(tmp_path):
    problem = problem_of(customers(), force=QUICK["force"] | {"train": "tree"}, folds=2)
    saving.save(model_of(problem, searched(problem)[1]), tmp_path / "model", tmp_path)
    return tmp_path / "model"


def test_a_type_outside_the_allow_list_is_refused(folder):
    skops.io.dump([[Fraction]], folder / "pipelines.skops")
    with pytest.raises(InputError, match=r"outside the allow-list.*fractions\.Fraction"):
        saving.load(folder)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"format": 99}, "format 99"), ({"libraries": {"scikit-learn": "0.1.0"}}, "needs scikit-learn 0.1.0")],
)
def test_a_model_from_other_versions_says_how_to_rebuild_it(folder, change, cause):
    manifest = folder / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(InputError, match=f"{cause}.*--recipe"):
        saving.load(folder)


def test_a_damaged_model_says_so(folder):
    (folder / "pipelines.skops").write_bytes(b"half")
    with pytest.raises(InputError, match="damaged"):
        saving.load(folder)


def test_tables_are_found_where_the_project_moved_or_else_where_it_was(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    old.mkdir(), new.mkdir(), (old / "t.csv").touch()
    problem = problem_of(customers(), data=old / "t.csv", **QUICK)
    saving.save(model_of(problem, searched(problem)[1]), tmp_path / "model", old)
    assert saving.load(tmp_path / "model", new).config.data == (str(old / "t.csv"),)
    (new / "t.csv").touch()
    assert saving.load(tmp_path / "model", new).config.data == (str(new / "t.csv"),)


def test_a_trusted_class_that_is_gone_stops_no_other_model(folder):
    assert saving.load(folder, trusted=["deleted.Learner"]).target.labels == ["no", "yes"]
