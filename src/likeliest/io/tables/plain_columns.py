"""Columns whose cells are all numbers as a program writes them, found in one sweep.

A look at one column takes dozens of calls to Polars, which for thousands of columns is seconds.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from likeliest._numerics.arrays import Floats, Mask
from likeliest.io.tables.numbers import POINTED

_PLAIN = r"^(-?(0|[1-9][0-9]{0,20})(\.[0-9]{1,20})?([eE][-+]?[0-9]{1,3})?|NA)?$"


@dataclass(frozen=True, eq=False)
class PlainColumn:
    """The numbers, with NaN for missing, and "." if some cell shows that to be the decimal mark."""

    values: Floats
    mark: str | None

    @property
    def may_name_rows(self) -> bool:
        """Whether the numbers are whole and hardly repeat."""
        known = self.values[~np.isnan(self.values)]
        return bool((known == np.floor(known)).all()) and len(np.unique(known)) >= 0.9 * len(known)


def plain_columns(batch: pl.DataFrame) -> dict[str, PlainColumn]:
    """Those columns of a batch that need no closer look, by name."""
    found = {
        each.name: PlainColumn(each.cast(pl.Float64).to_numpy(), None)
        for each in batch
        if each.dtype.is_integer() or each.dtype.is_float()
    }
    texts = [each for each in batch if each.dtype == pl.String]
    if not texts:
        return found
    cells, shape = pl.concat(texts, rechunk=True), (len(texts), len(batch))

    def matches(pattern: str, if_null: bool) -> Mask:
        return cells.str.contains(pattern).fill_null(if_null).to_numpy().reshape(shape)

    values = cells.cast(pl.Float64, strict=False).to_numpy().reshape(shape)
    doubtful = matches(POINTED, False)
    pointed = np.count_nonzero(matches(r"\.", False) & ~doubtful, axis=1) > 0
    plain = matches(_PLAIN, True).all(axis=1)
    for place in np.flatnonzero(plain & (pointed | ~doubtful.any(axis=1))):
        found[texts[place].name] = PlainColumn(values[place], "." if pointed[place] else None)
    return found
