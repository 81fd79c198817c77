"""A classifier as `predict` and `evaluate` use it: from a file's columns to probabilities."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from likeliest._numerics.arrays import Floats
from likeliest.cli.options import class_priors
from likeliest.cli.strange_rows import StrangeRows
from likeliest.cli.terminal import say
from likeliest.decisions.loss import Loss
from likeliest.io.models import Estimator, read
from likeliest.io.tables import CellKind, Dialect, TableFile


@dataclass(frozen=True)
class SavedClassifier:
    """A classifier in the form of its file, and the loss that it was saved with, if any."""

    stored: Estimator
    loss: Loss | None = None

    @classmethod
    def load(cls, path: Path, priors: list[str] | None, text: list[str] | None) -> Self:
        """From a model file, and the options --prior and --text."""
        return cls.of(read(path, finish=lambda stored: stored), path, priors, text)

    @classmethod
    def of(cls, found: Any, path: Path, priors: list[str] | None, text: list[str] | None) -> Self:
        """The same, from what has been read from that file."""
        loss = None
        if isinstance(found, Estimator) and "estimator_" in found.state:
            loss = found.state.get("loss_") or found.settings["loss"]
            found = found.state["estimator_"]
        if not isinstance(found, Estimator) or "model_" not in found.state:
            raise ValueError(
                f"{path} holds no trained classifier. Make one with `likeliest train`, or for "
                "predict, a fit with `likeliest fit --output`."
            )
        if found.kind == "TextClassifier":
            found = replace(found, text_column=text or found.text_column)
            if found.text_column is None:
                raise ValueError("Say which column holds the text, with --text.")
        elif text:
            raise ValueError(f"--text is for a text classifier, and {path} is not one.")
        if priors:
            model = found.state["model_"].with_priors(class_priors(priors))
            found = replace(found, state={"model_": model})
        return cls(found, loss)

    @property
    def model(self) -> Any:
        """The fitted model, of a table or of text."""
        return self.stored.state["model_"]

    @property
    def classes(self) -> list[Any]:
        """The classes, in the order of the probabilities."""
        return list(self.model.classes.tolist())

    @property
    def texts(self) -> list[str]:
        """The columns that a text classifier reads. Any other has none."""
        text = self.stored.text_column if self.stored.kind == "TextClassifier" else None
        return [text] if isinstance(text, str) else text or []

    def open(self, file: str, dialect: Dialect, every_row: bool) -> TableFile:
        """A table to classify. What its cells leave open is read as in the training file."""
        names = self.texts or (self.model.schema.used if self.model.schema.named else [])
        dialect = replace(dialect, date_format=dialect.date_format or self.stored.date_format)
        table = TableFile(file, dialect, names, say, every_row)
        table.assume(self.stored.notation or {})
        return table

    def features(
        self, table: TableFile, others: Sequence[str]
    ) -> tuple[dict[str, tuple[str, CellKind]], dict[str, list[str]]]:
        """The columns to read, and the known labels of each. `others` are no features."""
        if self.texts:
            return {name: (name, "text") for name in self.texts}, {}
        schema = self.model.schema
        if schema.named:
            names = list(schema.names)
        else:
            names = [name for name in table.names if name not in map(table.find, others)]
        if len(names) != len(schema.names):
            raise ValueError(
                f"The model reads {len(schema.names)} unnamed columns, but the file has "
                f"{len(names)}."
            )
        columns: dict[str, tuple[str, CellKind]] = {name: (name, "label") for name in names}
        columns |= {names[place]: (names[place], "text") for place in schema.texts}
        if schema.named:
            columns = {name: columns[name] for name in schema.used}
        units = {}
        for place in schema.numeric:
            name = names[place]
            kind: CellKind = schema.kinds[place] if schema.kinds else "number"
            unit = table.unit(name) if schema.kinds and table.kind(name) != "label" else None
            if unit is not None:
                if table.kind(name) == kind == "number":
                    units[name] = unit
                kind = table.kind(name)  # read as what it is, another kind is refused by the model
            columns[name] = name, kind
        schema.check_units(units)
        known = zip(schema.categorical, self.model.known_labels, strict=True)
        return columns, {names[place]: list(map(str, it.tolist())) for place, it in known}

    def names(self, columns: Iterable[str]) -> list[str]:
        """What to call the model's columns, given those that are read."""
        return list(
            columns if self.texts or not self.model.schema.named else self.model.schema.names
        )

    def strange_rows(self, columns: Iterable[str]) -> StrangeRows | None:
        """What watches for rows that are unlike the training rows, if the model can tell."""
        typicality = None if self.texts else self.model.typicality
        return None if typicality is None else StrangeRows(typicality, self.names(columns))

    def read(self, rows: pl.DataFrame, first_row: int = 0) -> Any:
        """A clean batch of the features, as the model takes it."""
        if self.texts:
            return joined_text(rows[self.texts])
        return self.model.schema.read(rows, first_row)

    def posterior(self, rows: pl.DataFrame, first_row: int = 0) -> Floats:
        """Its class probabilities."""
        return np.asarray(self.model.posterior(self.read(rows, first_row)))

    def importance(self, rows: pl.DataFrame) -> dict[str, float]:
        """How far each column moves the predictions for these rows. Text alone is not split."""
        from likeliest.classify.explanation import importance

        found = {} if self.texts else importance(self.model, self.read(rows))
        return {str(name): size for name, size in found.items()}


def joined_text(texts: pl.DataFrame) -> list[str]:
    """Each row's cells as one text."""
    joined = pl.concat_str(pl.all().cast(pl.String), separator="\n", ignore_nulls=True)
    return texts.select(joined).to_series().to_list()
