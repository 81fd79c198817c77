"""A mixture of one variable as an ordinary family, with numbered parameters such as `sd2`.

Censoring, truncation, priors, groups and every solver then apply to mixtures unchanged.
"""

import dataclasses
from collections.abc import Sequence
from functools import cache, reduce
from typing import Any, ClassVar, Self

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.caching import cached
from likeliest._numerics.jets import Jet
from likeliest._numerics.rows import Rows
from likeliest.distributions.domains import FRACTION, Domain
from likeliest.distributions.family import Family, Limit, Parameter, Params
from likeliest.distributions.mixture import Mixture


class MixtureFamily(Family):
    """The weights are held as shares: component k takes `share{k}` of what those before left."""

    parts: ClassVar[tuple[type[Family], ...]]
    shared: ClassVar[tuple[str, ...]]  # parameters that all components have in common

    @classmethod
    def numbered(cls, name: str, k: int) -> str:
        """The name here of a parameter of component k, counted from 0."""
        return name if name in cls.shared else f"{name}{k + 1}"

    @classmethod
    def own(cls, params: Params, k: int) -> Params:
        """Those of some numbered parameters that belong to component k, by their own names."""
        names = {name: cls.numbered(name, k) for name in cls.parts[k].parameters()}
        return {name: params[full] for name, full in names.items() if full in params}

    @classmethod
    def join(cls, components: Sequence[Params], weights: Sequence[Real]) -> Params:
        """Numbered parameters, from those of the components and their weights."""
        params = {
            cls.numbered(name, k): value
            for k, own in enumerate(components)
            for name, value in own.items()
        }
        shares = {f"share{k + 1}": weights[k] / sum(weights[k:]) for k in range(len(weights) - 1)}
        return shares | params

    @cached
    def mixture(self) -> Mixture:
        """The same distribution, by components."""
        left, weights = np.float64(1), []
        for k in range(len(self.parts) - 1):
            weights.append(left * vars(self)[f"share{k + 1}"])
            left = left * (1 - vars(self)[f"share{k + 1}"])
        return Mixture._unchecked({"components": self._components, "weights": [*weights, left]})

    @cached
    def _components(self) -> list[Family]:
        return [part._unchecked(self.own(vars(self), k)) for k, part in enumerate(self.parts)]

    def __getattr__(self, name: str) -> Real:
        """`weight2`, and aliases such as `variance2`."""
        stem = name.rstrip("0123456789")
        if name in self._aliases or (stem == "weight" and stem != name):
            k = int(name[len(stem) :] or 1) - 1
            if stem == "weight":
                return self.mixture.weights[k]
            return self.mixture.components[k]._parameter(stem)
        raise AttributeError(name)

    def _public_params(self) -> Params:
        params = {}
        for k, part in enumerate(self.mixture.components):
            params[f"weight{k + 1}"] = self.mixture.weights[k]
            params |= {
                self.numbered(name, k): value for name, value in part._public_params().items()
            }
        return params

    @classmethod
    def _from_public_params(cls, params: Params) -> Self:
        places = range(len(cls.parts))
        weights = [params[f"weight{k + 1}"] for k in places]
        return cls._unchecked(cls.join([cls.own(params, k) for k in places], weights))

    def _parameter_domain(self, name: str) -> Domain:
        return FRACTION if name.startswith("weight") else super()._parameter_domain(name)

    def _public_distribution(self) -> Mixture:
        return Mixture(self.mixture.components, self.mixture.weights)

    @property
    def _support_bounds(self) -> tuple[Real, Real]:
        return self.mixture._support_bounds

    @property
    def _needs_tables(self) -> bool:
        return self.mixture._needs_tables

    def log_density(self, x: Real) -> Real:
        return self.mixture.log_density(x)

    def log_tail(self, x: Real, upper: bool) -> Real:
        return self.mixture.log_tail(x, upper)

    def _rough_quantile(self, p: Real) -> Real:
        return self.mixture._rough_quantile(p)

    def moments(self) -> tuple[Real, Real]:
        return self.mixture.moments()

    def _mean_above(self, x: Real) -> Real:
        return self.mixture._mean_above(x)

    def _total_log_density(self, rows: Rows) -> Real:
        if any(isinstance(each, Jet) for each in self.params.values()):
            return super()._total_log_density(rows)
        # Several times as fast as `np.logaddexp`, which uses no vector instructions.
        logs = self.mixture._weighted([it._log_density_anywhere(rows.x) for it in self._components])
        top = reduce(np.maximum, logs)
        total = sum(np.exp(np.fmax(each - top, -70)) for each in logs)
        return rows.total(top + np.log(total))

    @classmethod
    def _support_given(cls, fixed: Params) -> Domain:
        supports = [part._support_given(cls.own(fixed, k)) for k, part in enumerate(cls.parts)]
        lowest = min(supports, key=lambda each: (each.low, not each.closed[0]))
        highest = max(supports, key=lambda each: (each.high, each.closed[1]))
        return Domain(lowest.low, highest.high, (lowest.closed[0], highest.closed[1]), cls.discrete)

    @classmethod
    def _objects_to(cls, rows: Rows, stated: Params) -> Real:
        each = [part._objects_to(rows, cls.own(stated, k)) for k, part in enumerate(cls.parts)]
        return reduce(np.logical_and, each)

    @classmethod
    def _limits(cls, fixed: Params) -> Sequence[Limit]:
        limits = []
        for k, part in enumerate(cls.parts):
            for limit in part._limits(cls.own(fixed, k)):
                if limit.via is None:
                    held = {cls.numbered(name, k): at for name, at in limit.fixed.items()}
                    limits.append(Limit(f"component {k + 1}: {limit.words}", held))
        return limits


@cache
def mixture_family(
    parts: tuple[type[Family], ...], shared: tuple[str, ...] = ()
) -> type[MixtureFamily]:
    """The family of mixtures of these components."""

    def numbered(name: str | None, k: int) -> Any:
        return name if name is None or name in shared else f"{name}{k + 1}"

    specs = {f"share{k + 1}": Parameter(FRACTION) for k in range(len(parts) - 1)}
    aliases = {}
    for k, part in enumerate(parts):
        for name, spec in part.parameters().items():
            unit = numbered(spec.unit, k) if spec.unit in part.parameters() else None
            per = numbered(spec.per, k)
            specs[numbered(name, k)] = dataclasses.replace(spec, unit=unit, per=per)
        for alias, (name, convert) in part._aliases.items():
            aliases[alias if name in shared else numbered(alias, k)] = numbered(name, k), convert
    settings = {
        "__annotations__": dict.fromkeys(specs, Real),
        "name": mixture_name(parts, "shared" if shared else "full"),
        "discrete": parts[0].discrete,
        "takes_jets": all(part.takes_jets for part in parts),
        "_objection": parts[0]._objection,
        "_aliases": aliases,
        "parts": parts,
        "shared": shared,
    }
    fields = {name: dataclasses.field(metadata={"parameter": spec}) for name, spec in specs.items()}
    return type("FlatMixture", (MixtureFamily,), settings | fields)


def mixture_name(parts: Sequence[Any], covariance: str) -> str:
    """Such as "mixture of 2 normal (shared)", or "mixture of normal and gamma"."""
    names = [part.name for part in parts]
    listed = f"{len(names)} {names[0]}" if len(set(names)) == 1 else " and ".join(names)
    return f"mixture of {listed}" + ("" if covariance == "full" else f" ({covariance})")
