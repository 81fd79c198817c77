"""Gradient boosting (Friedman, 2001) of what the calibrated blend leaves unexplained.

The trees start from the blend's held-out scores, so they learn only from its real mistakes.
Held-out rows then decide how many trees there are, and how much they and the blend each count.
Where they gain nothing the model has none.
"""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from likeliest._numerics.arrays import Floats, Integers
from likeliest._numerics.oblivious_trees import Grower, Tree
from likeliest._numerics.runner import map_blocks
from likeliest.classify.calibration import SAMPLE_ROWS, Calibration
from likeliest.classify.likelihoods.base import LabeledBatch
from likeliest.classify.likelihoods.trees import BLANK, BoostedTrees
from likeliest.classify.model import Model
from likeliest.classify.selection import equal_weight_edges
from likeliest.decisions.calibration import fit_softmax

MOST_CLASSES = 50  # a tree's cost grows with the classes, and the rows of each are then few
_FEWEST_ROWS = 50
_BINS = 250
_START = 0.4  # the blend's first weight. Below 1, it lets the trees redo what the blend blurs
_RATE, _FINAL_RATE = 0.35, 0.17  # learning rates: on held-out folds, and on all rows
_MORE_WITH_ALL_ROWS = 2.0  # twice the rows bear about twice the boosting
_MOST_ROUNDS, _PATIENCE = 120, 8
_MANY_ROWS = 20_000  # from here on an eighth is held out, and the trees of the rest are kept
_MOST_ROUNDS_OF_MANY = 400
_ROWS_PER_TREE = 20_000
_LEAST_GAIN = 2.0  # in held-out log-likelihood: AIC's price for the two weights
_CLEAR_GAIN = 20.0

# Rows, and the blend's held-out log-likelihoods of them as [class, row].
Scored = tuple[LabeledBatch, Floats]


