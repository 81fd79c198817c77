"""The weight of each label, in a form that adds."""

from dataclasses import dataclass

import numpy as np

from likeliest._data.columns import Labels, positions, union
from likeliest._numerics.arrays import Floats, Integers, rows_at
from likeliest._numerics.caching import cached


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


@dataclass(frozen=True, eq=False)
class CrossTally:
    """The weight of each label in each group. Only the pairs that occur are kept, in order."""

    groups: Labels  # the same in every chunk
    labels: Labels
    pairs: Integers  # group * len(labels) + label
    counts: Floats
    missing: Integers  # by group; one more entry counts the rows that have no group

    @classmethod
    def of(
        cls,
        groups: Labels,
        places: Integers | None,
        labels: Labels,
        codes: Integers,
        weights: Floats | None,
    ) -> "CrossTally":
        """From each row's place among the groups (None if there is one) and among the labels."""
        size = len(groups)
        known = codes >= 0 if places is None else (codes >= 0) & (places >= 0)
        pairs = codes if places is None else places * len(labels) + codes
        missing = np.zeros(size + 1, np.intp)
        if not known.all():
            lost = np.flatnonzero(~known if weights is None else ~known & (weights > 0))
            owners = np.zeros_like(lost) if places is None else places[lost] % (size + 1)
            missing = np.bincount(owners, minlength=size + 1)
            pairs, weights = pairs[known], rows_at(weights, known)
        return cls(groups, labels, *_summed(pairs, weights, size * len(labels)), missing)

    @cached
    def starts(self) -> Integers:
        """Where each group's pairs begin."""
        return np.searchsorted(self.pairs, np.arange(len(self.groups) + 1) * len(self.labels))

    def of_group(self, group: int) -> Tally:
        """The labels that occur in one group."""
        own = slice(self.starts[group], self.starts[group + 1])
        labels = self.labels[self.pairs[own] - group * len(self.labels)]
        return Tally(labels, self.counts[own], int(self.missing[group]))

    def __add__(self, other: "CrossTally") -> "CrossTally":
        labels = union(self.labels, other.labels)
        pairs = []
        for each in (self, other):
            places, codes = np.divmod(each.pairs, max(len(each.labels), 1))
            pairs.append(places * len(labels) + positions(each.labels, labels)[codes])
        counts = np.concatenate([self.counts, other.counts])
        summed = _summed(np.concatenate(pairs), counts, len(self.groups) * len(labels))
        return CrossTally(self.groups, labels, *summed, self.missing + other.missing)


def _summed(keys: Integers, weights: Floats | None, possible: int) -> tuple[Integers, Floats]:
    """The distinct keys that have any weight, and that weight."""
    distinct = np.arange(min(possible, len(keys)))
    if possible > len(keys):
        distinct, keys = np.unique(keys, return_inverse=True)
    sums = np.bincount(keys, weights, len(distinct)).astype(float)
    return distinct[sums > 0], sums[sums > 0]
