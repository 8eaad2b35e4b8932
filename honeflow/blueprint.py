"""The winning recipe as readable data, and the fitted ensemble that it describes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import yaml
from pydantic import Field
from scipy.special import softmax

from .decision import Decision, Stored, logs
from .documents import read_yaml, validated
from .fitting import Pipeline
from .imports import is_import_path
from .recipe import Choice, Recipe, read_choices
from .rows import Rows

Method = Literal["blend", "soft_vote", "hard_vote", "stacking"]


def combine(method: str, weights: np.ndarray, offsets: Sequence[float], predictions: np.ndarray) -> np.ndarray:
    """One table of predictions from a stack of them."""
    classes = predictions.shape[2] if predictions.shape[2] > 1 else 0
    if method == "stacking":
        summed = np.tensordot(weights, logs(predictions) if classes else predictions, 1) + (offsets or 0)
        return softmax(summed, axis=1) if classes else summed
    if method == "hard_vote":
        # A trace of the probabilities breaks ties.
        predictions = 0.99 * np.eye(classes)[predictions.argmax(axis=2)] + 0.01 * predictions
    return np.tensordot(weights / weights.sum(), predictions, 1)


class Member(Stored):
    weight: float = Field(default=1.0, gt=0)
    refit: bool = True
    """Fitted on all rows; or else, for lack of time, the mean of its fold models."""
    recipe: dict[str, Any]


class Blueprint(Stored):
    format: Literal[1] = 1
    members: list[Member] = Field(min_length=1)
    method: Method = "blend"
    offsets: list[float] = []
    decision: Decision | None = None
    """Learned afresh from out-of-fold predictions when it is left out."""

    @property
    def recipes(self) -> list[Recipe]:
        return [Recipe.read(member.recipe) for member in self.members]

    @property
    def import_paths(self) -> list[str]:
        return [choice.code for recipe in self.recipes for choice in recipe.choices if is_import_path(choice.code)]

    def combine(self, predictions: Sequence[np.ndarray]) -> np.ndarray:
        weights = np.array([member.weight for member in self.members])
        combined = combine(self.method, weights, self.offsets, np.array(predictions))
        calibration = self.decision and self.decision.calibration
        return calibration.apply(combined) if calibration else combined

    def unsettled(self, forced: Mapping[str, Any]) -> Self:
        """For other rows: without what validation rows chose, unless the user's `force` fixed it."""
        fixed = {choice.code: choice.params for choice in read_choices("train", forced.get("train"))}
        members = []
        for member, recipe in zip(self.members, self.recipes, strict=True):
            code, params = recipe.learner.code, recipe.learner.params
            free = {name: value for name, value in params.items() if name not in ("rounds", "stop", "copies")}
            learner = Choice("train", code, free | fixed.get(code, {}))
            members.append(Member(weight=member.weight, recipe=recipe.plus(learner).plain()))
        return self.model_copy(update={"members": members, "decision": None})

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.model_dump(exclude_none=True), sort_keys=False, default_flow_style=None, width=110)

    @classmethod
    def read(cls, path: Path) -> Self:
        blueprint = validated(cls, read_yaml(path), path.name)
        _ = blueprint.recipes
        return blueprint


@dataclass(frozen=True)
class Ensemble:
    blueprint: Blueprint
    pipelines: list[list[Pipeline]]
    """For each member, the one pipeline fitted on all rows, or one for each fold."""

    @property
    def decision(self) -> Decision:
        return self.blueprint.decision or Decision()

    def predict(self, rows: Rows) -> np.ndarray:
        """Calibrated probabilities, or one column for a regression."""
        if len(rows) > _CHUNK:
            return np.vstack([self.predict(part) for part in rows.parts(_CHUNK)])
        rows, shared = rows.unlabelled(), {}
        return self.blueprint.combine(
            [np.mean([pipeline.predict(rows, shared) for pipeline in member], axis=0) for member in self.pipelines]
        )


_CHUNK = 20_000
