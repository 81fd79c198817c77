"""Losses by name, and the action of least conditional risk."""

import math
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from likeliest._numerics.arrays import Floats, Integers
from likeliest._stored import Stored
from likeliest.errors import unknown

if TYPE_CHECKING:
    import polars as pl
    from narwhals.typing import IntoDataFrame

Names: TypeAlias = Sequence[Hashable] | NDArray[Any]
Amount: TypeAlias = float | str | ArrayLike
Capacity: TypeAlias = Mapping[Any, float]
Columns: TypeAlias = "IntoDataFrame | Mapping[str, ArrayLike]"

_FACTOR = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


@dataclass(frozen=True, eq=False)
class Decisions:
    """The action taken for each row. Made by `Loss.decide` and `MinimumRisk.decide`.

    Attributes
    ----------
    actions : ndarray of shape (rows,)
        The action taken.
    risk : ndarray of shape (rows,)
        Its conditional risk.
    risks : ndarray of shape (rows, actions)
        The risk of every action.
    choices : ndarray of shape (rows,)
        The position of the action taken among `options`.
    options : list
        The actions of the loss, in the order of the columns of `risks`.
    """

    actions: NDArray[Any]
    risk: Floats
    risks: Floats
    choices: Integers
    options: list[Any]

    @classmethod
    def of(cls, risks: Floats, options: list[Any], capacity: Capacity | None = None) -> Self:
        """Choose the actions of least total risk.

        Parameters
        ----------
        risks, options
            As the attributes.
        capacity : dict, optional
            The most rows that may get each of some actions.

        Returns
        -------
        Decisions
        """
        if capacity:
            from likeliest.decisions.capacity import assign_within

            choices = assign_within(risks, _caps(capacity, options, len(risks)))
        else:
            choices = risks.argmin(axis=1)
        # NumPy would turn the actions 0, 1 and "refer" into three strings.
        alike = len(set(map(type, options))) == 1
        actions = np.array(options, dtype=None if alike else object)
        return cls(actions[choices], risks[np.arange(len(risks)), choices], risks, choices, options)

    def table(self) -> "pl.DataFrame":
        """Give the decisions as a table.

        Returns
        -------
        polars.DataFrame
            A line per row, with the columns `action`, `risk`, and `risk_ACTION` for each action.
        """
        import polars as pl

        taken = {"action": pl.Series(self.options, strict=False).gather(self.choices)}
        each = {f"risk_{name}": it for name, it in zip(self.options, self.risks.T, strict=True)}
        return pl.DataFrame({**taken, "risk": self.risk, **each})


