"""How the number columns relate to the target and to each other."""

import numpy as np
import pandas as pd

from .evidence import Chart, Diagnosis, Evidence, Exhibit


def structure(evidence: Evidence) -> Diagnosis:
    some = slice(None, None, 1 + len(evidence.y) // 2000)
    numbers = evidence.frame.iloc[some].select_dtypes("float")
    numbers = numbers.loc[:, numbers.max() > numbers.min()]
    if numbers.shape[1] < 2:
        return Diagnosis()
    ranks = np.nan_to_num((numbers.rank(pct=True) - 0.5).to_numpy())
    scaled = (ranks - ranks.mean(axis=0)) / (ranks.std(axis=0) + 1e-12)
    truth = evidence.truth[some]
    order = np.argsort(-np.abs(scaled.T @ ((truth - truth.mean(axis=0)) / (truth.std(axis=0) + 1e-12))).max(axis=1))
    names = numbers.columns[order[:10]].tolist()
    correlation = pd.DataFrame(scaled[:, order[:10]].T @ scaled[:, order[:10]] / len(scaled), columns=names).round(2)
    correlation.insert(0, "column ", names)
    variances = np.linalg.eigvalsh(np.cov(scaled[:, order[:300]].T))[::-1]
    explained = pd.DataFrame(
        {"components": np.arange(1, len(variances) + 1), "share of variance": variances.cumsum() / variances.sum()}
    )
    pairs = numbers[names[:3]].assign(**{"target ": evidence.y[some]}).iloc[:: 1 + len(numbers) // 300]
    return Diagnosis(
        [
            Exhibit(
                "correlation",
                "columns",
                "Correlations",
                "Between the ranks of the number columns most related to the target.",
                correlation,
                Chart("grid", "column "),
            ),
            Exhibit(
                "scatter",
                "columns",
                "The top columns, pair by pair",
                "Darker dots have a higher target, or the later class.",
                pairs,
                Chart("pairs", "target ", tuple(names[:3])),
            ),
            Exhibit(
                "variance",
                "columns",
                "Explained variance",
                "A curve that rises early means that the columns repeat each other.",
                explained,
                Chart("lines", "components", ("share of variance",)),
            ),
        ]
    )
