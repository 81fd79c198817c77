"""The likelihood-ratio test of one fit against another that contains it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from likeliest._data.observations import Columns
from likeliest._numerics.arrays import Floats, Integers, ones_unless
from likeliest.distributions.family import Family, Params
from likeliest.distributions.mixture import Mixture
from likeliest.errors import FitError, unknown
from likeliest.fitting.family_fit import LikelihoodInference
from likeliest.fitting.groups import Fits
from likeliest.fitting.inference import bootstrap
from likeliest.fitting.inference.goodness import TestResult, monte_carlo_p_value
from likeliest.fitting.inference.grouping import Grouping, coarse_grid
from likeliest.fitting.inference.parametric_bootstrap import (
    parametric_bootstrap_sampler,
    simulated_size,
    widest_truncation,
)
from likeliest.fitting.likelihood.objective import SampleObjective
from likeliest.fitting.nesting import Nesting, hidden_thresholds, nesting_of, not_nested
from likeliest.fitting.regression.nesting import regression_nesting
from likeliest.fitting.regression.result import RegressionFit
from likeliest.fitting.result import Fit
from likeliest.fitting.sample.rounding import Rounding
from likeliest.fitting.sample.sample import Sample

METHODS = ("auto", "chi_square", "bootstrap")

_LEAST_FOR_AN_EDGE = 100  # rows of counts; other data need ten times as many
_MOST_BIAS = 0.15  # a chi-square with this noncentrality rejects 6.7% at the 5% level
_QUANTILES = 20_000
_DIFFERENT_DATA = (
    "The two fits are to different data. Give both the same values, weights, censoring and "
    "truncation, and leave out of both any row that lacks a covariate."
)


def likelihood_ratio_test(
    simple: Fit | Fits,
    full: Fit | Fits,
    *,
    method: str = "auto",
    replicates: int | None = None,
    seed: int = 0,
) -> TestResult:
    """Test a fit against one that contains it as a special case, on the same data.

    Parameters
    ----------
    simple, full : Fit or Fits
        The two fits, in either order. A pooled fit against the fits that `by=` gives tests whether
        the groups differ.
    method : {"auto", "chi_square", "bootstrap"}
        "chi_square" is Wilks's large-sample law, or an even mixture of two chi-squares where the
        special case lies on an edge. "bootstrap" refits both models to data drawn from the simple
        one. "auto" takes the first where it holds, and the second elsewhere.
    replicates : int, optional
        How many samples the bootstrap draws: by default 999, or 199 for a mixture.
    seed : int
        Of the bootstrap.

    Returns
    -------
    TestResult
        Twice the gain in log-likelihood, its p-value, and the method that gave the p-value.

    Examples
    --------
    >>> import likeliest as lk
    >>> x = [0, 1, 1, 2, 2, 2, 3, 3, 4, 5]
    >>> held = lk.fit(x, "poisson", fixed={"rate": 2})
    >>> round(likelihood_ratio_test(held, lk.fit(x, "poisson")).p_value, 3)
    0.512
    """
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    null, groups = _in_order(simple, full)
    fits = list(groups.values())
    with np.errstate(all="ignore"):
        nesting = _checked_nesting(null, groups)
        statistic = max(2 * (sum(fit.loglik for fit in fits) - null.loglik), 0.0)
        df = sum(fit.n_params for fit in fits) - null.n_params
        pair = _Pair.of(null, fits)
        tested, suffix = statistic, ""
        regular = not (null.irregular or fits[0].irregular or isinstance(fits[0], RegressionFit))
        if pair is not None and method != "chi_square" and regular and len(fits) == 1:
            pair = pair.allowing_for_rounding(null.n)
            if pair.grouping is not None:
                tested, suffix = pair.observed(), "_on_cells"
        doubt = nesting.irregular
        if method == "auto" and not doubt:
            edges = nesting.edges if pair else 0
            doubt = max(_too_few(null, fit, edges, len(fits)) for fit in fits)
        if method == "chi_square" and doubt:
            raise ValueError(f"No chi-square law holds for {doubt}. Use method='bootstrap'.")
        if method != "bootstrap" and not doubt:
            law = "chi_bar_square" if nesting.edges else "chi_square"
            return TestResult(statistic, _chi_square_p(tested, df, nesting.edges), law + suffix)
        if pair is None:
            way_out = "Compare them by BIC" if nesting.irregular else "method='chi_square' is rough"
            needs = "fits of one variable that have their rows in memory"
            if len(fits) > 1 and isinstance(null, RegressionFit):
                needs = "fits that do not set covariates against by="
                way_out = f"In place of by=, give every parameter the groups as a factor. {way_out}"
            raise ValueError(
                f"A test {f'for {doubt} ' if doubt else ''}must be simulated, which needs {needs}. "
                f"{way_out}."
            )
        if replicates is None:
            replicates = 199 if isinstance(fits[0].distribution, Mixture) else 999
        return TestResult(statistic, pair.p_value(tested, replicates, seed), "bootstrap" + suffix)


def _in_order(first: Fit | Fits, second: Fit | Fits) -> tuple[Fit, dict[Any, Fit]]:
    """The null model, and the alternative: a fit for each group's label, or one under None."""
    if isinstance(first, Fits):
        first, second = second, first
    if isinstance(first, Fits):
        raise ValueError("Both fits are by group. Test each group's two fits, or pool one of them.")
    if not isinstance(second, Fits):
        return (
            (first, {None: second})
            if first.n_params <= second.n_params
            else (second, {None: first})
        )
    for label, reason in second.failures.items():
        raise ValueError(f"The test needs every group's fit, and {label!r} has none: {reason}")
    if second.missing and not np.isclose(first.n, sum(fit.n for fit in second.values())):
        raise ValueError("Some rows have no group. Leave them out of the pooled fit too.")
    return first, dict(second)


