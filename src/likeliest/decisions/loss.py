"""Losses by name, and the action of least conditional risk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from likeliest._numerics.arrays import Floats, Integers
from likeliest._stored import Stored
from likeliest.errors import unknown

Names = Sequence[Any] | NDArray[Any]


@dataclass(frozen=True, eq=False)
class Decisions:
    """For each row: the action taken, its risk, and the risks of all the loss's actions."""

    actions: NDArray[Any]
    risk: Floats
    risks: Floats
    choices: Integers  # each action's position in `Loss.actions`


@dataclass(frozen=True, eq=False)
class Loss(Stored):
    """What each action costs under each true class: `{action: {true class: loss}}`.

    An action that costs the same whatever is true takes one number. Any number may instead be
    an array with one loss per row.

    >>> loss = Loss({"lend": {"good": 0, "bad": 5}, "refuse": {"good": 1, "bad": 0}, "refer": 0.4})
    >>> loss.decide([[0.01, 0.99], [0.3, 0.7], [0.9, 0.1]], ["bad", "good"]).actions.tolist()
    ['lend', 'refer', 'refuse']
    """

    losses: Mapping[Any, Any]

    _state_keys = ("losses",)

    def __post_init__(self) -> None:
        if not isinstance(self.losses, Mapping) or not self.losses:
            raise ValueError(
                "Give losses by name, as {action: {true class: loss}}, with at least one action. "
                "A bare matrix could be read the wrong way round."
            )
        checked = {action: _cost(cost, action) for action, cost in self.losses.items()}
        object.__setattr__(self, "losses", checked)

    @classmethod
    def zero_one(cls, classes: Names) -> Self:
        """One action per class, and every mistake costs 1. Least risk is then the MAP rule."""
        labels = _plain(classes)
        return cls({said: {true: float(said != true) for true in labels} for said in labels})

    @property
    def actions(self) -> list[Any]:
        """The actions, in the order given. A tie in risk goes to the earlier one."""
        return list(self.losses)

    def matrix(self, classes: Names, rows: int | None = None) -> Floats:
        """Losses as [action, class], or as [row, action, class] if any varies by row."""
        labels = _plain(classes)
        cells = [self._cell(action, label) for action in self.losses for label in labels]
        lengths = {len(cell) for cell in cells if np.ndim(cell)}
        if len(lengths) > 1 or (lengths and rows is not None and rows not in lengths):
            wanted = "" if rows is None else f", but there are {rows} rows to decide"
            raise ValueError(f"Losses that vary by row have lengths {sorted(lengths)}{wanted}.")
        stacked = np.stack(np.broadcast_arrays(*cells), axis=-1)
        return stacked.reshape(*stacked.shape[:-1], len(self.losses), len(labels))

    def risks(self, proba: ArrayLike, classes: Names) -> Floats:
        """The conditional risk of every action, as [row, action]: sum of loss times posterior."""
        posterior = _posterior(proba, len(classes))
        matrix = self.matrix(classes, len(posterior))
        risks: Floats = posterior @ matrix.T if matrix.ndim == 2 else np.matvec(matrix, posterior)
        return risks

    def decide(self, proba: ArrayLike, classes: Names) -> Decisions:
        """The action of least risk for each row of class probabilities."""
        risks = self.risks(proba, classes)
        choices = risks.argmin(axis=1)
        # NumPy would turn the actions 0, 1 and "refer" into three strings.
        alike = len({type(action) for action in self.losses}) == 1
        actions = np.array(self.actions, dtype=None if alike else object)
        return Decisions(actions[choices], risks[np.arange(len(risks)), choices], risks, choices)

    def incurred(self, actions: Names, truth: Names) -> Floats:
        """The loss of each action taken, now that the true classes are known."""
        if len(actions) != len(truth):
            raise ValueError(f"There are {len(actions)} actions but {len(truth)} true classes.")
        position = {action: index for index, action in enumerate(self.losses)}
        try:
            taken = [position[action] for action in _plain(actions)]
        except KeyError as missing:
            raise unknown("action", missing.args[0], self.losses) from None
        classes, codes = np.unique(np.asarray(truth), return_inverse=True)
        matrix = self.matrix(classes, len(codes))
        by_row = np.broadcast_to(matrix, (len(codes), *matrix.shape[-2:]))
        return by_row[np.arange(len(codes)), taken, codes]

    def ratio_threshold(self, priors: Mapping[Any, float], of: Any = None) -> Any:
        """The likelihood ratio p(x | 1) / p(x | 2) above which to act as if class 1 were true.

        Class 1 is `of`. By default it is the first class in sorted order, as in a classifier's
        `log_likelihood_ratio`.

        >>> Loss({"a": {"a": 0, "b": 3}, "b": {"a": 1, "b": 0}}).ratio_threshold({"a": 2, "b": 1})
        1.5
        """
        if not isinstance(priors, Mapping) or len(priors) != 2 or len(self.losses) != 2:
            raise ValueError(
                "A likelihood-ratio test needs two actions, and the priors of two classes as "
                "{class: probability}. With more, use `decide`."
            )
        if not all(0 < prior < np.inf for prior in priors.values()):
            raise ValueError(f"Both priors must be above 0, and they are {dict(priors)}.")
        if of is not None and of not in priors:
            raise unknown("class", of, priors)
        first, second = sorted(priors, key=lambda label: (label != of, label))
        matrix = self.matrix([first, second])
        regret = matrix[..., 0, :] - matrix[..., 1, :]
        if np.any(regret[..., 0] * regret[..., 1] >= 0):
            raise ValueError(
                "No threshold exists: one action is at least as good as the other, whichever "
                "class is true."
            )
        threshold = -regret[..., 1] * priors[second] / (regret[..., 0] * priors[first])
        return threshold if threshold.ndim else float(threshold)

    def _cell(self, action: Any, label: Any) -> Any:
        cost = self.losses[action]
        if not isinstance(cost, Mapping):
            return cost
        # A loss file's header holds text, even where the classes are numbers.
        for key in (label, str(label)):
            if key in cost:
                return cost[key]
        raise ValueError(
            f"The loss of action {action!r} is not given for class {label!r}; it is given for "
            f"{', '.join(map(repr, cost))}. Each action needs a loss for every class."
        )


