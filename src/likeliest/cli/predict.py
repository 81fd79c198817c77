"""`likeliest predict`: probabilities and decisions, or a fit's answers, for each row."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from likeliest.cli import options as o
from likeliest.cli.terminal import say

if TYPE_CHECKING:
    import polars as pl

    from likeliest._numerics.arrays import Floats
    from likeliest.cli.saved_classifier import SavedClassifier
    from likeliest.decisions.loss import Loss
    from likeliest.io.tables import CellKind, Dialect, TableFile

EXAMPLE = "Example: likeliest predict loans.model new.csv --loss losses.csv --keep id"

_MOST_REASONS = 100


@o.reads_tables
def predict(
    dialect: "Dialect",
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A file from `train`, or `fit --output`.")
    ],
    file: o.File,
    loss: o.LossFile = None,
    capacity: o.Capacity = None,
    keep: Annotated[list[str] | None, o.option("COLUMN", "Carry a column along. Repeats.")] = None,
    reasons: Annotated[
        int | None, o.option("N", "Name the N columns or words that speak most for each result.")
    ] = None,
    prior: o.Priors = None,
    text: Annotated[
        list[str] | None,
        o.option("COLUMN", "The text to classify, if the model does not name its column. Repeats."),
    ] = None,
    quantile: Annotated[
        list[float] | None, o.option("P", "Of a saved fit: each row's quantile. Repeats.")
    ] = None,
    exceeding: Annotated[
        list[float] | None, o.option("X", "Of a saved fit: the chance of exceeding X. Repeats.")
    ] = None,
    by: Annotated[
        list[str] | None,
        o.option("COLUMN", "Of fits by group: their column, if not the fitted one. Repeats."),
    ] = None,
    output: Annotated[
        Path | None,
        o.option("FILE", "Write .csv, .tsv, .parquet or .jsonl. Default: CSV on standard output."),
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Apply a saved classifier or fit to each row of a table.

    A classifier gives the class, its probabilities and the action; a fit the mean and quantiles.
    """
    from likeliest.cli.saved_classifier import SavedClassifier
    from likeliest.decisions.loss import Loss
    from likeliest.io.losses import LossFile
    from likeliest.io.models import read
    from likeliest.io.results import write_table
    from likeliest.io.tables import TableFile

    o.check_outputs([file, model, loss], output)
    saved = read(model, finish=lambda stored: stored)
    if by and not isinstance(saved, Mapping):
        raise ValueError(f"--by is for a fit by groups, and {model} is not one.")
    if isinstance(saved, Mapping) or hasattr(saved, "distribution"):
        import polars as pl

        from likeliest.cli.saved_fit import SavedFit, SavedFits

        if loss or capacity or prior or text or reasons is not None:
            raise ValueError(
                f"{model} holds a fit: --loss, --prior and the like are for classifiers."
            )
        asked = quantile or [], exceeding or []
        fit = (
            SavedFits(saved, by, *asked) if isinstance(saved, Mapping) else SavedFit(saved, *asked)
        )

        def predicted(batch: pl.DataFrame, _: int) -> dict[str, pl.Series]:
            found = fit.predictions(batch).items()
            return {name: pl.Series(values, nan_to_null=True) for name, values in found}

        table = TableFile(file, dialect, fit.names, say, every_row=True)
        rows = _results(table, fit.features(table), fit.labels, keep, predicted)
        return write_table(rows, output, as_json)

    classifier = SavedClassifier.of(saved, model, prior, text)
    if quantile or exceeding:
        raise ValueError(f"{model} holds a classifier: --quantile and --exceeding are for fits.")
    classes = classifier.classes
    losses = LossFile(loss, dialect, say).read(classes) if loss else classifier.loss
    if capacity:
        losses = losses or Loss.zero_one(classes)
        o.capacities(capacity, losses.actions, 0)  # so that a wrong one is refused before any work
    if reasons is not None and not 1 <= reasons <= _MOST_REASONS:
        raise ValueError(f"--reasons must be 1 or more, up to {_MOST_REASONS}, not {reasons}.")
    rows = _classified(classifier, classifier.open(file, dialect, True), losses, keep, reasons)
    if losses and capacity:
        rows = _within_capacity(rows, losses.actions, capacity)
    return write_table(rows, output, as_json)


def _classified(
    classifier: "SavedClassifier",
    table: "TableFile",
    losses: "Loss | None",
    keep: list[str] | None,
    most_reasons: int | None,
) -> "Iterator[pl.DataFrame]":
    """The results by batch. After the last, it says whether too many rows were strange."""
    from likeliest.classify.typicality import why_none
    from likeliest.cli.amounts import amount_columns, loss_of_rows
    from likeliest.cli.predict_reasons import reasons

    model, classes = classifier.model, classifier.classes
    columns, labels = classifier.features(table, keep or [])
    amounts = amount_columns(table, losses.columns if losses else [])
    strange, names = classifier.strange_rows(columns), classifier.names(columns)
    if not strange and not classifier.texts:
        say(why_none(model.schema))

    def predicted(batch: "pl.DataFrame", first_row: int) -> "dict[str, pl.Series]":
        features = classifier.read(batch[list(columns)], first_row)
        proba = model.posterior(features)
        found = _predictions(proba, classes)
        loss = losses and loss_of_rows(losses, table, batch)
        if loss:
            found |= loss.decide(proba, classes).table().to_dict()
        if strange:
            found |= strange.column(features)
        if most_reasons:
            found |= reasons(model, features, names, proba, loss, most_reasons)
        return found

    yield from _results(table, columns | amounts, labels, keep, predicted)
    if strange and (warning := strange.warning()):
        say(warning)


def _results(
    table: "TableFile",
    columns: "dict[str, tuple[str, CellKind]]",
    labels: dict[str, list[str]],
    keep: list[str] | None,
    predicted: "Callable[[pl.DataFrame, int], dict[str, pl.Series]]",
) -> "Iterator[pl.DataFrame]":
    """What is `predicted` for each batch and its first row, after the columns to keep."""
    import polars as pl

    from likeliest.cli.output import with_progress

    # Under keys that no column has, since a feature may be carried along too.
    carried: dict[str, tuple[str, CellKind]] = {
        f"\x00keep {name}": (name, "text") for name in map(table.find, keep or ())
    }
    done = 0
    for batch in with_progress(table.batches(columns | carried, labels), "Predicting"):
        found = predicted(batch, done)
        kept: dict[str, pl.Series] = {}
        for key, (name, _) in carried.items():
            while name in found or name in kept:
                name += "_input"
            kept[name] = batch[key]
        done += len(batch)
        yield pl.DataFrame(kept | found)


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
