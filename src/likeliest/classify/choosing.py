"""Choose each numeric column's family by BIC: normal, Johnson SU or histogram.

All three follow any change of a column's units and zero point, so the choice does too.
"""

from dataclasses import dataclass

import numpy as np

from likeliest.classify.expert import Labelled
from likeliest.classify.frequencies import Bins, FrequenciesLearner, Levels
from likeliest.classify.normal_columns import Warp, smoothed
from likeliest.classify.shapes import Embedding
from likeliest.numerics.arrays import Floats, Integers
from likeliest.numerics.moments import Moments
from likeliest.numerics.rows import Rows
from likeliest.numerics.special import LOG_ROOT_2PI

NUMBER_STRENGTH = 2.0  # imaginary rows per class, under smoothing="auto"
CATEGORY_STRENGTH = 1.0

_WIDTHS = (1, 0.25, 0.06)  # of the warp, in standard deviations
_BIN_COUNTS = (4, 8, 16, 32)
_INDICATORS = 12


@dataclass(frozen=True, eq=False)
class Choice:
    """The best warp of every column that varies, and bins where a histogram is better."""

    warp: Warp
    bins: Bins

    @property
    def normal(self) -> Warp:
        """The columns that are not binned."""
        return self.warp[~np.isin(self.warp.columns, self.bins.columns)]


def choose(rows: Labelled, columns: Integers, bounded: bool) -> Choice:
    """The choice for some numeric columns, from a sample.

    If `bounded`, a value outside the sample's range says no more than one at its end.
    """
    x, weights = rows.features.columns[columns], rows.each
    low, high = np.fmin.reduce(x, axis=1), np.fmax.reduce(x, axis=1)
    columns, x, low, high = (each[low < high] for each in (columns, x, low, high))
    seen = ~np.isnan(x) * weights
    distinct = [_distinct(values, each) for values, each in zip(x, seen, strict=True)]
    grain = np.array([np.median(np.diff(values)) for values, _ in distinct])
    middle = np.array([Rows(*each).quantiles(0.5)[0] for each in distinct])
    classes, penalty = len(rows.classes), np.log(np.maximum(seen.sum(axis=1), 2)) / 2

    def merit(values: Floats, log_slope: Floats | float) -> tuple[Floats, Floats]:
        moments = Moments.of(values.T, rows.codes, classes, rows.weights, False)
        mean, variance = smoothed(moments, NUMBER_STRENGTH)
        pooled = moments.pooled()
        logs = (values - mean.T[:, rows.codes]) ** 2 / variance.T[:, rows.codes] + np.log(
            variance.T
        )[:, rows.codes]
        # On a lattice, a density cannot earn more than certainty of one step.
        logs = np.fmin(log_slope - logs / 2 - LOG_ROOT_2PI, -np.log(grain)[:, None])
        return np.vecdot(logs, seen), np.sqrt(pooled.squares / pooled.weight)

    if not len(columns):
        return Choice(Warp.none(columns), Bins(columns, []))
    best, sd = merit(x, 0.0)
    centre, width = np.zeros((2, len(columns)))
    for anchor in (low, high, middle):
        for share in _WIDTHS:
            trial = np.maximum(share * sd, grain / 2)
            u = (x - anchor[:, None]) / trial[:, None]
            value, _ = merit(np.arcsinh(u), -np.log1p(u * u) / 2 - np.log(trial)[:, None])
            better = (value := value - 2 * penalty) > best + 1e-6
            for ours, theirs in ((best, value), (centre, anchor), (width, trial)):
                ours[better] = theirs[better]
    best -= 2 * classes * penalty

    edges: dict[int, Floats] = {}
    for count in _BIN_COUNTS:
        trial_bins = Bins(columns, [_edges(*each, count) for each in distinct])
        table = FrequenciesLearner(trial_bins, CATEGORY_STRENGTH, pooled=True).learn(rows)
        value = table.log_likelihoods() - classes * (np.diff(trial_bins.starts) - 2) * penalty
        for j in np.flatnonzero(value > best + 1e-6).tolist():
            best[j], edges[j] = value[j], trial_bins.edges[j]
    limits = np.array([low, high]) if bounded else None
    bins = Bins(columns[sorted(edges)], [edges[j] for j in sorted(edges)])
    return Choice(Warp(columns, centre, width, limits), bins)


def embed(rows: Labelled, warp: Warp) -> Embedding | None:
    """The numeric columns and the common categories, as the space of the joint views."""
    levels, slots = None, []
    if rows.features.coded is not None:
        table = FrequenciesLearner(None, 0, pooled=False).learn(rows)
        assert isinstance(table.layout, Levels)
        levels, totals = table.layout, table.counts.sum(axis=1)
        for first, last in zip(levels.starts[:-1] + 1, levels.starts[1:], strict=True):
            common = first + np.argsort(-totals[first:last], kind="stable")[:_INDICATORS]
            # With one or two labels, the first says nothing that the rest do not.
            slots += [slot for slot in common[int(last - first <= 2) :] if totals[slot] >= 3]
    if not (size := len(warp.columns) + len(slots)):
        return None
    raw = Embedding(warp, levels, np.array(slots, dtype=np.intp), np.zeros(size), np.ones(size))
    moments = rows.moments_of(raw, size).pooled()
    scale = np.where(
        np.arange(size) < len(warp.columns), np.sqrt(moments.squares / moments.weight), 0.5
    )
    return Embedding(warp, levels, raw.indicated, moments.mean, scale)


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
    # A little off centre, so that an unseen value on the same lattice never falls on an edge.
    inner = values[cuts] + 0.4987 * (values[cuts + 1] - values[cuts])
    return np.concatenate(
        [[1.5 * values[0] - 0.5 * values[1]], inner, [1.5 * values[-1] - 0.5 * values[-2]]]
    )
