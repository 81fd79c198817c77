"""The parameters and other quantities that `likeliest fit` gives with intervals."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from likeliest._progress import tracked
from likeliest.cli.fit_questions import MEAN, Question, quantile
from likeliest.errors import unknown
from likeliest.fitting.group_intervals import intervals_of
from likeliest.fitting.inference.interval import Confidence, Interval
from likeliest.fitting.regression.result import RegressionFit
from likeliest.fitting.result import INTERVAL_METHODS, Fit, flattened
from likeliest.wording import Page, Table, group_name, listed, shown

Item = TypeVar("Item")
Key = TypeVar("Key")

_LAW, _SEEN = "the fitted law", "the values that could be seen"


@dataclass(frozen=True)
class Precision:
    """How intervals are made. By default a fit with a prior has credible ones."""

    method: Any
    level: float
    side: Any
    seed: int

    def __post_init__(self) -> None:
        Confidence(self.level, self.side)  # which checks both before any work
        if self.method not in (None, *INTERVAL_METHODS, "credible"):
            raise unknown("interval method", self.method, [*INTERVAL_METHODS, "credible"])

    def intervals(self, fits: list[Fit], **quantity: Any) -> list[Interval]:
        """Each fit's for one quantity, which is given as to `Fit.interval`."""
        request: dict[str, Any] = quantity | {"level": self.level, "side": self.side}
        found = {}
        for fit in tracked(fits, "groups"):
            if self.method == "credible" or (self.method is None and has_posterior(fit)):
                found[fit] = fit.credible_interval(**request)
                found[fit].method = f"credible, {found[fit].method}"
        rest = [fit for fit in fits if fit not in found]
        others = intervals_of(rest, **request, method=self.method, seed=self.seed)
        found.update(zip(rest, others, strict=True))
        return [found[fit] for fit in fits]


def has_posterior(fit: Fit) -> bool:
    """Whether there is a prior, and a posterior that can be integrated."""
    if fit.log_prior is None:
        return False
    try:
        return bool(fit.inference.importance_sample or fit.inference.posterior)
    except ValueError:
        return False


@dataclass(frozen=True)
class Estimate:
    """One quantity. `of` tells the two answers for truncated data apart."""

    name: str
    value: float
    interval: Interval | None = None
    of: str | None = None
    phrase: str = ""  # its name in a sentence, if that differs
    function: Callable[[Any], Any] | None = None  # its value under any other family
    at: dict[str, Any] | None = None  # the covariates, of a regression
    in_percent: bool = False  # in a report
    limits: tuple[float, float] | None = None  # of the values that could be seen

    @property
    def words(self) -> str:
        """Its whole name in a report."""
        return (self.phrase or self.name) + (f" of {self.of}" if self.of else "")

    @property
    def key(self) -> str:
        """Its name in JSON."""
        return f"seen {self.name}" if self.of == _SEEN else self.name

    def record(self) -> dict[str, Any]:
        """Its figures in JSON."""
        low, high = self.interval or (None, None)
        method = self.interval.method if self.interval else None
        found = {"estimate": self.value, "low": low, "high": high, "method": method}
        return found | ({"of": self.of} if self.of else {})


def parameters(fits: list[Fit], precision: Precision) -> Iterator[tuple[Fit, Estimate]]:
    """Each number that was estimated, in each fit."""
    for names, alike in grouped(fits, lambda fit: (*fit.se, *fit.derived)).items():
        for name in names:
            for fit, found in zip(alike, precision.intervals(alike, param=name), strict=True):
                lows, highs = (dict(flattened({name: end})) for end in found)
                estimate = fit.params[name] if name in fit.params else fit.derived[name][0]
                for key, value in flattened({name: estimate}):
                    yield fit, Estimate(key, value, found._with_ends(lows[key], highs[key]))


