"""The parameters and quantiles that `likeliest fit` gives with intervals."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np

from likeliest.distributions.truncation import truncated_quantile
from likeliest.fitting.inference.interval import Interval
from likeliest.fitting.result import Fit, flattened
from likeliest.wording import Page, Table, shown

_LAW, _SEEN = "the fitted law", "the values that could be seen"


@dataclass(frozen=True)
class Estimate:
    """One quantity. `of` tells the two quantiles of truncated data apart."""

    name: str
    value: float
    interval: Interval | None = None
    of: str | None = None
    phrase: str = ""  # its name in a sentence, if that differs
    function: Callable[[Any], Any] | None = None  # its value under any other family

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


def parameters(fit: Fit, **how: Any) -> Iterator[Estimate]:
    """Each number that was estimated. `how` is for `Fit.interval`."""
    values = {name: value for name, (value, _) in fit.derived.items()} | fit.params
    for name in (*fit.se, *fit.derived):
        found = fit.interval(name, **how)
        lows, highs = (dict(flattened({name: end})) for end in found)
        for key, value in flattened({name: values[name]}):
            yield Estimate(key, value, Interval(lows[key], highs[key], found.level, found.method))


def quantiles(fit: Fit, levels: list[float], **how: Any) -> Iterator[Estimate]:
    """Those of the fitted law and, if all rows share a truncation, of the values inside it."""
    if not hasattr(fit.distribution, "quantile"):
        raise ValueError(f"A {fit.family} has no quantiles.")
    truncated = fit.data.truncation != (None, None)
    truncation = _shared_truncation(fit) if truncated else None
    for p in levels:
        name = f"quantile {p:.15g}"
        interval = fit.interval(quantile=p, **how) if "profile" in fit.interval_methods else None
        phrase = "median" if p == 0.5 else f"{100 * p:.12g}% quantile"
        whole, of = methodcaller("quantile", p), _LAW if truncated else None
        yield Estimate(name, whole(fit.distribution), interval, of, phrase, whole)
        if truncation:
            seen = partial(truncated_quantile, p=p, low=truncation[0], high=truncation[1])
            # The profile of a function of several parameters needs slopes, and a count has none.
            jumps = fit.distribution.discrete and fit.n_params > 1
            settings: dict[str, Any] = how | {"method": "bootstrap"} if jumps else how
            interval = fit.interval(function=seen, **settings)
            yield Estimate(name, seen(fit.distribution), interval, _SEEN, phrase, seen)


def typical_values(fit: Fit, **how: Any) -> list[Estimate]:
    """What to say when nothing was asked: the median, or the mean of counts."""
    if not fit.distribution.discrete:
        return list(quantiles(fit, [0.5], **how))
    mean = attrgetter("mean")
    return [Estimate("mean", mean(fit.distribution), fit.interval(mean, **how), function=mean)]


def page(fit: Fit, estimates: list[Estimate], level: float, where: str) -> Page:
    """The estimates as a table, and what their names mean."""
    header = ["quantity", "estimate", "low", "high", "method"]
    rows = []
    for each in estimates:
        record = each.record()
        name = f"{each.name} of {each.of}" if each.of else each.name
        rows.append([name, *(record[column] for column in header[1:])])
    if all(each.interval is None for each in estimates):
        table = Table(header[:2], [row[:2] for row in rows])
        return Page.of(f"Quantiles{where}; a {fit.family} has no intervals", table)
    notes = []
    if any(each.of for each in estimates):
        notes.append("The fitted law includes the values that the truncation hides.")
        if seen := _shared_truncation(fit):
            notes.append(f"Values from {shown(seen[0])} to {shown(seen[1])} could be seen.")
        else:
            notes.append("Rows differ in their truncation, so what could be seen has no one law.")
    return Page.of(f"{100 * level:.10g}% intervals{where}", Table(header, rows), *notes)


def _shared_truncation(fit: Fit) -> tuple[float, float] | None:
    lows, highs = map(np.unique, fit.observations().truncation or (-np.inf, np.inf))
    return (float(lows[0]), float(highs[0])) if len(lows) == len(highs) == 1 else None
