"""Columns that are no use as inputs: identifiers, row counters, and constant or empty ones."""

import re
import shlex
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..findings import Finding

_ID = re.compile(r"(?i:(?:^|[\W_])(?:id|uuid|guid|key)$|^(?:row.?)?(?:index|idx)$|^id[\W_]|^unnamed: \d+$)|[a-z]I[dD]$")
_ENTITIES = "customer|client|user|patient|subject|person|member|account|player|student|session|device|household"
_ENTITY = re.compile(_ENTITIES, re.IGNORECASE)
_NUMBERED = re.compile(rf"(?i)(?:{_ENTITIES})[\W_]*(?:id|no|nr|nbr|num|number|#)\.?")


def is_named_as_id(name: str) -> bool:
    return bool(_ID.search(name) or _NUMBERED.fullmatch(name))


def may_name_entity(name: str) -> bool:
    return is_named_as_id(name) or bool(_ENTITY.fullmatch(name))


class Useless(NamedTuple):
    finding: Finding
    is_entity: bool = False
    """An identifier that repeats, so that its rows belong together."""


def judge(name: str, values: pd.Series, *, in_time: bool, is_described: bool) -> Useless | None:
    """Why a typed column should be left out, if it should. A key that a side table describes is mostly a category."""
    present = values[values.notna() & (values != "")] if values.dtype.kind not in "fM" else values.dropna()
    if present.empty or (len(present) == len(values) and (present == present.iloc[0]).all()):
        code = "empty" if present.empty else "constant"
        return Useless(Finding(code=code, columns=(name,), message=f'"{name}" is {code}, so it is left out.'))
    is_category, named = isinstance(values.dtype, pd.CategoricalDtype), is_named_as_id(name)
    if not is_category and not (values.dtype.kind == "f" and (present.to_numpy()[:1000] % 1 == 0).all()):
        return None
    if not is_category and not named:
        if _is_counter(present.to_numpy()):
            return _identifier(name, "counts the rows")
        if not (_ENTITY.fullmatch(name) and present.nunique() <= len(present) / 2):
            return None
    sizes = present.value_counts().to_numpy()
    sizes = sizes[sizes > 0]
    if len(sizes) > 0.95 * len(present) and len(present) >= 20:
        return naming_each_row(name, is_entity=len(sizes) < len(present) and not in_time)
    if in_time or len(sizes) < 10:
        return None
    small_or_even = sizes.mean() < 3 or (sizes.std() < 0.5 * sizes.mean() and len(sizes) >= 30)
    bare_entity = bool(_ENTITY.fullmatch(name)) and len(sizes) >= 30
    if bare_entity or (named and (_ENTITY.search(name) or (small_or_even and not is_described))):
        return _identifier(name, "names something that comes in several rows", is_entity=True)
    return None


def naming_each_row(name: str, *, is_entity: bool = False) -> Useless:
    return _identifier(name, "names each row", is_entity)


def _is_counter(values: np.ndarray) -> bool:
    if len(values) < 20 or np.ptp(values) > 1.5 * len(values):
        return False
    steps = np.diff(values)
    return bool((steps > 0).all() or (values.min() in (0, 1) and len(np.unique(values)) == len(values) >= 100))


def _identifier(name: str, why: str, is_entity: bool = False) -> Useless:
    message = f'"{name}" {why}, so it is left out.'
    return Useless(
        Finding(
            code="identifier",
            columns=(name,),
            message=message,
            remedy=f"To use it anyway: --keep {shlex.quote(name)}",
            weight=0.01,
        ),
        is_entity,
    )
