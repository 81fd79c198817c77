"""The families by name. Fits, rankings, commands and model files all find them here."""

import importlib
import pkgutil
from functools import cache
from typing import Any

from likeliest.distributions import families
from likeliest.distributions.base import Distribution
from likeliest.errors import unknown

FAMILIES = tuple(module.name for module in pkgutil.iter_modules(families.__path__))


def family_named(family: Any, others: tuple[str, ...] = ()) -> Any:
    """The class of a family that is given by its class or its name. `others` only add to a hint."""
    if isinstance(family, str):
        name = family.strip().lower().replace("-", "_").replace(" ", "_")
        if name in FAMILIES:
            return _imported(name)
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
