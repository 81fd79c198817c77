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
from likeliest._numerics.oblivious_trees import Grower, Tree, newton_values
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
_START = 0.2  # the blend's first weight. Below 1, it lets the trees redo what the blend blurs
_MANY_ROWS = 20_000  # from here on a tenth is held out, and the trees of the rest are kept
_RATE, _FINAL_RATE, _RATE_OF_MANY = 0.35, 0.17, 0.5  # on folds, on all rows, and on many
_THRESHOLDS = 48
_MORE_WITH_ALL_ROWS = 1.8  # twice the rows bear nearly twice the boosting
_MOST_ROUNDS, _PATIENCE = 140, 8
_MOST_WORK = 16_000_000  # rounds times rows
_ROWS_PER_TREE = 25_000
_LEAST_GAIN = 2.0  # in held-out log-likelihood: AIC's price for the two weights
_CLEAR_GAIN = 10.0
_WORST_MISTAKE = 12.0  # in log-odds, so that one wild row cannot discredit the whole blend

# Rows, and the blend's held-out log-likelihoods of them as [class, row].
Scored = tuple[LabeledBatch, Floats]


def boosted(model: Model, sample: Scored, larger: Callable[[], Scored] | None) -> Model:
    """The model with trees, if they gain on the sample. They learn from `larger`, if given."""
    if sample[0].each.sum() < _FEWEST_ROWS or not len(model.schema.tabular):
        return model
    unfitted = BoostedTrees.of(sample[0])
    edges = _edges(unfitted, sample[0])
    # On a large table the sample only shows whether to go on, and shows it soonest from weight 1.
    booster = _Booster(unfitted, edges, *sample, _START if larger is None else 1.0)
    if not len(booster.order):  # no column varies
        return model
    trial = booster.validated(np.inf if larger is None else _CLEAR_GAIN)
    if trial.gain > _LEAST_GAIN and larger is not None:
        booster = _Booster(unfitted, edges, *larger(), _START)
        trial = booster.validated(np.inf)
    if not trial.gain > _LEAST_GAIN:
        return model
    assert model.calibration is not None
    weights = [each * trial.of_blend for each in model.calibration.weights]
    bias = model.calibration.bias * trial.of_blend
    few = np.s_[:: -(-len(trial.held) // (2 * SAMPLE_ROWS))]  # to keep the model small
    held_out = booster.rows, trial.held[few], trial.shares[few], trial.scores[:, few]
    calibration = Calibration.of([*weights, np.array([trial.of_trees])], bias, *held_out)
    likelihoods = (*model.likelihoods, booster.final(trial))
    return dataclasses.replace(model, likelihoods=likelihoods, calibration=calibration)


@dataclass(frozen=True, eq=False)
class _Trial:
    """Boosting as held-out rows judged it, at its best round."""

    trees: list[tuple[Tree, Floats]]  # of the first fold
    of_blend: float  # the weights that suit the held-out rows
    of_trees: float
    gain: float  # in their log-likelihood, over the blend alone
    held: Integers
    shares: Floats  # the weight with which each was held out
    scores: Floats  # their log-likelihoods, as [class, row]


class _Booster:
    """Boosts trees on one set of rows."""

    def __init__(
        self,
        unfitted: BoostedTrees,
        edges: list[Floats],
        rows: LabeledBatch,
        blend: Floats,
        of_blend: float,
    ) -> None:
        self.unfitted, self.edges, self.rows, self.of_blend = unfitted, edges, rows, of_blend
        self.blend = blend - blend.max(axis=0)
        own = rows.codes, np.arange(len(rows.codes))
        self.blend[own] = np.maximum(self.blend[own], -_WORST_MISTAKE)
        # Unknown cells are few in training, and go with the blanks.
        inputs = np.fmax(unfitted.inputs(rows.features), BLANK)
        bins = np.array(
            map_blocks(lambda j: edges[j].searchsorted(inputs[j]).astype("u1"), range(len(edges)))
        )
        # Random choices go by position, so the columns are put in an order of their own.
        signatures = [each @ (rows.each * np.sqrt(rows.codes + 2)) for each in bins]
        varies = np.flatnonzero(np.ptp(bins, axis=1))
        self.order = varies[np.argsort(np.take(signatures, varies), kind="stable")]
        self.many = len(rows.codes) >= _MANY_ROWS
        is_label = self.order >= len(rows.features.schema.numeric)
        self.grower = Grower(bins[self.order], is_label, _THRESHOLDS)
        self.log_prior = np.log(rows.counts / rows.counts.sum() + 1e-300)[:, None]
        # With two classes, only the difference of their scores matters.
        self.moved = np.s_[1:] if len(rows.classes) == 2 else np.s_[:]
        self.unit = rows.each.sum() / rows.cases.sum()  # the weight of one independent case
        self.rng = np.random.default_rng(0)

    def validated(self, enough: float) -> _Trial:
        """Add trees until held-out rows stop gaining, or have gained `enough`."""
        rows = self.rows
        folds = rows.fold_weights(10, 0)[:1] if self.many else rows.fold_weights(2, 0)
        rate = _RATE_OF_MANY if self.many else _RATE
        most = min(_MOST_ROUNDS, _MOST_WORK // len(rows.codes))
        owners, held = np.nonzero(folds)
        shares, by_fold = folds[owners, held], [held[owners == it] for it in range(len(folds))]
        truth = rows.codes[held], np.arange(len(held))

        def logliks(joint: Floats) -> Floats:
            joint = joint - joint.max(axis=0)
            return np.asarray(joint[truth] - np.log(np.exp(joint).sum(axis=0)))

        start = self.log_prior + self.of_blend * self.blend
        blend, joints = self.blend[:, held], [start.copy() for _ in folds]
        runs = [self._run(joint, rows.each - it) for joint, it in zip(joints, folds, strict=True)]
        without, cases = logliks(self.log_prior + blend), shares / self.unit
        trees: list[tuple[Tree, Floats]] = []
        best, best_joint, rounds = -np.inf, start[:, held], 0
        # A long run gains slowly, so it is given longer to show a gain.
        while len(trees) < min(1.1 * rounds + _PATIENCE, most) and best < enough:
            grown = [step(rate) for step in runs]
            trees.append(grown[0])
            joint = np.hstack([it.take(own, 1) for it, own in zip(joints, by_fold, strict=True)])
            if (value := cases @ (logliks(joint) - without)) > best:
                best, best_joint, rounds = value, joint, len(trees)

        terms = np.array([blend, best_joint - start[:, held]])
        targets = np.zeros_like(blend)
        targets[truth] = cases
        center, no_biases = np.array([self.of_blend, 1.0]), np.empty((0, *blend.shape))
        found = fit_softmax(
            terms, targets, self.log_prior[:, 0], center, 10 * np.eye(2), by_class=no_biases
        )
        scores = np.tensordot(found, terms, 1)
        gains = logliks(self.log_prior + scores) - without
        gain = float(cases @ gains) / rows.design_effect(held, cases, gains)
        return _Trial(trees[:rounds], found[0], found[1], gain, held, shares, scores)

    def final(self, trial: _Trial) -> BoostedTrees:
        """The trees of all the rows, in the units of the table."""
        grown, rows = trial.trees, self.rows
        if not self.many:
            step = self._run(self.log_prior + self.of_blend * self.blend, rows.each)
            rounds = round(len(grown) * _MORE_WITH_ALL_ROWS * _RATE / _FINAL_RATE)
            grown = [step(_FINAL_RATE) for _ in range(rounds)]
        trees, leaves = [tree for tree, _ in grown], grown[0][1].shape[1]
        values = np.zeros((len(trees), leaves, len(rows.classes)))
        values[:, :, self.moved] = [each.T for _, each in grown]
        some = self._some(np.arange(len(rows.codes)))
        bins, weights = self.grower.bins[:, some], rows.each[some]
        covers = np.array(
            [np.bincount(tree.leaves(bins), weights, leaves) for tree in trees], float
        )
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

    def _run(self, joint: Floats, weights: Floats) -> Callable[[float], tuple[Tree, Floats]]:
        """A function that grows the next tree at a learning rate, and adds it to `joint`."""
        training = np.flatnonzero(weights > 1e-9 * self.rows.each)
        truth = self.rows.codes == np.arange(len(joint))[self.moved, None]
        weights, outputs = weights / self.unit, len(truth)
        derivatives = np.empty((2 * outputs, len(weights)))

        def step(rate: float) -> tuple[Tree, Floats]:
            odds = np.exp(joint - joint.max(axis=0))
            proba = odds[self.moved] / odds.sum(axis=0)
            np.multiply(truth - proba, weights, out=derivatives[:outputs])
            np.multiply((1 - proba) * proba, weights, out=derivatives[outputs:])
            some = self._some(training)
            tree = self.grower.grow(some, derivatives.take(some, axis=1).T.copy(), self.rng)
            leaves = tree.leaves(self.grower.bins).astype(np.intp)
            values = rate * newton_values(leaves, derivatives)
            joint[self.moved] += values.take(leaves, axis=1)
            return tree, values

        return step

    def _some(self, rows: Integers) -> Integers:
        """Of many rows, a random subset is enough to choose a tree's splits."""
        stride = len(rows) // _ROWS_PER_TREE
        if stride < 2:
            return rows
        starts = np.arange(0, len(rows) - stride + 1, stride)
        return rows.take(starts + self.rng.integers(stride, size=len(starts)))


def _edges(unfitted: BoostedTrees, sample: LabeledBatch) -> list[Floats]:
    """The upper end of each bin of each input. The first bin holds the blanks."""
    edges = []
    for column in sample.features.columns:
        edges.append(np.append(BLANK, equal_weight_edges(column, sample.each, _BINS)))
    for labels in unfitted.levels.labels if unfitted.levels else ():
        edges.append(np.append(BLANK, np.arange(-1, len(labels))))
    return edges
