"""`fixed` and `prior` of a fit of several variables, checked against its families."""

from typing import Any

from likeliest._data.matrix import Matrix
from likeliest.distributions.families.dirichlet import Dirichlet
from likeliest.distributions.families.multinomial import Multinomial
from likeliest.distributions.families.multivariate_normal import MultivariateNormal
from likeliest.distributions.normal_inverse_wishart import NormalInverseWishart
from likeliest.errors import unknown
from likeliest.fitting.likelihood.priors import Prior
from likeliest.fitting.multivariate import em
from likeliest.fitting.options import FitOptions


def checked_constraints(
    parts: tuple[Any, ...], covariance: str, options: FitOptions, dimension: int
) -> em.EM:
    """What is held and what has a prior, in the form that EM takes."""
    names = list(dict.fromkeys(name for part in parts for name in part.__annotations__))
    if len(parts) > 1:
        names.append("weights")
    fixed = dict(options.fixed or {})
    for name in fixed:
        if name not in names:
            raise unknown("parameter", name, names)
    roles = getattr(parts[0], "_roles", None)
    allowed = _allowed_priors(roles, names)
    terms = Prior.keyed(options.prior)
    for key, density in terms.items():
        _check_prior(key, density, allowed, len(parts) if key == "weights" else dimension)
    centre = roles[0] if roles else None
    on_weights = terms.pop("weights", None)
    on_centre = terms.pop(centre, None)
    if terms and on_centre:
        raise ValueError(f"{centre} has two priors; give it one.")
    conjugate = next(iter(terms.values()), None)
    return em.EM(covariance, fixed, conjugate, on_centre, on_weights)


def has_closed_form(family: Any, constraints: em.EM, data: Matrix) -> bool:
    """Whether a single M-step reaches the maximum."""
    if family is not MultivariateNormal:
        return family is Multinomial
    if data.counts.has_missing:
        return False
    if constraints.on_centre:
        return "cov" in constraints.fixed
    return not (constraints.conjugate and constraints.fixed)


def _allowed_priors(roles: tuple[str, str] | None, names: list[str]) -> dict[Any, type[Any]]:
    """The kind of prior that each key takes. `roles` names a family's centre and its matrix."""
    allowed: dict[Any, type[Any]] = {}
    if roles:
        allowed[roles] = allowed["mean", "cov"] = NormalInverseWishart
        allowed[roles[0]] = MultivariateNormal
    return allowed | {name: Dirichlet for name in ("probs", "weights") if name in names}


def _check_prior(key: Any, density: Any, allowed: dict[Any, type[Any]], size: int) -> None:
    if key not in allowed or not isinstance(density, allowed[key]) or len(density.mean) != size:
        takes = "; ".join(f"{kind.__name__} on {name}" for name, kind in allowed.items()) or "none"
        raise ValueError(
            f"The prior of {key!r} does not suit this fit and its size. It takes: {takes}."
        )
    if isinstance(density, Dirichlet) and density.values.min() < 1:
        raise ValueError("A Dirichlet prior needs concentrations of 1 or more to have a mode.")
