"""The Gaussian kernel density, in one dimension or several."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from likeliest._numerics.arrays import Floats, Mask, Real, rows_at
from likeliest._numerics.binned_kde import BinnedKDE1D, log_kernel_sum, log_sum_exp
from likeliest._numerics.binned_kde_2d import BinnedKDE2D
from likeliest._numerics.caching import cached
from likeliest._numerics.runner import BLOCK_CELLS, row_blocks
from likeliest._numerics.special import LOG_ROOT_2PI
from likeliest._numerics.tails import log_difference
from likeliest.distributions.base import frozen
from likeliest.distributions.multivariate import map_rows
from likeliest.distributions.univariate import Univariate

_DIRECT_POINTS = 5000  # in two dimensions, more than these are binned


class KernelDensity(Univariate):
    """A Gaussian kernel density: f(x) = the mean of phi((x - point) / bandwidth) / bandwidth.

    `fit(x, "kde")` chooses the bandwidth. In several dimensions the kernel is a product over the
    columns, and there are no tails or quantiles.

    Parameters
    ----------
    points : array_like of shape (n,) or (n, d)
        The centers of the kernels.
    bandwidth : float or array_like of shape (d,)
        The standard deviation of a kernel, once or for each column.
    weights : array_like of shape (n,), optional
        The frequency of each point, above 0.
    bounds : (low, high), optional
        What would spill past these is reflected back inside. None leaves an end open.

    Examples
    --------
    >>> round(KernelDensity([0.0], bandwidth=2).logpdf(100).item(), 3)
    -1251.612
    """

    points: Real
    bandwidth: Real
    weights: Real = None
    bounds: Real = None

    name = "kde"

    def __post_init__(self) -> None:
        points, bandwidth = frozen(self.points), frozen(self.bandwidth)
        if points.ndim not in (1, 2) or not points.size or not np.isfinite(points.sum()):
            raise ValueError("A kernel density needs finite points: a vector, or one row each.")
        columns = points.shape[1:]
        positive = np.all((bandwidth > 0) & (bandwidth < np.inf))
        if bandwidth.shape not in ((), columns) or not positive:
            raise ValueError(f"The bandwidth must be above 0, once or per column, not {bandwidth}.")
        bounds = checked_bounds(self.bounds, columns)
        vars(self).update(points=points, bandwidth=bandwidth, bounds=bounds)
        if self.weights is not None:
            vars(self).update(weights=frozen(self.weights))
            if self.weights.shape != points.shape[:1] or not (self.weights > 0).all():
                raise ValueError("A kernel density needs one weight above 0 for each point.")
        if self.bounds is not None and np.any(
            (points < self._support_bounds[0]) | (points > self._support_bounds[1])
        ):
            low, high = self._support_bounds
            raise ValueError(f"Some points lie outside the bounds, from {low} to {high}.")

    @property
    def dimension(self) -> int:
        """The number of columns."""
        return 1 if self.points.ndim == 1 else int(self.points.shape[1])

    @property
    def _support_bounds(self) -> tuple[Real, Real]:
        return (-np.inf, np.inf) if self.bounds is None else tuple(self.bounds)

    def _quantile_ends(self) -> tuple[Real, Real]:
        if self.points.ndim > 1:
            raise ValueError("Only a kernel density of one variable has tails and quantiles.")
        return self._support_bounds

    def logpdf(self, x: ArrayLike) -> Floats:
        if self.points.ndim == 1:
            with np.errstate(all="ignore"):
                self._line.prepare()
            return super().logpdf(x)
        center, widths, points, log_weights = self._scaled
        low, high = self._support_bounds
        plane = self._plane if self.dimension == 2 and points.shape[1] > _DIRECT_POINTS else None

        def of_block(columns: Floats) -> Floats:
            queries = (columns - center) / widths
            known = ~np.isnan(columns)
            if plane is None:
                sums = log_kernel_sum(points, log_weights, queries)
            else:
                sums = plane.log_sum(queries)
                if len(left := np.flatnonzero(np.isnan(sums))):
                    sums[left] = log_kernel_sum(points, log_weights, queries[:, left])
            sums -= (np.log(widths[:, 0]) + LOG_ROOT_2PI) @ known
            outside = np.isinf(columns).any(axis=0)
            if self.bounds is not None:
                for kept in np.unique(known.T[~known.all(axis=0)], axis=0):
                    rows = (kept == known.T).all(axis=1)
                    sums[rows] = self._marginal(kept, columns[kept][:, rows]) + self._log_weight
                outside |= ((low > columns.T) | (high < columns.T)).any(axis=1)
            return np.where(outside, -np.inf, sums)

        cells = BLOCK_CELLS if plane else self.dimension * max(1, (1 << 22) // len(self.points))
        return map_rows(of_block, x, self.dimension, cells) - self._log_weight

    def log_density(self, x: Real) -> Real:
        sums = self._line.log_sum(np.ravel(x)).reshape(np.shape(x))
        sums -= self._log_weight + np.log(self.bandwidth) + LOG_ROOT_2PI
        return sums if self.bounds is None else self._within(x, x, sums)

    def log_tail(self, x: Real, upper: bool) -> Real:
        end = self._quantile_ends()[upper]
        line = self._line.thinned
        at = np.ravel(x)
        sign = -1 if upper else 1
        beyond = special.log_ndtr(sign * (end - line.points) / self.bandwidth)
        log_weights = 0 if line.weights is None else np.log(line.weights)
        tails = np.empty(len(at))
        for part in row_blocks(len(at), len(line.points)):
            each = special.log_ndtr(sign * (at[part, None] - line.points) / self.bandwidth)
            tails[part] = log_sum_exp(log_difference(each, beyond) + log_weights)
        return np.minimum(tails - self._log_weight, 0).reshape(np.shape(x))

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        shares = None if self.weights is None else self.weights / self.weights.sum()
        centers = rng.choice(self.points, size, p=shares)
        x = centers + self.bandwidth * rng.standard_normal(centers.shape)
        low, high = self._support_bounds
        while np.any((x < low) | (x > high)):
            x = np.where(x < low, 2 * low - x, np.where(x > high, 2 * high - x, x))
        return x

    def moments(self) -> tuple[Real, Real]:
        # Each point and mirror image is a normal, cut off at the bounds.
        points, weights = self._mirrored
        center, h = self.points.mean(axis=0), self.bandwidth
        a, b = (np.clip((end - points) / h, -40, 40) for end in self._support_bounds)
        mass = special.ndtr(b) - special.ndtr(a)
        at_a, at_b = np.exp(-np.square([a, b]) / 2 - LOG_ROOT_2PI)
        shares = mass if points.ndim == 1 else mass.prod(axis=1, keepdims=True)
        shares = (shares.T * (1 if weights is None else weights)).T / np.exp(self._log_weight)
        first = np.where(mass > 0, (at_a - at_b) / mass, 0)
        second = np.where(mass > 0, 1 + (a * at_a - b * at_b) / mass, 0)
        gap = points - center
        mean = (shares * (gap + h * first)).sum(axis=0)
        square = (shares * (gap * (gap + 2 * h * first) + h * h * second)).sum(axis=0)
        return center + mean, square - mean**2

    def _marginal(self, kept: Mask, columns: Floats) -> Real:
        """The log density of some columns, without the mirror images in the others."""
        if not kept.any():
            return 0.0
        widths = np.broadcast_to(self.bandwidth, self.dimension)[kept]
        density = KernelDensity(self.points[:, kept], widths, self.weights, self.bounds[:, kept])
        return density.logpdf(columns.T)

    @cached
    def _log_weight(self) -> float:
        return float(np.log(len(self.points) if self.weights is None else self.weights.sum()))

    @cached
    def _scaled(self) -> tuple[Floats, Floats, Floats, Real]:
        """A center and the bandwidths as columns, the points in those units, and log weights."""
        points, weights = self._mirrored
        columns = np.ascontiguousarray(points.T)
        center = columns.mean(axis=1, keepdims=True)
        widths = np.broadcast_to(self.bandwidth, self.dimension)[:, None]
        log_weights = 0 if weights is None else np.log(weights)
        return center, widths, (columns - center) / widths, log_weights

    @cached
    def _plane(self) -> BinnedKDE2D:
        return BinnedKDE2D.of(self._scaled[2], self._mirrored[1])

    @cached
    def _line(self) -> BinnedKDE1D:
        return BinnedKDE1D(*self._mirrored, self.bandwidth)

    @cached
    def _mirrored(self) -> tuple[Floats, Floats | None]:
        """The points and their weights, with those mirror images that can matter."""
        if self.bounds is None:
            return self.points, self.weights
        points = self.points.reshape(len(self.points), -1)
        origins = np.arange(len(self.points))
        limits = np.broadcast_arrays(*self.bounds, self.bandwidth, np.zeros(self.dimension))
        for j, (low, high, width, _) in enumerate(zip(*limits, strict=True)):
            images, sources = [points], [origins]
            for image, near in _reflections(points[:, j], low, high, width):
                images.append(points[near])
                images[-1][:, j] = image[near]
                sources.append(origins[near])
            points, origins = np.concatenate(images), np.concatenate(sources)
        weights = rows_at(self.weights, origins)
        return points.reshape(-1, *self.points.shape[1:]), weights


def checked_bounds(bounds: Any, columns: tuple[int, ...]) -> Floats | None:
    """(low, high) as an array. Each is a number, one per column, or None for no bound."""
    if bounds is None:
        return None
    if len(bounds) != 2:
        raise ValueError("Give bounds as (low, high), with None for an end that is open.")
    low, high = (np.broadcast_to(np.array(end, dtype=float), columns) for end in bounds)
    checked: Floats = frozen([np.fmax(low, -np.inf), np.fmin(high, np.inf)])
    if not np.all(checked[0] < checked[1]):
        raise ValueError(
            f"Each low bound must be below its high one, but they are {bounds}. For several "
            "columns, give (lows, highs)."
        )
    return checked


def _reflections(x: Floats, low: Real, high: Real, width: Real) -> Iterator[tuple[Floats, Mask]]:
    """Each mirror image of a column between two walls, and which of its points can be felt."""
    for first, second in ((low, high), (high, low)):
        image, wall = x, first
        reach = np.abs(x - first).min() + 10 * width
        while np.isfinite(wall):
            image = 2 * wall - image
            near = np.abs(image - first) < reach
            if not near.any():
                break
            yield image, near
            wall = wall + (first - second)
