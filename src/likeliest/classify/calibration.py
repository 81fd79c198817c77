"""Weights for the pieces of evidence, fitted so that predictions on held-out rows are right.

The log posterior is the log prior, plus a weighted sum of the experts' terms, plus a bias. Weights
are 0 or more, so evidence is never turned around.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from likeliest.classify.expert import Expert, Labelled
from likeliest.classify.folds import dealt
from likeliest.numerics.arrays import Floats, Integers, Mask
from likeliest.numerics.runner import map_blocks
from likeliest.solvers.newton import newton
from likeliest.solvers.problem import Landscape, Slopes
from likeliest.tables.features import Features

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
    divisible: Mask,
    learn: Callable[[Labelled], Sequence[Expert]],
    sizes: list[int],
    joint: list[bool],
    quick: bool,
) -> Calibration:
    """From distinct rows in a canonical order. `sizes` counts each expert's parts."""
    widths = [size if size <= _OWN_WEIGHTS else 1 for size in sizes]
    rounds = int(np.clip(_HELD_OUT // len(rows.codes), 1, _MOST_ROUNDS)) if quick else 1

    def held_out(deal: tuple[int, Floats]) -> tuple[Floats, Integers, Floats, Integers]:
        fold, share = deal
        rest = Labelled(rows.features, rows.codes, rows.each - share, rows.classes)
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
        for deal in enumerate(dealt(rows.codes, rows.each, divisible, FOLDS, seed))
    ]
    terms, held, row_weights, groups = (
        np.concatenate(each, axis=-1)
        for each in zip(*map_blocks(held_out, deals, heavy), strict=True)
    )
    codes = rows.codes[held]
    alike = ~np.repeat(joint, widths).astype(bool)
    found = _fit(np.ascontiguousarray(terms), codes, row_weights, alike)
    scores = np.empty(terms.shape[1:])

    # A risk must not be judged on the very rows that the weights were fitted to.
    def score(group: int) -> None:
        own = groups == group
        without = _fit(terms.compress(~own, axis=2), codes[~own], row_weights[~own], alike, found)
        scores[:, own] = (
            np.tensordot(without[: len(terms)], terms[:, :, own], 1) + without[len(terms) :, None]
        )

    map_blocks(score, np.unique(groups).tolist(), heavy)
    weights = np.split(found[: len(terms)], np.cumsum(widths)[:-1])
    each = [own + np.zeros(size) for own, size in zip(weights, sizes, strict=True)]
    return Calibration(each, found[len(terms) :], scores, codes, row_weights)


def _terms(
    experts: Sequence[Expert], block: Features, sizes: list[int], widths: list[int]
) -> Floats:
    """Each weighted part's log-odds against its best class, as [part, class, row]."""
    terms = np.concatenate(
        [
            expert.terms(block) if size == width else expert.scorer(np.ones(size))(block)[None]
            for expert, size, width in zip(experts, sizes, widths, strict=True)
        ]
    )
    return np.asarray(np.nan_to_num(terms - terms.max(axis=1, keepdims=True), nan=0, neginf=-1e3))


def _fit(
    terms: Floats, codes: Integers, row_weights: Floats, alike: Mask, near: Floats | None = None
) -> Floats:
    """Penalised conditional likelihood, which is concave, by Newton's method.

    From `near`, a maximum for nearly the same rows, two steps are enough.
    """
    parts, classes, rows = terms.shape
    size = parts + classes
    flat = terms.reshape(parts, classes * rows)
    log_prior = np.log(np.bincount(codes, row_weights, classes) + 1e-300)
    # With next to no held-out rows, the usual weights decide alone, so they are more timid.
    joint = 0.1 * min(1, (row_weights.sum() + 5) / 25)
    usual = np.append(np.where(alike, 1 / np.sqrt(max(alike.sum(), 1)), joint), np.zeros(classes))
    penalty, tied = np.eye(size), np.flatnonzero(alike)
    penalty[np.ix_(tied, tied)] += _LIKENESS[not alike.all()] * (
        np.eye(len(tied)) - 1 / max(len(tied), 1)
    )
    # One imaginary mistake, shared among the rows, keeps a few easy rows from implying certainty.
    own = codes == np.arange(classes)[:, None]
    first = (usual[:parts] @ flat).reshape(classes, rows)
    rivals = np.where(own | (log_prior < -600)[:, None], -np.inf, first)
    doubt = np.isfinite(rivals.max(axis=0)) / (row_weights.sum() + 2)
    truth = (
        own * (1 - doubt) + (rivals.argmax(axis=0) == np.arange(classes)[:, None]) * doubt
    ) * row_weights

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
        mixed = np.einsum("pkn,kn->pk", spread, roots)
        flattened = spread.reshape(flat.shape)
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
    if near is not None:
        return np.asarray(newton(landscape, near[None], evaluations=2).point[0])
    # From almost no trust in the evidence, where the likelihood is far from saturated.
    start = np.maximum(usual / (1 + np.abs(first).sum() / max(first.size, 1)), low[0])
    return np.asarray(newton(landscape, start[None], evaluations=100).point[0])