def _plain(labels: Names) -> list[Any]:
    return list(labels.tolist() if isinstance(labels, np.ndarray) else labels)


def _cost(cost: Any, action: Any) -> Any:
    """An action's losses, checked: one for each class, or one for all."""
    if isinstance(cost, Mapping):
        return {label: _amount(each, action) for label, each in cost.items()}
    return _amount(cost, action)


def _amount(value: Any, action: Any) -> Any:
    try:
        amount = np.array(value, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"A loss of action {action!r} is {value!r}, not a number.") from None
    if amount.ndim > 1 or not np.isfinite(amount).all():
        raise ValueError(
            f"A loss of action {action!r} must be a finite number, or one finite number per row."
        )
    return amount if amount.ndim else float(amount)


def _posterior(proba: ArrayLike, classes: int) -> Floats:
    posterior = np.atleast_2d(np.asarray(proba, dtype=float))
    if posterior.ndim != 2 or posterior.shape[1] != classes:
        raise ValueError(
            f"The probabilities have shape {posterior.shape}, but there are {classes} classes. "
            "Give one row per case and one column per class."
        )
    # The tolerance admits probabilities that were computed in single precision.
    sound = np.abs(posterior @ np.ones(classes) - 1) < 1e-4
    if not sound.all() or posterior.min(initial=0) < 0:
        row = int(np.argmin(sound & (posterior.min(axis=1) >= 0)))
        raise ValueError(
            f"Probabilities must be 0 or more and sum to 1, but row {row + 1} is "
            f"{posterior[row].tolist()}."
        )
    return posterior