@dataclass(frozen=True, eq=False)
class Loss(Stored):
    """What each action costs under each true class.

    Parameters
    ----------
    losses : dict
        `{action: {true class: loss}}`. An action that costs the same whatever is true takes one
        loss. A loss is a number, the name of a column such as `"amount"`, a multiple of one such as
        `"0.6 * amount"`, or an array with one number per row.

    Examples
    --------
    >>> loss = Loss({"lend": {"good": 0, "bad": 5}, "refuse": {"good": 1, "bad": 0}, "refer": 0.4})
    >>> loss.decide([[0.01, 0.99], [0.3, 0.7], [0.9, 0.1]], ["bad", "good"]).actions.tolist()
    ['lend', 'refer', 'refuse']
    """

    losses: Mapping[Any, Amount | Mapping[Any, Amount]]

    _state_keys = ("losses",)

    def __post_init__(self) -> None:
        if not isinstance(self.losses, Mapping) or not self.losses:
            raise ValueError(
                "Give losses by name, as {action: {true class: loss}}, with at least one action. "
                "A bare matrix could be read the wrong way round."
            )
        object.__setattr__(self, "losses", self._mapped(_checked))

    @classmethod
    def zero_one(cls, classes: Names) -> Self:
        """Make the loss under which least risk is the MAP rule.

        Parameters
        ----------
        classes : sequence
            The classes. Each is an action too, and every mistake costs 1.

        Returns
        -------
        Loss
        """
        labels = _plain(classes)
        return cls({said: {true: float(said != true) for true in labels} for said in labels})

    @property
    def actions(self) -> list[Any]:
        """The actions, in the order given. A tie in risk goes to the earlier one."""
        return list(self.losses)

    @property
    def columns(self) -> list[str]:
        """The columns that the losses name."""
        names = (named_column(amount)[1] for amount in self._amounts() if isinstance(amount, str))
        return list(dict.fromkeys(names))

    def for_rows(self, table: "Columns | None") -> Self:
        """Put the values of a table in place of the columns that the losses name.

        Parameters
        ----------
        table : data frame or dict
            The rows to decide, or one row as a dict.

        Returns
        -------
        Loss
        """
        if table is None or not self.columns:
            return self
        from likeliest._data.columns import as_floats, column_named

        def looked_up(amount: Any, action: Any) -> Any:
            if not isinstance(amount, str):
                return amount
            factor, name = named_column(amount)
            values = as_floats(column_named(table, name), f"column {name!r}")
            if not (sound := np.isfinite(values)).all():
                raise ValueError(
                    f"The loss of action {action!r} is in column {name!r}, where row "
                    f"{sound.argmin() + 1} has no finite number. Fill it in, or leave the row out."
                )
            return factor * values

        return type(self)(self._mapped(looked_up))

    def matrix(self, classes: Names, rows: int | None = None) -> Floats:
        """Give the losses as an array.

        Parameters
        ----------
        classes : sequence
            The classes, in the order wanted.
        rows : int, optional
            The number of rows, against which losses that vary by row are checked.

        Returns
        -------
        ndarray of shape (actions, classes), or (rows, actions, classes) if any loss varies by row
        """
        labels = _plain(classes)
        cells = [self._cell(action, label) for action in self.losses for label in labels]
        if self.columns:
            raise ValueError(
                f"The loss names the column {self.columns[0]!r}, so it needs the rows. Give them "
                "as table=, or use loss.for_rows(table)."
            )
        lengths = {len(cell) for cell in cells if isinstance(cell, np.ndarray)}
        if len(lengths) > 1 or (lengths and rows is not None and rows not in lengths):
            wanted = "" if rows is None else f", but there are {rows} rows to decide"
            raise ValueError(f"Losses that vary by row have lengths {sorted(lengths)}{wanted}.")
        stacked = np.stack(np.broadcast_arrays(*cells), axis=-1) if lengths else np.array(cells)
        return stacked.reshape(*stacked.shape[:-1], len(self.losses), len(labels))

    def risks(self, proba: ArrayLike, classes: Names, table: "Columns | None" = None) -> Floats:
        """Give the conditional risk of every action: the sum of loss times posterior.

        Parameters
        ----------
        proba, classes, table
            As for `decide`.

        Returns
        -------
        ndarray of shape (rows, actions)
        """
        posterior = _posterior(proba, len(classes))
        matrix = self.for_rows(table).matrix(classes, len(posterior))
        # Probabilities add up to 1 only within rounding, which must not move a constant loss.
        sure = np.where(np.ptp(matrix, axis=-1) == 0, matrix[..., 0], 0)
        rest = matrix - sure[..., None]
        risks: Floats = posterior @ rest.T if rest.ndim == 2 else np.matvec(rest, posterior)
        risks += sure
        return risks

    def decide(
        self,
        proba: ArrayLike,
        classes: Names,
        table: "Columns | None" = None,
        *,
        capacity: Capacity | None = None,
    ) -> Decisions:
        """Choose the action of least risk for each row.

        Parameters
        ----------
        proba : array-like of shape (rows, classes)
            The probability of each class.
        classes : sequence
            The class of each column of `proba`.
        table : data frame or dict, optional
            The rows, if a loss names a column.
        capacity : dict, optional
            The most rows that may get each of some actions. The total risk is then the least that
            is possible within those caps.

        Returns
        -------
        Decisions

        Examples
        --------
        >>> loss = Loss({"approve": {"good": 0, "bad": "amount"}, "refer": 30})
        >>> proba, loans = [[0.5, 0.5], [0.1, 0.9]], {"amount": [100, 9000]}
        >>> loss.decide(proba, ["bad", "good"], loans, capacity={"refer": 1}).actions.tolist()
        ['approve', 'refer']
        """
        return Decisions.of(self.risks(proba, classes, table), self.actions, capacity)

    def incurred(self, actions: Names, truth: Names, table: "Columns | None" = None) -> Floats:
        """Give the loss of each action taken, now that the true classes are known.

        Parameters
        ----------
        actions, truth : sequence
            The action and the true class of each row.
        table : data frame or dict, optional
            The rows, if a loss names a column.

        Returns
        -------
        ndarray of shape (rows,)
        """
        if len(actions) != len(truth):
            raise ValueError(f"There are {len(actions)} actions but {len(truth)} true classes.")
        position = {action: index for index, action in enumerate(self.losses)}
        try:
            taken = [position[action] for action in _plain(actions)]
        except KeyError as missing:
            raise unknown("action", missing.args[0], self.losses) from None
        classes, codes = np.unique(np.asarray(truth), return_inverse=True)
        return self.for_rows(table)._of_truth(classes, codes)[np.arange(len(codes)), taken]

    def ratio_threshold(
        self, priors: Mapping[Any, float], of: Hashable | None = None
    ) -> float | Floats:
        """Give the ratio p(x | 1) / p(x | 2) above which to act as if class 1 were true.

        Parameters
        ----------
        priors : dict
            The probabilities of the two classes.
        of : label, optional
            Class 1. By default the first in sorted order, as in `log_likelihood_ratio`.

        Returns
        -------
        float, or ndarray if a loss varies by row

        Examples
        --------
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

    def _of_truth(self, classes: Names, codes: Integers) -> Floats:
        """What every action costs under each row's true class, as [row, action]."""
        matrix = self.matrix(classes, len(codes))
        by_row = np.broadcast_to(matrix, (len(codes), *matrix.shape[-2:]))
        return by_row[np.arange(len(codes)), :, codes]

    def _at(self, rows: Integers, among: int) -> Self:
        """The losses of some rows, if those that vary by row are for `among` rows."""

        def chosen(amount: Any, _: Any) -> Any:
            if not isinstance(amount, np.ndarray):
                return amount
            if len(amount) != among:
                raise ValueError(f"A loss has {len(amount)} values, but there are {among} rows.")
            return amount[rows]

        return type(self)(self._mapped(chosen))

    def _amounts(self) -> list[Any]:
        costs = self.losses.values()
        return [
            it for cost in costs for it in (cost.values() if isinstance(cost, Mapping) else [cost])
        ]

    def _mapped(self, change: Callable[[Any, Any], Any]) -> dict[Any, Any]:
        """The losses, with `change(amount, action)` in place of each amount."""
        return {
            action: {label: change(each, action) for label, each in cost.items()}
            if isinstance(cost, Mapping)
            else change(cost, action)
            for action, cost in self.losses.items()
        }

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


