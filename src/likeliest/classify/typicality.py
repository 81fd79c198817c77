"""Typicality: where a row's surprise ranks among those of held-out training rows.

It is a cross-conformal p-value (Vovk, 2015), and so uniform on rows like the training rows however
poor the model of surprise is. A better model only finds more of the strange ones.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from likeliest._data.features import Features, Schema
from likeliest._numerics.arrays import Floats
from likeliest._numerics.runner import blas_on_one_thread, map_blocks, row_blocks
from likeliest._stored import Stored
from likeliest.classify.likelihoods.base import LabeledBatch
from likeliest.classify.sampling import distinct
from likeliest.classify.surprise import RECURRING, SurpriseModel

_MOST_COLUMNS = 2500
_MOST_ROWS, _MOST_CELLS = 4000, 1_000_000
_FOLDS = 5
_WIDE = 200  # columns
_TIED = 1e-9  # log surprises that differ by no more, as after a change of units


@dataclass(frozen=True, eq=False)
class Ranks:
    """A model of surprise, and what it gave on held-out rows."""

    surprise: SurpriseModel
    scores: Floats  # log surprises, in ascending order
    shares: Floats  # of rows with at least each score, and then of those above them all


class Typicality(Stored):
    """Fitted when first used or saved, so that a fit that never needs it pays nothing.

    Until then it holds a sample of rows. No file or pickle does.
    """

    _state_keys = ("surprise", "scores", "shares")

    def __init__(self, source: LabeledBatch | Ranks) -> None:
        self._source = source

    @classmethod
    def of(cls, rows: LabeledBatch | None) -> Self | None:
        """From training rows or a distinct sample of them, unless their columns do not suit."""
        if rows is None or not _suits(rows.features.schema):
            return None
        return cls(_thinned(rows, min(_MOST_ROWS, _MOST_CELLS // len(rows.features.schema.names))))

    def __call__(self, features: Features) -> Floats:
        """The share of training-like rows that are at least as surprising as each row."""
        ranks = self.ranks

        def of_block(part: slice) -> Floats:
            scores = _scores(ranks.surprise, features.cut(part))
            return ranks.shares[ranks.scores.searchsorted(scores - _TIED)]

        width = len(features.schema.tabular)
        # Each column is a call, so a block of a wide table has more cells.
        parts = row_blocks(len(features), 1, max(200_000 // width, 400))
        with np.errstate(all="ignore"):
            return np.concatenate(map_blocks(of_block, parts))

    def blame(self, block: Features) -> Floats:
        """For each column of the table, in how many of these rows it is a main surprise."""
        counts = np.zeros(len(block.schema.names))
        with np.errstate(all="ignore"):
            surprises = self.ranks.surprise(block)
        counts[block.schema.tabular] = (surprises >= surprises.max(axis=0) / 2).sum(axis=1)
        return counts

    @property
    def ranks(self) -> Ranks:
        """The fitted state."""
        source = self._source
        if isinstance(source, LabeledBatch):
            with np.errstate(all="ignore"), blas_on_one_thread():
                self._source = source = _held_out(source)
        return source

    def _to_state(self) -> dict[str, Any]:
        return dict(vars(self.ranks))

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(Ranks(**state))

    def __getstate__(self) -> dict[str, Any]:
        return {"_source": self.ranks}


def why_none(schema: Schema) -> str:
    """What to say of a model that has no typicality."""
    if not _suits(schema):
        return (
            f"This model has no typicality, which needs 1 to {_MOST_COLUMNS:,} columns of numbers "
            "or labels."
        )
    return (
        "This model has no typicality: it was saved by likeliest 0.1.0, or never had a sample of "
        "rows (partial_fit, merge, known densities, an uncalibrated stream). Train it again to get "
        "one."
    )


def _suits(schema: Schema) -> bool:
    return 0 < len(schema.tabular) <= _MOST_COLUMNS


def _thinned(rows: LabeledBatch, most: int) -> LabeledBatch:
    """A copy of about `most` rows, with weights by which they stand for all."""
    rng, count = np.random.default_rng(0), len(rows.codes)
    if rows.weights is None:
        return rows.cut(np.sort(rng.choice(count, min(most, count), replace=False)))
    weights = rows.weights
    few = np.count_nonzero(weights) <= most
    rates = 1.0 * (weights > 0) if few else np.minimum(weights * (most / weights.sum()), 1)
    kept = np.flatnonzero(rng.random(count) < rates)
    return replace(rows.cut(kept), weights=weights[kept] / rates[kept])


def _scores(surprise: SurpriseModel, block: Features) -> Floats:
    return np.asarray(np.log(surprise(block).sum(axis=0)))


def _held_out(rows: LabeledBatch) -> Ranks:
    if rows.divisible is None:
        # Weights such as shares of 1 mean only proportions.
        rows = distinct(replace(rows, weights=rows.each / min(rows.each.mean(), 1)))
    is_wide = (
        len(rows.features.schema.tabular) > _WIDE and rows.fold_weights(2, 0).any(axis=1).all()
    )
    surprise, scores, weights = (_split if is_wide else _cross_fitted)(rows)
    scores, which = np.unique(scores, return_inverse=True)
    # The new row counts as one more case.
    one = rows.each.sum() / rows.cases.sum()
    tails = np.append(np.bincount(which, weights), one)[::-1].cumsum()[::-1]
    return Ranks(surprise, scores, tails / tails[0])


def _cross_fitted(rows: LabeledBatch) -> tuple[SurpriseModel, Floats, Floats]:
    """The model of all the rows, and held-out scores with their weights."""
    surprise = SurpriseModel.of(rows)
    own = _scores(surprise, rows.features)
    # Rows that tie, as in a table of a few labels, keep their score: a fold's would break the tie.
    which = np.unique(own.round(9), return_inverse=True)[1]
    tied = np.bincount(which, rows.cases)[which] >= RECURRING
    found = [(own[tied], rows.each[tied])]
    for share in rows.fold_weights(_FOLDS, 0):
        held, rest = np.flatnonzero((share > 0) & ~tied), rows.without(share)
        if len(held) and len(rest.codes):
            found.append((_scores(SurpriseModel.of(rest), rows.features.cut(held)), share[held]))
    scores, weights = map(np.concatenate, zip(*found, strict=True))
    return surprise, scores, weights


def _split(rows: LabeledBatch) -> tuple[SurpriseModel, Floats, Floats]:
    """The model of half the rows, and the scores of the others: one fit in place of six."""
    share = rows.fold_weights(2, 0)[0]
    surprise, held = SurpriseModel.of(rows.without(share)), np.flatnonzero(share)
    return surprise, _scores(surprise, rows.features.cut(held)), share[held]
