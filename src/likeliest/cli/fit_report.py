"""The report of `likeliest fit`: the conclusion, the answers, the checks, the data, the detail."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from likeliest.cli import fit_conclusion, fit_intervals
from likeliest.cli.fit_conclusion import Finding
from likeliest.cli.output import save_report
from likeliest.distributions.plots import is_one_variable
from likeliest.fitting.plots.figures import MOST_GROUPS, groups_figure
from likeliest.fitting.result import Fit
from likeliest.plotting.bars import intervals_figure
from likeliest.plotting.page import Picture, Section
from likeliest.wording import Page, Table, group_name, rounded, rounded_interval, shown

_MOST_ROWS_UNASKED = 100_000  # for profiles, tests and a median's interval
_MOST_PARAMETERS = 3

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
}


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
    kind = kind or _usual_kind(first.fit)
    if None in findings:
        conclusion = fit_conclusion.of_one(first)
        main, *checks = _pictures_of_one(first, kind, options)
        pictures = [main]
    else:
        conclusion = fit_conclusion.of_groups(findings, failed)
        drawn = list(_pictures_of_groups(findings, kind, options))
        pictures, checks = drawn[:1], drawn[1:]
    sections = [
        Section("Conclusion", Page.of(*conclusion), pictures),
        Section("Estimates", _estimates(findings)),
        Section("The data", _data(findings)),
        Section("Checks", pictures=checks),
    ]
    last = [Section(heading, page) for heading, page in details]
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
    if not (_is_small(fit) and is_one_variable(fit.distribution)):
        return found
    found = replace(found)
    if found.tests is None:
        with contextlib.suppress(ValueError):  # the conclusion then says that there was none
            found.tests = fit.goodness_of_fit(seed=seed)
    if not found.answers:
        found.answers = fit_intervals.typical_values(fit, level=level, seed=seed)
    return found


def _is_small(fit: Fit) -> bool:
    return 0 < fit.n_params <= _MOST_PARAMETERS and fit.n <= _MOST_ROWS_UNASKED


def _usual_kind(fit: Fit) -> str:
    if not fit.data.censored:
        return "density"
    return "survival" if fit.data.censored == fit.data.right_censored else "cdf"


def _picture(result: Any, kind: str, options: Mapping[str, Any]) -> Picture:
    return Picture.of(result.plot, _CAPTIONS.get(kind, kind), kind=kind, **options)


def _check_kinds(fit: Fit, first: str) -> list[str]:
    """The first kind of picture, and the others that bear on such data."""
    if not is_one_variable(fit.distribution):
        return [first]
    kinds = [first, *(["cdf", "pp"] if fit.distribution.discrete else ["probability", "qq"])]
    if _usual_kind(fit) == "survival":
        kinds.append("hazard")
    return list(dict.fromkeys(kinds))


def _pictures_of_one(found: Finding, kind: str, options: dict[str, Any]) -> Iterator[Picture]:
    fit = found.fit
    for each in _check_kinds(fit, kind):
        yield _picture(fit, each, options)
    if found.ranking and len(found.ranking) > 1 and is_one_variable(fit.distribution):
        overlay = "cdf" if fit.distribution.discrete else "probability"
        yield Picture.of(
            found.ranking.plot, "The best families side by side.", kind=overlay, level=None
        )
    if fit.inference.prior is not None and kind != "posterior":
        with contextlib.suppress(ValueError):  # an improper posterior has no picture
            yield _picture(fit, "posterior", options)


def _pictures_of_groups(
    findings: Mapping[Any, Finding], kind: str, options: dict[str, Any]
) -> Iterator[Picture]:
    fits = {group: found.fit for group, found in findings.items()}
    fit = next(iter(fits.values()))
    if not is_one_variable(fit.distribution):
        return
    shared = {name: value for name, value in options.items() if name != "truth"}
    plot = partial(groups_figure, fits, None, ax=None, **shared)
    first, *others = _check_kinds(fit, "cdf" if kind == "density" else kind)
    yield Picture.of(plot, _CAPTIONS.get(first, first), kind=first)
    answers = fit_conclusion.answers_by_group(dict(list(findings.items())[: 2 * MOST_GROUPS]))
    for words, by_group in list(answers.items())[: fit_conclusion.MOST_ANSWERS]:
        if ends := {name: (it.value, *it.interval) for name, it in by_group.items() if it.interval}:
            caption = f"The {words} by group, with its interval."
            yield Picture.of(intervals_figure, caption, estimates=ends, what=words)
    for each in others:
        yield Picture.of(plot, _CAPTIONS[each], kind=each)


def _estimates(findings: Mapping[Any, Finding]) -> Page | None:
    """The answers and, of a single fit, its parameters, rounded as their intervals allow."""
    rows = []
    for group, found in findings.items():
        for each in [*found.answers, *(found.parameters if group is None else ())]:
            if each.interval is None:
                figures = [rounded(each.value), None, None]
            else:
                how = f"{100 * each.interval.level:g}% {each.interval.method}"
                value, low, high = rounded_interval(each.value, *each.interval)
                figures = [value, f"{low} to {high}", how]
            rows.append([group_name(group), each.words, *figures])
    header = ["group", "quantity", "estimate", "interval", "method"]
    return Page.of(_table(header, rows, None in findings)) if rows else None


def _data(findings: Mapping[Any, Finding]) -> Page:
    """The rows of each kind. A kind of which there are none is not shown."""
    rows = []
    for group, found in findings.items():
        fit, data = found.fit, found.fit.data
        censored = data.right_censored, data.left_censored, data.interval_censored
        exact = (
            fit.n - data.censored
            if any(each.fit.data.censored for each in findings.values())
            else 0
        )
        rows.append([group_name(group), fit.n, exact, *censored, fit.missing])
    header = [
        "group",
        "used",
        "exact",
        "right-censored",
        "left-censored",
        "interval-censored",
        "missing, left out",
    ]
    kept = [
        at
        for at, name in enumerate(header)
        if at == len(header) - 1 or any(row[at] for row in rows)
    ]
    cells = [[row[0], *(f"{row[at]:,.12g}" for at in kept[1:])] for row in rows]
    limits = next(iter(findings.values())).fit.data.truncation
    notes = [
        f"Values {side} {shown(limit)} could not be seen, and the fit allows for that."
        for side, limit in zip(("below", "above"), limits, strict=True)
        if limit is not None
    ]
    return Page.of(_table([header[at] for at in kept], cells, None in findings), *notes)


def _table(header: list[str], rows: list[list[Any]], no_groups: bool) -> Table:
    return Table(header[no_groups:], [row[no_groups:] for row in rows])
