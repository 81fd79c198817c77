"""Rounded readings as grouped data, for tests whose theory fails on ties.

The distances of tied values from a continuous cdf grow with n even under the right family. Those
of the cells that the values stand for, from a fit to those cells, do not.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from likeliest._data.observations import Columns
from likeliest._numerics.arrays import Floats, ones_unless
from likeliest.distributions.domains import Domain
from likeliest.distributions.family import Family
from likeliest.fitting.inference.bootstrap import Refit
from likeliest.fitting.inference.parametric_bootstrap import widest_truncation
from likeliest.fitting.likelihood.objective import SampleObjective
from likeliest.fitting.sample.rounding import (
    Grid,
    ObservedGrid,
    Rounding,
    exact_rows,
    grid_of,
    tallied,
    value_counts,
)
from likeliest.fitting.sample.sample import Sample
from likeliest.fitting.search.local import Estimates, pick

_NEGLIGIBLE = 0.03  # sqrt(n) times a cell's probability, at which rounding barely moves sqrt(n) D
_BINS = 64  # finer cells are merged into about so many of equal probability, and more in the tails
_DECISIVE = 2.0  # the gain in log-likelihood that shows rounding down or up, not to the nearest


def coarse_grid(data: Columns, distribution: Family) -> Grid | None:
    """The grid of the exact values, if its cells are wide enough to affect a test."""
    grid = None if distribution.discrete else grid_of(data)
    if grid is None:
        return None
    values, counts = value_counts(data)
    if len(values) > 5 and np.allclose(
        np.diff(values[1:-1]), step := values[2] - values[1], atol=0
    ):
        outer = np.diff(values)[[0, -1]] / step
        if (~np.isclose(outer, outer.round()) & (counts[[0, -1]] > 1)).any():
            grid = ObservedGrid(values)  # even bins, and an open-ended one with a label of its own
    n = ones_unless(data.weights, len(data.lower)).sum()
    return grid if np.sqrt(n) * cell_probability(data, grid, distribution) > _NEGLIGIBLE else None


def cell_probability(data: Columns, grid: Grid, fitted: Family) -> float:
    """That of the likeliest cell among those of the exact values. Covariates give a typical one."""
    rows = data.take(exact_rows(data))
    x = np.unique(rows.lower) if rows.design is None else rows.lower
    distribution = fitted._given(rows.design)
    low, high = widest_truncation(data) or (-np.inf, np.inf)
    cells = distribution.cdf(grid.above(x)) - distribution.cdf(grid.below(x))
    cells = cells / (distribution.cdf(high) - distribution.cdf(low))
    return float(cells.max() if rows.design is None else np.quantile(cells, 0.75))


@dataclass(frozen=True, eq=False)
class Grouping:
    """Bins made of whole rounding cells, the rows that they can hold, and the fit to those."""

    data: Columns
    edges: Floats  # from -inf to inf, or for angles once round the circle
    objective: SampleObjective
    distribution: Family

    @classmethod
    def of(
        cls,
        data: Columns,
        grid: Grid,
        objective: SampleObjective,
        distribution: Family,
        refit: Refit,
    ) -> "Grouping":
        """Group the data of a fit, and fit them again as grouped."""
        # An estimated end lies somewhere in the outermost cell, so it is treated as a threshold.
        specs = distribution.parameters()
        ends = {
            name: distribution.params[name] for name in objective.free if specs[name].kind == "end"
        }
        fixed = objective.fixed | ends
        support = objective.family._support_given(fixed)
        data = _without_cut_cells(data, grid, distribution, support)
        edges = _edges(data, grid, distribution, support)
        objective = replace(objective, fixed=fixed, sample=Sample.of(data, None, support))
        shifts = np.zeros(1)
        # Ages are rounded down and durations often up, which matters if the support has an end.
        bounded = np.isfinite([support.low, support.high]).any()
        if bounded and isinstance(grid, Rounding) and grid.digits == np.inf:
            shifts = np.array([0, 0.5, -0.5]) * grid.step
        options = [
            cls(_shifted(data, shift), edges + shift, objective, distribution) for shift in shifts
        ]
        occupied = np.unique(options[0].binned(data).lower)
        fits = [option.fitted(objective, refit) for option in options] if len(occupied) > 1 else []
        logliks = [each.value[0] if each.converged[0] else -np.inf for each in fits] or [-np.inf]
        best = int(np.argmax(np.array(logliks) - _DECISIVE * (shifts != 0)))
        if len(occupied) < len(objective.free) + 2 or logliks[best] == -np.inf:
            raise ValueError(
                "Cannot test the fit: the values are rounded so coarsely that too few distinct "
                "ones are left. If they are counts or categories, fit a family of those."
            )
        return replace(
            options[best], distribution=distribution._unchecked(pick(fits[best].params, 0))
        )

    def fitted(self, objective: SampleObjective, refit: Refit) -> Estimates:
        """The fit of a family to the grouped data."""
        sample = self.sample(self.data, 1)
        found = refit(replace(objective, sample=sample))
        return replace(found, converged=found.converged & (not sample.counts.faults))

    def binned(self, data: Columns) -> Columns:
        """These rows, with each exact value replaced by its bin."""
        edges = self.edges
        place = edges[1:-1].searchsorted(_wrapped(data.lower, edges[0]))
        exact = exact_rows(data)
        lower = np.where(exact, edges[place], data.lower)
        upper = np.where(exact, edges[place + 1], data.lower if data.upper is None else data.upper)
        return replace(data, lower=lower, upper=upper)

    def sample(self, data: Columns, count: int) -> Sample:
        """Samples that lie end to end, binned, and tallied so that a refit reads few rows."""
        groups = np.repeat(np.arange(count), len(data) // count)
        tally = tallied(replace(self.binned(data), groups=groups))
        return Sample.of(tally, np.arange(count), self.objective.sample.support)


def _edges(data: Columns, grid: Grid, distribution: Family, support: Domain) -> Floats:
    """The cells' edges nearest to some quantiles of the fit, and those around any outliers."""
    tail = special.expit(np.arange(-12, -np.log(_BINS), 0.5))
    levels = np.concatenate([tail, np.arange(1, _BINS) / _BINS, 1 - tail])
    low, high = widest_truncation(data) or (-np.inf, np.inf)
    start, end = distribution.cdf(low), distribution.cdf(high)
    points = distribution.quantile(start + (end - start) * levels)
    x = data.lower[exact_rows(data)]
    outer = -np.inf, np.inf
    if distribution._circular:
        low = grid.below(x.min())
        outer = low, high = low, low + 2 * np.pi
    points = _wrapped(points[np.isfinite(points)], outer[0])
    outliers = [x.min(initial=points.min()), x.max(initial=points.max())]
    readings = np.unique(grid.nearest(np.append(points, outliers)))
    edges = np.append(grid.above(readings), grid.below(readings[-1]))
    if isinstance(grid, ObservedGrid):  # its outermost readings may stand for open-ended bins
        edges = edges[(edges > grid.readings[0]) & (edges < grid.readings[-1])]
        values, counts = value_counts(data)
        for inwards in grid.readings[:4], grid.readings[:-5:-1]:
            if counts[values == inwards[0]].sum() > 1 and len(grid.readings) > 4:
                outermost = (edges - inwards[0]) * (edges - inwards[1]) < 0
                edges[outermost] = _edge_of_open_bin(inwards)
    if data.upper is not None:  # no bin may straddle a limit that all rows share
        limits = np.concatenate([data.lower[~exact_rows(data)], data.upper[~exact_rows(data)]])
        limits = limits[np.isfinite(limits)]
        outside = (limits >= x.max(initial=-np.inf)) | (limits <= x.min(initial=np.inf))
        edges = np.append(edges, grid.above(limits[outside] - grid.width(limits[outside]) / 4))
    edges = np.unique(edges)
    edges = edges[np.diff(edges, prepend=-np.inf) > grid.width(edges) / 100]
    margin = grid.width(edges) / 100
    first, last = max(low, support.low), min(high, support.high)
    return np.hstack(
        [outer[0], edges[(edges > first + margin) & (edges < last - margin)], outer[1]]
    )


