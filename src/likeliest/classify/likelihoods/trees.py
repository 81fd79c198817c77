"""Evidence from interactions: a sum of small trees, which `boosting.py` fits after the blend."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from likeliest._data.features import Features, Schema
from likeliest._numerics.arrays import Floats, Integers, Mask
from likeliest._numerics.caching import cached
from likeliest._numerics.one_hot import summed_rows
from likeliest._numerics.runner import BLOCK_CELLS, row_blocks
from likeliest.classify.likelihoods.base import UNFITTED, ClassLikelihood, LabeledBatch
from likeliest.classify.likelihoods.categorical import Levels, label_weights

BLANK, RARE = -np.inf, -1.0  # as inputs. A common label is its position, from 0
_MOST_LABELS = 60  # of a column that are told apart. The rest are rare
_FEWEST_ROWS = 5  # with a label, or with a blank in a column, for the trees to learn of it


@dataclass(frozen=True, eq=False)
class BoostedTrees(ClassLikelihood):
    """Oblivious trees. Each adds one of its `values` to the log-likelihood of each class.

    Level i of a tree asks whether the input `columns[i]` is from `low[i]` to `high[i]`, and the
    answer is bit i of the leaf. The inputs are the numeric columns and then the categorical ones.
    Where an input is unknown, the two sides are averaged by their training weight, `covers`.
    """

    levels: Levels | None  # the common labels
    knows_blank: Mask  # by input: whether training showed blanks. If not, a blank is unknown
    knows_rare: Mask  # the same for labels that are not common
    columns: Integers = UNFITTED  # [tree, level], as are the next two
    low: Floats = UNFITTED
    high: Floats = UNFITTED
    values: Floats = UNFITTED  # [tree, leaf, class]
    covers: Floats = UNFITTED  # [tree, leaf]

    _state_keys = (
        *("levels", "knows_blank", "knows_rare"),
        *("columns", "low", "high", "values", "covers"),
    )
    additive = False

    @classmethod
    def of(cls, sample: LabeledBatch) -> Self:
        """No trees yet, but the inputs that suit a sample."""
        levels = None
        if sample.features.coded is not None:
            levels, weights = label_weights(sample)
            common = []
            by_column = np.split(weights, levels.starts[1:-1])
            for labels, own in zip(levels.labels, by_column, strict=True):
                kept = np.argsort(-own[1:], kind="stable")[:_MOST_LABELS]
                common.append(labels[kept[own[1:][kept] >= _FEWEST_ROWS]])
            levels = Levels(common)
        everything = np.ones(len(sample.features.schema.tabular), bool)
        inputs = cls(levels, everything, everything).inputs(sample.features)
        blanks, rare = ((inputs == each) @ sample.each >= _FEWEST_ROWS for each in (BLANK, RARE))
        return cls(levels, blanks, rare)

    def fit(self, rows: LabeledBatch) -> Self:
        raise NotImplementedError("Trees are fitted to the residuals of a model.")

    def inputs(self, block: Features) -> Floats:
        """What the trees ask about, as [input, row]. NaN is unknown."""
        inputs, is_complete = block.columns, not block.has_missing
        if self.levels is not None:
            codes = self.levels.slots(block).T - (self.levels.starts[:-1, None] + 1.0)
            if np.count_nonzero(uncommon := codes == RARE):
                codes[uncommon & ~self.knows_rare[len(inputs) :, None]] = np.nan
                is_complete = False
            inputs = np.concatenate([inputs, codes])
        if is_complete:
            return inputs
        tabular = block.schema.tabular
        inputs = np.where(block.absent[tabular], np.nan, inputs)
        inputs[block.blank[tabular] & self.knows_blank[:, None]] = BLANK
        return inputs

    def term_names(self, schema: Schema) -> list[str]:
        return ["joint: trees"]

    def log_likelihoods(self, block: Features) -> Floats:
        inputs, (table, starts, digits) = self.inputs(block), self._table
        has_unknown = bool(np.count_nonzero(np.isnan(inputs)))
        scores = np.empty((len(block), table.shape[1]))
        for part in row_blocks(len(block), self.columns.size, 2 * BLOCK_CELLS):
            cells = np.einsum("l,tln->tn", digits, self.answers(inputs[:, part], has_unknown))
            scores[part] = summed_rows(table, np.add(cells.T, starts, order="C"))
        if has_unknown:  # the trees' mean is evidence too, and fades as cells go missing
            scores -= np.isnan(inputs[self._used]).mean(axis=0)[:, None] * self.mean
        return scores.T[None].copy()

    def answers(self, inputs: Floats, any_unknown: bool = True) -> NDArray[np.uint8]:
        """0 for no, 1 for yes and 2 for unknown, as [tree, level, row]."""
        asked = inputs.take(self.columns, axis=0)
        answers = ((asked >= self.low[..., None]) & (asked <= self.high[..., None])).view(np.uint8)
        return answers + 2 * np.isnan(asked).view(np.uint8) if any_unknown else answers

    @cached
    def expectations(self) -> Floats:
        """The mean values as [tree, cell, class]. Digit i of a cell in base 3 is answer i."""
        trees, depth = self.columns.shape
        covers = self.covers[:, :, None] + 1e-9  # so that empty leaves have a mean as well
        sums = np.concatenate([self.values * covers, covers], axis=2)
        sums = sums.reshape(trees, *[2] * depth, -1)
        for axis in range(1, depth + 1):
            sums = np.concatenate([sums, sums.sum(axis=axis, keepdims=True)], axis=axis)
        return np.asarray(sums[..., :-1] / sums[..., -1:]).reshape(trees, 3**depth, -1)

    @cached
    def mean(self) -> Floats:
        """The mean of the sum of the trees over the training rows, by class."""
        return np.asarray(self.expectations[:, -1].sum(axis=0))

    @cached
    def _table(self) -> tuple[Floats, Integers, NDArray[np.uint16]]:
        """All trees' cells one under another, where each tree's start, and each level's digit."""
        trees, cells, _ = self.expectations.shape
        digits = 3 ** np.arange(self.columns.shape[1], dtype=np.uint16)
        return self.expectations.reshape(trees * cells, -1), np.arange(trees) * cells, digits

    @cached
    def _used(self) -> Integers:
        return np.unique(self.columns)
