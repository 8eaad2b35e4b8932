"""A first honeflow.yaml for the user's files, with comments."""

import os
from pathlib import Path
from typing import Any

import yaml

from ..errors import InputError
from .cells import aligned
from .loading import DifferentColumnsError, likely_keys, read
from .merging import JoinPlan
from .settings import DataSettings, Join, Source, is_url

_SUGGESTED = {
    "id": "customer_id",
    "time": "created",
    "group": "customer_id",
    "drop": "[notes]",
    "placeholders": "{age: -1}",
    "metric": "f1",
    "budget": "60",
    "force": "{impute: knn}",
    "forbid": "{train: [mlp]}",
}


def with_joins(settings: DataSettings) -> DataSettings:
    """Files that cannot be stacked become joins, each to the first table that shares a key with it."""
    try:
        read(settings)
    except DifferentColumnsError:
        pass
    else:
        return settings
    frames = {path: read(Source(data=(path,))).frame for path in settings.data}
    main = next((path for path, frame in frames.items() if settings.target in frame), settings.data[0])
    stacked = [path for path, frame in frames.items() if set(frame.columns) == set(frames[main].columns)]
    loose = [path for path in frames if path not in stacked]

    def keys_to(parent: str, path: str) -> list[str]:
        return likely_keys(frames[parent].drop(columns=settings.target, errors="ignore"), frames[path])

    def identifies(parent: str, path: str) -> bool:
        """Whether their shared key names the rows of either, where a district would only pair many with many."""
        keys = keys_to(parent, path)
        return bool(keys) and any(not aligned(frames[own], keys).duplicated(keys).any() for own in (parent, path))

    def joins_of(parent: str) -> tuple[Join, ...]:
        def has_better(path: str) -> bool:
            others = (other for other in frames if other not in (path, *stacked))
            return parent != main and not identifies(parent, path) and any(identifies(other, path) for other in others)

        found = {path: keys for path in loose if (keys := keys_to(parent, path)) and not has_better(path)}
        loose[:] = [path for path in loose if path not in found]
        return tuple(
            Join(data=(path,), keys={k: k for k in keys}, kind="auto", joins=joins_of(path))
            for path, keys in found.items()
        )

    joins = joins_of(main)
    if loose:
        raise InputError(
            f"{Path(loose[0]).name} shares no key with the other tables. "
            f"Take it out of the files, and name its key: --join {os.path.relpath(loose[0])}:OURS=THEIRS"
        )
    return settings.model_copy(update={"data": tuple(stacked), "joins": (*joins, *settings.joins)})


def starter(settings: DataSettings, plan: JoinPlan | None, notes: list[str], folder: Path) -> str:
    def place(location: str) -> str:
        return location if is_url(location) else min(os.path.relpath(location, folder), location, key=len)

    def written(source: Source) -> dict[str, Any]:
        values = source.model_dump(mode="json", exclude_defaults=True)
        places = [place(location) for location in values.pop("data")]
        if isinstance(source, Join):
            values["keys"] = list(source.pairs) if list(source.pairs) == list(source.pairs.values()) else source.pairs
            if decided := plan and plan.decided[source.title]:
                values |= {"kind": decided.kind} | ({"time": decided.time.name} if decided.time else {})
        joins = [written(join) for join in getattr(source, "joins", ())]
        return {"data": places[0] if len(places) == 1 else places, **values, **({"joins": joins} if joins else {})}

    def about(key: str) -> str:
        return "# " + " ".join((type(settings).model_fields[key].description or "").split())

    values = written(settings)
    lines = [
        "# Paths are relative to this file, and flags win over it.",
        *(f"# {' '.join(note.split())}" for note in notes),
    ]
    for key, value in values.items():
        flow = None if isinstance(value, list | dict) else False
        lines += [
            "",
            about(key),
            yaml.safe_dump({key: value}, sort_keys=False, default_flow_style=flow, allow_unicode=True).rstrip(),
        ]
    for key, example in _SUGGESTED.items():
        lines += [] if key in values else ["", about(key), f"# {key}: {example}"]
    return "\n".join(lines) + "\n"
