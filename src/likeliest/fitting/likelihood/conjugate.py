"""Conjugate pairs, whose posterior is of the prior's own family and known in closed form."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.rows import Rows
from likeliest.distributions.catalogue import family_named
from likeliest.distributions.domains import Domain
from likeliest.distributions.elliptical import Scatter
from likeliest.distributions.families.bernoulli import Bernoulli
from likeliest.distributions.families.beta import Beta
from likeliest.distributions.families.binomial import Binomial
from likeliest.distributions.families.categorical import Categorical
from likeliest.distributions.families.dirichlet import Dirichlet
from likeliest.distributions.families.exponential import Exponential
from likeliest.distributions.families.gamma import Gamma
from likeliest.distributions.families.generalized_pareto import GeneralizedPareto
from likeliest.distributions.families.geometric import Geometric
from likeliest.distributions.families.inverse_gamma import InverseGamma
from likeliest.distributions.families.multinomial import Multinomial
from likeliest.distributions.families.multivariate_normal import MultivariateNormal
from likeliest.distributions.families.negative_binomial import NegativeBinomial
from likeliest.distributions.families.normal import Normal
from likeliest.distributions.families.poisson import Poisson
from likeliest.distributions.families.rayleigh import Rayleigh
from likeliest.distributions.families.student_t import StudentT
from likeliest.distributions.family import Family, Params
from likeliest.distributions.multivariate import Sums
from likeliest.distributions.normal_inverse_gamma import NormalInverseGamma
from likeliest.distributions.normal_inverse_wishart import NormalInverseWishart
from likeliest.distributions.summary import SufficientStatistics
from likeliest.distributions.univariate import Univariate
from likeliest.fitting.likelihood.objective import SampleObjective, block_loglik
from likeliest.fitting.likelihood.priors import Posterior
from likeliest.fitting.sample.blocks import Block, Censoring

# From the prior, the data and the fixed parameters, to the parameters of the posterior.
Update = Callable[[Any, Any, Params], Params]


def _gamma(
    events: Callable[[SufficientStatistics, Params], Real],
    exposure: Callable[[SufficientStatistics], Real],
) -> Update:
    return lambda prior, data, fixed: {
        "shape": prior.shape + data.weight * events(data, fixed),
        "rate": prior.rate + data.weight * exposure(data),
    }


def _successes(prior: Beta, data: SufficientStatistics, fixed: Params) -> Params:
    failures = fixed.get("n", 1) - data.mean
    return {"a": prior.a + data.weight * data.mean, "b": prior.b + data.weight * failures}


def _waits(prior: Beta, data: SufficientStatistics, fixed: Params) -> Params:
    return {"a": prior.a + data.weight, "b": prior.b + data.weight * data.mean}


def _normal_mean(prior: Normal, data: SufficientStatistics, fixed: Params) -> Params:
    worth = (fixed["sd"] / prior.sd) ** 2  # the prior, counted in observations
    mean = data.mean + (prior.mean - data.mean) * (worth / (worth + data.weight))
    return {"mean": mean, "sd": fixed["sd"] / np.sqrt(worth + data.weight)}


def _normal_variance(prior: InverseGamma, data: SufficientStatistics, fixed: Params) -> Params:
    squares = data.weight * Normal.estimate(data, fixed)["sd"] ** 2
    return {"shape": prior.shape + data.weight / 2, "scale": prior.scale + squares / 2}


def _normal_both(prior: NormalInverseGamma, data: SufficientStatistics, fixed: Params) -> Params:
    own = Normal.estimate(data, {})
    count = prior.count + data.weight
    miss = prior.mean - own["mean"]
    squares = data.weight * (own["sd"] ** 2 + miss**2 * prior.count / count)
    mean = own["mean"] + miss * (prior.count / count)
    shape = prior.shape + data.weight / 2
    return {"mean": mean, "count": count, "shape": shape, "scale": prior.scale + squares / 2}


def _counts(prior: Dirichlet, data: Sums, fixed: Params) -> Params:
    return {"concentration": prior.values + data.total}


def _normal_means(prior: MultivariateNormal, data: Scatter, fixed: Params) -> Params:
    precision = MultivariateNormal(prior.mean, fixed["cov"])._mahalanobis.precision
    from_data = precision * data.moments.weight[0]
    cov = np.linalg.inv(from_data + prior._mahalanobis.precision)
    mean = prior.mean + cov @ from_data @ (data.moments.mean - prior.mean)
    return {"mean": mean, "cov": (cov + cov.T) / 2}


_PAIRS: dict[tuple[type, Any, type], Update] = {
    (Poisson, "rate", Gamma): _gamma(lambda data, _: data.mean, lambda _: 1),
    (Exponential, "rate", Gamma): _gamma(lambda *_: 1, lambda data: data.mean),
    (Gamma, "rate", Gamma): _gamma(lambda _, fixed: fixed["shape"], lambda data: data.mean),
    (Rayleigh, "theta", Gamma): _gamma(
        lambda *_: 1, lambda data: data.high**2 * data.statistics[0]
    ),
    (Bernoulli, "p", Beta): _successes,
    (Binomial, "p", Beta): _successes,
    (Geometric, "p", Beta): _waits,
    (Normal, "mean", Normal): _normal_mean,
    (Normal, "variance", InverseGamma): _normal_variance,
    (Normal, ("mean", "variance"), NormalInverseGamma): _normal_both,
    (Categorical, "probs", Dirichlet): _counts,
    (Multinomial, "probs", Dirichlet): _counts,
    (MultivariateNormal, "mean", MultivariateNormal): _normal_means,
    (MultivariateNormal, ("mean", "cov"), NormalInverseWishart): (
        lambda prior, data, _: prior._updated(data).params
    ),
}

# Pairs in which a survival probability adds exposure to one parameter of the posterior, so that
# right-censoring and left truncation keep them conjugate. Each has the value of its own parameter
# at which minus the log of that probability is the exposure.
_SURVIVAL: dict[type, tuple[float, str]] = {
    Exponential: (1.0, "rate"),
    Rayleigh: (1.0, "rate"),
    Geometric: (1 - np.exp(-1), "b"),
}

# Pairs in which each row may have its own size: an exposure, or a number of trials. Each gives what
# the total count and the total size add to the two parameters of the prior.
_SIZED: dict[type, Callable[[Real, Real], tuple[Real, Real]]] = {
    Poisson: lambda events, exposure: (events, exposure),
    Binomial: lambda successes, trials: (successes, trials - successes),
}

_MODES: dict[type, Callable[[Any], tuple[Real, ...]]] = {
    Gamma: lambda it: ((it.shape - 1) / it.rate,),
    Beta: lambda it: (np.where((it.a > 1) & (it.b > 1), (it.a - 1) / (it.a + it.b - 2), np.nan),),
    Normal: lambda it: (it.mean,),
    InverseGamma: lambda it: (it.scale / (it.shape + 1),),
    NormalInverseGamma: lambda it: (it.mean, it.scale / (it.shape + 1.5)),
}


def priors_of(family: type) -> dict[Any, type]:
    """The kind of conjugate prior that each parameter, or tuple of them, takes."""
    return {key: kind for (each, key, kind) in _PAIRS if issubclass(family, each)}


def update(family: type, key: Any, prior: Any, data: Any, fixed: Params) -> Any:
    """The posterior after `data`, with array parameters if the summary has them."""
    return prior._unchecked(_PAIRS[family, key, type(prior)](prior, data, fixed))


def posterior(objective: SampleObjective) -> tuple[Any, Any] | None:
    """The prior's key and the exact posterior of all targets, if the pair is conjugate.

    A target whose censoring or truncation breaks the conjugacy has NaN among its parameters.
    """
    if objective not in _known:  # each of many groups asks for it
        _known[objective] = _posterior(objective)
    return _known[objective]


_known = WeakKeyDictionary[SampleObjective, tuple[Any, Any] | None]()


def _posterior(objective: SampleObjective) -> tuple[Any, Any] | None:
    prior, family = objective.prior, objective.row_family
    if prior is None or len(prior.terms) > 1 or len(prior.names) < len(objective.free):
        return None
    ((key, density),) = prior.terms.items()
    if (family, key, type(density)) not in _PAIRS:
        return None
    if family is not objective.family:
        sized = family in _SIZED and objective.sample.counts.plain
        return (key, _after_sized_rows(objective, density)) if sized else None
    if objective.plain:
        return key, update(family, key, density, objective.summary, objective.fixed)
    if family not in _SURVIVAL:
        return None
    at, name = _SURVIVAL[family]
    unit = family._unchecked(family._resolve_aliases({key: np.float64(at)}))

    def exposure(block: Block) -> list[Real] | None:
        if block.kind in (Censoring.EXACT, Censoring.UNINFORMATIVE):
            return None
        return [-block_loglik(unit, block) if block.kind is Censoring.RIGHT else np.nan]

    sample, exact = objective.sample, objective.summary
    after = update(family, key, density, exact, objective.fixed).params
    after = {
        each: np.where(exact.weight > 0, value, density.params[each])
        for each, value in after.items()
    }
    after[name] += sample.total(exposure, 1, np.arange(sample.size))[:, 0]
    return key, density._unchecked(after)


def _after_sized_rows(objective: SampleObjective, prior: Family) -> Family:
    """The posterior after counts whose design has one line, which is each row's size."""

    def totals(block: Block) -> list[Real]:
        assert block.design is not None
        return [block.rows.total(block.rows.x), block.rows.total(block.design[0])]

    sample = objective.sample
    gains = _SIZED[objective.row_family](*sample.total(totals, 2, np.arange(sample.size)).T)
    pairs = zip(prior.params.items(), gains, strict=True)
    return prior._unchecked({name: before + gain for (name, before), gain in pairs})


