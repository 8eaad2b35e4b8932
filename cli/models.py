"""`honeflow models`, `promote`, `rollback` and `clean`."""

from typing import Annotated

from typer import Argument, Option

from .options import Json, Name


def models(name: Annotated[str | None, Argument(metavar="[NAME]")] = None, json: Json = False) -> None:
    """List the models, or one model's history."""
    from rich.text import Text

    from honeflow.wording import number

    from ..tasks import history
    from .terminal import out, print_json, section, table

    versions = history.versions(name) if name else history.champions()
    retrains = history.retrains(name) if name else []
    if json:
        listed = [entry.model_dump(mode="json") for entry in versions]
        champion = next((entry.version for entry in versions if entry.champion), None)
        own = {
            "name": name,
            "champion": champion,
            "versions": listed,
            "retrains": [r.model_dump(mode="json") for r in retrains],
        }
        return print_json(own if name else {"models": listed})
    if not versions:
        return out.print("Nothing has been trained here yet. Start with: honeflow train DATA --target COL")
    body = table("model", "version", "", "metric", "test", "rows", "by", "created", right=("version", "test", "rows"))
    for entry in versions:
        figures = entry.metric, "" if entry.test is None else number(entry.test), f"{entry.rows:,}"
        mark = Text("champion" * entry.champion, "green")
        body.add_row(
            Text(entry.name), str(entry.version), mark, *figures, entry.command, f"{entry.created:%Y-%m-%d %H:%M}"
        )
    out.print(body)
    if retrains:
        body = table("", "", "")
        for retrain in retrains[-10:]:
            body.add_row(Text(f"{retrain.created:%Y-%m-%d %H:%M}", "dim"), retrain.decision, Text(retrain.reason))
        section("Latest retrains", body)


def promote(name: Name, version: Annotated[int, Argument(metavar="VERSION")]) -> None:
    """Make a version the champion."""
    from ..tasks import registry

    registry.load(name, version)
    replaced = registry.promote(name, version)
    registry.mark_in_use(name, "promoted by hand")
    print(
        f"{name} version {version} is the "
        f"champion{f', replacing version {replaced}' if replaced not in (None, version) else ''}."
    )


def rollback(name: Name) -> None:
    """Go back to the previous champion."""
    from ..tasks import registry

    left, restored = registry.rollback(name)
    registry.mark_in_use(name, "rolled back by hand")
    print(f"{name} version {restored} is the champion again, replacing version {left}.")


def clean(
    days: Annotated[float, Option(metavar="N", min=0, help="Keep what was used in the last so many days.")] = 0,
) -> None:
    """Free the space of checkpoints. Models and runs stay."""
    from ..tasks import housekeeping

    print(f"Freed {housekeeping.clean(days) / 2**20:,.1f} MB.")
