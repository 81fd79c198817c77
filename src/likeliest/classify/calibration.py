"""Weights for the pieces of evidence, fitted so that predictions on held-out rows are right.

The log posterior is the log prior, plus a weighted sum of the experts' terms, plus a bias. Weights
are 0 or more, so evidence is never turned around.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from likeliest._data.features import Features
from likeliest._numerics.arrays import Floats, Integers, Mask
from likeliest._numerics.runner import map_blocks
from likeliest._optimize.newton import newton
from likeliest._optimize.problem import Derivatives, Problem
from likeliest._stored import Stored
from likeliest.classify.folds import stratified_fold_weights
from likeliest.classify.likelihoods.base import ClassLikelihood, LabeledBatch

FOLDS = 5
_OWN_WEIGHTS = 150  # an expert with more parts than this gets one weight for them all
_HELD_OUT, _MOST_ROUNDS = 2400, 3  # a small table is dealt several times, to even out the luck
# How firmly the columns' weights are drawn towards their mean: alone, and beside joint views,
# which already account for columns that repeat each other.
_LIKENESS_ALONE, _LIKENESS_BESIDE_JOINT = 4.0, 40.0
_LEAST = 1e-9  # so that an impossible class stays impossible


@dataclass(frozen=True, eq=False)
class Calibration(Stored):
    """The fitted weights, and the held-out scores from which risks are estimated."""

    weights: Sequence[Floats]  # by expert and part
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
    joint: list[bool],
    quick: bool,
) -> Calibration:
    """From distinct rows in a canonical order. `sizes` counts each expert's parts."""
    widths = [size if size <= _OWN_WEIGHTS else 1 for size in sizes]
    rounds = int(np.clip(_HELD_OUT // len(rows.codes), 1, _MOST_ROUNDS)) if quick else 1

    def held_out(deal: tuple[int, Floats]) -> tuple[Floats, Integers, Floats, Integers]:
        fold, share = deal
        rest = LabeledBatch(rows.features, rows.codes, rows.each - share, rows.classes)
        # The only row of a class cannot be predicted from the others.
        held = np.flatnonzero((share > 0) & (rest.counts > 0)[rows.codes])
        terms = np.empty((sum(widths), len(rows.classes), 0))
        if len(held):
            experts = learn(rest.cut(np.flatnonzero(rest.each)))
            terms = _terms(experts, rows.features.cut(held), sizes, widths)
        return terms, held, share[held] / rounds, np.where(divisible[held], fold, held % FOLDS)

    heavy = len(rows.codes) * len(rows.classes) * sum(sizes) > 400_000
    deals = [
        deal
        for seed in range(rounds)
        for deal in enumerate(
            stratified_fold_weights(rows.codes, rows.each, divisible, FOLDS, seed)
        )
    ]
    by_deal = map_blocks(held_out, deals, heavy)
    terms, held, row_weights, groups = (
        np.concatenate(each, axis=-1) for each in zip(*by_deal, strict=True)
    )
    codes = rows.codes[held]
    alike = ~np.repeat(joint, widths).astype(bool)
    found = _fit(np.ascontiguousarray(terms), codes, row_weights, alike)
    parts = len(terms)
    scores = np.empty(terms.shape[1:])

    # A risk must not be judged on the very rows that the weights were fitted to.
    def score(group: int) -> None:
        own = groups == group
        without = _fit(terms.compress(~own, axis=2), codes[~own], row_weights[~own], alike, found)
        scores[:, own] = np.tensordot(without[:parts], terms[:, :, own], 1) + without[parts:, None]

    map_blocks(score, np.unique(groups).tolist(), heavy)
    weights = np.split(found[:parts], np.cumsum(widths)[:-1])
    each = [own + np.zeros(size) for own, size in zip(weights, sizes, strict=True)]
    return Calibration(each, found[parts:], scores, codes, row_weights)


def _terms(
    experts: Sequence[ClassLikelihood], block: Features, sizes: list[int], widths: list[int]
) -> Floats:
    """Each weighted part's log-odds against its best class, as [part, class, row]."""
    by_expert = [
        expert.terms(block) if size == width else expert.scorer(np.ones(size))(block)[None]
        for expert, size, width in zip(experts, sizes, widths, strict=True)
    ]
    terms = np.concatenate(by_expert)
    return np.asarray(np.nan_to_num(terms - terms.max(axis=1, keepdims=True), nan=0, neginf=-1e3))


def _fit(
    terms: Floats, codes: Integers, row_weights: Floats, alike: Mask, near: Floats | None = None
) -> Floats:
    """The parts' weights and then the classes' biases, by Newton's method.

    From `near`, a maximum for nearly the same rows, two steps are enough.
    """
    likelihood = _Likelihood(terms, codes, row_weights, alike)
    parts, classes, _ = terms.shape
    size = parts + classes
    low = np.append(np.full(parts, _LEAST), np.full(classes, -np.inf))[None]
    landscape = Problem(
        lambda *at: likelihood.slopes(*at).value,
        likelihood.slopes,
        low,
        np.full((1, size), np.inf),
        np.array([row_weights.sum() + 1]),
        np.zeros((1, size)),
    )
    if near is not None:
        return np.asarray(newton(landscape, near[None], evaluations=2).point[0])
    start = np.maximum(likelihood.timid_point(), low[0])
    return np.asarray(newton(landscape, start[None], evaluations=100).point[0])


class _Likelihood:
    """The penalised conditional likelihood of the weights and biases. It is concave."""

    def __init__(self, terms: Floats, codes: Integers, row_weights: Floats, alike: Mask) -> None:
        parts, classes, rows = terms.shape
        self.terms, self.row_weights = terms, row_weights
        self.flat = terms.reshape(parts, classes * rows)
        self.log_prior = np.log(np.bincount(codes, row_weights, classes) + 1e-300)
        self.usual = np.append(_usual_weights(alike, row_weights.sum()), np.zeros(classes))
        self.penalty = _penalty(alike, classes)
        self.usual_scores = (self.usual[:parts] @ self.flat).reshape(classes, rows)
        self.truth = self._softened_truth(codes)

    def timid_point(self) -> Floats:
        """Almost no trust in the evidence, where the likelihood is far from saturated."""
        scores = self.usual_scores
        return np.asarray(self.usual / (1 + np.abs(scores).sum() / max(scores.size, 1)))

    def slopes(self, points: Floats, _: Integers) -> Derivatives:
        """The value, gradient and Hessian at the one point."""
        point = points[0]
        parts, classes, rows = self.terms.shape
        logits = (point[:parts] @ self.flat).reshape(classes, rows)
        logits += (self.log_prior + point[parts:])[:, None]
        logits -= logits.max(axis=0)
        proba = np.exp(logits)
        total = proba.sum(axis=0)
        proba /= total
        loglik = (self.truth * np.maximum(logits, -1e300)).sum() - self.row_weights @ np.log(total)

        expected = proba * self.row_weights
        surprise = self.truth - expected
        score = np.append(self.flat @ surprise.ravel(), surprise.sum(axis=1))

        departure = point - self.usual
        pull = self.penalty @ departure
        value = loglik - pull @ departure / 2
        hessian = -(self._information(proba, expected) + self.penalty)
        return Derivatives(np.array([value]), (score - pull)[None], hessian[None])

    def _information(self, proba: Floats, expected: Floats) -> Floats:
        """The covariance of the terms and the class indicators, summed over the rows."""
        roots = np.sqrt(expected)
        spread = self.terms - np.einsum("pkn,kn->pn", self.terms, proba)[:, None]
        spread *= roots
        mixed = np.einsum("pkn,kn->pk", spread, roots)
        flat = spread.reshape(self.flat.shape)
        of_biases = np.diag(expected.sum(axis=1)) - expected @ proba.T
        return np.block([[flat @ flat.T, mixed], [mixed.T, of_biases]])

    def _softened_truth(self, codes: Integers) -> Floats:
        """Each row's weight as [class, row], with a little of it moved to its strongest rival.

        One imaginary mistake, shared among the rows, keeps a few easy rows from implying certainty.
        """
        classes = np.arange(len(self.log_prior))[:, None]
        own = codes == classes
        empty = self.log_prior < -600
        rivals = np.where(own | empty[:, None], -np.inf, self.usual_scores)
        strongest = rivals.argmax(axis=0) == classes
        doubt = np.isfinite(rivals.max(axis=0)) / (self.row_weights.sum() + 2)
        return np.asarray((own * (1 - doubt) + strongest * doubt) * self.row_weights)


def _usual_weights(alike: Mask, rows: float) -> Floats:
    """Where the penalty draws the weights: of columns, which are `alike`, and of joint views."""
    # With next to no held-out rows, the usual weights decide alone, so they are more timid.
    joint = 0.1 * min(1, (rows + 5) / 25)
    return np.where(alike, 1 / np.sqrt(max(alike.sum(), 1)), joint)


def _penalty(alike: Mask, classes: int) -> Floats:
    """A ridge on every weight and bias, and a pull of the columns' weights towards their mean."""
    tied = np.flatnonzero(alike)
    likeness = _LIKENESS_ALONE if alike.all() else _LIKENESS_BESIDE_JOINT
    centring = np.eye(len(tied)) - 1 / max(len(tied), 1)
    penalty = np.eye(len(alike) + classes)
    penalty[np.ix_(tied, tied)] += likeness * centring
    return penalty
