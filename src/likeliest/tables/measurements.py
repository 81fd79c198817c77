"""Which columns of a table hold measurements, and their cells as numbers."""

import datetime
import re
from collections.abc import Callable, Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np

from likeliest.tables.columns import as_array, as_numbers, is_missing

NameTest = Callable[[Any], bool]

_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")


def numeric_in_frame(
    frame: Any, types: Mapping[Any, Any], as_labels: NameTest, as_counts: NameTest
) -> list[bool]:
    """Whether each of these columns of a Narwhals frame can be read as numbers."""
    for name, kind in types.items():
        if type(kind).__name__ in ("String", "Object") and not as_labels(name):
            _refuse_strays(frame.get_column(name).to_native(), name)

    def is_numeric(name: Any, kind: Any) -> bool:
        if kind.is_numeric() or type(kind).__name__ in ("Date", "Datetime", "Duration"):
            return True
        if kind.is_boolean():
            return as_counts(name)
        return type(kind).__name__ == "Object" and _all_numbers(frame.get_column(name).to_list())

    return [is_numeric(name, kind) for name, kind in types.items()]


def numeric_in_matrix(table: Any, columns: Sequence[int], as_counts: NameTest) -> list[bool]:
    """The same for some columns of a matrix."""
    if table.dtype.kind == "b":
        return [as_counts(j) for j in columns]
    if table.dtype.kind == "O":
        return [_all_numbers(table[:, j].tolist()) for j in columns]
    return [table.dtype.kind in "iuf"] * len(columns)


def as_measurements(column: Any, name: Any) -> Any:
    """A column as numbers. Dates and durations count in days."""
    array = as_array(column)
    if array.dtype.kind == "O":
        first = next((cell for cell in array if not is_missing(cell)), None)
        if isinstance(first, datetime.date):
            array = np.array([_in_utc(cell) for cell in array], dtype="datetime64[us]")
    if array.dtype.kind in "mM":
        origin = np.datetime64(0, "D") if array.dtype.kind == "M" else 0
        return (array - origin) / np.timedelta64(1, "D")
    return as_numbers(array, f"column {name!r}")


def _in_utc(moment: Any) -> Any:
    """A date or time as NumPy takes it: with no zone, and None if it is missing."""
    if is_missing(moment):
        return None
    if getattr(moment, "tzinfo", None):
        return moment.astimezone(datetime.UTC).replace(tzinfo=None)
    return moment


def _all_numbers(cells: list[Any]) -> bool:
    numbers = (Number, datetime.date)
    return all(
        is_missing(cell) or (isinstance(cell, numbers) and not isinstance(cell, bool))
        for cell in cells
    )


def _refuse_strays(column: Any, name: Any) -> None:
    """A stray word must not turn a column of measurements into categories."""
    head = as_array(column[:1000]).tolist()
    cells = {cell for cell in head if isinstance(cell, str | float | int)}
    words = [cell for cell in cells if isinstance(cell, str) and not _NUMBER.fullmatch(cell)]
    if 0 < len(words) <= 3 and len(cells) > 20:
        raise ValueError(
            f"Column {name!r} holds numbers, but also {words[0]!r}. Make that cell missing and the "
            "column numeric, or make the column categorical."
        )
