"""Weighted sums and order statistics of a block of values, for one target or for many at once."""

from dataclasses import dataclass

import numpy as np

from likeliest.numerics.arrays import Floats, Real
from likeliest.numerics.caching import cached
from likeliest.numerics.jets import Jet


@dataclass(frozen=True, eq=False)
class Rows:
    """Values along the last axis, with their frequency weights (None: all 1).

    A vector serves one target and gives plain numbers. A matrix holds a line per target and
    gives a column, which broadcasts against the values as that target's parameters do.
    """

    x: Floats
    weights: Floats | None = None

    @cached
    def weight(self) -> Real:
        """The sum of the weights."""
        if self.weights is None:
            return np.float64(self.x.shape[-1])
        return self.weights.sum(axis=-1, keepdims=self.weights.ndim > 1)

    @cached
    def sum(self) -> Real:
        """The weighted sum of the values."""
        return self.total(self.x)

    @cached
    def first(self) -> Real:
        """Each target's first value."""
        return self.x[0] if self.x.ndim == 1 else self.x[:, :1]

    @cached
    def logs(self) -> Floats:
        """log(x / first), kept for every later pass. The ratio saves the digits of close values."""
        ratios: Floats = self.x / self.first
        return np.log(ratios, out=ratios)

    @cached
    def total_log(self) -> Real:
        """The weighted sum of log x."""
        return self.total(self.logs) + self.weight * np.log(self.first)

    def total_log_within(self, low: Real, high: Real) -> Real:
        """The same for one pass, given the range. A product of 16 values needs just one log."""
        count = self.x.size - self.x.size % 16
        if (
            self.weights is not None
            or self.x.ndim > 1
            or count < 1024
            or not 1e-19 < low <= high < 1e19
        ):
            return self.total(np.log(self.x))
        products = np.multiply.reduce(self.x[:count].reshape(16, -1))
        return np.log(products).sum() + np.log(self.x[count:]).sum()

    def squares(self, values: Floats, unit: Real) -> Real:
        """The weighted sum of (values / unit)². Only extreme units are divided out beforehand."""
        if np.ndim(unit) == 0 and 1e-100 < unit < 1e100:
            return self.total(values, values) / (unit * unit)
        scaled = values / unit
        return self.total(scaled, scaled)

    def squares_about(self, centre: Real, unit: Real) -> Real:
        """The same of x - centre. A long vector is not centred where that costs at most 5 bits."""
        if self.x.ndim == 1 and self.x.size > 4096 and np.ndim(unit) == 0 and 1e-100 < unit < 1e100:
            raw = self.total(self.x, self.x)
            squares = raw - centre * (2 * self.sum - self.weight * centre)
            if raw < 32 * squares < np.inf:
                return squares / (unit * unit)
        return self.squares(self.x - centre, unit)

    def total(self, terms: Real, factor: Floats | None = None) -> Real:
        """The weighted sum of `terms`, or of `terms * factor`. The terms may be a jet."""
        if type(terms) is not np.ndarray or terms.shape[-1:] != self.x.shape[-1:]:
            if isinstance(terms, Jet):
                return terms.each(self.total)
            return terms * (self.weight if factor is None else self.total(factor))  # a constant
        if factor is not None and getattr(factor, "shape", ())[-1:] != terms.shape[-1:]:
            return self.total(terms) * factor
        if self.weights is not None:
            return self._weighted(terms if factor is None else terms * factor, self.weights)
        if factor is None:
            return np.add.reduce(terms) if terms.ndim == 1 else terms.sum(axis=-1, keepdims=True)
        return _dot(terms, factor)

    def mean(self, terms: Real, factor: Floats | None = None) -> Real:
        """The weighted mean of `terms`, or of `terms * factor`."""
        return self.total(terms, factor) / self.weight

    def quantiles(self, *levels: float) -> list[Real]:
        """Weighted quantiles. One that falls between two values is their midpoint."""
        if self.weights is None:
            ordered, count = np.sort(self.x), self.x.shape[-1]
            sides = [(-int(-level * count // 1) - 1, int(level * count)) for level in levels]
            found = [(ordered[..., [low]] + ordered[..., [high]]) / 2 for low, high in sides]
        else:
            x, weights = np.broadcast_arrays(self.x, self.weights)
            order = x.argsort()
            ordered = np.take_along_axis(x, order, -1)
            reached = np.take_along_axis(weights, order, -1).cumsum(axis=-1) / self.weight

            def first_past(level: float) -> Floats:
                return np.take_along_axis(ordered, (reached > level).argmax(-1, keepdims=True), -1)

            found = [(first_past(at - 1e-13) + first_past(at + 1e-13)) / 2 for at in levels]
        return found if ordered.ndim > 1 else [each[0] for each in found]

    @staticmethod
    def _weighted(terms: Floats, weights: Floats) -> Real:
        total = _dot(terms, weights)
        if np.isnan(total).any():
            # A row of weight 0 does not exist, even where its term is infinite.
            return _dot(np.where(weights == 0, 0.0, terms), weights)
        return total


def _dot(a: Floats, b: Floats) -> Real:
    return a.dot(b) if a.ndim == b.ndim == 1 else np.vecdot(a, b)[:, None]
