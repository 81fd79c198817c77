"""Student's t family."""

from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Floats, Real
from likeliest._numerics.differences import STEP
from likeliest._numerics.jets import branch, differenced, value_of
from likeliest._numerics.rows import Rows
from likeliest._numerics.special import (
    LOG_2,
    LOG_ROOT_2PI,
    log1p_over,
    log1p_square_over,
    stirling_error,
)
from likeliest._numerics.tails import either_tail, log_beta_tail, moved_tail
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import POSITIVE, REAL, UP_TO_INFINITY
from likeliest.distributions.families.cauchy import Cauchy
from likeliest.distributions.families.normal import Normal
from likeliest.distributions.family import Params, parameter
from likeliest.distributions.location_scale import LocationScale


class StudentT(LocationScale):
    """Student's t distribution: f(x) is proportional to (1 + z² / df)^(-(df + 1) / 2).

    Here z = (x - loc) / scale. It is a normal with heavy tails, whose fit resists outliers. The
    variance is scale² df / (df - 2), and infinite up to df 2.

    Parameters
    ----------
    df : float or array_like
        The degrees of freedom, above 0. At 1 this is the Cauchy, and at infinity the normal.
    loc : float or array_like
        The center, which is the median.
    scale : float or array_like
        The spread, above 0.

    Examples
    --------
    >>> StudentT(df=4, loc=0, scale=1).variance.item()
    2.0
    """

    df: Numbers = parameter(UP_TO_INFINITY, limit="normal")
    loc: Numbers = parameter(REAL, unit="scale")
    scale: Numbers = parameter(POSITIVE)

    _other_starts = ({"df": 0.7}, {"df": 3.0}, {"df": 100.0})
    special_cases: ClassVar = {
        Cauchy: lambda loc, scale: {"df": 1, "loc": loc, "scale": scale},
        Normal: lambda mean, sd: {"df": np.inf, "loc": mean, "scale": sd},
    }

    def _standard_density(self, z: Real) -> Real:
        heaviness = 1 / self.df
        return log_t_density(log1p_square_over(z, heaviness), heaviness, 1.0)

    def _standard_tail(self, z: Real, upper: bool) -> Real:
        heaviness, at = 1 / self.df, value_of(z)
        step = STEP * (value_of(heaviness) + 1 / (10 + at * at))
        at_rest = differenced(lambda h: _tail(at, h, upper), [heaviness], [step], [(0, np.inf)])
        return moved_tail(at_rest, z, self._standard_density, upper)

    def _standard_quantile(self, p: Real) -> Real:
        return special.stdtrit(self.df, p)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        return self._unstandardize(rng.standard_t(np.minimum(self.df, 1e30), size))

    def moments(self) -> tuple[Real, Real]:
        variance = self.scale**2 / np.maximum(1 - 2 / self.df, 0)
        return np.where(self.df > 1, self.loc, np.nan), np.where(self.df > 1, variance, np.nan)

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        low, *quartiles, high = rows.quantiles(0.04, 0.25, 0.5, 0.75, 0.96)
        ratio = np.nan_to_num((high - low) / (quartiles[2] - quartiles[0]), nan=np.inf)
        df = fixed.get("df", 1 / np.interp(ratio, *_tail_ratios()))
        found = cls._match_quartiles(rows, quartiles, {"df": df})
        if not fixed and rows.x.shape[-1] >= 50:
            for _ in range(3):
                found = _scoring_step(rows, **found)
        return found

    @classmethod
    def _needs_restart(cls, found: Params) -> Real:
        return found["df"] < 1

    @classmethod
    def _peaks_at_data(cls, free: Sequence[str]) -> bool:
        return "scale" not in free


def log_t_density(decay: Real, heaviness: Real, dimensions: Real) -> Real:
    """The standard density, from heaviness = 1 / df and log1p_over(distance², heaviness)."""
    power = 0.5 + heaviness * (0.5 * dimensions)

    def direct() -> Real:
        half = 0.5 / heaviness
        log_ratio = special.gammaln(half + dimensions / 2) - special.gammaln(half)
        return log_ratio - dimensions / 2 * np.log(half)

    def near_normal() -> Real:  # the same by Stirling's formula, which holds at heaviness 0
        errors = stirling_error(heaviness / power) - stirling_error(2 * heaviness)
        growth = (power - 0.5 * heaviness) * log1p_over(dimensions, heaviness)
        return growth - dimensions / 2 + errors

    peak = branch(value_of(heaviness) > 0.01, direct, near_normal)
    return decay * -power + (peak - dimensions * LOG_ROOT_2PI)


def _scoring_step(rows: Rows, df: Real, loc: Real, scale: Real) -> Params:
    """A step of Fisher scoring, which costs a tenth of a step of the search."""
    z = (rows.x - loc) / scale
    spread = df + z * z
    pull = z / spread * (df + 1)
    by_scale = rows.mean(pull, z) - 1  # this and the next are scores by the logs
    digammas = special.psi((df + 1) / 2) - special.psi(df / 2) + np.log(df)
    by_df = (df * (digammas - rows.mean(np.log(spread))) + by_scale) / 2
    trigammas = special.zeta(2, df / 2) - special.zeta(2, (df + 1) / 2)
    a, b = 2 * df / (df + 3), -2 * df / ((df + 1) * (df + 3))
    c = df * df * trigammas / 4 + b * (df + 5) / 4
    trusted = 1 / np.maximum(1, np.abs(a * by_df - b * by_scale) / (a * c - b * b))
    size = trusted / (a * c - b * b)
    return {
        "df": df * np.exp((a * by_df - b * by_scale) * size),
        "loc": loc + scale * rows.mean(pull) * (df + 3) / (df + 1),
        "scale": scale * np.exp((c * by_scale - b * by_df) * size),
    }


def _tail(z: Real, heaviness: Real, upper: bool) -> Real:
    def by_beta() -> Real:
        logit = -np.log(heaviness) - 2 * np.log(np.abs(z))
        return log_beta_tail(0.5 / heaviness, 0.5, logit, False) - LOG_2

    known = branch(heaviness == 0, lambda: special.log_ndtr(-np.abs(z)), by_beta)
    return either_tail(known, z > 0, upper)


@cache
def _tail_ratios() -> tuple[Floats, Floats]:
    heaviness = np.geomspace(0.04, 3, 40)
    return special.stdtrit(1 / heaviness, 0.96) / special.stdtrit(1 / heaviness, 0.75), heaviness
