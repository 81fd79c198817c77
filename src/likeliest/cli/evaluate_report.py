"""The report of `likeliest evaluate`: a conclusion, the losses, the data, checks and detail."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from likeliest.cli.output import save_report
from likeliest.cli.terminal import said
from likeliest.cli.validation import Validation
from likeliest.decisions.evaluation import Evaluation
from likeliest.plotting.bars import amounts_figure
from likeliest.plotting.page import Picture, Section
from likeliest.wording import Page, Table, counted, listed, percent, rounded, rounded_interval

_Z = 1.96
_MOST_LINES, _MOST_NAMES = 10, 40
_CLEARLY_OFF = 3  # standard errors between the predicted and the realised risk

_CAPTIONS = {
    "risk": "The mean loss of the model's decisions, and of taking one action for every case.",
    "reliability": "How often its predictions came true. Honest ones lie on the diagonal.",
    "roc": "Cases found against false alarms, as the threshold moves.",
    "precision_recall": "The share of flagged cases that are real, against the share found.",
    "rejection": "The loss that remains if the riskiest cases are set aside.",
}


def save_evaluation_report(path: Path, checked: Validation, title: str) -> None:
    """Write the page."""
    found, importance = checked.found, checked.importance()
    figures = found.figures()
    risk, *checks = (Picture.of(found.plot, words, kind=kind) for kind, words in _CAPTIONS.items())
    sections = [
        Section("Conclusion", Page.of(*_conclusion(found, figures, importance)), [risk]),
        Section("The losses", _losses(found)),
    ]
    if len(importance) > 1:
        caption = "How far each column moves the log-odds of a prediction, on average."
        amounts = dict(list(importance.items())[:_MOST_LINES])
        drivers = Picture.of(amounts_figure, caption, amounts=amounts, what="importance")
        sections.append(Section("The columns that drive it", pictures=[drivers]))
    sections += [
        Section("The data", _data(found, checked.missing)),
        Section("Checks", pictures=checks),
    ]
    save_report(path, title, sections, [Section("All figures", found.summary())])


def _conclusion(
    found: Evaluation, figures: dict[str, Any], importance: Mapping[str, float]
) -> Iterator[str]:
    risk, se = figures["realised_risk"], figures["realised_risk_se"]
    saving, saving_se = figures["saving"], figures["saving_se"]
    constant = rounded(figures["best_constant_risk"], _Z * saving_se)
    action = f"always choosing {figures['best_constant_action']}"
    saved = _figure(saving, saving_se)
    if len(taken := np.unique(found.decisions.choices)) == 1:
        yield f"The model saves nothing: it chooses {found.loss.actions[taken[0]]} for every case."
    elif saving > _Z * saving_se:
        yield f"The model saves {saved} per case against {action}, the best constant action."
    else:
        verdict = "does worse than" if saving < -_Z * saving_se else "is not clearly better than"
        yield f"The model {verdict} {action}: it saves {saved} per case."
    unit = " A mistake costs 1." if _counts_mistakes(found) else ""
    yield (
        f"On {counted(figures['n'], 'case')}, its decisions lost "
        f"{_figure(risk, se, found.losses.min())} each, against {constant}.{unit}"
    )

    error, rare = figures["error"], figures["rare_class"]
    error_se = found._standard_error(1.0 * (found.proba.argmax(axis=1) != found.codes))
    text = f"Its likeliest class is wrong in {percent(error, error_se)} of cases"
    text += f", and its AUC is {figures['auc']:.3f}." if np.isfinite(figures["auc"]) else "."
    if len(found.classes) == 2:
        action = max(
            figures["actions"], key=lambda it: np.nan_to_num(figures["action_precision"][it])
        )
        precision, recall = (figures[f"action_{it}"][action] for it in ("precision", "recall"))
        text += f" {percent(figures['base_rate'])} of cases are {rare}."
        if recall < 1 or precision > 1.001 * figures["base_rate"]:
            text += (
                f" The action {action} takes {percent(recall)} of those, and "
                f"{percent(precision)} of its cases are {rare}."
            )
    yield text

    predicted = figures["predicted_risk"]
    # With no loss at all the standard error is 0, though the risk need not be.
    unseen = np.ptp(found.losses) / figures["n"]
    if abs(predicted - risk) <= _CLEARLY_OFF * max(se, unseen):
        yield f"It expected to lose {rounded(predicted, se)} per case, which the data bear out."
    else:
        bias = "too sure of itself" if predicted < risk else "less sure than it could be"
        yield f"It expected to lose {rounded(predicted, se)} per case, so it is {bias}."
    drivers = [name for name, size in importance.items() if size > max(importance.values()) / 10]
    if drivers and len(importance) > 1:
        yield f"Its predictions depend most on {listed(drivers[:3])}."


def _figure(value: float, se: float, least: float = -np.inf) -> str:
    estimate, low, high = rounded_interval(value, max(value - _Z * se, least), value + _Z * se)
    return f"{estimate} (95% interval {low} to {high})" if se else estimate


def _amount(total: float) -> str:
    return f"{total:,.0f}" if abs(total) >= 1000 else rounded(total)


def _counts_mistakes(found: Evaluation) -> bool:
    named = list(found.loss.actions) == found.classes.tolist()
    return named and np.array_equal(
        found.losses, found.codes[:, None] != np.arange(len(found.classes))
    )


def _losses(found: Evaluation) -> Page:
    """Where the loss arose, and what the actions were taken to cost."""
    actions, classes, choices = found.loss.actions, found.classes.tolist(), found.decisions.choices
    cases, totals = np.zeros((2, len(actions), len(classes)))
    incurred = found.losses[np.arange(len(choices)), choices]
    np.add.at(cases, (choices, found.codes), found.weights)
    np.add.at(totals, (choices, found.codes), found.weights * incurred)
    order = np.argsort(-np.abs(totals), axis=None, kind="stable")[: np.count_nonzero(totals)]
    rows = [
        [actions[a], classes[c], f"{cases[a, c]:,.0f}", _amount(totals[a, c])]
        for a, c in zip(*np.unravel_index(order[:_MOST_LINES], totals.shape), strict=True)
    ]
    parts: list[str | Table] = [f"The decisions lost {_amount(totals.sum())} in all."]
    if rows:
        parts.append("The largest parts:" if len(order) > len(rows) else "By action and class:")
        parts.append(Table(["action", "true class", "cases", "loss"], rows))
    if not _counts_mistakes(found):
        parts.append("What each action costs per case, on average, for each true class:")
        costs = [
            [classes[code], *map(_amount, np.average(found.losses[own], 0, found.weights[own]))]
            for code in range(len(classes))
            if found.weights[own := found.codes == code].any()
        ]
        parts.append(Table(["true class", *map(str, actions)], costs))
    limits = (found.capacity or {}).items()
    return Page.of(*parts, *(f"At most {counted(cap, 'case')} may get {it}." for it, cap in limits))


def _data(found: Evaluation, missing: Mapping[str, int]) -> Page:
    """The classes, the columns, and what was said of the file."""
    sizes = np.bincount(found.codes, found.counts, len(found.classes))
    rows = [
        [name, f"{size:,.0f}", f"{100 * size / sizes.sum():#.3g}%"]
        for name, size in zip(found.classes.tolist(), sizes, strict=True)
    ]
    gaps = [f"{name} ({count:,})" for name, count in missing.items() if count]
    notes = [
        f"The model reads {counted(len(missing), 'column')}: {listed(missing, _MOST_NAMES)}.",
        f"Cells are missing in {listed(gaps, _MOST_NAMES)}." if gaps else "No cell is missing.",
    ]
    if found.priors is not None:
        notes.append("The figures are weighted to the given priors, and not to these shares.")
    return Page.of(Table(["class", "cases", "share"], rows), *notes, *dict.fromkeys(said))
