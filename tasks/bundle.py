"""The MLflow model, which carries honeflow's own code since no package index has it."""

import shutil
from importlib.metadata import requires, version
from pathlib import Path

from honeflow import saving
from honeflow.home import project
from honeflow.model import Model

_ORCHESTRATION = ("prefect", "typer", "uvicorn", "rich", "optuna", "httpx", "cronsim", "xlsxwriter")


def package(model: Model, scratch: Path) -> Path:
    import mlflow.pyfunc
    from packaging.requirements import Requirement

    saving.save(model, scratch / "honeflow", project())
    code, ignored = scratch / "code" / "honeflow", shutil.ignore_patterns("__pycache__")
    library = Path(saving.__file__).parent
    shutil.copytree(library, code, ignore=ignored)
    for layer in ("tasks", "flows", "cli"):
        shutil.copytree(Path(__file__).parents[1] / layer, code / layer, ignore=ignored, dirs_exist_ok=True)
    needed = [
        r.name for r in map(Requirement, requires("honeflow") or ()) if not r.marker and r.name not in _ORCHESTRATION
    ]
    mlflow.pyfunc.save_model(
        scratch / "model",
        loader_module=saving.__name__,
        data_path=str(scratch / "honeflow"),
        code_paths=[str(code)],
        pip_requirements=[f"{name}=={version(name)}" for name in needed],
    )
    return scratch / "model"
