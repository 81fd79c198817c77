"""The likelihood-ratio test of one fit against another that contains it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from likeliest._data.observations import Columns
from likeliest._numerics.arrays import Floats
from likeliest.distributions.family import Family
from likeliest.distributions.mixture import Mixture
from likeliest.errors import FitError, unknown
from likeliest.fitting.family_fit import LikelihoodInference
from likeliest.fitting.inference import bootstrap
from likeliest.fitting.inference.goodness import TestResult, monte_carlo_p_value
from likeliest.fitting.inference.grouping import Grouping, is_coarse, rounding_of
from likeliest.fitting.inference.parametric_bootstrap import (
    parametric_bootstrap_sampler,
    simulated_size,
    widest_truncation,
)
from likeliest.fitting.likelihood.objective import SampleObjective
from likeliest.fitting.nesting import Nesting, nesting_of, not_nested
from likeliest.fitting.result import Fit
from likeliest.fitting.sample.sample import Sample

METHODS = ("auto", "chi_square", "bootstrap")

_LEAST_FOR_AN_EDGE = 100  # rows of counts; other data need ten times as many
_MOST_BIAS = 0.15  # a chi-square with this noncentrality rejects 6.7% at the 5% level
_QUANTILES = 20_000


def likelihood_ratio_test(
    simple: Fit, full: Fit, *, method: str = "auto", replicates: int | None = None, seed: int = 0
) -> TestResult:
    """Test a fit against one that contains it as a special case, on the same data.

    Parameters
    ----------
    simple, full
        The two fits, in either order.
    method
        "chi_square" is Wilks's large-sample law, or an even mixture of two chi-squares where the
        special case lies on an edge. "bootstrap" refits both models to data drawn from the simple
        one. "auto" takes the first where it holds, and the second elsewhere.
    replicates, seed
        Of the bootstrap. The default is 999 samples, or 199 for a mixture.

    Returns
    -------
    Significance
        Twice the gain in log-likelihood, its p-value, and the method that gave it.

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
    simple, full = sorted((simple, full), key=lambda fit: fit.n_params)
    with np.errstate(all="ignore"):
        pair = _Pair.of(simple, full)
        nesting = _checked_nesting(simple, full, pair)
        statistic = max(2 * (full.loglik - simple.loglik), 0.0)
        if pair is not None and method != "chi_square" and not (simple.irregular or full.irregular):
            pair = pair.allowing_for_rounding(full.n)
            if pair.grouping is not None:
                statistic = pair.observed()
        doubt = nesting.irregular
        if method == "auto" and not doubt:
            doubt = _too_few(simple, full, nesting.edges if pair else 0)
        if method == "chi_square" and doubt:
            raise ValueError(f"No chi-square law holds for {doubt}. Use method='bootstrap'.")
        if method != "bootstrap" and not doubt:
            return _by_chi_square(statistic, full.n_params - simple.n_params, nesting.edges)
        if pair is None:
            way_out = "Compare them by BIC" if nesting.irregular else "method='chi_square' is rough"
            raise ValueError(
                f"A test {f'for {doubt} ' if doubt else ''}must be simulated, which needs fits of "
                f"one variable that have their rows in memory. {way_out}."
            )
        if replicates is None:
            replicates = 199 if isinstance(full.distribution, Mixture) else 999
        return TestResult(statistic, pair.p_value(statistic, replicates, seed))


def _checked_nesting(simple: Fit, full: Fit, pair: "_Pair | None") -> Nesting:
    if simple.log_prior is not None or full.log_prior is not None:
        raise ValueError("A likelihood-ratio test takes fits without priors.")
    different = ValueError(
        "The two fits are to different data. Give both the same values, weights, censoring and "
        "truncation."
    )
    if not np.isclose(simple.n, full.n, rtol=1e-12, atol=0, equal_nan=True):
        raise different
    if not simple.data.matches(full.data):
        raise different
    nesting = nesting_of(simple, full)
    slack = 1e-6 * (1 + abs(full.loglik))
    if not full.n_params > simple.n_params:
        raise not_nested(simple, full, "they estimate equally many parameters")
    if pair is not None and nesting.params is not None:
        params = {name: np.array([value], float) for name, value in nesting.params.items()}
        there = pair.full.value(params, np.array([pair.full_target]))[0]
        if abs(there - simple.loglik) > slack:
            raise not_nested(
                simple, full, "they are to different data, or `special_cases` is mistaken"
            )
    if 2 * (simple.loglik - full.loglik) > slack:
        raise not_nested(simple, full, "it has the higher likelihood")
    return nesting


