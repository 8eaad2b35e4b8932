"""The settings that say where the data is and what its columns mean."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Task = Literal["binary", "multiclass", "regression"]
Kind = Literal["number", "category", "text", "date", "ignored"]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class DataSettings(Settings):
    target: str
    """The column to predict."""
    task: Task | None = None
    """`binary`, `multiclass` or `regression`; by default read from the target."""
    time: str | None = None
    group: str | None = None
    id: str | None = None
    weight: str | None = None
    keep: tuple[str, ...] = ()
    seed: int = 0
    test_share: float = 0.2
    gap: float = 0