def mode(objective: SampleObjective) -> Params | None:
    """The MAP estimate of all targets, if the pair is conjugate."""
    exact = posterior(objective)
    if exact is None or objective.prior is None:
        return None
    _, density = exact
    values = _MODES[type(density)](density)
    return objective.family._resolve_aliases(dict(zip(objective.prior.names, values, strict=True)))


def posterior_of(objective: SampleObjective, batch_index: int) -> Posterior | None:
    """One target's exact posterior, with its predictive distribution and the evidence."""
    exact = posterior(objective)
    if exact is None:
        return None
    family, fixed = objective.row_family, objective.fixed
    if family is Binomial and "n" not in fixed:  # each row has its own, so one trial is predicted
        family = Bernoulli
    key, batch = exact
    each = {
        name: np.broadcast_to(value, objective.sample.size)[batch_index]
        for name, value in batch.params.items()
    }
    if np.isnan(list(each.values())).any():
        return None
    after = type(batch)(**each)
    # Bayes's rule gives the evidence from the densities at any one point.
    distribution, log_density = _typical(family, key, after, fixed)
    point = {name: np.array([value]) for name, value in distribution.params.items()}
    evidence = float(objective.value(point, np.array([batch_index]))[0] - log_density)
    return Posterior({key: after}, True, evidence, _predictive(family, key, after, fixed))


