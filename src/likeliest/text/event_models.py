"""The event models of naive Bayes: multinomial and Bernoulli (McCallum and Nigam 1998), and
complement (Rennie et al. 2003). The columns are words, or any other counts.
"""

from typing import Any

import numpy as np

from likeliest._numerics.arrays import Floats

_LEAST_LOG = -745  # about the log of the smallest float above 0


class LinearScore:
    """A sum over a row's columns, from tables that are [column, class].

    Each count adds `present`. With `absent`, a column adds that where it is 0, and `slopes` is
    the difference that its presence makes.
    """

    def __init__(self, present: Floats, absent: Floats | None = None) -> None:
        self.slopes = present if absent is None else present - absent
        self.absent = absent
        self.all_absent = None if absent is None else absent.sum(axis=0)

    def of(self, x: Any, gaps: Any) -> Floats:
        """The sums as [row, class]. A missing cell is neither present nor absent."""
        total: Floats = x @ self.slopes
        if self.all_absent is not None:
            total += self.all_absent if gaps is None else self.all_absent - gaps @ self.absent
        return total


def probabilities(form: str, counts: Floats, n_trials: Floats, smoothing: float) -> Floats:
    """The probability of each column in each class, from counts as [class, column]."""
    counts = (counts.sum(axis=0) - counts if form == "complement" else counts) + smoothing
    if form == "bernoulli":
        return np.nan_to_num(np.minimum(counts / (n_trials + 2 * smoothing), 1), nan=0.5)
    counts /= counts.sum(axis=1, keepdims=True)
    if not smoothing:  # a class may then have no counts at all
        counts = np.nan_to_num(counts, nan=1 / counts.shape[1])
    return np.asarray(counts)


def linear_scores(
    form: str, probs: Floats, smoothing: float
) -> tuple[LinearScore, LinearScore | None]:
    """A row's log-likelihood, and without smoothing its number of impossible cells.

    Logs of 0 are counted in the second and left out of the first, so that 0 log 0 is 0.
    """
    probs = np.ascontiguousarray(probs.T)
    present = np.log(probs)
    if form == "complement":
        return LinearScore(-np.maximum(present, _LEAST_LOG)), None
    absent = np.log1p(-probs) if form == "bernoulli" else None
    if smoothing:
        return LinearScore(present, absent), None
    never = probs == 0
    present[never] = 0
    if absent is None:
        return LinearScore(present), LinearScore(never * 1.0)
    always = probs == 1
    absent[always] = 0
    return LinearScore(present, absent), LinearScore(never * 1.0, always * 1.0)
