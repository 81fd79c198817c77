"""Distances from several ellipsoids at once, by matrix products that they share."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Real
from likeliest._numerics.caching import cached
from likeliest._numerics.mahalanobis import Mahalanobis, whiteners
from likeliest._numerics.runner import BLOCK_CELLS, row_blocks


class MahalanobisBatch:
    """A row is lifted to (1, x - centre), so that one product also moves it to each own centre."""

    def __init__(self, members: Sequence[Mahalanobis]) -> None:
        self.members = members
        self.centre = np.mean([each.centre for each in members], axis=0)
        self.half_logdets = np.array([[each.half_logdet] for each in members])

    def measure(self, columns: Floats, has_missing: bool) -> tuple[Floats, Floats, Real]:
        """Squared distances and log volumes as [ellipsoid, row], and each row's dimensions."""
        size, count = columns.shape
        lifted = np.empty_like(columns, shape=(1 + size, count))
        lifted[0] = 1
        np.subtract(columns, self.centre[:, None], out=lifted[1:])
        if not has_missing:
            return self._squared(lifted), self.half_logdets, size
        absent = np.isnan(columns)
        lifted[1:][absent] = 0
        squared = self._squared(lifted)
        half_logdets = self.half_logdets + np.zeros(count)
        lacking = absent.sum(axis=0)
        for number in np.unique(lacking[lacking > 0]).tolist():
            alike = np.flatnonzero(lacking == number)
            width = len(self.members) * max(size, number**2)
            for rows in (alike[part] for part in row_blocks(len(alike), width, 4 * BLOCK_CELLS)):
                gaps = np.nonzero(absent[:, rows].T)[1].reshape(len(rows), number)
                found = self._marginal(lifted[:, rows], gaps, squared[:, rows])
                squared[:, rows], half_logdets[:, rows] = found or self._one_by_one(
                    columns[:, rows]
                )
        return squared, half_logdets, size - lacking.astype(float)

    def _squared(self, lifted: Floats) -> Floats:
        count, size = lifted.shape[1], len(self.centre)
        squared = np.zeros((len(self.members), count))
        for band in self._bands:
            # Short enough to stay in cache, yet long enough to pay for reading a wide band.
            cells = max(2 * BLOCK_CELLS, min(size, 256) * len(band))
            for part in row_blocks(count, len(band), cells):
                white = band @ lifted[: band.shape[1], part]
                white = white.reshape(len(squared), -1, white.shape[1])
                squared[:, part] += np.einsum("kij,kij->kj", white, white)
        return squared

    @cached
    def _bands(self) -> list[Floats]:
        """The whiteners are triangular, so that their upper rows need only the first columns."""
        size = len(self.centre)
        lifted = self._lifted(self._whiteners)
        edges = np.linspace(0, size, 1 + int(np.clip(size // 16, 1, 8))).astype(int)
        return [lifted[:, a:b, : 1 + b].reshape(-1, 1 + b) for a, b in pairwise(edges)]

    def _marginal(
        self, lifted: Floats, gaps: Integers, filled: Floats
    ) -> tuple[Floats, Floats] | None:
        """Let the missing cells move to where each distance is least. None if digits are lost.

        Bordering their block of the precision with their pull makes one factorisation give both
        that distance and the volume that they take away.
        """
        rows, number = gaps.shape
        members, size = len(self.members), len(self.centre)
        pulls = (lifted.T @ self._precisions.reshape(-1, 1 + size).T).reshape(rows, size, members)
        bordered = np.empty((rows, number + 1, number + 1, members))
        bordered[:, :-1, :-1] = self._by_pair[gaps[:, :, None], gaps[:, None, :]]
        bordered[:, -1, :-1] = pulls[np.arange(rows)[:, None], gaps]
        bordered[:, -1, -1] = filled.T + 1
        try:
            root = np.linalg.cholesky(np.moveaxis(bordered, 3, 0)).diagonal(0, 2, 3)
        except np.linalg.LinAlgError:
            return None
        left = root[:, :, -1] ** 2
        if not (self._well_conditioned and (filled < 1e4 * left).all()):
            return None
        return np.maximum(left - 1, 0), self.half_logdets + np.log(root[:, :, :-1]).sum(axis=2)

    def _one_by_one(self, columns: Floats) -> tuple[Floats, Floats]:
        found = [member.measure(columns) for member in self.members]
        return np.array([it.squared for it in found]), np.array([it.half_logdet for it in found])

    @cached
    def _precisions(self) -> Floats:
        """As [column, ellipsoid, lifted column]."""
        return self._lifted(self._whiteners.mT @ self._whiteners).transpose(1, 0, 2).copy()

    @cached
    def _by_pair(self) -> Floats:
        """The same without the lift, as [column, column, ellipsoid]."""
        return self._precisions[:, :, 1:].transpose(0, 2, 1).copy()

    @cached
    def _well_conditioned(self) -> bool:
        variances = np.square([each.sd for each in self.members])
        return bool((self._by_pair.diagonal() * variances).max() < 1e5)

    @cached
    def _whiteners(self) -> Floats:
        return whiteners(self.members)

    def _lifted(self, matrices: Floats) -> Floats:
        gaps = np.array([self.centre - each.centre for each in self.members])
        return np.concatenate([matrices @ gaps[:, :, None], matrices], axis=2)
