"""`likeliest evaluate`: how well a classifier would do, by cross-validation."""

from typing import TYPE_CHECKING, Annotated

import typer

from likeliest.cli import options as o
from likeliest.cli.terminal import progress, say

if TYPE_CHECKING:
    import polars as pl

    from likeliest._numerics.arrays import Floats
    from likeliest.cli.training_job import TrainingJob
    from likeliest.io.tables import Dialect

EXAMPLE = "Example: likeliest evaluate loans.csv --target outcome --loss losses.csv"

_MOST_ROWS, _MOST_CELLS = 500_000, 10_000_000
_MOST_FOLDS, _MOST_FOLDS_TIMES_ROWS = 5_000, 25_000_000


@o.reads_tables
def evaluate(
    dialect: "Dialect",
    file: o.File,
    target: o.Target,
    loss: o.LossFile = None,
    model: o.Classifier = "auto",
    folds: Annotated[
        int,
        typer.Option(min=2, max=_MOST_FOLDS, help="Each row is predicted from the other folds."),
    ] = 5,
    weights: o.Weights = None,
    text: o.Text = None,
    prior: o.Priors = None,
    ignore: o.Ignore = None,
    categorical: o.Categorical = None,
    numeric: o.Numeric = None,
    plot: o.Plot = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Cross-validate a classifier: its error, its log-loss, and what its decisions cost."""
    from likeliest.cli.output import print_json
    from likeliest.cli.training_job import TrainingJob
    from likeliest.decisions.evaluation import evaluate as score
    from likeliest.io.losses import read_loss
    from likeliest.io.tables import TableFile

    o.check_outputs([file, loss], plot, report)
    table = TableFile(file, dialect, [target], say)
    job = TrainingJob.of(table, target, model, weights, text, prior, ignore, categorical, numeric)
    with job.rows(None) as source:
        classes = job.classes(source)
        losses = read_loss(loss, classes, dialect, say) if loss else None
        rows = source.subsample(min(_MOST_CELLS // len(job.columns), _MOST_ROWS), seed)
        if len(rows) < source.rows:
            say(f"Evaluating on a random {len(rows):,} of the {source.rows:,} rows.")

    proba, truth, counts = _held_out(job, rows, classes, folds, seed)
    found = score(proba, truth, classes, losses, counts)

    if plot:
        found.plot(plot)
    if report:
        from likeliest.cli.evaluate_report import save_evaluation_report

        title = f"Predicting {job.target}, by {folds}-fold cross-validation"
        save_evaluation_report(report, found, title)
    if as_json:
        print_json(found.figures())
    else:
        print(found.summary())


def _held_out(
    job: "TrainingJob", rows: "pl.DataFrame", classes: list[str], folds: int, seed: int
) -> "tuple[Floats, pl.Series, Floats]":
    """The probabilities, true class and weight of each row in each fold that holds some of it."""
    import numpy as np
    import polars as pl

    from likeliest._data.columns import checked_weights, factorize, positions
    from likeliest.cli.training_job import posterior
    from likeliest.decisions.folds import stratified_fold_weights

    if folds * len(rows) > _MOST_FOLDS_TIMES_ROWS:
        raise ValueError(
            f"With {len(rows):,} rows, --folds can be at most "
            f"{_MOST_FOLDS_TIMES_ROWS // len(rows):,}, not {folds:,}."
        )
    weights = job.weights
    counts = checked_weights(rows[weights].to_numpy()) if weights else np.ones(len(rows))
    _, codes = factorize(rows[job.target])
    shares = stratified_fold_weights(codes, counts, counts > 1, folds, seed)
    proba = []
    with progress("Cross-validating", folds) as advance:
        for fold in np.flatnonzero(shares.any(axis=1)):
            held, left = shares[fold] > 0, counts - shares[fold]
            rest = rows.with_columns(pl.Series(weights, left)) if weights else rows
            classifier = job.learn(rest.filter(left > 0), classes)
            columns = positions(classifier.state["model_"].classes, np.array(classes))[:-1]
            proba.append(np.zeros((held.sum(), len(classes))))
            proba[-1][:, columns] = posterior(classifier, rows.filter(held))
            advance(1)
    truth = rows[job.target].gather(np.nonzero(shares)[1])
    return np.concatenate(proba), truth, shares[shares > 0]
