"""The `reduce` stage: a few components in place of the number columns."""

from typing import Any

import numpy as np
from sklearn.decomposition import PCA, KernelPCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from ..rows import Rows
from ..steps import Affine, Apply, Drop
from ..technique import Fitted, technique
from .columns import CLASSIFICATION, COLUMNS, moments

reducer: dict[str, Any] = {
    "needs": [COLUMNS],
    "slot": "reduce",
    "family": "linear",
    "promise": 0.001,
    "cost": lambda size: 2e-7 * size.cells + 2e-9 * min(size.rows, 10_000) * size.columns**2,
}


def _project(rows: Rows, code: str, transformer: Any, share: float = 1.0, limit: int = 10_000) -> Fitted:
    """Keep the leading components that explain `share` of the variance."""
    names, sample = rows.numbers, rows.sample(limit)
    if len(names) < 2:
        return []
    fill = Affine(names, moments(sample.matrix(names))[0])
    variances = transformer.fit_transform(fill.transform(sample).matrix(names), sample.y).var(axis=0)
    count = int(np.searchsorted(np.cumsum(variances), share * variances.sum())) + 1
    outputs = [f"{code}:{i}" for i in range(len(variances))]
    replaced = [name for name in names if name not in rows.roles.keep]
    return [fill, Apply(transformer, names, outputs), Drop(replaced + outputs[count:])]


def _most(rows: Rows) -> int:
    return min(len(rows), len(rows.numbers), 200)


@technique("reduce", **reducer | {"promise": 0.002}, space={"share": [0.8, 0.95, 0.99]})
def pca(rows: Rows, share: float = 0.95) -> Fitted:
    """Principal components, up to `share` of the variance."""
    return _project(rows, "pca", PCA(_most(rows), random_state=0), share)


@technique("reduce", **reducer)
def svd(rows: Rows, share: float = 0.95) -> Fitted:
    """The same without centring."""
    return _project(rows, "svd", TruncatedSVD(_most(rows), random_state=0), share)


@technique("reduce", **reducer | {"needs": [COLUMNS, CLASSIFICATION]})
def lda(rows: Rows) -> Fitted:
    """The directions that best separate the classes."""
    return _project(rows, "lda", LinearDiscriminantAnalysis())


@technique("reduce", **reducer | {"cost": lambda size: 0.1 + 1e-5 * size.rows + 1e-7 * size.cells})
def kernel_pca(rows: Rows, share: float = 0.95) -> Fitted:
    """Principal components of a Gaussian kernel on 600 rows."""
    transformer = KernelPCA(min(60, len(rows) - 1), kernel="rbf", random_state=0)
    return _project(rows, "kernel_pca", transformer, share, limit=600)
