"""Rows of numbers and labels as points, for likelihoods that need a space of real numbers."""

from dataclasses import dataclass

import numpy as np

from likeliest._data.features import Features
from likeliest._numerics.arrays import Floats, Integers
from likeliest._numerics.caching import cached
from likeliest._stored import Stored
from likeliest.classify.likelihoods.base import LabeledBatch
from likeliest.classify.likelihoods.categorical import Levels, label_weights
from likeliest.classify.likelihoods.gaussian import AsinhTransform

_INDICATORS = 12  # the most labels of one column that get one
_FEWEST_ROWS = 3  # of a label that gets one


@dataclass(frozen=True, eq=False)
class FeatureEncoder(Stored):
    """Transformed numbers, and then indicators of common labels, all standardized."""

    transform: AsinhTransform
    levels: Levels | None
    indicated: Integers  # the slots of `levels` that get an indicator
    shift: Floats
    scale: Floats

    _state_keys = ("transform", "levels", "indicated", "shift", "scale")

    @classmethod
    def of(cls, sample: LabeledBatch, transform: AsinhTransform) -> "FeatureEncoder | None":
        """The encoder of a sample, or None if no column varies."""
        levels, slots = None, []
        if sample.features.coded is not None:
            levels, totals = label_weights(sample)
            for first, last in zip(levels.starts[:-1] + 1, levels.starts[1:], strict=True):
                common = first + np.argsort(-totals[first:last], kind="stable")[:_INDICATORS]
                if last - first <= 2:  # the first label then says nothing that the other does not
                    common = common[1:]
                slots += [slot for slot in common if totals[slot] >= _FEWEST_ROWS]
        size = len(transform.columns) + len(slots)
        if not size:
            return None
        raw = cls(transform, levels, np.array(slots, np.intp), np.zeros(size), np.ones(size))
        moments = sample.moments_of(raw, size).pooled()
        is_number = np.arange(size) < len(transform.columns)
        scale = np.where(is_number, np.sqrt(moments.squares / moments.weight), 0.5)
        return cls(transform, levels, raw.indicated, moments.mean, scale)

    def __call__(self, block: Features) -> Floats:
        """The points as [coordinate, row], with NaN for missing."""
        points = self.transform(block)
        if self.levels is not None and len(self.indicated):
            slots = self.levels.slots(block).T[self._owners]
            absent = slots == self.levels.starts[self._owners, None]
            indicators = np.where(absent, np.nan, slots == self.indicated[:, None])
            points = np.concatenate([points, indicators])
        return np.divide(points - self.shift[:, None], self.scale[:, None], order="C")

    def narrowed(self, sample: LabeledBatch, most: int) -> "FeatureEncoder":
        """At most so many coordinates: those whose class means differ most."""
        if len(self.shift) <= most:
            return self
        moments = sample.moments_of(self, len(self.shift))
        between = (moments.pooled().squares - moments.squares.sum(axis=0)).round(6)
        kept = np.sort(np.argsort(-between, kind="stable")[:most])
        numbers = len(self.transform.columns)
        transform = self.transform[kept[kept < numbers]]
        indicated = self.indicated[kept[kept >= numbers] - numbers]
        return FeatureEncoder(transform, self.levels, indicated, self.shift[kept], self.scale[kept])

    @cached
    def _owners(self) -> Integers:
        """Each indicator's categorical column."""
        assert self.levels is not None
        return self.levels.starts.searchsorted(self.indicated, "right") - 1
