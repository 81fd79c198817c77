"""Weights for the pieces of evidence, fitted so that predictions on held-out rows are right.

The log posterior is the log prior, plus a weighted sum of the likelihoods' terms, plus a bias.
Weights are 0 or more, so evidence is never turned around.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from likeliest._data.features import Features
from likeliest._numerics.arrays import Floats, Integers, Real
from likeliest._numerics.runner import map_blocks
from likeliest._stored import Stored
from likeliest.classify.likelihoods.base import ClassLikelihood, LabeledBatch
from likeliest.decisions.calibration import fit_softmax, smoothed_targets

SAMPLE_ROWS = 8000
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

    @classmethod
    def of(
        cls,
        weights: Sequence[Floats],
        bias: Floats,
        rows: LabeledBatch,
        held: Integers,
        shares: Floats,
        scores: Floats,
    ) -> "Calibration":
        """From some rows that were `held` out. In groups they count for fewer independent ones."""
        codes = rows.codes[held]
        wrong = (scores + np.log(rows.counts)[:, None]).argmax(axis=0) != codes
        effective = shares / rows.design_effect(held, shares, wrong * 1.0)
        return cls(weights, bias, scores, codes, effective)


def calibrate(
    rows: LabeledBatch,
    likelihoods: Sequence[ClassLikelihood],
    fit: Callable[[LabeledBatch], Sequence[ClassLikelihood]],
) -> tuple[Calibration, Floats]:
    """From distinct rows. `fit` gives the same likelihoods anew for some of them.

    With the calibration comes each row's mean held-out score, as [class, row].
    """
    sizes = [len(each.term_names(rows.features.schema)) for each in likelihoods]
    widths = [size if size <= _OWN_WEIGHTS else 1 for size in sizes]
    quick = all(each.additive for each in likelihoods)
    rounds = int(np.clip(_HELD_OUT // len(rows.codes), 1, _MOST_ROUNDS)) if quick else 1

    def held_out(split: tuple[int, Floats]) -> tuple[Floats, Floats, Integers, Floats, Integers]:
        fold, share = split
        rest = rows.without(share)
        # The only row of a class cannot be predicted from the others.
        held = np.flatnonzero((share > 0) & (rest.counts > 0)[rows.codes])
        terms, observed = np.zeros((sum(widths), len(rows.classes), len(held))), np.ones(len(held))
        if len(held) and likelihoods:
            fitted, block = fit(rest), rows.features.cut(held)
            terms = _terms(fitted, block, sizes, widths)
            observed *= observed_share(fitted, block)
        return terms, observed, held, share[held] / rounds, np.full(len(held), fold)

    heavy = len(rows.codes) * len(rows.classes) * sum(sizes) > 400_000
    splits = [
        split for seed in range(rounds) for split in enumerate(rows.fold_weights(FOLDS, seed))
    ]
    by_fold = map_blocks(held_out, splits, heavy)
    terms, observed, held, row_weights, folds = (
        np.concatenate(each, axis=-1) for each in zip(*by_fold, strict=True)
    )
    if rows.groups is not None and len(np.unique(rows.codes[held])) < 2:
        raise ValueError(
            "No group can be held out, since the others would lack its classes. At least two "
            "classes must each occur in two groups or more."
        )
    # Over the rounds a row that is held out whole stays in its first fold, and so does its group.
    _, firsts, which = np.unique(held, return_index=True, return_inverse=True)
    whole = rows.cases[held] == 1 if rows.groups is None else np.True_
    folds = np.where(whole, folds[firsts][which], folds)
    codes, count = rows.codes[held], len(terms)
    prior = _prior(likelihoods, widths, len(rows.classes), row_weights.sum())

    def weights_for(some: Integers, near: Floats | None = None) -> Floats:
        """The terms' weights and then the classes' biases."""
        own, labels, each = terms.take(some, axis=2), codes[some], row_weights[some]
        targets = smoothed_targets(labels, each, np.tensordot(prior[0][:count], own, 1))
        log_prior = np.log(np.bincount(labels, each, len(rows.classes)) + 1e-300)
        biases = np.broadcast_to(observed[some], (1, *targets.shape))
        return fit_softmax(own, targets, log_prior, *prior, near, biases)

    found = weights_for(np.arange(len(held)))
    scores = np.empty(terms.shape[1:])

    # A risk must not be judged on the very rows that the weights were fitted to.
    def score(fold: int) -> None:
        own = folds == fold
        weights, bias = np.split(weights_for(np.flatnonzero(~own), found), [count])
        scores[:, own] = np.tensordot(weights, terms[:, :, own], 1) + bias[:, None] * observed[own]

    map_blocks(score, np.unique(folds).tolist(), heavy)
    *weights, bias = np.split(found, np.cumsum(widths, dtype=int))
    each = [own + np.zeros(size) for own, size in zip(weights, sizes, strict=True)]
    by_row = [np.bincount(held, it * row_weights, len(rows.codes)) / rows.each for it in scores]
    return Calibration.of(each, bias, rows, held, row_weights, scores), np.array(by_row)


def observed_share(likelihoods: Sequence[ClassLikelihood], block: Features) -> Real:
    """The share of each row's cells that are known. The bias is evidence, and fades with it."""
    counts = [each.n_observed(block) for each in likelihoods]
    used = sum(used for _, used in counts)
    return sum(seen for seen, _ in counts) / used if used else 1.0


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


def _prior(
    likelihoods: Sequence[ClassLikelihood], widths: list[int], classes: int, rows: float
) -> tuple[Floats, Floats]:
    """The mean and precision of a normal prior on the weights and then the biases."""
    overlaps = np.repeat([each.overlaps for each in likelihoods], widths or 0).astype(bool)
    own = np.repeat([each.own_weights for each in likelihoods], widths or 0).astype(bool)
    own &= overlaps.any()  # with no joint terms, they are columns like any other
    tied = np.flatnonzero(~overlaps & ~own)
    # With next to no held-out rows the prior decides alone, so it is then more cautious.
    center = np.where(own, 0.5, 0.1) * min(1, (rows + 5) / 25)
    center[tied] = 1 / np.sqrt(max(len(tied), 1))
    strength = _SHRINK_TO_MEAN_BESIDE_JOINT if overlaps.any() else _SHRINK_TO_MEAN_ALONE
    precision = np.eye(len(center) + classes)
    precision[np.ix_(tied, tied)] += strength * (np.eye(len(tied)) - 1 / max(len(tied), 1))
    return np.append(center, np.zeros(classes)), precision