def _edge_of_open_bin(inwards: Floats) -> float:
    """Its label, the first of four readings, does not show that. The other three's spacing does."""
    outer, middle, inner = np.diff(inwards)
    return float(inwards[1] - outer * np.clip(middle * middle / inner / 2 / outer, 0.01, 0.99))


def _wrapped(x: Floats, start: float) -> Floats:
    """Angles, in the turn that begins at `start`. Values on a line have no start."""
    return x if start == -np.inf else start + (x - start) % (2 * np.pi)


def _without_cut_cells(data: Columns, grid: Grid, distribution: Family, support: Domain) -> Columns:
    """The data with each limit moved to the inner edge of the cell that it cuts.

    Nothing shows whether values were rounded before or after a limit was applied to them. That
    changes what the cut cell holds, and nothing else.
    """
    n = ones_unless(data.weights, len(data.lower)).sum()
    for sign, end, natural, tail in (
        (1, support.low, distribution.support.low, distribution.cdf),
        (-1, support.high, distribution.support.high, distribution.sf),
    ):
        least = -np.inf
        if np.isfinite(end):
            edge = grid.above(sign * end)
            is_empty = not (data.lower <= edge).any()
            if end not in (natural, 0) and np.isfinite(data.lower).all():
                least = edge
            elif is_empty and n * tail(sign * edge) > 0.1:
                # Readings that round to the end were left out, or moved up to the next cell.
                least = grid.above(edge + grid.width(edge) / 4)
        data = _mirrored(_without_cut_lower_cells(data, grid, least, sign * end))
        grid = grid.mirrored()
    return data


def _without_cut_lower_cells(data: Columns, grid: Grid, least: float, end: float) -> Columns:
    """The same for the lower limits alone. No value below `least` is kept."""
    lower, upper = data.lower, data.lower if data.upper is None else data.upper
    exact = exact_rows(data)
    lower = np.where(~exact & (lower <= end), -np.inf, lower)
    below = lower == -np.inf
    if below.any() and exact.any():
        limit = upper[below].min()
        if grid.nearest(limit) <= lower[exact].min() + grid.width(limit) / 4:
            edge = grid.above(limit)
            cut = upper < edge
            lower, upper = np.where(cut, -np.inf, lower), np.where(cut, edge, upper)
    low, high = data.truncation or (-np.inf, np.inf)
    low = np.maximum(np.where(low > end, grid.above(low), -np.inf), least)
    low, high = np.broadcast_arrays(low, high)
    truncation = None if np.all(low == -np.inf) and np.all(high == np.inf) else (low, high)
    kept = (upper > low) & ((lower >= low) | (upper < np.inf))
    return Columns(lower, None if data.upper is None else upper, data.weights, truncation).take(
        kept
    )


def _mirrored(data: Columns) -> Columns:
    truncation = data.truncation and (-data.truncation[1], -data.truncation[0])
    if data.upper is None:
        return Columns(-data.lower, None, data.weights, truncation)
    return Columns(-data.upper, -data.lower, data.weights, truncation)


def _shifted(data: Columns, shift: float) -> Columns:
    truncation = data.truncation and (data.truncation[0] + shift, data.truncation[1] + shift)
    upper = None if data.upper is None else data.upper + shift
    return Columns(data.lower + shift, upper, data.weights, truncation)
