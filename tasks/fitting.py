"""The stages from `text` to `tune`: each step and each learner is one task run over all folds, with a checkpoint."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from honeflow.fitting import FittedStep, Fold, Pipeline
from honeflow.lab import Lab, Order, Outcome, Prepared
from honeflow.recipe import Choice
from honeflow.rows import Rows
from honeflow.splits import Split
from honeflow.steps import replay
from honeflow.technique import PREPARATION
from honeflow.workers import Workers

from .checkpoints import SHOWN_ROWS, Checkpoints, choice_digest, digest, rows_digest
from .stage import stage


class RecordedLab(Lab):
    def __init__(
        self, rows: Rows, splits: Sequence[Split], workers: Workers, seed: int, metric: str, checkpoints: Checkpoints
    ) -> None:
        super().__init__(rows, splits, workers, seed, metric)
        self.checkpoints = checkpoints
        self._origin = digest(rows_digest(rows), *(index for split in splits for index in split))

    def name(self, choices: Sequence[Choice], *more: object) -> str:
        return f"{choices[-1].code}-{digest(self._origin, *map(choice_digest, choices), *more)}"

    def step(self, before: Prepared, choice: Choice, deadline: float) -> Prepared:
        return _STEP_TASKS[choice.stage](self, before, choice, deadline)

    def learn(self, prepared: Prepared, order: Order) -> Outcome:
        return _LEARNER_TASKS[order.stage if self.splits else "refit"](self, prepared, order)


def _fit_step(lab: RecordedLab, before: Prepared, choice: Choice, deadline: float) -> Prepared:
    name = lab.name([*before.chain, choice])
    if stored := lab.checkpoints.read(choice.stage, name):
        return before.then(choice, [_resume(fold, *kept) for kept, fold in zip(stored, before.folds, strict=True)])
    fitted = lab.fit_steps(before, choice, deadline)
    kept = [(fit.steps, None if fit.replayable else fit.fold.train, fit.seconds) for fit in fitted]
    lab.checkpoints.write(choice.stage, name, kept)
    if held := [fit.fold.held for fit in fitted if fit.fold.held]:
        lab.checkpoints.show(choice.stage, name, _out_of_fold(held))
    return before.then(choice, fitted)


def _resume(fold: Fold, steps: Sequence, train: Rows | None, seconds: float) -> FittedStep:
    resumed = Fold(train or replay(steps, fold.train), fold.held and replay(steps, fold.held))
    return FittedStep(steps, resumed, train is None, seconds)


def _out_of_fold(held: list[Rows]) -> pd.DataFrame:
    """The validation rows of every fold, as that fold's steps left them. New columns come last."""
    names = list(dict.fromkeys(name for rows in held for name in (*rows.columns, *rows.texts)))
    names = names if len(names) <= 200 else names[:100] + names[-100:]
    parts = [rows.take(slice(min(SHOWN_ROWS, 500_000 // (1 + len(names))) // len(held))) for rows in held]
    columns = {name: np.concatenate([part.readable(name) for part in parts]) for name in names}
    return pd.DataFrame({"fold ": np.repeat(np.arange(len(parts)), [len(part) for part in parts]), **columns})


def _fit_learner(lab: RecordedLab, prepared: Prepared, order: Order) -> Outcome:
    folder, name = order.stage if lab.splits else "refit", lab.name(order.recipe.choices, lab.seed, lab.metric)
    seconds, outcome = lab.checkpoints.read(folder, name) or (0.0, None)
    # A fit that had to hurry is done again only when there is clearly more time for it.
    if outcome is None or (outcome.hurried and order.seconds > 1.5 * seconds):
        outcome = Lab.learn(lab, prepared, order)
        bare = replace(outcome, pipelines=[Pipeline([], pipeline.predictor) for pipeline in outcome.pipelines])
        lab.checkpoints.write(folder, name, (min(order.seconds, 2 * outcome.fit_seconds / len(prepared.folds)), bare))
        if lab.splits:
            lab.checkpoints.show(folder, name, _predictions(lab, outcome.predicted))
    pairs = zip(prepared.stages, outcome.pipelines, strict=True)
    return replace(outcome, pipelines=[Pipeline(stages, pipeline.predictor) for stages, pipeline in pairs])


def _predictions(lab: Lab, predicted: np.ndarray) -> pd.DataFrame:
    held = [split.held for split in lab.splits]
    folds = np.repeat(np.arange(len(held)), [len(index) for index in held])
    columns = {f"predicted_{i}": column for i, column in enumerate(predicted.T)}
    return pd.DataFrame({"fold": folds, "truth": lab.rows.y[np.concatenate(held)], **columns})


_STEP_TASKS = {name: stage(name)(_fit_step) for name in PREPARATION}
_LEARNER_TASKS = {name: stage(name)(_fit_learner) for name in ("train", "tune", "refit")}
