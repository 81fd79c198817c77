"""Pearson's type III family."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy import special

from likeliest._numerics import log_gamma
from likeliest._numerics.arrays import Real
from likeliest._numerics.jets import branch, value_of
from likeliest._numerics.rows import Rows
from likeliest._numerics.special import expm1_over, log1p_over
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import POSITIVE, REAL
from likeliest.distributions.families.gamma import Gamma
from likeliest.distributions.families.normal import Normal
from likeliest.distributions.family import Limit, Params, parameter
from likeliest.distributions.limit_families import ReversedExponential, ShiftedExponential
from likeliest.distributions.location_scale import LocationScale


class Pearson3(LocationScale):
    """Pearson's type III distribution: a gamma that is shifted, and mirrored if skew < 0.

        X = mean + sd (skew G / 2 - 2 / skew),  G ~ Gamma(4 / skew², 1)

    One end of the support is mean - 2 sd / skew. Fitted to the logs of floods, it is the log-
    Pearson III.

    Parameters
    ----------
    mean : float or array_like
        The mean.
    sd : float or array_like
        The standard deviation, above 0.
    skew : float or array_like
        The skewness. At 0 this is the normal. A fit keeps it between -2 and 2, beyond which the
        likelihood is unbounded.

    Examples
    --------
    >>> Pearson3(mean=10, sd=2, skew=1).quantile(0).item()
    6.0
    """

    mean: Numbers = parameter(REAL, unit="sd")
    sd: Numbers = parameter(POSITIVE)
    skew: Numbers = parameter(REAL, floor=-2, ceiling=2)

    special_cases: ClassVar = {
        Gamma: lambda shape, rate: {
            "mean": shape / rate,
            "sd": shape**0.5 / rate,
            "skew": 2 / shape**0.5,
        },
        Normal: lambda mean, sd: {"mean": mean, "sd": sd, "skew": 0},
    }
    _other_starts = ({"skew": -1.0}, {"skew": 0.0}, {"skew": 1.0})
    _ranked_from = np.inf  # from skew 1.41, the usual theory fails

    @property
    def _support_bounds(self) -> tuple[Real, Real]:
        mean, sd, skew = map(value_of, (self.mean, self.sd, self.skew))
        end = mean - 2 * sd / skew
        return np.where(skew > 0, end, -np.inf), np.where(skew < 0, end, np.inf)

    def _loc_scale(self) -> tuple[Real, Real]:
        return self.mean, self.sd

    def _standard_density(self, z: Real) -> Real:
        q = self.skew / 2
        w = log1p_over(z, q)
        density, room = log_gamma.log_density(w, q) - q * w, 1 + value_of(q) * value_of(z)
        at_end = special.xlogy(1 / value_of(q) ** 2 - 1, 0)
        return branch(room > 0, lambda: density, lambda: np.where(room == 0, at_end, -np.inf))

    def _standard_tail(self, z: Real, upper: bool) -> Real:
        return log_gamma.log_tail(log1p_over(z, self.skew / 2), self.skew / 2, upper)

    def _standard_quantile(self, p: Real) -> Real:
        return expm1_over(log_gamma.quantile(p, self.skew / 2), self.skew / 2)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        q = self.skew / 2
        return self._unstandardize(expm1_over(log_gamma.draw(rng, q, size), q))

    def moments(self) -> tuple[Real, Real]:
        return self.mean, self.sd**2

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        # The moments, with enough spread to leave every value inside.
        found = Normal.start(rows, {})
        skew = fixed.get("skew", np.clip(rows.skewness(rows.x), -1.8, 1.8))
        room = 0.505 * skew * (found["mean"] - np.where(skew > 0, rows.low, rows.high))
        return {"mean": found["mean"], "sd": np.maximum(found["sd"], room), "skew": skew}

    def _feasible_start(self) -> Params:
        mean = self.mean - np.sign(self.skew) * self.sd / 8
        return {"mean": mean, "sd": 1.1 * self.sd, "skew": self.skew / 1.1}

    @classmethod
    def _limits(cls, fixed: Params) -> Sequence[Limit]:
        def back(skew: float, found: Params) -> Params:
            mean = found["end"] + found["scale"] * skew / 2
            return {"mean": mean, "sd": np.abs(mean - found["end"]), "skew": skew}

        def inwards(skew: float, u: Real) -> Real:
            return skew * (1 - 2 * u)

        sides = (2, "shifted", ShiftedExponential), (-2, "reversed", ReversedExponential)
        return [
            Limit(
                f"skew -> {skew} ({word} exponential)",
                {},
                family,
                partial(back, skew),
                None if fixed else ("skew", partial(inwards, skew)),
            )
            for skew, word, family in sides
            if fixed in ({}, {"skew": skew})
        ]

    @classmethod
    def _needs_restart(cls, found: Params) -> Real:
        return np.abs(found["skew"]) > 1.6
