"""The settings that steer the search."""

from typing import Any, Literal

from pydantic import Field, field_validator

from ..tables.settings import Settings


class SearchSettings(Settings):
    metric: str | None = None
    """What to optimise. By default `roc_auc`, `log_loss` for several classes, `rmse`; `cost` if `costs` is set."""
    budget: float = Field(default=60, gt=0, allow_inf_nan=False)
    """Wall time of the whole command, in seconds."""
    validation: Literal["folds", "holdout"] = "folds"
    """`holdout` is a plain 60/20/20 split into training, validation and test rows."""
    folds: int | None = Field(default=None, ge=2, le=100)
    """The k of k-fold. By default 10 where the budget allows, and fewer as the table grows."""
    repeats: int = Field(default=1, ge=1, le=20)
    """How many times to draw the folds."""
    force: dict[str, Any] = {}
    """For a stage, the only techniques to use, or `none`."""
    forbid: dict[str, list[str]] = {}
    """For a stage, techniques never to use."""
    candidates: dict[str, Any] = {}
    """For a stage, more techniques to try: your own, or ones with your parameters."""
    costs: dict[str, dict[str, float]] | None = None
    """What each mistake costs, as `{true label: {predicted label: cost}}`. Unlisted mistakes cost 1."""
    coverage: float = Field(default=0.9, gt=0, lt=1)
    """The share of outcomes that a regression's `lower` and `upper` should enclose."""

    @field_validator("forbid", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {stage: [codes] if isinstance(codes, str) else codes for stage, codes in value.items()}

    @field_validator("costs", mode="before")
    @classmethod
    def _labels_as_text(cls, value: Any) -> Any:
        """YAML reads labels such as 1 and yes as numbers and booleans."""
        return (
            {str(key): cls._labels_as_text(inner) for key, inner in value.items()} if isinstance(value, dict) else value
        )
