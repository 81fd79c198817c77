"""Loss files: a row per action, and a column per true class."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from likeliest.decisions.loss import Loss
from likeliest.io.tables import CellKind, Dialect, TableFile, Warn, key_of


def read_loss(path: str, classes: Sequence[Any], dialect: Dialect, say: Warn) -> Loss:
    """The column of names must be called "action", so that the table cannot be read transposed."""
    # The data's sheet, separator and header say nothing of this file.
    own = Dialect(dialect.encoding, dialect.decimal, exact_labels=dialect.exact_labels)
    table = TableFile(path, own, ["action"], say)
    if "action" not in map(key_of, table.names):
        raise ValueError(
            f"The loss file {path} needs a column called action, and a column for each true "
            f"class: action,{','.join(map(str, classes))}."
        )
    columns: dict[str, tuple[str, CellKind]] = {"action": ("action", "text")}
    for code, label in enumerate(classes):
        if key_of(str(label)) not in map(key_of, table.names):
            raise ValueError(f"The loss file {path} has no column for the class {label!r}.")
        columns[str(code)] = str(label), "number"
    used = {table.find(name) for name, _ in columns.values()}
    for name in table.names:
        # Words are remarks, and a first column with no name is the index that pandas writes.
        if name not in (*used, "column 1") and table.holds_numbers(name):
            raise ValueError(
                f"The loss file {path} has a column for {name!r}, which is not one of the classes "
                f"({', '.join(map(repr, classes[:20]))}). Delete the column, or train on rows of "
                "that class too."
            )
    losses: dict[str, Any] = {}
    for name, *amounts in pl.concat(table.batches(columns)).iter_rows():
        action = str(name or "").strip()
        if not action or action in losses:
            raise ValueError(
                f"Each action in {path} needs a name of its own, and {action!r} is not one."
            )
        if None in amounts:
            raise ValueError(
                f"In {path}, action {action!r} has no loss for the class "
                f"{classes[amounts.index(None)]!r}."
            )
        losses[action] = dict(zip(classes, amounts, strict=True))
    return Loss(losses)
