"""Which rows of a table are unlike those that a classifier has learned from, and why."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from likeliest._data.features import Features

if TYPE_CHECKING:  # a text classifier should not wait for it
    from likeliest.classify.typicality import Typicality

_STRANGE = 0.01  # typicality
_FAR_TOO_MANY = 5  # times the expected number, which is itself known only roughly
_BLAMED_ROWS = 2000  # of a batch
_MOST_NAMED = 5


class StrangeRows:
    """Gives typicalities, and counts the rows that have a low one."""

    def __init__(self, typicality: "Typicality", names: list[str]) -> None:
        self.typicality, self.names = typicality, names
        # A small training table cannot show that anything is as rare as 1 in 100.
        self.level = max(_STRANGE, 2 * typicality.ranks.shares[-1])
        self.rows = self.strange = 0
        self.blame = np.zeros(len(names))

    def column(self, features: Features) -> dict[str, pl.Series]:
        """That of one batch."""
        found = self.typicality(features)
        strange = np.flatnonzero(found <= self.level)
        self.rows += len(found)
        self.strange += len(strange)
        if len(some := strange[:: 1 + len(strange) // _BLAMED_ROWS]):
            self.blame += self.typicality.blame(features.cut(some)) * (len(strange) / len(some))
        return {"typicality": pl.Series(found)}

    def warning(self) -> str | None:
        """What to say of all the batches, if anything."""
        expected = self.level * self.rows
        if self.strange < 2 + _FAR_TOO_MANY * expected:
            return None
        order = np.argsort(-self.blame, kind="stable")[:_MOST_NAMED]
        named = order[self.blame[order] >= self.blame.max() / 5]
        columns = ", ".join(
            f"{self.names[i]!r} (in {self.blame[i] / self.strange:.0%})" for i in named
        )
        return (
            f"{self.strange:,} of {self.rows:,} rows are unlike the training rows, where about "
            f"{self.level:.0%} would be, so their probabilities may be wrong. What makes them "
            f"strange: {columns}. Check units and labels there, or train on rows like these."
        )
