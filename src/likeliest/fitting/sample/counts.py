"""The first pass over a sample: what each group holds."""

from dataclasses import dataclass

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Mask
from likeliest._numerics.caching import cached
from likeliest.distributions.summary import SufficientStatistics
from likeliest.fitting.sample.blocks import Block, Censoring
from likeliest.fitting.sample.validation import InvalidRows, ValidatedData, all_faults

# The columns of `SampleCounts.sums`, after one for the weight of each kind.
_ROWS = len(Censoring)
_SUM = len(Censoring) + 1
_LIMITS = len(Censoring) + 2  # of censoring, and next of truncation
_TRUNCATED = len(Censoring) + 4


@dataclass(frozen=True, eq=False)
class SampleCounts:
    """By group: the weight of each kind of row, and the range and sum of the exact values."""

    sums: Floats
    low: Floats
    high: Floats
    missing: Integers
    faults: dict[int, InvalidRows]

    @classmethod
    def of(cls, validated: ValidatedData) -> "SampleCounts":
        """The counts of one chunk."""
        size = validated.blocks.size
        sums = np.zeros((size, _TRUNCATED + 1))
        low = np.full(size, np.inf)
        high = np.full(size, -np.inf)
        with np.errstate(all="ignore"):
            for block, counted in validated.blocks.each(_count):
                at = block.batch_indices
                sums[at] += counted[..., 2:]
                low[at] = np.minimum(low[at], counted[..., 0])
                high[at] = np.maximum(high[at], counted[..., 1])
        return cls(sums, low, high, validated.missing, validated.faults)

    @classmethod
    def of_exact(
        cls, rows: int, weight: float, total: float, missing: int, low: float, high: float
    ) -> "SampleCounts":
        """The counts of one sample of exact values, whose weighted sum is `total`."""
        sums = np.zeros((1, _TRUNCATED + 1))
        sums[0, Censoring.EXACT], sums[0, _ROWS], sums[0, _SUM] = weight, rows, total
        return cls(sums, np.array([low]), np.array([high]), np.array([missing, 0]), {})

    def __add__(self, later: "SampleCounts") -> "SampleCounts":
        faults = all_faults(self.faults, later.faults)
        low = np.minimum(self.low, later.low)
        high = np.maximum(self.high, later.high)
        return SampleCounts(self.sums + later.sums, low, high, self.missing + later.missing, faults)

    @cached
    def weight(self) -> Floats:
        """n: the sum of the weights of all rows."""
        total: Floats = self.sums[:, :_ROWS].sum(axis=1)
        return total

    @property
    def rows(self) -> Floats:
        """How many rows are stored, whatever their weights."""
        return self.sums[:, _ROWS]

    def weight_of(self, kind: Censoring) -> Floats:
        """The weight of the rows of one kind."""
        return self.sums[:, kind]

    @property
    def limit_sums(self) -> Floats:
        """Checksums of the limits of censoring and of truncation, as [group, 2]."""
        return self.sums[:, _LIMITS:_TRUNCATED]

    @cached
    def censored(self) -> bool:
        """Whether any row is not exact."""
        return bool(self.sums[:, 1:_ROWS].any())

    @cached
    def truncated(self) -> bool:
        """Whether any row could have gone unseen."""
        return bool(self.sums[:, _TRUNCATED].any())

    @property
    def plain(self) -> bool:
        """Whether all rows are exact and untruncated."""
        return not self.censored and not self.truncated

    @property
    def overflowed(self) -> Mask:
        """Whether each group's values are too large to be added up."""
        return ~np.isfinite(self.sums[:, _SUM])

    @cached
    def exact(self) -> SufficientStatistics:
        """The exact values' summary, so far without a family's statistics."""
        weight = self.sums[:, Censoring.EXACT]
        with np.errstate(all="ignore"):
            # Rounding may carry the mean of equal values past them.
            mean = np.minimum(np.maximum(self.sums[:, _SUM] / weight, self.low), self.high)
        return SufficientStatistics(
            weight, self.low, self.high, np.where(self.overflowed, np.nan, mean)
        )


def _count(block: Block) -> Floats:
    """By group: the least and the greatest exact value, and then a line of `SampleCounts.sums`."""
    rows = block.rows
    counted = [np.inf, -np.inf] + [0.0] * (_TRUNCATED + 1)
    if block.kind not in (Censoring.EXACT, Censoring.UNINFORMATIVE):
        ends = rows.x if block.upper is None else rows.x + np.pi * block.upper
        # Each kind of limit adds differently, and no terms cancel.
        counted[2 + _LIMITS + block.truncation] = rows.total(np.hypot(ends - block.kind, 1))
    if block.truncation:
        counted[2 + _TRUNCATED] = 1.0
        return block.stack(counted)
    counted[2 + block.kind] = rows.weight
    counted[2 + _ROWS] = rows.x.shape[-1]
    if block.kind is Censoring.EXACT:
        counted[:2] = rows.low, rows.high
        counted[2 + _SUM] = rows.sum
    return block.stack(counted)