def boosted(model: Model, sample: Scored, larger: Callable[[], Scored] | None) -> Model:
    """The model with trees, if they gain on the sample. They learn from `larger`, if given."""
    if sample[0].each.sum() < _FEWEST_ROWS or not len(model.schema.tabular):
        return model
    unfitted = BoostedTrees.of(sample[0])
    edges = _edges(unfitted, sample[0])
    booster = _Booster(unfitted, edges, *sample)
    if not len(booster.order):  # no column varies
        return model
    trial = booster.validated(np.inf if larger is None else _CLEAR_GAIN)
    if trial.gain > _LEAST_GAIN and larger is not None:
        booster = _Booster(unfitted, edges, *larger())
        trial = booster.validated(np.inf)
    if not trial.gain > _LEAST_GAIN:
        return model
    assert model.calibration is not None
    weights = [each * trial.of_blend for each in model.calibration.weights]
    bias = model.calibration.bias * trial.of_blend
    few = np.s_[:: -(-len(trial.held) // (2 * SAMPLE_ROWS))]  # to keep the model small
    codes = booster.rows.codes[trial.held[few]]
    held_out = trial.scores[:, few], codes, trial.shares[few]
    calibration = Calibration([*weights, np.array([trial.of_trees])], bias, *held_out)
    likelihoods = (*model.likelihoods, booster.final(trial))
    return dataclasses.replace(model, likelihoods=likelihoods, calibration=calibration)


@dataclass(frozen=True, eq=False)
class _Trial:
    """Boosting as held-out rows judged it, at its best round."""

    trees: list[Tree]  # of the first fold
    of_blend: float  # the weights that suit the held-out rows
    of_trees: float
    gain: float  # in their log-likelihood, over the blend alone
    held: Integers
    shares: Floats  # the weight with which each was held out
    scores: Floats  # their log-likelihoods, as [class, row]


class _Booster:
    """Boosts trees on one set of rows."""

    def __init__(
        self, unfitted: BoostedTrees, edges: list[Floats], rows: LabeledBatch, blend: Floats
    ) -> None:
        self.unfitted, self.edges, self.rows, self.blend = unfitted, edges, rows, blend
        # Unknown cells are few in training, and go with the blanks.
        inputs = np.fmax(unfitted.inputs(rows.features), BLANK)
        bins = np.array(
            map_blocks(lambda j: edges[j].searchsorted(inputs[j]).astype("u1"), range(len(edges)))
        )
        # Random choices go by position, so the columns are put in an order of their own.
        signatures = [each @ (rows.each * np.sqrt(rows.codes + 2)) for each in bins]
        varies = np.flatnonzero(np.ptp(bins, axis=1))
        self.order = varies[np.argsort(np.take(signatures, varies), kind="stable")]
        self.grower = Grower(bins[self.order], self.order >= len(rows.features.schema.numeric))
        self.log_prior = np.log(rows.counts / rows.counts.sum() + 1e-300)[:, None]
        # With two classes, only the difference of their scores matters.
        self.moved = np.s_[1:] if len(rows.classes) == 2 else np.s_[:]
        self.unit = rows.each.sum() / rows.cases.sum()  # the weight of one independent case
        self.many = len(rows.codes) >= _MANY_ROWS
        self.rng = np.random.default_rng(0)

    def validated(self, enough: float) -> _Trial:
        """Add trees until held-out rows stop gaining, or have gained `enough`."""
        rows = self.rows
        folds = rows.fold_weights(8, 0)[:1] if self.many else rows.fold_weights(2, 0)
        owners, held = np.nonzero(folds)
        shares, by_fold = folds[owners, held], [held[owners == it] for it in range(len(folds))]
        truth = rows.codes[held], np.arange(len(held))

        def loglik(joint: Floats) -> float:
            joint = joint - joint.max(axis=0)
            return float(shares @ (joint[truth] - np.log(np.exp(joint).sum(axis=0)))) / self.unit

        start = self.log_prior + _START * self.blend
        blend, joints = self.blend[:, held], [start.copy() for _ in folds]
        runs = [self._run(joint, rows.each - it) for joint, it in zip(joints, folds, strict=True)]
        without = loglik(self.log_prior + blend)
        trees: list[Tree] = []
        best, best_joint, rounds = -np.inf, start[:, held], 0
        while len(trees) < min(rounds + _PATIENCE, self._most_rounds) and best < without + enough:
            grown = [step(_RATE) for step in runs]
            trees.append(grown[0])
            joint = np.hstack([it.take(own, 1) for it, own in zip(joints, by_fold, strict=True)])
            if (value := loglik(joint)) > best:
                best, best_joint, rounds = value, joint, len(trees)

        terms = np.array([blend, best_joint - start[:, held]])
        targets = np.zeros_like(blend)
        targets[truth] = shares / self.unit
        center, no_biases = np.array([_START, 1.0]), np.empty((0, *blend.shape))
        found = fit_softmax(
            terms, targets, self.log_prior[:, 0], center, 10 * np.eye(2), by_class=no_biases
        )
        scores = np.tensordot(found, terms, 1)
        gain = loglik(self.log_prior + scores) - without
        return _Trial(trees[:rounds], found[0], found[1], gain, held, shares, scores)

    def final(self, trial: _Trial) -> BoostedTrees:
        """The trees of all the rows, in the units of the table."""
        trees, rows = trial.trees, self.rows
        if not self.many:
            step = self._run(self.log_prior + _START * self.blend, rows.each)
            rounds = round(len(trees) * _MORE_WITH_ALL_ROWS * _RATE / _FINAL_RATE)
            trees = [step(_FINAL_RATE) for _ in range(rounds)]
        leaves = trees[0].values.shape[1]
        values = np.zeros((len(trees), leaves, len(rows.classes)))
        values[:, :, self.moved] = [tree.values.T for tree in trees]
        some = self._some(np.arange(len(rows.codes)))
        bins, weights = self.grower.bins[:, some], rows.each[some]
        covers = np.array([np.bincount(tree.leaves(bins), weights, leaves) for tree in trees])
        columns = self.order[np.array([tree.columns for tree in trees])]
        # A label's bin ends at its code, so the same table gives both ends of a split.
        tops = np.concatenate([np.append(each, np.inf) for each in self.edges])
        starts = np.cumsum([0, *(len(each) + 1 for each in self.edges)])[columns]
        low, high = tops[
            starts + np.array([[tree.low, tree.high] for tree in trees]).swapaxes(0, 1)
        ]
        return dataclasses.replace(
            self.unfitted, columns=columns, low=low, high=high, values=values, covers=covers
        )

    @property
    def _most_rounds(self) -> int:
        return _MOST_ROUNDS_OF_MANY if self.many else _MOST_ROUNDS

    def _run(self, joint: Floats, weights: Floats) -> Callable[[float], Tree]:
        """A function that grows the next tree at a learning rate, and adds it to `joint`."""
        training = np.flatnonzero(weights > 1e-9 * self.rows.each)
        classes = np.arange(len(joint))[self.moved, None]

        def step(rate: float) -> Tree:
            some = self._some(training)
            proba = joint.take(some, axis=1)
            proba = np.exp(proba - proba.max(axis=0))
            proba = proba[self.moved] / proba.sum(axis=0)
            residuals = (self.rows.codes[some] == classes) - proba
            derivatives = np.concatenate([residuals, proba * (1 - proba)])
            derivatives *= weights[some] / self.unit
            tree = self.grower.grow(some, np.ascontiguousarray(derivatives.T), self.rng)
            tree = dataclasses.replace(tree, values=rate * tree.values)
            joint[self.moved] += tree.values.take(tree.leaves(self.grower.bins), axis=1)
            return tree

        return step

    def _some(self, rows: Integers) -> Integers:
        """A random subset of many rows (Friedman, 2002)."""
        stride = len(rows) // _ROWS_PER_TREE
        if stride < 2:
            return rows
        starts = np.arange(0, len(rows) - stride + 1, stride)
        return rows[starts + self.rng.integers(stride, size=len(starts))]


def _edges(unfitted: BoostedTrees, sample: LabeledBatch) -> list[Floats]:
    """The upper end of each bin of each input. The first bin holds the blanks."""
    edges = []
    for column in sample.features.columns:
        edges.append(np.append(BLANK, equal_weight_edges(column, sample.each, _BINS)))
    for labels in unfitted.levels.labels if unfitted.levels else ():
        edges.append(np.append(BLANK, np.arange(-1, len(labels))))
    return edges
