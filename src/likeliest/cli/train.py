"""`likeliest train`: learn a classifier from a table, and save it."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from likeliest.cli import options as o
from likeliest.cli.terminal import say
from likeliest.wording import counted

if TYPE_CHECKING:
    from likeliest.io.tables import Dialect

EXAMPLE = "Example: likeliest train loans.csv --target outcome --output loans.model"


@o.reads_tables
def train(
    dialect: "Dialect",
    file: o.File,
    target: o.Target,
    output: Annotated[Path, o.option("MODEL", "Where to save the classifier.")],
    model: o.Classifier = "auto",
    weights: o.Weights = None,
    group: o.Group = None,
    text: o.Text = None,
    prior: o.Priors = None,
    ignore: o.Ignore = None,
    categorical: o.Categorical = None,
    numeric: o.Numeric = None,
    keep_rare_classes: o.KeepRare = False,
    as_json: o.Json = False,
    scheduler: o.Scheduler = None,
) -> None:
    """Learn a classifier from a table, and save it."""
    from likeliest.cli.output import print_json
    from likeliest.cli.training_checks import FOLDS
    from likeliest.cli.training_job import TrainingJob
    from likeliest.io.models import save
    from likeliest.io.tables import TableFile

    o.check_outputs([file], output)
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
    fewest = 0 if keep_rare_classes else FOLDS
    with job.rows(fewest, scheduler) as (rows, classes):
        save(replace(job.learn(rows, classes), date_format=dialect.date_format), output)
        count = rows.rows
    features = list(job.features)
    if as_json:
        print_json({"rows": count, "classes": classes, "features": features, "output": str(output)})
    else:
        learnt = f"{counted(len(classes), 'class', 'classes')} from {counted(count, 'row')}"
        say(f"Learnt {learnt} and {counted(len(features), 'column')}; saved as {output}.")
