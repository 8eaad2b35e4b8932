"""A model as a folder, without pickle: JSON for the decisions, and skops for the fitted pipelines."""

import copy
import dataclasses
import json
import zipfile
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from .blueprint import Blueprint, Ensemble
from .config import Config
from .drift import Profile
from .errors import InputError
from .fitting import Pipeline
from .home import project as project_folder
from .imports import imported
from .model import Model
from .rows import Roles, Vocabulary
from .steps import Step
from .tables.merging import JoinPlan
from .tables.schema import Schema
from .tables.seen import Seen
from .tables.sources import locations
from .tables.target import Target
from .trust import trusted_here

FORMAT = 1
LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn", "lightgbm", "catboost", "skops")
_OURS = {
    "fitting": "Pipeline",
    "steps": "Affine Apply Categorise Compute Derive Drop Lookup Recode Spread",
    "techniques.impute": "CarryForward FillFromDonors",
    "techniques.merge": "Withhold",
    "techniques.neighbours": "Neighbours",
    "techniques.resample": "Reweigh",
    "techniques.scale": "Warp",
    "techniques.target": "Detrend History LogTarget",
    "techniques.text": "JoinTexts Project Stem Terms",
    "learners.catboost": "CatBoost",
    "learners.classic": "Estimator",
    "learners.kernel": "Kernel",
    "learners.lightgbm": "LightGBM",
    "learners.linear": "Linear",
    "learners.network": "Network",
    "learners.wrappers": "Average",
}
ALLOWED = frozenset(
    [f"{__package__}.{module}.{name}" for module, names in _OURS.items() for name in names.split()]
    + ["numpy.dtype", "sklearn.impute._iterative._ImputerTriplet", "sklearn.tree._tree.Tree"]
)
"""Beside what skops itself trusts. These names and their fields are part of the format."""


class _Manifest(BaseModel):
    format: int
    libraries: dict[str, str]
    config: Config
    origin: str = ""
    """The project folder that it was trained in."""
    joins: JoinPlan
    columns: Schema
    target: Target
    levels: dict[str, list[str]]
    blueprint: Blueprint
    profile: Profile


def save(model: Model, folder: Path, project: Path) -> None:
    """Paths under `project` are stored relative to it, so that the project can move."""
    import skops.io

    folder.mkdir(parents=True)
    manifest = _Manifest(
        format=FORMAT,
        libraries={name: version(name) for name in LIBRARIES},
        config=model.config.relative_to(project),
        origin=str(project),
        joins=model.joins,
        columns=model.schema,
        target=model.target,
        levels=model.vocabulary.levels,
        blueprint=model.ensemble.blueprint,
        profile=model.profile,
    )
    (folder / "model.json").write_text(manifest.model_dump_json(), encoding="utf-8")
    skops.io.dump(_bare(model.ensemble.pipelines, {}), folder / "pipelines.skops")
    np.savez(folder / "seen.npz", allow_pickle=False, **model.seen._asdict())


def _bare(value: Any, done: dict[int, Any]) -> Any:
    """A copy without what steps and predictors have cached, in which shared steps are still shared."""
    if isinstance(value, list):
        return [_bare(item, done) for item in value]
    if not isinstance(value, Step | Pipeline) and not hasattr(value, "__dataclass_fields__"):
        return value
    if id(value) not in done:
        done[id(value)] = bare = copy.copy(value)
        bare.__dict__.clear()
        bare.__dict__.update({f.name: _bare(getattr(value, f.name), done) for f in dataclasses.fields(value)})  # pyright: ignore[reportArgumentType]
    return done[id(value)]


def load(folder: Path, project: Path | None = None, trusted: Iterable[str] = ()) -> Model:
    """`trusted` are import paths that the loading user vouches for; nothing in the folder can add to them."""
    import skops.io
    from skops.io.exceptions import UntrustedTypesFoundException

    try:
        stored = json.loads((folder / "model.json").read_bytes())
        _require_readable(stored, folder)
        manifest = _Manifest.model_validate(stored)
        allowed = ALLOWED | {_type_name(path) for path in trusted}
        try:
            pipelines = skops.io.load(folder / "pipelines.skops", trusted=list(allowed))
        except UntrustedTypesFoundException:
            raise _refusal(set(skops.io.get_untrusted_types(file=folder / "pipelines.skops")) - allowed) from None
        with np.load(folder / "seen.npz") as hashes:
            seen = Seen(**hashes)
    except (OSError, json.JSONDecodeError, zipfile.BadZipFile) as error:
        raise InputError(f"The model in {folder} is damaged: {error}. Roll back, or train it again.") from None
    # A project that moved has its tables with it. Another project, on a shared server, does not.
    configs = [manifest.config.anchored(base) for base in (project or Path.cwd(), Path(manifest.origin))]
    config = next(filter(_finds_tables, configs), configs[0])
    vocabulary = Vocabulary(manifest.levels, Roles(config.time, config.group, config.keep))
    ensemble = Ensemble(manifest.blueprint, pipelines)
    return Model(
        config, manifest.joins, manifest.columns, manifest.target, vocabulary, ensemble, seen, manifest.profile
    )


def _finds_tables(config: Config) -> bool:
    try:
        return all(locations(source) for source in config.joins or [config])
    except InputError:
        return False


def _type_name(path: str) -> str:
    try:
        kind = imported(path)
    except InputError:  # A class that was tried once and then deleted must not lock away every other model.
        return path
    return f"{kind.__module__}.{kind.__name__}" if isinstance(kind, type) else path


def _refusal(unknown: set[str]) -> InputError:
    return InputError(
        f"The model holds types outside the allow-list, so it is not loaded: {', '.join(sorted(unknown))}. "
        "If you trust them, list them under `trusted` in your honeflow.yaml."
    )


def _require_readable(stored: dict[str, Any], folder: Path) -> None:
    rebuild = "or rebuild the model with `honeflow train --recipe recipe.yaml`, from its run's artifacts."
    if stored["format"] > FORMAT:
        raise InputError(
            f"The model has format {stored['format']}, and this honeflow reads {FORMAT}. Upgrade it, {rebuild}"
        )
    saved, installed = stored["libraries"]["scikit-learn"], version("scikit-learn")
    if saved.split(".")[:2] != installed.split(".")[:2]:
        with zipfile.ZipFile(folder / "pipelines.skops") as archive:
            if b'"sklearn.' in archive.read("schema.json"):
                raise InputError(
                    f"The model needs scikit-learn {saved}, and {installed} is installed. Install that, {rebuild}"
                )


def _load_pyfunc(path: str) -> Model:
    """MLflow's entry point."""
    return load(Path(path), project_folder(), trusted_here())
