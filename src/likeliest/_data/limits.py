"""Cells such as `<0.5` and `>100`, which laboratories write for values beyond their range."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likeliest._data.columns import as_array, as_floats
from likeliest._numerics.arrays import Floats

_SIGNED = re.compile(r"\s*([<>]=?|[≤≥])(\s*[-+.\d].*)")


def limit_ranges(values: Floats, signs: NDArray[Any]) -> tuple[Floats, Floats]:
    """Values with their signs, if any, as ranges (lower, upper] whose open ends are NaN.

    For counts, <5 is at most 4 and >=5 is above 4. So those ends move down to the next double,
    which makes no difference to a measurement.
    """
    below, above = np.isin(signs, ["<", "<=", "≤"]), np.isin(signs, [">", ">=", "≥"])
    values = np.where(np.isin(signs, ["<", ">=", "≥"]), np.nextafter(values, -np.inf), values)
    return np.where(below, np.nan, values), np.where(above, np.nan, values)


def read_limits(column: Any, what: str) -> tuple[Floats, Floats] | None:
    """A column of text as ranges, or None if no cell has a sign.

    >>> read_limits(["<=0.5", "2", ">100"], "x")
    (array([ nan,   2., 100.]), array([0.5, 2. , nan]))
    """
    cells: NDArray[Any] = as_array(column)
    if cells.dtype.kind not in "OUT" or cells.ndim != 1:
        return None
    found = [_SIGNED.match(cell) if isinstance(cell, str) else None for cell in cells.tolist()]
    if not (places := [place for place, match in enumerate(found) if match]):
        return None
    cells, signs = cells.astype(object), np.zeros(len(cells), "U2")
    signs[places], cells[places] = zip(*(it.groups() for it in found if it), strict=True)
    return limit_ranges(as_floats(cells, what), signs)