def _checked_nesting(simple: Fit, groups: dict[Any, Fit]) -> Nesting:
    fits = list(groups.values())
    full = fits[0]
    if simple.log_prior is not None or full.log_prior is not None:
        raise ValueError("A likelihood-ratio test takes fits without priors.")
    if not _same_data(simple, fits):
        raise ValueError(_DIFFERENT_DATA)
    if isinstance(simple, RegressionFit) or isinstance(full, RegressionFit):
        nesting, *_ = (regression_nesting(simple, fit, label) for label, fit in groups.items())
    else:
        nesting = nesting_of(simple, full)
    if not sum(fit.n_params for fit in fits) > simple.n_params:
        raise not_nested(simple, full, "they estimate equally many parameters")
    loglik = sum(fit.loglik for fit in fits)
    slack = 1e-6 * (1 + abs(loglik))
    if nesting.params is not None and abs(_loglik_at(nesting.params, fits) - simple.loglik) > slack:
        raise not_nested(simple, full, "they are to different data, or `special_cases` is mistaken")
    if 2 * (simple.loglik - loglik) > slack:
        raise not_nested(simple, full, "it has the higher likelihood")
    if len(fits) > 1 and (full.irregular or nesting.edges or any(fit.boundary for fit in fits)):
        return replace(nesting, irregular="groups whose estimates lie on an end or an edge")
    return nesting


def _same_data(simple: Fit, fits: list[Fit]) -> bool:
    if not np.isclose(simple.n, sum(fit.n for fit in fits), rtol=1e-12, atol=0, equal_nan=True):
        return False
    if len(fits) > 1:
        return bool(np.isclose(simple.data.censored, sum(fit.data.censored for fit in fits)))
    ours, theirs = simple.data, fits[0].data
    if hidden_thresholds(simple, fits[0]) and ours.truncation[1] == theirs.truncation[1]:
        # A limit at the end of the support is in no checksum, so compare those of the values.
        ours, theirs = (replace(each, checksums=each.checksums[:2]) for each in (ours, theirs))
    return ours._matches(theirs)


