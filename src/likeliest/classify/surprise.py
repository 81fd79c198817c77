"""How surprising each cell of a row is, by a small model of the columns that ignores the class.

A surprise is an e-value (Vovk and Wang, 2021) or nearly one: about 1 on average, and about 1/p for
what happens with probability p. So surprises can be added, and one large one is never averaged
away. A cell has four: its distance into a tail, the rarity of its label or bin, its residual given
the other numbers, and combinations that training never showed. Numbers are taken as normal scores,
so nothing depends on units.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from likeliest._data.features import Features
from likeliest._numerics.arrays import Floats, Integers, Mask, Real
from likeliest._numerics.caching import cached
from likeliest._numerics.mahalanobis import Mahalanobis
from likeliest._stored import Stored
from likeliest.classify.likelihoods.base import UNFITTED, LabeledBatch
from likeliest.classify.likelihoods.categorical import Levels, label_weights

RECURRING = 5  # cases, from which a value is no accident of the sample
_KNOTS = special.ndtr(np.r_[-np.inf, np.linspace(-3, 3, 25), np.inf])  # as probabilities
_FARTHEST = 25.0  # normal scores past the range, where exp(z^2 / 2) still fits a float
_BINS = 7  # of a numeric column, each 2/3 of a normal score wide
_JOINT_COLUMNS = 64  # the most that are compared with each other
_PAIRED_CODES = 32  # of a column. Its rarer labels count as one in combinations
_PARTNERS = 2  # of each column: those that it depends on most
_DF = 4  # of the Student t of residuals, as real tables have heavy tails


@dataclass(frozen=True, eq=False)
class SurpriseModel(Stored):
    """Its columns are the numeric ones and then the categorical ones.

    A cell's code is 0 for a blank, 1 for an unseen label, and then its bin or its label.
    """

    knots: Floats  # [numeric column, values and then their normal scores, knot]
    levels: Levels | None  # the commonest first
    rarity: Floats = UNFITTED  # the surprise of each code of each column
    correlation: Floats = UNFITTED  # of the first numeric columns
    pairs: Integers = UNFITTED  # [pair, 2] columns
    gaps: list[Floats] = UNFITTED  # by pair: the surprise of each combination of codes

    _state_keys = ("knots", "levels", "rarity", "correlation", "pairs", "gaps")

    @classmethod
    def of(cls, rows: LabeledBatch) -> Self:
        """From distinct rows."""
        cases, block = rows.cases, rows.features
        weights = rows.each * (cases.sum() / rows.each.sum())
        levels = None
        if block.coded is not None:
            levels, totals = label_weights(rows)
            by_column = zip(levels.labels, np.split(totals, levels.starts[1:-1]), strict=True)
            levels = Levels([it[np.argsort(-own[1:], kind="stable")] for it, own in by_column])
        layout = cls(_knots(block.columns, weights, cases), levels)
        scores, codes = layout._encoded(block)
        pairs = _dependent_pairs(codes, layout._sizes, weights)
        return replace(
            layout,
            rarity=np.concatenate(
                [_rarity(*it, weights, cases) for it in zip(codes, layout._sizes, strict=True)]
            ),
            correlation=_correlation(scores[:_JOINT_COLUMNS], weights),
            pairs=pairs,
            gaps=[_gaps(codes[pair], layout._sizes[pair], weights, cases) for pair in pairs],
        )

    def __call__(self, block: Features) -> Floats:
        """The surprises as [column, row]."""
        scores, codes = self._encoded(block)
        surprises = self.rarity.take(codes + (self._sizes.cumsum() - self._sizes)[:, None])
        surprises[: len(scores)] += np.fmax(np.exp(scores * scores / 2), 0)  # a blank gives 0
        if (size := len(self.correlation)) > 1:
            normal = self._normal
            known = scores[:size]
            filled = normal.distances(known).deviations if block.has_missing else known
            squared = (normal.precision @ filled) ** 2 / normal.precision.diagonal()[:, None]
            surprises[:size] += (1 + squared / _DF) ** (_DF / 2)
        for (a, b), table in zip(self.pairs.tolist(), self.gaps, strict=True):
            found = table.take(_combinations(codes[a], codes[b], table.shape))
            surprises[a] += found
            surprises[b] += found
        return np.asarray(surprises)

    def _encoded(self, block: Features) -> tuple[Floats, Integers]:
        """The numbers' normal scores, and all cells' codes."""
        scores = np.empty(block.columns.shape)
        for row, column, knots in zip(scores, block.columns, self.knots, strict=True):
            row[:] = np.interp(column, *knots)
        bins = np.clip(scores * 1.5 + (2 + _BINS / 2), 2, 1 + _BINS)
        codes = np.fmax(bins, 0).astype(np.intp)
        if self.levels is not None:
            labels = self.levels.slots(block).T - self.levels.starts[:-1, None] + 1
            codes = np.concatenate([codes, labels * ~block.blank[block.schema.categorical]])
        return scores, codes

    @cached
    def _sizes(self) -> Integers:
        """How many codes each column has."""
        labels = self.levels.labels if self.levels else ()
        return np.array([2 + _BINS] * len(self.knots) + [2 + len(each) for each in labels])

    @cached
    def _normal(self) -> Mahalanobis:
        return Mahalanobis(np.zeros(len(self.correlation)), self.correlation)


def _knots(x: Floats, weights: Floats, cases: Floats) -> Floats:
    """Some quantiles, and the normal scores of their mid-ranks. Past the range, a line goes on."""
    at, ranks, recurs = _quantiles(x, weights, cases)
    n = (~np.isnan(x) @ cases)[:, None] + 1
    scores = special.ndtri(np.clip(ranks, 0.5 / n**2, 1 - 0.5 / n**2))
    # Each end goes on at its mean slope from the median, or else at that of the whole range.
    middle, ends = np.abs(scores).argmin(axis=1, keepdims=True), np.s_[:, [0, -1]]
    runs, rises = (it[ends] - np.take_along_axis(it, middle, 1) for it in (at, scores))
    constant = np.maximum(1e-6 * np.abs(at[:, :1]), 1e-300)
    whole = np.where(np.diff(rises) > 0, np.diff(runs) / np.diff(rises), constant)
    slopes = np.where(rises != 0, runs / rises, whole)
    # An end at which many cases lie is a real bound, and to pass it is far rarer than 1 in n.
    outside = np.maximum(-special.ndtri(0.5 / n ** (1 + recurs[ends])), np.abs(scores[ends]))
    steps = np.array([0.05, _FARTHEST])
    at = np.c_[at[:, :1] - slopes[:, :1] * steps[::-1], at, at[:, -1:] + slopes[:, 1:] * steps]
    scores = np.c_[-outside[:, :1] - steps[::-1], scores, outside[:, 1:] + steps]
    return np.stack([at, np.where(n > 1, scores, 0)], axis=1)


def _quantiles(x: Floats, weights: Floats, cases: Floats) -> tuple[Floats, Floats, Mask]:
    """At each knot of each column: the value, its mid-rank, and whether it recurs."""
    order = x.argsort(axis=1)
    x = np.take_along_axis(x, order, 1)
    seen = ~np.isnan(x)
    # Each column's distinct values fill the first of its slots.
    which = np.cumsum(np.diff(x, prepend=x[:, :1]) > 0, axis=1)
    slots, last = (which + np.arange(len(x))[:, None] * x.shape[1])[seen], which[:, -1:]
    values = np.zeros(x.shape)
    values.flat[slots] = x[seen]
    shares, counts = (
        np.bincount(slots, each[order[seen]], x.size).reshape(x.shape) for each in (weights, cases)
    )
    shares = shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
    below = shares.cumsum(axis=1)
    chosen = np.array([row.searchsorted(_KNOTS - 1e-9) for row in below], int)
    chosen = np.minimum(chosen.reshape(-1, len(_KNOTS)), last)

    def picked(cells: Real, places: Integers = chosen) -> Floats:
        return np.take_along_axis(cells, places, 1)

    # So that no one's own value is stored, it moves a little: up, or at the low end down.
    recurs, upper = picked(counts) >= RECURRING, np.minimum(chosen + 1, last)
    gaps = picked(values, upper) - picked(values, np.maximum(upper - 1, 0))
    moves = np.where(chosen > 0, gaps, -gaps) * ~recurs / 8
    return picked(values) + moves, picked(below) - picked(shares) / 2, recurs


def _counted(codes: Integers, size: int, weights: Floats, cases: Floats) -> tuple[Floats, float]:
    """The weight of each code, and the chance of a new one: Good's (1953) share of singletons."""
    counts, n = np.bincount(codes, weights, size).astype(float), weights.sum()
    return counts, (counts[np.bincount(codes, cases, size) < 1.5].sum() + 1 / n) / n


