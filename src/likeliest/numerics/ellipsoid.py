"""Mahalanobis distances from a centre, also for rows with missing cells."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from likeliest.numerics.arrays import Floats, Integers, Real
from likeliest.numerics.caching import cached
from likeliest.numerics.runner import BLOCK_CELLS, row_blocks


class SingularError(ValueError):
    """A scatter matrix has no inverse. `column` is the first that adds nothing to those before."""

    def __init__(self, column: int) -> None:
        super().__init__(column)
        self.column = column


@dataclass(frozen=True, eq=False)
class Distances:
    """Rows measured against an ellipsoid, each in the columns that it has."""

    deviations: Floats  # [column, row]; a missing cell holds its conditional mean
    squared: Floats
    log_volume: Real  # half the log determinant
    dimensions: Real
    gaps: list[tuple[Integers, Integers, Floats]] = field(default_factory=list)

    def unseen_scatter(self, weights: Floats) -> Real:
        """The weighted sum of the missing cells' conditional covariances."""
        size = len(self.deviations)
        total = np.zeros((size, size))
        for rows, columns, covariance in self.gaps:
            places = columns[:, :, None] * size + columns[:, None, :]
            terms = covariance * weights[rows, None, None]
            total += np.bincount(places.ravel(), terms.ravel(), size * size).reshape(size, size)
        return total


class Ellipsoid:
    """A centre and a positive definite matrix. No result depends on the columns' units."""

    def __init__(self, centre: Floats, matrix: Floats) -> None:
        self.centre = centre
        self.sd = np.sqrt(np.maximum(matrix.diagonal(), 0))
        if not (spread := self.sd > 1e-15 * np.abs(centre)).all():
            raise SingularError(int(spread.argmin()))
        correlation = matrix / self.sd / self.sd[:, None]
        try:
            root = np.linalg.cholesky(correlation)
        except np.linalg.LinAlgError:
            root = np.zeros_like(matrix)
        if not root.diagonal().min() > 1e-7:
            raise SingularError(int(independent_columns(correlation, 1e-13).argmin()))
        self.root = root * self.sd[:, None]
        self.whitener = np.linalg.inv(root) / self.sd
        self.log_volume = float(np.log(self.root.diagonal()).sum())

    @cached
    def precision(self) -> Floats:
        """The inverse of the matrix."""
        return self.whitener.T @ self.whitener

    def measure(self, columns: Floats, gaps: "list[Gaps] | None" = None) -> Distances:
        """The distances of a block that is given as [column, row], with its gaps if known."""
        deviations = columns - self.centre[:, None]
        if gaps is None:
            squared = self._squared(deviations)
            if not np.isnan(squared.sum()):
                return Distances(deviations, squared, self.log_volume, len(columns))
            gaps = Gaps.of(columns)
        np.putmask(deviations, np.isnan(columns), 0)
        pull, filled = self.precision @ deviations, []
        log_volume, dimensions = np.full((2, columns.shape[1]), [[self.log_volume], [len(columns)]])
        for each in gaps:
            sd, lacking = self.sd[each.patterns], each.patterns[each.which]
            scales = sd[:, :, None] * sd[:, None, :]
            block = self.precision[each.patterns[:, :, None], each.patterns[:, None, :]] * scales
            covariance = (np.linalg.inv(block) * scales)[each.which]
            cells = lacking, each.rows[:, None]
            deviations[cells] = -np.matvec(covariance, pull[cells])
            log_volume[each.rows] += (np.linalg.slogdet(block)[1] / 2 - np.log(sd).sum(axis=1))[
                each.which
            ]
            dimensions[each.rows] -= lacking.shape[1]
            filled.append((each.rows, lacking, covariance))
        squared = np.nan_to_num(self._squared(deviations), nan=np.inf, posinf=np.inf)
        return Distances(deviations, squared, log_volume, dimensions, filled)

    def _squared(self, deviations: Floats) -> Floats:
        white = self.whitener @ deviations
        squared: Floats = np.einsum("ij,ij->j", white, white)
        return squared


@dataclass(frozen=True, eq=False)
class Gaps:
    """Rows that lack equally many cells. They are solved together, whichever cells those are."""

    rows: Integers
    patterns: Integers  # [pattern, the columns that it lacks]
    which: Integers  # each row's pattern

    @classmethod
    def of(cls, columns: Floats) -> "list[Gaps]":
        """The gaps of a [column, row] block."""
        absent, found = np.isnan(columns.T), []
        counts = absent.sum(axis=1)
        for count in np.unique(counts[counts > 0]):
            rows = np.flatnonzero(counts == count)
            bits = np.ascontiguousarray(np.packbits(absent[rows], axis=1))
            _, firsts, which = np.unique(
                bits.view(f"V{bits.shape[1]}")[:, 0], return_index=True, return_inverse=True
            )
            found.append(cls(rows, np.nonzero(absent[rows[firsts]])[1].reshape(-1, count), which))
        return found


class Ellipsoids:
    """Several ellipsoids, measured by one matrix product."""

    def __init__(self, members: Sequence[Ellipsoid]) -> None:
        self.members = members
        self.centre = np.mean([each.centre for each in members], axis=0)
        self.log_volumes = np.array([[each.log_volume] for each in members])
        # The last column moves the common centre to each one's own.
        self.whiteners = np.concatenate(
            [np.c_[each.whitener, each.whitener @ (self.centre - each.centre)] for each in members]
        )

    def measure(self, columns: Floats, gappy: bool) -> tuple[Floats, Floats, Real]:
        """Squared distances and log volumes as [ellipsoid, row], and each row's dimensions."""
        size, count = columns.shape
        lifted = np.empty_like(columns, shape=(size + 1, count))
        np.subtract(columns, self.centre[:, None], out=lifted[:size])
        lifted[size] = 1
        squared = np.empty((len(self.members), count))
        for part in row_blocks(count, len(self.whiteners), 2 * BLOCK_CELLS):  # to stay in cache
            white = (self.whiteners @ lifted[:, part]).reshape(len(squared), size, -1)
            np.einsum("kij,kij->kj", white, white, out=squared[:, part])
        if not gappy or not len(rows := np.flatnonzero(np.isnan(squared[0]))):
            return squared, self.log_volumes, size
        log_volumes, dimensions = self.log_volumes + np.zeros(count), np.full(count, float(size))
        some = columns[:, rows]
        gaps = Gaps.of(some)
        for k, member in enumerate(self.members):
            found = member.measure(some, gaps)
            squared[k, rows], log_volumes[k, rows], dimensions[rows] = (
                found.squared,
                found.log_volume,
                found.dimensions,
            )
        return squared, log_volumes, dimensions


def independent_columns(correlation: Floats, tolerance: float) -> np.typing.NDArray[np.bool_]:
    """Which columns keep more than `tolerance` of their variance, given the kept ones before."""
    size = len(correlation)
    root, kept = np.zeros((size, size)), np.zeros(size, bool)
    for j in range(size):
        left = correlation[j:, j] - root[j:, :j] @ root[j, :j]
        if left[0] > tolerance:
            kept[j], root[j:, j] = True, left / np.sqrt(left[0])
    return kept