def _loglik_at(params: Params, fits: list[Fit]) -> float:
    """The log-likelihood of the fits' data at these parameters, or NaN if the data are gone."""
    batch = {name: np.array([value], float) for name, value in params.items()}
    total = 0.0
    for fit in fits:
        if not isinstance(fit.inference, LikelihoodInference) or fit.distribution is None:
            return np.nan
        total += fit.inference.objective.value(batch, np.array([fit.inference.batch_index]))[0]
    return total


def _too_few(simple: Fit, full: Fit, edges: int, groups: int) -> str:
    """Why the large-sample law is not yet close, if it is not. The bounds come from simulation."""
    if simple.distribution is None or full.distribution is None:
        return ""
    # A row of several variables holds a value of each, and a row of counts one for each event.
    values = full.n * getattr(full.distribution, "dimension", 1)
    if full.distribution.discrete:
        values = max(values, full.n * np.sum(simple._typical.mean))
    seen = values - full.data.left_censored - full.data.right_censored
    if groups > 2:  # the groups' biases add up faster than their noise does
        values, seen = values / np.sqrt(groups - 1), seen / np.sqrt(groups - 1)
    if values < 4 * full.n_params * min(full.n_params, 3) or seen < 5 * full.n_params:
        return "so few observed values"
    if edges and full.n - full.data.censored < _LEAST_FOR_AN_EDGE * (
        1 if full.distribution.discrete else 10
    ):
        return "an edge of the family"
    return ""


def _chi_square_p(statistic: float, df: float, edges: int) -> float:
    """Wilks (1938), or on an edge Self and Liang (1987)."""
    p_value = float(special.chdtrc(df, statistic))
    if not edges or statistic <= 1e-9:
        return p_value
    return (p_value + (float(special.chdtrc(df - 1, statistic)) if df > 1 else 0)) / 2


