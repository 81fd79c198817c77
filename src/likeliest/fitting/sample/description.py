"""What a fit says of its data, and by which two fits tell that their data are the same."""

import zlib
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np

from likeliest._stored import Stored
from likeliest.distributions.summary import SufficientStatistics
from likeliest.fitting.sample.blocks import Censoring
from likeliest.fitting.sample.counts import SampleCounts
from likeliest.wording import shown

Limit = float | str | None  # of truncation: one number, PER_ROW, or none
PER_ROW = "a limit per row"


@dataclass(frozen=True)
class DataDescription(Stored):
    """The weight of the censored rows, the truncation, and checksums that hold no raw value.

    Attributes
    ----------
    left_censored, right_censored, interval_censored : float
        The weight of the rows of each kind.
    truncation : pair
        The lower and the upper limit: a number, "a limit per row", or None.
    checksums : tuple of float
        By which a likelihood-ratio test tells that two fits have the same data.
    """

    left_censored: float = 0.0
    right_censored: float = 0.0
    interval_censored: float = 0.0
    truncation: tuple[Limit, Limit] = (None, None)
    checksums: tuple[float, ...] = ()  # none where the data were never seen, or not recorded

    _state_keys = (
        "left_censored",
        "right_censored",
        "interval_censored",
        "truncation",
        "checksums",
    )

    @classmethod
    def _of_sample(
        cls, sample_counts: SampleCounts, batch_index: int, truncation: tuple[object, object]
    ) -> Self:
        """Of one group of a sample. `truncation` is the pair of limits as they were given."""
        left, right, interval = (
            float(sample_counts.weight_of(kind)[batch_index])
            for kind in (Censoring.LEFT, Censoring.RIGHT, Censoring.INTERVAL)
        )
        low, high = map(_limit, truncation)
        checksums = (
            *_checksums(sample_counts.exact.pick(batch_index)),
            *sample_counts.limit_sums[batch_index].tolist(),
        )
        return cls(left, right, interval, (low, high), checksums)

    @property
    def censored(self) -> float:
        """The weight of all the censored rows."""
        return self.left_censored + self.right_censored + self.interval_censored

    def _matches(self, other: "DataDescription") -> bool:
        """Whether nothing tells the observations, their censoring or their truncation apart."""
        if not self.checksums or not other.checksums:
            return True
        ours, theirs = ((each.censored, *each.checksums) for each in (self, other))
        # Sums of the same numbers in another order differ by rounding.
        return len(ours) == len(theirs) and np.allclose(ours, theirs, rtol=1e-10, atol=0)

    def phrases(self) -> list[str]:
        """Such as "58 right-censored" and "truncated below 1"."""
        kinds = {
            "left": self.left_censored,
            "right": self.right_censored,
            "interval": self.interval_censored,
        }
        censoring = [f"{shown(weight)} {kind}-censored" for kind, weight in kinds.items() if weight]
        sides = zip(("below", "above"), self.truncation, strict=True)
        limits = [f"{side} {shown(limit)}" for side, limit in sides if limit is not None]
        return censoring + ([f"truncated {' and '.join(limits)}"] if limits else [])


def _checksums(exact: SufficientStatistics) -> tuple[float, float]:
    """A hash of the extremes, and the mean, shifted so that one near 0 is not all rounding."""
    if not exact.weight:
        return 0.0, 0.0
    extremes = np.array([exact.low, exact.high], dtype="<f8") + 0.0
    return float(zlib.crc32(extremes.tobytes())), float(exact.mean + 2 * np.abs(extremes).max())


def _limit(given: object) -> Limit:
    if isinstance(given, Real):
        return float(given) if np.isfinite(float(given)) else None
    return None if given is None else PER_ROW
