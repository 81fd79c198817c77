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
_EMBEDDED = 100
_INDICATORS = 12


@dataclass(frozen=True, eq=False)
class Choice:
    """The best warp of every column that varies, and bins where a histogram is better."""

    warp: Warp
    bins: Bins
    gain: Floats  # how much each of the warp's columns tells the classes apart

    @property
    def normal(self) -> Warp:
        """The columns that are not binned."""
        return self.warp[~np.isin(self.warp.columns, self.bins.columns)]


def choose(rows: Labelled, columns: Integers) -> Choice:
    """The choice for some numeric columns, from a sample."""
    x, weights = rows.features.columns[columns], rows.each
    low, high = np.fmin.reduce(x, axis=1), np.fmax.reduce(x, axis=1)
    columns, x, low, high = (each[low < high] for each in (columns, x, low, high))
    seen = ~np.isnan(x) * weights
    distinct = [_distinct(values, each) for values, each in zip(x, seen, strict=True)]
    grain = np.array([np.median(np.diff(values)) for values, _ in distinct])
    middle = np.array([Rows(*each).quantiles(0.5)[0] for each in distinct])
    classes, penalty = len(rows.classes), np.log(np.maximum(seen.sum(axis=1), 2)) / 2

    def merit(values: Floats, log_slope: Floats | float) -> tuple[Floats, Floats, Floats]:
        moments = Moments.of(values.T, rows.codes, classes, rows.weights, False)
        mean, variance = smoothed(moments, NUMBER_STRENGTH)
        pooled = moments.pooled()
        logs = (values - mean.T[:, rows.codes]) ** 2 / variance.T[:, rows.codes] + np.log(
            variance.T
        )[:, rows.codes]
        # On a lattice, a density cannot earn more than certainty of one step.
        logs = np.fmin(log_slope - logs / 2 - LOG_ROOT_2PI, -np.log(grain)[:, None])
        spread = pooled.squares / pooled.weight
        return (
            np.vecdot(logs, seen),
            np.sqrt(spread),
            (moments.weight * np.log(spread / variance)).sum(axis=0) / 2,
        )

    if not len(columns):
        return Choice(Warp.none(columns), Bins(columns, []), np.empty(0))
    best, sd, gain = merit(x, 0.0)
    centre, width = np.zeros((2, len(columns)))
    for anchor in (low, high, middle):
        for share in _WIDTHS:
            trial = np.maximum(share * sd, grain / 2)
            u = (x - anchor[:, None]) / trial[:, None]
            value, _, told = merit(np.arcsinh(u), -np.log1p(u * u) / 2 - np.log(trial)[:, None])
            better = (value := value - 2 * penalty) > best + 1e-6
            for ours, theirs in ((best, value), (centre, anchor), (width, trial), (gain, told)):
                ours[better] = theirs[better]
    best -= 2 * classes * penalty

    edges: dict[int, Floats] = {}
    for count in _BIN_COUNTS:
        trial_bins = Bins(columns, [_edges(*each, count) for each in distinct])
        table = FrequenciesLearner(trial_bins, CATEGORY_STRENGTH, pooled=True).learn(rows)
        value = table.log_likelihoods() - classes * (np.diff(trial_bins.starts) - 2) * penalty
        for j in np.flatnonzero(value > best + 1e-6).tolist():
            best[j], edges[j] = value[j], trial_bins.edges[j]
    return Choice(
        Warp(columns, centre, width),
        Bins(columns[sorted(edges)], [edges[j] for j in sorted(edges)]),
        gain,
    )


def embed(rows: Labelled, choice: Choice) -> Embedding | None:
    """The columns and categories that tell most, as the space of the joint views."""
    gain, levels = choice.gain, None
    slots: list[int] = []
    if rows.features.coded is not None:
        table = FrequenciesLearner(None, 0, pooled=False).learn(rows)
        assert isinstance(table.layout, Levels)
        levels, counts, totals = table.layout, table.counts, table.counts.sum(axis=1)
        for first, last in zip(levels.starts[:-1] + 1, levels.starts[1:], strict=True):
            common = first + np.argsort(-totals[first:last], kind="stable")[:_INDICATORS]
            # With one or two labels, the first says nothing that the rest do not.
            slots += [slot for slot in common[int(last - first <= 2) :] if totals[slot] >= 3]
        expected = totals[slots, None] * rows.counts / rows.counts.sum()
        gain = np.append(gain, np.nansum((counts[slots] - expected) ** 2 / expected, axis=1) / 2)
    kept = np.sort(np.argsort(-gain.round(6), kind="stable")[:_EMBEDDED])
    numbers = kept[kept < len(choice.gain)]
    if not len(kept):
        return None
    indicated = np.array(slots, dtype=np.intp)[kept[len(numbers) :] - len(choice.gain)]
    raw = Embedding(
        choice.warp[numbers], levels, indicated, np.zeros(len(kept)), np.ones(len(kept))
    )
    moments = rows.moments(raw, len(kept)).pooled()
    scale = np.where(
        np.arange(len(kept)) < len(numbers), np.sqrt(moments.squares / moments.weight), 0.5
    )
    return Embedding(raw.warp, levels, indicated, moments.mean, scale)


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
