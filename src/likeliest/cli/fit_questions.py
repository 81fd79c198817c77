"""The quantities that `likeliest fit` can be asked for, as functions of a distribution."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter, methodcaller
from typing import Any

from likeliest.fitting.inference.quantity import between_counts


@dataclass(frozen=True)
class Question:
    """`name` is its key in JSON, and `phrase` its name in a sentence."""

    name: str
    phrase: str
    function: Callable[[Any], Any]
    quantile: float | None = None  # if it is one, which lets counts have a profile interval
    unrounded: Callable[[Any], Any] | None = None  # of counts: a function whose ceiling it is

    def within(self, low: float | None, high: float | None) -> "Question":
        """The same question of the values between two limits."""
        function = partial(_within, self.function, low, high)
        unrounded = self.unrounded and partial(_within, self.unrounded, low, high)
        return replace(self, function=function, quantile=None, unrounded=unrounded)


MEAN = Question("mean of the distribution", "mean", attrgetter("mean"))


def quantile(p: float) -> Question:
    """The value that this share lies below."""
    phrase = "median" if p == 0.5 else f"{100 * p:.12g}% quantile"
    function = methodcaller("quantile", p)
    return Question(f"quantile {p:.15g}", phrase, function, p, partial(between_counts, p))


@dataclass(frozen=True)
class Questions:
    """The options, each under its own name."""

    quantile: Sequence[float] = ()
    return_period: Sequence[float] = ()
    tail_mean: Sequence[float] = ()
    exceeding: Sequence[float] = ()
    hazard: Sequence[float] = ()
    limited_mean: Sequence[float] = ()
    mean: bool = False
    above: float | None = None
    per_year: float | None = None

    def __post_init__(self) -> None:
        for flag, levels in (("--quantile", self.quantile), ("--tail-mean", self.tail_mean)):
            for p in levels:
                check_probability(p, flag)
        if self.per_year is not None and not self.per_year > 0:
            raise ValueError(f"--per-year takes a number above 0, not {self.per_year:g}.")
        if self.above is not None and not self:
            raise ValueError("--above is a condition. Ask for something too, such as --mean.")

    def __bool__(self) -> bool:
        repeated = self.quantile, self.return_period, self.tail_mean, self.exceeding, self.hazard
        return any((*repeated, self.limited_mean, self.mean))

    def asked(self, threshold: float | None = None, share: float = 1.0) -> Iterator[Question]:
        """The questions. With a threshold, the fit describes the `share` of the values above it."""
        if threshold is None:
            questions = self._of_tail(1.0)
        else:
            self._check_above(threshold)
            questions = (each.within(threshold, None) for each in self._of_tail(share))
        for each in questions:
            yield each if self.above is None else _given_above(each, self.above)

    def _of_tail(self, share: float) -> Iterator[Question]:
        share = share if self.above is None else 1.0

        def level(tail: float, what: str) -> float:
            if tail >= share:
                why = "below the threshold" if share < 1 else "shorter than the time between values"
                raise ValueError(f"The {what} is {why}, so the fit says nothing of it.")
            return 1 - tail / share

        for p in self.quantile:
            asked = quantile(p)
            among_peaks = quantile(level(1 - p, asked.phrase)) if share < 1 else asked
            yield replace(among_peaks, name=asked.name, phrase=asked.phrase)
        for years in self.return_period:
            name, phrase = f"return level {years:.15g}", f"{years:g}-year level"
            tail = 1 / (years * (self.per_year or 1)) if years > 0 else 1
            yield replace(quantile(level(tail, phrase)), name=name, phrase=phrase)
        for p in self.tail_mean:
            phrase = f"mean of the top {100 * (1 - p):.10g}%"
            function = methodcaller("tail_mean", level(1 - p, phrase))
            yield Question(f"tail mean {p:.15g}", phrase, function)
        for x in self.exceeding:
            chance = partial(_exceedance, x, share)
            yield Question(f"exceeding {x:.15g}", f"chance of exceeding {x:g}", chance)
        for x in self.hazard:
            yield Question(f"hazard {x:.15g}", f"hazard at {x:g}", methodcaller("hazard", x))
        for x in self.limited_mean:
            function = methodcaller("limited_mean", x)
            yield Question(f"limited mean {x:.15g}", f"mean capped at {x:g}", function)
        if self.mean:
            yield MEAN

    def _check_above(self, threshold: float) -> None:
        if self.above is None and (self.mean or self.limited_mean):
            raise ValueError(
                "A mean needs the values below the threshold too. For that of the peaks, add "
                f"--above {threshold:g}."
            )
        lowest = min(
            [*self.exceeding, *self.hazard, threshold if self.above is None else self.above]
        )
        if lowest < threshold:
            raise ValueError(f"{lowest:g} is below the threshold, so the fit says nothing of it.")
        if self.return_period and self.per_year is None:
            raise ValueError(
                "A return period needs the rate of the rows. Give --per-year, such as 365.25 for "
                "daily values."
            )


def check_probability(p: float, flag: str) -> None:
    """Refuse a percentage, above all."""
    if not 0 < p < 1:
        raise ValueError(f"{flag} takes a probability between 0 and 1, such as 0.9, not {p:g}.")


def _given_above(question: Question, limit: float) -> Question:
    name, phrase = f"{question.name} above {limit:.15g}", f"{question.phrase} given over {limit:g}"
    # For counts, "above 5" starts at 6.
    return replace(question.within(math.nextafter(limit, math.inf), None), name=name, phrase=phrase)


def _within(function: Callable[[Any], Any], low: Any, high: Any, distribution: Any) -> Any:
    return function(distribution.truncated(low, high))


def _exceedance(x: float, share: float, distribution: Any) -> Any:
    return share * distribution.sf(x)
