"""The hooks by which a distribution of one number is defined, with their numerical defaults."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Floats, Integers, Real
from likeliest._numerics.caching import cached
from likeliest._numerics.interpolation import QuantileInterpolant
from likeliest._numerics.jets import Jet, branch, differenced, value_of
from likeliest._numerics.quadrature import CumulativeTable, edges_between, log_integral
from likeliest._numerics.roots import bisect, gallop
from likeliest._numerics.runner import row_blocks
from likeliest._numerics.special import LOG_ROOT_2PI
from likeliest._numerics.tails import constant_where, log_difference
from likeliest.distributions.base import Distribution
from likeliest.distributions.domains import REAL, Domain

_MOST_TABLES = 512  # of distributions whose densities are tabulated at once
_MANY_LEVELS = 4096  # from which one table of quantiles is cheaper than a search for each


class UnivariateHooks(Distribution):
    """`log_density` is the one hook needed. Each other replaces a slower, general default."""

    support: ClassVar[Domain] = REAL  # all that any distribution of this class can take
    takes_jets: ClassVar[bool] = False  # if not, derivatives come from finite differences

    @abstractmethod
    def log_density(self, x: Real) -> Real:
        """Hook: the log of the density, or of the mass. Call `logpdf` to use it.

        Parameters
        ----------
        x : ndarray
            Values. Results for those outside `support` are ignored.

        Returns
        -------
        ndarray
            With its normalizing constant, and broadcast against the parameters.
        """

    def log_tail(self, x: Real, upper: bool) -> Real:
        """Hook: the log of a tail. Call `logcdf` or `logsf` to use it.

        By default the density is integrated.

        Parameters
        ----------
        x : ndarray
            Values. Results for those outside `support` are ignored.
        upper : bool
            Whether to give log P(X > x), or else log P(X <= x).

        Returns
        -------
        ndarray
            Broadcast against the parameters.
        """
        if any(isinstance(each, Jet) for each in self.params.values()):
            return self._differenced_tail(x, upper)
        if self._batch_size > _MOST_TABLES:
            return self._in_blocks(lambda part, at: part.log_tail(at, upper), x)
        shape, owner, at = self._flattened(x)
        return self._table.log_tail(at, owner, upper).reshape(shape)

    def inverse_cdf(self, p: Real) -> Real:
        """Hook: the quantile. Call `quantile` to use it.

        By default it is searched for, from `log_tail`.

        Parameters
        ----------
        p : ndarray
            Probabilities above 0 and below 1.

        Returns
        -------
        ndarray
            Broadcast against the parameters.
        """
        if self._batch_size > _MOST_TABLES and self._needs_tables:
            return self._in_blocks(UnivariateHooks._searched_quantile, p)
        if self.batch_shape or np.size(p) < _MANY_LEVELS:
            return self._searched_quantile(p)
        x = self._tabulated_counts(p) if self.discrete else self._interpolant(p)
        if (rest := np.isnan(x)).any():
            x[rest] = self._searched_quantile(p[rest])
        return x

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        return self.inverse_cdf(uniform_levels(rng, size))

    def moments(self) -> tuple[Real, Real]:
        return self._integrated_moments()

    # The support

    @property
    def _support_bounds(self) -> tuple[Real, Real]:
        """The least and the greatest value that this distribution can take."""
        return self.support.low, self.support.high

    def _quantile_ends(self) -> tuple[Real, Real]:
        """Where the cdf starts and ends. On a circle, that is one turn."""
        return self._support_bounds

    def _overlap(self, low: Real, high: Real) -> tuple[Real, Real]:
        """The part of a range that this distribution can reach."""
        least, most = self._support_bounds
        if self.discrete:
            low, high = np.ceil(low), np.floor(high)
        return np.maximum(low, least), np.minimum(high, most)

    def _just_below(self, low: Real) -> Real:
        """The x for which X > x is the same event as X >= low."""
        return np.ceil(low) - 1 if self.discrete else low

    def _within(self, least: Real, most: Real, log_density: Real) -> Real:
        """A log density, or -infinity where values stray past the `_support_bounds`."""
        low, high = self._support_bounds
        return branch((least >= low) & (most <= high), lambda: log_density, lambda: -np.inf)

    def _log_density_at_edge(self, x: Real) -> Real:
        """The limit of the log density at an open end of the support."""
        return -np.inf

    def _log_density_anywhere(self, x: Real) -> Real:
        """`log_density` for any number, inside the support or not."""
        at, support = value_of(x), self.support

        def outside() -> Real:
            on_edge = np.isfinite(at) & ((at == support.low) | (at == support.high))
            return branch(on_edge, lambda: self._log_density_at_edge(at), lambda: -np.inf)

        return branch(support.contains(at), lambda: self.log_density(x), outside)

    # Tails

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
        if np.ndim(upper) == 0 and upper == np.inf:
            return tail(lower, True)
        before = tail(lower, False)

        def difference(larger: Real, smaller: Real) -> Real:
            # Two tails that agree in six digits leave ten. The midpoint rule then does better,
            # unless the mass is small because the interval spans a valley.
            gap = value_of(larger) - value_of(smaller)
            thin = gap < -1e-6 * np.expm1(value_of(smaller))
            if self.discrete or not np.any(thin):
                return log_difference(larger, smaller)
            left, middle, right = map(
                self._log_density_anywhere, (lower, (lower + upper) / 2, upper)
            )
            change = np.abs(value_of(left) - value_of(middle)) + np.abs(
                value_of(right) - value_of(middle)
            )
            return branch(
                thin & (change < 1e-3),
                lambda: middle + np.log(upper - lower),
                lambda: log_difference(larger, smaller),
            )

        return branch(
            value_of(before) > -1e-3,
            lambda: difference(tail(lower, True), tail(upper, True)),
            lambda: difference(tail(upper, False), before),
        )

    @property
    def _has_tails(self) -> bool:
        """Whether the tails have a formula, and so are as cheap as the density."""
        return type(self).log_tail is not UnivariateHooks.log_tail

    @property
    def _needs_tables(self) -> bool:
        """Whether a tail's evaluation keeps a table for each distribution of a batch."""
        return not self._has_tails

    @cached
    def _table(self) -> CumulativeTable:
        _, _, low, high = self._flattened(*self._quantile_ends())
        return CumulativeTable(
            lambda x, owner: self._pick(owner)._log_density_anywhere(x) + np.zeros(x.shape),
            low,
            high,
            self.discrete,
        )

    def _differenced_tail(self, x: Real, upper: bool) -> Real:
        """The default tail as a jet, by steps that change the log density in its bulk by 0.003."""
        values = {name: value_of(each) for name, each in self.params.items()}
        moving = [name for name, each in self.params.items() if isinstance(each, Jet)]
        plain = self._unchecked(values)
        levels = np.reshape([0.02, 0.5, 0.98], (3,) + (1,) * len(plain.batch_shape))
        probes = plain._rough_quantile(levels)
        probes = np.floor(probes) if self.discrete else probes
        jets = {name: Jet.variable(values[name], i) for i, name in enumerate(moving)}
        slopes = self._unchecked(values | jets).log_density(probes).first
        steps = [
            0.003 / np.fmax(np.abs(slopes.get(i, 0) + 0 * probes).max(axis=0), 0.1 / size)
            for i, size in enumerate(np.maximum(np.abs(values[name]), 1) for name in moving)
        ]

        def tail(*moved: Real) -> Real:
            return self._unchecked(values | dict(zip(moving, moved, strict=True))).log_tail(
                x, upper
            )

        limits = [(it.low, it.high) for it in map(self._parameter_domain, moving)]
        return differenced(tail, [self.params[name] for name in moving], steps, limits)

    # Quantiles

    def _rough_quantile(self, p: Real) -> Real:
        """Where the search for a quantile starts."""
        shape, owner, levels = self._flattened(p)
        return self._table.rough_quantile(levels, owner).reshape(shape)

    def _searched_quantile(self, p: Real) -> Real:
        if not self.discrete:
            return self._polished_quantile(p, self._rough_quantile(p))
        # A few wild members of a large batch take a hundred steps, which the rest need not share.
        shape, owner, x, levels = self._flattened(self._galloped_quantile(p, 0.02), p)
        x, rest = x.copy(), np.isnan(x)
        if rest.any():
            x[rest] = self._pick(owner[rest])._galloped_quantile(levels[rest], 0)
        return x.reshape(shape)

    def _galloped_quantile(self, p: Real, spared: float) -> Real:
        level, guess = self._log_level(p), self._rough_quantile(p)
        low, high = self._support_bounds
        return gallop(
            lambda k: self._log_tail_anywhere(k, False) >= level, guess, low, high, spared
        )

    def _log_level(self, p: Real) -> Real:
        """log p, or for counts slightly less, so that a count's own cdf gives that count."""
        return np.log(p) * (1 + 1e-12 * self.discrete)

    def _polished_quantile(self, p: Real, guess: Real) -> Real:
        """The quantile by Newton's method on normal scores, or else by bisection."""
        x, goal, low = guess, special.ndtri(p), self._support_bounds[0]
        density = self._log_density_anywhere(x)
        for _ in range(10):
            score = special.ndtri_exp(self._log_tail_anywhere(x, False))
            step = (goal - score) * np.exp(score * score / -2 - LOG_ROOT_2PI - density)
            x = x + np.where(low > -np.inf, (x - low) * np.expm1(step / (x - low)), step)
            before, density = density, self._log_density_anywhere(x)
            # The step just taken squared the error, unless the density changed on the way.
            near = (np.abs(goal - score) < 3e-8) | (np.abs(step) <= np.spacing(np.abs(x)))
            settled = near & (np.abs(density - before) < 1e-3)
            if np.all(settled | np.isnan(x)):
                break
        if settled.all():
            return x
        shape, owner, x, levels = self._flattened(x, p)
        x, rest = x.copy(), ~settled.ravel()
        x[rest] = self._pick(owner[rest])._bisected_quantile(levels[rest])
        return x.reshape(shape)

    def _bisected_quantile(self, p: Floats) -> Floats:
        low, high = (end + np.zeros_like(p) for end in self._quantile_ends())
        return bisect(lambda x: self._log_tail_anywhere(x, False) >= np.log(p), low, high, False)

    @cached
    def _interpolant(self) -> QuantileInterpolant:
        return QuantileInterpolant(self._searched_quantile)

    def _tabulated_counts(self, p: Floats) -> Floats:
        """Quantiles from one table of the cdf, or NaN beyond a table of fair size."""
        first, last = self._searched_quantile(np.array([p.min(), p.max()]))
        counts = first + np.arange(min(last - first + 1, 2 * p.size))
        places = self._log_tail_anywhere(counts, False).searchsorted(self._log_level(p))
        return np.where(places < len(counts), first + places, np.nan)

    # Expectations

    def _integrated_moments(self) -> tuple[Real, Real]:
        low, high = self._quantile_ends()
        mean = self._limited_mean(np.float64(np.inf))
        center = np.clip(np.where(np.isfinite(mean), mean, 0), low, high)
        center = np.round(center) if self.discrete else center
        square = self._area(low, center, False, power=2) + self._area(center, high, True, power=2)
        return mean, np.where(np.isfinite(mean), square - (mean - center) ** 2, np.abs(mean))

    def _limited_mean(self, x: Real) -> Real:
        """E min(X, x): the area under the survival function above 0, less the cdf's below 0."""
        low, high = self._quantile_ends()
        anchor, limit = np.clip(0.0, low, high), np.clip(x, low, high)
        end = np.floor(limit) if self.discrete else limit
        below = self._running_area(low, np.minimum(end, anchor), False)
        above = self._running_area(anchor, np.maximum(end, anchor), True)
        if self.discrete:
            rest = np.nan_to_num(limit - end) * np.exp(self._log_tail_anywhere(end, True))
            above = above + rest
        return np.where(x <= low, x, np.minimum(end, anchor) - below + above)

    def _running_area(self, start: Real, ends: Real, upper: bool) -> Real:
        """`_area` from one start. For one distribution, each end carries on from the last."""
        if self.batch_shape:
            return self._area(start, ends, upper)
        marks, places = np.unique(ends, return_inverse=True)
        return self._area(np.append(start, marks[:-1]), marks, upper).cumsum()[places]

    def _area(self, low: Real, high: Real, upper: bool, power: int = 1) -> Real:
        """E (Y - low)^power if `upper`, or else E (high - Y)^power, for Y = X clipped to these.

        At power 1 that is the area under the survival function, or under the cdf.
        """
        if not np.any(low < high):
            return np.zeros(np.broadcast_shapes(np.shape(low), np.shape(high), self.batch_shape))
        if self._batch_size > _MOST_TABLES:
            return self._in_blocks(lambda part, *ends: part._area(*ends, upper, power), low, high)
        shape, owner, starts, stops = self._flattened(low, high)
        origin = starts if upper else stops

        # A tail is bounded and monotone, so it is safer to integrate than a density.
        def by_tail(x: Floats, i: Integers) -> Real:
            tail = self._pick(owner[i])._log_tail_anywhere(x, upper) + np.zeros(x.shape)
            middle = x + self.discrete / 2
            return tail if power == 1 else tail + np.log(2 * np.abs(middle - origin[i]))

        def by_density(x: Floats, i: Integers) -> Real:
            density = self._pick(owner[i])._log_density_anywhere(x)
            return density + power * np.log(np.abs(x - origin[i]))

        def edges(block: slice) -> Floats:
            return edges_between(starts[block], stops[block], self.discrete)

        if self._has_tails:
            return np.exp(log_integral(by_tail, edges, len(owner), self.discrete)).reshape(shape)
        inside = np.exp(self._table.log_integral(by_density, starts, stops, owner)).reshape(shape)
        beyond = np.exp(self._log_tail_anywhere(self._just_below(high if upper else low), upper))
        return inside + np.where(beyond > 0, beyond * (high - low) ** power, 0)

    # Arrays of parameters

    @property
    def _batch_size(self) -> int:
        return math.prod(self.batch_shape)

    def _with_arrays(self, change: Callable[[Real], Real]) -> Self:
        """The distribution with `change` made to each parameter."""
        return self._unchecked({name: change(each) for name, each in self.params.items()})

    def _pick(self, index: Integers) -> Self:
        """Some of the batch, by flat index."""
        if not (shape := self.batch_shape):
            return self
        return self._with_arrays(lambda each: np.broadcast_to(each, shape).flat[index])

    def _flattened(self, *arrays: Real) -> tuple[Any, ...]:
        """The common shape, each element's flat index in the batch, and the arrays as vectors."""
        owners = np.arange(self._batch_size).reshape(self.batch_shape)
        full = np.broadcast_arrays(owners, *(np.asarray(each, dtype=float) for each in arrays))
        return full[0].shape, *(each.ravel() for each in full)

    def _in_blocks(self, function: Callable[..., Real], *arrays: Real) -> Floats:
        """`function(distribution, *arrays)`, for a part of the batch at a time."""
        shape, owner, *flat = self._flattened(*arrays)
        places = owner.argsort(kind="stable").reshape(self._batch_size, -1).T
        result = np.empty(len(owner))
        for block in row_blocks(self._batch_size, cells=_MOST_TABLES):
            part, here = self._pick(np.arange(block.start, block.stop)), places[:, block]
            result[here] = function(part, *(each[here] for each in flat))
        return result.reshape(shape)


def uniform_levels(rng: np.random.Generator, size: tuple[int, ...]) -> Real:
    """Random probabilities that are never 0, whose quantile may be infinite."""
    return np.maximum(rng.random(size), 2.0**-54)
