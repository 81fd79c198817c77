"""Multinomial, complement and Bernoulli naive Bayes on a dense or sparse matrix of counts.

The complement form is that of Rennie et al. (2003).
"""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from likeliest._data.features import Features, Schema
from likeliest._numerics.arrays import Floats, Integers, Real
from likeliest._numerics.caching import cached
from likeliest._numerics.moments import padded
from likeliest._numerics.one_hot import membership
from likeliest._numerics.runner import BLOCK_CELLS, add_blocks, map_blocks, row_blocks
from likeliest._numerics.selection import grouped_order
from likeliest.classify.likelihoods.base import (
    UNFITTED,
    ClassLikelihood,
    Densities,
    LabeledBatch,
    observed_in,
)
from likeliest.distributions.families.bernoulli import Bernoulli
from likeliest.distributions.families.multinomial import Multinomial
from likeliest.text.event_models import LinearScore, linear_scores, probabilities

FORMS = ("multinomial", "complement", "bernoulli")


@dataclass(frozen=True, eq=False)
class MultinomialLikelihood(ClassLikelihood):
    """`counts` is [class, column]. `n_trials` weighs the rows in which each could occur."""

    form: str
    columns: Integers
    smoothing: float
    counts: Floats = UNFITTED
    n_trials: Floats = UNFITTED

    _state_keys = ("form", "columns", "smoothing", "counts", "n_trials")

    reads_sparse = True

    def fit(self, rows: LabeledBatch) -> Self:
        counts, n_trials = (self._count_sparse if rows.features.sparse else self._count_dense)(rows)
        return dataclasses.replace(self, counts=counts, n_trials=n_trials)

    @property
    def is_density(self) -> bool:
        return self.form != "complement"

    def term_names(self, schema: Schema) -> list[str]:
        return [f"{self.form} block"]

    def log_likelihoods(self, block: Features) -> Floats:
        return self.scorer(np.ones(1))(block)[None]

    def log_odds_by_column(self, block: Features, of: Integers, against: Integers) -> Any:
        """What each column adds to the log-odds of two classes per row, as a sparse matrix.

        With the Bernoulli form, it is what a column adds by being present rather than absent.
        """
        from scipy import sparse

        cells = sparse.coo_array(_values(block, self.columns, self.form)[0])
        logs, impossible = self._tables
        with np.errstate(invalid="ignore"):
            slopes = logs.slopes
            if impossible is not None:
                slopes = slopes + np.where(impossible.slopes > 0, -np.inf, 0)
            odds = slopes[cells.col, of[cells.row]] - slopes[cells.col, against[cells.row]]
        return sparse.csr_array((cells.data * odds, cells.coords), shape=cells.shape)

    def scorer(self, weights: Floats) -> Callable[[Features], Floats]:
        logs, impossible = self._tables

        def score(block: Features) -> Floats:
            x, gaps = _values(block, self.columns, self.form)
            scores = logs.of(x, gaps)
            if impossible is not None:
                scores[impossible.of(x, gaps) > 0] = -np.inf
            return np.asarray(np.multiply(scores.T, weights[0], order="C"))

        return score

    def n_observed(self, block: Features) -> tuple[Real, int]:
        return (1, 1) if block.sparse else observed_in(block, self.columns)

    def log_normalizer(self, block: Features) -> Real:
        if self.form == "bernoulli":
            return 0.0
        from scipy import sparse

        x = sparse.csr_array(_values(block, self.columns, self.form)[0], dtype=float, copy=True)
        total = x.sum(axis=1)
        x.data = special.gammaln(x.data + 1)
        return special.gammaln(total + 1) - x.sum(axis=1)

    def densities(self, schema: Schema) -> Densities:
        places = schema.numeric[self.columns]
        if self.form == "bernoulli":
            by_column = enumerate(self._probs.T)
            return [(places[[j]], list(map(Bernoulli, probs))) for j, probs in by_column]
        if self.form == "complement":
            return []
        mean_totals = self.counts.sum(axis=1) / np.maximum(self.n_trials[:, 0], 1e-300)
        trials = np.round(mean_totals).astype(int)
        return [(places, list(map(Multinomial, self._probs, trials.tolist())))]

    def check(self) -> None:
        _ = self._tables

    def __add__(self, other: Self) -> Self:
        counts, n_trials = self.counts + other.counts, self.n_trials + other.n_trials
        return dataclasses.replace(self, counts=counts, n_trials=n_trials)

    def reindex_classes(self, order: Integers) -> Self:
        counts, n_trials = padded(self.counts, order), padded(self.n_trials, order)
        return dataclasses.replace(self, counts=counts, n_trials=n_trials)

    @property
    def _probs(self) -> Floats:
        return probabilities(self.form, self.counts, self.n_trials, self.smoothing)

    @cached
    def _tables(self) -> tuple[LinearScore, LinearScore | None]:
        return linear_scores(self.form, self._probs, self.smoothing)

    def _count_dense(self, rows: LabeledBatch) -> tuple[Floats, Floats]:
        """The counts and the trials, a block of rows at a time."""
        features, weights = rows.features, rows.each
        classes, width = len(rows.classes), len(self.columns)

        def of_block(part: slice) -> Floats:
            x, gaps = _values(features.cut(part), self.columns, self.form)
            members = membership(rows.codes[part], classes, weights[part])
            lacking = np.zeros((classes, width)) if gaps is None else members @ (gaps * 1.0)
            return np.array([members @ x, lacking])

        parts = row_blocks(len(features), width, max(4 * BLOCK_CELLS, 16 * classes * width))
        counts, lacking = add_blocks(of_block, parts)
        return counts, rows.counts[:, None] - lacking * (self.form == "bernoulli")

    def _count_sparse(self, rows: LabeledBatch) -> tuple[Floats, Floats]:
        """The same a class at a time, so that the counts being added to stay in cache."""
        features, weights = rows.features, rows.each
        classes, width = len(rows.classes), len(self.columns)
        counts = np.zeros((classes, width))
        n_trials = rows.counts[:, None]
        order = grouped_order(rows.codes, classes)
        members = np.split(order, np.bincount(rows.codes, minlength=classes).cumsum()[:-1])
        per_row = max(1, features.numbers.nnz // max(1, len(features)))

        def of_class(code: int) -> Real:
            lacking = 0.0
            for part in row_blocks(len(members[code]), per_row, max(4 * BLOCK_CELLS, 2 * width)):
                own = members[code][part]
                x, gaps = _values(features.cut(own), self.columns, self.form)
                counts[code] += x.T @ weights[own]
                if gaps is not None:
                    lacking += gaps.T @ weights[own]
            return lacking

        lacking = map_blocks(of_class, range(classes))
        if self.form == "bernoulli" and any(map(np.ndim, lacking)):
            n_trials = n_trials - np.array(np.broadcast_arrays(*lacking))
        return counts, n_trials


def _values(block: Features, columns: Integers, form: str) -> tuple[Any, Any]:
    """The counts as [row, column], with 0 for missing, and where they are missing if anywhere."""
    why = f"{form} naive Bayes needs counts of 0 or more"
    x: Any
    if not block.sparse:
        x = block.some_columns(columns)
        if not x.min(initial=0) >= 0:
            block.refuse(x < 0, x, why, columns)
        gaps = np.isnan(x.T) if block.has_missing else None
        if form == "bernoulli":
            return (x.T > 0) * 1.0, gaps
        return (x.T if gaps is None else np.nan_to_num(x.T)), gaps

    x = block.numbers if len(columns) == block.numbers.shape[1] else block.numbers[:, columns]
    gaps = None

    def holding(data: Any) -> Any:
        return type(x)((data, x.indices, x.indptr), shape=x.shape)

    if x.nnz and not (x.data.min() >= 0 and x.data.max() < np.inf):
        bad = np.flatnonzero((x.data < 0) | np.isinf(x.data))
        if len(bad):
            row = block.cut(x.indptr.searchsorted(bad[:1], "right") - 1)
            row.refuse(row.columns < 0, row.columns, why)
        x, gaps = holding(np.nan_to_num(x.data)), holding(np.isnan(x.data) * 1.0)
    if form == "bernoulli":
        x = holding((x.data > 0) * 1.0)
    return x, gaps
