"""Checkpoints, named by what they were made from, so that none is ever served stale."""

import hashlib
import inspect
import pickle
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from honeflow import rows as library
from honeflow.errors import HoneflowError
from honeflow.home import atomically, home
from honeflow.imports import imported, is_import_path
from honeflow.recipe import Choice
from honeflow.rows import Rows
from honeflow.saving import LIBRARIES

from .housekeeping import claim

SHOWN_ROWS = 20_000
"""A Parquet checkpoint is for people to open, and holds this many rows at most."""


def digest(*parts: Any) -> str:
    hasher = hashlib.sha256()
    for part in parts:
        numeric = isinstance(part, np.ndarray) and part.dtype != object
        hasher.update(np.ascontiguousarray(part).data if numeric else repr(part).encode(errors="backslashreplace"))
        hasher.update(b"|")
    return hasher.hexdigest()[:16]


@cache
def code_version() -> str:
    sources = sorted([*Path(library.__file__).parent.rglob("*.py"), *Path(__file__).parent.glob("*.py")])
    return digest(*(path.read_bytes() for path in sources), *map(version, (*LIBRARIES, "imbalanced-learn")))


def rows_digest(rows: Rows) -> str:
    texts = [pd.util.hash_array(texts) for texts in rows.texts.values()]
    layout = rows.layout
    described = list(rows.columns), list(rows.texts), rows.levels, rows.dates, rows.roles, rows.n_classes, layout.gap
    return digest(described, *rows.columns.values(), *texts, rows.labels, rows.weight, layout.groups, layout.times)


def choice_digest(choice: Choice) -> str:
    """The user's own class counts with the file that defines it."""
    source = is_import_path(choice.code) and getattr(inspect.getmodule(imported(choice.code)), "__file__", None)
    return digest(choice.key, Path(source).read_bytes() if source else None)


class Checkpoints:
    """The folder for one model's name, one state of the data and one version of the code."""

    def __init__(self, name: str, data_digest: str, fresh: bool) -> None:
        self.folder = home("checkpoints", name, digest(data_digest, code_version()))
        self._claim = claim(self.folder)
        self._fresh = fresh
        self._written: set[Path] = set()

    def close(self) -> None:
        self._claim.release()

    def _path(self, stage: str, name: str) -> Path:
        return self.folder / stage / re.sub(r"[^\w.-]", "_", name)

    @contextmanager
    def _writing(self, stage: str, name: str) -> Iterator[Path]:
        """A full disk stops the run. Taken for a technique's failure, it would leave a worse model in its place."""
        path = self._path(stage, name)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomically(path) as draft:
                yield draft
        except OSError as error:
            raise HoneflowError(
                f"Cannot write a checkpoint in {self.folder}: {error.strerror or error}. "
                "Finished fits are kept, and the same command resumes from them."
            ) from None
        self._written.add(path)

    def read(self, stage: str, name: str) -> Any:
        """What was stored, or None if it is absent or damaged. A fresh run reads only what it wrote itself."""
        path = self._path(stage, f"{name}.pickle")
        if not path.exists() or (self._fresh and path not in self._written):
            return None
        try:
            return pickle.loads(path.read_bytes())
        except (pickle.UnpicklingError, EOFError, OSError):
            return None

    def write(self, stage: str, name: str, fitted: Any) -> None:
        with self._writing(stage, f"{name}.pickle") as draft, draft.open("wb") as file:
            pickle.dump(fitted, file, protocol=5)

    def show(self, stage: str, name: str, table: pd.DataFrame) -> None:
        head = table.head(SHOWN_ROWS)
        mixed = {column: "string" for column, dtype in head.dtypes.items() if dtype == np.dtype(object)}
        content = pa.Table.from_pandas(head.astype(mixed), preserve_index=False, nthreads=1)
        with self._writing(stage, f"{name}.parquet") as draft:
            pq.write_table(content, draft, use_dictionary=False, write_statistics=False)