def as_loss(loss: Loss | Mapping[Any, Any] | None, classes: Names) -> Loss:
    """A loss from what users give for one. With none, a mistake costs 1."""
    if loss is None:
        return Loss.zero_one(classes)
    return loss if isinstance(loss, Loss) else Loss(loss)


def _plain(labels: Names) -> list[Any]:
    return list(labels.tolist() if isinstance(labels, np.ndarray) else labels)


def _checked(value: Any, action: Any) -> float | str | Floats:
    if type(value) is float and math.isfinite(value):  # many classes have very many of these
        return value
    try:
        amount = np.array(value, dtype=float)
    except (TypeError, ValueError):
        if isinstance(value, str) and value.strip():
            return value
        raise ValueError(
            f"A loss of action {action!r} is {value!r}, not a number or a column's name."
        ) from None
    if amount.ndim > 1 or not np.isfinite(amount).all():
        raise ValueError(
            f"A loss of action {action!r} must be a finite number, or one finite number per row."
        )
    return amount if amount.ndim else float(amount)


def named_column(text: str) -> tuple[float, str]:
    """The factor and the column of a loss that is given as text.

    >>> named_column("-amount"), named_column("0.6 * amount"), named_column("amount*2")
    ((-1.0, 'amount'), (0.6, 'amount'), (2.0, 'amount'))
    """
    for form in (
        rf"(?P<factor>{_FACTOR})\s*\*\s*(?P<name>.+)",
        rf"(?P<name>.+?)\s*\*\s*(?P<factor>{_FACTOR})",
    ):
        if found := re.fullmatch(form, text):
            sign, name = named_column(found["name"])
            return sign * float(found["factor"]), name
    return (-1.0, text[1:].lstrip()) if text.startswith("-") else (1.0, text)


def _caps(capacity: Capacity, actions: list[Any], rows: int) -> Integers:
    """The most rows that each action may get."""
    if not isinstance(capacity, Mapping):
        raise ValueError("Give the capacity by name, as {action: the most rows}.")
    caps = np.full(len(actions), rows)
    for action, cap in capacity.items():
        if action not in actions:
            raise unknown("action", action, actions)
        if not (isinstance(cap, Real) and cap >= 0 and (cap >= rows or cap == int(float(cap)))):
            raise ValueError(
                f"The capacity of {action!r} is {cap!r}, and must be a whole number of rows."
            )
        caps[actions.index(action)] = min(float(cap), rows)
    if caps.sum() < rows:
        raise ValueError(
            f"There are {rows:,} rows to decide, but capacity for only {caps.sum():,}. Raise a "
            "cap, or add an action that has none."
        )
    return caps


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
