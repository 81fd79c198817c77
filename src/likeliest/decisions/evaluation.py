"""How good held-out probabilities were, and what the decisions made on them cost."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from likeliest._data.binding import per_row, read_weights
from likeliest._data.columns import Labels, factorize, positions
from likeliest._numerics.arrays import Floats, Integers, ones_unless, rows_at
from likeliest._numerics.caching import cached
from likeliest._numerics.runner import map_blocks
from likeliest.decisions import metrics
from likeliest.decisions.bayes_rule import Priors, class_priors
from likeliest.decisions.folds import group_codes
from likeliest.decisions.loss import Capacity, Columns, Decisions, Loss, Names, as_loss
from likeliest.wording import HasSummary, Page, Table, counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from likeliest.plotting.canvas import PlotAxes, PlotPath

_MOST_CASES = 10_000_000  # to which weighted rows are expanded, to share out a capacity


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(HasSummary):
    """Predictions beside what happened. Made by `evaluate` and `cross_validate`.

    Attributes
    ----------
    proba : ndarray of shape (predictions, classes)
        The predicted probabilities.
    codes : ndarray of shape (predictions,)
        The position of each true class among `classes`.
    classes : ndarray
        The classes.
    loss : Loss
        The loss, with the values of any columns that it named.
    rows : ndarray of shape (predictions,)
        The row of the data that each prediction is for. A weighted row may have several.
    counts : ndarray of shape (predictions,)
        The number of cases that each stands for.
    priors : dict, array-like, "uniform" or None
        The class shares at which the figures are taken. None stands for those of the rows.
    groups : ndarray of shape (predictions,) or None
        Codes of the groups whose rows are not independent.
    capacity : dict or None
        The most cases that may get each of some actions.
    """

    proba: Floats
    codes: Integers
    classes: Labels
    loss: Loss
    rows: Integers
    counts: Floats
    priors: Priors = None
    groups: Integers | None = None
    capacity: Capacity | None = None

    @cached
    def weights(self) -> Floats:
        """The counts, rescaled so that the classes have the shares of the priors."""
        return self.counts * self._importance

    @cached
    def decisions(self) -> Decisions:
        """The action of least risk for each prediction, within the capacity."""
        return self.loss.decide(self.proba, self.classes, capacity=self.capacity)

    @cached
    def losses(self) -> Floats:
        """What every action would have cost, as [prediction, action]."""
        return self.loss._of_truth(self.classes, self.codes)

    @cached
    def rare(self) -> int:
        """The position of the rarest class that occurs, or of the last of several."""
        sizes = np.bincount(self.codes, self.weights, len(self.classes))
        return len(sizes) - 1 - int(np.where(sizes > 0, sizes, np.inf)[::-1].argmin())

    def reliability(self) -> metrics.Reliability:
        """Compare probabilities with how often they came true, in up to ten bins.

        With two classes the event is the rare one. With more, it is that the prediction is right.

        Returns
        -------
        named tuple of ndarray
            For each bin: its weight `n`, the `predicted` and `observed` shares, and the latter's
            95% interval from `low` to `high`.
        """
        two = len(self.classes) == 2
        events = np.full(len(self.codes), self.rare) if two else self.proba.argmax(axis=1)
        said = self.proba[np.arange(len(events)), events]
        return metrics.reliability(said, self.codes == events, self.counts, self._importance)

    def figures(self) -> dict[str, Any]:
        """Measure the predictions and the decisions.

        Returns
        -------
        dict
            - `n`, `error` and `log_loss`;
            - `auc`, which for more than two classes is the mean of each against the rest;
            - `rare_class`, with its share `base_rate`, its `average_precision`, and the `precision`
              and `recall` of the most probable class;
            - `predicted_risk`, `realised_risk` and `realised_risk_se`;
            - `best_constant_action` and `best_constant_risk`, among the actions without a cap;
            - `saving`, the mean loss that the decisions save over that action, and `saving_se`;
            - `actions`, the weight of each action under each true class, and `action_precision`
              and `action_recall`, of the rare class by each action;
            - `reliability`, a dict for each bin of that method.

            A share of nothing, such as the precision of a class that is never predicted, is NaN.
        """
        return self._of_predictions() | self._of_decisions()

    def summary(self) -> Page:
        """Give the figures as tables.

        Returns
        -------
        str
            Plain text, which a notebook shows as HTML.
        """
        found = self.figures()
        rare = found["rare_class"]
        measures = {
            "error rate": found["error"],
            "log-loss": found["log_loss"],
            "AUC": found["auc"],
            f"share of {rare}": found["base_rate"],
            f"precision for {rare}": found["precision"],
            f"recall of {rare}": found["recall"],
            f"average precision for {rare}": found["average_precision"],
            "predicted risk": found["predicted_risk"],
            "realised risk": found["realised_risk"],
            "standard error of that risk": found["realised_risk_se"],
            f"risk of always choosing {found['best_constant_action']}": found["best_constant_risk"],
            "saving over that, per row": found["saving"],
            "standard error of the saving": found["saving_se"],
        }
        header = ["action", *(f"true {label}" for label in self.classes.tolist())]
        lines = [[action, *by_class.values()] for action, by_class in found["actions"].items()]
        if len(self.classes) == 2:
            header += [f"precision for {rare}", "recall"]
            for line in lines:
                line += [
                    _short(found[key][line[0]]) for key in ("action_precision", "action_recall")
                ]
        event = rare if len(self.classes) == 2 else "the predicted class"
        bins = [
            [round(n), *map(_short, rest)] for n, *rest in zip(*self.reliability(), strict=True)
        ]
        title = f"{counted(found['n'], 'row')} in {counted(len(self.classes), 'class', 'classes')}"
        return Page.of(
            title + ("" if self.priors is None else ", weighted to the priors"),
            Table(["measure", "value"], [[name, _short(it)] for name, it in measures.items()]),
            "The actions taken:",
            Table(header, lines),
            "How often the probabilities came true:",
            Table(["rows", f"probability of {event}", "observed", "95% from", "to"], bins),
        )

    def plot(
        self, path: "PlotPath" = None, ax: "PlotAxes" = None, *, kind: str = "diagnostics"
    ) -> "Figure":
        """Draw how good the probabilities and the decisions were.

        Parameters
        ----------
        path : path, optional
            Where to save the picture.
        ax : matplotlib.axes.Axes, optional
            Where to draw: a sequence of three, for "diagnostics".
        kind : str, default "diagnostics"
            "reliability", "roc", "rejection" (risk against reject rate) or "diagnostics" (those
            three); "precision_recall" of the rare class; or "risk", beside the constant actions.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from likeliest.decisions.plots import evaluation_figure

        return evaluation_figure(self, kind, path, ax)

    def _checked(self) -> Self:
        """This evaluation, ready for use. Unsound probabilities, losses or priors are refused."""
        if not self.counts.any():
            raise ValueError("There are no rows to evaluate, or their weights are all 0.")
        found = self._case_by_case() if self.capacity else self
        _ = found.decisions, found.weights
        return found

    def _case_by_case(self) -> Self:
        """A prediction for each case, shuffled so that the order of the rows settles no tie."""
        whole = self.counts.round()
        if (
            self.priors is not None
            or not np.allclose(whole, self.counts)
            or (whole.sum() > max(_MOST_CASES, len(whole)))
        ):
            raise ValueError(
                "A capacity is shared among whole cases. Evaluate it without priors, and with "
                f"weights that are whole numbers and add up to at most {_MOST_CASES:,}."
            )
        cases = np.random.default_rng(0).permutation(
            np.arange(len(whole)).repeat(whole.astype(int))
        )
        return replace(
            self,
            proba=self.proba[cases],
            codes=self.codes[cases],
            loss=self.loss._at(cases, len(whole)),
            rows=self.rows[cases],
            counts=np.ones(len(cases)),
            groups=rows_at(self.groups, cases),
        )

    @cached
    def _importance(self) -> Floats:
        if self.priors is None:
            return np.ones(len(self.codes))
        sizes = np.bincount(self.codes, self.counts, len(self.classes)).astype(float)
        priors = class_priors(self.priors, self.classes, sizes)
        if (lacking := (sizes == 0) & (priors > 0)).any():
            raise ValueError(
                f"The class {self.classes.tolist()[lacking.argmax()]!r} has a prior, but no rows "
                "to evaluate."
            )
        return np.asarray(priors * sizes.sum() / np.where(sizes > 0, sizes, 1))[self.codes]

    def _mean(self, values: Any) -> Any:
        return self.weights @ values / self.weights.sum()

    def _of_predictions(self) -> dict[str, Any]:
        proba, codes, weights = self.proba, self.codes, self.weights
        best, is_rare = proba.argmax(axis=1), codes == self.rare
        found = weights @ (is_rare & (best == self.rare))
        occurring: list[int] = np.flatnonzero(np.bincount(codes, weights)).tolist()
        ranked = occurring if len(self.classes) > 2 else [self.rare]
        bins = self.reliability()
        aucs = map_blocks(lambda it: metrics.auc(proba[:, it], codes == it, weights), ranked)
        return {
            "n": float(self.counts.sum()),
            "error": float(self._mean(best != codes)),
            "log_loss": float(-self._mean(np.log(proba[np.arange(len(codes)), codes].clip(1e-15)))),
            "auc": float(np.mean(aucs)),
            "rare_class": self.classes.tolist()[self.rare],
            "base_rate": float(self._mean(is_rare)),
            "precision": metrics.ratio(found, weights @ (best == self.rare)),
            "recall": metrics.ratio(found, weights @ is_rare),
            "average_precision": metrics.average_precision(proba[:, self.rare], is_rare, weights),
            "reliability": [
                dict(zip(bins._fields, line, strict=True)) for line in np.transpose(bins).tolist()
            ],
        }

    def _of_decisions(self) -> dict[str, Any]:
        actions, choices = self.loss.actions, self.decisions.choices
        incurred = self.losses[np.arange(len(choices)), choices]
        constant = self._mean(self.losses)
        capped = [(self.capacity or {}).get(action, np.inf) < len(choices) for action in actions]
        best = np.lexsort((constant, capped))[0]
        table = np.zeros((len(actions), len(self.classes)))
        np.add.at(table, (choices, self.codes), self.weights)
        caught = dict(zip(actions, table[:, self.rare], strict=True))
        taken = dict(zip(actions, table.sum(axis=1), strict=True))
        rare = table[:, self.rare].sum()
        return {
            "predicted_risk": float(self._mean(self.decisions.risk)),
            "realised_risk": float(self._mean(incurred)),
            "realised_risk_se": self._standard_error(incurred),
            "best_constant_action": actions[best],
            "best_constant_risk": float(constant[best]),
            "saving": float(constant[best] - self._mean(incurred)),
            "saving_se": self._standard_error(self.losses[:, best] - incurred),
            "actions": {
                action: dict(zip(self.classes.tolist(), line, strict=True))
                for action, line in zip(actions, table.tolist(), strict=True)
            },
            "action_precision": {it: metrics.ratio(caught[it], taken[it]) for it in actions},
            "action_recall": {it: metrics.ratio(caught[it], rare) for it in actions},
        }

    def _standard_error(self, values: Floats) -> float:
        """Of a mean. Given priors, the classes are strata. Groups are clusters."""
        strata = self.codes * (self.priors is not None)
        sums, sizes = (np.bincount(strata, self.counts * each) for each in (values, 1))
        residuals = self._importance * (values - (sums / sizes.clip(1e-300))[strata])
        total = self.counts.sum()
        if self.groups is not None:
            return float(np.linalg.norm(np.bincount(self.groups, self.counts * residuals)) / total)
        return float(np.sqrt(self.counts @ residuals**2 / total / max(total, len(values))))


