"""The report of `likeliest fit`: the conclusion, the answers, the checks, the data, the detail."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from likeliest.cli import fit_conclusion, fit_intervals
from likeliest.cli.fit_conclusion import Finding, figures
from likeliest.cli.fit_intervals import has_posterior
from likeliest.cli.output import save_report
from likeliest.cli.terminal import said
from likeliest.fitting.plots.figures import MOST_GROUPS, can_overlay, groups_figure
from likeliest.fitting.regression.result import RegressionFit
from likeliest.fitting.result import Fit
from likeliest.fitting.thresholds import FEWEST_PEAKS, plot_thresholds
from likeliest.plotting.bars import intervals_figure
from likeliest.plotting.page import Picture, Section
from likeliest.wording import Page, Table, group_name, listed, shown

_MOST_ROWS_UNASKED = 100_000  # for profiles, tests and a median's interval
_MOST_PARAMETERS = 3
_MOST_CELLS = 20_000  # rows times coefficients, for the test of a regression

_CAPTIONS = {
    "density": "The fitted distribution over the data.",
    "cdf": "The share at or below each value: the data as steps, the model as a curve.",
    "survival": "The share that lasts beyond each value: the data as steps, the model as a curve.",
    "hazard": "The rate of failure among those that have lasted so far.",
    "probability": "Probability paper. If the model is right, the points scatter about its line.",
    "qq": "The data against the model's quantiles. If it is right, they follow the diagonal.",
    "pp": "The data's cdf against the model's. If it is right, they follow the diagonal.",
    "return_level": "The value that is exceeded once in each period, on average.",
    "tail": "The chance of exceeding each value, on logarithmic axes.",
    "posterior": "What was believed of each parameter before the data, and after.",
    "profile": "How fast the likelihood falls as each parameter leaves its estimate.",
    "quantiles": "The fitted quantiles, or the probability of a success, over the data.",
    "residuals": "The quantile residuals. If the model is right, they show no trend.",
}
_RESIDUALS = "The quantile residuals. If the model is right, they follow the diagonal."
_STABILITY = "If the threshold is high enough, the first is straight and the others are level."


def save_fit_report(
    path: Path,
    findings: Mapping[Any, Finding],
    details: list[tuple[str, Page]],
    options: dict[str, Any],
    failed: int,
    seed: int,
    kind: str | None = None,
) -> None:
    """`findings` are by group, or under None. `failed` counts the groups that have none.

    `kind` is that of the first picture. `options`, with `level` and `truth`, are for `Fit.plot`.
    """
    if len(findings) <= MOST_GROUPS:
        findings = {key: _completed(each, options["level"], seed) for key, each in findings.items()}
    first = next(iter(findings.values()))
    if None in findings:
        conclusion = fit_conclusion.of_one(first)
        main, *checks = _pictures_of_one(first, kind, options)
        pictures = [main]
    else:
        conclusion = fit_conclusion.of_groups(findings, failed)
        drawn = list(_pictures_of_groups(findings, kind, options))
        pictures, checks = drawn[:1], drawn[1:]
    tables = [Section("Estimates", _estimates(findings)), Section("The data", _data(findings))]
    pictured = [Section("Checks", pictures=checks)]
    # With many groups the tables are long, and would bury the pictures.
    body = tables + pictured if len(findings) <= MOST_GROUPS else pictured + tables
    sections = [Section("Conclusion", Page.of(*conclusion), pictures), *body]
    last = [
        Section(heading, Page.of(*(part for part in page.parts if part != heading)))
        for heading, page in details
    ]
    if None in findings and first.ranking and len(reasons := first.ranking.failures.values()) > 1:
        last.append(Section("Families with no fit", Page.of(*reasons)))
    if None in findings and _is_small(first.fit) and "profile" in first.fit.interval_methods:
        last.append(
            Section("Profile likelihood", pictures=[_picture(first.fit, "profile", options)])
        )
    subject, _, _ = first.fit.subject.partition(", group ")
    title = f"Fit to {subject}" + ("" if None in findings else ", by group")
    save_report(path, title, [each for each in sections if each.words or each.pictures], last)


def _completed(found: Finding, level: float, seed: int) -> Finding:
    """With a test of fit, and where nothing was asked for, the mean of counts or the median."""
    fit = found.fit
    if not (
        _is_small(fit) or (isinstance(fit, RegressionFit) and fit.n * fit.n_params <= _MOST_CELLS)
    ):
        return found
    found = replace(found)
    if found.tests is None:
        with contextlib.suppress(ValueError):  # the conclusion then says that there was none
            found.run_tests(seed)
    if not found.answers and can_overlay(fit):
        found.answers = fit_intervals.typical_values(fit, level=level, seed=seed)
    elif not found.answers and isinstance(fit, RegressionFit) and not fit.covariates:
        found.answers = list(fit_intervals.main_parameter(fit, found.parameters))
    return found


def _is_small(fit: Fit) -> bool:
    return 0 < fit.n_params <= _MOST_PARAMETERS and fit.n <= _MOST_ROWS_UNASKED


def _kinds(fit: Fit, first: str | None) -> list[str]:
    """The kind of the first picture, and the others that bear on such data."""
    if isinstance(fit, RegressionFit):
        kinds = ["quantiles", "residuals", "qq"]
    elif not can_overlay(fit):
        kinds = ["density"]
    else:
        lifetimes = 0 < fit.data.censored == fit.data.right_censored
        usual = "survival" if lifetimes else "cdf" if fit.data.censored else "density"
        checks = ["cdf", "pp"] if fit.distribution.discrete else ["probability", "qq"]
        kinds = [usual, *checks, *["hazard"] * lifetimes]
    return list(dict.fromkeys([first, *kinds] if first else kinds))


def _picture(fit: Fit, kind: str, options: dict[str, Any]) -> Picture:
    caption = _CAPTIONS.get(kind, "")
    if isinstance(fit, RegressionFit):
        options = options | {"truth": None}
        caption = _RESIDUALS if kind == "qq" else caption
    return Picture.of(fit.plot, caption, kind=kind, **options)


def _pictures_of_one(
    found: Finding, kind: str | None, options: dict[str, Any]
) -> Iterator[Picture]:
    fit = found.fit
    first, *checks = _kinds(fit, kind)
    yield _picture(fit, first, options)
    for each in checks:
        with contextlib.suppress(ValueError):  # a mixture of angles, for one, has no cdf
            yield _picture(fit, each, options)
    if found.ranking and len(found.ranking) > 1 and can_overlay(fit):
        overlay = "cdf" if fit.distribution.discrete else "probability"
        caption = "The best families side by side."
        yield Picture.of(found.ranking.plot, caption, kind=overlay, level=None)
    if fit.inference.prior is not None and kind != "posterior" and has_posterior(fit):
        yield _picture(fit, "posterior", options)
    if (
        found.peaks
        and can_overlay(fit)
        and (data := fit.observations()).upper is None
        and data.weights is None
    ):
        with contextlib.suppress(ValueError):  # there are too few peaks to raise the threshold
            top = np.quantile(data.lower, 1 - FEWEST_PEAKS / len(data))
            thresholds = np.linspace(data.lower.min(), top, 20)
            yield Picture.of(plot_thresholds, _STABILITY, x=data.lower, thresholds=thresholds)


def _pictures_of_groups(
    findings: Mapping[Any, Finding], kind: str | None, options: dict[str, Any]
) -> Iterator[Picture]:
    fits = {group: found.fit for group, found in findings.items()}
    fit = max(fits.values(), key=lambda fit: fit.data.censored)
    shared = {name: value for name, value in options.items() if name != "truth"}
    plot = partial(groups_figure, fits, None, ax=None, **shared)
    if kind == "posterior" and not can_overlay(fit):
        pictures = [Picture.of(plot, _CAPTIONS.get(kind, ""), kind=kind)]
    elif can_overlay(fit):
        kinds = _kinds(fit, kind or (None if fit.data.censored else "cdf"))[:3]
        pictures = [Picture.of(plot, _CAPTIONS.get(each, ""), kind=each) for each in kinds]
    else:
        some = list(fits.values())[:MOST_GROUPS]
        pictures = [_picture(each, _kinds(each, kind)[0], options) for each in some]
    yield pictures[0]
    answers = fit_conclusion.answers_by_group(dict(list(findings.items())[: 2 * MOST_GROUPS]))
    for words, by_group in list(answers.items())[: fit_conclusion.MOST_ANSWERS]:
        if ends := {name: (it.value, *it.interval) for name, it in by_group.items() if it.interval}:
            caption = f"The {words} by group, with its interval."
            yield Picture.of(intervals_figure, caption, estimates=ends, what=words)
    yield from pictures[1:]


def _estimates(findings: Mapping[Any, Finding]) -> Page | None:
    """The answers and parameters of a single fit, or a table of the groups for each answer."""
    if only := findings.get(None):
        tables = {"quantity": {each.words: each for each in [*only.answers, *only.parameters]}}
    else:
        answers = fit_conclusion.answers_by_group(findings)
        tables = {f"{words}, by group": by_group for words, by_group in answers.items()}
    parts = [
        Table([what, "estimate", "interval"], [[name, *figures(it)] for name, it in named.items()])
        for what, named in tables.items()
        if named
    ]
    intervals = [it.interval for named in tables.values() for it in named.values() if it.interval]
    how = dict.fromkeys(f"{100 * each.level:g}% ({each.method})" for each in intervals)
    notes = [f"Intervals are at {listed(how)}."] if how else []
    return Page.of(*parts, *notes) if parts else None


def _data(findings: Mapping[Any, Finding]) -> Page:
    """The rows of each kind that occurs, any truncation, and what was said of the file."""
    fits = [found.fit for found in findings.values()]
    counts = {"rows used": [fit.n for fit in fits]}
    if any(fit.data.censored for fit in fits):
        counts["exact"] = [fit.n - fit.data.censored for fit in fits]
    for side in ("right", "left", "interval"):
        if any(censored := [getattr(fit.data, f"{side}_censored") for fit in fits]):
            counts[f"{side}-censored"] = censored
    counts["missing"] = [fit.missing for fit in fits]
    columns = {name: [f"{each:,.12g}" for each in column] for name, column in counts.items()}
    if None not in findings:
        columns = {"group": list(map(group_name, findings))} | columns
    limits = [
        f"Values {side} {shown(limit)} could not be seen, and the fit allows for that."
        for side, limit in zip(("below", "above"), fits[0].data.truncation, strict=True)
        if limit is not None and not any(found.peaks for found in findings.values())
    ]
    table = Table(list(columns), list(zip(*columns.values(), strict=True)))
    return Page.of(table, *limits, *dict.fromkeys(said))
