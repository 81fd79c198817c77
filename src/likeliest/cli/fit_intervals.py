"""The parameters and other quantities that `likeliest fit` gives with intervals."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from likeliest.cli.fit_questions import MEAN, Question, quantile
from likeliest.errors import unknown
from likeliest.fitting.inference.interval import Confidence, Interval
from likeliest.fitting.regression.result import RegressionFit
from likeliest.fitting.result import INTERVAL_METHODS, Fit, flattened
from likeliest.wording import Page, Table, listed, shown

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

    def interval(self, fit: Fit, **quantity: Any) -> Interval:
        """That of a quantity, which is given as to `Fit.interval`."""
        if self.method == "credible" or (self.method is None and has_posterior(fit)):
            found = fit.credible_interval(**quantity, level=self.level, side=self.side)
            found.method = f"credible, {found.method}"
            return found
        return fit.interval(
            **quantity, level=self.level, side=self.side, method=self.method, seed=self.seed
        )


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


def parameters(fit: Fit, precision: Precision) -> Iterator[Estimate]:
    """Each number that was estimated."""
    values = {name: value for name, (value, _) in fit.derived.items()} | fit.params
    for name in (*fit.se, *fit.derived):
        found = precision.interval(fit, param=name)
        lows, highs = (dict(flattened({name: end})) for end in found)
        for key, value in flattened({name: values[name]}):
            yield Estimate(key, value, found._with_ends(lows[key], highs[key]))


def answers(
    fit: Fit,
    questions: Iterable[Question],
    precision: Precision,
    seen_too: bool = True,
    at: dict[str, Any] | None = None,
) -> Iterator[Estimate]:
    """Those for the fitted law and, if all rows share a truncation, for the values inside it.

    For a regression, `at` has one value of each covariate.
    """
    truncated = seen_too and fit.data.truncation != (None, None)
    truncation = _shared_truncation(fit) if truncated else None
    for question in questions:
        yield _answer(fit, question, precision, _LAW if truncated else None, at)
        if truncation:
            yield _answer(fit, question.within(*truncation), precision, _SEEN, at)


def typical_values(fit: Fit, level: float, seed: int) -> list[Estimate]:
    """What to say when nothing was asked: the median, or the mean of counts."""
    question = MEAN if fit.distribution.discrete else quantile(0.5)
    return list(answers(fit, [question], Precision(None, level, "both", seed)))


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


def _answer(
    fit: Fit,
    question: Question,
    precision: Precision,
    of: str | None,
    at: dict[str, Any] | None,
) -> Estimate:
    if isinstance(fit, RegressionFit):
        _check_given(fit, question, at or {})
    distribution = fit.distribution if at is None else fit.at(at)
    if not hasattr(distribution, "quantile"):
        raise ValueError(f"A {fit.family} has no {question.phrase}: it is not of one number.")
    value, interval = float(question.function(distribution)), None
    if question.quantile is not None and "profile" in fit.interval_methods:
        interval = precision.interval(fit, quantile=question.quantile, at=at)
    elif "profile" in fit.interval_methods:
        # In many parameters a profile needs slopes, and a count's quantile has none.
        if question.in_steps and distribution.discrete and fit.n_params > 2:
            precision = replace(precision, method=precision.method or "bootstrap")
        interval = precision.interval(fit, function=question.function, at=at)
    where = ", ".join(f"{name}={shown(each)}" for name, each in (at or {}).items())
    where = where and f" at {where}"
    phrase = question.phrase + per_unit(fit, at) + where
    return Estimate(question.name + where, value, interval, of, phrase, question.function, at)


def _check_given(fit: RegressionFit, question: Question, at: dict[str, Any]) -> None:
    per_row = fit.distribution.model.per_row
    if lacking := [str(it) for it in (*fit.covariates, *per_row.values()) if it not in at]:
        flags = " ".join(f"--at {name}=..." for name in lacking)
        trials = per_row.get("n")
        hint = f" With {trials}=1, the mean is the chance of success." * (trials in lacking)
        raise ValueError(f"The {question.phrase} depends on {listed(lacking)}. Add {flags}{hint}")


def page(fit: Fit, estimates: list[Estimate], precision: Precision, where: str) -> Page:
    """The estimates as a table, and what their names mean."""
    header = ["quantity", "estimate", "low", "high", "method"]
    rows = []
    for each in estimates:
        record = each.record()
        name = f"{each.name} of {each.of}" if each.of else each.name
        rows.append([name, *(record[column] for column in header[1:])])
    if all(each.interval is None for each in estimates):
        table = Table(header[:2], [row[:2] for row in rows])
        return Page.of(f"Estimates{where}; a {fit.family} has no intervals", table)
    notes = []
    if unit := next((per_unit(fit, each.at) for each in estimates if each.function), ""):
        notes.append(f"The quantities are{unit}. For another exposure, give it with --at.")
    if any(each.of for each in estimates):
        notes.append("The fitted law includes the values that the truncation hides.")
        if seen := _shared_truncation(fit):
            notes.append(f"Values from {shown(seen[0])} to {shown(seen[1])} could be seen.")
        else:
            notes.append("Rows differ in their truncation, so what could be seen has no one law.")
    what = "intervals" if precision.side == "both" else f"{precision.side} bounds"
    return Page.of(f"{100 * precision.level:.10g}% {what}{where}", Table(header, rows), *notes)


def _shared_truncation(fit: Fit) -> tuple[float, float] | None:
    lows, highs = map(np.unique, fit.observations().truncation or (-np.inf, np.inf))
    return (float(lows[0]), float(highs[0])) if len(lows) == len(highs) == 1 else None
