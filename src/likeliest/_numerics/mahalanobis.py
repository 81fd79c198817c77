"""Mahalanobis distances from one center or several, also for rows with missing cells."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Mask, Real
from likeliest._numerics.caching import cached
from likeliest._numerics.runner import BLOCK_CELLS, row_blocks

_COMMON = 64  # rows with the same cells missing


class SingularError(ValueError):
    """A scatter matrix has no inverse.

    `column` is the first that adds nothing to those before, and `index` the matrix in its batch.
    """

    def __init__(self, column: int, index: int = 0) -> None:
        super().__init__(column, index)
        self.column, self.index = column, index


@dataclass(frozen=True, eq=False)
class Distances:
    """The distances of some rows, each in the columns that it has."""

    deviations: Floats  # [column, row]; a missing cell holds its conditional mean
    squared: Floats
    half_logdet: Real  # half the log determinant
    dimensions: Real
    gaps: list[tuple[Integers, Integers, Floats]] = field(default_factory=list)

    def unseen_scatter(self, weights: Floats) -> Real:
        """The weighted sum of the missing cells' conditional covariances, for one center."""
        size = len(self.deviations)
        total = np.zeros((size, size))
        for rows, columns, covariance in self.gaps:
            places = columns[:, :, None] * size + columns[:, None, :]
            terms = covariance * weights[rows, None, None]
            total += np.bincount(places.ravel(), terms.ravel(), size * size).reshape(size, size)
        return total


