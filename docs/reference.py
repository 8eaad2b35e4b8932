"""Rewrites the generated tables of the docs from the code. A test checks that they are current.

python docs/reference.py
"""

import inspect
import re
from collections.abc import Iterable
from pathlib import Path

from honeflow.catalogue import techniques
from honeflow.config import Config
from honeflow.tables.settings import Join, Source


def table(header: str, rows: Iterable[Iterable[str]]) -> str:
    lines = ["| " + " | ".join(" ".join(cell.split()) for cell in row) + " |" for row in rows]
    return "\n".join([header, re.sub(r"[^|]+", "---", header), *lines])


def keys(fields: dict) -> str:
    def default(value: object) -> str:
        return f"`{value}`" if isinstance(value, int | float | str) else ""

    return table(
        "| Key | Default | Meaning |",
        ((f"`{f.alias or name}`", default(f.default), f.description) for name, f in fields.items()),
    )


def catalogue() -> str:
    rows = []
    for entry in (entry for entry in techniques() if entry.stage != "merge"):
        parameters = list(inspect.signature(entry.fit).parameters.values())[1:]
        named = [f"`{p.name}`" for p in parameters if p.default is not p.empty]
        rows.append((entry.stage, f"`{entry.code}`{'' if entry.promise else ' *'}", entry.summary, ", ".join(named)))
    return table("| Stage | Code | What it does | Parameters |", rows)


def current(text: str) -> str:
    own = {name: field for name, field in Join.model_fields.items() if name not in Source.model_fields}
    tables = {"techniques": catalogue(), "keys": keys(Config.model_fields), "joins": keys(own)}
    return re.sub(
        r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", lambda m: f"{m[1]}{tables[m[2]]}\n{m[3]}", text, flags=re.S
    )


if __name__ == "__main__":
    for page in Path(__file__).parent.glob("*.md"):
        page.write_text(current(page.read_text(encoding="utf-8")), encoding="utf-8")
