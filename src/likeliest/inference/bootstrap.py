"""Percentile intervals from refits to resampled rows, all replicates solved as one batch."""

import dataclasses
from collections.abc import Callable, Iterator

import numpy as np

from likeliest.distributions.domains import ANGLE
from likeliest.distributions.family import Family
from likeliest.errors import FitError
from likeliest.estimation.climb import Estimates
from likeliest.estimation.objective import SampleObjective
from likeliest.numerics.arrays import Real
from likeliest.numerics.runner import row_blocks
from likeliest.samples.observations import Columns
from likeliest.samples.sample import Sample

Refit = Callable[[SampleObjective], Estimates]

_MOST_FAILURES = 0.1


def interval(
    objective: SampleObjective,
    target: int,
    member: Family,
    name: str | None,
    measure: Callable[[Family], Real],
    refit: Refit,
    level: float,
    replicates: int,
    seed: int,
) -> tuple[float, float]:
    """Whole rows are resampled, so their censoring and truncation go with them."""
    if objective.sample.blocks is None:
        raise ValueError("A bootstrap needs its rows in memory. For a stream, use profile or wald.")
    data, rng = objective.sample.rows_of(target), np.random.default_rng(seed)
    size, values = len(data.lower), []
    for count in batches(replicates, size):
        if data.weights is None:
            groups, rows = np.repeat(np.arange(count), size), rng.integers(size, size=count * size)
            weights = None
        else:
            total = data.weights.sum()
            drawn = rng.multinomial(max(round(total), 1), data.weights / total, count)
            groups, rows = np.nonzero(drawn)
            weights = drawn[groups, rows].astype(float)
        resampled = dataclasses.replace(data.take(rows), weights=weights, groups=groups)
        members, converged = refitted(objective, resampled, count, refit)
        values.append(np.broadcast_to(measure(members), converged.sum()))
    kept = np.concatenate(values)
    check_enough(len(kept), replicates)
    if name in member.parameters() and member.parameters()[str(name)].domain is ANGLE:
        kept = measure(member) + ANGLE.tidy(kept - measure(member))
    low, high = np.quantile(kept, [0.5 - level / 2, 0.5 + level / 2], method="inverted_cdf")
    return float(low), float(high)


def batches(replicates: int, rows: int) -> Iterator[int]:
    """How many replicates to solve at a time, so that memory stays bounded."""
    if replicates < 19:
        raise ValueError(f"Use at least 19 replicates, not {replicates}.")
    return (part.stop - part.start for part in row_blocks(replicates, rows, 2_000_000))


def refitted(
    objective: SampleObjective, data: Columns, count: int, refit: Refit
) -> tuple[Family, Real]:
    """The fits of those groups of `data` that have one, as one member with array parameters."""
    sample = Sample.of(data, np.arange(count), objective.sample.support)
    found = refit(dataclasses.replace(objective, sample=sample))
    sound = found.converged.copy()
    sound[list(sample.census.faults)] = False
    return objective.family.unchecked(found.pick(sound).params), sound


def check_enough(kept: int, replicates: int) -> None:
    """Replicates with no estimate are left out, which is fair only if they are few."""
    if kept < (1 - _MOST_FAILURES) * replicates:
        raise FitError(
            f"{replicates - kept} of {replicates} bootstrap samples have no estimate, so the "
            "rest would mislead. With so few data, rely on profile intervals and plots."
        )
