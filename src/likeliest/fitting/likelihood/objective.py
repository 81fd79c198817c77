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
from likeliest._numerics.jets import branch
from likeliest._optimize.numerical import numerical_slopes
from likeliest._optimize.problem import Landscape, Slopes, entries
from likeliest.distributions.family import Family, Params
from likeliest.distributions.summary import Summary
from likeliest.fitting.likelihood.priors import Prior
from likeliest.fitting.likelihood.transform import Bounds, Chart
from likeliest.fitting.sample.blocks import Block, Kind, stack
from likeliest.fitting.sample.sample import Sample

Members = Callable[[Any], Family]  # the distribution of the functions at an index
Penalty = Callable[[Chart, Landscape], Landscape]


@dataclass(frozen=True, eq=False, kw_only=True)
class Objective(ABC):
    """One function of a family's parameters for each of several targets."""

    family: type[Family]
    fixed: Params
    prior: Prior | None = None
    limits: Bounds = dataclasses.field(default_factory=dict)
    penalty: Penalty | None = None

    @property
    @abstractmethod
    def weight(self) -> Floats:
        """The amount of data behind each target."""

    @abstractmethod
    def likelihood(self, members: Members, targets: Integers, size: int) -> Floats:
        """The log-likelihoods of these targets, as `entries` in `size` variables."""

    @property
    def plain(self) -> bool:
        """Whether the data are exact values with no truncation."""
        return False

    @cached
    def free(self) -> tuple[str, ...]:
        """The parameters to estimate."""
        return tuple(name for name in self.family.parameters() if name not in self.fixed)

    @cached
    def rough(self) -> tuple[str, ...]:
        """Those of them in which the objective has corners or cliffs."""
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

    def landscape(self, chart: Chart, targets: Integers) -> Landscape:
        """The objective as a solver sees it. Function j belongs to `targets[j]`."""
        size = len(chart.free)

        def values(points: Floats, which: Integers) -> Floats:
            members = partial(chart.member, points, which, jets=False)
            return self._evaluate(members, targets[which], 0)[:, 0]

        def slopes(points: Floats, which: Integers) -> Slopes:
            if not self.family.takes_jets:
                return numerical_slopes(values, points, which, chart.low[which], chart.high[which])
            members = partial(chart.member, points, which, jets=True)
            return Slopes.unpack(self._evaluate(members, targets[which], size), size)

        weight = self.weight[targets]
        plain = Landscape(values, slopes, chart.low, chart.high, weight, chart.resolution)
        return plain if self.penalty is None else self.penalty(chart, plain)

    def value(self, params: Params, targets: Integers) -> Floats:
        """The objective at one set of parameters per target."""

        def members(index: Any) -> Family:
            return self.family.unchecked({name: each[index] for name, each in params.items()})

        return self._evaluate(members, targets, 0)[:, 0]

    def _evaluate(self, members: Members, targets: Integers, size: int) -> Floats:
        total = self.likelihood(members, targets, size)
        if (prior := self.prior) is not None:
            total += for_all(lambda index: prior.log_density(members(index)), len(targets), size)
        return total


@dataclass(frozen=True, eq=False, kw_only=True)
class SampleObjective(Objective):
    """The likelihood of a sample, which may be weighted, censored and truncated."""

    sample: Sample

    @property
    def weight(self) -> Floats:
        return self.sample.census.weight

    @property
    def plain(self) -> bool:
        return self.sample.census.plain

    @cached
    def summary(self) -> Summary:
        """The summary of each target's exact values."""
        about, statistics = self.sample.census.exact, self.family.statistics
        width = self.family.statistics_count()
        if not width:
            return about

        def terms(block: Block) -> Any:
            exact = block.kind is Kind.EXACT
            return statistics(block.rows, about.pick(block.index)) if exact else None

        sums = self.sample.total(terms, width, np.arange(self.sample.size))
        return about._replace(statistics=list(sums.T / about.weight))

    def likelihood(self, members: Members, targets: Integers, size: int) -> Floats:
        summarised = self.family.has_summary()

        def terms(block: Block) -> list[Real] | None:
            if block.kind is Kind.ANYTHING or (summarised and block.kind is Kind.EXACT):
                return None
            return entries(block_loglik(members(block.index), block), size)

        if summarised and self.plain:
            return _from_summary(self.summary, members, targets, size)
        total = self.sample.total(terms, 1 + size + size * size, targets)
        return total + _from_summary(self.summary, members, targets, size) if summarised else total


@dataclass(frozen=True, eq=False, kw_only=True)
class SummaryObjective(Objective):
    """The likelihood of exact values, of which only a sufficient summary is kept."""

    summary: Summary

    @property
    def weight(self) -> Floats:
        return np.asarray(self.summary.weight)

    @property
    def plain(self) -> bool:
        return True

    def likelihood(self, members: Members, targets: Integers, size: int) -> Floats:
        return _from_summary(self.summary, members, targets, size)


def _from_summary(summary: Summary, members: Members, targets: Integers, size: int) -> Floats:
    def term(index: Any) -> Real:
        data = summary.pick(targets[index])
        return branch(
            data.weight > 0,
            lambda: members(index).mean_log_density(data) * data.weight,
            lambda: 0.0,
        )

    return for_all(term, len(targets), size)


def block_loglik(member: Family, block: Block) -> Real:
    """What one block adds to the log-likelihood."""
    if block.kind is Kind.EXACT:
        return member.total_log_density(block.rows)
    if block.kind is Kind.BETWEEN:
        total = block.rows.total(member.log_between(block.rows.x, block.upper))
    else:
        total = member.total_log_tail(block.rows, upper=block.kind is Kind.ABOVE)
    return -total if block.truncation else total


def for_all(term: Callable[[Any], Real], count: int, size: int) -> Floats:
    """A term that needs no pass, as a line of `entries` for each function."""
    if count == 1:
        return stack(entries(term(0), size), 0)[None]
    everyone = np.arange(count)
    return stack(entries(term(everyone[:, None]), size), everyone)
