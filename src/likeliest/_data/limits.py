"""Cells such as `<0.5` and `>100`, which laboratories write for values beyond their range."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likeliest._data.columns import as_array, as_floats
from likeliest._numerics.arrays import Floats

# Laboratories' qualifiers: U is undetected, and J is detected with an estimated value.
NONDETECT_MARKS = {"<", "lt", "u", "uj", "nd", "n.d.", "bdl", "<lod", "<mdl", "<rl", "censored"}
NONDETECT_MARKS |= {"non-detect", "nondetect", "non detect", "not detected", "undetected"}
DETECT_MARKS = {"=", "d", "j", "detect", "detected"}
_SIGNED = re.compile(r"\s*([<>]=?|[≤≥])(\s*[-+.\d].*)")


def limit_ranges(values: Floats, signs: NDArray[Any]) -> tuple[Floats, Floats]:
    """Values with their signs, if any, as ranges (lower, upper] whose open ends are NaN.

    For counts, <5 is at most 4 and >=5 is above 4. So those ends move down to the next double,
    which makes no difference to a measurement.
    """
    below, above = np.isin(signs, ["<", "<=", "≤"]), np.isin(signs, [">", ">=", "≥"])
    values = np.where(np.isin(signs, ["<", ">=", "≥"]), np.nextafter(values, -np.inf), values)
    return np.where(below, np.nan, values), np.where(above, np.nan, values)


def read_qualifiers(column: Any) -> Floats | None:
    """A laboratory's flags as 1 (detected) and 0, or None if the column holds anything else.

    A value with no flag was detected.

    >>> read_qualifiers(["<", "", "ND", None, "J"])
    array([0., 1., 0., 1., 1.])
    """
    cells: NDArray[Any] = as_array(column)
    if cells.dtype.kind not in "OUT" or cells.ndim != 1:
        return None
    written = np.array([isinstance(cell, str) for cell in cells.tolist()], bool)
    # One chunk of a column of text may have no flag at all.
    is_text = written.any() or "str" in str(getattr(column, "dtype", "")).lower()
    marks = np.strings.lower(np.strings.strip(cells[written].astype(str)))
    if not is_text or not set(marks.tolist()) <= NONDETECT_MARKS | DETECT_MARKS | {""}:
        return None
    if not np.isnan(as_floats(cells[~written], "the detection flags")).all():
        return None
    detected = np.ones(len(cells))
    detected[written] = ~np.isin(marks, list(NONDETECT_MARKS))
    return detected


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
