"""The per-row arguments of a fit: values, censoring, weights, truncation and groups."""

import dataclasses
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likeliest.numerics.arrays import Floats, Integers
from likeliest.tables.columns import (
    Labels,
    as_floats,
    as_numbers,
    checked_weights,
    column_named,
    factorise,
    positions,
    union,
)
from likeliest.tables.sources import InMemory, Partitions, Source, as_source


@dataclass(frozen=True, eq=False)
class Censored:
    """Values known only as bounds. Make them with `censored` or `right_censored`."""

    first: Any
    second: Any
    by_event: bool


def censored(lower: Any, upper: Any) -> Censored:
    """Values in (lower, upper]. Equal ends are exact; a missing or infinite end is open."""
    return Censored(lower, upper, by_event=False)


def right_censored(time: Any, event: Any) -> Censored:
    """Times that are exact where `event` is 1 or true, and only lower bounds where it is 0."""
    return Censored(time, event, by_event=True)


@dataclass(frozen=True, eq=False)
class Columns:
    """One chunk of observations of a single variable. `upper` is None if all are exact."""

    lower: NDArray[Any]  # exact values keep their type until rows are taken
    upper: Floats | None = None
    weights: Floats | None = None
    window: tuple[Floats, Floats] | None = None  # the truncation: two numbers, or two columns
    groups: Integers | None = None
    first_row: int = 0

    @property
    def bare(self) -> bool:
        """Whether the values are all exact, with no weights and no truncation."""
        return self.upper is None and self.weights is None and self.window is None

    def take(self, rows: Any) -> "Columns":
        """Some of the rows, with no groups."""

        def cut(array: Any) -> Any:
            return array[rows] if np.ndim(array) else array

        window = None if self.window is None else (cut(self.window[0]), cut(self.window[1]))
        lower = self.lower[rows].astype(float, copy=False)
        return Columns(lower, cut(self.upper), cut(self.weights), window)

    def of_group(self, target: int) -> "Columns":
        """The rows that count towards one group's fit, with open ends as infinities."""
        data = self
        if self.upper is not None:
            lower, upper = np.fmax(self.lower, -np.inf), np.fmin(self.upper, np.inf)
            data = dataclasses.replace(self, lower=lower, upper=upper)
        used = np.isfinite(data.lower)
        if data.upper is not None:
            used |= np.isfinite(data.upper)
        if self.groups is not None:
            used &= self.groups == target
        data = data.take(used if self.weights is None else used & (self.weights > 0))
        exact = data.upper is not None and np.array_equal(data.lower, data.upper)
        return dataclasses.replace(data, upper=None) if exact else data


class _Chunk:
    """Stands for the data itself, when that is what is streamed."""


@dataclass(frozen=True, eq=False)
class Recipe:
    """How to read observations from a chunk. Each field is data, or names a column."""

    x: Any
    weights: Any = None
    low: Any = None
    high: Any = None
    by: Any = None
    labels: Labels | None = None  # all the groups, where one chunk may not hold them all

    @property
    def subject(self) -> str:
        """What to call the data in a message."""
        x = self.x.first if isinstance(self.x, Censored) else self.x
        name = x if isinstance(x, str) else getattr(x, "name", None)
        return f'column "{name}"' if name and isinstance(name, str) else "the data"

    def columns(self, chunk: Any, first_row: int) -> tuple[Columns, Labels | None]:
        """The observations in a chunk, and the labels of their groups."""

        def numbers(argument: Any, what: str, read: Any = as_floats) -> Any:
            what = f'column "{argument}"' if isinstance(argument, str) else what
            values = read(self.resolve(argument, chunk, first_row), what)
            if values.ndim > 2 or (values.ndim == 2 and values.shape[1] != 1):
                raise ValueError(
                    f"Expected one number per row in {what}, but got shape {values.shape}. "
                    "For several columns at once, fit a multivariate family."
                )
            return values[:, 0] if values.ndim == 2 else values

        upper = None
        if not isinstance(self.x, Censored):
            lower = np.atleast_1d(numbers(self.x, self.subject, as_numbers))
        elif self.x.by_event:
            time, event = numbers(self.x.first, "the times"), numbers(self.x.second, "the events")
            lower, upper = _from_events(time, event, first_row)
        else:
            lower = numbers(self.x.first, "the lower ends")
            upper = numbers(self.x.second, "the upper ends")
            lower, upper = _alongside(lower, upper, "lower ends", "upper ends")
        window = None
        if self.low is not None or self.high is not None:
            low = np.fmax(numbers(self.low, "the truncation"), -np.inf)
            high = np.fmin(numbers(self.high, "the truncation"), np.inf)
            if low.ndim or high.ndim:
                low, high = (_per_row(end, len(lower), "truncation limits") for end in (low, high))
            window = low, high
        weights = self.read_weights(chunk, first_row, len(lower))
        labels, groups = self.read_groups(chunk, first_row, len(lower))
        return Columns(lower, upper, weights, window, groups, first_row), labels

    def resolve(self, argument: Any, chunk: Any, first_row: int) -> Any:
        """The part of an argument that belongs to a chunk."""
        if argument is _Chunk:
            return chunk
        if isinstance(argument, str):
            if chunk is None:
                raise ValueError(f"To name the column {argument!r}, give its data frame as table=.")
            return column_named(chunk, argument)
        return argument

    def read_weights(self, chunk: Any, first_row: int, rows: int) -> Floats | None:
        """The frequency weights of a chunk's rows."""
        if self.weights is None:
            return None
        given = as_floats(self.resolve(self.weights, chunk, first_row), "the weights")
        return checked_weights(_per_row(given, rows, "weights"), first_row)

    def read_groups(
        self, chunk: Any, first_row: int, rows: int
    ) -> tuple[Labels | None, Integers | None]:
        """The group labels, and each row's place among them."""
        if self.by is None:
            return None, None
        labels, codes = factorise(self.resolve(self.by, chunk, first_row))
        _per_row(codes, rows, "group labels")
        if self.labels is None:
            return labels, codes
        return self.labels, positions(labels, self.labels)[codes]


