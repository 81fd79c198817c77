"""Families with extra probability at one point: zero-inflated counts, and cure models."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.caching import cached
from likeliest._numerics.jets import branch, value_of
from likeliest._numerics.rows import Rows
from likeliest._numerics.tails import from_smaller_tail
from likeliest.distributions.base import Numbers
from likeliest.distributions.counts import CountFamily
from likeliest.distributions.domains import SHARE, Domain
from likeliest.distributions.family import Family, Limit, Params, parameter


class WithAtom(Family):
    """The first parameter is the atom's probability, and the others are those of `_base_family`."""

    _base_family: ClassVar[type[Family]]

    def __init_subclass__(cls) -> None:
        """The attribute `mean` stays the expected value, though the base's be a parameter."""
        super().__init_subclass__()
        if "mean" in cls.parameters():
            cls.mean = property(  # type: ignore[assignment]
                lambda self: self._moment(0), lambda self, value: vars(self).update(mean=value)
            )

    @cached
    def _base(self) -> Family:
        names = self._base_family.parameters()
        return self._base_family._unchecked({name: vars(self)[name] for name in names})

    @property
    def _share(self) -> Real:
        return vars(self)[self._state_keys[0]]

    def _without_atom(self, log_p: Real) -> Real:
        """The log probability of an event that excludes the atom, from the base's."""
        return np.log1p(-self._share) + log_p

    def _with_atom(self, log_p: Real) -> Real:
        """log(share + (1 - share) p), in a form that has derivatives at share = 0."""
        return branch(
            value_of(log_p) > -30,
            lambda: log_p + np.log1p(self._share * np.expm1(-log_p)),
            lambda: np.logaddexp(np.log(self._share), self._without_atom(log_p)),
        )

    def _tail_beside_atom(self, x: Real, upper: bool, atom_is_above: bool) -> Real:
        def tail(side: bool) -> Real:
            log_p = self._base._log_tail_anywhere(x, side)
            return self._with_atom(log_p) if side == atom_is_above else self._without_atom(log_p)

        return from_smaller_tail(tail, upper) if upper == atom_is_above else tail(upper)

    @classmethod
    def _of_base(cls, params: Params) -> Params:
        return {name: at for name, at in params.items() if name != cls._state_keys[0]}


class ZeroInflated(WithAtom, CountFamily):
    """0 with probability `zero_prob`, and otherwise a count of the base, which may be 0 too."""

    takes_jets = True

    def log_density(self, x: Real) -> Real:
        mass = self._base.log_density(x)
        return branch(x == 0, lambda: self._with_atom(mass), lambda: self._without_atom(mass))

    def log_tail(self, x: Real, upper: bool) -> Real:
        return self._tail_beside_atom(x, upper, atom_is_above=False)

    def _rough_quantile(self, p: Real) -> Real:
        return self._base._rough_quantile(np.maximum(p - self._share, 0) / (1 - self._share))

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        return self._base.draw(rng, size) * (rng.random(size) >= self._share)

    def moments(self) -> tuple[Real, Real]:
        mean, variance = self._base.moments()
        return (1 - self._share) * mean, (1 - self._share) * (variance + self._share * mean**2)

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        # A few steps of EM, from half of the zeros being extra.
        zero = (rows.x == 0).astype(float)
        zeros = rows.mean(zero)
        share = fixed.get("zero_prob", zeros / 2)
        for _ in range(3):
            extra = np.fmin(share / zeros, 0.999)
            weights = (1 - extra * zero) * (1 if rows.weights is None else rows.weights)
            found = cls._base_family.start(Rows(rows.x, weights), cls._of_base(fixed))
            own = np.exp(cls._base_family._unchecked(found).log_density(np.float64(0)))
            share = fixed.get("zero_prob", np.fmax((zeros - own) / (1 - own), 0))
        return {"zero_prob": share} | found

    @classmethod
    def _limits(cls, fixed: Params) -> Sequence[Limit]:
        """The base's limit is always 0, where the share has no effect."""
        share = {"zero_prob": fixed.get("zero_prob", 0.0)}
        limits = cls._base_family._limits(cls._of_base(fixed))
        return [Limit(limit.words, share | dict(limit.fixed)) for limit in limits]


