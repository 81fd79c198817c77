"""The function that a fit maximises: a log-likelihood, plus a prior if there is one."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Real
from likeliest._numerics.caching import cached
from likeliest._numerics.differences import has_ridge, numerical_derivatives
from likeliest._numerics.jets import branch, entries
from likeliest._optimize.problem import Derivatives, Problem
from likeliest.distributions.family import Family, Params
from likeliest.distributions.summary import SufficientStatistics
from likeliest.fitting.likelihood.priors import Prior
from likeliest.fitting.likelihood.transform import Bounds, ParameterTransform
from likeliest.fitting.sample.blocks import Block, Censoring, stack
from likeliest.fitting.sample.sample import Sample

Distributions = Callable[[Any], Family]  # the distribution of the functions at an index
# From points, the functions of a transform to which they belong, and those functions' groups.
Slopes = Callable[[Floats, Integers, Integers], Derivatives]


@dataclass(frozen=True, eq=False, kw_only=True)
class Objective(ABC):
    """One function of a family's parameters for each of several groups."""

    family: type[Family]
    fixed: Params
    prior: Prior | None = None
    limits: Bounds = dataclasses.field(default_factory=dict)

    @property
    @abstractmethod
    def weight(self) -> Floats:
        """The amount of data behind each group."""

    @abstractmethod
    def likelihood(
        self, distributions: Distributions, batch_indices: Integers, size: int
    ) -> Floats:
        """The log-likelihoods of these groups, as `entries` in `size` variables."""

    @property
    def plain(self) -> bool:
        """Whether the data are exact values with no truncation."""
        return False

    @property
    def has_slopes(self) -> bool:
        """Whether `likelihood_slopes` works. If not, the whole objective is differenced."""
        return self.family.takes_jets

    @cached
    def free(self) -> tuple[str, ...]:
        """The parameters to estimate."""
        return tuple(name for name in self.family.parameters() if name not in self.fixed)

    @cached
    def nonsmooth(self) -> tuple[str, ...]:
        """Those of them in which the objective has kinks, or jumps at an end of the support."""
        specs = self.family.parameters()
        kinks = self.prior.kinks(self.family) if self.prior else ()
        return tuple(name for name in self.free if specs[name].kind != "smooth" or name in kinks)

    @cached
    def bounds(self) -> Bounds:
        """Limits on the parameters, beyond those of their domains."""
        bounds = dict(self.prior.bounds(self.family)) if self.prior else {}
        for name, (low, high) in self.limits.items():
            other_low, other_high = bounds.get(name, (low, high))
            bounds[name] = max(low, other_low), min(high, other_high)
        return bounds

    def problem(self, transform: ParameterTransform, batch_indices: Integers) -> Problem:
        """The objective as a solver sees it. Function j belongs to `batch_indices[j]`."""
        likelihood_slopes = self.likelihood_slopes(transform)

        def values(points: Floats, which: Integers) -> Floats:
            distributions = partial(transform.distribution, points, which, jets=False)
            return self._values(distributions, batch_indices[which])

        def slopes(points: Floats, which: Integers) -> Derivatives:
            if self.has_slopes:
                found = likelihood_slopes(points, which, batch_indices[which])
                if self.prior is not None:
                    of_prior = self.prior_slopes(transform, points, which)
                    found = Derivatives(*map(np.add, found, of_prior))
                if self.family.takes_jets or not has_ridge(found.hessian):
                    return found
            bounds = transform.low[which], transform.high[which]
            return Derivatives(
                *numerical_derivatives(partial(values, which=which), points, *bounds)
            )

        weight = self.weight[batch_indices]
        return Problem(values, slopes, transform.low, transform.high, weight, transform.resolution)

    def value(self, params: Params, batch_indices: Integers) -> Floats:
        """The objective at one set of parameters per group."""

        def distributions(index: Any) -> Family:
            return self.family._unchecked({name: each[index] for name, each in params.items()})

        return self._values(distributions, batch_indices)

    def likelihood_slopes(self, transform: ParameterTransform) -> Slopes:
        """`likelihood` with its derivatives in the transform's coordinates."""
        size = len(transform.free)

        def slopes(points: Floats, which: Integers, batch_indices: Integers) -> Derivatives:
            distributions = partial(transform.distribution, points, which, jets=True)
            return Derivatives.unpack(self.likelihood(distributions, batch_indices, size), size)

        return slopes

    def prior_slopes(
        self, transform: ParameterTransform, points: Floats, which: Integers
    ) -> Derivatives:
        """The log prior with its derivatives, at points of the transform's functions `which`."""
        (plain, along, axes), (count, size) = transform.unmixed(points), points.shape
        distributions = partial(plain.distribution, along, which, jets=True)
        found = Derivatives.unpack(self._log_prior(distributions, count, size), size)
        if axes is None:
            return found
        return Derivatives(found.value, found.gradient @ axes, axes.T @ found.hessian @ axes)

    def _values(self, distributions: Distributions, batch_indices: Integers) -> Floats:
        total = self.likelihood(distributions, batch_indices, 0)
        if self.prior is not None:
            total += self._log_prior(distributions, len(total), 0)
        return total[:, 0]

    def _log_prior(self, distributions: Distributions, count: int, size: int) -> Floats:
        prior = self.prior
        assert prior is not None
        return for_all(lambda index: prior.log_density(distributions(index)), count, size)


