"""Credible intervals and posterior draws of any quantity."""

import dataclasses
from typing import Any, Protocol

import numpy as np

from likeliest._numerics.arrays import Floats, Real
from likeliest.distributions.families.beta import Beta
from likeliest.distributions.families.dirichlet import Dirichlet
from likeliest.distributions.families.inverse_gamma import InverseGamma
from likeliest.distributions.families.multivariate_normal import MultivariateNormal
from likeliest.distributions.families.normal import Normal
from likeliest.distributions.families.student_t import StudentT
from likeliest.distributions.family import Params
from likeliest.distributions.normal_inverse_gamma import NormalInverseGamma
from likeliest.distributions.normal_inverse_wishart import NormalInverseWishart
from likeliest.distributions.univariate import Univariate
from likeliest.errors import unknown
from likeliest.fitting.inference.base import Inference
from likeliest.fitting.inference.interval import Confidence, Interval
from likeliest.fitting.inference.quantity import Measure, Quantity
from likeliest.fitting.inference.wald_interval import Estimate, family_of

_GRID = 4096  # quantiles of a posterior of one parameter
_DRAWS = 100_000  # of a joint posterior, for a quantity that has no exact one
_DRAWS_ONE_BY_ONE = 4000  # where each needs a distribution of several variables to be built


class BayesianFit(Estimate, Protocol):
    """The part of a fit that its posterior's summaries read."""

    inference: Inference

    @property
    def posterior(self) -> dict[Any, Any]: ...


def credible_interval(fit: BayesianFit, of: Quantity, asked: Confidence) -> Interval:
    """The quantiles of a quantity's posterior that leave `asked.tail` on either side."""
    tails = np.array([asked.tail, 1 - asked.tail])
    if (sampled := fit.inference.importance_sample) is not None:
        used = sampled.weights > 0
        values = _values(fit, of, {name: at[used] for name, at in sampled.params.items()})
        ends = _quantiles(values, sampled.weights[used], tails)
        found = Interval(*_presented(fit, of, ends), asked.level, "importance sampling")
        found.effective_draws = sampled.effective_size
        return found
    ((key, density),) = fit.posterior.items()
    method = "exact" if fit.inference.exact_posterior else "approximate"
    if (marginal := _marginal(key, density, of.name)) is not None:
        ends = np.array([marginal.quantile(tail) for tail in tails])
    elif isinstance(density, Univariate):
        ends = _along_one_parameter(fit, of, key, density, tails)
    else:
        one_by_one = of.function is not None and family_of(fit) is None
        count = _DRAWS_ONE_BY_ONE if one_by_one else _DRAWS
        values = _values(fit, of, _draws(fit, count, np.random.default_rng(0)))
        ends, method = np.quantile(values, tails, axis=0), "simulated"
    return Interval(*_presented(fit, of, ends), asked.level, method)


def posterior_sample(
    fit: BayesianFit, of: Quantity | None, count: int, rng: np.random.Generator
) -> Any:
    """Draws of a quantity, or with none of each estimated parameter."""
    draws = _draws(fit, count, rng)

    def of_quantity(it: Quantity) -> Any:
        values = it.masked(_values(fit, it, draws))
        labeled = fit.params.get(it.name or "")
        return dict(zip(labeled, values.T, strict=True)) if isinstance(labeled, dict) else values

    return of_quantity(of) if of else {name: of_quantity(Quantity(name)) for name in fit.se}


def _draws(fit: BayesianFit, count: int, rng: np.random.Generator) -> Params:
    """Independent draws of the parameters, by the names that the posterior gives them."""
    if (sampled := fit.inference.importance_sample) is not None:
        return sampled.resampled(count, rng)
    ((key, density),) = fit.posterior.items()
    drawn = density.sample(count, rng)
    if not isinstance(key, tuple):
        return {key: drawn}
    return dict(zip(key, drawn if isinstance(drawn, tuple) else drawn.T, strict=True))


def _values(fit: BayesianFit, of: Quantity, draws: Params) -> Floats:
    """The quantity at each draw, along the first axis."""
    count, family = len(next(iter(draws.values()))), family_of(fit)
    if of.name in draws:
        return np.asarray(draws[of.name])
    if family is not None:
        known = [*fit.params, *family._aliases]
        if of.name not in (None, *known):
            raise unknown("parameter", of.name, known)
        held = {name: np.full(count, at) for name, at in fit.fixed.items()}
        measure = Measure(of, family._from_public_params(fit.params), fit.se)
        values = measure.of_each(held | family._resolve_aliases(draws))
        return values.reshape(count, *measure.shape)
    if of.name is not None:
        raise unknown("parameter", of.name, list(draws))

    def distribution(i: int) -> Any:
        params = {name: _like(fit.params[name], at[i]) for name, at in draws.items()}
        return (
            params if fit.distribution is None else dataclasses.replace(fit.distribution, **params)
        )

    return np.array([of.of(distribution(i)) for i in range(count)])


def _marginal(key: Any, density: Any, name: str | None) -> Univariate | None:
    """A parameter's exact posterior, with array parameters if it is a vector."""
    match density:
        case Univariate() if name == key:
            return density
        case Dirichlet() if name == key:
            return Beta(density.values, density.values.sum() - density.values)
        case MultivariateNormal() if name == key:
            return Normal(density.mean, np.sqrt(density.variance))
        case NormalInverseGamma() if name == "variance":
            return InverseGamma(density.shape, density.scale)
        case NormalInverseGamma() if name == "mean":
            spread = density.scale / (density.shape * density.count)
            return StudentT(2 * density.shape, density.mean, np.sqrt(spread))
        case NormalInverseWishart() if name == "mean":
            df = density.df - len(density.mean) + 1
            return StudentT(
                df, density.mean, np.sqrt(density.scale.diagonal() / (df * density.count))
            )
    return None


def _along_one_parameter(
    fit: BayesianFit, of: Quantity, name: str, density: Univariate, tails: Floats
) -> Floats:
    """A monotone function's quantiles are those of the parameter. Others' come from a grid."""
    grid = _values(fit, of, {name: density.quantile((np.arange(_GRID) + 0.5) / _GRID)})
    exact = np.sort(_values(fit, of, {name: density.quantile(tails)}), axis=0)
    steps = np.diff(grid, axis=0)
    turns = (steps > 0).any(axis=0) & (steps < 0).any(axis=0)
    return np.where(turns, np.quantile(grid, tails, axis=0, method="hazen"), exact)


def _quantiles(values: Floats, weights: Floats, levels: Floats) -> Floats:
    # Far points, such as a t with no mean, are always drawn, but may weigh next to nothing.
    undefined = np.isnan(values)
    if (share := np.tensordot(weights, undefined, 1).max()) > levels[0] / 100:
        raise ValueError(
            f"The quantity is undefined in {100 * share:.2g}% of the posterior, as the mean of a "
            "very heavy tail is, so it has no interval. A quantile always has one."
        )
    values = np.where(undefined, np.inf, values)
    return np.asarray(np.quantile(values, levels, axis=0, weights=weights, method="inverted_cdf"))


def _presented(fit: BayesianFit, of: Quantity, ends: Floats) -> tuple[Any, Any]:
    low, high = (_like(fit.params.get(of.name or ""), end) for end in ends)
    return low, high


def _like(estimate: Any, values: Real) -> Any:
    """Values in the form of an estimate: a dict by label, an array or a number."""
    if isinstance(estimate, dict):
        return dict(zip(estimate, values.tolist(), strict=True))
    return values if np.ndim(values) else float(values)