class Mahalanobis:
    """A center and a positive definite matrix. No result depends on the columns' units.

    Several centers make a batch, with one matrix each or one for all. Results then have the batch
    as their first axis.
    """

    def __init__(self, center: Floats, matrix: Floats) -> None:
        self.center = center
        self.sd = np.sqrt(np.maximum(matrix.diagonal(0, -2, -1), 0))
        spread = np.atleast_2d(self.sd > 1e-15 * np.abs(center))
        if not spread.all():
            index, column = np.argwhere(~spread)[0].tolist()
            raise SingularError(column, index)
        correlation = matrix / self.sd[..., None, :] / self.sd[..., None]
        factor = _cholesky(correlation, 1e-14)
        if factor is None:
            kept = [independent_columns(each, 1e-13) for each in np.array(correlation, ndmin=3)]
            raise SingularError(*divmod(int(np.argmin(kept)), matrix.shape[-1])[::-1])
        self.cholesky = factor * self.sd[..., None]
        self.half_logdet = np.log(self.cholesky.diagonal(0, -2, -1)).sum(axis=-1)

    @cached
    def whitener(self) -> Floats:
        """The inverse of `cholesky`, which turns deviations into independent standard ones."""
        return _lower_inverse(self.cholesky / self.sd[..., None]) / self.sd[..., None, :]

    @cached
    def precision(self) -> Floats:
        """The inverse of the matrix."""
        return self.whitener.mT @ self.whitener

    def distances(self, columns: Floats) -> Distances:
        """The distances of a block that is given as [column, row]."""
        deviations = columns - self.center[..., None]
        if np.isnan(columns.sum()):
            return self._marginal_distances(columns, deviations)
        half_logdet = self.half_logdet[:, None] if self.half_logdet.ndim else self.half_logdet
        return Distances(deviations, self._squared(deviations), half_logdet, len(columns))

    def squared_distances(self, columns: Floats, has_missing: bool) -> tuple[Floats, Real, Real]:
        """`squared`, `half_logdet` and `dimensions` of a batch, quickly and in bounded memory."""
        size, count = columns.shape
        if count == 1 and has_missing:  # which needs no sorting by pattern
            found = self.distances(columns)
            return found.squared, found.half_logdet, found.dimensions
        if not has_missing:
            return self._squared_by_bands(columns), self.half_logdet.reshape(-1, 1), size
        squared, half_logdets = np.zeros((2, len(self.center), count))
        for alike, patterns, which in _missing_patterns(absent := np.isnan(columns), fewest=0):
            # The rows of a common pattern pay for a factorization of the columns that they have.
            lacking = patterns.shape[1]
            common = np.bincount(which) >= (max(size - lacking, _COMMON) if lacking else 0)
            for pattern in np.flatnonzero(common) if lacking < size else ():
                rows = alike[which == pattern]
                present = np.flatnonzero(~absent[:, rows[0]])
                marginal = self._marginal(present).squared_distances(
                    columns[np.ix_(present, rows)], False
                )
                squared[:, rows], half_logdets[:, rows], _ = marginal
            rare = alike[~common[which]]
            width = len(squared) * max(size, lacking**2 // 4)
            for part in row_blocks(len(rare), width, 8 * BLOCK_CELLS) if len(rare) else ():
                rows = rare[part]
                each = self.distances(columns[:, rows])
                squared[:, rows], half_logdets[:, rows] = each.squared, each.half_logdet
        return squared, half_logdets, size - absent.sum(axis=0, dtype=float)

    def _marginal(self, present: Integers) -> "Mahalanobis":
        if len(present) == self.center.shape[-1]:
            return self
        factor = self.cholesky[..., present, :]
        return Mahalanobis(self.center[..., present], factor @ factor.mT)

    def _marginal_distances(self, columns: Floats, deviations: Floats) -> Distances:
        """Each missing cell takes its conditional mean, which gives the marginal distance."""
        absent = np.isnan(columns)
        np.copyto(deviations, 0, where=absent)
        gradient, gaps = self.precision @ deviations, []
        half_logdet = np.add.outer(self.half_logdet, np.zeros(columns.shape[1]))
        for rows, patterns, which in _missing_patterns(absent, fewest=1):
            sd, lacking = self.sd[..., patterns], patterns[which]
            scales = sd[..., None] * sd[..., None, :]
            block = self.precision[..., patterns[:, :, None], patterns[:, None, :]] * scales
            covariance = (np.linalg.inv(block) * scales)[..., which, :, :]
            cells = ..., lacking, rows[:, None]
            deviations[cells] = -np.matvec(covariance, gradient[cells])
            change = np.linalg.slogdet(block)[1] / 2 - np.log(sd).sum(axis=-1)
            half_logdet[..., rows] += change[..., which]
            gaps.append((rows, lacking, covariance))
        squared = np.fmin(self._squared(deviations), np.inf)  # an overflow may have left NaN
        return Distances(deviations, squared, half_logdet, (~absent).sum(axis=0) * 1.0, gaps)

    def _squared(self, deviations: Floats) -> Floats:
        white = self.whitener @ deviations
        squared: Floats = np.einsum("...ij,...ij->...j", white, white)
        return squared

    def _squared_by_bands(self, columns: Floats) -> Floats:
        """Rows become (1, x - origin), so that one product centers and whitens them for all."""
        size, count = columns.shape
        origin, bands = self._bands
        affine = np.empty_like(columns, shape=(1 + size, count))
        affine[0] = 1
        np.subtract(columns, origin, out=affine[1:])
        squared = np.zeros((len(self.center), count))
        for band in bands:
            # Short enough to stay in cache, yet long enough to pay for reading a wide band.
            cells = max(2 * BLOCK_CELLS, min(size, 256) * len(band))
            for part in row_blocks(count, len(band), cells):
                white = band @ affine[: band.shape[1], part]
                white = white.reshape(len(squared), -1, white.shape[1])
                squared[:, part] += np.einsum("kij,kij->kj", white, white)
        return squared

    @cached
    def _bands(self) -> tuple[Floats, list[Floats]]:
        """The whiteners are triangular, so that their upper rows need only the first columns."""
        count, size = self.center.shape
        origin = self.center.mean(axis=0)
        whiteners = np.broadcast_to(self.whitener, (count, size, size))
        affine = np.concatenate([whiteners @ (origin - self.center)[:, :, None], whiteners], axis=2)
        edges = np.linspace(0, size, 1 + int(np.clip(size // 16, 1, 8))).astype(int)
        bands = [affine[:, a:b, : 1 + b].reshape(-1, 1 + b) for a, b in pairwise(edges)]
        return origin[:, None], bands


def independent_columns(correlation: Floats, tolerance: float) -> Mask:
    """Which columns keep more than `tolerance` of their variance, given the kept ones before."""
    size = len(correlation)
    if _cholesky(correlation, tolerance) is not None:
        return np.ones(size, bool)
    factor, kept = np.zeros((size, size)), np.zeros(size, bool)
    for j in range(size):
        left = correlation[j:, j] - factor[j:, :j] @ factor[j, :j]
        if left[0] > tolerance:
            kept[j], factor[j:, j] = True, left / np.sqrt(left[0])
    return kept


def _cholesky(correlation: Floats, tolerance: float) -> Floats | None:
    """The factor, or None if some column keeps no more than `tolerance` of its variance."""
    with suppress(np.linalg.LinAlgError):
        factor = np.asarray(np.linalg.cholesky(correlation), float)
        if (factor.diagonal(0, -2, -1) ** 2 > tolerance).all():
            return factor
    return None


def _missing_patterns(absent: Mask, fewest: int) -> Iterator[tuple[Integers, Integers, Integers]]:
    """Rows that lack equally many cells, the sets of columns that they lack, and each row's set."""
    if (absent == absent[:, :1]).all():
        rows = np.arange(absent.shape[1])
        yield rows, absent[:, 0].nonzero()[0][None], 0 * rows
        return
    counts = absent.sum(axis=0)
    for count in np.unique(counts[counts >= fewest]):
        rows = np.flatnonzero(counts == count)
        by_row = absent.T[rows]
        bits = np.ascontiguousarray(np.packbits(by_row, axis=1))
        keys = bits.view(f"V{bits.shape[1]}")[:, 0]
        _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
        yield rows, np.nonzero(by_row[firsts])[1].reshape(len(firsts), count), which


def _lower_inverse(factors: Floats) -> Floats:
    """By halves, since NumPy's general inverse does six times the work."""
    size = factors.shape[-1]
    if size <= 8 or factors.size < 1000:
        return np.asarray(np.linalg.inv(factors), float)
    half, inverses = size // 2, np.zeros_like(factors)
    inverses[..., :half, :half] = top = _lower_inverse(factors[..., :half, :half])
    inverses[..., half:, half:] = rest = _lower_inverse(factors[..., half:, half:])
    inverses[..., half:, :half] = -rest @ (factors[..., half:, :half] @ top)
    return inverses
