"""The Wald interval of any quantity of any fit. It needs the results alone, and no data."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Protocol

import numpy as np

from likeliest._numerics.arrays import Floats, Real
from likeliest.distributions.domains import PROBABILITY, REAL, Domain
from likeliest.distributions.family import Family
from likeliest.distributions.mixture import Mixture
from likeliest.distributions.mixture_family import mixture_family
from likeliest.errors import unknown
from likeliest.fitting.inference.interval import Confidence, Interval
from likeliest.fitting.inference.quantity import Quantity
from likeliest.fitting.inference.wald import delta_method_se, function_range, proportions, wald


class Estimate(Protocol):
    """The part of a fit that a Wald interval reads."""

    family: str
    distribution: Any
    params: dict[str, Any]
    fixed: dict[str, Any]
    bounds: Mapping[str, tuple[float, float]]
    n: float

    @property
    def se(self) -> dict[str, Any]: ...
    @property
    def correlation(self) -> Floats | None: ...


def wald_interval(fit: Estimate, of: Quantity, asked: Confidence) -> Interval:
    """The ends have the form of the estimate: a number, an array, or a dict by label."""
    if of.name in fit.se:
        ends = _of_parameter(fit, str(of.name), asked.tail)
    else:
        ends = _of_function(fit, of, asked.tail)
    low, high = (float(end) if isinstance(end, np.floating) else end for end in ends)
    return Interval(low, high, asked.level, "wald")


def quantity_domain(fit: Estimate, of: Quantity) -> Domain:
    """Where a quantity may lie. The ends of a function's domain have the function's shape."""
    family = family_of(fit)
    if of.name is not None:
        return _domain(fit, of.name)
    if of.quantile is not None:
        return REAL if family is None else family._support_given(fit.fixed)
    if fit.correlation is None:
        return REAL
    domains = {name: _domain(fit, name) for name in fit.se}
    return function_range(partial(_value, fit, of), fit.params, fit.se, domains)


def _of_parameter(fit: Estimate, name: str, tail: float) -> tuple[Real, Real]:
    estimate, se, domain = fit.params[name], fit.se[name], _domain(fit, name)
    if isinstance(estimate, dict):
        probs, errors = (np.array(list(each.values())) for each in (estimate, se))
        ends = proportions(probs, errors, fit.n, tail)
        low, high = (dict(zip(estimate, end.tolist(), strict=True)) for end in ends)
        return low, high
    if domain is PROBABILITY and np.ndim(estimate):
        return proportions(estimate, se, fit.n, tail)
    bounds = fit.bounds.get(name, (-np.inf, np.inf))
    low, high = wald(estimate, se, domain, tail)
    return np.clip(low, *bounds), np.clip(high, *bounds)


def _of_function(fit: Estimate, of: Quantity, tail: float) -> tuple[Real, Real]:
    family = family_of(fit)
    aliases = {} if family is None else family._aliases
    if of.name is not None and of.name not in aliases:
        raise unknown("parameter", of.name, [*fit.se, *aliases])
    if fit.correlation is None:
        raise ValueError(f"A {fit.family} fit has intervals for its estimated parameters only.")
    if of.quantile is not None and fit.distribution.discrete:
        raise ValueError(
            "A count's quantile moves in jumps, so it has no Wald interval. Use profile."
        )
    value = partial(_value, fit, of)
    se = delta_method_se(value, fit.params, fit.se, fit.correlation)
    return wald(value(fit.params), se, quantity_domain(fit, of), tail)


def _value(fit: Estimate, of: Quantity, params: dict[str, float]) -> Floats:
    unbounded = -np.inf, np.inf
    inside = {name: np.clip(at, *fit.bounds.get(name, unbounded)) for name, at in params.items()}
    family = family_of(fit)
    return of.of(inside if family is None else family._from_public_params(inside))


def family_of(fit: Estimate) -> type[Family] | None:
    """The family that was fitted, if it is one of one variable."""
    it = fit.distribution
    if isinstance(it, Mixture) and isinstance(it.components[0], Family):
        shared = tuple(name for name in it.components[0].params if name in fit.params)
        return mixture_family(tuple(map(type, it.components)), shared)
    return type(it) if isinstance(it, Family) else None


def _domain(fit: Estimate, name: str) -> Domain:
    family = family_of(fit)
    it = fit.distribution if family is None else family._from_public_params(fit.params)
    return REAL if it is None else it._parameter_domain(name)
