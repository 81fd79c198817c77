"""The per-row arguments of a fit: values, censoring, weights, truncation and groups."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from likeliest._data import binding
from likeliest._data.binding import Beside, Named, Several, name_of, per_row, resolve
from likeliest._data.columns import Labels, as_frame, positions, union
from likeliest._data.kinds import as_measurements, holds_durations
from likeliest._data.limits import read_limits, read_qualifiers
from likeliest._data.marks import events_among, failures_among, read_marks
from likeliest._data.sources import InMemory, Source
from likeliest._numerics.arrays import Floats, Integers

_LIMITS = "lower limits of truncation", "upper limits of truncation"


# Values in memory, a Dask series or array, or the name of a column of `table=`.
Column: TypeAlias = ArrayLike | Sequence[object]
Groups: TypeAlias = Column | Sequence[Column]
# A frame of pandas, Polars, Arrow or Dask, or a dict of columns. They share no class or protocol.
Frame: TypeAlias = Any

# What the two columns of each form of censored data are called.
_PARTS = {
    "interval": ("lower ends", "upper ends"),
    "right": ("times", "events"),
    "left": ("values", "detection flags"),
}


@dataclass(frozen=True, eq=False)
class Censored:
    """Values known only as bounds, from `censored`, `right_censored` or `left_censored`."""

    first: Any
    second: Any
    form: Literal["interval", "right", "left"]


def censored(lower: Column, upper: Column) -> Censored:
    """Values that are known only to lie in (lower, upper], for `fit` and `compare`.

    Parameters
    ----------
    lower, upper
        The ends, or the names of their columns. Equal ends are an exact value, and a missing or
        infinite end is open.

    Returns
    -------
    Censored

    Examples
    --------
    Of four units, one had failed at the inspection at time 1, and three had not.

    >>> import likeliest as lk
    >>> life = lk.censored([None, 1, 1, 1], [1, None, None, None])
    >>> round(float(lk.fit(life, "exponential").distribution.sf(1)), 6)
    0.75
    """
    return Censored(lower, upper, "interval")


def right_censored(time: Column, event: Column) -> Censored:
    """Lifetimes, of which some had not ended when they were last seen.

    Parameters
    ----------
    time
        Each unit's time, or the name of that column.
    event
        1 or true where the time is exact, and 0 or false where the unit lived beyond it. Or
        words such as "failed" and "running".

    Returns
    -------
    Censored

    Examples
    --------
    >>> import likeliest as lk
    >>> life = lk.right_censored([2, 3, 5], [True, True, False])
    >>> round(lk.fit(life, "exponential").params["rate"], 6)  # failures over the total time
    0.2
    """
    return Censored(time, event, "right")


def left_censored(value: Column, detected: Column) -> Censored:
    """Measurements, of which some lay below a limit of detection.

    Parameters
    ----------
    value
        Each measurement, or its limit if nothing was detected; or the name of that column.
    detected
        1 or true where the value is exact, and 0 or false where the truth is at or below it. Or a
        laboratory's flags: "<", "ND" or "U" for a non-detect, and a blank, "=" or "J" otherwise.

    Returns
    -------
    Censored

    Examples
    --------
    >>> import likeliest as lk
    >>> lead = lk.left_censored([0.5, 0.5, 0.8, 1.9, 4.2], [0, 0, 1, 1, 1])
    >>> lk.fit(lead, "lognormal").data.left_censored
    2.0
    """
    return Censored(value, detected, "left")


@dataclass(frozen=True, eq=False)
class Columns:
    """One chunk of observations of a single variable. `upper` is None if all are exact."""

    lower: NDArray[Any]  # exact values keep their type until rows are taken
    upper: Floats | None = None
    weights: Floats | None = None
    truncation: tuple[Floats, Floats] | None = None  # two numbers, or two columns
    groups: Integers | None = None
    first_row: int = 0
    places: Integers | None = None  # of the rows in their source, unless they follow `first_row`
    design: Floats | None = None  # of a regression. Its last axis is the rows

    @classmethod
    def joined(cls, pieces: list["Columns"]) -> "Columns":
        """The rows of several chunks, with no groups."""

        def join(parts: list[Any]) -> Any:
            return np.concatenate(parts, axis=-1) if np.ndim(parts[0]) else parts[0]

        upper = truncation = None
        if any(each.upper is not None for each in pieces):
            upper = join([each.lower if each.upper is None else each.upper for each in pieces])
        if ranges := [each.truncation for each in pieces if each.truncation is not None]:
            truncation = join([low for low, _ in ranges]), join([high for _, high in ranges])
        weights = join([each.weights for each in pieces])
        lower, places = join([it.lower for it in pieces]), join([it.places for it in pieces])
        design = join([each.design for each in pieces])
        return cls(lower, upper, weights, truncation, places=places, design=design)

    def __len__(self) -> int:
        return len(self.lower)

    @property
    def bare(self) -> bool:
        """Whether the values are all exact, with no weights, truncation or covariates."""
        return all(it is None for it in (self.upper, self.weights, self.truncation, self.design))

    def numbered(self) -> "Columns":
        """The same rows with their `places`, which `take` then keeps."""
        if self.places is not None:
            return self
        return dataclasses.replace(self, places=np.arange(len(self)) + self.first_row)

    def row_number(self, row: int) -> int:
        """What to call a row in a message."""
        return 1 + (self.first_row + row if self.places is None else int(self.places[row]))

    def take(self, rows: Any) -> "Columns":
        """Some of the rows, with no groups."""

        def cut(array: Any) -> Any:
            return array[rows] if np.ndim(array) else array

        truncation = (
            None if self.truncation is None else (cut(self.truncation[0]), cut(self.truncation[1]))
        )
        lower = self.lower[rows].astype(float, copy=False)
        places, design = cut(self.places), design_at(self.design, rows)
        return Columns(
            lower, cut(self.upper), cut(self.weights), truncation, None, 0, places, design
        )

    def of_group(self, group: int) -> "Columns":
        """The rows that count towards one group's fit, with open ends as infinities."""
        data = self if self.groups is None else self.take(np.flatnonzero(self.groups == group))
        if data.upper is not None:
            lower, upper = np.fmax(data.lower, -np.inf), np.fmin(data.upper, np.inf)
            data = dataclasses.replace(data, lower=lower, upper=upper)
        used = np.isfinite(data.lower)
        if data.upper is not None:
            used |= np.isfinite(data.upper)
        data = data.take(used if data.weights is None else used & (data.weights > 0))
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
    variables: Mapping[Any, Any] = dataclasses.field(default_factory=dict)  # of a regression
    binary: bool = False  # whether the values may be words such as yes and no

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

        lower: NDArray[Any]
        upper, x = None, resolve(self.x, chunk, first_row)
        if isinstance(self.x, Censored):
            first, second = _PARTS[self.x.form]
            values, flags = numbers(self.x.first, f"the {first}"), None
            if self.x.form == "left":
                flags = read_qualifiers(resolve(self.x.second, chunk, first_row))
            elif self.x.form == "right":
                what = called(self.x.second, "the events")
                failures = partial(failures_among, column=str(name_of(self.x.second) or ""))
                flags = read_marks(resolve(self.x.second, chunk, first_row), what, failures)
            others = numbers(self.x.second, f"the {second}") if flags is None else flags
            lower, upper = _alongside(values, others, first, second)
            if self.x.form != "interval":
                lower, upper = _from_flags(lower, upper, self.x.form == "right", first_row)
        elif self.binary and (events := read_marks(x, self.subject, events_among)) is not None:
            lower = events
        elif ranges := read_limits(x, self.subject):
            lower, upper = ranges
        else:
            lower = np.atleast_1d(numbers(self.x, "the data", None))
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