def _too_few(simple: Fit, full: Fit, edges: int) -> str:
    """Why the large-sample law is not yet close, if it is not. The bounds come from simulation."""
    if simple.distribution is None or full.distribution is None:
        return ""
    # A row of several variables holds a value of each, and a row of counts one for each event.
    values = full.n * getattr(full.distribution, "dimension", 1)
    if full.distribution.discrete:
        values = max(values, full.n * np.sum(simple.distribution.mean))
    seen = values - full.data.left_censored - full.data.right_censored
    if values < 4 * full.n_params * min(full.n_params, 3) or seen < 5 * full.n_params:
        return "so few observed values"
    if edges and full.n - full.data.censored < _LEAST_FOR_AN_EDGE * (
        1 if full.distribution.discrete else 10
    ):
        return "an edge of the family"
    return ""


def _by_chi_square(statistic: float, df: float, edges: int) -> TestResult:
    """Wilks (1938), or on an edge Self and Liang (1987)."""
    p_value = float(special.chdtrc(df, statistic))
    if not edges:
        return TestResult(statistic, p_value, "chi_square")
    if statistic > 1e-9:
        p_value = (p_value + (float(special.chdtrc(df - 1, statistic)) if df > 1 else 0)) / 2
    return TestResult(statistic, p_value, "chi_bar_square")


@dataclass(frozen=True, eq=False)
class _Pair:
    """Two nested models with their rows at hand, which can be fitted to other rows."""

    simple: SampleObjective
    full: SampleObjective
    refits: tuple[bootstrap.Refit, bootstrap.Refit]
    distribution: Family  # the simple estimate
    data: Columns
    full_target: int
    grouping: Grouping | None = None

    @classmethod
    def of(cls, simple: Fit, full: Fit) -> "_Pair | None":
        first, second = simple.inference, full.inference
        if not (isinstance(first, LikelihoodInference) and isinstance(second, LikelihoodInference)):
            return None
        if simple.distribution is None or full.distribution is None:
            return None
        (inner, refit), (outer, other) = (each.with_data("The test") for each in (first, second))
        if inner.sample.blocks is None:
            return None
        data = inner.sample.rows_of(first.batch_index)
        return cls(inner, outer, (refit, other), first.distribution, data, second.batch_index)

    def statistics(self, data: Columns, count: int) -> Floats:
        """Of samples that lie end to end. NaN where either model has no estimate."""
        logliks = []
        for objective, refit in zip((self.simple, self.full), self.refits, strict=True):
            support = objective.sample.support
            if self.grouping is None:
                sample = Sample.of_replicates(data, count, support)
            else:
                sample = self.grouping.sample(data, count)
            found = refit(replace(objective, sample=sample))
            loglik = np.where(found.converged, found.value, np.nan)
            loglik[list(sample.counts.faults)] = np.nan
            logliks.append(loglik)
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
        rounding = rounding_of(self.data, self.distribution)
        if rounding is None or not is_coarse(rounding, self.data, self.distribution):
            return self
        start, end = self.distribution.cdf(
            np.array(widest_truncation(self.data) or (-np.inf, np.inf))
        )
        levels = start + (end - start) * (np.arange(_QUANTILES) + 0.5) / _QUANTILES
        x = rounding.nearest(self.distribution.quantile(levels))
        possible = self.simple.sample.support.contains(x)
        x, counts = np.unique(x.clip(x[possible].min(), x[possible].max()), return_counts=True)
        truncation = widest_truncation(self.data)
        truncation = truncation and (
            np.minimum(truncation[0], x[0]),
            np.maximum(truncation[1], x[-1]),
        )
        expected = Columns(x, None, counts.astype(float) * (n / _QUANTILES), truncation)
        if self.statistics(expected, 1)[0] <= _MOST_BIAS:
            return self
        grouping = Grouping.of(self.data, rounding, self.simple, self.distribution, self.refits[0])
        return replace(
            self, distribution=grouping.distribution, data=grouping.data, grouping=grouping
        )

    def p_value(self, statistic: float, replicates: int, seed: int) -> float:
        """By a parametric bootstrap."""
        size = simulated_size(self.data)
        imitate = parametric_bootstrap_sampler(
            self.data, self.distribution, self.simple.sample.support
        )

        def simulated(rng: np.random.Generator, count: int) -> Floats:
            return self.statistics(imitate(rng, count, size), count)

        null = np.concatenate(bootstrap.in_batches(simulated, replicates, 6 * size, seed))
        # The real data had both estimates, so they are compared with samples that have them too.
        null = null[~np.isnan(null)]
        if len(null) < replicates / 5:
            bootstrap.check_enough(len(null), replicates)
        # A refit may try fewer starts than the fit did, and the real rows must have no advantage.
        statistic = float(np.fmin(statistic, self.observed()))
        return monte_carlo_p_value(statistic, null) if statistic > 1e-9 else 1.0
