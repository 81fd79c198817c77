"""Weighted sums and order statistics of a block of values, for one group or for many at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from likeliest._numerics.arrays import Floats, Real, ones_unless
from likeliest._numerics.caching import cached
from likeliest._numerics.jets import Jet
from likeliest._numerics.selection import ranked

_LONG = 4096  # values, from which a vector is worth the quicker ways to its sums


@dataclass(frozen=True, eq=False)
class Rows:
    """Values along the last axis, with their frequency weights (None: all 1).

    A vector serves one group and gives plain numbers. A matrix holds a line per group and
    gives a column, which broadcasts against the values as that group's parameters do.
    """

    x: Floats
    weights: Floats | None = None

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        """Vectors, one after another."""
        x = np.concatenate([part.x for part in parts])
        if all(part.weights is None for part in parts):
            return cls(x)
        return cls(x, np.concatenate([ones_unless(part.weights, len(part.x)) for part in parts]))

    @cached
    def weight(self) -> Real:
        """The sum of the weights."""
        if self.weights is None:
            return np.float64(self.x.shape[-1])
        return self.weights.sum(axis=-1, keepdims=self.weights.ndim > 1)

    @cached
    def sum(self) -> Real:
        """The weighted sum of the values."""
        if self.weights is None and self.x.ndim == 1 and len(self.x) > _LONG:
            return np.einsum("i->", self.x)  # in vector instructions, which `sum` does not use
        return self.total(self.x)

    @cached
    def low(self) -> Real:
        """The least value, or NaN if there is one."""
        return self.x.min(axis=-1, keepdims=self.x.ndim > 1)

    @cached
    def high(self) -> Real:
        """The greatest value."""
        return self.x.max(axis=-1, keepdims=self.x.ndim > 1)

    @cached
    def sum_of_squares(self) -> Real:
        """The weighted sum of x², which may have overflowed."""
        return self.total(self.x, self.x)

    @cached
    def first(self) -> Real:
        """Each group's first value."""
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

    @cached
    def sum_of_logs(self) -> Real:
        """The same, with no `logs` kept. A product of 16 values needs just one log."""
        plain = self.weights is None and self.x.ndim == 1 and len(self.x) > _LONG
        if not (plain and 1e-19 < self.low <= self.high < 1e19):
            return self.total(np.log(self.x))
        count = len(self.x) - len(self.x) % 16
        products = np.multiply.reduce(self.x[:count].reshape(16, -1))
        return np.log(products).sum() + np.log(self.x[count:]).sum()

    def squares_about(self, center: Real, unit: Real) -> Real:
        """The weighted sum of ((x - center) / unit)².

        Only extreme units are divided out beforehand, and a long vector is not centered where
        that costs at most 5 bits.
        """
        if isinstance(unit, np.ndarray) or not 1e-100 < unit < 1e100:
            scaled = (self.x - center) / unit
            return self.total(scaled, scaled)
        if self.x.ndim == 1 and len(self.x) > _LONG:
            squares = self.sum_of_squares - center * (2 * self.sum - self.weight * center)
            if self.sum_of_squares < 32 * squares < np.inf:
                return squares / (unit * unit)
        deviations = self.x - center
        return self.total(deviations, deviations) / (unit * unit)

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

    def skewness(self, terms: Floats) -> Real:
        """The weighted skewness of `terms`, or 0 if they are all equal."""
        deviations = terms - self.mean(terms)
        z = deviations / self.mean(np.abs(deviations))
        return np.nan_to_num(self.mean(z * z, z) / self.mean(z, z) ** 1.5)

    def quantiles(self, *levels: float) -> list[Real]:
        """Weighted quantiles. One that falls between two values is their midpoint."""
        if self.weights is None:
            count = self.x.shape[-1]
            ranks = [math.ceil(level * count) - 1 for level in levels]
            sides = ranked(self.x, ranks + [int(level * count) for level in levels])
            found = (sides[..., : len(levels)] + sides[..., len(levels) :]) / 2
            return list(found if found.ndim == 1 else found.T[:, :, None])
        x, weights = np.broadcast_arrays(self.x, self.weights)
        order = x.argsort()
        ordered = np.take_along_axis(x, order, -1)
        reached = np.take_along_axis(weights, order, -1).cumsum(axis=-1) / self.weight

        def first_past(level: float) -> Real:
            value = np.take_along_axis(ordered, (reached > level).argmax(-1, keepdims=True), -1)
            return value if value.ndim > 1 else value[0]

        return [(first_past(level - 1e-13) + first_past(level + 1e-13)) / 2 for level in levels]

    @staticmethod
    def _weighted(terms: Floats, weights: Floats) -> Real:
        total = _dot(terms, weights)
        if np.count_nonzero(total != total):
            # A row of weight 0 does not exist, even where its term is infinite.
            return _dot(np.where(weights == 0, 0.0, terms), weights)
        return total


def _dot(a: Floats, b: Floats) -> Real:
    return a.dot(b) if a.ndim == b.ndim == 1 else np.vecdot(a, b)[:, None]
