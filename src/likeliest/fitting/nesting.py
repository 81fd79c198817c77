"""Whether one fit is a special case of another, and where it lies within it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from likeliest.distributions.domains import REAL
from likeliest.distributions.family import Family, Params
from likeliest.distributions.mixture import Mixture
from likeliest.distributions.mixture_family import mixture_name
from likeliest.distributions.multivariate import Multivariate
from likeliest.fitting.result import Fit
from likeliest.fitting.sample.description import PER_ROW


@dataclass(frozen=True)
class Nesting:
    """What is known of the simple fit as a distribution of the full family."""

    params: Params | None = None  # in the full family's terms
    edges: int = 0  # how many of the tested values lie where the family turns into another
    irregular: str = ""  # why no chi-square law holds at any n


def nesting_of(simple: Fit, full: Fit) -> Nesting:
    """It raises ValueError unless `simple`, which has fewer parameters, is a case of `full`."""
    if simple.distribution is None or full.distribution is None:
        return Nesting()  # a likelihood of the user's own is taken on trust
    inner, outer = _components(simple), _components(full)
    parametric = all(issubclass(part, Family | Multivariate) for part in inner + outer)
    if not parametric:
        raise not_nested(simple, full, "only parametric families contain one another")
    mixed = any(isinstance(fit.distribution, Mixture) for fit in (simple, full))
    if not mixed and inner != outer:
        return _special_case(simple, full, inner[0], outer[0])
    if Counter(inner) - Counter(outer):
        raise not_nested(simple, full, "it has components that the other lacks")
    if not _covariance_allows(simple, full):
        raise not_nested(simple, full, "neither form of covariance contains the other")
    if len(inner) < len(outer):
        _check_fixed_components(simple, full)
        return Nesting(irregular="a mixture's number of components")
    return _nesting_with(simple, full, None if mixed else simple.distribution.params, simple.fixed)


def not_nested(simple: Fit, full: Fit, cause: str) -> ValueError:
    """The error for two fits that only a criterion can compare."""
    return ValueError(
        f"This {simple.family} fit is not a regular special case of this {full.family} fit: "
        f"{cause}. Compare them by AIC."
    )


def hidden_thresholds(simple: Fit, full: Fit) -> Params:
    """The full fit's thresholds that the simple fit's lower truncation stands in for.

    Nothing shows where a distribution starts below its truncation. So an exponential truncated at
    10 is a generalized Pareto that starts at 10.
    """
    limit = simple.data.truncation[0]
    if limit is None or not isinstance(full.distribution, Family):
        return {}
    shared = limit == full.data.truncation[0]
    return {
        name: value
        for name, value in full.fixed.items()
        if full.distribution.parameters()[name].threshold
        and (limit == value or (shared and (limit == PER_ROW or value < limit)))
    }


def _components(fit: Fit) -> list[type[Any]]:
    mixed = isinstance(fit.distribution, Mixture)
    return list(map(type, fit.distribution.components if mixed else [fit.distribution]))


def _special_case(simple: Fit, full: Fit, inner: type[Any], outer: type[Any]) -> Nesting:
    # A subclass may have another density, so it does not inherit what its parent contains.
    declared = vars(outer).get("special_cases", {})
    if inner in declared:
        estimate = simple.distribution.params
        # What the simple fit estimates is passed as NaN, so only what it holds comes out known.
        known = {name: simple.fixed.get(name, np.float64(np.nan)) for name in estimate}
        with np.errstate(all="ignore"):
            params, known = dict(declared[inner](**estimate)), dict(declared[inner](**known))
        held = {name: value for name, value in known.items() if not np.isnan(value).any()}
        hidden = hidden_thresholds(simple, full)
        return _nesting_with(simple, full, params | hidden, held | hidden)
    for limit in outer._limits(full.fixed) if issubclass(outer, Family) else ():
        if limit.via is inner and limit.approach and simple.fixed.keys() == limit.fixed.keys():
            params = limit.back(simple.distribution.params)
            return Nesting(params, 1, "an end of the support" if simple.irregular else "")
    inner_is_ours, outer_is_ours = (
        each.__module__.startswith("likeliest.") for each in (inner, outer)
    )
    undeclared = not inner_is_ours if outer_is_ours else not declared
    if not undeclared or inner.discrete != outer.discrete:
        raise not_nested(simple, full, f"{outer.name} does not contain {inner.name}")
    return Nesting()  # a user's family that declares nothing is taken on trust


def _covariance_allows(simple: Fit, full: Fit) -> bool:
    inner, outer = _components(simple), _components(full)

    def has(fit: Fit, parts: list[type[Any]], form: str) -> bool:
        return fit.family == mixture_name(parts, form)

    if not isinstance(full.distribution, Mixture) or has(full, outer, "full"):
        return True
    if has(full, outer, "shared"):
        return len(inner) == 1 or has(simple, inner, "shared")
    one_variable = issubclass(inner[0], Family)
    both_diagonal = has(full, outer, "diagonal") and has(simple, inner, "diagonal")
    return one_variable or both_diagonal or has(simple, inner, "spherical")


def _check_fixed_components(simple: Fit, full: Fit) -> None:
    """Each component of the simple fit needs one in the full fit that holds nothing more."""

    def held_by(fit: Fit) -> list[Params]:
        parts = getattr(fit.distribution, "components", [fit.distribution])
        return [
            {
                name: value
                for name, value in part.params.items()
                if name in fit.fixed or f"{name}{k + 1}" in fit.fixed
            }
            for k, part in enumerate(parts)
        ]

    spare = list(zip(_components(full), held_by(full), strict=True))
    for family, held in zip(_components(simple), held_by(simple), strict=True):
        able = (
            i for i, (other, its) in enumerate(spare) if other is family and not _unmet(its, held)
        )
        if (place := next(able, None)) is None:
            raise not_nested(simple, full, "their components hold different fixed values")
        del spare[place]


def _unmet(required: Mapping[str, Any], held: Mapping[str, Any]) -> list[str]:
    return [
        name
        for name, value in required.items()
        if name not in held or not np.allclose(value, held[name], rtol=1e-12, atol=0)
    ]


def _nesting_with(simple: Fit, full: Fit, params: Params | None, held: Params) -> Nesting:
    """The simple fit is the full family with `held` fixed."""
    if unmet := _unmet(full.fixed, held):
        cause = f"the larger fit holds {unmet[0]} at {full.fixed[unmet[0]]}, and this one does not"
        raise not_nested(simple, full, cause)
    tested = {name: value for name, value in held.items() if name not in full.fixed}
    if tested.keys() & set(full.irregular):
        return Nesting(params, irregular="an end of the support")
    edges = 0
    for name, value in tested.items():
        # A mixture's weights, and what its components share, have no number and no edge.
        numbered = name in full.params and name[-1].isdigit()
        unnumbered = isinstance(full.distribution, Mixture) and not numbered
        domain = REAL if unnumbered else full.distribution._parameter_domain(name)
        if np.any(np.equal(value, domain.low) | np.equal(value, domain.high)):
            is_family = isinstance(full.distribution, Family)
            limit = is_family and full.distribution.parameters()[name].limit
            if not (np.isinf(value).all() or limit):
                # Another parameter may have no effect there, as a direction has none at kappa 0.
                return Nesting(params, irregular=f"{name} on the edge of its range")
            edges += 1
    if edges > 1:
        return Nesting(params, irregular="several parameters on the edges of their ranges")
    return Nesting(params, edges)