def evaluate(
    proba: ArrayLike,
    y: ArrayLike,
    classes: Names,
    loss: Loss | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    table: "Columns | None" = None,
    priors: Priors = None,
    groups: ArrayLike | None = None,
    capacity: Capacity | None = None,
) -> Evaluation:
    """Score probabilities for rows that the model has not seen.

    Parameters
    ----------
    proba : array-like of shape (rows, classes)
        The predicted probabilities.
    y : array-like
        The true class of each row.
    classes : sequence
        The class of each column of `proba`.
    loss : Loss, optional
        By default the actions are the classes, and a mistake costs 1.
    sample_weight : array-like, optional
        How many times each row occurred.
    table : data frame or dict, optional
        The rows, if the loss names a column.
    priors : dict, array-like or "uniform", optional
        The class shares in use, if the rows have others. The rows are weighted to these, and
        `proba` should come from a model with the same priors.
    groups : array-like, optional
        Labels, such as patients, within which rows are not independent. They affect only the
        standard error.
    capacity : dict, optional
        The most rows that may get each of some actions.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> found = evaluate([[0.9, 0.1], [0.6, 0.4], [0.7, 0.3]], ["ok", "sick", "ok"], ["ok", "sick"])
    >>> found.figures()["auc"], found.figures()["recall"]
    (1.0, 0.0)
    """
    classes = np.asarray(classes)
    labels, codes = factorize(y)
    codes = positions(labels, classes)[codes]
    proba = np.asarray(proba, dtype=float)
    size = len(codes)
    if size != len(proba) or not size:
        raise ValueError(f"There are {len(proba)} rows of probabilities but {size} labels.")
    if codes.min() < 0:
        raise ValueError(
            f"The label of row {codes.argmin() + 1} is missing, or not among {classes.tolist()}."
        )
    counts = ones_unless(read_weights(sample_weight, None, 0, size), size)
    clusters = None if groups is None else per_row(group_codes(groups), size, "groups")
    loss = as_loss(loss, classes).for_rows(table)
    return Evaluation(
        proba, codes, classes, loss, np.arange(size), counts, priors, clusters, capacity
    )._checked()


def _short(value: float) -> float | None:
    return None if np.isnan(value) else float(f"{value:.4g}")
