"""Choose each numeric column's family by BIC: normal, Johnson SU or histogram.

All three follow any change of a column's units and zero point, so the choice does too.
"""

from dataclasses import dataclass, replace
from itertools import chain, product

import numpy as np

from likeliest._data.features import Features, Schema
from likeliest._numerics.arrays import Floats, Integers, Real
from likeliest._numerics.moments import Moments
from likeliest._numerics.rows import Rows
from likeliest._numerics.runner import map_blocks, row_blocks
from likeliest._numerics.special import LOG_ROOT_2PI
from likeliest.classify.likelihoods.base import LabeledBatch
from likeliest.classify.likelihoods.categorical import Bins, CategoricalLikelihood
from likeliest.classify.likelihoods.gaussian import AsinhTransform
from likeliest.classify.shrinkage import CATEGORY_STRENGTH, NUMBER_STRENGTH, shrunk_normals

_WIDTHS = (1, 0.25, 0.06)  # of the transform, in standard deviations
_BIN_COUNTS = (4, 8, 16, 32)
_CLEARLY_BETTER = 1e-6  # in log-likelihood, so that rounding never decides between two families


@dataclass(frozen=True, eq=False)
class Choice:
    """The best transform of every column that varies, and bins where a histogram is better."""

    transform: AsinhTransform
    bins: Bins

    @property
    def normal(self) -> AsinhTransform:
        """The columns that are not binned."""
        return self.transform[~np.isin(self.transform.columns, self.bins.columns)]


def choose(rows: LabeledBatch, columns: Integers, bounded: bool) -> Choice:
    """The choice for some numeric columns, from a sample.

    If `bounded`, a value outside the sample's range says no more than one at its end.
    """
    x = rows.features.columns
    limits = np.array([np.fmin.reduce(x, axis=1), np.fmax.reduce(x, axis=1)])
    columns = columns[limits[0, columns] < limits[1, columns]]
    if not len(columns):
        return Choice(AsinhTransform.none(columns), Bins(columns, []))

    def of_few(part: slice) -> tuple[Floats, list[Floats | None]]:
        selection = _BICSelection(rows, np.ascontiguousarray(x[columns[part]]))
        score, transforms = selection.best_transforms()
        return transforms, selection.better_bins(score)

    transforms, edges = zip(*map_blocks(of_few, row_blocks(len(columns), x.shape[1])), strict=True)
    center, width = np.hstack(transforms)
    binned = {j: each for j, each in enumerate(chain(*edges)) if each is not None}
    transform = AsinhTransform(columns, center, width)
    if bounded:
        transform = replace(transform, limits=limits[:, columns])
    return Choice(transform, Bins(columns[list(binned)], list(binned.values())))


class _BICSelection:
    """The families on a few columns. Each is scored by its log-likelihood less BIC's penalty."""

    def __init__(self, rows: LabeledBatch, x: Floats) -> None:
        self.rows, self.x = rows, x
        self.seen = ~np.isnan(x) * rows.each
        self.distinct = list(map(_distinct, x, self.seen))
        self.resolution = np.array([np.median(np.diff(values)) for values, _ in self.distinct])
        self.penalty = np.log(np.maximum(self.seen.sum(axis=1), 2)) / 2  # of each parameter

    def best_transforms(self) -> tuple[Floats, Floats]:
        """The scores, and the transforms as [center or width, column]. A width of 0 is none."""
        best, moments = self._normal_loglik(self.x, 0.0)
        pooled = moments.pooled()
        sd = np.sqrt(pooled.squares / pooled.weight)
        anchors = [
            (values[0], values[-1], *Rows(values, weights).quantiles(0.5))
            for values, weights in self.distinct
        ]
        transforms = np.zeros((2, len(best)))
        for anchor, share in product(np.transpose(anchors), _WIDTHS):
            width = np.maximum(share * sd, self.resolution / 2)
            u = (self.x - anchor[:, None]) / width[:, None]
            log_jacobian = np.log1p(u * u) / -2 - np.log(width)[:, None]
            score = self._normal_loglik(np.arcsinh(u), log_jacobian)[0] - 2 * self.penalty
            better = score > best + _CLEARLY_BETTER
            best[better] = score[better]
            transforms[:, better] = (anchor[better], width[better])
        return best - 2 * len(self.rows.classes) * self.penalty, transforms

    def better_bins(self, best: Floats) -> list[Floats | None]:
        """The edges of each column's best histogram, if that beats this score."""
        columns = np.arange(len(best))
        schema = Schema(range(len(best)), columns, columns[:0], named=False)
        rows = replace(self.rows, features=Features(schema, self.x.T, None, range(self.x.shape[1])))
        edges: list[Floats | None] = [None] * len(best)
        for count in _BIN_COUNTS:
            bins = Bins(columns, [_edges(*each, count) for each in self.distinct])
            table = CategoricalLikelihood(bins, CATEGORY_STRENGTH, pooled=True).fit(rows)
            parameters = len(rows.classes) * (np.diff(bins.starts) - 2)
            score = table.training_loglik() - parameters * self.penalty
            for j in np.flatnonzero(score > best + _CLEARLY_BETTER).tolist():
                best[j], edges[j] = score[j], bins.edges[j]
        return edges

    def _normal_loglik(self, values: Floats, log_jacobian: Real) -> tuple[Floats, Moments]:
        codes = self.rows.codes
        moments = Moments.of(values.T, codes, len(self.rows.classes), self.rows.weights, False)
        mean, variance = (each.T for each in shrunk_normals(moments, NUMBER_STRENGTH))
        logs = np.square(values - mean.take(codes, axis=1))
        logs *= (-0.5 / variance).take(codes, axis=1)
        logs -= (np.log(variance) / 2 + LOG_ROOT_2PI).take(codes, axis=1)
        logs += log_jacobian
        # On a lattice, a density cannot earn more than certainty of one step.
        np.fmin(logs, -np.log(self.resolution)[:, None], out=logs)
        return np.vecdot(logs, self.seen), moments


def equal_weight_edges(column: Floats, weights: Floats, count: int) -> Floats:
    """The inner edges of at most `count` bins of a column."""
    values, totals = _distinct(column, weights * ~np.isnan(column))
    return _edges(values, totals, count)[1:-1] if len(values) > 1 else np.empty(0)


def _distinct(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    found, codes = np.unique(values[weights > 0], return_inverse=True)
    return found, np.bincount(codes, weights[weights > 0]).astype(float)


def _edges(values: Floats, weights: Floats, count: int) -> Floats:
    """Bins of about equal weight. A value that is common enough gets a bin of its own."""
    cuts = np.arange(len(values) - 1)
    if len(values) > count:
        for _ in range(4):
            weights = np.minimum(weights, weights.sum() / count)
        reached = (weights.cumsum() - weights / 2) / weights.sum()
        cuts = np.flatnonzero(np.diff((reached * count + 1e-9).astype(int)))
    # A little off center, so that an unseen value on the same lattice never falls on an edge.
    inner = values[cuts] + 0.4987 * (values[cuts + 1] - values[cuts])
    low, high = 1.5 * values[0] - 0.5 * values[1], 1.5 * values[-1] - 0.5 * values[-2]
    return np.concatenate([[low], inner, [high]])
