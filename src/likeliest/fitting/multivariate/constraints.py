"""`fixed` and `prior` of a fit of several variables, checked against its families."""

from typing import Any

from likeliest._data.matrix import Matrix
from likeliest.distributions.elliptical import Elliptical
from likeliest.distributions.families.dirichlet import Dirichlet
from likeliest.distributions.families.multivariate_normal import MultivariateNormal
from likeliest.distributions.normal_inverse_wishart import NormalInverseWishart
from likeliest.errors import unknown
from likeliest.fitting.components import split_prior
from likeliest.fitting.likelihood import conjugate
from likeliest.fitting.multivariate import em
from likeliest.fitting.options import FitOptions


def checked_constraints(
    parts: tuple[Any, ...], covariance: str, options: FitOptions, dimension: int
) -> em.EM:
    """What is held and what has a prior, in the form that EM takes."""
    if len({issubclass(part, Elliptical) for part in parts}) > 1:
        raise ValueError("A normal or a t cannot be mixed with a family of shares or of counts.")
    names = list(dict.fromkeys(name for part in parts for name in part.__annotations__))
    if len(parts) > 1:
        names.append("weights")
    fixed = dict(options.fixed or {})
    for name in fixed:
        if name not in names:
            raise unknown("parameter", name, names)
    terms, on_weights = split_prior(options.prior, len(parts))
    allowed = _allowed_priors(parts[0])
    for key, density in terms.items():
        _check_prior(key, density, allowed, dimension)
    for density in (*terms.values(), on_weights):
        if isinstance(density, Dirichlet) and density.values.min() < 1:
            raise ValueError("A Dirichlet prior needs concentrations of 1 or more to have a mode.")
    center = parts[0]._roles[0] if issubclass(parts[0], Elliptical) else None
    on_center = terms.pop(center, None)
    if terms and on_center:
        raise ValueError(f"{center} has two priors; give it one.")
    return em.EM(covariance, fixed, next(iter(terms.values()), None), on_center, on_weights)


def has_closed_form(family: Any, constraints: em.EM, data: Matrix) -> bool:
    """Whether a single M-step reaches the maximum."""
    if not family._exact_m_step or data.counts.has_missing:
        return False
    if constraints.on_center:
        return family._roles[1] in constraints.fixed
    return not (constraints.conjugate and constraints.fixed)


def _allowed_priors(family: Any) -> dict[Any, type]:
    """The kind of prior that each key takes. Any elliptical family takes those of the normal."""
    if not issubclass(family, Elliptical):
        return conjugate.priors_of(family)
    joint = dict.fromkeys([family._roles, NormalInverseWishart._covers], NormalInverseWishart)
    return {**joint, family._roles[0]: MultivariateNormal}


def _check_prior(key: Any, density: Any, allowed: dict[Any, type[Any]], size: int) -> None:
    if key not in allowed or not isinstance(density, allowed[key]) or len(density.mean) != size:
        takes = "; ".join(f"{kind.__name__} on {name}" for name, kind in allowed.items()) or "none"
        raise ValueError(
            f"The prior of {key!r} does not suit this fit and its size. It takes: {takes}."
        )
