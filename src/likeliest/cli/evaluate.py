"""`likeliest evaluate`: how well a classifier would do, by cross-validation."""

from typing import Annotated

import typer

from likeliest.cli import options as o
from likeliest.cli.terminal import progress, say

EXAMPLE = "Example: likeliest evaluate loans.csv --target outcome --loss losses.csv"

_MOST_CELLS = 10_000_000


def evaluate(
    file: o.File,
    target: o.Target,
    loss: o.LossFile = None,
    model: o.Classifier = "auto",
    folds: Annotated[
        int, typer.Option(min=2, help="Each row is predicted from the other folds.")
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
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    sheet: o.Sheet = None,
    exact_labels: o.ExactLabels = False,
) -> None:
    """Cross-validate a classifier: its error, its log-loss, and what its decisions cost."""
    import numpy as np

    from likeliest.classify.calibration import dealt
    from likeliest.cli.lessons import Course, posterior
    from likeliest.cli.output import print_json, save_report
    from likeliest.decisions.evaluation import evaluate as score
    from likeliest.files.losses import read_loss
    from likeliest.files.reader import Dialect, TableFile
    from likeliest.tables.columns import factorise, positions

    o.check_outputs([file, loss], plot, report)
    dialect = Dialect(encoding, decimal, sheet, exact_labels)
    table = TableFile(file, dialect, [target], say)
    course = Course.of(table, target, model, weights, text, prior, ignore, categorical, numeric)
    with course.rows(None) as source:
        classes = course.classes(source)
        losses = read_loss(loss, classes, dialect, say) if loss else None
        rows = source.subsample(min(_MOST_CELLS // len(course.columns), 500_000), seed)
        if len(rows) < source.rows:
            say(f"Evaluating on a random {len(rows):,} of the {source.rows:,} rows.")

    fold_of, proba = (
        dealt(factorise(rows[course.target])[1], folds, seed),
        np.zeros((len(rows), len(classes))),
    )
    with progress("Cross-validating", folds) as advance:
        for fold in np.unique(fold_of):
            held = fold_of == fold
            classifier = course.learn(rows.filter(~held), classes)
            columns = positions(classifier.state["model_"].classes, np.array(classes))[:-1]
            proba[np.ix_(held, columns)] = posterior(classifier, rows.filter(held))
            advance(1)
    found = score(
        proba, rows[course.target], classes, losses, course.weights and rows[course.weights]
    )

    if plot:
        found.plot(plot)
    if report:
        from likeliest.report.canvas import UNSHOWN

        title = f"Predicting {course.target}, by {folds}-fold cross-validation"
        save_report(
            report, title, [("Decisions", found.summary()), ("Diagnostics", found.plot(UNSHOWN))]
        )
    if as_json:
        print_json(found.figures())
    else:
        print(found.summary())
