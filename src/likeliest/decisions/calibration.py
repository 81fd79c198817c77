"""Turn scores into probabilities by a softmax regression on held-out rows.

The logit of a class is an offset, plus a weighted sum of terms, plus a bias. With one term this is
Platt scaling (Platt 1999), or bias-corrected temperature scaling (Alexandari et al. 2020). Weights
are above 0, so evidence is never turned around.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from likeliest._numerics.arrays import Floats, Integers
from likeliest._stored import Stored

_LEAST_WEIGHT = 1e-9  # so that an impossible class stays impossible
_RIDGE = 1e-3  # pins what the scores leave free
_MOST_OWN_SLOPES = 50  # classes
_SHRINK_SLOPES = 20.0  # how firmly a class's slope is drawn to the shared one, in rows


def fit_softmax(
    terms: Floats,
    targets: Floats,
    offset: Floats,
    center: Floats,
    penalty: Floats,
    near: Floats | None = None,
    by_class: Floats | None = None,
) -> Floats:
    """The terms' weights and then the classes' biases, by penalized maximum likelihood.

    `terms` is [term, class, row], and `targets` each row's weight in each class, as [class, row].
    The result has a normal prior with mean `center` and precision `penalty`. From `near`, a maximum
    for nearly the same rows, two Newton steps are enough. `by_class` are terms with a free
    coefficient in each class. By default that is a term of ones, whose coefficients are the biases.
    """
    # The spam filter only applies a calibration, and must start quickly.
    from likeliest._optimize.newton import newton
    from likeliest._optimize.problem import Derivatives, Problem

    parts, classes, rows = terms.shape
    size = len(center)
    flat = terms.reshape(parts, classes * rows)
    row_weights = targets.sum(axis=0)
    own = np.ones((1, classes, rows)) if by_class is None else by_class

    def derivatives(points: Floats, _: Integers) -> Derivatives:
        (point,) = points
        logits = (point[:parts] @ flat).reshape(classes, rows)
        logits += offset[:, None]
        for term, coefficients in zip(own, point[parts:].reshape(-1, classes), strict=True):
            logits += term * coefficients[:, None]
        logits -= logits.max(axis=0)
        proba = np.exp(logits)
        total = proba.sum(axis=0)
        proba /= total
        loglik = np.vdot(targets, np.maximum(logits, -1e300)) - row_weights @ np.log(total)

        expected = proba * row_weights
        residual = targets - expected
        score = np.append(flat @ residual.ravel(), np.vecdot(own, residual))
        information = _information(terms, own, proba, expected)

        pull = penalty @ (point - center)
        value = loglik - pull @ (point - center) / 2
        return Derivatives(np.array([value]), (score - pull)[None], -(information + penalty)[None])

    low = np.where(np.arange(size) < parts, _LEAST_WEIGHT, -np.inf)[None]
    problem = Problem(
        lambda *at: derivatives(*at).value,
        derivatives,
        low,
        np.full((1, size), np.inf),
        np.array([row_weights.sum() + 1]),
        np.zeros((1, size)),
    )
    if near is not None:
        return np.asarray(newton(problem, near[None], evaluations=2).point[0])
    # Start with logits of about 1, where the softmax is far from saturated.
    start = center / (1 + np.abs(center[:parts] @ flat).sum() / max(classes * rows, 1))
    return np.asarray(newton(problem, np.maximum(start, low), evaluations=100).point[0])


def smoothed_targets(codes: Integers, row_weights: Floats, scores: Floats) -> Floats:
    """Each row's weight as [class, row], with a little of it moved to its strongest rival.

    This label smoothing adds up to one mistake, which keeps a few easy rows from implying
    certainty. `scores` is [class, row].
    """
    classes = np.arange(len(scores))[:, None]
    own = codes == classes
    empty = np.bincount(codes, row_weights, len(scores)) == 0
    rivals = np.where(own | empty[:, None], -np.inf, scores)
    strongest = rivals.argmax(axis=0) == classes
    doubt = np.isfinite(rivals.max(axis=0)) / (row_weights.sum() + 2)
    return np.asarray((own * (1 - doubt) + strongest * doubt) * row_weights)


def log_posterior(logits: Floats) -> Floats:
    """Each row of logits, shifted so that its probabilities sum to 1."""
    shifted: Floats = logits - logits.max(axis=1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return shifted


@dataclass(frozen=True, eq=False)
class PlattScaling(Stored):
    """A slope and an intercept for each class, which turn scores into logits."""

    slopes: Floats
    intercepts: Floats

    _state_keys = ("slopes", "intercepts")

    @classmethod
    def flat(cls, classes: int) -> Self:
        """The map that finds all classes equally likely, whatever the scores."""
        return cls(np.zeros(classes), np.zeros(classes))

    @classmethod
    def fit(
        cls,
        held_out: Sequence[Floats],
        totals: Floats | Integers,
        copies: Sequence[Floats] | None = None,
        intercepts: bool = True,
    ) -> Self:
        """The likeliest map, given the scores of a sample from each class of `totals` rows.

        Without `intercepts`, those are a fitted multiple of the log priors.
        """
        classes = len(totals)
        scores = np.ascontiguousarray(np.concatenate(held_out).T)
        labels = np.repeat(np.arange(classes), list(map(len, held_out)))
        if np.count_nonzero(totals) < 2 or not len(labels):
            return cls.flat(classes)
        each = np.ones(len(labels)) if copies is None else np.concatenate(copies)
        weights = each * totals[labels] / np.bincount(labels, each)[labels]
        # Laplace's rule of succession keeps the slope finite when no held-out row is misplaced.
        doubt = 1 / (totals[labels] + 2)
        own = labels == np.arange(classes)[:, None]
        targets = weights * np.where(own, 1 - doubt, doubt / (classes - 1))

        offset = np.log(np.maximum(totals, 1e-3) / totals.sum())
        if not intercepts:
            # Large classes have seen more tokens, so their scores hold some of their prior.
            terms = np.stack(np.broadcast_arrays(scores, -offset[:, None]))
            found = fit_softmax(
                terms, targets, offset, np.zeros(2), _RIDGE * np.eye(2), None, terms[:0]
            )
            return cls(np.full(classes, found[0]), (1 - found[1]) * offset)
        by_class = np.stack([np.ones_like(scores), scores][: 1 + (2 < classes <= _MOST_OWN_SLOPES)])
        ridge = np.full(1 + len(by_class) * classes, _RIDGE)
        ridge[1 + classes :] = _SHRINK_SLOPES * weights.mean()
        found = fit_softmax(
            scores[None], targets, offset, 0 * ridge, np.diag(ridge), None, by_class
        )
        biases, departures = np.pad(found[1:], (0, 1 + 2 * classes - len(found))).reshape(2, -1)
        return cls(np.maximum(found[0] + departures, 0), offset + biases)

    def logits(self, scores: Floats) -> Floats:
        """Log probabilities as [row, class], but for a constant in each row."""
        return self.slopes * scores + self.intercepts


def _information(terms: Floats, own: Floats, proba: Floats, expected: Floats) -> Floats:
    """The covariance of the terms over the classes, summed over the rows."""
    roots = np.sqrt(expected)
    spread = terms - np.einsum("pkn,kn->pn", terms, proba)[:, None]
    spread *= roots
    flat = spread.reshape(len(terms), proba.size)
    if not len(own):
        return np.asarray(flat @ flat.T)
    mixed = np.hstack([np.einsum("pkn,kn->pk", spread, roots * term) for term in own])
    squares = np.block([[np.diag(np.vecdot(a * expected, b)) for b in own] for a in own])
    means = np.concatenate(own * expected) @ np.concatenate(own * proba).T
    return np.block([[flat @ flat.T, mixed], [mixed.T, squares - means]])
