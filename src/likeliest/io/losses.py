"""Loss files: a row per action, and a column per true class."""

import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from likeliest.decisions.loss import Loss, named_column
from likeliest.io.tables import CellKind, Dialect, TableFile, Warn, as_text, key_of


class LossFile:
    """The column of names must be called "action", so that the table cannot be read transposed."""

    def __init__(self, path: str, dialect: Dialect, say: Warn) -> None:
        # The data's sheet, separator and header say nothing of this file.
        own = Dialect(dialect.encoding, dialect.decimal, exact_labels=dialect.exact_labels)
        self._table = TableFile(path, own, ["action"], say)

    def mentions(self) -> list[str]:
        """What its cells would name, if they name columns. The classes need not be known yet."""
        others = [name for name in self._table.names if key_of(name) != "action"]
        cells = (cell for name in others for cell in self._table.first_values(name))
        return list(dict.fromkeys(named_column(_with_point(cell))[1] for cell in cells))

    def read(self, classes: Sequence[Any]) -> Loss:
        """The loss of these classes."""
        path, losses = self._table.path, {}
        rows = pl.concat(self._table.batches(self._columns(classes)))
        amounts = [
            [
                _with_point(text) if number is None and text else number
                for number, text in zip(rows[f"{code}"], as_text(rows[f"{code} text"]), strict=True)
            ]
            for code in range(len(classes))
        ]
        for name, *own in zip(rows["action"], *amounts, strict=True):
            action = "" if name is None else str(name).strip()
            if not action or action in losses:
                raise ValueError(
                    f"Each action in {path} needs a name of its own, and {action!r} is not one."
                )
            losses[action] = dict(zip(classes, own, strict=True))
            for label, amount in losses[action].items():
                if amount is None or (isinstance(amount, str) and not re.search(r"\w", amount)):
                    raise ValueError(
                        f"In {path}, action {action!r} has no loss for the class {label!r}."
                    )
        return Loss(losses)

    def _columns(self, classes: Sequence[Any]) -> dict[str, tuple[str, CellKind]]:
        """Each class's column as numbers and as text."""
        table, path = self._table, self._table.path
        if "action" not in map(key_of, table.names):
            raise ValueError(
                f"The loss file {path} needs a column called action, and a column for each true "
                f"class: action,{','.join(map(str, classes))}."
            )
        columns: dict[str, tuple[str, CellKind]] = {"action": ("action", "text")}
        for code, label in enumerate(classes):
            if key_of(str(label)) not in map(key_of, table.names):
                raise ValueError(f"The loss file {path} has no column for the class {label!r}.")
            columns |= {f"{code}": (str(label), "amount"), f"{code} text": (str(label), "text")}
        used = {table.find(name) for name, _ in columns.values()}
        for name in table.names:
            # Words are remarks, and a first column with no name is the index that pandas writes.
            if name not in (*used, "column 1") and table.holds_numbers(name):
                raise ValueError(
                    f"The loss file {path} has a column for {name!r}, which is not one of the "
                    f"classes ({', '.join(map(repr, classes[:20]))}). Delete the column, or train "
                    "on rows of that class too."
                )
        return columns


def _with_point(cell: str) -> str:
    """A factor with a decimal comma, as in 0,6 * amount, with a point instead."""
    return (
        re.sub(r"(?<![\w,])(0(?=,)|\d+(?=,\d\d?\b)),(?=\d)", r"\1.", cell) if "*" in cell else cell
    )
