"""The rows of a fit sorted by group, once, so that each group's fit reads only its own."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from likeliest._data.columns import Labels
from likeliest._data.matrix import Batch, Matrix, Reader
from likeliest._data.observations import DataSpec
from likeliest._data.sources import InMemory, Source
from likeliest._numerics.arrays import Integers, Mask, ones_unless
from likeliest._numerics.moments import Moments

GATHERED_CELLS = 20_000_000  # a longer stream is read again for each group


@dataclass(frozen=True, eq=False)
class Partition:
    """Group g has the rows from `starts[g]` to `starts[g + 1]`. Those of no group come first."""

    source: Source
    labels: Labels
    starts: Integers
    batch: Batch | None  # unless the stream is too long

    @classmethod
    def of(cls, data_spec: DataSpec, source: Source) -> "Partition":
        """Read and sort the rows."""
        if isinstance(source, InMemory):
            batch, labels = Batch.read(data_spec, source.data, 0)
        else:
            labels = data_spec.labels
            sizes, cells = source.total(partial(_sizes, data_spec)).T
            if cells.sum() > GATHERED_CELLS:
                assert labels is not None
                return cls(source, labels, sizes.cumsum(), None)
            batch = Batch.joined(source.total(lambda *chunk: [Batch.read(data_spec, *chunk)[0]]))
        assert labels is not None
        assert batch.groups is not None
        # NumPy sorts short integers by radix, in linear time.
        slots = (batch.groups + 1).astype(np.min_scalar_type(len(labels)))
        starts = np.bincount(slots, minlength=len(labels) + 1).cumsum()
        return cls(source, labels, starts, batch.take(slots.argsort(kind="stable")))

    @property
    def unlabeled(self) -> int:
        """The number of rows that have no group."""
        return int(self.starts[0])

    def matrix(self, reader: Reader) -> Matrix:
        """The rows of the reader's group."""
        assert reader.group is not None
        if self.batch is None:
            return Matrix(reader, self.source)
        rows = slice(*self.starts[reader.group : reader.group + 2])
        return Matrix(reader, self.source, self.batch.take(rows))

    def regular(self, jointly: bool) -> Mask:
        """The groups whose complete rows clearly vary in every column, or `jointly` direction."""
        size = len(self.labels)
        if self.batch is None or not size:
            return np.zeros(size, bool)
        batch = self.batch.take(slice(self.unlabeled, None))
        assert batch.groups is not None
        x, groups = batch.x, batch.groups
        regular = np.ones(size, bool)
        weights = batch.weights
        if not np.isfinite(np.einsum("ij->", x)):
            complete = np.asarray(np.isfinite(x).all(axis=1))
            regular[groups[~complete if jointly else np.isinf(x).any(axis=1)]] = False
            x = np.where(complete[:, None], x, 0.0)
            weights = ones_unless(weights, len(x)) * complete
        moments = Moments.of(x, groups, size, weights, jointly)
        weight = np.bincount(groups, weights, size)
        spread = np.sqrt(moments.squares / weight[:, None])
        clear = (spread > 1e-7 * np.abs(moments.mean) + 1e-100) & (spread < 1e100)
        regular &= (weight > 1.5) & clear.all(axis=1)
        if jointly:
            scale = np.sqrt(moments.squares[regular])
            correlations = moments.scatter[regular] / (scale[:, :, None] * scale[:, None, :])
            regular[regular] = np.linalg.eigvalsh(correlations)[:, 0] > 1e-6
        return regular


def _sizes(data_spec: DataSpec, chunk: Any, first_row: int) -> Integers:
    """The rows and the cells of no group, and then of each."""
    batch, labels = Batch.read(data_spec, chunk, first_row)
    assert labels is not None
    assert batch.groups is not None
    rows = np.bincount(batch.groups + 1, minlength=len(labels) + 1)
    return np.outer(rows, [1, batch.x.shape[1]])
