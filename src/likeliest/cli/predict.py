"""`likeliest predict`: probabilities and decisions for each row of a table."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from likeliest.cli import options as o
from likeliest.cli.terminal import say

if TYPE_CHECKING:
    import polars as pl

    from likeliest._numerics.arrays import Floats
    from likeliest.classify.model import Model
    from likeliest.decisions.loss import Loss
    from likeliest.io.models import Estimator
    from likeliest.io.tables import CellKind, Dialect, TableFile

EXAMPLE = "Example: likeliest predict loans.model new.csv --loss losses.csv --keep id"


@o.reads_tables
def predict(
    dialect: "Dialect",
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file from `likeliest train`.")],
    file: o.File,
    loss: o.LossFile = None,
    keep: Annotated[list[str] | None, o.option("COLUMN", "Carry a column along. Repeats.")] = None,
    prior: o.Priors = None,
    text: o.Text = None,
    output: Annotated[
        Path | None,
        o.option("FILE", "Write .csv, .tsv, .parquet or .jsonl. Default: CSV on standard output."),
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Give each row's class and probabilities, and with --loss its action and risks, in order."""
    import polars as pl

    from likeliest.cli.output import with_progress
    from likeliest.cli.training_job import posterior
    from likeliest.io.losses import read_loss
    from likeliest.io.results import write_table
    from likeliest.io.tables import TableFile

    o.check_outputs([file, model, loss], output)
    classifier, losses = _classifier(model, prior, text)
    classes = classifier.state["model_"].classes.tolist()
    losses = read_loss(loss, classes, dialect, say) if loss else losses
    table = TableFile(file, dialect, _header_names(classifier), say, every_row=True)
    features, labels = _features(classifier, table, keep or [])
    # Under keys that no column has, since a feature may be carried along too.
    carried: dict[str, tuple[str, CellKind]] = {
        f"\x00{name}": (name, "text") for name in map(table.find, keep or ())
    }

    def results() -> Iterator[pl.DataFrame]:
        done = 0
        for batch in with_progress(table.batches(features | carried, labels), "Predicting"):
            proba = posterior(classifier, batch[list(features)], done)
            found = _outcomes(proba, classes, losses)
            kept: dict[str, pl.Series] = {}
            for key, (name, _) in carried.items():
                while name in found or name in kept:
                    name += "_input"
                kept[name] = batch[key]
            done += len(batch)
            yield pl.DataFrame(kept | found)

    write_table(results(), output, as_json)


def _outcomes(proba: "Floats", classes: list[Any], loss: "Loss | None") -> "dict[str, pl.Series]":
    """The columns of results for one batch."""
    import polars as pl

    found = {"prediction": pl.Series(classes).gather(proba.argmax(axis=1))}
    for label, column in zip(classes, proba.T, strict=True):
        found[f"p_{label}"] = pl.Series(column)
    if loss is not None:
        decisions = loss.decide(proba, classes)
        found["action"] = pl.Series(loss.actions, strict=False).gather(decisions.choices)
        found["risk"] = pl.Series(decisions.risk)
        for action, column in zip(loss.actions, decisions.risks.T, strict=True):
            found[f"risk_{action}"] = pl.Series(column)
    return found


def _classifier(
    path: Path, priors: list[str] | None, text: list[str] | None
) -> "tuple[Estimator, Any]":
    """A saved classifier, and the loss that it was saved with, if any."""
    import dataclasses

    from likeliest.io.models import Estimator, read

    found = read(path, finish=lambda stored: stored)
    loss = None
    if isinstance(found, Estimator) and "estimator_" in found.state:
        found, loss = found.state["estimator_"], found.settings["loss"]
    if not isinstance(found, Estimator) or "model_" not in found.state:
        raise ValueError(f"{path} holds no trained classifier. Make one with `likeliest train`.")
    if found.kind == "TextClassifier":
        if priors:
            raise ValueError("A text classifier takes no --prior.")
        return dataclasses.replace(found, text_column=text or found.text_column), loss
    if text:
        raise ValueError(f"--text is for a text classifier, and {path} is not one.")
    state = found.state
    if priors:
        state = {"model_": state["model_"].with_priors(o.class_priors(priors))}
    return dataclasses.replace(found, state=state, text_column=None), loss


def _header_names(classifier: "Estimator") -> list[str]:
    """The names that a classifier expects in a file's header."""
    from likeliest.cli.training_job import text_columns

    if classifier.kind == "TextClassifier":
        return text_columns(classifier)
    schema = classifier.state["model_"].schema
    return list(schema.names) if schema.named else []


def _features(
    classifier: "Estimator", table: "TableFile", kept: list[str]
) -> "tuple[dict[str, tuple[str, CellKind]], dict[str, list[str]]]":
    """The columns that a classifier reads, and the labels that it knows in each."""
    if classifier.kind == "TextClassifier":
        if classifier.text_column is None:
            raise ValueError("Say which column holds the text, with --text.")
        return {name: (name, "text") for name in _header_names(classifier)}, {}
    model = classifier.state["model_"]
    schema = model.schema
    if schema.named:
        names = list(schema.names)
    else:
        names = [name for name in table.names if name not in map(table.find, kept)]
    if len(names) != len(schema.names):
        raise ValueError(
            f"The model reads {len(schema.names)} unnamed columns, but the file has {len(names)}."
        )
    columns: dict[str, tuple[str, CellKind]] = {name: (name, "label") for name in names}
    units = {}
    for place in schema.numeric:
        name = names[place]
        kind: CellKind = schema.kinds[place] if schema.kinds else "number"
        if schema.kinds and table.kind(name) != "label" and (unit := table.unit(name)) is not None:
            if table.kind(name) == kind == "number":
                units[name] = unit
            kind = table.kind(name)  # read as what it is, another kind is refused by the model
        columns[name] = name, kind
    schema.check_units(units)
    known = zip(schema.categorical, _known_labels(model), strict=True)
    return columns, {names[place]: labels for place, labels in known}


def _known_labels(model: "Model") -> list[list[str]]:
    """The labels of each categorical column, as text."""
    return [list(map(str, labels.tolist())) for labels in model.known_labels]
