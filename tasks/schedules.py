"""The project's schedules, kept in a file so that they outlive any server."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError
from filelock import FileLock
from pydantic import BaseModel, Field, TypeAdapter

from honeflow.documents import validated
from honeflow.errors import InputError
from honeflow.home import atomically, home, project
from honeflow.tables.settings import portable


class Schedule(BaseModel, frozen=True):
    name: str
    cron: str
    timezone: str
    budget: float | None = Field(gt=0)
    predict: str | None
    """Relative to the project where it lies within it, as is `out`."""
    out: str | None
    since: datetime

    def after(self, moment: datetime) -> datetime:
        return next(CronSim(self.cron, moment.astimezone(ZoneInfo(self.timezone))))

    @property
    def parameters(self) -> dict[str, object]:
        places = {key: str(project() / path) for key, path in (("predict", self.predict), ("out", self.out)) if path}
        return {"name": self.name, "budget": self.budget, **places}

    def __str__(self) -> str:
        scoring = f", then {self.predict} to {self.out}" if self.predict else ""
        return (
            f'{self.name}: "{self.cron}" ({self.timezone}), '
            f"next at {self.after(datetime.now(UTC)):%Y-%m-%d %H:%M}{scoring}"
        )


_FILE = TypeAdapter(dict[str, Schedule])


def saved() -> dict[str, Schedule]:
    file = home() / "schedules.json"
    return _FILE.validate_json(file.read_bytes()) if file.exists() else {}


@contextmanager
def _editing() -> Iterator[dict[str, Schedule]]:
    with FileLock(home("locks") / "schedules.lock"), atomically(home() / "schedules.json") as draft:
        yield (schedules := saved())
        draft.write_bytes(_FILE.dump_json(schedules, indent=1))


def add(name: str, cron: str, timezone: str, budget: float | None, predict: Path | None, out: Path | None) -> None:
    from honeflow.tables.writing import check_destination

    from . import registry

    if (predict is None) != (out is None):
        raise InputError("--predict and --out go together.")
    if out:
        check_destination(out)
    places = {
        key: path and portable(str(path.absolute()), project()) for key, path in (("predict", predict), ("out", out))
    }
    values = {"name": name, "cron": cron, "timezone": timezone, "budget": budget, "since": datetime.now(UTC)}
    schedule = validated(Schedule, values | places, "the options")
    try:
        if len(cron.split()) != 5:
            raise CronSimError("it needs five fields")
        schedule.after(schedule.since)
    except (CronSimError, StopIteration) as error:
        raise InputError(f'"{cron}" is no cron expression: {error}. "0 2 * * *" is every night at two.') from None
    except (ZoneInfoNotFoundError, ValueError):
        raise InputError(f'There is no time zone "{timezone}". Use a name such as Europe/Paris.') from None
    registry.resolve(name)
    registry.mark_in_use(name, "scheduled")
    with _editing() as schedules:
        schedules[name] = schedule


def remove(name: str) -> None:
    with _editing() as schedules:
        if schedules.pop(name, None) is None:
            raise InputError(f'"{name}" has no schedule. See them with: honeflow schedule --list')
