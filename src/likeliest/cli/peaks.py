"""`--threshold`: the values above it are fitted, and the rest only counted."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import polars as pl


@dataclass
class Peaks:
    """The weight of the rows, by group, as the batches go by."""

    threshold: float
    above: Counter[Any] = field(default_factory=Counter)
    rows: Counter[Any] = field(default_factory=Counter)

    def kept(
        self, values: str, weights: str | None, by: list[str], batch: pl.DataFrame
    ) -> pl.DataFrame:
        """A batch's peaks, and its rows with no value, which the fit counts as missing."""
        x = pl.col(values).fill_nan(None)
        weight = pl.col(weights) if weights else pl.repeat(1.0, pl.len())
        sums = [weight.filter(x > self.threshold).sum().alias("\x00above")]
        sums.append(weight.filter(x.is_not_null()).sum().alias("\x00rows"))
        for *labels, above, rows in (
            batch.group_by(by).agg(sums) if by else batch.select(sums)
        ).rows():
            group = tuple(labels) if len(labels) > 1 else next(iter(labels), None)
            self.above[group] += above
            self.rows[group] += rows
        return batch.filter((x > self.threshold).fill_null(True))

    def share(self, group: Any) -> float:
        """Of a group's values, the share that lie above the threshold."""
        return self.above[group] / self.rows[group]

    def in_words(self, group: Any, where: str) -> str:
        """What the fit and its answers refer to."""
        return (
            f"{self.above[group]:,.12g} of {self.rows[group]:,.12g} values{where} exceed "
            f"{self.threshold:g}, and were fitted. Quantiles and chances refer to all the values."
        )
