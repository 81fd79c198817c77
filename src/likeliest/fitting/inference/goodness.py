"""Tests of fit. P-values come from refits to data drawn from the fit (a parametric bootstrap)."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from likeliest._data.observations import Columns
from likeliest._numerics.arrays import Floats, Mask, Real, ones_unless
from likeliest._progress import progress
from likeliest.distributions.domains import Domain
from likeliest.distributions.family import Family
from likeliest.fitting.inference import bootstrap
from likeliest.fitting.inference.grouping import Grouping, coarse_grid
from likeliest.fitting.inference.parametric_bootstrap import (
    parametric_bootstrap_sampler,
    simulated_size,
    widest_truncation,
)
from likeliest.fitting.likelihood.objective import SampleObjective
from likeliest.fitting.sample.rounding import Rounding, exact_rows
from likeliest.fitting.sample.sample import Sample
from likeliest.fitting.search.local import pick
from likeliest.wording import HasSummary, Page, Table


@dataclass(frozen=True)
class TestResult:
    """The outcome of a hypothesis test.

    Attributes
    ----------
    statistic : float
        The test's usual statistic, of the values as recorded.
    p_value : float
        The chance of a result as extreme, if the model is right.
    method : str
        Where the p-value came from: "bootstrap", "chi_square" or "chi_bar_square". A
        likelihood-ratio test adds "_on_cells" if it had to use the rounding cells' likelihood.
    """

    statistic: float
    p_value: float
    method: str = "bootstrap"


@dataclass(frozen=True, repr=False)
class GoodnessOfFit(HasSummary, Mapping[str, TestResult]):
    """Tests of one fit, as a mapping from each test's name to its `TestResult`.

    Attributes
    ----------
    tests : dict
        "kolmogorov_smirnov", "anderson_darling" and "cramer_von_mises", or for counts with no
        covariates "chi_square".
    replicates : int
        How many refits to simulated data the p-values come from.
    note : str
        How ties were allowed for, if they were.

    Examples
    --------
    >>> import likeliest as lk
    >>> x = lk.Exponential(1).sample(200, seed=0)
    >>> lk.fit(x, "normal").goodness_of_fit(replicates=99)["anderson_darling"].p_value
    0.01
    """

    tests: dict[str, TestResult]
    replicates: int
    note: str = ""

    def __getitem__(self, name: str) -> TestResult:
        return self.tests[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.tests)

    def __len__(self) -> int:
        return len(self.tests)

    def summary(self) -> Page:
        """The tests as a table."""
        return Page.of(*self.parts())

    def parts(self) -> tuple[Table, str]:
        """That table, and a line on how to read it."""
        rows = [[name, test.statistic, test.p_value] for name, test in self.tests.items()]
        note = f"P-values from {self.replicates} refits to simulated data. Small means a poor fit."
        return Table(["test", "statistic", "p-value"], rows), f"{note} {self.note}".strip()


@progress("Testing the fit")
def test(
    objective: SampleObjective,
    batch_index: int,
    distribution: Family,
    refit: bootstrap.Refit,
    replicates: int,
    seed: int,
) -> GoodnessOfFit:
    """Chi-square for counts, and otherwise three distances between cdfs."""
    if objective.sample.blocks is None:
        raise ValueError("Goodness of fit needs its rows in memory. Fit a sample of the stream.")
    data = objective.sample.rows_of(batch_index)
    names = ["kolmogorov_smirnov", "anderson_darling", "cramer_von_mises"]
    statistics: Callable[[Family, Columns], Floats] = _distances
    if data.design is not None:
        statistics = _residual_distances
    elif distribution.discrete and data.upper is None:
        names, statistics = ["chi_square"], _ChiSquare(distribution, data)
    grid = coarse_grid(data, distribution) if data.design is None else None
    as_recorded = statistics if grid is None else partial(_distances, most_at_ends=np.inf)
    observed = as_recorded(distribution, _stacked(data))[:, 0]
    reported = observed.copy()
    if len(names) > 1:  # report D itself, not sqrt(n) D
        reported[0] /= np.sqrt(ones_unless(data.weights, len(data)).sum())

    note, grouping = "", None
    if grid is not None:
        grouping = Grouping.of(data, grid, objective, distribution, refit)
        data, objective, distribution = grouping.data, grouping.objective, grouping.distribution
        observed = statistics(distribution, _stacked(grouping.binned(data)))[:, 0]
        note = "The values are rounded or tied, so the p-values measure distances by whole cells."
    size, support = simulated_size(data), objective.sample.support
    simulate = parametric_bootstrap_sampler(data, distribution, support)
    if data.design is not None and not distribution.discrete:
        simulate = partial(
            _as_rounded, Rounding.of(data.lower[exact_rows(data)]), support, simulate
        )

    def simulated(rng: np.random.Generator, count: int) -> Floats:
        drawn = simulate(rng, count, size)
        if grouping is None:
            sample = Sample.of_replicates(drawn, count, support)
        else:
            drawn, sample = grouping.binned(drawn), grouping.sample(drawn, count)
        distributions, converged = bootstrap.refitted(objective, sample, refit)
        columns = distributions._unchecked(pick(distributions.params, np.s_[:, None]))
        return statistics(columns, _stacked(drawn, count, converged))

    null = np.hstack(bootstrap.in_batches(simulated, replicates, 6 * size, seed))
    bootstrap.check_enough(null.shape[1], replicates)
    results = map(TestResult, reported.tolist(), map(monte_carlo_p_value, observed, null))
    return GoodnessOfFit(dict(zip(names, results, strict=True)), null.shape[1], note)


def monte_carlo_p_value(observed: float, null: Floats) -> float:
    """The share of samples, the real one among them, whose statistic is as large as its own."""
    as_large = null >= observed * (1 - 1e-9)  # a tie counts, however it was rounded
    return float((as_large.sum() + 1) / (len(null) + 1))


def _as_rounded(
    grid: Rounding | None, support: Domain, simulate: Callable[..., Columns], *arguments: Any
) -> Columns:
    """Simulated rows, with their exact values rounded as the real ones were."""
    drawn = simulate(*arguments)
    if grid is None:
        return drawn
    x, (low, high) = grid.nearest(drawn.lower), drawn.truncation or (-np.inf, np.inf)
    moved = exact_rows(drawn) & support.contains(x) & (x >= low) & (x <= high)
    upper = None if drawn.upper is None else np.where(moved, x, drawn.upper)
    return replace(drawn, lower=np.where(moved, x, drawn.lower), upper=upper)


def _residual_distances(regression: Family, data: Columns) -> Floats:
    """The distances of each row's place in its own distribution. A count's place is a range."""
    distribution = regression._given(data.design)
    if distribution.discrete:
        upper = data.lower if data.upper is None else data.upper
        data = replace(data, lower=data.lower - exact_rows(data), upper=upper)
    return _cdf_distances(distribution, data)


def _stacked(data: Columns, count: int = 1, wanted: Mask | slice = slice(None)) -> Columns:
    """Samples that lie end to end, as arrays of [sample, row]."""
    return data.take(np.arange(len(data.lower)).reshape(count, -1)[wanted])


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


def _distances(distribution: Family, data: Columns, most_at_ends: float = 3) -> Floats:
    """sqrt(n) D, A² and W² of each sample.

    A value at an end of the support or of its limits would make A² infinite. It is there because
    the end was placed on it, and the others are a sample of their own, so A² leaves it out.
    More than `most_at_ends` of them are a point mass, and count as the misfit that they are.
    """
    distances = _cdf_distances(distribution, data)
    low, high = data.truncation or (-np.inf, np.inf)
    first, last = distribution._support_bounds
    at_end = (data.lower <= np.maximum(first, low)) | (data.lower >= np.minimum(last, high))
    if data.upper is not None:
        at_end &= data.lower == data.upper
    at_end &= at_end.sum(axis=1, keepdims=True) <= most_at_ends
    if at_end.any():
        weights = ones_unless(data.weights, at_end.shape) * ~at_end
        distances[1] = _cdf_distances(distribution, replace(data, weights=weights))[1]
    return distances


def _cdf_distances(distribution: Family, data: Columns) -> Floats:
    """sqrt(n) D, A² and W², between the uniform cdf and that of the rows' own probabilities.

    A censored row spreads its weight evenly over its range of probability.
    """
    u = conditional_cdf(distribution, data.lower, data.truncation)
    # Where all rows are alike, one line of jumps serves every sample, in any order.
    alike = data.weights is None and data.upper is None
    weights = ones_unless(data.weights, u[:1].shape if alike else u.shape)
    n = weights.sum(axis=1, keepdims=True)
    jumps, slopes = weights / n, np.zeros(weights.shape)
    if data.upper is not None:
        top = conditional_cdf(distribution, data.upper, data.truncation)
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
    b, zero = b - 1, np.zeros((len(u), 1))
    u = np.clip(u, 1e-300, 1 - 1e-16)
    left, right = np.hstack([zero, u]), np.hstack([u, zero + 1])
    first, last, width = a + b * left, a + b * right, right - left
    largest = (np.maximum(np.abs(first), np.abs(last)) * (width > 0)).max(axis=1)
    squares = np.vecdot(width, first * (first + last) + last * last) / 3
    near_0 = np.vecdot(a[:, 1:] ** 2, np.log(right[:, 1:] / u))
    near_1 = np.vecdot((a + b)[:, :-1] ** 2, np.log((1 - left[:, :-1]) / (1 - u)))
    weighted = near_0 + near_1 - np.vecdot(b * b, width)
    return np.array([np.sqrt(n[:, 0]) * largest, n[:, 0] * weighted, n[:, 0] * squares])


class _ChiSquare:
    """Pearson's statistic, on runs of counts that each expect at least five rows."""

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
