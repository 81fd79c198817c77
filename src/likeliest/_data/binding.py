"""The one way in for per-row arguments, such as labels, weights, groups and limits.

`bind` pairs each with the rows of a source, once. A pass then gets a chunk's share of one from
`resolve`, or from a reader that also checks it. A new argument needs only one more key.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from likeliest._data.alignment import in_order_of, is_indexed
from likeliest._data.columns import (
    Labels,
    as_array,
    as_floats,
    checked_weights,
    column_named,
    column_names,
    combinations,
    factorize,
)
from likeliest._data.sources import InMemory, Partitions, Source, as_source, is_lazy
from likeliest._numerics.arrays import Floats, Integers
from likeliest.errors import unknown


@dataclass(frozen=True)
class Named:
    """A column of the source."""

    name: Any


@dataclass(frozen=True)
class Several:
    """Bound arguments that go together, such as the columns whose combinations are the groups."""

    parts: tuple[Any, ...]


@dataclass(frozen=True)
class Whole:
    """The chunk itself, where an argument is what is streamed."""


@dataclass(frozen=True, eq=False)
class Beside:
    """Values in memory beside a stream: a pandas Series goes by label, and an array by position."""

    values: Any


def bind(
    table: Any,
    arguments: Mapping[str, Any],
    constants: Collection[str] = (),
    several: Collection[str] = (),
) -> tuple[Source, dict[str, Any]]:
    """The source of the rows, and the arguments in a form that follows its chunks.

    Each argument is None, data, or the names of columns of `table`, and its key names it in errors.
    Those in `constants` are often one number, which must not be taken for a column's name.
    Those in `several` may be a list of names.
    """
    given = {what: each for what, each in arguments.items() if each is not None}
    source = as_source(table)
    for what, each in given.items():
        if _is_name(each):
            given[what] = _as_name(each, source.head(), what, what in constants)
        elif what in several and isinstance(each, list) and each and _is_name(each[0]):
            given[what] = _as_names(each, source.head())
    lazy = {what: each for what, each in given.items() if is_lazy(each)}
    if table is None and len(lazy) == 1:
        ((what, rows),) = lazy.items()
        source, given[what] = as_source(rows), Whole()
    elif table is not None and isinstance(source, InMemory):
        given |= {what: as_source(each).collected() for what, each in lazy.items()}
    elif lazy:
        source = Partitions.beside({f"__{what}": each for what, each in lazy.items()}, table)
        given |= {what: Named(f"__{what}") for what in lazy}
    if isinstance(source, InMemory):
        source, given = _aligned(source, given)
    else:
        given = {what: _beside(source, each, what) for what, each in given.items()}
    return source, {**arguments, **given}


def names_in(*arguments: Any) -> list[Any]:
    """The columns of the source that some bound arguments read."""
    names = []
    for argument in arguments:
        if isinstance(argument, Named):
            names.append(argument.name)
        elif isinstance(argument, Several):
            names += names_in(*argument.parts)
    return names


def name_of(argument: Any) -> Any:
    """The name of a bound argument's column or series, or None."""
    name = None if getattr(argument, "ndim", 1) == 2 else getattr(argument, "name", None)
    return None if name == "" or (isinstance(name, str) and name.startswith("__")) else name


def resolve(argument: Any, chunk: Any, first_row: int) -> Any:
    """The part of a bound argument that belongs to a chunk."""
    if isinstance(argument, Named):
        return column_named(chunk, argument.name)
    if isinstance(argument, Several):
        raise ValueError(
            f"Expected one column, but got {names_in(argument)}. For several at once, fit a "
            "multivariate family."
        )
    if isinstance(argument, Beside):
        if not is_indexed(argument.values):
            return argument.values[first_row : first_row + len(chunk)]
        if (places := argument.values.index.get_indexer(chunk.index)).min(initial=0) < 0:
            raise ValueError(
                "The Dask frame has rows whose index labels the Series beside it lacks. Make the "
                "Series a column of the frame, and give its name."
            )
        return argument.values.take(places)
    return chunk if isinstance(argument, Whole) else argument


