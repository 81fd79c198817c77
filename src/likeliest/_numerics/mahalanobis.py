"""Mahalanobis distances from a centre, also for rows with missing cells."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Mask, Real
from likeliest._numerics.caching import cached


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
    half_logdet: Real  # half the log determinant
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


class Mahalanobis:
    """A centre and a positive definite matrix. No result depends on the columns' units."""

    def __init__(self, centre: Floats, matrix: Floats) -> None:
        self.centre = centre
        self.sd = np.sqrt(np.maximum(matrix.diagonal(), 0))
        spread = self.sd > 1e-15 * np.abs(centre)
        if not spread.all():
            raise SingularError(int(spread.argmin()))
        correlation = matrix / self.sd / self.sd[:, None]
        try:
            root = np.linalg.cholesky(correlation)
        except np.linalg.LinAlgError:
            root = np.zeros_like(matrix)
        if not root.diagonal().min() > 1e-7:
            raise SingularError(int(independent_columns(correlation, 1e-13).argmin()))
        self.root = root * self.sd[:, None]
        self.half_logdet = float(np.log(self.root.diagonal()).sum())

    def moved(self, centre: Floats) -> "Mahalanobis":
        """The same shape around another centre."""
        other = copy.copy(self)
        other.centre = centre
        return other

    @cached
    def whitener(self) -> Floats:
        """The inverse of `root`, which turns deviations into independent standard ones."""
        return np.asarray(whiteners([self])[0])

    @cached
    def precision(self) -> Floats:
        """The inverse of the matrix."""
        return self.whitener.T @ self.whitener

    def measure(self, columns: Floats) -> Distances:
        """The distances of a block that is given as [column, row]."""
        deviations = columns - self.centre[:, None]
        squared = self._squared(deviations)
        if not np.isnan(squared.sum()):
            return Distances(deviations, squared, self.half_logdet, len(columns))
        return self._measure_gappy(columns, deviations)

    def _measure_gappy(self, columns: Floats, deviations: Floats) -> Distances:
        """Each missing cell takes its conditional mean, which gives the marginal distance."""
        np.putmask(deviations, np.isnan(columns), 0)
        pull, filled = self.precision @ deviations, []
        half_logdet, dimensions = np.full(
            (2, columns.shape[1]), [[self.half_logdet], [len(columns)]]
        )
        for each in Gaps.of(columns):
            sd, lacking = self.sd[each.patterns], each.patterns[each.which]
            scales = sd[:, :, None] * sd[:, None, :]
            block = self.precision[each.patterns[:, :, None], each.patterns[:, None, :]] * scales
            covariance = (np.linalg.inv(block) * scales)[each.which]
            cells = lacking, each.rows[:, None]
            deviations[cells] = -np.matvec(covariance, pull[cells])
            change = np.linalg.slogdet(block)[1] / 2 - np.log(sd).sum(axis=1)
            half_logdet[each.rows] += change[each.which]
            dimensions[each.rows] -= lacking.shape[1]
            filled.append((each.rows, lacking, covariance))
        squared = np.nan_to_num(self._squared(deviations), nan=np.inf, posinf=np.inf)
        return Distances(deviations, squared, half_logdet, dimensions, filled)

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
            keys = bits.view(f"V{bits.shape[1]}")[:, 0]
            _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
            patterns = np.nonzero(absent[rows[firsts]])[1].reshape(-1, count)
            found.append(cls(rows, patterns, which))
        return found


def independent_columns(correlation: Floats, tolerance: float) -> Mask:
    """Which columns keep more than `tolerance` of their variance, given the kept ones before."""
    size = len(correlation)
    with suppress(np.linalg.LinAlgError):
        if (np.linalg.cholesky(correlation).diagonal() ** 2 > tolerance).all():
            return np.ones(size, bool)
    root, kept = np.zeros((size, size)), np.zeros(size, bool)
    for j in range(size):
        left = correlation[j:, j] - root[j:, :j] @ root[j, :j]
        if left[0] > tolerance:
            kept[j], root[j:, j] = True, left / np.sqrt(left[0])
    return kept


def whiteners(members: Sequence[Mahalanobis]) -> Floats:
    """The whitener of each, worked out together."""
    sd = np.array([each.sd for each in members])[:, None]
    return np.asarray(_lower_inverse(np.array([each.root for each in members]) / sd.mT) / sd)


def _lower_inverse(roots: Floats) -> Floats:
    """By halves, since NumPy's general inverse does six times the work."""
    size = roots.shape[1]
    if size <= 8 or roots.size < 1000:
        return np.asarray(np.linalg.inv(roots), float)
    half, inverses = size // 2, np.zeros_like(roots)
    inverses[:, :half, :half] = top = _lower_inverse(roots[:, :half, :half])
    inverses[:, half:, half:] = rest = _lower_inverse(roots[:, half:, half:])
    inverses[:, half:, :half] = -rest @ (roots[:, half:, :half] @ top)
    return inverses
