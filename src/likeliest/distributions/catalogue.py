"""The families by name. Fits, rankings, commands and model files all find them here."""

import importlib
import pkgutil
from functools import cache
from typing import Any

from likeliest.distributions import families
from likeliest.distributions.atoms import cured_family
from likeliest.distributions.base import Distribution
from likeliest.distributions.family import Family
from likeliest.errors import unknown

FAMILIES = tuple(module.name for module in pkgutil.iter_modules(families.__path__))


def is_built_in(name: str) -> bool:
    """Whether this is the exact name of one of our families, or of its cure model."""
    return name.removeprefix("cured_") in FAMILIES


def cured(family: str | type[Family]) -> type[Family]:
    """The cure model of a family: sf(x) = cured_prob + (1 - cured_prob) S(x).

    A share `cured_prob` of the units never fail (Berkson and Gage, 1952). Their lifetime is
    infinite, and so are the mean and the quantiles beyond 1 - cured_prob. The model can also be
    given by name, as in "cured_weibull".

    Parameters
    ----------
    family : str or Family subclass
        The lifetimes of the units that do fail, whose survival function is S.

    Returns
    -------
    Family subclass
        To give to `fit` or `compare`. Its parameters are `cured_prob` and those of `family`.

    Examples
    --------
    >>> it = cured("exponential")(cured_prob=0.25, rate=1)
    >>> round(it.sf(1000).item(), 12), it.quantile(0.8).item()
    (0.25, inf)
    """
    base = family_named(family)
    if not issubclass(base, Family) or base._circular or "cured_prob" in base.parameters():
        raise ValueError(f"A cure model needs a family of lifetimes, and {base.name} is not one.")
    return cured_family(base)


def __getattr__(name: str) -> Any:
    """Cure models are made on demand, and pickle looks for them here."""
    if not is_built_in(name):
        raise AttributeError(name)
    return family_named(name)


def family_named(family: Any, others: tuple[str, ...] = ()) -> Any:
    """The class of a family that is given by its class or its name. `others` only add to a hint."""
    if isinstance(family, str):
        name = family.strip().lower().replace("-", "_").replace(" ", "_")
        if name in FAMILIES:
            return _imported(name)
        if is_built_in(name):
            return cured(name.removeprefix("cured_"))
    elif isinstance(family, type) and issubclass(family, Distribution):
        return family
    elif isinstance(family, Distribution):
        raise ValueError(
            f"Give the family as {family.name!r} or as its class, not as {family!r}. To hold "
            "parameters use fixed=, and to start from them use start=."
        )
    raise unknown("family", family, [*FAMILIES, *others])


@cache
def _imported(name: str) -> Any:
    module = importlib.import_module(f"{families.__name__}.{name}")
    classes = (each for each in vars(module).values() if isinstance(each, type))
    return next(each for each in classes if getattr(each, "name", None) == name)
