"""Pictures of an evaluation."""

from itertools import cycle
from typing import Any, Protocol

import numpy as np
from matplotlib.figure import Figure

from likeliest._data.columns import Labels
from likeliest._numerics.arrays import Floats, Integers
from likeliest.decisions.loss import Decisions, Loss
from likeliest.plotting.canvas import Canvas, PlotAxes, PlotPath
from likeliest.plotting.styles import BLUE, COLORS, GRAY, RED, label


class Scored(Protocol):
    """The part of an `Evaluation` that its plots read."""

    @property
    def proba(self) -> Floats: ...
    @property
    def codes(self) -> Integers: ...
    @property
    def classes(self) -> Labels: ...
    @property
    def weights(self) -> Floats: ...
    @property
    def loss(self) -> Loss: ...
    @property
    def losses(self) -> Floats: ...
    @property
    def decisions(self) -> Decisions: ...


def evaluation_figure(evaluation: Scored, path: PlotPath, ax: PlotAxes) -> Figure:
    """See `Evaluation.plot`."""
    canvas = Canvas(path, ax)
    panels = canvas.panels(3)
    for draw, panel in zip((_reliability, _roc, _rejection), panels, strict=True):
        draw(evaluation, panel)
        panel.legend(framealpha=0.9, edgecolor="none", fontsize="small")
    return canvas.finish()


def _reliability(found: Scored, panel: Any) -> None:
    two = len(found.classes) == 2
    said = found.proba[:, 1] if two else found.proba.max(axis=1)
    happened = found.codes == (1 if two else found.proba.argmax(axis=1))
    bins = np.minimum((said * 10).astype(int), 9)
    totals = np.array([np.bincount(bins, found.weights * each) for each in (1, said, happened)])
    weight, total_said, total_happened = totals[:, totals[0] > 0]
    mean, share = total_said / weight, total_happened / weight
    error = np.sqrt(mean * (1 - mean) / weight)
    panel.plot([0, 1], [0, 1], color=GRAY, linewidth=1, label="perfect")
    panel.errorbar(mean, share, error, fmt="o", color=BLUE, label="observed ± 1 standard error")
    what = label(found.classes[1], 24) if two else "the chosen class"
    panel.set(
        title="Reliability",
        xlabel=f"predicted probability of {what}",
        ylabel="observed share",
        ylim=(-0.03, 1.03),
    )


def _roc(found: Scored, panel: Any) -> None:
    """Each of the most common classes against the rest."""
    sizes = np.bincount(found.codes, minlength=len(found.classes))
    common = np.argsort(-sizes, kind="stable")[: len(COLORS)]
    shown = [1] if len(found.classes) == 2 else sorted(common)
    for code, color, style in zip(shown, COLORS, cycle("-"), strict=False):
        _, ties = np.unique(-found.proba[:, code], return_inverse=True)
        hits, alarms = (
            np.append(0, np.bincount(ties, found.weights * each).cumsum())
            for each in (found.codes == code, found.codes != code)
        )
        if hits[-1] and alarms[-1]:
            hits, alarms = hits / hits[-1], alarms / alarms[-1]
            name = f"{label(found.classes[code], 24)}: area {np.trapezoid(hits, alarms):.3f}"
            panel.plot(alarms, hits, style, color=color, label=name)
    panel.plot([0, 1], [0, 1], color=GRAY, linewidth=1, label="chance")
    panel.set(title="ROC", xlabel="false positive rate", ylabel="true positive rate")


def _rejection(found: Scored, panel: Any) -> None:
    """Reject the riskiest rows, and decide the rest by actions whose loss varies by class."""
    matrix = found.loss.matrix(found.classes, len(found.codes))
    committed = np.ptp(matrix, axis=-1).reshape(-1, matrix.shape[-2]).any(axis=0)
    risks = np.where(committed | ~committed.any(), found.decisions.risks, np.inf)
    order = np.argsort(risks.min(axis=1), kind="stable")
    weights = found.weights[order]
    incurred = found.losses[order, risks.argmin(axis=1)[order]]
    rate = 1 - weights.cumsum() / weights.sum()
    for values, name, color, style in (
        (incurred, "realised", BLUE, "-"),
        (risks.min(axis=1)[order], "predicted", RED, "--"),
    ):
        mean = (values * weights).cumsum() / np.maximum(weights.cumsum(), 1e-300)
        panel.plot(rate[rate < 0.9], mean[rate < 0.9], style, color=color, label=name)
    panel.set(
        title="Risk against reject rate",
        xlabel="share of rows rejected",
        ylabel="mean loss of the rest",
    )
    panel.set_ylim(bottom=0)