@dataclass(frozen=True, eq=False)
class _Pair:
    """Two nested models with their rows at hand, which can be fitted to other rows."""

    simple: tuple[SampleObjective, bootstrap.Refit]
    full: tuple[SampleObjective, bootstrap.Refit]
    distribution: Family  # the simple estimate
    data: Columns
    groups: Integers | None = None  # of a simulated sample's rows, if the full model has groups
    grouping: Grouping | None = None

    @classmethod
    def of(cls, simple: Fit, fits: list[Fit]) -> "_Pair | None":
        every = [simple, *fits]
        found = [fit.inference for fit in every if isinstance(fit.inference, LikelihoodInference)]
        if len(found) < len(every) or any(fit.distribution is None for fit in every):
            return None
        inner, outer = (each.with_data("The test") for each in found[:2])
        if inner[0].sample.blocks is None or outer[0].sample.blocks is None:
            return None
        if len(fits) == 1:
            data = inner[0].sample.rows_of(found[0].batch_index)
            if (design := outer[0].sample.rows_of(found[1].batch_index).design) is not None:
                # Both designs go with the rows, the simple one first, as it is read from the top.
                data = replace(
                    data,
                    design=np.vstack([design[:0] if data.design is None else data.design, design]),
                )
            return cls(inner, outer, found[0].distribution, data)
        if any(isinstance(fit, RegressionFit) for fit in every):
            return None
        parts = [outer[0].sample.rows_of(each.batch_index) for each in found[1:]]
        sizes = [simulated_size(part) for part in parts]
        scaled = [
            replace(part, weights=ones_unless(part.weights, len(part)) * (size / fit.n))
            for part, size, fit in zip(parts, sizes, fits, strict=True)
        ]
        groups = np.repeat(np.arange(len(fits)), sizes)
        return cls(inner, outer, found[0].distribution, Columns.joined(scaled), groups)

    def statistics(self, data: Columns, count: int) -> Floats:
        """Of samples that lie end to end. NaN where either model has no estimate."""
        logliks, designs = [], data.design
        for (objective, refit), groups in (self.simple, None), (self.full, self.groups):
            support = objective.sample.support
            if designs is not None:
                assert objective.sample.columns is not None
                own = objective.sample.columns.design
                design, designs = np.split(designs, [0 if own is None else len(own)])
                data = replace(data, design=None if own is None else design)
            if groups is not None:
                codes = (groups + (groups[-1] + 1) * np.arange(count)[:, None]).ravel()
                sample = Sample.of(replace(data, groups=codes), np.arange(codes[-1] + 1), support)
            elif self.grouping is not None:
                sample = self.grouping.sample(data, count)
            else:
                sample = Sample.of_replicates(data, count, support)
            found = refit(replace(objective, sample=sample))
            loglik = np.where(found.converged, found.value, np.nan)
            loglik[list(sample.counts.faults)] = np.nan
            logliks.append(loglik.reshape(count, -1).sum(axis=1))
        return np.asarray(np.maximum(2 * (logliks[1] - logliks[0]), 0))

    def observed(self) -> float:
        """The statistic of the real rows, found as those of the simulated ones are."""
        statistic = float(self.statistics(self.data, 1)[0])
        if np.isnan(statistic) and self.grouping is not None:
            raise FitError(
                "The values are rounded too coarsely for the larger model, which has no estimate "
                "from their rounding cells."
            )
        return statistic

    def allowing_for_rounding(self, n: float) -> "_Pair":
        """The pair on grouped data, if rounding alone would make the simple model look wrong."""
        grid = coarse_grid(self.data, self.distribution)
        # Where the values seen make the grid, its gaps in the tails say nothing of the rounding.
        if not isinstance(grid, Rounding):
            return self
        if self.statistics(self._expected_readings(grid, n), 1)[0] <= _MOST_BIAS:
            return self
        objective, refit = self.simple
        grouping = Grouping.of(self.data, grid, objective, self.distribution, refit)
        return replace(
            self, distribution=grouping.distribution, data=grouping.data, grouping=grouping
        )

    def _expected_readings(self, rounding: Rounding, n: float) -> Columns:
        """The frequency table that n rounded values of the simple model would make on average."""
        limits = widest_truncation(self.data)
        start, end = self.distribution.cdf(np.array(limits or (-np.inf, np.inf)))
        levels = start + (end - start) * (np.arange(_QUANTILES) + 0.5) / _QUANTILES
        x = rounding.nearest(self.distribution.quantile(levels))
        inner, outer = self.simple[0].sample.support, self.full[0].sample.support
        possible = x[inner.contains(x) & outer.contains(x)]
        x, counts = np.unique(x.clip(possible.min(), possible.max()), return_counts=True)
        limits = limits and (np.minimum(limits[0], x[0]), np.maximum(limits[1], x[-1]))
        return Columns(x, None, counts.astype(float) * (n / _QUANTILES), limits)

    def p_value(self, statistic: float, replicates: int, seed: int) -> float:
        """By a parametric bootstrap."""
        size = simulated_size(self.data) if self.groups is None else len(self.groups)
        support = self.simple[0].sample.support
        simulate = parametric_bootstrap_sampler(self.data, self.distribution, support)

        def simulated(rng: np.random.Generator, count: int) -> Floats:
            return self.statistics(simulate(rng, count, size), count)

        null = np.concatenate(bootstrap.in_batches(simulated, replicates, 6 * size, seed))
        # The real data had both estimates, so they are compared with samples that have them too.
        null = null[~np.isnan(null)]
        if len(null) < replicates / 5:
            bootstrap.check_enough(len(null), replicates)
        if self.groups is None:
            # A refit may try fewer starts than the fit, and the real rows must have no advantage.
            statistic = float(np.fmin(statistic, self.observed()))
        return monte_carlo_p_value(statistic, null)
