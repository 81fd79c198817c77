"""The weight of each label, in a form that adds."""

from dataclasses import dataclass

import numpy as np

from likeliest.numerics.arrays import Floats
from likeliest.tables.columns import Labels, positions, union


@dataclass(frozen=True, eq=False)
class Tally:
    """The weight of each label."""

    labels: Labels
    counts: Floats
    missing: int

    def over(self, labels: Labels) -> Floats:
        """The counts, in the order of a list of labels that includes ours."""
        places = positions(self.labels, labels)[:-1]
        return np.bincount(places, self.counts, len(labels)).astype(float)

    def __add__(self, other: "Tally") -> "Tally":
        labels = union(self.labels, other.labels)
        return Tally(labels, self.over(labels) + other.over(labels), self.missing + other.missing)
