"""How good held-out probabilities were, and what the decisions made on them cost."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from likeliest._data.columns import Labels, factorize, positions
from likeliest._numerics.arrays import Floats, Integers
from likeliest._numerics.caching import cached
from likeliest.decisions.loss import Decisions, Loss
from likeliest.wording import HasSummary, Page, Table, counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from likeliest.plotting.canvas import PlotAxes, PlotPath


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(HasSummary):
    """Made by `evaluate`."""

    proba: Floats
    codes: Integers
    classes: Labels
    loss: Loss
    weights: Floats

    @cached
    def decisions(self) -> Decisions:
        """The action of least risk for each row."""
        return self.loss.decide(self.proba, self.classes)

    @cached
    def losses(self) -> Floats:
        """What every action would have cost, as [row, action]."""
        matrix = self.loss.matrix(self.classes, len(self.codes))
        by_row = np.broadcast_to(matrix, (len(self.codes), *matrix.shape[-2:]))
        return by_row[np.arange(len(self.codes)), :, self.codes]

    def figures(self) -> dict[str, Any]:
        """Means over the rows, and the count of each action under each true class."""

        def mean(values: Any) -> Any:
            return np.average(values, axis=0, weights=self.weights)

        rows = np.arange(len(self.codes))
        choices = self.decisions.choices
        actions = self.loss.actions
        incurred = self.losses[rows, choices]
        variance = mean((incurred - mean(incurred)) ** 2)
        constant = mean(self.losses)
        counts = np.zeros((len(actions), len(self.classes)))
        np.add.at(counts, (choices, self.codes), self.weights)
        return {
            "n": float(self.weights.sum()),
            "error": float(mean(self.proba.argmax(axis=1) != self.codes)),
            "log_loss": float(-mean(np.log(np.maximum(self.proba[rows, self.codes], 1e-15)))),
            "predicted_risk": float(mean(self.decisions.risk)),
            "realised_risk": float(mean(incurred)),
            "realised_risk_se": float(np.sqrt(variance / max(self.weights.sum(), len(rows)))),
            "best_constant_action": actions[constant.argmin()],
            "best_constant_risk": float(constant.min()),
            "actions": {
                action: dict(zip(self.classes.tolist(), line, strict=True))
                for action, line in zip(actions, counts.tolist(), strict=True)
            },
        }

    def summary(self) -> Page:
        """The figures as two tables."""
        found = self.figures()
        measures = {
            "error rate": found["error"],
            "log-loss": found["log_loss"],
            "predicted risk": found["predicted_risk"],
            "realised risk": found["realised_risk"],
            "its standard error": found["realised_risk_se"],
            f"risk of always choosing {found['best_constant_action']}": found["best_constant_risk"],
        }
        rounded = [[name, float(f"{value:.4g}")] for name, value in measures.items()]
        header = ["action", *(f"true {label}" for label in self.classes.tolist())]
        lines = [[action, *by_class.values()] for action, by_class in found["actions"].items()]
        title = f"{counted(found['n'], 'row')} in {counted(len(self.classes), 'class', 'classes')}"
        return Page.of(title, Table(["measure", "value"], rounded), Table(header, lines))

    def plot(self, path: "PlotPath" = None, ax: "PlotAxes" = None) -> "Figure":
        """Reliability, ROC, and risk against reject rate, saved to `path` if one is given."""
        from likeliest.decisions.plots import evaluation_figure

        return evaluation_figure(self, path, ax)


def evaluate(
    proba: Any, y: Any, classes: Any, loss: Loss | None = None, sample_weight: Any = None
) -> Evaluation:
    """Score probabilities for rows that the model has not seen. With no loss, a mistake costs 1."""
    classes = np.asarray(classes)
    labels, codes = factorize(y)
    codes = positions(labels, classes)[codes]
    proba = np.asarray(proba, dtype=float)
    if len(codes) != len(proba) or not len(codes):
        raise ValueError(f"There are {len(proba)} rows of probabilities but {len(codes)} labels.")
    if codes.min() < 0:
        raise ValueError(
            f"The label of row {codes.argmin() + 1} is missing, or not among {classes.tolist()}."
        )
    weights = np.ones(len(codes)) if sample_weight is None else np.asarray(sample_weight, float)
    found = Evaluation(proba, codes, classes, loss or Loss.zero_one(classes), weights)
    _ = found.decisions  # so that unsound probabilities or losses are refused here
    return found
