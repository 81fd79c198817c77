"""The columns of a table file that a loss names."""

from collections.abc import Iterable
from contextlib import suppress

import polars as pl

from likeliest.decisions.loss import Loss
from likeliest.io.tables import CellKind, TableFile

# Keys that no column has, since a feature may be read for another purpose too.
LINE, _AMOUNT = "\x00line", "\x00amount "


def amount_columns(table: TableFile, names: Iterable[str]) -> dict[str, tuple[str, CellKind]]:
    """What to read for those of the names that are columns of numbers, and each row's line."""
    columns: dict[str, tuple[str, CellKind]] = {}
    for name in names:
        with suppress(ValueError):  # `loss_of_rows` reports it, if a loss does use the name
            if table.holds_numbers(name):
                columns |= {_AMOUNT + name: (name, "number"), LINE: (name, "line")}
    return columns


def loss_of_rows(loss: Loss, table: TableFile, rows: pl.DataFrame) -> Loss:
    """The loss with the amounts of rows that were read with `amount_columns`."""
    for name in loss.columns:
        if _AMOUNT + name not in rows.columns:
            raise ValueError(
                f"A loss is {name!r}, which is neither a number nor a column of numbers in "
                f"{table.path}, nor a multiple of one such as 0.1 * price. The columns are: "
                f"{', '.join(table.names[:40])}."
            )
        if (blank := ~rows[_AMOUNT + name].is_finite().fill_null(False)).any():
            raise ValueError(
                f"In line {rows[LINE].filter(blank)[0]}, column {name!r} has no finite number, and "
                "a loss needs one. Fill it in, or leave the row out."
            )
    return loss.for_rows({name: rows[_AMOUNT + name] for name in loss.columns})
