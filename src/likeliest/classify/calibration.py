"""Weights for the pieces of evidence, fitted so that predictions on held-out rows are right.

The log posterior is the log prior, plus a weighted sum of the experts' terms, plus a bias. Weights
are 0 or more, so evidence is never turned around.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from likeliest.classify.expert import Expert, Labelled
from likeliest.numerics.arrays import Floats, Integers
from likeliest.solvers.newton import newton
from likeliest.solvers.problem import Landscape, Slopes

FOLDS = 5
_OWN_WEIGHTS = 150  # an expert with more parts than this gets one weight for them all
_HELD_OUT, _MOST_ROUNDS = 2400, 3  # a small table is dealt several times, to even out the luck
# How firmly the columns' weights are drawn towards their mean: alone, and beside joint views,
# which already account for columns that repeat each other.
_LIKENESS = 4.0, 40.0
_LEAST = 1e-9  # so that an impossible class stays impossible


@dataclass(frozen=True, eq=False)
class Calibration:
    """The fitted weights, and the held-out scores from which risks are estimated."""

    weights: Sequence[Floats]  # by expert and part
    bias: Floats
    scores: Floats  # [class, row]
    codes: Integers
    row_weights: Floats


def calibrate(
    rows: Labelled,
    learn: Callable[[Labelled], Sequence[Expert]],
    sizes: list[int],
    joint: list[bool],
) -> Calibration:
    """From distinct rows in a canonical order. `sizes` counts each expert's parts."""
    widths = [size if size <= _OWN_WEIGHTS else 1 for size in sizes]
    # The only row of a class cannot be predicted from the others.
    usable = np.bincount(rows.codes)[rows.codes] > 1
    rounds = int(np.clip(_HELD_OUT // len(usable), 1, _MOST_ROUNDS))
    order, pieces = [np.arange(0)], [np.empty((sum(widths), len(rows.classes), 0))]
    for seed in range(rounds):
        folds = np.where(usable, dealt(rows.codes, FOLDS, seed), -1)
        for fold in np.unique(folds[usable]):
            order.append(np.flatnonzero(folds == fold))
            block, experts = (
                rows.features.cut(order[-1]),
                learn(rows.cut(np.flatnonzero(folds != fold))),
            )
            own = np.concatenate(
                [
                    expert.terms(block)
                    if size == width
                    else expert.scorer(np.ones(size))(block)[None]
                    for expert, size, width in zip(experts, sizes, widths, strict=True)
                ]
            )
            pieces.append(np.nan_to_num(own - own.max(axis=1, keepdims=True), nan=0, neginf=-1e3))
    terms, held = np.ascontiguousarray(np.concatenate(pieces, axis=2)), np.concatenate(order)
    codes, row_weights = rows.codes[held], rows.each[held] / rounds
    log_prior = np.log(np.bincount(codes, row_weights, len(rows.classes)) + 1e-300)
    found = _fit(terms, codes, row_weights, log_prior, ~np.repeat(joint, widths).astype(bool))
    weights, bias = found[: len(terms)], found[len(terms) :]
    each = [
        own + np.zeros(size)
        for own, size in zip(np.split(weights, np.cumsum(widths)[:-1]), sizes, strict=False)
    ]
    return Calibration(
        each, bias, np.tensordot(weights, terms, 1) + bias[:, None], codes, row_weights
    )


def dealt(codes: Integers, folds: int, seed: int) -> Integers:
    """Each row's fold: dealt at random within each class, so that every fold has its share."""
    order = np.lexsort((np.random.default_rng(seed).random(len(codes)), codes))
    fold_of = np.empty(len(order), np.intp)
    fold_of[order] = np.arange(len(order)) % folds
    return fold_of


def _fit(
    terms: Floats,
    codes: Integers,
    row_weights: Floats,
    log_prior: Floats,
    alike: np.typing.NDArray[np.bool_],
) -> Floats:
    """Penalised conditional likelihood, which is concave, by Newton's method."""
    parts, classes, rows = terms.shape
    size, flat = parts + classes, terms.reshape(parts, classes * rows)
    truth = (codes == np.arange(classes)[:, None]) * row_weights
    usual = np.append(np.where(alike, 1 / np.sqrt(max(alike.sum(), 1)), 0.1), np.zeros(classes))
    penalty, tied = np.eye(size), np.flatnonzero(alike)
    penalty[np.ix_(tied, tied)] += _LIKENESS[not alike.all()] * (
        np.eye(len(tied)) - 1 / max(len(tied), 1)
    )

    def slopes(points: Floats, _: Integers) -> Slopes:
        point = points[0]
        logits = (point[:parts] @ flat).reshape(classes, rows) + (log_prior + point[parts:])[
            :, None
        ]
        logits -= logits.max(axis=0)
        proba = np.exp(logits)
        total = proba.sum(axis=0)
        proba /= total
        expected, pull = proba * row_weights, penalty @ (point - usual)
        value = (
            (truth * np.maximum(logits, -1e300)).sum()
            - row_weights @ np.log(total)
            - pull @ (point - usual) / 2
        )
        gradient = np.append(flat @ (truth - expected).ravel(), (truth - expected).sum(axis=1))
        roots = np.sqrt(expected)
        spread = terms - np.einsum("pkn,kn->pn", terms, proba)[:, None]
        spread *= roots
        mixed, flattened = np.einsum("pkn,kn->pk", spread, roots), spread.reshape(flat.shape)
        information = np.block(
            [
                [flattened @ flattened.T, mixed],
                [mixed.T, np.diag(expected.sum(axis=1)) - expected @ proba.T],
            ]
        )
        return Slopes(np.array([value]), (gradient - pull)[None], -(information + penalty)[None])

    low = np.append(np.full(parts, _LEAST), np.full(classes, -np.inf))[None]
    landscape = Landscape(
        lambda *at: slopes(*at).value,
        slopes,
        low,
        np.full((1, size), np.inf),
        np.array([row_weights.sum() + 1]),
        np.zeros((1, size)),
    )
    # From almost no trust in the evidence, where the likelihood is far from saturated.
    start = np.maximum(
        usual / (1 + np.abs(usual[:parts] @ flat).sum() / max(flat.shape[1], 1)), low[0]
    )
    return np.asarray(newton(landscape, start[None], evaluations=100).point[0])
