"""The `text` stage: from free text to sparse terms, and from terms to a few numbers."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import snowballstemmer
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from ..rows import Rows
from ..steps import Step
from ..technique import Fitted, Need, Trained, technique
from .crossfit import cross_fitted

TEXT = Need(lambda rows: rows.texts, "no text columns")
_READ = 2_000
"""Characters of each text that are cut into n-grams."""


@dataclass(frozen=True)
class JoinTexts(Step):
    def transform(self, rows: Rows) -> Rows:
        joined = [" ".join(filter(None, parts)) for parts in zip(*rows.texts.values(), strict=True)]
        return replace(rows, texts={"+".join(rows.texts): np.array(joined, dtype=object)})


@dataclass(frozen=True)
class Stem(Step):
    language: str

    def transform(self, rows: Rows) -> Rows:
        stem_of = lru_cache(maxsize=None)(snowballstemmer.stemmer(self.language).stemWord)

        def stemmed(texts: np.ndarray) -> np.ndarray:
            return np.array([re.sub(r"\w+", lambda word: stem_of(word[0]), t.lower()) for t in texts], dtype=object)

        return replace(rows, texts={name: stemmed(texts) for name, texts in rows.texts.items()})


def _count(texts: np.ndarray, analyzer: Any, lengths: tuple[int, int]) -> Any:
    # Hashing keeps users' words out of the saved model.
    hasher = HashingVectorizer(
        analyzer=analyzer, ngram_range=lengths, n_features=2**20, alternate_sign=False, norm=None, dtype=np.float32
    )
    return hasher.transform(texts if analyzer == "word" else [text[:_READ] for text in texts])


@dataclass(frozen=True)
class Terms(Step):
    column: str
    analyzer: str
    lengths: tuple[int, int]
    kept: np.ndarray
    idf: np.ndarray | None
    weight: float

    def transform(self, rows: Rows) -> Rows:
        return self.add(rows, _count(rows.texts[self.column], self.analyzer, self.lengths))

    def add(self, rows: Rows, counted: Any) -> Rows:
        terms = counted[:, self.kept]
        if self.idf is not None:
            terms.data = (1 + np.log(terms.data)) * self.idf[terms.indices]
            terms = normalize(terms)
        return rows.with_terms(terms * np.float32(self.weight))


@dataclass(frozen=True)
class Project(Step):
    """Adds linear combinations of the terms as columns."""

    names: list[str]
    weights: np.ndarray

    def transform(self, rows: Rows) -> Rows:
        return rows.with_numbers(dict(zip(self.names, (rows.terms @ self.weights).T.astype(float), strict=True)))


def _terms(rows: Rows, analyzer: str, lengths: tuple[int, int], limit: int, *, weighted: bool) -> Trained:
    steps = []
    sizes = {name: sum(map(len, texts)) + 1 for name, texts in rows.texts.items()}
    for name, texts in rows.texts.items():
        counted = _count(texts, analyzer, lengths)
        documents = np.bincount(counted.indices, minlength=counted.shape[1])
        common = np.flatnonzero(documents >= 2)
        kept = np.sort(common[np.argsort(-documents[common], kind="stable")[:limit]]) if len(common) else np.array([0])
        idf = (1 + np.log((1 + len(rows)) / (1 + documents[kept]))).astype(np.float32) if weighted else None
        # A short field beside a long one carries less evidence.
        weight = (sizes[name] / max(sizes.values())) ** 0.4
        steps.append(Terms(name, analyzer, lengths, kept.astype(np.int32), idf, weight))
        rows = steps[-1].add(rows, counted)
    return Trained(steps, rows)


@technique("text", needs=[Need(lambda rows: len(rows.texts) > 1, "fewer than two text columns")], family="linear")
def join_text(rows: Rows) -> Fitted:
    """Read all text columns as one; a blank in one leaves the others whole."""
    return [JoinTexts()]


@technique("text", needs=[TEXT], family="linear", promise=0.015, cost=lambda size: 1e-6 * size.characters)
def stem(rows: Rows, language: str = "english") -> Fitted:
    """Cut words down to their stems."""
    return [Stem(language)]


@technique("text", needs=[TEXT], slot="words", family="linear", cost=lambda size: 2e-7 * size.characters)
def counts(rows: Rows, limit: int = 50_000) -> Fitted:
    """Count each word."""
    return _terms(rows, "word", (1, 1), limit, weighted=False)


@technique("text", needs=[TEXT], slot="words", family="linear", cost=lambda size: 3e-7 * size.characters)
def tfidf(rows: Rows, ngrams: int = 2, limit: int = 50_000) -> Fitted:
    """Weigh words and word pairs by how rare they are."""
    return _terms(rows, "word", (1, ngrams), limit, weighted=True)


@technique("text", needs=[TEXT], family="linear", promise=0.04, cost=lambda size: 1.5e-6 * size.characters)
def char_ngrams(rows: Rows, shortest: int = 3, longest: int = 5, limit: int = 50_000) -> Fitted:
    """Weigh runs of characters, which survive misspelling and inflection."""
    return _terms(rows, "char_wb", (shortest, longest), limit, weighted=True)


@technique("text", needs=[TEXT], slot="summary", cost=lambda size: 2e-6 * size.characters)
def svd(rows: Rows, components: int = 24) -> Fitted:
    """Summarise the terms as their main directions."""
    directions = randomized_svd(rows.terms, min(components, *rows.terms.shape), n_iter=2, random_state=0)[2]
    return [Project([f"text:svd{i}" for i in range(len(directions))], directions.T.astype(np.float32))]


@technique("text", needs=[TEXT], slot="summary", cost=lambda size: 4e-7 * size.characters * size.outputs)
def score(rows: Rows, alpha: float = 4.0) -> Fitted:
    """Summarise the terms as a linear model's cross-fitted prediction."""
    names = [f"text:score{i}" for i in range(rows.outputs)]

    def fit(part: Rows) -> list[Step]:
        targets = part.targets() - part.targets().mean(axis=0)
        ridge = Ridge(alpha, fit_intercept=False, solver="sparse_cg", tol=1e-2).fit(part.terms, targets)
        return [Project(names, np.atleast_2d(ridge.coef_).T.astype(np.float32))]

    return cross_fitted(fit, rows, names, np.zeros(len(names)))
