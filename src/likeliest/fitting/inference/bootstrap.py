"""Percentile intervals from refits to resampled rows, all replicates solved as one batch."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from likeliest._numerics.arrays import Floats, Real
from likeliest._numerics.runner import map_blocks, row_blocks
from likeliest.distributions.domains import ANGLE
from likeliest.distributions.family import Family
from likeliest.errors import FitError
from likeliest.fitting.inference.interval import Confidence, Interval
from likeliest.fitting.inference.quantity import Measure
from likeliest.fitting.likelihood.mixture import MixtureObjective
from likeliest.fitting.likelihood.objective import SampleObjective
from likeliest.fitting.sample.rounding import tallied
from likeliest.fitting.sample.sample import Sample
from likeliest.fitting.search.local import Estimates

Refit = Callable[[SampleObjective], Estimates]
Draw = Callable[[np.random.Generator, int], Sample]  # so many replicates, as a group each

Result = TypeVar("Result")

_LEAST_REPLICATES = 19  # the fewest that can give a p-value of 0.05
MOST_REPLICATES = 1_000_000
_MOST_FAILURES = 0.1
_BATCH_ROWS = 400_000
_TRIALS = 40  # as each tail of a 95% interval holds one replicate in so many


def interval(
    objective: SampleObjective,
    batch_index: int,
    measure: Measure,
    refit: Refit,
    asked: Confidence,
    replicates: int,
    seed: int,
) -> Interval:
    """Whole rows are resampled, so their censoring and truncation go with them."""
    if objective.sample.blocks is None:
        raise ValueError("A bootstrap needs its rows in memory. For a stream, use profile or wald.")
    data = objective.sample.rows_of(batch_index)
    if data.design is None and len(tally := tallied(data)) < len(data) / 4:
        data = tally  # a resample then only draws how often each distinct row occurs
    support, size = objective.sample.support, len(data)

    def resampled(rng: np.random.Generator, count: int) -> Sample:
        if data.weights is None:
            rows = rng.integers(size, size=count * size)
            return Sample.of_replicates(data.take(rows), count, support)
        total = data.weights.sum()
        drawn = rng.multinomial(max(round(total), 1), data.weights / total, count)
        groups, rows = np.nonzero(drawn)
        times = drawn[groups, rows].astype(float)
        weighted = replace(data.take(rows), weights=times, groups=groups)
        return Sample.of(weighted, np.arange(count), support)

    def values(rng: np.random.Generator, count: int) -> Floats:
        return measure.of_each(refitted(objective, resampled(rng, count), refit)[0].params)

    objective = with_warm_start(objective, measure.fitted, refit, resampled, seed)
    kept = np.concatenate(in_batches(values, replicates, size, seed))
    check_enough(len(kept), replicates)
    estimate, name = measure.estimate, measure.quantity.name
    if name is not None and measure.fitted._parameter_domain(name) is ANGLE:
        kept = estimate + ANGLE.tidy(kept - estimate)  # unwrap the replicates around the estimate
    low, high = np.quantile(kept, [asked.tail, 1 - asked.tail], axis=0, method="inverted_cdf")
    # At a low level, the percentiles of a biased estimator may both lie to one side of it.
    low, high = np.minimum(low, estimate), np.maximum(high, estimate)
    return Interval(measure.shaped(low), measure.shaped(high), asked.level, "bootstrap")


def in_batches(
    work: Callable[[np.random.Generator, int], Result], replicates: int, rows: int, seed: int
) -> list[Result]:
    """`work(rng, count)` of batches of replicates: side by side, and small enough for memory."""
    if not _LEAST_REPLICATES <= replicates <= MOST_REPLICATES:
        raise ValueError(
            f"Use at least {_LEAST_REPLICATES} replicates and at most {MOST_REPLICATES:,}, not "
            f"{replicates:,}."
        )
    counts = [part.stop - part.start for part in row_blocks(replicates, rows, _BATCH_ROWS)]
    streams = np.random.default_rng(seed).spawn(len(counts))
    return map_blocks(
        lambda job: work(*job), list(zip(streams, counts, strict=True)), label="bootstrap batches"
    )


def with_warm_start(
    objective: SampleObjective, estimate: Family, refit: Refit, draw: Draw, seed: int
) -> SampleObjective:
    """A mixture's refits start at its estimate, if more starts gain nothing in trial samples."""
    if not isinstance(objective, MixtureObjective):
        return objective
    warm, trials = (
        replace(objective, near=estimate.params),
        draw(np.random.default_rng(seed), _TRIALS),
    )
    quick, thorough = (refit(replace(each, sample=trials)) for each in (warm, objective))
    return objective if (thorough.converged & (thorough.value > quick.value + 1e-3)).any() else warm


def refitted(objective: SampleObjective, sample: Sample, refit: Refit) -> tuple[Family, Real]:
    """The fits of the samples that have one, as a distribution with array parameters."""
    found = refit(replace(objective, sample=sample))
    sound = found.converged.copy()
    sound[list(sample.counts.faults)] = False
    return objective.family._unchecked(found.pick(sound).params), sound


def check_enough(kept: int, replicates: int) -> None:
    """Replicates with no estimate are left out, which is fair only if they are few."""
    if kept < (1 - _MOST_FAILURES) * replicates:
        raise FitError(
            f"{replicates - kept} of {replicates} bootstrap samples have no estimate, so the "
            "rest would mislead. With so few data, rely on profile intervals and plots."
        )
