"""Turn scores into log-odds with a slope and an intercept for each class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from likeliest._numerics.arrays import Floats, Integers
from likeliest._stored import Stored

_SLOPE_PULL = 20.0


@dataclass(frozen=True, eq=False)
class PlattScaling(Stored):
    """A logistic map from scores to probabilities. For two classes it has two free numbers."""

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
        """The likeliest map, given the scores of a sample from each class of `totals` texts."""
        classes = len(totals)
        scores = np.concatenate(held_out)
        labels = np.repeat(np.arange(classes), list(map(len, held_out)))
        if np.count_nonzero(totals) < 2 or not len(labels):
            return cls.flat(classes)
        each = np.ones(len(labels)) if copies is None else np.concatenate(copies)
        weights = each * totals[labels] / np.bincount(labels, each)[labels]
        # Laplace's rule of succession keeps the slope finite when no held-out text is misplaced.
        doubt = 1 / (totals[labels, None] + 2)
        targets = np.where(labels[:, None] == np.arange(classes), 1 - doubt, doubt / (classes - 1))
        slopes, intercepts = _maximise(scores, targets, weights)
        if slopes.min() < 0:  # a few texts can point the wrong way, and then say nothing
            slopes, intercepts = _maximise(0 * scores, targets, weights)
        return cls(slopes, intercepts)

    def logits(self, scores: Floats) -> Floats:
        """Log probabilities as [text, class], but for a constant in each row."""
        return self.slopes * scores + self.intercepts


def log_posterior(logits: Floats) -> Floats:
    """Each row of logits, shifted so that its probabilities sum to 1."""
    shifted: Floats = logits - logits.max(axis=1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return shifted


def _maximise(scores: Floats, targets: Floats, weights: Floats) -> Floats:
    """The slopes and the intercepts, as two rows, by Newton's method on a concave objective."""
    classes = scores.shape[1]
    features = np.stack([scores, np.ones_like(scores)], axis=1)
    # A slight ridge pins what the scores leave free, and the slopes are drawn to their mean.
    penalty = 1e-3 * np.eye(2 * classes)
    penalty[:classes, :classes] += _SLOPE_PULL * weights.mean() * (np.eye(classes) - 1 / classes)

    def judge(point: Floats) -> tuple[float, Floats]:
        logs = log_posterior(point[:classes] * scores + point[classes:])
        return weights @ np.vecdot(targets, logs) - point @ penalty @ point / 2, np.exp(logs)

    point = np.zeros(2 * classes)
    value, proba = judge(point)
    for _ in range(100):
        missed = weights[:, None] * (targets - proba)
        gradient = np.einsum("tc,tfc->fc", missed, features).ravel() - penalty @ point
        expected = proba[:, None] * features
        weighted = weights[:, None, None] * expected
        own = np.einsum("tfc,tgc->fgc", weighted, features)
        curvature = penalty + np.block([[np.diag(each) for each in row] for row in own])
        curvature -= weighted.reshape(len(scores), -1).T @ expected.reshape(len(scores), -1)
        step = np.linalg.solve(curvature, gradient)
        if step @ gradient < 1e-10 * weights.sum():
            break
        while (trial := judge(point + step))[0] < value:
            step /= 2
        point, (value, proba) = point + step, trial
    return point.reshape(2, classes)
