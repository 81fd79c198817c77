"""The list of families. Fits, rankings, commands and model files all find them here."""

import importlib
from typing import Any

from likeliest.distributions.base import Distribution
from likeliest.errors import unknown

# Each is the class of this name in the module of its own name, imported when first asked for.
FAMILIES = {
    "normal": "Normal",
    "lognormal": "LogNormal",
    "exponential": "Exponential",
    "rayleigh": "Rayleigh",
    "gamma": "Gamma",
    "inverse_gamma": "InverseGamma",
    "weibull": "Weibull",
    "loglogistic": "LogLogistic",
    "beta": "Beta",
    "logistic": "Logistic",
    "cauchy": "Cauchy",
    "laplace": "Laplace",
    "gumbel": "Gumbel",
    "student_t": "StudentT",
    "inverse_gaussian": "InverseGaussian",
    "gev": "GEV",
    "generalized_pareto": "GeneralizedPareto",
    "pareto": "Pareto",
    "uniform": "Uniform",
    "von_mises": "VonMises",
    "bernoulli": "Bernoulli",
    "binomial": "Binomial",
    "poisson": "Poisson",
    "geometric": "Geometric",
    "negative_binomial": "NegativeBinomial",
    "zero_inflated_poisson": "ZeroInflatedPoisson",
    "categorical": "Categorical",
    "multinomial": "Multinomial",
    "dirichlet": "Dirichlet",
    "multivariate_normal": "MultivariateNormal",
    "multivariate_t": "MultivariateT",
}


def family_named(family: Any, others: tuple[str, ...] = ()) -> Any:
    """The class of a family that is given by its class or its name. `others` only add to a hint."""
    if isinstance(family, type) and issubclass(family, Distribution):
        return family
    if isinstance(family, Distribution):
        raise ValueError(
            f"Give the family as {family.name!r} or as its class, not as {family!r}. To hold "
            "parameters use fixed=, and to start from them use start=."
        )
    name = str(family).strip().lower().replace("-", "_").replace(" ", "_")
    if name not in FAMILIES:
        raise unknown("family", family, [*FAMILIES, *others])
    return getattr(importlib.import_module(f"{__package__}.{name}"), FAMILIES[name])