def design_at(design: Floats | None, rows: Any) -> Floats | None:
    """Some rows of a design that may be absent, with each of its lines contiguous."""
    if design is None or isinstance(rows, slice):
        return design if design is None else design[:, rows]
    rows = np.flatnonzero(rows) if rows.dtype == bool else rows
    taken = np.empty((len(design), *rows.shape))
    for line, out in zip(design, taken, strict=True):  # at once, a view would be copied first
        line.take(rows, out=out, mode="clip")
    return taken


def bind(
    x: Any, weights: Any, truncation: Any, by: Any, table: Any, variables: Mapping[Any, Any] = {}
) -> tuple[DataSpec, Source]:
    """Sort a fit's arguments into where the rows come from, and how to read them."""
    is_pair = isinstance(truncation, tuple | list) and len(truncation) == 2
    if truncation is not None and not is_pair:
        raise ValueError("Give truncation as (lower, upper), with None for an end that is open.")
    if type(x) is np.ndarray and weights is truncation is by is table is None and not variables:
        return DataSpec(x, in_days=x.dtype.kind in "mO" and holds_durations(x)), InMemory(None)
    values = {"values": x}
    if isinstance(x, Censored):
        values = dict(zip(_PARTS[x.form], (x.first, x.second), strict=True))
    limits = dict(zip(_LIMITS, truncation or (None, None), strict=True))
    groups = _group_arguments(by)
    further = {f"values of {name!r}": each for name, each in variables.items()}
    arguments = values | limits | groups | further | {"weights": weights}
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
        Censored(ends[0], ends[1], x.form) if isinstance(x, Censored) else ends[0],
        bound["weights"],
        low,
        high,
        bound["groups"] if "groups" in bound else Several(parts),
        in_days=in_days,
        variables={name: bound[what] for name, what in zip(variables, further, strict=True)},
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


def _from_flags(x: Floats, flags: Floats, right: bool, first_row: int) -> tuple[Floats, Floats]:
    """The ranges of values that are exact where the flag is 1, and else open on one side."""
    exact = flags == 1
    known = exact | (flags == 0)
    if not known.all():
        odd = ~known & ~np.isnan(flags)
        if odd.any():
            row = int(odd.argmax())
            meaning = "An event is 1 (it happened)" if right else "A detection flag is 1 (detected)"
            raise ValueError(
                f"{meaning} or 0 (censored), but row {first_row + row + 1} has {flags[row]:g}."
            )
        x = np.where(known, x, np.nan)
    return (x, np.where(exact, x, np.inf)) if right else (np.where(exact, x, -np.inf), x)


def _alongside(a: Floats, b: Floats, what_a: str, what_b: str) -> tuple[Floats, Floats]:
    if a.ndim and b.ndim and len(a) != len(b):
        raise ValueError(f"The lengths differ: {len(a)} {what_a} but {len(b)} {what_b}.")
    first, second = np.broadcast_arrays(np.atleast_1d(a), b)
    return first, second
