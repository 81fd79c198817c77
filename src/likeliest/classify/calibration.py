"""Weights for the pieces of evidence, fitted so that predictions on held-out rows are right.

The log posterior is the log prior, plus a weighted sum of the likelihoods' terms, plus a bias.
Weights are 0 or more, so evidence is never turned around.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from likeliest._data.features import Features
from likeliest._numerics.arrays import Floats, Integers, Mask
from likeliest._numerics.runner import map_blocks
from likeliest._stored import Stored
from likeliest.classify.likelihoods.base import ClassLikelihood, LabeledBatch
from likeliest.decisions.calibration import fit_softmax, smoothed_targets
from likeliest.decisions.folds import stratified_fold_weights

FOLDS = 5
_OWN_WEIGHTS = 150  # a likelihood with more terms than this gets one weight for them all
_HELD_OUT, _MOST_ROUNDS = 2400, 3  # a small table is split several times, to even out the luck
# How firmly the columns' weights are drawn towards their mean: alone, and beside joint terms,
# which already account for columns that repeat each other.
_SHRINK_TO_MEAN_ALONE, _SHRINK_TO_MEAN_BESIDE_JOINT = 4.0, 40.0


@dataclass(frozen=True, eq=False)
class Calibration(Stored):
    """The fitted weights, and the held-out scores from which risks are estimated."""

    weights: Sequence[Floats]  # by likelihood and term
    bias: Floats
    scores: Floats  # [class, row]
    codes: Integers
    row_weights: Floats

    _state_keys = ("weights", "bias", "scores", "codes", "row_weights")


def calibrate(
    rows: LabeledBatch,
    divisible: Mask,
    learn: Callable[[LabeledBatch], Sequence[ClassLikelihood]],
    sizes: list[int],
    overlaps: list[bool],
    quick: bool,
) -> Calibration:
    """From distinct rows in a canonical order. `sizes` counts each likelihood's terms."""
    widths = [size if size <= _OWN_WEIGHTS else 1 for size in sizes]
    rounds = int(np.clip(_HELD_OUT // len(rows.codes), 1, _MOST_ROUNDS)) if quick else 1

    def held_out(split: tuple[int, Floats]) -> tuple[Floats, Integers, Floats, Integers]:
        fold, share = split
        rest = LabeledBatch(rows.features, rows.codes, rows.each - share, rows.classes)
        # The only row of a class cannot be predicted from the others.
        held = np.flatnonzero((share > 0) & (rest.counts > 0)[rows.codes])
        terms = np.empty((sum(widths), len(rows.classes), 0))
        if len(held):
            likelihoods = learn(rest.cut(np.flatnonzero(rest.each)))
            terms = _terms(likelihoods, rows.features.cut(held), sizes, widths)
        return terms, held, share[held] / rounds, np.where(divisible[held], fold, held % FOLDS)

    heavy = len(rows.codes) * len(rows.classes) * sum(sizes) > 400_000
    splits = [
        split
        for seed in range(rounds)
        for split in enumerate(
            stratified_fold_weights(rows.codes, rows.each, divisible, FOLDS, seed)
        )
    ]
    by_fold = map_blocks(held_out, splits, heavy)
    terms, held, row_weights, groups = (
        np.concatenate(each, axis=-1) for each in zip(*by_fold, strict=True)
    )
    codes = rows.codes[held]
    tied = ~np.repeat(overlaps, widths).astype(bool)
    found = _fit(np.ascontiguousarray(terms), codes, row_weights, tied)
    count = len(terms)
    scores = np.empty(terms.shape[1:])

    # A risk must not be judged on the very rows that the weights were fitted to.
    def score(group: int) -> None:
        own = groups == group
        without = _fit(terms.compress(~own, axis=2), codes[~own], row_weights[~own], tied, found)
        scores[:, own] = np.tensordot(without[:count], terms[:, :, own], 1) + without[count:, None]

    map_blocks(score, np.unique(groups).tolist(), heavy)
    weights = np.split(found[:count], np.cumsum(widths)[:-1])
    each = [own + np.zeros(size) for own, size in zip(weights, sizes, strict=True)]
    return Calibration(each, found[count:], scores, codes, row_weights)


def _terms(
    likelihoods: Sequence[ClassLikelihood], block: Features, sizes: list[int], widths: list[int]
) -> Floats:
    """Each weighted term's log-odds against its best class, as [term, class, row]."""
    by_likelihood = [
        likelihood.log_likelihoods(block)
        if size == width
        else likelihood.scorer(np.ones(size))(block)[None]
        for likelihood, size, width in zip(likelihoods, sizes, widths, strict=True)
    ]
    terms = np.concatenate(by_likelihood)
    return np.asarray(np.nan_to_num(terms - terms.max(axis=1, keepdims=True), nan=0, neginf=-1e3))


def _fit(
    terms: Floats, codes: Integers, row_weights: Floats, tied: Mask, near: Floats | None = None
) -> Floats:
    """The terms' weights and then the classes' biases."""
    classes = terms.shape[1]
    usual = _usual_weights(tied, row_weights.sum())
    targets = smoothed_targets(codes, row_weights, np.tensordot(usual, terms, 1))
    log_prior = np.log(np.bincount(codes, row_weights, classes) + 1e-300)
    center = np.append(usual, np.zeros(classes))
    return fit_softmax(terms, targets, log_prior, center, _penalty(tied, classes), near)


def _usual_weights(tied: Mask, rows: float) -> Floats:
    """Where the penalty draws the weights: of columns, which are `tied`, and of joint terms."""
    # With next to no held-out rows, the usual weights decide alone, so they are smaller.
    joint = 0.1 * min(1, (rows + 5) / 25)
    return np.where(tied, 1 / np.sqrt(max(tied.sum(), 1)), joint)


def _penalty(tied: Mask, classes: int) -> Floats:
    """A ridge on every weight and bias, and a pull of the columns' weights towards their mean."""
    places = np.flatnonzero(tied)
    strength = _SHRINK_TO_MEAN_ALONE if tied.all() else _SHRINK_TO_MEAN_BESIDE_JOINT
    centering = np.eye(len(places)) - 1 / max(len(places), 1)
    penalty = np.eye(len(tied) + classes)
    penalty[np.ix_(places, places)] += strength * centering
    return penalty