def answers(
    fits: list[Fit],
    questions: Iterable[Question],
    precision: Precision,
    seen_too: bool = True,
    at: dict[str, Any] | None = None,
) -> Iterator[tuple[Fit, Estimate]]:
    """Those for the fitted law and, if all rows share a truncation, for the values inside it.

    For a regression, `at` has one value of each covariate.
    """

    def truncation(fit: Fit) -> tuple[bool, tuple[float, float] | None]:
        truncated = seen_too and fit.data.truncation != (None, None)
        return truncated, _shared_truncation(fit) if truncated else None

    questions = list(questions)
    kinds = grouped(
        fits if questions else [], lambda fit: (fit.family, fit.n_params, *truncation(fit))
    )
    for (*_, truncated, shared), alike in kinds.items():
        for question in questions:
            yield from _answers(alike, question, precision, _LAW if truncated else None, at)
            if shared:
                seen = _answers(alike, question.within(*shared), precision, _SEEN, at)
                yield from ((fit, replace(each, limits=shared)) for fit, each in seen)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """The items that have each key, so that they can be asked a question together."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def typical_values(fit: Fit, level: float, seed: int) -> list[Estimate]:
    """What to say when nothing was asked: the median, or the mean of counts."""
    question = MEAN if fit.distribution.discrete else quantile(0.5)
    return [it for _, it in answers([fit], [question], Precision(None, level, "both", seed))]


def main_parameter(fit: RegressionFit, estimates: Iterable[Estimate]) -> Iterator[Estimate]:
    """What to say of counts that differ only in exposure or in trials: their rate or chance."""
    model = fit.distribution.model
    for each in estimates:
        if each.name == model.family._main_parameter():
            chance = model.form.parameters()[each.name].domain.high == 1
            phrase = "probability " * chance + each.name + per_unit(fit, None)
            yield replace(each, phrase=phrase, in_percent=chance)


def per_unit(fit: Fit, at: dict[str, Any] | None) -> str:
    """Such as " per unit of km", where there is an exposure and `at` does not give it."""
    exposure = fit.distribution.model.exposure if isinstance(fit, RegressionFit) else None
    return "" if exposure is None or exposure in (at or ()) else f" per unit of {exposure}"


def _answers(
    fits: list[Fit],
    question: Question,
    precision: Precision,
    of: str | None,
    at: dict[str, Any] | None,
) -> Iterator[tuple[Fit, Estimate]]:
    """For fits of one family."""
    first = fits[0]
    if isinstance(first, RegressionFit):
        _check_given(first, question, at or {})
    distributions = [fit.distribution if at is None else fit.at(at) for fit in fits]
    if not hasattr(distributions[0], "quantile"):
        raise ValueError(f"A {first.family} has no {question.phrase}: it is not of one number.")
    values = [float(question.function(each)) for each in distributions]
    intervals: Sequence[Interval | None] = [None] * len(fits)
    if question.quantile is not None and "profile" in first.interval_methods:
        intervals = precision.intervals(fits, quantile=question.quantile, at=at)
    elif "profile" in first.interval_methods and question.unrounded and distributions[0].discrete:
        # A profile needs slopes, and a count's quantile has none.
        smooth = precision.intervals(fits, function=question.unrounded, at=at)
        intervals = [each._with_ends(*np.ceil(np.maximum(each, 0)) + 0.0) for each in smooth]
    elif "profile" in first.interval_methods:
        intervals = precision.intervals(fits, function=question.function, at=at)
    where = ", ".join(f"{name}={shown(each)}" for name, each in (at or {}).items())
    where = where and f" at {where}"
    name, phrase = question.name + where, question.phrase + per_unit(first, at) + where
    for fit, value, interval in zip(fits, values, intervals, strict=True):
        yield fit, Estimate(name, value, interval, of, phrase, question.function, at)


def _check_given(fit: RegressionFit, question: Question, at: dict[str, Any]) -> None:
    per_row = fit.distribution.model.per_row
    if lacking := [str(it) for it in (*fit.covariates, *per_row.values()) if it not in at]:
        flags = " ".join(f"--at {name}=..." for name in lacking)
        trials = per_row.get("n")
        hint = f" With {trials}=1, the mean is the chance of success." * (trials in lacking)
        raise ValueError(f"The {question.phrase} depends on {listed(lacking)}. Add {flags}{hint}")


def page(by_group: dict[Any, tuple[Fit, list[Estimate]]], precision: Precision) -> Page:
    """Each group's estimates in one table, and what their names mean. A lone fit is under None."""
    header, rows = ["group", "quantity", "estimate", "low", "high", "method"], []
    notes, limits = dict[str, None](), set[tuple[float, float] | None]()
    for group, (fit, estimates) in by_group.items():
        for each in estimates:
            record = each.record()
            name = f"{each.name} of {each.of}" if each.of else each.name
            rows.append([group_name(group), name, *(record[column] for column in header[2:])])
            limits |= {each.limits} if each.of else set()
        if unit := next((per_unit(fit, each.at) for each in estimates if each.function), ""):
            notes[f"The quantities are{unit}. For another exposure, give it with --at."] = None
        if group is None and isinstance(fit, RegressionFit) and not estimates[0].function:
            notes["In the table of coefficients, the intervals are Wald's."] = None
    if limits:
        notes["The fitted law is the whole distribution, with what the truncation hides."] = None
    if len(limits := limits - {None}) == 1 and (seen := limits.pop()):
        notes[f"Values from {shown(seen[0])} to {shown(seen[1])} could be seen."] = None
    what = "intervals" if precision.side == "both" else f"{precision.side} bounds"
    title, kept = f"{100 * precision.level:.10g}% {what}", slice(None in by_group, None)
    if all(row[-1] is None for row in rows):
        title, kept = f"Estimates; a {fit.family} has no intervals", slice(None in by_group, 3)
    return Page.of(title, Table(header[kept], [row[kept] for row in rows]), *notes)


def _shared_truncation(fit: Fit) -> tuple[float, float] | None:
    lows, highs = map(np.unique, fit.observations().truncation or (-np.inf, np.inf))
    return (float(lows[0]), float(highs[0])) if len(lows) == len(highs) == 1 else None
