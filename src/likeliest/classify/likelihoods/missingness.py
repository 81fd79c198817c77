"""Blanks as evidence: in some columns, the classes differ in how often a cell is missing."""

import dataclasses
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from likeliest._data.features import Features, Schema
from likeliest._numerics.arrays import Floats, Integers
from likeliest._numerics.caching import cached
from likeliest._numerics.one_hot import membership
from likeliest._numerics.runner import add_blocks, row_blocks
from likeliest.classify.likelihoods.base import (
    UNFITTED,
    ClassLikelihood,
    LabeledBatch,
    column_names,
)
from likeliest.classify.shrinkage import NUMBER_STRENGTH


@dataclass(frozen=True, eq=False)
class MissingnessLikelihood(ClassLikelihood):
    """A Bernoulli distribution of being blank, for each class and each of some columns."""

    places: Integers  # in the table
    counts: Floats = UNFITTED  # [filled or blank, column, class]
    smoothing: float = NUMBER_STRENGTH

    _state_keys = ("places", "counts", "smoothing")
    own_weights = True

    @classmethod
    def of(cls, sample: LabeledBatch) -> Self | None:
        """For the columns in which BIC prefers a rate for each class to one rate, if any."""
        if sample.features.sparse:
            return None
        places = np.flatnonzero(sample.features.blank.any(axis=1))
        if not len(places):
            return None
        counts, totals = cls(places).fit(sample).counts, sample.counts
        expected = counts.sum(axis=2, keepdims=True) * totals / totals.sum()
        gain = special.rel_entr(counts, expected).sum(axis=(0, 2))
        telling = gain > (np.count_nonzero(totals) - 1) * np.log(totals.sum()) / 2
        return cls(places[telling]) if telling.any() else None

    def fit(self, rows: LabeledBatch) -> Self:
        def count(part: slice) -> Floats:
            block = rows.cut(part)
            blank = block.features.blank[self.places].T
            members = membership(block.codes, len(rows.classes), block.weights)
            return np.array([members @ (~blank * 1.0), members @ (blank * 1.0)]).mT

        parts = row_blocks(len(rows.codes), len(rows.features.schema.names))
        return dataclasses.replace(self, counts=add_blocks(count, parts))

    def term_names(self, schema: Schema) -> list[str]:
        return [f"{name} (blank or not)" for name in column_names(schema, self.places)]

    def log_likelihoods(self, block: Features) -> Floats:
        filled, blank = ~block.absent[self.places, None], block.blank[self.places, None]
        return np.asarray(self._logs[0] * filled + self._logs[1] * blank)

    def __add__(self, other: Self) -> Self:
        return dataclasses.replace(self, counts=self.counts + other.counts)

    @cached
    def _logs(self) -> Floats:
        pooled = self.counts.sum(axis=2, keepdims=True) + 1  # Laplace's rule of succession
        counts = self.counts + self.smoothing * pooled / pooled.sum(axis=0)
        return np.asarray(np.log(counts / counts.sum(axis=0))[..., None])
