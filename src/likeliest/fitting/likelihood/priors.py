"""Priors as one more term of the objective: a density on each parameter, or on several at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.differences import STEP
from likeliest._numerics.jets import differenced
from likeliest._stored import Stored
from likeliest.distributions.families.laplace import Laplace
from likeliest.distributions.family import Family, Params
from likeliest.distributions.univariate import Univariate
from likeliest.fitting.likelihood.transform import Bounds


@dataclass(frozen=True, eq=False)
class Prior:
    """Independent densities, each on one parameter or on a tuple of them. The rest are flat."""

    terms: Mapping[Any, Any]

    @staticmethod
    def keyed(given: Any) -> dict[Any, Any]:
        """A user's `prior=` as a dict. A joint prior knows which parameters it covers."""
        if hasattr(given, "_covers"):
            return {given._covers: given}
        if given is not None and not isinstance(given, Mapping):
            raise ValueError("Give the prior as {parameter: distribution}.")
        return dict(given or {})

    @classmethod
    def checked(cls, given: Any, family: type[Family], free: Sequence[str]) -> "Prior | None":
        """A user's `prior=` argument, for a fit of these parameters."""
        given = cls.keyed(given)
        if not given:
            return None
        covered: list[str] = []
        for key, density in given.items():
            _check_density(key, density)
            for name in _names_in(key):
                (parameter,) = family._resolve_aliases({name: 1.0})
                if parameter not in free or parameter in covered:
                    raise ValueError(
                        f"{parameter} is fixed or has two priors; give it one of these."
                    )
                covered.append(parameter)
        return cls(dict(given))

    @property
    def names(self) -> list[str]:
        """The parameters that the densities are stated on."""
        return [name for key in self.terms for name in _names_in(key)]

    def is_proper(self, family: type[Family], free: Sequence[str]) -> bool:
        """Whether none of these parameters is left with a flat prior."""
        named = {family._aliases.get(name, (name,))[0] for name in self.names}
        # A prior on a mixture's weights is one on the shares that stand for them.
        named |= {name.replace("weight", "share") for name in named}
        return named.issuperset(free)

    def log_density(self, distribution: Any) -> Real:
        """The log prior at a distribution's parameters, with no Jacobian term."""
        total = 0.0
        for key, density in self.terms.items():
            if isinstance(key, tuple):
                total = total + density._joint_log_density(
                    *(distribution._parameter(name) for name in key)
                )
            elif density.takes_jets:
                total = total + density._log_density_anywhere(distribution._parameter(key))
            else:
                at = distribution._parameter(key)
                step = STEP * np.ptp(density.quantile([0.25, 0.75]))
                total = total + differenced(density.logpdf, [at], [step], [density._support_bounds])
        return total

    def bounds(self, family: type[Family]) -> Bounds:
        """Where the prior confines a parameter more narrowly than its own domain does."""
        bounds = {}
        for key, density in self._single():
            name, convert = family._aliases.get(key, (key, np.asarray))
            ends = np.array(density._support_bounds, dtype=float)
            # Just inside, so that rounding cannot carry a point on the bound out of the support.
            ends += np.nan_to_num(np.array([4, -4]) * np.spacing(np.abs(ends))) * (ends != 0)
            low, high = np.sort(convert(np.maximum(ends, 0) if name != key else ends))
            domain = family.parameters()[name].domain
            if low >= domain.high or high <= domain.low:
                raise ValueError(f"The prior of {key} allows no value that is {domain}.")
            if low > domain.low or high < domain.high:
                bounds[name] = float(low), float(high)
        return bounds

    def kinks(self, family: type[Family]) -> list[str]:
        """The parameters in which the prior has a corner."""
        return [
            family._aliases.get(key, (key,))[0]
            for key, density in self._single()
            if isinstance(density, Laplace)
        ]

    def medians(self, family: type[Family]) -> Params:
        """The prior medians: a second place to start from, should data and prior disagree."""
        medians = {}
        for key, density in self._single():
            name, convert = family._aliases.get(key, (key, np.asarray))
            median = convert(density.quantile(0.5))
            if family.parameters()[name].domain.contains(median):
                medians[name] = float(median)
        return medians

    def _single(self) -> list[tuple[str, Univariate]]:
        return [(key, density) for key, density in self.terms.items() if isinstance(key, str)]


@dataclass(frozen=True, eq=False)
class Posterior(Stored):
    """What is known of the parameters after the data. `densities` can be the next fit's prior."""

    densities: Any
    exact: bool  # if not, it is a normal, maybe on the log or logit scale
    log_evidence: float | None = None  # of the data; None where a flat prior leaves it undefined
    predictive: Any = None  # the distribution of the next observation, where it is exact

    _state_keys = ("densities", "exact", "log_evidence", "predictive")


def _names_in(key: str | tuple[str, ...]) -> tuple[str, ...]:
    return key if isinstance(key, tuple) else (key,)


def _check_density(key: str | tuple[str, ...], density: Any) -> None:
    if isinstance(key, tuple):
        suits, variables = hasattr(density, "_joint_log_density"), "as many variables"
    else:
        suits, variables = isinstance(density, Univariate), "one variable"
    if not suits:
        raise ValueError(
            f"The prior of {key!r} must be a likeliest distribution of {variables}, "
            f"not {density!r}."
        )
    if density.discrete or density.batch_shape:
        raise ValueError(f"The prior of {key!r} must be one continuous distribution.")
