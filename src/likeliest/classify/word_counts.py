"""Multinomial, complement and Bernoulli naive Bayes on a dense or sparse matrix of counts."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from likeliest.classify.expert import Densities, Expert, Labelled, Learner, cells_in
from likeliest.distributions.families.bernoulli import Bernoulli
from likeliest.distributions.families.multinomial import Multinomial
from likeliest.numerics.arrays import Floats, Integers, Real
from likeliest.numerics.caching import cached
from likeliest.numerics.moments import padded
from likeliest.numerics.one_hot import membership
from likeliest.numerics.runner import BLOCK_CELLS, add_blocks, map_blocks, row_blocks
from likeliest.numerics.selection import grouped_order
from likeliest.tables.features import Features, Schema

FORMS = ("multinomial", "complement", "bernoulli")


@dataclass(frozen=True, eq=False)
class WordCounts(Expert):
    """`counts` is [class, column]. `chances` weighs the rows in which each could occur."""

    form: str
    columns: Integers
    smoothing: float
    counts: Floats
    chances: Floats

    def parts(self, schema: Schema) -> list[str]:
        return [f"{self.form} block"]

    def terms(self, block: Features) -> Floats:
        return self.scorer(np.ones(1))(block)[None]

    def by_column(self, block: Features, of: Integers, against: Integers) -> Any:
        """What each column adds to the log-odds of two classes per row, as a sparse matrix.

        With the Bernoulli form, it is what a column adds by being present rather than absent.
        """
        from scipy import sparse

        cells = sparse.coo_array(_values(block, self.columns, self.form)[0])
        with np.errstate(invalid="ignore"):
            logs = (
                self._tables[0] + np.where(self._tables[2][0] > 0, -np.inf, 0)
                if self._tables[2]
                else self._tables[0]
            )
            odds = logs[cells.col, of[cells.row]] - logs[cells.col, against[cells.row]]
        return sparse.csr_array((cells.data * odds, cells.coords), shape=cells.shape)

    def scorer(self, weights: Floats) -> Callable[[Features], Floats]:
        present, absent, never = self._tables

        def linear(x: Any, gaps: Any, slopes: Floats, base: Floats | None) -> Floats:
            total: Floats = x @ slopes
            if base is not None:
                total += (
                    self._totals[id(base)] if gaps is None else self._totals[id(base)] - gaps @ base
                )
            return total

        def score(block: Features) -> Floats:
            x, gaps = _values(block, self.columns, self.form)
            scores = linear(x, gaps, present, absent)
            if never:
                scores[linear(x, gaps, *never) > 0] = -np.inf
            return np.asarray(np.multiply(scores.T, weights[0], order="C"))

        return score

    def cells(self, block: Features) -> tuple[Real, int]:
        return (1, 1) if block.sparse else cells_in(block, self.columns)

    def common(self, block: Features) -> Real:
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
            return [
                (places[[j]], list(map(Bernoulli, each))) for j, each in enumerate(self._probs.T)
            ]
        trials = np.round(self.counts.sum(axis=1) / np.maximum(self.chances[:, 0], 1e-300)).astype(
            int
        )
        return [(places, list(map(Multinomial, self._probs, trials.tolist())))] * (
            self.form == "multinomial"
        )

    def check(self) -> None:
        _ = self._tables

    def __add__(self, other: Self) -> Self:
        return dataclasses.replace(
            self, counts=self.counts + other.counts, chances=self.chances + other.chances
        )

    def placed(self, order: Integers) -> Self:
        return dataclasses.replace(
            self, counts=padded(self.counts, order), chances=padded(self.chances, order)
        )

    @property
    def _probs(self) -> Floats:
        counts = self.counts.sum(axis=0) - self.counts if self.form == "complement" else self.counts
        counts = counts + self.smoothing
        if self.form == "bernoulli":
            return np.nan_to_num(
                np.minimum(counts / (self.chances + 2 * self.smoothing), 1), nan=0.5
            )
        counts /= counts.sum(axis=1, keepdims=True)
        return np.asarray(
            counts if self.smoothing else np.nan_to_num(counts, nan=1 / counts.shape[1])
        )

    @cached
    def _tables(self) -> tuple[Floats, Floats | None, tuple[Floats, Floats | None] | None]:
        """As [column, class]: the log-odds of a count, and the log probability of absence.

        Logs of 0 are kept apart, as a third pair of 0s and 1s, so that 0 log 0 is 0.
        """
        probs = np.ascontiguousarray(self._probs.T)
        present = np.log(probs)
        absent = np.log1p(-probs) if self.form == "bernoulli" else None
        if self.form == "complement":
            return -np.maximum(present, -745), None, None
        never = None
        if not self.smoothing:
            never = (probs == 0) * 1.0, None if absent is None else (probs == 1) * 1.0
            never = never if never[1] is None else (never[0] - never[1], never[1])
            present[probs == 0] = 0
            if absent is not None:
                absent[probs == 1] = 0
        return present if absent is None else present - absent, absent, never

    @cached
    def _totals(self) -> dict[int, Floats]:
        _, absent, never = self._tables
        return {
            id(each): each.sum(axis=0) for each in (absent, never and never[1]) if each is not None
        }


@dataclass(frozen=True, eq=False)
class WordCountsLearner(Learner):
    """Learns `WordCounts`."""

    form: str
    columns: Integers
    smoothing: float

    def learn(self, rows: Labelled) -> Expert:
        features = rows.features
        classes = len(rows.classes)
        width = len(self.columns)
        weights = rows.each
        if not features.sparse:

            def by_rows(part: slice) -> Floats:
                x, gaps = _values(features.cut(part), self.columns, self.form)
                members = membership(rows.codes[part], classes, weights[part])
                return np.array(
                    [
                        members @ x,
                        np.zeros((classes, width)) if gaps is None else members @ (gaps * 1.0),
                    ]
                )

            counts, lacking = add_blocks(
                by_rows,
                row_blocks(len(features), width, max(4 * BLOCK_CELLS, 16 * classes * width)),
            )
            return WordCounts(
                self.form,
                self.columns,
                self.smoothing,
                counts,
                rows.counts[:, None] - lacking * (self.form == "bernoulli"),
            )

        # A class at a time, so that the counts being added to stay in cache.
        counts = np.zeros((classes, width))
        chances = rows.counts[:, None]
        order = grouped_order(rows.codes, classes)
        members = np.split(order, np.bincount(rows.codes, minlength=classes).cumsum()[:-1])
        per_row = max(1, features.numbers.nnz // max(1, len(features)))

        def of_class(code: int) -> Real:
            lacking = 0.0
            for part in row_blocks(len(members[code]), per_row, max(4 * BLOCK_CELLS, 2 * width)):
                x, gaps = _values(features.cut(members[code][part]), self.columns, self.form)
                counts[code] += x.T @ weights[members[code][part]]
                lacking += 0 if gaps is None else gaps.T @ weights[members[code][part]]
            return lacking

        lacking = map_blocks(of_class, range(classes))
        if self.form == "bernoulli" and any(map(np.ndim, lacking)):
            chances = chances - np.array(np.broadcast_arrays(*lacking))
        return WordCounts(self.form, self.columns, self.smoothing, counts, chances)


def _values(block: Features, columns: Integers, form: str) -> tuple[Any, Any]:
    """The counts as [row, column], with 0 for missing, and where they are missing if anywhere."""
    why = f"{form} naive Bayes needs counts of 0 or more"
    x: Any
    if not block.sparse:
        x = block.some_columns(columns)
        if not x.min(initial=0) >= 0:
            block.refuse(x < 0, x, why, columns)
        gaps = np.isnan(x.T) if block.gappy else None
        return (x.T > 0) * 1.0 if form == "bernoulli" else x.T if gaps is None else np.nan_to_num(
            x.T
        ), gaps
    x = block.numbers if len(columns) == block.numbers.shape[1] else block.numbers[:, columns]
    gaps = None

    def holding(data: Any) -> Any:
        return type(x)((data, x.indices, x.indptr), shape=x.shape)

    if x.nnz and not (x.data.min() >= 0 and x.data.max() < np.inf):
        for cell in np.flatnonzero((x.data < 0) | np.isinf(x.data))[:1]:
            row = block.cut(x.indptr.searchsorted([cell], "right") - 1)
            row.refuse(row.columns < 0, row.columns, why)
        x, gaps = holding(np.nan_to_num(x.data)), holding(np.isnan(x.data) * 1.0)
    return holding((x.data > 0) * 1.0) if form == "bernoulli" else x, gaps