class Cured(WithAtom):
    """Infinity with probability `cured_prob`, and otherwise a lifetime of the base."""

    _failure_hint = "A cured share shows only if units are followed until failures have died away."

    def __post_init__(self) -> None:
        super().__post_init__()
        self._base.__post_init__()

    def __getattr__(self, name: str) -> Real:
        """The base's aliases, and the units of its parameters."""
        if name in self._aliases or name in (it.unit for it in self.parameters().values()):
            return getattr(self._base, name)
        raise AttributeError(name)

    @property
    def _support_bounds(self) -> tuple[Real, Real]:
        low, high = self._base._support_bounds
        return low, np.where(value_of(self._share) > 0, np.inf, high)

    @property
    def _has_tails(self) -> bool:
        return True  # the density alone would miss the atom

    def log_density(self, x: Real) -> Real:
        return self._without_atom(self._base.log_density(x))

    def _log_density_at_edge(self, x: Real) -> Real:
        return self._without_atom(self._base._log_density_at_edge(x))

    def log_tail(self, x: Real, upper: bool) -> Real:
        return self._tail_beside_atom(x, upper, atom_is_above=True)

    def _log_between(self, lower: Real, upper: Real) -> Real:
        return branch(
            upper == np.inf,
            lambda: self._log_tail_anywhere(lower, True),
            lambda: self._without_atom(self._base._log_between(lower, upper)),
        )

    def inverse_cdf(self, p: Real) -> Real:
        level = p / (1 - self._share)
        return np.where(level > 1, np.inf, self._base.quantile(np.minimum(level, 1)))

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        return np.where(rng.random(size) < self._share, np.inf, self._base.draw(rng, size))

    def moments(self) -> tuple[Real, Real]:
        mean, variance = (np.where(self._share > 0, np.inf, it) for it in self._base.moments())
        return mean, variance

    @classmethod
    def _main_parameter(cls) -> str | None:
        return cls._base_family._main_parameter()

    @classmethod
    def _support_given(cls, fixed: Params) -> Domain:
        return cls._base_family._support_given(cls._of_base(fixed))

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        # The base is started from the lowest values, as the highest are those of the cured.
        share = fixed.get("cured_prob", 0.2)
        (last,) = rows.quantiles(float(np.clip(1 - np.mean(share), 0.05, 0.999)))
        weights = (rows.x <= last) * (1.0 if rows.weights is None else rows.weights)
        early = Rows(np.minimum(rows.x, last), weights)
        return {"cured_prob": share} | cls._base_family.start(early, cls._of_base(fixed))

    def _feasible_start(self) -> Params:
        return self._base._feasible_start()

    @classmethod
    def _needs_restart(cls, found: Params) -> Real:
        return True  # a long tail and a cured share often make two peaks

    @classmethod
    def _limits(cls, fixed: Params) -> Sequence[Limit]:
        share = {name: at for name, at in fixed.items() if name == "cured_prob"}
        return [
            limit
            if limit.via is None
            else Limit(
                limit.words,
                share | dict(limit.fixed),
                cured_family(limit.via),
                partial(_keeping_share, limit.back),
                limit.approach,
            )
            for limit in cls._base_family._limits(cls._of_base(fixed))
        ]


@cache
def cured_family(base: type[Family]) -> type[Cured]:
    """The cure model of a family."""
    specs = base.parameters()
    fields = {name: dataclasses.field(metadata={"parameter": spec}) for name, spec in specs.items()}
    shared = ("support", "discrete", "takes_jets", "_advice", "_reported_aliases")
    name = f"cured_{base.name}"
    settings = {
        "__annotations__": dict.fromkeys(["cured_prob", *specs], Numbers),
        "__doc__": f"The {base.name} distribution with a share `cured_prob` that never fails.",
        "__module__": "likeliest.distributions.catalogue",  # where pickle finds it by its name
        "__qualname__": name,
        "cured_prob": parameter(SHARE, limit=base.name),
        "name": name,
        "special_cases": {base: lambda **params: {"cured_prob": 0, **params}},
        "_base_family": base,
        "_aliases": {alias: to for alias, to in base._aliases.items() if alias != "variance"},
        "_other_starts": [{"cured_prob": it} for it in (0.0, 0.5, 0.9)] + list(base._other_starts),
    }
    made = settings | fields | {key: getattr(base, key) for key in shared}
    return type(f"Cured{base.__name__}", (Cured,), made)


def _keeping_share(back: Callable[[Params], Mapping[str, Real]], found: Params) -> Params:
    return {"cured_prob": found["cured_prob"], **back(found)}