def read_weights(argument: Any, chunk: Any, first_row: int, rows: int) -> Floats | None:
    """The frequency weights of a chunk's rows."""
    if argument is None:
        return None
    given = as_floats(resolve(argument, chunk, first_row), "the weights")
    return checked_weights(per_row(given, rows, "weights"), first_row)


def read_labels(argument: Any, chunk: Any, first_row: int) -> tuple[Labels, Integers]:
    """`factorize` of a chunk's labels. Those of several columns are tuples."""
    if isinstance(argument, Several):
        return combinations([read_labels(part, chunk, first_row) for part in argument.parts])
    labels, codes = factorize(resolve(argument, chunk, first_row))
    if labels.dtype.name.endswith("[ns]"):  # which NumPy would list as plain integers
        coarser = labels.astype(labels.dtype.name.replace("[ns]", "[us]"))
        labels = coarser if (coarser == labels).all() else labels
    return labels, codes


def per_row(values: Any, rows: int, what: str) -> Any:
    """One value for each row, from as many or from one for all."""
    if values.shape not in ((), (rows,)):
        shape = f", in shape {values.shape}" if values.ndim > 1 else ""
        raise ValueError(
            f"The lengths differ: {rows} rows of data but {values.size} {what}{shape}."
        )
    return values if values.ndim else np.broadcast_to(values, rows)


def collected(table: Any, arguments: Mapping[str, Any]) -> list[Any]:
    """A table and then each of its arguments, in memory and in the same order of rows."""
    source, bound = bind(table, arguments)
    rows = source.collected()
    return [rows, *(resolve(each, rows, 0) for each in bound.values())]


def _as_name(given: Any, table: Any, what: str, constant: bool) -> Any:
    """Text is always a column's name, and a whole number is one if the table has such names."""
    if isinstance(given, str):
        if table is None:
            raise ValueError(f"To name the column {given!r}, give its data frame as table=.")
        return Named(given)
    columns = column_names(table)
    if given not in columns:
        if constant or all(isinstance(name, str) for name in columns):
            return given
        raise unknown("column", given, columns)
    if constant:
        raise ValueError(
            f"The {what} are given as {given}, which is also a column's name. Write {given}.0 for "
            f"the number, or table[{given}] for the column."
        )
    return Named(given)


def _as_names(given: list[Any], table: Any) -> Any:
    """A list is of names if it can be, and else of data."""
    columns = column_names(table)
    if len(given) > len(columns) or not all(map(_is_name, given)) or len(set(given)) < len(given):
        return given
    if not (strangers := [each for each in given if each not in columns]):
        return Several(tuple(map(Named, given)))
    if len(given) != len(column_named(table, columns[0])):
        raise unknown("column", strangers[0], columns)
    return given


def _is_name(argument: Any) -> bool:
    return isinstance(argument, str | int | np.integer) and not isinstance(argument, bool)


def _aligned(source: InMemory, given: dict[str, Any]) -> tuple[InMemory, dict[str, Any]]:
    """Everything that has a pandas index, in the order of the first that has one."""
    table = source.data
    columns = {}
    if isinstance(table, Mapping):
        columns = {name: column_named(table, name) for name in names_in(*given.values())}
    first = next(filter(is_indexed, [table, *columns.values(), *given.values()]), None)
    if first is None:
        return source, given
    if columns:
        source = InMemory({name: in_order_of(first, it, name) for name, it in columns.items()})
    return source, {what: in_order_of(first, each, what) for what, each in given.items()}


def _beside(source: Source, argument: Any, what: str) -> Any:
    """Values in memory follow a stream only if it keeps the order or the labels of its rows."""
    if isinstance(argument, Named | Several | Whole) or np.ndim(argument) == 0:
        return argument
    if is_indexed(argument) and source.keeps_index and argument.index.is_unique:
        values = argument
    elif source.keeps_order:
        values = as_array(argument)
    else:
        raise ValueError(
            f"The {what} are in memory, but the lazy table may give its rows in another order, so "
            "they cannot be paired. Make them a column of the table, and give its name."
        )
    if len(values) != source.rows:
        raise ValueError(
            f"The lengths differ: {source.rows} rows of data but {len(values)} {what}."
        )
    return Beside(values)