def _rarity(codes: Integers, size: int, weights: Floats, cases: Floats) -> Floats:
    counts, novel = _counted(codes, size, weights, cases)
    seen = counts > 0
    return np.where(seen, counts.sum() / seen.sum() / counts, 1 / novel)


def _gaps(codes: Integers, sizes: Integers, weights: Floats, cases: Floats) -> Floats:
    """An unseen combination is as surprising as the rows that independence would give it."""
    shape = tuple(np.minimum(sizes, _PAIRED_CODES))
    cells = _combinations(codes[0], codes[1], shape)
    counts, novel = _counted(cells, shape[0] * shape[1], weights, cases)
    counts = counts.reshape(shape)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return np.where(counts > 0, 0.0, expected / novel)


def _combinations(a: Integers, b: Integers, shape: tuple[int, ...]) -> Integers:
    return np.asarray(np.minimum(a, shape[0] - 1) * shape[1] + np.minimum(b, shape[1] - 1))


def _dependent_pairs(codes: Integers, sizes: Integers, weights: Floats) -> Integers:
    """Each column's best partners, among those that AIC prefers to independence."""
    chosen = np.unique(np.linspace(0, len(codes) - 1, _JOINT_COLUMNS).round().astype(int))
    sizes = np.minimum(sizes[chosen], _PAIRED_CODES)
    starts = sizes.cumsum() - sizes
    one_hot = np.zeros((sizes.sum(), len(weights)))
    slots = np.minimum(codes[chosen], sizes[:, None] - 1) + starts[:, None]
    one_hot[slots, np.arange(len(weights))] = np.sqrt(weights)
    counts = one_hot @ one_hot.T
    margins = counts.diagonal()
    terms = special.rel_entr(counts, np.outer(margins, margins) / weights.sum())
    df = np.add.reduceat(1 * (margins > 0), starts) - 1
    gains = np.add.reduceat(np.add.reduceat(terms, starts), starts, axis=1) - np.outer(df, df)
    np.fill_diagonal(gains, 0)
    partners = np.argsort(-gains.round(6), axis=1, kind="stable")[:, :_PARTNERS]
    pairs = [sorted((a, b)) for a, own in enumerate(partners) for b in own if gains[a, b] > 1e-6]
    return np.asarray(chosen[np.unique(np.array(pairs, int).reshape(-1, 2), axis=0)])


def _correlation(scores: Floats, weights: Floats) -> Floats:
    """Of the cells that each two columns both have, with a ridge for the error of that estimate."""
    seen, filled = ~np.isnan(scores), np.nan_to_num(scores)
    squares = (filled * filled * weights) @ seen.T + 1e-9
    correlation = (filled * weights) @ filled.T / np.sqrt(squares * squares.T)
    np.fill_diagonal(correlation, 1)
    negative = np.linalg.eigvalsh(correlation).min(initial=0)
    ridge = 1e-3 + len(scores) / weights.sum() - 2 * negative
    return np.asarray(correlation + ridge * np.eye(len(scores)))
