"""Distributions of one number: the public functions, and numerical defaults behind them."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from likeliest._data.kinds import as_measurements
from likeliest._numerics import quadrature
from likeliest._numerics.arrays import Floats, Real
from likeliest._numerics.caching import cached
from likeliest._numerics.jets import branch, value_of
from likeliest._numerics.roots import bisect
from likeliest._numerics.runner import BLOCK_CELLS, map_blocks, map_elements, row_blocks
from likeliest._numerics.special import LOG_ROOT_2PI
from likeliest._numerics.tails import constant_where, either_tail, log_difference
from likeliest.distributions.base import Distribution
from likeliest.distributions.domains import REAL, Domain


class Univariate(Distribution):
    """`log_density` is the one hook needed. Each other replaces a slower, general default.

    Hooks get values inside the support, and run with NumPy's floating-point warnings off.
    """

    support: ClassVar[Domain] = REAL  # all that any distribution of this class can take
    takes_jets: ClassVar[bool] = False  # if not, derivatives come from finite differences

    def logpdf(self, x: ArrayLike) -> Floats:
        return self._map(self._log_density_anywhere, x)

    def logcdf(self, x: ArrayLike) -> Floats:
        """log P(X <= x), exact far into the tail."""
        return self._map(lambda at: self._log_tail_anywhere(at, False), x)

    def logsf(self, x: ArrayLike) -> Floats:
        """log P(X > x), exact far into the tail."""
        return self._map(lambda at: self._log_tail_anywhere(at, True), x)

    def cdf(self, x: ArrayLike) -> Floats:
        """P(X <= x)."""
        return self._map(lambda at: np.exp(self._log_tail_anywhere(at, False)), x)

    def sf(self, x: ArrayLike) -> Floats:
        """P(X > x)."""
        return self._map(lambda at: np.exp(self._log_tail_anywhere(at, True)), x)

    def quantile(self, p: ArrayLike) -> Floats:
        """The smallest x with P(X <= x) >= p."""
        levels = np.asarray(p, dtype=float)
        outside = (levels < 0) | (levels > 1)
        if np.any(outside):
            raise ValueError(f"A probability lies between 0 and 1, not at {levels[outside][0]:g}.")

        def at(level: Real) -> Real:
            low, high = self._support_bounds
            inner = np.minimum(np.maximum(self.inverse_cdf(level), low), high)
            above_zero = branch(level == 1, lambda: high, lambda: inner)
            return branch(level == 0, lambda: low, lambda: above_zero)

        return self._map(at, levels)

    def sample(self, n: int, seed: int | np.random.Generator | None = None) -> NDArray[Any]:
        if not isinstance(n, int | np.integer) or n <= BLOCK_CELLS:
            return super().sample(n, seed)
        # Each block has a stream of its own, so that threads can share the work.
        counts = [part.stop - part.start for part in row_blocks(int(n), cells=BLOCK_CELLS // 2)]
        streams = np.random.default_rng(np.random.default_rng(seed).integers(1 << 62, size=2))
        jobs = list(zip(counts, streams.spawn(len(counts)), strict=True))
        return np.concatenate(map_blocks(lambda job: Distribution.sample(self, *job), jobs))

    def _map(self, function: Callable[[Real], Real], x: ArrayLike) -> Floats:
        values = np.asarray(x)
        if values.dtype.kind in "mO":  # durations count in days, as they do in a fit
            values = as_measurements(values, "the values")[0]
        values = values.astype(float, copy=False)

        def missing_stays_missing(at: Real) -> Real:
            return branch(np.isnan(at), lambda: at, lambda: function(at))

        with np.errstate(all="ignore"):
            if shape := self.batch_shape:
                values = np.broadcast_to(values, np.broadcast_shapes(values.shape, shape))
                result: Floats = missing_stays_missing(values) + np.zeros(values.shape)
            else:
                result = map_elements(missing_stays_missing, values)
        return result

    @abstractmethod
    def log_density(self, x: Real) -> Real:
        """The log of the density, or of the mass."""

    def _log_density_at_edge(self, x: Real) -> Real:
        """Its limit at an open end of the support."""
        return -np.inf

    def log_tail(self, x: Real, upper: bool) -> Real:
        """log P(X > x) if `upper`, or else log P(X <= x). By default, from the density."""
        if self.batch_shape:
            return self._each_distribution(
                lambda distribution, at: distribution.log_tail(at, upper), x
            )
        if self.discrete:
            return quadrature.summed_tail(
                self._log_density_anywhere, x, self._support_bounds, upper
            )
        above = x > self._mode
        known = quadrature.outward_tail(self._log_density_anywhere, x, above, self._support_bounds)
        return either_tail(known, above, upper)

    def inverse_cdf(self, p: Real) -> Real:
        """The quantile. By default, by bisection."""
        return self._bisected_quantile(p, np.True_)

    def _bisected_quantile(self, p: Real, wanted: Real) -> Real:
        """The quantile by bisection, at least where it is `wanted`."""
        if not self.batch_shape and np.ndim(wanted) and not wanted.all():
            found = np.zeros(wanted.shape)
            found[wanted] = self._bisected_quantile(p[wanted], np.True_)
            return found
        level = self._log_level(p)
        low, high = (end + np.zeros_like(p) for end in self._quantile_ends())

        def reached(x: Real) -> Real:
            return self._log_tail_anywhere(x, False) >= level

        return bisect(reached, low - self.discrete, high, self.discrete)

    def _log_level(self, p: Real) -> Real:
        """log p, or for counts a hair less, so that a count's own cdf gives that count."""
        return np.log(p) * (1 + 1e-12 * self.discrete)

    def _quantile_ends(self) -> tuple[Real, Real]:
        return self._support_bounds

    def _polished_quantile(self, p: Real, guess: Real) -> Real:
        """The quantile by Newton's method on normal scores, or else by bisection."""
        x = guess
        goal = special.ndtri(p)
        positive = self.support.low == 0
        for _ in range(8):
            score = special.ndtri_exp(self.log_tail(x, False))
            step = (goal - score) * np.exp(score * score / -2 - LOG_ROOT_2PI - self.log_density(x))
            x = x * np.exp(step / x) if positive else x + step
            settled = np.abs(goal - score) < 3e-8  # the step just taken squared the error
            if settled.all():
                return x
        return np.where(settled, x, self._bisected_quantile(p, ~settled))

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        return self.inverse_cdf(uniform_levels(rng, size))

    def moments(self) -> tuple[Real, Real]:
        if self.batch_shape:
            mean = self._each_distribution(lambda distribution, _: distribution.moments()[0], 0)
            variance = self._each_distribution(lambda distribution, _: distribution.moments()[1], 0)
            return mean, variance
        center = 0.0 if self.discrete else self._mode
        return quadrature.moments(
            self._log_density_anywhere, center, self._support_bounds, self.discrete
        )

    @property
    def _support_bounds(self) -> tuple[Real, Real]:
        """The least and the greatest value that this distribution can take."""
        return self.support.low, self.support.high

    def _just_below(self, low: Real) -> Real:
        """The x for which X > x is the same event as X >= low."""
        return np.ceil(low) - 1 if self.discrete else low

    def _within(self, least: Real, most: Real, log_density: Real) -> Real:
        """A log density, or -infinity where values stray past this distribution's `ends`."""
        low, high = self._support_bounds
        return branch((least >= low) & (most <= high), lambda: log_density, lambda: -np.inf)

    def _log_density_anywhere(self, x: Real) -> Real:
        """`log_density` for any number, inside the support or not."""
        at, support = value_of(x), self.support

        def outside() -> Real:
            on_edge = np.isfinite(at) & ((at == support.low) | (at == support.high))
            return branch(on_edge, lambda: self._log_density_at_edge(at), lambda: -np.inf)

        return branch(support.contains(at), lambda: self.log_density(x), outside)

    def _log_tail_anywhere(self, x: Real, upper: bool) -> Real:
        """`log_tail` for any number."""
        low, high = self._support_bounds
        x = np.floor(x) if self.discrete else x
        before = x < low if self.discrete else x <= low
        past = x >= high
        inner = self.log_tail(x, upper)
        return constant_where(before, past, inner) if upper else constant_where(past, before, inner)

    def _log_between(self, lower: Real, upper: Real) -> Real:
        """log P(lower < X <= upper)."""
        tail = self._log_tail_anywhere
        before = tail(lower, False)

        def from_below() -> Real:
            through = tail(upper, False)
            # Two tails that agree in six digits leave ten; the midpoint rule then does better.
            gap = value_of(through) - value_of(before)
            thin = (gap < -1e-6 * np.expm1(value_of(before))) & (not self.discrete)
            low, high = self._support_bounds
            return branch(
                thin & (lower > low) & (upper < high),
                lambda: self.log_density((lower + upper) / 2) + np.log(upper - lower),
                lambda: log_difference(through, before),
            )

        def from_above() -> Real:
            return log_difference(tail(lower, True), tail(upper, True))

        far_up = value_of(before) > -1e-3
        return branch(far_up, from_above, from_below)

    @cached
    def _mode(self) -> float:
        return quadrature.mode(self._log_density_anywhere, self._support_bounds)

    def _each_distribution(self, function: Callable[[Self, Real], Real], x: Real) -> Real:
        """The numerical defaults take one distribution at a time."""
        at, *values = np.broadcast_arrays(x, *self.params.values())
        table = np.stack(values, -1).reshape(at.size, -1)
        members, which = np.unique(table, axis=0, return_inverse=True)
        result = np.empty(at.shape)
        for index, row in enumerate(members):
            here = (which == index).reshape(at.shape)
            distribution = self._unchecked(dict(zip(self.params, row, strict=True)))
            result[here] = function(distribution, at[here])
        return result


def uniform_levels(rng: np.random.Generator, size: tuple[int, ...]) -> Real:
    """Random probabilities that are never 0, whose quantile may be infinite."""
    return np.maximum(rng.random(size), 2.0**-54)
