"""Weighted means and scatter of several columns, for several classes, in a form that adds."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likeliest._numerics.arrays import Floats, Integers, Mask, rows_at
from likeliest._numerics.one_hot import counting, membership, ones
from likeliest._numerics.runner import BLOCK_CELLS, add_blocks, row_blocks
from likeliest._numerics.selection import grouped_order
from likeliest._stored import Stored

_WIDE = 24  # columns, from which a row is a long enough loop for NumPy


@dataclass(frozen=True, eq=False)
class Moments(Stored):
    """Arrays of [class, column]. `scatter` sums squares about the mean, or products if `full`.

    The mean is kept in two parts, its nearest double and a small offset, so that merging loses no
    digits to a large common level, and equal values have a scatter of exactly 0.
    """

    weight: Floats
    origin: Floats
    offset: Floats
    scatter: Floats

    _state_keys = ("weight", "origin", "offset", "scatter")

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
        cls, x: Any, codes: Integers, classes: int, weights: Floats | None, full: bool
    ) -> "Moments":
        """One pass over rows that each belong to one class.

        NaN cells are left out column by column, or if `full` with their whole row.
        """
        rows, columns = x.shape
        # Long blocks hide the interpreter's share, but every thread should have one.
        cells = max(BLOCK_CELLS, min(BLOCK_CELLS * (4 * classes if full else 8), x.size // 4))
        if full:  # a block must also outweigh the matrices that it yields
            cells = max(min(cells, 1 << 21), 2 * max(columns, 32) * columns * classes)
        else:
            cells = max(min(cells, 2 * BLOCK_CELLS * columns), 16 * columns * classes)
        summarize = _with_products if full else _by_column

        def of_block(part: slice) -> Moments:
            return summarize(x[part], codes[part], classes, rows_at(weights, part))

        with np.errstate(all="ignore"):
            return add_blocks(of_block, row_blocks(rows, columns, cells))

    @classmethod
    def of_all(cls, x: Any, weights: Floats | None, full: bool) -> "Moments":
        """The same for rows that all belong together, with no axis of classes."""
        return cls.of(x, np.zeros(len(x), np.intp), 1, weights, full)[0]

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

    def __getitem__(self, classes: Any) -> "Moments":
        return Moments(
            self.weight[classes], self.origin[classes], self.offset[classes], self.scatter[classes]
        )

    def of_columns(self, kept: Integers) -> "Moments":
        """The full moments of some of the columns."""
        scatter = self.scatter[:, kept[:, None], kept]
        return Moments(self.weight[:, kept], self.origin[:, kept], self.offset[:, kept], scatter)

    def apart(self) -> "Moments":
        """Without the products of different columns."""
        return Moments(self.weight, self.origin, self.offset, self.squares)

    def reindex_classes(self, order: Integers) -> "Moments":
        """The classes in another order, where -1 is a new one with no rows."""
        fields = self.weight, self.origin, self.offset, self.scatter
        return Moments(*(padded(each, order) for each in fields))

    def pooled(self) -> "Moments":
        """All classes as one, with no axis of classes."""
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
    if x.shape[1] >= _WIDE or x.strides[0] == x.itemsize:
        return x.T.astype(float, copy=False)
    return np.ascontiguousarray(x.T, dtype=float)


def _by_column(x: NDArray[Any], codes: Integers, classes: int, weights: Floats | None) -> Moments:
    members = membership(codes, classes, weights)
    counts = np.bincount(codes, weights, classes)
    weight = counts[:, None] + np.zeros(x.shape[1])
    if not counts.any():
        return Moments(weight, weight, weight, weight)
    # Each class's values are measured from one of its own rows: the heaviest, if they differ.
    chosen = np.zeros(classes, np.intp)
    if weights is None:
        chosen[codes] = counting(len(codes))
    else:
        heaviest = np.zeros(classes)
        np.maximum.at(heaviest, codes, weights)
        rows = np.flatnonzero(weights == heaviest[codes])
        chosen[codes[rows]] = rows
    origin = x[chosen].astype(float, order="C")
    if (lacking := np.isnan(origin)).any():
        origin = np.where(lacking, _other_origins(x, codes, classes, weights, lacking), origin)
    deviations = origin.take(codes, axis=0, mode="clip")
    np.subtract(x, deviations, out=deviations)
    if weights is not None and not weights.all():
        deviations[weights == 0] = 0  # such a row does not exist, whatever it holds
    sums = members @ deviations
    if math.isnan(sums.sum()):
        absent = np.isnan(x, order="C")
        np.putmask(deviations, absent, 0)
        weight, sums = members @ (~absent * 1.0), members @ deviations
    squares = members @ np.square(deviations, out=deviations)
    return Moments.about(weight, np.where(weight > 0, origin, 0), sums, squares)


def _other_origins(
    x: NDArray[Any], codes: Integers, classes: int, weights: Floats | None, lacking: Mask
) -> Floats:
    """For the cells that an origin lacks, other values of the same class and column."""
    found = np.zeros(lacking.shape)
    columns = np.flatnonzero(lacking.any(axis=0))
    some = x[:, columns]
    known = some == some if weights is None else (some == some) & (weights > 0)[:, None]
    for column, values, rows in zip(columns, some.T, known.T, strict=True):
        found[codes[rows], column] = values[rows]
    return found


def _with_products(
    x: NDArray[Any], codes: Integers, classes: int, weights: Floats | None
) -> Moments:
    columns = x.shape[1]
    if not (x.flags.c_contiguous or x.flags.f_contiguous):
        x = x.copy(order="K")
    weight, origin, sums = np.zeros((3, classes, columns))
    products = np.zeros((classes, columns, columns))
    if weights is not None:
        codes = np.where(weights > 0, codes, classes)
    order = grouped_order(codes, classes)
    edges = [0, *np.bincount(codes, minlength=classes).cumsum().tolist()]
    for code in range(classes):
        rows = order[edges[code] : edges[code + 1]]
        if not len(rows):
            continue
        if len(rows) == len(x):
            own = np.array(x.T, float, order="C" if columns < _WIDE else "K")
        else:
            own = by_columns(x.take(rows, 0) if x.flags.c_contiguous else x.T.take(rows, 1).T)
        found = _products(own, rows_at(weights, rows), out=products[code])
        weight[code], origin[code], sums[code] = found
    return Moments.about(weight, origin, sums, products)


def _products(x: Floats, weights: Floats | None, out: Floats) -> tuple[Any, Any, Any]:
    """Weight, origin and sums of one class's own [column, row] copy of its rows."""
    each = ones(x.shape[1]) if weights is None else weights
    if math.isnan((x @ each).sum()):
        complete = np.flatnonzero(~np.isnan(x).any(axis=0))
        if not len(complete):
            return 0, 0, 0
        x, each = x[:, complete], each[complete]
    origin = x[:, 0 if weights is None else each.argmax()].copy()
    x -= origin[:, None]
    sums = x @ each
    if weights is not None:
        x *= np.sqrt(each)
    np.matmul(x, x.T, out=out)
    return len(each) if weights is None else each.sum(), origin, sums
