"""Tests of fit, with p-values from samples that are simulated under the fit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from likeliest._data.observations import Columns
from likeliest._numerics.arrays import Floats, Mask, ones_unless
from likeliest._progress import progress
from likeliest.distributions.domains import Domain
from likeliest.distributions.family import Family
from likeliest.fitting.inference import bootstrap, multiplier
from likeliest.fitting.inference.distances import CdfDistances, ChiSquare
from likeliest.fitting.inference.grouping import Grouping, cell_probability, coarse_grid
from likeliest.fitting.inference.parametric_bootstrap import (
    parametric_bootstrap_sampler,
    simulated_size,
)
from likeliest.fitting.likelihood.objective import SampleObjective
from likeliest.fitting.sample.rounding import Grid, Rounding, exact_rows
from likeliest.fitting.sample.sample import Sample
from likeliest.fitting.search.local import pick
from likeliest.wording import HasSummary, Page, Table

_MOST_BIAS = 0.3  # sqrt(n) times a cell's probability squared: a bias of a tenth of an error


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
        Where the p-value came from: "bootstrap", "multiplier", "chi_square" or "chi_bar_square". A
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
        How many simulated samples the p-values come from.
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
        note = f"P-values from {self.replicates} simulated samples. Small means a poor fit."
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
    counts = distribution.discrete and data.upper is None and data.design is None
    statistics = ChiSquare(distribution, data) if counts else CdfDistances()
    grid = _grid(data, distribution)
    as_recorded = statistics if grid is None else CdfDistances(most_at_ends=np.inf)
    reported = as_recorded(distribution, _stacked(data))[:, 0]
    observed = reported.copy()
    if not counts:  # report D itself, not sqrt(n) D
        reported[0] /= np.sqrt(ones_unless(data.weights, len(data)).sum())

    linear = multiplier.holds(objective, data) and not _rounding_biases(data, grid, distribution)
    grouping = None
    if grid is not None and data.design is None:
        grouping = Grouping.of(data, grid, objective, distribution, refit)
        data, objective, distribution = grouping.data, grouping.objective, grouping.distribution
    size, support = simulated_size(data), objective.sample.support
    simulate = parametric_bootstrap_sampler(data, distribution, support)

    def recorded(rows: Columns) -> Columns:
        if grouping is not None:
            return grouping.binned(rows)
        if grid is None:
            return rows
        return _in_cells(rows, grid) if linear else _as_rounded(rows, grid, support)

    def drawn(rng: np.random.Generator, count: int) -> tuple[Columns, Sample]:
        rows = recorded(exact := simulate(rng, count, size))
        if grouping is None:
            return rows, Sample.of_replicates(rows, count, support)
        return rows, grouping.sample(exact, count)

    def refits(rng: np.random.Generator, count: int) -> Floats:
        rows, sample = drawn(rng, count)
        distributions, converged = bootstrap.refitted(objective, sample, refit)
        columns = distributions._unchecked(pick(distributions.params, np.s_[:, None]))
        return statistics(columns, _stacked(rows, count, converged))

    if grid is not None:
        observed = statistics(distribution, _stacked(recorded(data)))[:, 0]
    if linear:
        pool = recorded(simulate(np.random.default_rng(seed), 1, multiplier.pool_size(data)))
        draws = multiplier.sampler(objective, distribution, statistics, data, pool)
        null = np.hstack(bootstrap.in_batches(draws, replicates, 200, seed))
    else:
        objective = bootstrap.with_warm_start(
            objective, distribution, refit, lambda *how: drawn(*how)[1], seed
        )
        null = np.hstack(bootstrap.in_batches(refits, replicates, 6 * size, seed))
    bootstrap.check_enough(null.shape[1], replicates)
    method = "multiplier" if linear else "bootstrap"
    results = {
        name: TestResult(float(reported[i]), monte_carlo_p_value(observed[i], null[i]), method)
        for i, name in enumerate(statistics.names)
    }
    note = "The values are rounded or tied, so the p-values measure distances by whole cells."
    return GoodnessOfFit(results, null.shape[1], note if grouping else "")


def monte_carlo_p_value(observed: float, null: Floats) -> float:
    """The share of samples, the real one among them, whose statistic is as large as its own."""
    as_large = null >= observed * (1 - 1e-9) - 1e-9  # a tie counts, however it was rounded
    return float((as_large.sum() + 1) / (len(null) + 1))


def _grid(data: Columns, distribution: Family) -> Grid | None:
    """How the exact values were rounded, where the test must allow for that."""
    if data.design is None:
        return coarse_grid(data, distribution)
    return None if distribution.discrete else Rounding.of(data.lower[exact_rows(data)])


def _rounding_biases(data: Columns, grid: Grid | None, distribution: Family) -> bool:
    """Whether the estimate has a bias that only refits imitate.

    A regression takes readings as exact, and so does a fit to cells with the limits among them.
    """
    if grid is None:
        return False
    exact = exact_rows(data)
    x, upper = data.lower[exact], data.lower if data.upper is None else data.upper
    limits = np.append(data.lower[~exact], upper[~exact])
    if data.design is None and not ((limits > x.min()) & (limits < x.max())).any():
        return False
    n = ones_unless(data.weights, len(data)).sum()
    return bool(np.sqrt(n) * cell_probability(data, grid, distribution) ** 2 > _MOST_BIAS)


def _as_rounded(rows: Columns, grid: Grid, support: Domain) -> Columns:
    """Rows with their exact values rounded as the real ones were."""
    x, (low, high) = grid.nearest(rows.lower), rows.truncation or (-np.inf, np.inf)
    moved = exact_rows(rows) & support.contains(x) & (x >= low) & (x <= high)
    upper = None if rows.upper is None else np.where(moved, x, rows.upper)
    return replace(rows, lower=np.where(moved, x, rows.lower), upper=upper)


def _in_cells(rows: Columns, grid: Grid) -> Columns:
    """Rows with each exact value as its rounding cell, cut at any limit that bounds them all."""
    exact, upper = exact_rows(rows), rows.lower if rows.upper is None else rows.upper
    low, high = grid.below(rows.lower), grid.above(rows.lower)
    least = upper[rows.lower == -np.inf].min(initial=np.inf)
    most = rows.lower[upper == np.inf].max(initial=-np.inf)
    if (high[exact] > least).all():
        low = np.maximum(low, least)
    if (low[exact] < most).all():
        high = np.minimum(high, most)
    return replace(rows, lower=np.where(exact, low, rows.lower), upper=np.where(exact, high, upper))


def _stacked(data: Columns, count: int = 1, wanted: Mask | slice = slice(None)) -> Columns:
    """Samples that lie end to end, as arrays of [sample, row]."""
    return data.take(np.arange(len(data.lower)).reshape(count, -1)[wanted])