@dataclass(frozen=True, eq=False, kw_only=True)
class SampleObjective(Objective):
    """The likelihood of a sample, which may be weighted, censored and truncated."""

    sample: Sample

    @property
    def weight(self) -> Floats:
        return self.sample.counts.weight

    @property
    def plain(self) -> bool:
        return self.sample.counts.plain

    @property
    def row_family(self) -> type[Family]:
        """The family of one row, if the parameters to estimate are that family's own."""
        return self.family

    @cached
    def summary(self) -> SufficientStatistics:
        """The summary of each group's exact values."""
        if self.family in self.sample.summaries:
            return self.sample.summaries[self.family]
        about, statistics = self.sample.counts.exact, self.family._statistics
        width = self.family._statistics_count()
        if not width:
            return about

        def terms(block: Block) -> Any:
            exact = block.kind is Censoring.EXACT
            return statistics(block.rows, about.pick(block.index)) if exact else None

        sums = self.sample.total(terms, width, np.arange(self.sample.size))
        return about._replace(statistics=list(sums.T / about.weight))

    def likelihood(
        self, distributions: Distributions, batch_indices: Integers, size: int
    ) -> Floats:
        summarized = self.family._has_sufficient_statistics()

        def terms(block: Block) -> list[Real] | None:
            if block.kind is Censoring.UNINFORMATIVE or (
                summarized and block.kind is Censoring.EXACT
            ):
                return None
            return entries(block_loglik(distributions(block.index), block), size)

        if summarized and self.plain:
            return _from_summary(self.summary, distributions, batch_indices, size)
        total = self.sample.total(terms, 1 + size + size * size, batch_indices)
        return (
            total + _from_summary(self.summary, distributions, batch_indices, size)
            if summarized
            else total
        )


def _from_summary(
    summary: SufficientStatistics, distributions: Distributions, batch_indices: Integers, size: int
) -> Floats:
    def term(index: Any) -> Real:
        data = summary.pick(batch_indices[index])
        return branch(
            data.weight > 0,
            lambda: distributions(index)._mean_log_density(data) * data.weight,
            lambda: 0.0,
        )

    return for_all(term, len(batch_indices), size)


def block_loglik(distribution: Family, block: Block) -> Real:
    """What one block adds to the log-likelihood."""
    if block.kind is Censoring.EXACT:
        return distribution._total_log_density(block.rows)
    if block.kind is Censoring.INTERVAL:
        total = block.rows.total(distribution._log_between(block.rows.x, block.upper))
    else:
        total = distribution._total_log_tail(block.rows, upper=block.kind is Censoring.RIGHT)
    return -total if block.truncation else total


def for_all(term: Callable[[Any], Real], count: int, size: int) -> Floats:
    """A term that needs no pass, as a line of `entries` for each function."""
    if count == 1:
        return stack(entries(term(0), size), 0)[None]
    everyone = np.arange(count)
    return stack(entries(term(everyone[:, None]), size), everyone)
