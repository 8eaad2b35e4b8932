"""Every technique, and those that users add by import path."""

import inspect
from importlib import import_module
from typing import Any

from .errors import InputError, did_you_mean
from .imports import imported, is_import_path
from .learners.classic import learn
from .learners.contract import Fit, Learned
from .rows import Rows
from .steps import Apply, Drop
from .technique import PREPARATION, STAGES, TABLE, Fitted, Technique

_MODULES = {
    "techniques": "merge text construct neighbours target outliers impute encode scale select reduce resample",
    "learners": "linear lightgbm catboost classic mlp kernel wrappers",
    "search": "tuners combining deciding",
}
for _package, _names in _MODULES.items():
    for _name in _names.split():
        import_module(f".{_package}.{_name}", __package__)


def techniques(*stages: str) -> list[Technique]:
    return [entry for stage in stages or STAGES for entry in TABLE.values() if entry.stage == stage]


def check_stage(stage: str) -> None:
    if stage not in STAGES:
        raise InputError(f'There is no stage "{stage}". {did_you_mean(stage, STAGES)}')


def find(stage: str, code: str) -> Technique:
    if (stage, code) in TABLE:
        return TABLE[stage, code]
    check_stage(stage)
    if is_import_path(code) and stage in (*PREPARATION, "train"):
        return _users_own(stage, code)
    raise InputError(f'{stage} has no technique "{code}". {did_you_mean(code, (t.code for t in techniques(stage)))}')


def check_parameters(entry: Technique, params: dict[str, Any]) -> None:
    signature = inspect.signature(entry.fit)
    given = {"train": 2, "ensemble": 3 if entry.slot == "wrapper" else 1}.get(entry.stage, 1)
    try:
        signature.bind(*[None] * given, **params)
    except TypeError as error:
        known = ", ".join(list(signature.parameters)[given:]) or "none"
        raise InputError(f"{entry.stage}: {entry.code} {error}. Its parameters: {known}.") from None


def _users_own(stage: str, path: str) -> Technique:
    kind = imported(path)

    def fit_learner(rows: Rows, fit: Fit, **params: Any) -> Learned:
        return learn(kind(**params), rows)

    def fit_step(rows: Rows, columns: list[str] | None = None, **params: Any) -> Fitted:
        names = columns or rows.numbers
        transformer = kind(**params).fit(rows.matrix(names), rows.y)
        width = transformer.transform(rows.sample(2).matrix(names)).shape[1]
        if stage != "construct" and width == len(names):
            return [Apply(transformer, names, names)]
        step = Apply(transformer, names, [f"{kind.__name__}:{i}" for i in range(width)])
        return [step] if stage == "construct" else [step, Drop(names)]

    if stage == "train":
        return Technique(stage, path, fit_learner, family="smooth")
    return Technique(stage, path, fit_step, slot="scale" if stage == "scale" else None, family="linear")
