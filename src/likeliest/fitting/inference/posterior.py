"""The posterior of a fit that is not conjugate, as a distribution that can be the next prior."""

from dataclasses import replace
from typing import Any

import numpy as np

from likeliest._numerics.arrays import Floats, Integers
from likeliest._optimize.problem import Trace
from likeliest._progress import tracked
from likeliest.distributions.domains import Domain
from likeliest.distributions.families.multivariate_normal import MultivariateNormal
from likeliest.distributions.families.normal import Normal
from likeliest.distributions.family import Params
from likeliest.distributions.transformed_normal import TransformedMultivariateNormal
from likeliest.fitting.inference.importance import (
    ImportanceSample,
    allowed_domains,
    importance_sample,
)
from likeliest.fitting.likelihood import conjugate
from likeliest.fitting.likelihood.objective import Objective, SampleObjective
from likeliest.fitting.search.local import Estimates, StandardErrors

NO_MODE = "the posterior has no mode, so the estimate is its mean"

_CLEAR = 6  # standard errors from every bound, where a normal has 1e-9 of its mass beyond one


def posterior_domains(objective: Objective) -> dict[str, Domain]:
    """The free parameters by the names that the prior gives them, with where each may lie."""
    assert objective.prior is not None
    family, own = objective.family, allowed_domains(objective)
    domains = {}
    for name in objective.prior.names:
        stands_for = family._aliases.get(name, (name,))[0]
        if stands_for in own:
            domain = own.pop(stands_for)
            ends = np.array([domain.low, domain.high], dtype=float)
            distribution = family._unchecked(
                dict.fromkeys(family.parameters(), 0.5) | {stands_for: ends}
            )
            domains[name] = Domain(*np.sort(distribution._parameter(name)).tolist())
    return domains | own


def laplace(
    domains: dict[str, Domain], mode: Floats, se: Floats, correlation: Floats
) -> dict[Any, Any] | None:
    """A normal around the mode, or None where that would reach past a bound."""
    low, high = _ends(domains)
    if not np.all((mode - low > _CLEAR * se) & (high - mode > _CLEAR * se)):
        return None
    if len(domains) == 1:
        return dict.fromkeys(domains, Normal(mode[0], se[0]))
    return {tuple(domains): MultivariateNormal(mode, correlation * np.outer(se, se))}


def moment_matched(
    domains: dict[str, Domain], objective: Objective, draws: ImportanceSample
) -> dict[Any, Any]:
    """A normal on the log or logit scales, with the posterior's mean and covariance there."""
    used = draws.weights > 0
    distribution = objective.family._unchecked(
        {name: at[used] for name, at in draws.params.items()}
    )
    links = np.array(
        [domain.link(distribution._parameter(name)) for name, domain in domains.items()]
    )
    mean = links @ draws.weights[used]
    cov = np.atleast_2d(np.cov(links, aweights=draws.weights[used], ddof=0))
    joint = TransformedMultivariateNormal(MultivariateNormal(mean, cov), *_ends(domains))
    return (
        dict.fromkeys(domains, *joint.marginals) if len(domains) == 1 else {tuple(domains): joint}
    )


def with_posterior_means(objective: SampleObjective, found: Estimates) -> Estimates:
    """Estimates in which a proper posterior that has no mode is given by its mean."""
    prior = objective.prior
    if prior is None or not prior.is_proper(objective.family, objective.free):
        return found
    wanted = ~found.converged & (objective.weight > 0)
    wanted[list(objective.sample.counts.faults)] = False
    if wanted.any() and (exact := _exact_means(objective, found)) is not None:
        found = found.replaced(np.arange(len(wanted)), exact, wanted & exact.converged)
    for index in tracked(np.flatnonzero(wanted & ~found.converged).tolist(), "groups"):
        if (mean := _posterior_mean(objective, index, found)) is not None:
            found = found.replaced(np.array([index]), mean, mean.converged)
    return found


def _exact_means(objective: SampleObjective, found: Estimates) -> Estimates | None:
    """Those of all groups, if one parameter has a conjugate prior."""
    exact = conjugate.posterior(objective)
    if exact is None or exact[0] not in found.params:
        return None
    (key, density), zeros = exact, np.zeros(len(found.value))
    means = {name: (objective.fixed | {key: density.mean})[name] + zeros for name in found.params}
    errors, place = StandardErrors.unknown(len(zeros), len(means)), list(means).index(key)
    errors.se[:, place], errors.correlation[:, place, place] = np.sqrt(density.variance), 1
    return _at_means(objective, np.arange(len(zeros)), means, errors)


def _posterior_mean(objective: SampleObjective, index: int, found: Estimates) -> Estimates | None:
    assert objective.prior is not None
    names, family = list(found.params), objective.family
    start = {name: family.parameters()[name].domain.middle for name in objective.free}
    start |= objective.prior.medians(family) | objective.fixed
    unknown = StandardErrors.unknown(1, len(names))
    params = {name: np.array([start[name]]) for name in names}
    guess = replace(found.pick([index]), params=params, find_errors=lambda: unknown)
    draws = importance_sample(objective, index, guess)
    if draws is None:
        return None
    used = draws.weights > 0
    values, weights = np.array([draws.params[name][used] for name in names]), draws.weights[used]
    cov = np.atleast_2d(np.cov(values, aweights=weights, ddof=0))
    se = np.where(np.isin(names, objective.free), np.sqrt(cov.diagonal()), np.nan)
    means = dict(zip(names, values @ weights, strict=True)) | objective.fixed
    if (exact := conjugate.posterior_of(objective, index)) is not None:
        ((key, density),) = exact.densities.items()
        means |= family._resolve_aliases({key: density.mean})
    params = {name: np.array([means[name]]) for name in names}
    errors = StandardErrors(se[None], (cov / np.outer(se, se))[None])
    return _at_means(objective, np.array([index]), params, errors)


def _at_means(
    objective: Objective, batch_indices: Integers, means: Params, errors: StandardErrors
) -> Estimates:
    value = objective.value(means, batch_indices)
    boundary, trace = np.full(len(value), NO_MODE, object), Trace("posterior mean", value[:1])
    return Estimates(means, value, np.isfinite(value), boundary, trace, lambda: errors)


def _ends(domains: dict[str, Domain]) -> tuple[Floats, Floats]:
    low, high = np.array([(each.low, each.high) for each in domains.values()], dtype=float).T
    return low, high
