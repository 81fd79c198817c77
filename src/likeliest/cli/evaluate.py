"""`likeliest evaluate`: how well a classifier does on rows that it has not learned."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from likeliest.cli import options as o
from likeliest.cli.terminal import say

if TYPE_CHECKING:
    from likeliest.io.tables import Dialect

EXAMPLE = "Example: likeliest evaluate loans.csv --target outcome --loss losses.csv"

_MOST_FOLDS = 5_000


@o.reads_tables
def evaluate(
    dialect: "Dialect",
    file: o.File,
    target: o.Target,
    loss: o.LossFile = None,
    capacity: o.Capacity = None,
    model: o.Classifier = "auto",
    folds: Annotated[
        int,
        typer.Option(min=2, max=_MOST_FOLDS, metavar="N", help="Each is predicted from the rest."),
    ] = 5,
    group: o.Group = None,
    time: Annotated[
        str | None, o.option("COLUMN", "Predict each period from those before it.")
    ] = None,
    using: Annotated[
        Path | None, o.option("MODEL", "Score a saved classifier on these rows, and learn nothing.")
    ] = None,
    weights: o.Weights = None,
    text: o.Text = None,
    prior: o.Priors = None,
    ignore: o.Ignore = None,
    categorical: o.Categorical = None,
    numeric: o.Numeric = None,
    keep_rare_classes: o.KeepRare = False,
    plot: o.Plot = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Measure a classifier's errors, and what its decisions cost.

    It is cross-validated on the table, unless --using names a saved one.
    """
    from likeliest.cli.output import print_json
    from likeliest.cli.saved_classifier import SavedClassifier
    from likeliest.cli.training_job import TrainingJob
    from likeliest.cli.validation import cross_validated, tested
    from likeliest.io.losses import LossFile
    from likeliest.io.tables import TableFile

    o.check_outputs([file, loss, using], plot, report)
    if group and time:
        raise ValueError("Give --group or --time, not both: each says how to make the folds.")
    if using and (time or ignore or categorical or numeric or (model, folds) != ("auto", 5)):
        raise ValueError(
            "--using learns nothing, so --model, --folds, --time, --ignore, --categorical and "
            "--numeric do not apply."
        )
    losses = LossFile(loss, dialect, say) if loss else None
    if using:
        classifier = SavedClassifier.load(using, prior, text)
        table = classifier.open(file, dialect, every_row=False)
        priors = o.class_priors(prior) or None
        checked = tested(classifier, table, target, weights, group, losses, priors, capacity)
        how = f"with {using}"
    else:
        table = TableFile(file, dialect, [target], say)
        job = TrainingJob.of(
            table,
            target,
            model=model,
            weights=weights,
            group=group,
            texts=text,
            priors=prior,
            ignore=ignore,
            categorical=categorical,
            numeric=numeric,
        )
        checked = cross_validated(job, folds, time, losses, capacity, keep_rare_classes, seed)
        how = f"by {folds}-fold cross-validation"
        how += f", in order of {time}" if time else f", grouped by {group}" if group else ""

    found = checked.found
    if plot:
        found.plot(plot)
    if report:
        from likeliest.cli.evaluate_report import save_evaluation_report

        save_evaluation_report(report, checked, f"Predicting {table.find(target)}, {how}")
    if as_json:
        print_json(found.figures())
    else:
        print(found.summary())
