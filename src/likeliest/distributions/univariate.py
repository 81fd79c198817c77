"""Distributions of one number: the functions and quantities that users call."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from likeliest._data.kinds import as_measurements
from likeliest._numerics.arrays import Floats, Real
from likeliest._numerics.caching import cached
from likeliest._numerics.jets import branch, value_of
from likeliest._numerics.runner import BLOCK_CELLS, map_blocks, map_elements, row_blocks
from likeliest._numerics.tails import from_smaller_tail
from likeliest.distributions.base import Distribution, Numbers, frozen
from likeliest.distributions.hooks import UnivariateHooks


class Univariate(UnivariateHooks):
    """A distribution of one number. Its functions broadcast values against parameters."""

    def logpdf(self, x: ArrayLike) -> Floats:
        return self._map(self._log_density_anywhere, x)

    def logcdf(self, x: ArrayLike) -> Floats:
        """The log of the distribution function, log P(X <= x).

        Parameters
        ----------
        x : array_like
            Values.

        Returns
        -------
        float or ndarray
            Exact even where the probability is far below the smallest double.
        """
        return self._map(lambda at: self._log_tail_anywhere(at, False), x)

    def logsf(self, x: ArrayLike) -> Floats:
        """The log of the survival function, log P(X > x).

        Parameters
        ----------
        x : array_like
            Values.

        Returns
        -------
        float or ndarray
            Exact even where the probability is far below the smallest double.
        """
        return self._map(lambda at: self._log_tail_anywhere(at, True), x)

    def cdf(self, x: ArrayLike) -> Floats:
        """The distribution function.

        Parameters
        ----------
        x : array_like
            Values.

        Returns
        -------
        float or ndarray
            P(X <= x).
        """
        return self._map(lambda at: np.exp(self._log_tail_anywhere(at, False)), x)

    def sf(self, x: ArrayLike) -> Floats:
        """The survival function, without the rounding error of 1 - cdf.

        Parameters
        ----------
        x : array_like
            Values.

        Returns
        -------
        float or ndarray
            P(X > x).
        """
        return self._map(lambda at: np.exp(self._log_tail_anywhere(at, True)), x)

    def quantile(self, p: ArrayLike) -> Floats:
        """The inverse of the distribution function.

        Parameters
        ----------
        p : array_like
            Probabilities. 0 and 1 give the ends of the support.

        Returns
        -------
        float or ndarray
            The smallest x with P(X <= x) >= p.
        """
        levels = np.asarray(p, dtype=float)
        outside = (levels < 0) | (levels > 1)
        if np.any(outside):
            raise ValueError(f"A probability lies between 0 and 1, not at {levels[outside][0]:g}.")

        def at(level: Real) -> Real:
            low, high = self._quantile_ends()
            inner = self.inverse_cdf(np.where((level > 0) & (level < 1), level, 0.5))
            inner = np.minimum(np.maximum(inner, low), high)
            above_zero = branch(level == 1, lambda: high, lambda: inner)
            return branch(level == 0, lambda: low, lambda: above_zero)

        return self._map(at, levels)

    @cached
    def median(self) -> Numbers:
        """The quantile at one half."""
        value: Numbers = frozen(self.quantile(0.5))
        return value

    def hazard(self, x: ArrayLike) -> Floats:
        """The rate of failure at x, among the units that have lasted until then.

        Parameters
        ----------
        x : array_like
            Values.

        Returns
        -------
        float or ndarray
            pdf(x) / sf(x), or for counts P(X = x) / P(X >= x). NaN where no unit is left.

        Examples
        --------
        >>> from likeliest import Weibull
        >>> Weibull(shape=2, scale=10).hazard([5, 10]).round(9).tolist()
        [0.1, 0.2]
        """
        return self._map(self._hazard, x)

    def truncated(self, low: ArrayLike | None = None, high: ArrayLike | None = None) -> "Truncated":
        """The distribution of X given that low <= X <= high.

        Values keep their scale: the mean remaining life at some age is `it.truncated(age).mean -
        age`.

        Parameters
        ----------
        low, high : array_like, optional
            The limits, both included. None leaves an end open.

        Returns
        -------
        Truncated
            A distribution with all the usual functions, which can be saved or be a prior.

        Examples
        --------
        >>> from likeliest import Exponential
        >>> round(float(Exponential(rate=0.5).truncated(10).mean), 9)
        12.0
        """
        ends = -np.inf if low is None else low, np.inf if high is None else high
        return Truncated(self, *map(_as_floats, ends))

    def limited_mean(self, x: ArrayLike) -> Floats:
        """The mean of min(X, x): the restricted mean life, or a claim's limited expected value.

        Parameters
        ----------
        x : array_like
            The limits.

        Returns
        -------
        float or ndarray
            E min(X, x).

        Examples
        --------
        >>> from likeliest import Uniform
        >>> round(float(Uniform(low=0, high=10).limited_mean(4)), 9)
        3.2
        """
        return self._map(self._limited_mean, x)

    def tail_mean(self, p: ArrayLike) -> Floats:
        """The mean of the values above a quantile: the tail value at risk, or expected shortfall.

        Parameters
        ----------
        p : array_like
            The probabilities of the quantiles.

        Returns
        -------
        float or ndarray
            E (X | X > quantile(p)). It is infinite if the tail is too heavy for a mean, and is the
            quantile itself if nothing lies above that.

        Examples
        --------
        >>> from likeliest import Pareto
        >>> round(float(Pareto(shape=2, scale=1).tail_mean(0.99)), 8)
        20.0
        """
        quantile = self.quantile(p)
        with np.errstate(all="ignore"):
            has_tail = self._log_tail_anywhere(quantile, True) > -np.inf
            return np.where(has_tail, self._mean_above(quantile), quantile)[()]

    def sample(self, n: int, seed: int | np.random.Generator | None = None) -> NDArray[Any]:
        if not isinstance(n, int | np.integer) or n <= BLOCK_CELLS:
            return super().sample(n, seed)
        # Each block has a stream of its own, so that threads can share the work.
        counts = [part.stop - part.start for part in row_blocks(int(n), cells=BLOCK_CELLS // 2)]
        streams = np.random.default_rng(np.random.default_rng(seed).integers(1 << 62, size=2))
        jobs = list(zip(counts, streams.spawn(len(counts)), strict=True))
        return np.concatenate(map_blocks(lambda job: Distribution.sample(self, *job), jobs))

    def _map(self, function: Callable[[Real], Real], x: ArrayLike) -> Floats:
        values = _as_floats(x)

        def missing_stays_missing(at: Real) -> Real:
            return branch(np.isnan(at), lambda: at, lambda: function(at))

        with np.errstate(all="ignore"):
            if shape := self.batch_shape:
                values = np.broadcast_to(values, np.broadcast_shapes(values.shape, shape))
                result: Floats = missing_stays_missing(values) + np.zeros(values.shape)
            else:
                result = map_elements(missing_stays_missing, values)
        return result

    def _mean_above(self, x: Real) -> Real:
        """E (X | X > x), where for counts x is whole."""

        def integrated() -> Real:
            limits = {"low": x + self.discrete, "high": np.inf}
            beyond = Truncated._unchecked({"distribution": self, **limits})
            return beyond._limited_mean(np.float64(np.inf))

        inside = np.maximum(x, self._just_below(self._support_bounds[0]))
        if (biased := self._log_size_biased_tail(inside)) is None:
            return integrated()
        tail = self._log_tail_anywhere(x, True)
        cancels = (tail < -1e4) & (tail > -np.inf)
        return branch(cancels, integrated, lambda: self.moments()[0] * np.exp(biased - tail))

    def _log_size_biased_tail(self, x: Real) -> Real | None:
        """The log of the share of the mean that comes from above x, if it has a formula."""
        return None

    def _hazard(self, x: Real) -> Real:
        at_risk = self._log_tail_anywhere(self._just_below(x), True)
        density = self._log_density_anywhere(x)

        def far_out() -> Real:
            # Those two logs would cancel, so take the slope of the cumulative hazard, -log sf.
            step = 1e-5 * np.minimum(x - self.median, self._support_bounds[1] - x)
            step = np.floor(step) if self.discrete else step
            ends = x - step - self.discrete, x + step
            before, after = (self._log_tail_anywhere(end, True) for end in ends)
            rate = np.sqrt(-before) * np.sqrt(-after) * np.log(after / before) / (ends[1] - ends[0])
            return -np.expm1(-rate) if self.discrete else rate

        far = (at_risk < -1e6) & np.isfinite(density)
        return branch(far, far_out, lambda: np.exp(density - at_risk))


class Truncated(Univariate):
    """A distribution restricted to a range: f(x) / P(low <= X <= high) within it.

    This is what the method `truncated` returns.

    Parameters
    ----------
    distribution : Distribution
        Any distribution of one number.
    low, high : float or array_like, optional
        The limits, both included. Where arrays of them leave some range with no probability, its
        results are NaN.

    Examples
    --------
    >>> from likeliest import Normal
    >>> round(float(Truncated(Normal(0, 1), low=0).median), 4)
    0.6745
    """

    distribution: Univariate
    low: Numbers = -np.inf
    high: Numbers = np.inf

    def __post_init__(self) -> None:
        if not isinstance(self.distribution, Univariate):
            raise ValueError("Only a distribution of one number can be truncated.")
        vars(self).update(low=frozen(self.low), high=frozen(self.high))
        if not np.all(np.less_equal(self.low, self.high)):
            raise ValueError(f"Truncation needs low <= high, not {self.low} and {self.high}.")
        with np.errstate(all="ignore"):
            if not np.any(self._log_mass > -np.inf):
                raise ValueError(
                    f"{self.distribution!r} has no probability from {self.low} to {self.high}, so "
                    "it cannot be truncated to that range."
                )

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.distribution.discrete

    @property
    def takes_jets(self) -> bool:  # type: ignore[override]
        return self.distribution.takes_jets

    @cached
    def batch_shape(self) -> tuple[int, ...]:
        shapes = self.distribution.batch_shape, np.shape(self.low), np.shape(self.high)
        return np.broadcast_shapes(*shapes)

    @cached
    def _support_bounds(self) -> tuple[Real, Real]:
        return self.distribution._overlap(self.low, self.high)

    def log_density(self, x: Real) -> Real:
        density = self.distribution._log_density_anywhere(x) - self._log_mass
        return self._within(value_of(x), value_of(x), density)

    def log_tail(self, x: Real, upper: bool) -> Real:
        low, high = self._support_bounds
        below = self._just_below(low)
        x = np.clip(x, below, high)

        def tail(side: bool) -> Real:
            ends = (x, high) if side else (below, x)
            return self.distribution._log_between(*ends) - self._log_mass

        return from_smaller_tail(tail, upper)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        return super().draw(rng, size) + self._nan_if_empty

    def moments(self) -> tuple[Real, Real]:
        mean, variance = super().moments()
        return mean + self._nan_if_empty, variance + self._nan_if_empty

    def _map(self, function: Callable[[Real], Real], x: ArrayLike) -> Floats:
        return super()._map(lambda at: function(at) + self._nan_if_empty, x)

    def _rough_quantile(self, p: Real) -> Real:
        low, high = self._support_bounds
        if not np.all(self._log_mass > -20):  # the sum below would round to one level for every p
            return super()._rough_quantile(p)
        before = np.exp(self.distribution._log_tail_anywhere(self._just_below(low), False))
        level = np.clip(before + p * np.exp(self._log_mass), 1e-300, 1 - 1e-16)
        return np.clip(self.distribution.inverse_cdf(level), low, high)

    def _mean_above(self, x: Real) -> Real:
        if np.ndim(self.high) or self.high < np.inf:
            return super()._mean_above(x)
        return self.distribution._mean_above(np.maximum(x, self._just_below(self.low)))

    @cached
    def mean(self) -> Numbers:
        """The expected value within the range."""
        with np.errstate(all="ignore"):
            value: Numbers = frozen(self._mean_above(np.float64(-np.inf)) + self._nan_if_empty)
        return value

    @property
    def _has_tails(self) -> bool:
        return self.distribution._has_tails

    @cached
    def _log_mass(self) -> Real:
        low, high = self._support_bounds
        below = self._just_below(low)
        return np.where(below < high, self.distribution._log_between(below, high), -np.inf)[()]

    @cached
    def _nan_if_empty(self) -> Real:
        """0, or NaN for the ranges of a batch that have no probability."""
        return np.where(self._log_mass > -np.inf, 0.0, np.nan)[()]

    def _with_arrays(self, change: Callable[[Real], Real]) -> Self:
        inner = self.distribution
        inner = inner._with_arrays(change) if inner.batch_shape else inner
        ends = {"low": change(self.low), "high": change(self.high)}
        return self._unchecked({"distribution": inner, **ends, "_log_mass": change(self._log_mass)})


def _as_floats(x: ArrayLike) -> Floats:
    values = np.asarray(x)
    if values.dtype.kind in "mO":  # durations count in days, as they do in a fit
        values = as_measurements(values, "the values")[0]
    return values.astype(float, copy=False)
