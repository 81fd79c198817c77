"""Turn scores into log-odds with one slope, and one intercept for each class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from likeliest.numerics.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class ScoreScale:
    """A logistic map from scores to probabilities. For two classes it has two free numbers."""

    slope: float
    intercepts: Floats

    @classmethod
    def fit(cls, held_out: Sequence[Floats], totals: Integers) -> Self:
        """The likeliest map, given the scores of a sample from each class of `totals` texts."""
        classes, scores = len(totals), np.concatenate(held_out)
        labels = np.repeat(np.arange(classes), list(map(len, held_out)))
        if np.count_nonzero(totals) < 2 or not len(labels):
            return cls(0.0, np.zeros(classes))
        weights = totals[labels] / np.bincount(labels)[labels]
        # Laplace's rule of succession keeps the slope finite when no held-out text is misplaced.
        doubt = 1 / (totals[labels, None] + 2)
        targets = np.where(labels[:, None] == np.arange(classes), 1 - doubt, doubt / (classes - 1))
        best = _maximise(scores, targets, weights)
        if best[0] < 0:  # a few texts can point the wrong way, and then say nothing
            best = _maximise(0 * scores, targets, weights)
        return cls(float(best[0]), best[1:])

    def logits(self, scores: Floats) -> Floats:
        """Log probabilities as [text, class], but for a constant in each row."""
        return self.slope * scores + self.intercepts


def log_posterior(logits: Floats) -> Floats:
    """Each row of logits, shifted so that its probabilities sum to 1."""
    shifted: Floats = logits - logits.max(axis=1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return shifted


def _maximise(scores: Floats, targets: Floats, weights: Floats) -> Floats:
    """The slope and the intercepts, by Newton's method on a concave log-likelihood."""
    ridge = 1e-3  # pins the intercepts' common level, and any slope that the scores leave free

    def judge(point: Floats) -> tuple[float, Floats]:
        logs = log_posterior(point[0] * scores + point[1:])
        return weights @ np.vecdot(targets, logs) - ridge * point @ point / 2, np.exp(logs)

    point = np.zeros(1 + scores.shape[1])
    value, proba = judge(point)
    for _ in range(100):
        mass, missed = weights[:, None] * proba, weights[:, None] * (targets - proba)
        centred = scores - np.vecdot(proba, scores)[:, None]
        gradient = np.append(np.vdot(missed, scores), missed.sum(axis=0)) - ridge * point
        curvature = np.diag(np.append(np.vdot(mass, centred**2), mass.sum(axis=0)) + ridge)
        curvature[0, 1:] = curvature[1:, 0] = (mass * centred).sum(axis=0)
        curvature[1:, 1:] -= mass.T @ proba
        step = np.linalg.solve(curvature, gradient)
        if step @ gradient < 1e-10 * weights.sum():
            break
        while (trial := judge(point + step))[0] < value:
            step /= 2
        point, (value, proba) = point + step, trial
    return point
