"""Weighted means and scatter of several columns, for several targets, in a form that adds."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likeliest.numerics.arrays import Floats, Integers
from likeliest.numerics.runner import BLOCK_CELLS, add_blocks, row_blocks


@dataclass(frozen=True, eq=False)
class Moments:
    """Arrays of [target, column]. `scatter` sums squares about the mean, or products if `full`.

    The mean is kept in two parts, its nearest double and a small offset, so that merging loses no
    digits to a large common level, and equal values have a scatter of exactly 0.
    """

    weight: Floats
    origin: Floats
    offset: Floats
    scatter: Floats

    @classmethod
    def about(cls, weight: Floats, origin: Floats, sums: Floats, products: Floats) -> "Moments":
        """From the sums and the products of deviations from `origin`."""
        offset = sums / np.where(weight > 0, weight, 1)
        if products.ndim > sums.ndim:
            scatter = products - sums[..., None] * offset[..., None, :]
        else:
            scatter = np.maximum(products - sums * offset, 0)
        mean = origin + offset  # `origin` may be someone's record, which a model must not keep
        return cls(weight, mean, (origin - mean) + offset, scatter)

    @classmethod
    def of(
        cls, x: Any, codes: Integers, targets: int, weights: Floats | None, full: bool
    ) -> "Moments":
        """One pass over rows that each belong to one target (-1: to none).

        NaN cells are left out column by column, or if `full` with their whole row.
        """
        rows, columns = x.shape
        # Each target's share of a stretch should fill a block, yet leave work for every thread.
        cells = max(BLOCK_CELLS, min(2 * BLOCK_CELLS * max(targets, 2), x.size // 4))
        cells = min(max(cells, full * 256 * columns * targets), columns << 18, 1 << 21)

        def stretch(part: slice) -> Moments:
            return _stretch(
                x[part], codes[part], targets, None if weights is None else weights[part], full
            )

        with np.errstate(all="ignore"):
            return add_blocks(stretch, row_blocks(rows, columns, cells))

    @property
    def full(self) -> bool:
        """Whether products of different columns are kept."""
        return self.scatter.ndim > self.origin.ndim

    @property
    def mean(self) -> Floats:
        """The weighted means."""
        return self.origin + self.offset

    @property
    def squares(self) -> Floats:
        """The sums of squares about the mean."""
        return self.scatter.diagonal(0, -2, -1) if self.full else self.scatter

    def __add__(self, other: "Moments") -> "Moments":
        weight = self.weight + other.weight
        share = other.weight / np.where(weight > 0, weight, 1)
        empty = self.weight == 0
        gap = np.where(empty, 0, (other.origin - self.origin) + (other.offset - self.offset))
        pull = self.weight * share * gap
        between = pull[..., None] * gap[..., None, :] if self.full else pull * gap
        origin = np.where(empty, other.origin, self.origin)
        offset = np.where(empty, other.offset, self.offset + share * gap)
        return Moments(weight, origin, offset, self.scatter + other.scatter + between)

    def __getitem__(self, targets: Any) -> "Moments":
        return Moments(
            self.weight[targets], self.origin[targets], self.offset[targets], self.scatter[targets]
        )

    def placed(self, order: Integers) -> "Moments":
        """The targets in another order, where -1 is a new one with no rows."""
        return Moments(
            *(padded(each, order) for each in (self.weight, self.origin, self.offset, self.scatter))
        )

    def pooled(self) -> "Moments":
        """All targets as one, with no axis of targets."""
        weight = self.weight.sum(axis=0)
        origin = np.take_along_axis(self.origin, self.weight.argmax(axis=0)[None], axis=0)[0]
        gaps = np.where(self.weight > 0, self.origin - origin + self.offset, 0)
        pulls = self.weight * gaps
        between = pulls.T @ gaps if self.full else (pulls * gaps).sum(axis=0)
        return Moments.about(weight, origin, pulls.sum(axis=0), self.scatter.sum(axis=0) + between)


def padded(array: Floats, order: Integers) -> Floats:
    """`array[order]`, with zeros for -1."""
    return np.concatenate([array, np.zeros_like(array[:1])])[order]


def by_columns(x: NDArray[Any]) -> Floats:
    """A block as [column, row] in doubles, laid out so that NumPy's inner loops are long."""
    if x.shape[1] >= 24 or x.strides[0] == x.itemsize:
        return x.T.astype(float, copy=False)
    return np.ascontiguousarray(x.T, dtype=float)


def times(matrix: Floats, columns: Floats) -> Floats:
    """`matrix @ columns`, in the order in which BLAS is quickest for this block's layout."""
    if columns.strides[0] < columns.strides[1]:
        return np.ascontiguousarray((columns.T @ np.ascontiguousarray(matrix.T)).T)
    return matrix @ columns


def _stretch(
    x: NDArray[Any], codes: Integers, targets: int, weights: Floats | None, full: bool
) -> Moments:
    columns = x.shape[1]
    if not (x.flags.c_contiguous or x.flags.f_contiguous):
        x = x.copy(order="K")
    weight, origin, sums = np.zeros((3, targets, columns))
    products = np.zeros((targets, columns, columns) if full else (targets, columns))
    # NumPy sorts short keys by radix. Rows of no target wrap around to the end.
    keys = codes.astype(np.min_scalar_type(targets + 1))
    if weights is not None:
        keys[weights == 0] = targets
    order = keys.argsort(kind="stable")
    edges = keys[order].searchsorted(np.arange(targets + 1, dtype=keys.dtype)).tolist()
    for target in range(targets):
        if len(rows := order[edges[target] : edges[target + 1]]):
            own = x.take(rows, axis=0) if x.flags.c_contiguous else x.T.take(rows, axis=1).T
            found = _sums(by_columns(own), None if weights is None else weights[rows], full)
            weight[target], origin[target], sums[target], products[target] = found
    return Moments.about(weight, origin, sums, products)


def _sums(x: Floats, weights: Floats | None, full: bool) -> tuple[Any, Any, Any, Any]:
    """Weight, origin, sums and products of one target's own copy of its rows."""
    origin = x[:, 0 if weights is None else weights.argmax()].copy()
    each = _ones()[: x.shape[1]] if weights is None else weights
    if math.isnan(origin.dot(origin)):
        origin = np.where(np.isnan(origin), np.nan_to_num(np.fmax.reduce(x, axis=1)), origin)
    x -= origin[:, None]
    weight, sums = len(each) if weights is None else each.sum(), x @ each
    if math.isnan(sums.dot(sums)):
        absent = np.isnan(x)
        if full:
            absent[:] = absent.any(axis=0)
        np.putmask(x, absent, 0)
        weight, sums = ~absent @ each, x @ each
        origin = np.where(weight > 0, origin, 0)
    if not full:
        return weight, origin, sums, np.square(x, out=x) @ each
    if weights is not None:
        x *= np.sqrt(weights)
    return weight, origin, sums, x @ x.T


@cache
def _ones() -> Floats:
    return np.ones((1 << 18) + 1)
