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
    from likeliest.io.tables import CellKind, Dialect

EXAMPLE = "Example: likeliest predict loans.model new.csv --loss losses.csv --keep id"


@o.reads_tables
def predict(
    dialect: "Dialect",
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file from `likeliest train`.")],
    file: o.File,
    loss: o.LossFile = None,
    capacity: o.Capacity = None,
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

    from likeliest.cli.amounts import amount_columns, loss_of_rows
    from likeliest.cli.output import with_progress
    from likeliest.cli.saved_classifier import SavedClassifier
    from likeliest.decisions.loss import Loss
    from likeliest.io.losses import LossFile
    from likeliest.io.results import write_table

    o.check_outputs([file, model, loss], output)
    classifier = SavedClassifier.load(model, prior, text)
    classes = classifier.classes
    losses = LossFile(loss, dialect, say).read(classes) if loss else classifier.loss
    if capacity:
        losses = losses or Loss.zero_one(classes)
        o.capacities(capacity, losses.actions, 0)  # so that a wrong one is refused before any work
    table = classifier.open(file, dialect, every_row=True)
    features, labels = classifier.features(table, keep or [])
    amounts = amount_columns(table, losses.columns if losses else [])
    # Under keys that no column has, since a feature may be carried along too.
    carried: dict[str, tuple[str, CellKind]] = {
        f"\x00keep {name}": (name, "text") for name in map(table.find, keep or ())
    }

    def results() -> Iterator[pl.DataFrame]:
        done = 0
        batches = table.batches(features | amounts | carried, labels)
        for batch in with_progress(batches, "Predicting"):
            proba = classifier.posterior(batch[list(features)], done)
            found = _predictions(proba, classes)
            if losses is not None:
                found |= loss_of_rows(losses, table, batch).decide(proba, classes).table().to_dict()
            kept: dict[str, pl.Series] = {}
            for key, (name, _) in carried.items():
                while name in found or name in kept:
                    name += "_input"
                kept[name] = batch[key]
            done += len(batch)
            yield pl.DataFrame(kept | found)

    batches = results()
    if losses and capacity:
        batches = _within_capacity(batches, losses.actions, capacity)
    write_table(batches, output, as_json)


def _predictions(proba: "Floats", classes: list[Any]) -> "dict[str, pl.Series]":
    import polars as pl

    each = {f"p_{label}": pl.Series(it) for label, it in zip(classes, proba.T, strict=True)}
    return {"prediction": pl.Series(classes).gather(proba.argmax(axis=1)), **each}


def _within_capacity(
    batches: "Iterator[pl.DataFrame]", actions: list[Any], capacity: list[str]
) -> "Iterator[pl.DataFrame]":
    """The results with their actions chosen again, once the risks of all rows are known."""
    import numpy as np

    from likeliest.decisions.loss import Decisions
    from likeliest.io.spool import chunks, spooled

    names = [f"risk_{action}" for action in actions]
    with spooled(batches) as source:
        risks = np.concatenate([chunk[names].to_numpy() for chunk in chunks(source)])
        decided = Decisions.of(risks, actions, o.capacities(capacity, actions, len(risks))).table()
        done = 0
        for chunk in chunks(source):
            yield chunk.with_columns(decided.slice(done, len(chunk))[["action", "risk"]])
            done += len(chunk)