def posterior_of_several(
    family: type, key: Any, prior: Any, data: Any, estimate: Params, log_posterior: float
) -> Posterior:
    """The same for vector parameters, given the log of prior times likelihood at an `estimate`."""
    after = type(prior)(**update(family, key, prior, data, estimate).params)
    at = tuple(map(estimate.get, key)) if isinstance(key, tuple) else estimate[key]
    # Unlike `logpdf`, this allows a probability of 0 where the concentration is 1.
    here = after._joint_log_density(*at) if isinstance(after, Dirichlet) else after.logpdf(at)
    predictive = _predictive(family, key, after, estimate)
    return Posterior({key: after}, True, float(log_posterior - here), predictive)


class Predictive(Univariate):
    """The next observation's distribution, for the pairs in which it is not one of our families."""

    family: str
    key: str
    posterior: Any
    fixed: Params

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return bool(family_named(self.family).discrete)

    @property
    def support(self) -> Domain:  # type: ignore[override]
        support: Domain = family_named(self.family)._support_given(self.fixed)
        return support

    def log_density(self, x: Real) -> Real:
        family = family_named(self.family)
        distribution, before = _typical(family, self.key, self.posterior, self.fixed)
        one = family._sufficient_statistics(Rows(np.reshape(x, (-1, 1))))
        after = update(family, self.key, self.posterior, one, self.fixed)
        at = getattr(distribution, self.key)
        return distribution.log_density(x) + before - after.log_density(at).reshape(np.shape(x))

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        family = family_named(self.family)
        drawn = family._resolve_aliases({self.key: self.posterior.draw(rng, size)})
        return family._unchecked(drawn | self.fixed).draw(rng, size)


def _typical(family: type[Family], key: Any, density: Any, fixed: Params) -> tuple[Family, Real]:
    """A member well inside a posterior, and the posterior's log density there."""
    if isinstance(key, tuple):
        point = _MODES[type(density)](density)
        params = family._resolve_aliases(dict(zip(key, point, strict=True)))
        return family._unchecked(params), density.logpdf(point)
    at = density.scale / density.shape if isinstance(density, InverseGamma) else density.mean
    return family._unchecked(family._resolve_aliases({key: at}) | fixed), density.logpdf(at)


def _predictive(family: Any, key: Any, after: Any, fixed: Params) -> Any:
    if isinstance(after, NormalInverseGamma | NormalInverseWishart):
        return after.predictive()
    if isinstance(after, Dirichlet):
        return Categorical(after.mean)
    if family is MultivariateNormal:
        return MultivariateNormal(after.mean, after.cov + fixed["cov"])
    if family is Poisson:
        return NegativeBinomial(mean=after.mean, size=after.shape)
    if family is Exponential:
        return GeneralizedPareto(scale=after.rate / after.shape, shape=1 / after.shape)
    if family is Bernoulli:
        return Bernoulli(after.mean)
    if family is not Normal:
        return Predictive(family.name, key, after, fixed)
    if key == "mean":
        return Normal(after.mean, np.hypot(after.sd, fixed["sd"]))
    return StudentT(2 * after.shape, fixed["mean"], np.sqrt(after.scale / after.shape))
