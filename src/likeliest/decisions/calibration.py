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
_OWN_SLOPES = 12  # classes
_SHRINK = 20.0


def fit_softmax(
    terms: Floats,
    targets: Floats,
    offset: Floats,
    center: Floats,
    penalty: Floats,
    near: Floats | None = None,
) -> Floats:
    """The terms' weights and then the classes' biases, by penalized maximum likelihood.

    `terms` is [term, class, row], and `targets` each row's weight in each class, as [class, row].
    The result has a normal prior with mean `center` and precision `penalty`. If these cover only
    the weights, there are no biases. From `near`, a maximum for nearly the same rows, two Newton
    steps are enough.
    """
    # The spam filter only applies a calibration, and must start quickly.
    from likeliest._optimize.newton import newton
    from likeliest._optimize.problem import Derivatives, Problem

    parts, classes, rows = terms.shape
    size = len(center)
    flat = terms.reshape(parts, classes * rows)
    row_weights = targets.sum(axis=0)

    def derivatives(points: Floats, _: Integers) -> Derivatives:
        (point,) = points
        logits = (point[:parts] @ flat).reshape(classes, rows)
        logits += (offset + point[parts:] if size > parts else offset)[:, None]
        logits -= logits.max(axis=0)
        proba = np.exp(logits)
        total = proba.sum(axis=0)
        proba /= total
        loglik = np.vdot(targets, np.maximum(logits, -1e300)) - row_weights @ np.log(total)

        expected = proba * row_weights
        residual = targets - expected
        score = np.append(flat @ residual.ravel(), residual.sum(axis=1))[:size]
        information = _information(terms, proba, expected, biases=size > parts)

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
        cls, held_out: Sequence[Floats], totals: Integers, copies: Sequence[Integers] | None = None
    ) -> Self:
        """The likeliest map, given the scores of a sample from each class of `totals` rows."""
        classes = len(totals)
        scores = np.concatenate(held_out).T
        labels = np.repeat(np.arange(classes), list(map(len, held_out)))
        if np.count_nonzero(totals) < 2 or not len(labels):
            return cls.flat(classes)
        each = np.ones(len(labels)) if copies is None else np.concatenate(copies)
        weights = each * totals[labels] / np.bincount(labels, each)[labels]
        # Laplace's rule of succession keeps the slope finite when no held-out row is misplaced.
        doubt = 1 / (totals[labels] + 2)
        own = labels == np.arange(classes)[:, None]
        targets = weights * np.where(own, 1 - doubt, doubt / (classes - 1))
        # Each of a few classes has its own slope, drawn towards their mean. Many share one.
        owns = np.eye(classes) if 2 < classes <= _OWN_SLOPES else np.ones((1, classes))
        slopes = len(owns)
        penalty = 1e-3 * np.eye(slopes + classes)
        penalty[:slopes, :slopes] += _SHRINK * weights.mean() * (np.eye(slopes) - 1 / slopes)
        terms, center = owns[:, :, None] * scores, np.zeros(len(penalty))
        found = fit_softmax(terms, targets, np.zeros(classes), center, penalty)
        return cls(found[:slopes] @ owns, found[slopes:])

    def logits(self, scores: Floats) -> Floats:
        """Log probabilities as [row, class], but for a constant in each row."""
        return self.slopes * scores + self.intercepts


def _information(terms: Floats, proba: Floats, expected: Floats, biases: bool) -> Floats:
    """The covariance of the terms, and of the class indicators if `biases`, summed over rows."""
    roots = np.sqrt(expected)
    spread = terms - np.einsum("pkn,kn->pn", terms, proba)[:, None]
    spread *= roots
    flat = spread.reshape(len(terms), proba.size)
    if not biases:
        return flat @ flat.T
    mixed = np.einsum("pkn,kn->pk", spread, roots)
    of_biases = np.diag(expected.sum(axis=1)) - expected @ proba.T
    return np.block([[flat @ flat.T, mixed], [mixed.T, of_biases]])
