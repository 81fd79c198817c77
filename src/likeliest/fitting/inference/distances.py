"""The statistics of the tests of fit: how far samples lie from their fitted distributions.

Each is a function of sums over the rows. `linearized` gives the terms of some rows, and that
function for samples of n such rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from likeliest._data.observations import Columns
from likeliest._numerics.arrays import Floats, Real, ones_unless
from likeliest.distributions.family import Family
from likeliest.fitting.inference.parametric_bootstrap import simulated_size, widest_truncation
from likeliest.fitting.sample.rounding import exact_rows

Terms = Callable[[slice], Floats]  # of some rows, as [term, row], each with mean 0 under the model
OfSums = Callable[[Floats], Floats]  # from [sample, sum of a term / sqrt(n)] to [statistic, sample]

_LEAST_QUANTILES, _PER_PARAMETER = 64, 12  # nodes: a fit must not be able to bend between them
_NODES = np.sin(np.linspace(0, np.pi / 2, 33)[1:-1]) ** 2  # closer in the tails, where A² looks
_OVERSHOOT = 0.5826  # of a Brownian path over its values on a grid, in steps' sd (Siegmund, 1985)


def conditional_cdf(distribution: Any, x: Real, truncation: Any) -> Real:
    """P(X <= x), given that X lies in its truncation range."""
    if truncation is None:
        return distribution.cdf(x)
    low, high = truncation
    low = distribution._just_below(low)
    # Use whichever tail is small at the limits, or its probability would round away.
    start, end, here = (distribution.logsf(each) for each in (low, high, x))
    by_upper = np.expm1(here - start) / np.expm1(end - start)
    start, end, here = (distribution.logcdf(each) for each in (low, high, x))
    by_lower = 1 - np.expm1(here - end) / np.expm1(start - end)
    return np.clip(np.where(start > -1, by_upper, by_lower), 0, 1)


@dataclass(frozen=True)
class CdfDistances:
    """sqrt(n) D, A² and W², between the uniform cdf and that of the rows' own probabilities.

    A count or a censored row spreads its weight evenly over its range of probability.

    A value at an end of the support or of its limits would make A² infinite. It is there because
    the end was placed on it, and the others are a sample of their own, so A² leaves it out.
    More than `most_at_ends` of them are a point mass, and count as the misfit that they are.
    """

    most_at_ends: float = 3
    names = ("kolmogorov_smirnov", "anderson_darling", "cramer_von_mises")

    def __call__(self, fitted: Family, data: Columns) -> Floats:
        distribution = fitted._given(data.design)
        u, top = _places(distribution, data)
        distances = _of_places(u, top, data.weights)
        low, high = data.truncation or (-np.inf, np.inf)
        first, last = distribution._support_bounds
        at_end = (data.lower <= np.maximum(first, low)) | (data.lower >= np.minimum(last, high))
        at_end &= exact_rows(data) & (not distribution.discrete)
        at_end &= at_end.sum(axis=1, keepdims=True) <= self.most_at_ends
        if at_end.any():
            distances[1] = _of_places(u, top, ones_unless(data.weights, u.shape) * ~at_end)[1]
        return distances

    def linearized(self, fitted: Family, data: Columns, n: float) -> tuple[Terms, OfSums]:
        """The terms are each row's gap from the uniform cdf, at some nodes."""
        distribution = fitted._given(data.design)
        u, top = _places(distribution, data)
        top = u if top is None else top
        weights = ones_unless(data.weights, len(u))
        knots, counts = np.append(u, top), np.tile(weights, 2)
        counts = counts * ((knots > 0) & (knots < 1))
        count = max(_LEAST_QUANTILES, _PER_PARAMETER * len(distribution.params))
        levels = (np.arange(count) + 0.5) / count
        nodes = np.quantile(knots, levels, weights=counts, method="inverted_cdf")
        nodes = np.union1d(nodes, _NODES)
        nodes = nodes[(np.diff(nodes, prepend=0) > 1e-9) & (nodes < 1 - 1e-9)]
        edges = np.hstack([0, nodes, 1])
        widths, middles = np.diff(edges), (edges[1:] + edges[:-1]) / 2
        # Between nodes the gap is a Brownian bridge, as rough as the rows that fit there make it.
        cell = nodes.searchsorted((u + top) / 2)
        narrow = np.maximum(1 - (top - u) / widths[cell], 0) ** 2
        rough = np.bincount(cell, narrow * weights / weights.sum(), len(widths))
        overshoot = _OVERSHOOT * np.sqrt((rough[1:] + rough[:-1]) / 2)
        overshoot = np.maximum(overshoot - 1 / (6 * np.sqrt(n)), 0)  # a path of n jumps has less
        bridges = rough * widths / 6

        def terms(rows: slice) -> Floats:
            reached = (nodes[:, None] - u[rows]) / np.maximum(top[rows] - u[rows], 1e-300)
            return np.asarray(np.clip(reached, 0, 1) - nodes[:, None])

        def of_sums(gaps: Floats) -> Floats:
            at_edges = np.pad(gaps, [(0, 0), (1, 1)])
            b = np.diff(at_edges) / widths
            _, weighted, squares = _norms(at_edges[:, :-1] - b * edges[:-1], b, nodes[None])
            weighted += bridges @ (1 / (middles * (1 - middles)))
            largest = (np.abs(gaps) + overshoot).max(axis=1)
            return np.array([largest, weighted, squares + bridges.sum()])

        return terms, of_sums


