"""Mahalanobis distances from a centre, also for rows with missing cells."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from likeliest.numerics.arrays import Floats, Integers, Real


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
        size, total = len(self.deviations), 0.0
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

    @cached_property
    def precision(self) -> Floats:
        """The inverse of the matrix."""
        return self.whitener.T @ self.whitener

    def measure(self, columns: Floats) -> Distances:
        """The distances of a block that is given as [column, row]."""
        deviations = columns - self.centre[:, None]
        squared = self._squared(deviations)
        if not np.isnan(squared.sum()):
            return Distances(deviations, squared, self.log_volume, len(columns))
        absent = np.isnan(deviations)
        deviations[absent] = 0
        counts, pull = absent.sum(axis=0), self.precision @ deviations
        log_volume, gaps = np.full(len(counts), self.log_volume), []
        # Rows that lack equally many cells are solved together, whichever cells those are.
        for count in np.unique(counts[counts > 0]):
            alike = np.flatnonzero(counts == count)
            for rows in np.array_split(alike, -(-len(alike) * count**2 // 500_000)):
                lacking = np.nonzero(absent[:, rows].T)[1].reshape(len(rows), count)
                sd = self.sd[lacking]
                scales = sd[:, :, None] * sd[:, None, :]
                block = self.precision[lacking[:, :, None], lacking[:, None, :]] * scales
                covariance = np.linalg.inv(block) * scales
                deviations[lacking, rows[:, None]] = -np.matvec(
                    covariance, pull[lacking, rows[:, None]]
                )
                log_volume[rows] += np.linalg.slogdet(block)[1] / 2 - np.log(sd).sum(axis=1)
                gaps.append((rows, lacking, covariance))
        squared = np.nan_to_num(self._squared(deviations), nan=np.inf, posinf=np.inf)
        return Distances(deviations, squared, log_volume, len(columns) - counts, gaps)

    def _squared(self, deviations: Floats) -> Floats:
        white = self.whitener @ deviations
        squared: Floats = np.einsum("ij,ij->j", white, white)
        return squared


def independent_columns(correlation: Floats, tolerance: float) -> np.typing.NDArray[np.bool_]:
    """Which columns keep more than `tolerance` of their variance, given the kept ones before."""
    size = len(correlation)
    root, kept = np.zeros((size, size)), np.zeros(size, bool)
    for j in range(size):
        left = correlation[j:, j] - root[j:, :j] @ root[j, :j]
        if left[0] > tolerance:
            kept[j], root[j:, j] = True, left / np.sqrt(left[0])
    return kept
