"""Bayes' rule: every prediction follows from a model's joint log-likelihoods.

Nothing here imports scikit-learn or SciPy, so that the commands start quickly.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from typing import Any, Generic, Literal, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from likeliest._numerics.arrays import Floats
from likeliest._optimize.anderson import anderson_accelerate
from likeliest.errors import unknown

Priors: TypeAlias = Literal["uniform"] | Mapping[Any, float] | ArrayLike | None
Rows = TypeVar("Rows")


class BayesRule(ABC, Generic[Rows]):
    """A fitted classifier, without its settings. A subclass supplies the abstract methods."""

    classes: NDArray[Any]

    @property
    @abstractmethod
    def priors(self) -> Floats:
        """The class probabilities before any evidence is seen. See `class_priors`."""

    @abstractmethod
    def map_joint(self, rows: Rows, finish: Callable[[Floats], NDArray[Any]]) -> NDArray[Any]:
        """`finish(joint)` of all rows, which may be taken in blocks.

        `joint` is log P(class) + log p(row | class) as [class, row], up to a constant per row,
        and is finite for some class in every row. `finish` may overwrite it, and returns an array
        with an entry per row.
        """

    @abstractmethod
    def with_priors(self, priors: Priors) -> Self:
        """The same class-conditional likelihoods under other priors."""

    @abstractmethod
    def merged(self, other: Self) -> Self:
        """The model of both models' rows."""

    def posterior(self, rows: Rows) -> Floats:
        """P(class | row), as [row, class]."""
        return self.map_joint(rows, _softmax)

    def log_posterior(self, rows: Rows) -> Floats:
        """Its log, which stays finite where the probability rounds to 0."""
        return self.map_joint(rows, _log_softmax)

    def predict(self, rows: Rows) -> NDArray[Any]:
        """The most probable class of each row."""
        return self.map_joint(rows, lambda joint: self.classes.take(joint.argmax(axis=0)))

    def error_probability(self, rows: Rows) -> Floats:
        """P(error | row) for the most probable class."""
        return self.map_joint(rows, lambda joint: -np.expm1(_log_softmax(joint).max(axis=1)))

    def log_likelihood_ratio(self, rows: Rows, of: Hashable | None = None) -> Floats:
        """log p(x | 1) - log p(x | 2), where class 1 is `of`, or else the first."""
        if len(self.classes) != 2:
            raise ValueError(
                f"A likelihood ratio is between two classes, and there are {len(self.classes)}."
            )
        one = 0 if of is None else self.code_of(of)
        model = self if self.priors.all() else self.with_priors("uniform")
        prior_log_odds = np.log(model.priors[one] / model.priors[1 - one])
        return model.map_joint(rows, lambda joint: joint[one] - joint[1 - one] - prior_log_odds)

    def estimate_priors(self, rows: Rows) -> Floats:
        """The class shares of unlabeled rows, by EM (Saerens, Latinne and Decaestecker, 2002)."""
        ratios = self.with_priors("uniform").posterior(rows)
        if not len(ratios):
            raise ValueError("There are no rows from which to estimate priors.")

        def step(priors: Floats) -> tuple[float, Floats, Floats] | None:
            if not priors.min() >= 0:
                return None
            mixed = ratios @ priors
            updated = priors * (1 / mixed @ ratios) / len(mixed)
            return np.log(mixed).sum(), updated, np.ones(len(priors))

        equal = np.full(len(self.classes), 1 / len(self.classes))
        with np.errstate(all="ignore"):
            found: Floats = anderson_accelerate(step, equal, tolerance=1e-9).point[0]
        return np.asarray(found / found.sum())

    def code_of(self, label: Hashable) -> int:
        """A class's position."""
        labels = self.classes.tolist()
        if label not in labels:
            raise unknown("class", label, labels)
        return int(labels.index(label))


def class_priors(given: Priors, classes: NDArray[Any], counts: Floats) -> Floats:
    """Checked priors in the order of the classes. None stands for the shares of `counts`."""
    labels = classes.tolist()
    if given is None or isinstance(given, str):
        if given not in (None, "uniform"):
            raise unknown("kind of priors", given, ["uniform"])
        shares = counts if given is None else np.ones(len(labels))
        return np.asarray(shares / shares.sum())
    values = np.asarray(_in_order(given, labels) if isinstance(given, Mapping) else given, float)
    if not (
        values.shape == (len(labels),) and (values >= 0).all() and abs(values.sum() - 1) < 1e-6
    ):
        raise ValueError(
            f"The priors of {labels} must be 0 or more and sum to 1, not {values.tolist()}."
        )
    return np.asarray(values / values.sum())


def _in_order(priors: Mapping[Any, float], labels: list[Any]) -> list[float | None]:
    """The prior of each class, which may be named by its label or by that label as text."""
    by_text = {str(label): value for label, value in priors.items()}
    covered = all(label in priors or str(label) in by_text for label in labels)
    if len(priors) != len(labels) or not covered:
        raise ValueError(
            f"Give one prior for each of the classes {labels}, not for {list(priors)}."
        )
    return [priors.get(label, by_text.get(str(label))) for label in labels]


def _softmax(joint: Floats) -> Floats:
    joint -= np.maximum.reduce(joint)
    proba = np.exp(joint, out=joint)
    proba /= np.add.reduce(proba)
    return proba.T


def _log_softmax(joint: Floats) -> Floats:
    joint -= np.maximum.reduce(joint)
    # Leaving out the best class's 1 keeps the digits of a probability that is nearly 1.
    others = np.where(joint < 0, np.exp(joint), 0).sum(axis=0) + ((joint == 0).sum(axis=0) - 1)
    return np.asarray((joint - np.log1p(others)).T)
