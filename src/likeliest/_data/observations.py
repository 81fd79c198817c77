"""The per-row arguments of a fit: values, censoring, weights, truncation and groups."""

import dataclasses
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likeliest._data import binding
from likeliest._data.binding import Beside, Named, Several, name_of, per_row, resolve
from likeliest._data.columns import Labels, as_frame, positions, union
from likeliest._data.kinds import as_measurements, holds_durations
from likeliest._data.sources import InMemory, Source
from likeliest._numerics.arrays import Floats, Integers

_LIMITS = "lower limits of truncation", "upper limits of truncation"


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
    truncation: tuple[Floats, Floats] | None = None  # two numbers, or two columns
    groups: Integers | None = None
    first_row: int = 0

    @classmethod
    def joined(cls, pieces: list["Columns"]) -> "Columns":
        """The rows of several chunks, with no groups."""

        def join(parts: list[Any]) -> Any:
            return np.concatenate(parts) if np.ndim(parts[0]) else parts[0]

        upper = truncation = None
        if any(each.upper is not None for each in pieces):
            upper = join([each.lower if each.upper is None else each.upper for each in pieces])
        if ranges := [each.truncation for each in pieces if each.truncation is not None]:
            truncation = join([low for low, _ in ranges]), join([high for _, high in ranges])
        weights = join([each.weights for each in pieces])
        return cls(join([each.lower for each in pieces]), upper, weights, truncation)

    def __len__(self) -> int:
        return len(self.lower)

    @property
    def bare(self) -> bool:
        """Whether the values are all exact, with no weights and no truncation."""
        return self.upper is None and self.weights is None and self.truncation is None

    def take(self, rows: Any) -> "Columns":
        """Some of the rows, with no groups."""

        def cut(array: Any) -> Any:
            return array[rows] if np.ndim(array) else array

        truncation = (
            None if self.truncation is None else (cut(self.truncation[0]), cut(self.truncation[1]))
        )
        lower = self.lower[rows].astype(float, copy=False)
        return Columns(lower, cut(self.upper), cut(self.weights), truncation)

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


@dataclass(frozen=True, eq=False)
class DataSpec:
    """How to read observations from a chunk. Each field is data, or a bound argument."""

    x: Any
    weights: Any = None
    low: Any = None
    high: Any = None
    by: Any = None
    labels: Labels | None = None  # all the groups, where one chunk may not hold them all
    in_days: bool = False  # whether the values are durations

    @property
    def subject(self) -> str:
        """What to call the data in a message."""
        x = self.x.first if isinstance(self.x, Censored) else self.x
        return called(x, "the data") + (" in days" if self.in_days else "")

    @property
    def group_names(self) -> tuple[str, ...]:
        """The columns whose combinations are the groups, if there are such."""
        parts = self.by.parts if isinstance(self.by, Several) else ()
        names = enumerate(map(name_of, parts), 1)
        return tuple(f"group{place}" if name is None else str(name) for place, name in names)

    def columns(self, chunk: Any, first_row: int) -> tuple[Columns, Labels | None]:
        """The observations in a chunk, and the labels of their groups."""

        def numbers(argument: Any, what: str, dtype: Any = float) -> Any:
            what = called(argument, what)
            values = np.asarray(as_observed(resolve(argument, chunk, first_row), what), dtype)
            if values.ndim > 2 or (values.ndim == 2 and values.shape[1] != 1):
                raise ValueError(
                    f"Expected one number per row in {what}, but got shape {values.shape}. "
                    "For several columns at once, fit a multivariate family."
                )
            return values[:, 0] if values.ndim == 2 else values

        upper = None
        if not isinstance(self.x, Censored):
            lower = np.atleast_1d(numbers(self.x, "the data", None))
        elif self.x.by_event:
            time, event = numbers(self.x.first, "the times"), numbers(self.x.second, "the events")
            lower, upper = _from_events(time, event, first_row)
        else:
            lower = numbers(self.x.first, "the lower ends")
            upper = numbers(self.x.second, "the upper ends")
            lower, upper = _alongside(lower, upper, "lower ends", "upper ends")
        truncation = None
        if self.low is not None or self.high is not None:
            low = np.fmax(numbers(self.low, "the truncation"), -np.inf)
            high = np.fmin(numbers(self.high, "the truncation"), np.inf)
            if low.ndim or high.ndim:
                low, high = (per_row(end, len(lower), "truncation limits") for end in (low, high))
            truncation = low, high
        weights = self.read_weights(chunk, first_row, len(lower))
        labels, groups = self.read_groups(chunk, first_row, len(lower))
        return Columns(lower, upper, weights, truncation, groups, first_row), labels

    def read_weights(self, chunk: Any, first_row: int, rows: int) -> Floats | None:
        """The frequency weights of a chunk's rows."""
        return binding.read_weights(self.weights, chunk, first_row, rows)

    def read_groups(
        self, chunk: Any, first_row: int, rows: int
    ) -> tuple[Labels | None, Integers | None]:
        """The group labels, and each row's place among them."""
        if self.by is None:
            return None, None
        labels, codes = binding.read_labels(self.by, chunk, first_row)
        per_row(codes, rows, "group labels")
        if self.labels is None:
            return labels, codes
        return self.labels, positions(labels, self.labels)[codes]


