"""Families in which x, or log x, is a standard variable z that is shifted and stretched."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from likeliest._numerics.arrays import Floats, Real
from likeliest._numerics.caching import cached
from likeliest._numerics.jets import Jet, chain, value_of
from likeliest._numerics.rows import Rows
from likeliest.distributions.domains import POSITIVE
from likeliest.distributions.family import Family, Params

# Numbers for our own variables, apart from those of the parameters, which start at 0.
_Z, _STRETCH = -1, -2


class LocationScale(Family):
    """A family gives the law of z. The derivatives by location and scale are shared."""

    takes_jets = True

    @abstractmethod
    def _standard_density(self, z: Real) -> Real:
        """The log density of z."""

    @abstractmethod
    def _standard_tail(self, z: Real, upper: bool) -> Real:
        """A log tail of z."""

    @abstractmethod
    def _standard_quantile(self, p: Real) -> Real:
        """The quantile of z."""

    def _loc_scale(self) -> tuple[Real, Real]:
        """The shift and the stretch."""
        return vars(self)["loc"], vars(self)["scale"]

    def _standardize(self, x: Real) -> Real:
        """z, from x."""
        shift, stretch = self._loc_scale()
        return (x - shift) / stretch

    def _unstandardize(self, z: Real) -> Real:
        """x, from z."""
        shift, stretch = self._loc_scale()
        return shift + stretch * z

    def log_density(self, x: Real) -> Real:
        return self._standard_density(self._standardize(x)) - np.log(self._loc_scale()[1])

    def log_tail(self, x: Real, upper: bool) -> Real:
        return self._standard_tail(self._standardize(x), upper)

    def inverse_cdf(self, p: Real) -> Real:
        return self._unstandardize(self._standard_quantile(p))

    def _total_log_density(self, rows: Rows) -> Real:
        return self._total_standard_density(rows) - np.log(self._placed[1]) * rows.weight

    def _total_log_tail(self, rows: Rows, upper: bool) -> Real:
        if (
            type(self)._support_bounds is not Family._support_bounds
        ):  # some rows may lie beyond this distribution's support
            return super()._total_log_tail(rows, upper)
        return self._total(rows, lambda at: self._standard_tail(at, upper))

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        return cls._match_quartiles(rows, rows.quantiles(0.25, 0.5, 0.75), {})

    @classmethod
    def _match_quartiles(cls, rows: Rows, quartiles: list[Real], shape: Params) -> Params:
        """The location and scale that give these quartiles. Outliers cannot spoil them."""
        lower, middle, upper = map(cls._unchecked(shape)._standard_quantile, (0.25, 0.5, 0.75))
        scale = (quartiles[2] - quartiles[0]) / (upper - lower)
        if not np.all(scale > 0):
            scale = np.where(scale > 0, scale, rows.mean(np.abs(rows.x - quartiles[1])))
        return shape | {"loc": quartiles[1] - scale * middle, "scale": scale}

    def _feasible_start(self) -> Params:
        return {"scale": 4 * self._loc_scale()[1]}

    def _total_standard_density(self, rows: Rows) -> Real:
        return self._total(rows, self._standard_density)

    @cached
    def _placed(self) -> tuple[Real, Real]:
        return self._loc_scale()

    def _standardized(self, rows: Rows) -> Real:
        return self._standardize(rows.x)

    def _total(self, rows: Rows, function: Callable[[Real], Real], times_z: float = 0) -> Real:
        """The sum of function(z) + times_z z. Rows are differentiated by z alone, then summed."""
        shift, stretch = self._placed
        z = self._without_jets._standardized(rows)
        linear = times_z * rows.total(z) if times_z else 0
        if not isinstance(shift, Jet) and not isinstance(stretch, Jet):
            return rows.total(function(z)) + linear
        terms = function(Jet.variable(z, _Z))
        if not isinstance(terms, Jet):
            return rows.total(terms) + linear
        sums, slope = rows.total(terms), terms.first[_Z]
        # Other parameter values turn each z into z * a + b, with a and b the same for all rows.
        inner: dict[int, Any] = {i: Jet.variable(0.0, i) for i in terms.first if i != _Z}
        inner[_STRETCH] = factor = value_of(stretch) / stretch
        inner[_Z] = (shift - value_of(shift)) / -value_of(stretch) * factor
        sums.first[_STRETCH] = rows.total(z, slope) + linear
        sums.first[_Z] = sums.first[_Z] + times_z * rows.weight
        for (i, j), entry in terms.second.items():
            if i == j == _Z:
                scaled = entry * z
                sums.second[_STRETCH, _Z] = rows.total(scaled)
                sums.second[_STRETCH, _STRETCH] = rows.total(scaled, z)
            elif i == _Z:
                sums.second[_STRETCH, j] = rows.total(z, entry)
        return chain(sums.value + linear, inner, sums.first, sums.second)


class LogLocationScale(LocationScale):
    """The same for log x, by default with z = shape log(x / scale)."""

    support = POSITIVE
    _advice = "If zeros lie below a detection limit, give them as censored."

    def _loc_scale(self) -> tuple[Real, Real]:
        return np.log(vars(self)["scale"]), 1 / vars(self)["shape"]

    def _standardize(self, x: Real) -> Real:
        scale = vars(self)["scale"]
        log = np.log(x / value_of(scale))
        if isinstance(scale, Jet):  # apart from x, so that its derivatives are not one for each row
            log = log - np.log(scale / scale.value)
        return log * vars(self)["shape"]

    def _unstandardize(self, z: Real) -> Real:
        return np.exp(super()._unstandardize(z))

    def log_density(self, x: Real) -> Real:
        return super().log_density(x) - np.log(x)

    def _moments_from_logs(self, first: Real, second: Real) -> tuple[Real, Real]:
        """The mean and the variance, from the logs of the first two moments at a scale of 1."""
        mean = np.exp(self._loc_scale()[0] + first)
        return mean, np.where(second < np.inf, mean**2 * np.expm1(second - 2 * first), np.inf)

    @classmethod
    def _match_log_quartiles(cls, rows: Rows, shape: Params) -> Params:
        """The `loc` and `scale` of log x that give its quartiles."""
        logs = Rows(np.log(rows.x), rows.weights)
        return cls._match_quartiles(logs, logs.quantiles(0.25, 0.5, 0.75), shape)

    def _log_density_at_edge(self, x: Real) -> Real:
        shape, scale = vars(self)["shape"], vars(self)["scale"]
        return np.where(shape == 1, -np.log(scale), np.sign(1 - shape) * np.inf)

    def _feasible_start(self) -> Params:
        return {"shape": vars(self)["shape"] / 4}

    def _total_log_density(self, rows: Rows) -> Real:
        return super()._total_log_density(rows) - rows.total_log

    def _standardized(self, rows: Rows) -> Real:
        z = rows.logs * (1 / self._loc_scale()[1])
        first = self._standardize(rows.first)
        return np.add(z, first, out=z) if np.ndim(first) == 0 else z + first


def fit_minima(rows: Rows, y: Floats, stretch: Real | None) -> tuple[Real, Real]:
    """The shift and stretch of a smallest-extreme-value law, nearly exactly.

    Given the stretch, the shift has a closed form, which leaves Newton's method one unknown.
    """
    top = y.max(axis=-1, keepdims=y.ndim > 1)
    y = y - top  # at most 0, so that exp cannot overflow
    if stretch is None:
        unit = -rows.mean(y)
        relative = y / unit  # its mean is -1
        guess = np.sqrt(6 * (rows.mean(relative, relative) - 1)) / np.pi
        for _ in range(3):
            tilt = np.exp(relative / guess)
            tilted, total = tilt * relative, rows.total(tilt)
            mean = rows.total(tilted) / total
            slope = (rows.total(tilted, relative) / total - mean * mean) / (guess * guess)
            guess = guess + (mean + 1 - guess) / (1 + slope)
        stretch = guess * unit
    return top + stretch * np.log(rows.mean(np.exp(y / stretch))), stretch