class ChiSquare:
    """Pearson's statistic, on runs of counts that each expect at least five rows."""

    names = ("chi_square",)

    def __init__(self, distribution: Family, data: Columns) -> None:
        low, high = widest_truncation(data) or (-np.inf, np.inf)
        ends = distribution.cdf([distribution._just_below(low), high])
        counts = np.unique(distribution.quantile(np.linspace(ends[0], ends[1], 502)[1:-1]))
        levels = conditional_cdf(distribution, counts, (low, high))
        self.edges = []
        last = 0.0
        least = max(5 / simulated_size(data), 0.01)
        for count, reached in zip(counts, levels, strict=True):
            if min(reached - last, 1 - reached) >= least:
                self.edges.append(count)
                last = reached
        if not self.edges:
            raise ValueError(
                "There are too few rows for a chi-square test: it needs two cells that expect five."
            )

    def __call__(self, distribution: Family, data: Columns) -> Floats:
        weights = ones_unless(data.weights, data.lower.shape)
        seen = [((data.lower <= edge) * weights).sum(axis=1) for edge in self.edges]
        predicted = [
            (conditional_cdf(distribution, edge, data.truncation) * weights).sum(axis=1)
            for edge in self.edges
        ]
        n = weights.sum(axis=1)
        observed, expected = (np.diff([0 * n, *each, n], axis=0) for each in (seen, predicted))
        return np.asarray(np.nansum((observed - expected) ** 2 / expected, axis=0, keepdims=True))

    def linearized(self, distribution: Family, data: Columns, n: float) -> tuple[Terms, OfSums]:
        """The terms are each row's count in each run, less its probability."""
        edges, weights = np.array(self.edges)[:, None], ones_unless(data.weights, len(data))
        predicted = conditional_cdf(distribution, edges, data.truncation) + np.zeros(len(data))
        chances = np.diff(predicted, axis=0, prepend=0, append=1)
        gaps = np.diff(data.lower <= edges, axis=0, prepend=0, append=1) - chances
        expected = chances @ weights / weights.sum()
        return lambda rows: gaps[:, rows], lambda sums: np.nansum(sums**2 / expected, axis=1)[None]


def _places(distribution: Family, data: Columns) -> tuple[Floats, Floats | None]:
    """Where each row's range of probability starts, and where it ends unless all are points."""
    lower, upper = data.lower, data.upper
    if distribution.discrete:
        lower, upper = lower - exact_rows(data), lower if upper is None else upper
    u = conditional_cdf(distribution, lower, data.truncation)
    return u, None if upper is None else conditional_cdf(distribution, upper, data.truncation)


def _of_places(u: Floats, top: Floats | None, given: Floats | None) -> Floats:
    # Where all rows are alike, one line of jumps serves every sample, in any order.
    alike = given is None and top is None
    weights = ones_unless(given, u[:1].shape if alike else u.shape)
    n = weights.sum(axis=1, keepdims=True)
    jumps, slopes = weights / n, np.zeros(weights.shape)
    if top is not None:
        wide = top - u > 1e-9
        rate = np.where(wide, jumps / (top - u), 0)
        u = np.hstack([u, top])
        jumps = np.hstack([~wide * jumps, slopes])
        slopes = np.hstack([rate, -rate])
    if alike:
        u, rises = np.sort(u), jumps
    else:
        order = u.argsort(axis=1)
        u, jumps, slopes = (np.take_along_axis(each, order, 1) for each in (u, jumps, slopes))
        rises = jumps - slopes * u
    # Between knots, the gap between the two cdfs is a + b u.
    a, b = (np.pad(each.cumsum(axis=1), [(0, 0), (1, 0)]) for each in (rises, slopes))
    largest, weighted, squares = _norms(a, b - 1, u)
    return np.array([np.sqrt(n[:, 0]) * largest, n[:, 0] * weighted, n[:, 0] * squares])


def _norms(a: Floats, b: Floats, knots: Floats) -> tuple[Floats, Floats, Floats]:
    """Of a + b u between knots: its greatest size, and its square integrated as in A² and W²."""
    u, zero = np.clip(knots, 1e-300, 1 - 1e-16), np.zeros((len(knots), 1))
    left, right = np.hstack([zero, u]), np.hstack([u, zero + 1])
    first, last, width = a + b * left, a + b * right, right - left
    largest = (np.maximum(np.abs(first), np.abs(last)) * (width > 0)).max(axis=1)
    squares = np.vecdot(width, first * (first + last) + last * last) / 3
    near_0 = np.vecdot(a[:, 1:] ** 2, np.log(right[:, 1:] / u))
    near_1 = np.vecdot((a + b)[:, :-1] ** 2, np.log((1 - left[:, :-1]) / (1 - u)))
    return largest, near_0 + near_1 - np.vecdot(b * b, width), squares