def bind(x: Any, weights: Any, truncation: Any, by: Any, table: Any) -> tuple[DataSpec, Source]:
    """Sort a fit's arguments into where the rows come from, and how to read them."""
    is_pair = isinstance(truncation, tuple | list) and len(truncation) == 2
    if truncation is not None and not is_pair:
        raise ValueError("Give truncation as (lower, upper), with None for an end that is open.")
    if type(x) is np.ndarray and weights is truncation is by is table is None:
        return DataSpec(x, in_days=x.dtype.kind in "mO" and holds_durations(x)), InMemory(None)
    values = {"values": x}
    if isinstance(x, Censored):
        keys = ("times", "events") if x.by_event else ("lower ends", "upper ends")
        values = dict(zip(keys, (x.first, x.second), strict=True))
    limits = dict(zip(_LIMITS, truncation or (None, None), strict=True))
    groups = _group_arguments(by)
    arguments = values | limits | groups | {"weights": weights}
    source, bound = binding.bind(table, arguments, _LIMITS, several=("values", "groups"))
    if any(isinstance(each, Beside) for each in bound.values()):
        raise ValueError("With streamed data, give every per-row argument as a column of table=.")
    if table is not None and (names := binding.names_in(*bound.values())):
        source = source.only(names)

    head = source.head()
    ends = [bound[what] for what in values]
    in_days = any(_is_duration(each, head) for each in ends)
    if not in_days and any(_is_duration(bound[what], head) for what in limits):
        raise ValueError(
            "The truncation is a duration, but the values are plain numbers, of unknown unit. Give "
            "both as durations, or both as numbers."
        )
    low, high = (_limit(bound[what]) for what in limits)
    parts = tuple(bound[what] for what in groups)
    data_spec = DataSpec(
        Censored(ends[0], ends[1], x.by_event) if isinstance(x, Censored) else ends[0],
        bound["weights"],
        low,
        high,
        bound["groups"] if "groups" in bound else Several(parts),
        in_days=in_days,
    )
    if by is not None and not isinstance(source, InMemory):
        seen = source.total(partial(_labels_in, data_spec))
        data_spec = dataclasses.replace(data_spec, labels=seen.labels)
    return data_spec, source


def called(argument: Any, otherwise: str) -> str:
    """What to call an argument in a message."""
    name = name_of(argument)
    shown = isinstance(name, str) or (isinstance(argument, Named) and name is not None)
    return f'column "{name}"' if shown else otherwise


def as_observed(column: Any, what: str) -> NDArray[Any]:
    """Numbers as they are, and durations in days. Dates have no zero that a family could use."""
    values, kind = as_measurements(column, what)
    if kind == "date" and not np.isnan(values).all():
        raise ValueError(
            f"Expected numbers or durations in {what}, but found dates. Subtract the date from "
            "which time is counted, and the durations are fitted in days."
        )
    return values


def _group_arguments(by: Any) -> dict[str, Any]:
    """A data frame, or a list of vectors, gives an argument for each."""
    if (frame := as_frame(by)) is not None:
        by = [column.to_native() for column in frame.iter_columns()]
    if isinstance(by, list) and by and all(getattr(each, "shape", ()) != () for each in by):
        return {f"groups ({place})": each for place, each in enumerate(by, 1)}
    return {"groups": by}


def _is_duration(argument: Any, head: Any) -> bool:
    if isinstance(argument, Several):
        return any(_is_duration(part, head) for part in argument.parts)
    return argument is not None and holds_durations(resolve(argument, head, 0))


def _limit(given: Any) -> Any:
    """A single duration becomes a number now, as a fit reports its limits."""
    if given is None or isinstance(given, Named) or np.ndim(given) or not holds_durations(given):
        return given
    return float(as_measurements(given, "the truncation")[0])


@dataclass(frozen=True, eq=False)
class _Seen:
    labels: Labels

    def __add__(self, other: "_Seen") -> "_Seen":
        return _Seen(union(self.labels, other.labels))


def _labels_in(data_spec: DataSpec, chunk: Any, first_row: int) -> _Seen:
    return _Seen(binding.read_labels(data_spec.by, chunk, first_row)[0])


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
