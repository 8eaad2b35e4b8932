"""What the registry and the runs say about each model's past."""

from datetime import datetime
from typing import TYPE_CHECKING

from pydantic import BaseModel

from . import registry, store

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion

DECISION, REASON = "honeflow.decision", "honeflow.reason"


class Version(BaseModel):
    name: str
    version: int
    champion: bool
    metric: str
    test: float | None
    rows: int
    command: str
    created: datetime
    run_id: str
    data_digest: str


class Retrain(BaseModel):
    created: datetime
    decision: str
    reason: str
    run_id: str


def _moment(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(milliseconds // 1000).astimezone()


def describe(entry: "ModelVersion", champion: int | None) -> Version:
    tags = entry.tags
    return Version(
        name=entry.name,
        version=int(entry.version),
        champion=int(entry.version) == champion,
        metric=tags.get("metric", ""),
        test=float(tags["test"]) if "test" in tags else None,
        rows=int(tags.get("rows", 0)),
        command=tags.get("command", ""),
        created=_moment(entry.creation_timestamp),
        run_id=str(entry.run_id),
        data_digest=tags.get("data_digest", ""),
    )


def versions(name: str) -> list[Version]:
    champion = registry.champion(name)
    return [describe(entry, champion) for entry in registry.versions(name)]


def champions() -> list[Version]:
    """Of each model its champion, or else its latest version."""
    histories = filter(None, map(versions, registry.names()))
    return [next((entry for entry in history if entry.champion), history[-1]) for history in histories]


def retrains(name: str) -> list[Retrain]:
    client = store.client()
    experiment = client.get_experiment_by_name(name)
    runs = client.search_runs([experiment.experiment_id], f"tags.`{DECISION}` != ''") if experiment else []
    return [
        Retrain(
            created=_moment(run.info.start_time),
            decision=run.data.tags[DECISION],
            reason=run.data.tags.get(REASON, ""),
            run_id=run.info.run_id,
        )
        for run in reversed(runs)
    ]