def bind(x: Any, weights: Any, truncation: Any, by: Any, table: Any) -> tuple[Recipe, Source]:
    """Sort a fit's arguments into where the rows come from, and how to read them."""
    is_pair = isinstance(truncation, tuple | list) and len(truncation) == 2
    if truncation is not None and not is_pair:
        raise ValueError("Give truncation as (lower, upper), with None for an end that is open.")
    if type(x) is np.ndarray and weights is truncation is by is table is None:
        return Recipe(x), InMemory(None)
    ends = (x.first, x.second) if isinstance(x, Censored) else (x, None)
    source, arguments = _source_of([*ends, weights, *(truncation or (None, None)), by], table)
    first, second, *others = arguments
    values = Censored(first, second, x.by_event) if isinstance(x, Censored) else first
    recipe = Recipe(values, *others)
    if isinstance(source, InMemory):
        return recipe, source
    if not all(map(_suits_a_stream, arguments)):
        raise ValueError("With streamed data, give every per-row argument as a column of table=.")
    if table is not None:
        names = [each for each in arguments if isinstance(each, str)]
        source = source.only([*(first if isinstance(first, list) else []), *names])
    if by is not None:
        seen = source.total(partial(_labels_in, recipe))
        recipe = dataclasses.replace(recipe, labels=seen.labels)
    return recipe, source


def is_list_of_names(argument: Any) -> bool:
    """Whether an argument names several columns."""
    return isinstance(argument, list) and all(isinstance(name, str) for name in argument)


def _source_of(arguments: list[Any], table: Any) -> tuple[Source, list[Any]]:
    """The source of the rows, and the arguments with each lazy one turned into a part of it."""
    if table is not None:
        return as_source(table), arguments
    lazy = [
        i
        for i, each in enumerate(arguments)
        if each is not None and not isinstance(as_source(each), InMemory)
    ]
    if not lazy:
        return InMemory(None), arguments
    if lazy == [0]:
        return as_source(arguments[0]), [_Chunk, *arguments[1:]]
    source = Partitions.beside({str(i): arguments[i] for i in lazy})
    return source, [str(i) if i in lazy else each for i, each in enumerate(arguments)]


def _suits_a_stream(argument: Any) -> bool:
    """Whether an argument means the same for every chunk, as an array of all rows does not."""
    if argument is None or argument is _Chunk:
        return True
    return np.isscalar(argument) or is_list_of_names(argument)


@dataclass(frozen=True, eq=False)
class _Seen:
    labels: Labels

    def __add__(self, other: "_Seen") -> "_Seen":
        return _Seen(union(self.labels, other.labels))


def _labels_in(recipe: Recipe, chunk: Any, first_row: int) -> _Seen:
    return _Seen(factorise(recipe.resolve(recipe.by, chunk, first_row))[0])


def _from_events(time: Floats, event: Floats, first_row: int) -> tuple[Floats, Floats]:
    time, event = _alongside(time, event, "times", "events")
    happened = event == 1
    known = happened | (event == 0)
    if not known.all():
        odd = ~known & ~np.isnan(event)
        if odd.any():
            row = int(odd.argmax())
            raise ValueError(
                f"An event is 1 (it happened) or 0 (censored), but row {first_row + row + 1} has "
                f"{event[row]:g}."
            )
        time = np.where(known, time, np.nan)
    return time, np.where(happened, time, np.inf)


def _alongside(a: Floats, b: Floats, what_a: str, what_b: str) -> tuple[Floats, Floats]:
    if a.ndim and b.ndim and len(a) != len(b):
        raise ValueError(f"The lengths differ: {len(a)} {what_a} but {len(b)} {what_b}.")
    first, second = np.broadcast_arrays(np.atleast_1d(a), b)
    return first, second


def _per_row(values: Any, rows: int, what: str) -> Any:
    if values.shape not in ((), (rows,)):
        raise ValueError(f"The lengths differ: {rows} rows of data but {values.size} {what}.")
    return np.broadcast_to(values, rows)
